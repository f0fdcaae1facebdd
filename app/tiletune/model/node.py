"""A value in a JSON or YAML file that knows its place, so that every refusal can name it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from tiletune.errors import InputError
from tiletune.model.cells import quoted, tidy, truth, whole_number

T = TypeVar("T")

_ABSENT: Any = object()


class LinedDict(dict[str, Any]):
    """An object that remembers the line on which it starts."""

    __slots__ = ("line",)
    line: int


class Node:
    """Keys match in any letter case. A missing key, or null, gives a node that is false and yields defaults."""

    __slots__ = ("_folded", "line", "origin", "path", "value")

    def __init__(self, value: Any, origin: str, path: str = "$", line: int | None = None) -> None:
        self.value = value
        self.origin = origin
        self.path = path
        self.line: int | None = value.line if isinstance(value, LinedDict) else line
        self._folded: dict[str, list[str]] | None = None

    def __bool__(self) -> bool:
        return self.value is not None

    def __contains__(self, key: str) -> bool:
        return isinstance(self.value, dict) and bool(self[key])

    def __getitem__(self, key: str) -> Node:
        members = self.object()
        if key not in members:
            if self._folded is None:
                self._folded = {}
                for name in members:
                    self._folded.setdefault(tidy(name).lower(), []).append(name)
            key, *others = self._folded.get(key.lower(), [key])
            if others:
                raise self.error(f"has both {key!r} and {others[0]!r}. Keep one")
        return Node(members.get(key), self.origin, f"{self.path}.{key}", self.line)

    def __iter__(self) -> Iterator[Node]:
        if not isinstance(self.value, list):
            raise self._wrong("a list")
        for index, item in enumerate(self.value):
            yield Node(item, self.origin, f"{self.path}[{index}]", self.line)

    def first_of(self, *keys: str) -> Node:
        """The first of these keys that is present, or else the absent first one."""
        return next((self[key] for key in keys if self[key]), self[keys[0]])

    def items(self) -> list[Node]:
        """The items of a list, or none if it is absent or something else. It never refuses."""
        return list(self) if isinstance(self.value, list) else []

    def object(self) -> dict[str, Any]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self._wrong("an object")
        return self.value

    def integer(self, default: int = _ABSENT) -> int:
        return self._as(whole_number, default)

    def flag(self, default: bool = _ABSENT) -> bool:
        return self._as(truth, default)

    def text(self, default: str = _ABSENT) -> str:
        if self and not isinstance(self.value, str):
            raise self._wrong("text")
        return self._as(tidy, default)

    def word(self, default: str = _ABSENT) -> str:
        """Text in lower case."""
        return self.text(default).lower()

    def error(self, cause: str) -> InputError:
        """The refusal to raise. `cause` goes on from the value's path: "must be even"."""
        line = f", line {self.line}" if self.line else ""
        return InputError(f"{self.origin}{line}: {self.path} {cause}.")

    def _wrong(self, kind: str) -> InputError:
        return self.error(f"must be {kind}, not {quoted(self.value)}" if self else "is missing")

    def _as(self, convert: Callable[[Any], T], default: T) -> T:
        if not self:
            if default is _ABSENT:
                raise self.error("is missing")
            return default
        try:
            return convert(self.value)
        except ValueError as error:
            raise self.error(str(error)) from None
