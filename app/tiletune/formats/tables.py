"""Tables as spreadsheets save them and people type them: any separator, under any title."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from tiletune.errors import InputError
from tiletune.model.cells import plain_name, quoted, tidy
from tiletune.model.interchange import Columns, Document, Finding, Row, Shape, Skip

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",\t;| "
_HEADER_WITHIN_LINES = 200
_COUNT_NAMES = ("count", "calls", "call_count", "num_calls", "repeats", "occurrences", "frequency")


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    titles: list[str]
    positions: dict[str, int]


def _records(lines: Iterable[str], separator: str) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cell(text: str) -> str:
    """A spreadsheet keeps a number as text by writing '4096 or ="4096"."""
    return tidy(text).removeprefix("=").strip("'\"`").strip()


def _title(text: str) -> str:
    """Without a unit or a remark in brackets."""
    return plain_name(re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text))


def find_header(document: Document, columns: Columns) -> Header | None:
    known = {plain_name(name): "count" for name in _COUNT_NAMES}
    known |= {plain_name(name): column for column, others in columns.names.items() for name in (*others, column)}
    spaced = None
    for number, line in enumerate(document.head.split("\n")[:_HEADER_WITHIN_LINES], 1):
        for separator in _SEPARATORS:
            titles = [_cell(cell) for cell in next(_records([line], separator), [])]
            found = [(known[name], at) for at, name in enumerate(map(_title, titles)) if name in known]
            positions = dict(found)
            if not all(any(column in positions for column in group) for group in columns.required):
                continue
            header = Header(number, separator, titles, positions)
            # A title such as "Sizes m, n and k" has the names too, so a header of words alone is the last resort.
            if separator == " " or line.lstrip().startswith("#"):
                spaced = header if spaced is None or separator != " " or len(found) == len(titles) else spaced
                break
            for column, at in found:
                if positions[column] != at:
                    both = f"{quoted(titles[at])} and {quoted(titles[positions[column]])}"
                    raise InputError(f"{document.origin}, line {number}: the columns {both} both give {column}.")
            return header
    return spaced


def read_table(document: Document, columns: Columns, read_row: Callable[[Row], Finding]) -> Iterator[Finding]:
    header = find_header(document, columns)
    if header is None:
        needed = ", ".join(group[0] for group in columns.required)
        raise InputError(f"{document.origin} has no header row with the columns {needed}.")
    if unused := [title for at, title in enumerate(header.titles) if title and at not in header.positions.values()]:
        yield f"Columns not used: {', '.join(unused)}."
    sizes = [column for group in columns.required for column in group]
    records = _records((line for _, line in islice(document.lines(), header.line, None)), header.separator)
    end = header.line
    try:
        for record in records:
            line, end = end + 1, header.line + records.line_num
            cells = [_cell(cell) for cell in record]
            if _holds_no_data(cells) or cells == header.titles:
                continue
            named = {column: cells[at] for column, at in header.positions.items() if at < len(cells) and cells[at]}
            row = Row(document.origin, line, named)
            # A remark may hold a line break, but one that has swallowed whole rows is a mistake.
            if end > line and any(_swallowed_rows(cell, header) for cell in cells):
                raise row.error("a quotation mark is not closed")
            if not any(re.match(r"\W?\d", named.get(column, "")) for column in sizes):
                yield Skip(line, f"The row holds no sizes: {quoted(header.separator.join(cells))}.")
            elif any(cells[len(header.titles) :]):
                hint = ". Put a number such as 4,096 in quotation marks" if header.separator == "," else ""
                raise row.error(f"the row has {len(cells)} cells, but the header has {len(header.titles)}{hint}")
            elif isinstance(finding := read_row(row), Shape) and "count" not in columns.names:
                yield finding._replace(calls=finding.calls * row.integer("count", 1))
            else:
                yield finding
    except csv.Error as error:
        raise InputError(f"{document.origin}, line {end + 1}: {error}. Is a quotation mark left open?") from None


def _swallowed_rows(cell: str, header: Header) -> bool:
    return any(line.count(header.separator) >= len(header.positions) - 1 for line in cell.split("\n")[1:])


def _holds_no_data(cells: list[str]) -> bool:
    """An empty row, a comment, or the rule under a Markdown header."""
    text = "".join(cells)
    return not text.strip("-:=+") or re.match(r"#(?![A-Z/0]+[!?A])", text) is not None
