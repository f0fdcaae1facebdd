"""Results go to standard output and all else to standard error. Text is never read as markup."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import Annotated, Any, TextIO

import typer
from rich.cells import cell_len

from tiletune.errors import TiletuneError

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document in place of the tables.")]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_FIGURE = re.compile(r"-|[-+]?[\d.,]+(e[-+]\d+)?(%|x| \w+)?")
_STYLES = {"ok": "green", "faster": "green", "unsupported": "yellow", "unclear": "yellow"} | dict.fromkeys(
    ("wrong", "invalid", "build_failed", "crashed", "timeout", "slower"), "red"
)
_GAP = "  "
_documents: ContextVar[TextIO | None] = ContextVar("documents", default=None)


def printable(text: object) -> str:
    """Names from files must not carry escape codes to the terminal."""
    return _CONTROLS.sub("?", str(text))


def say(text: object = "") -> None:
    print(printable(text))


def note(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def documents_only() -> Iterator[None]:
    """In here only `emit` reaches standard output, so a plugin's print() cannot spoil a document."""
    token = _documents.set(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _documents.reset(token)


def emit(document: str) -> None:
    print(document.rstrip("\n"), file=_documents.get())


def emit_json(document: Any) -> None:
    """Numbers that are not finite become null."""
    import msgspec

    from tiletune.model.codec import to_json

    emit(msgspec.json.format(to_json(document), indent=2).decode())


def report_error(error: TiletuneError, *, as_json: bool) -> None:
    note(f"error: {error}")
    if error.details:
        note(error.details.rstrip())
    if as_json:
        emit_error(error)


def emit_error(error: TiletuneError) -> None:
    emit_json({"error": printable(error), "details": printable(error.details)})


def figure(value: float | None) -> str:
    """Three or more significant digits, or a dash."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.1f}" if value >= 100 else f"{value:#.3g}"


def marked(column: str, simulated: bool) -> str:
    """The heading for figures that may come from the simulator."""
    return f"{column} (sim)" if simulated else column


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _bands(widths: dict[int, int], keys: list[int], limit: int) -> list[list[int]]:
    """The columns in sets that each fit `limit`, and each start with `keys`."""
    bands = [list(keys)]
    for index in (index for index in widths if index not in keys):
        needed = sum(widths[column] + len(_GAP) for column in bands[-1]) + widths[index]
        if needed > limit and bands[-1] != keys:
            bands.append(list(keys))
        bands[-1].append(index)
    return bands


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "", keys: int = 1) -> None:
    """Columns of figures are aligned right, and a column with nothing in it is left out.

    No cell is ever cut. A table wider than the terminal goes on below, where its first `keys` columns are repeated.
    If those do not tell the rows apart, the rows are numbered.
    """
    cells = [[" ".join(printable("-" if cell is None else cell).splitlines()) for cell in row] for row in rows]
    shown = [index for index in range(len(columns)) if any(row[index] not in ("", "-") for row in cells)]
    if not shown:
        return
    header = [printable(column) for column in columns]
    widths = {index: max(cell_len(row[index]) for row in (header, *cells)) for index in shown}
    figures = {index for index in shown if all(not row[index] or _FIGURE.fullmatch(row[index]) for row in cells)}
    on_terminal = sys.stdout.isatty()
    limit = shutil.get_terminal_size().columns if on_terminal else sys.maxsize
    bands = _bands(widths, [index for index in shown if index < keys], limit)
    if len(bands) > 1 and len({tuple(row[:keys]) for row in cells}) < len(cells):
        show_table(["Row", *columns], ([number, *row] for number, row in enumerate(cells, 1)), title, keys + 1)
        return
    coloured = on_terminal and not os.environ.get("NO_COLOR")

    def line(row: Sequence[str], band: Sequence[int]) -> str:
        parts = []
        for index in band:
            padding = " " * (widths[index] - cell_len(row[index]))
            text = padding + row[index] if index in figures else row[index] + padding
            parts.append(typer.style(text, fg=_STYLES[row[index]]) if coloured and row[index] in _STYLES else text)
        return _GAP.join(parts).rstrip()

    if title:
        say(title)
    for band in bands:
        rule = "-" * min(limit, sum(widths[index] + len(_GAP) for index in band) - len(_GAP))
        print(line(header, band), rule, *(line(row, band) for row in cells), "", sep="\n")
