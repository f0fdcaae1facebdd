"""Results go to standard output and all else to standard error. Text is never read as markup."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tiletune.errors import TiletuneError

if TYPE_CHECKING:
    from rich.console import Console

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document in place of the tables.")]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_FIGURE = re.compile(r"-|[-+]?[\d.,]+(e[-+]\d+)?(%|x| \w+)?")
_STYLES = {"ok": "green", "faster": "green", "unsupported": "yellow", "unclear": "yellow"} | dict.fromkeys(
    ("wrong", "invalid", "build_failed", "crashed", "timeout", "slower"), "red"
)
# Output to a file or a pipe keeps each row on one line.
_UNLIMITED_WIDTH = 1000


def printable(text: object) -> str:
    """Names from files must not carry escape codes to the terminal."""
    return _CONTROLS.sub("?", str(text))


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _UNLIMITED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(text: object = "") -> None:
    print(printable(text))


def note(text: object) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def emit_json(document: Any) -> None:
    """Numbers that are not finite become null."""
    import msgspec

    from tiletune.model.codec import to_json

    print(msgspec.json.format(to_json(document), indent=2).decode())


def report_error(error: TiletuneError, *, as_json: bool) -> None:
    note(f"error: {error}")
    if error.details:
        note(error.details.rstrip())
    if as_json:
        emit_json({"error": printable(error), "details": printable(error.details)})


def figure(value: float | None) -> str:
    """Three or more significant digits, or a dash."""
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 1000 else f"{value:.1f}" if value >= 100 else f"{value:#.3g}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Columns of figures are aligned right, and a column with nothing in it is left out."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    cells = [[printable("-" if cell is None else cell) for cell in row] for row in rows]
    shown = [index for index in range(len(columns)) if any(row[index] not in ("", "-") for row in cells)]
    if not shown:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index in shown:
        figures = all(not row[index] or _FIGURE.fullmatch(row[index]) for row in cells)
        table.add_column(Text(printable(columns[index])), justify="right" if figures else "left", overflow="fold")
    for row in cells:
        table.add_row(*(Text(row[index], style=_STYLES.get(row[index], "")) for index in shown))
    screen = console()
    with screen.capture() as captured:
        if title:
            screen.print(Text(printable(title), style="bold"))
        screen.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), end="\n\n")
