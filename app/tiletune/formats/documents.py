"""Files and pasted text, decoded as they were saved and read as streams."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self, TextIO

from tiletune.errors import InputError
from tiletune.formats import tables, trees
from tiletune.formats.limits import MAX_LINE_CHARS, MAX_TREE_BYTES
from tiletune.model.hardware import size_text
from tiletune.model.interchange import Columns, Finding, Row
from tiletune.model.node import Node

_HEAD_BYTES = 2**16
# UTF-32 comes first, as its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive. Save the sheet as CSV, or paste its cells",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV, or paste its cells",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
}
# A log may start with a bracket too: "[rank0] ...". JSON under a comment is still JSON, and is refused as such.
_JSON_START = re.compile(r'(?:```.*\n|//.*\n)*+\s*(\{|\[\s*([\[\]{"]|$))')


def _encoding(start: bytes, origin: str) -> str:
    for magic, kind in _NOT_TEXT.items():
        if start.startswith(magic):
            raise InputError(f"{origin} is {kind}.")
    for mark, name in _MARKS:
        if start.startswith(mark):
            return name
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    if even + odd > len(start) / 20:
        raise InputError(f"{origin} is not a text file.")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def _unfenced(text: str) -> str:
    """Text copied from a chat or a README, less its Markdown fence. Line numbers hold."""
    if text.startswith("```") and text.rstrip().endswith("\n```"):
        return text[text.index("\n") :].rstrip().removesuffix("```")
    return text


class TextDocument:
    """The core's `interchange.Document`."""

    def __init__(self, origin: str, opener: Callable[[], BinaryIO], size: int) -> None:
        self.origin = origin
        self._opener = opener
        self._size = size
        self._json: Node | None = None
        with _reading(origin), opener() as file:
            self._encoding = _encoding(file.read(_HEAD_BYTES), origin)
        with self._stream() as stream:
            self.head = stream.read(_HEAD_BYTES).lstrip("\ufeff")
        if not self.head.strip() and size <= _HEAD_BYTES:
            raise InputError(f"{origin} is empty.")

    @classmethod
    def from_path(cls, path: Path) -> Self:
        with _reading(str(path)):
            if path.is_file():
                return cls(str(path), lambda: path.open("rb"), path.stat().st_size)
            # A pipe can be read only once.
            with path.open("rb") as pipe:
                data = pipe.read(MAX_TREE_BYTES + 1)
        if len(data) > MAX_TREE_BYTES:
            raise InputError(f"{path} gives more than {size_text(MAX_TREE_BYTES)}. Save it as a file first.")
        return cls(str(path), partial(io.BytesIO, data), len(data))

    @classmethod
    def from_text(cls, text: str, origin: str) -> Self:
        data = text.encode(errors="replace")
        return cls(origin, partial(io.BytesIO, data), len(data))

    @contextmanager
    def _stream(self) -> Iterator[TextIO]:
        with _reading(self.origin), io.TextIOWrapper(self._opener(), self._encoding, errors="replace") as stream:
            yield stream

    def lines(self) -> Iterator[tuple[int, str]]:
        """A line that is too long to hold comes in pieces, each under its number."""
        number = 1
        with self._stream() as stream:
            for line in iter(partial(stream.readline, MAX_LINE_CHARS), ""):
                yield number, line.lstrip("\ufeff")
                number += line.endswith("\n")

    def contains(self, pattern: str) -> bool:
        search, overlap = re.compile(pattern).search, ""
        with self._stream() as stream:
            while chunk := stream.read(MAX_LINE_CHARS):
                if search(overlap + chunk):
                    return True
                overlap = chunk[-1000:]
        return False

    def text(self) -> str:
        """The whole content, for the formats that cannot be streamed."""
        if self._size > MAX_TREE_BYTES:
            limit = size_text(MAX_TREE_BYTES)
            raise InputError(f"{self.origin} holds {size_text(self._size)}; JSON and YAML are read up to {limit}.")
        with self._stream() as stream:
            return _unfenced(stream.read().lstrip("\ufeff").rstrip("\x1a\0"))

    def json(self) -> Node:
        if self._json is None:
            value = trees.parse_json(self.text(), self.origin) if _JSON_START.match(self.head) else None
            self._json = Node(value, self.origin)
        return self._json

    def yaml(self, only_lines: str = "") -> Node:
        text = self.text()
        if only_lines:
            # The other lines stay, empty, so that line numbers hold.
            matches = map(re.compile(only_lines).search, text.split("\n"))
            text = "\n".join(match[0] if match else "" for match in matches)
        return Node(trees.parse_yaml(text, self.origin), self.origin)

    def has_table(self, columns: Columns) -> bool:
        return not _JSON_START.match(self.head) and tables.find_header(self, columns) is not None

    def read_table(self, columns: Columns, read_row: Callable[[Row], Finding]) -> Iterator[Finding]:
        return tables.read_table(self, columns, read_row)


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Could not read {origin}: {error.strerror or error}.") from None
