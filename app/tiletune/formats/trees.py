"""JSON and YAML as plain values, within the limits. Nothing in a file is ever constructed or run."""

import json
import re
from dataclasses import dataclass
from typing import Any

from tiletune.errors import InputError
from tiletune.formats.limits import MAX_ALIASED_VALUES, MAX_DEPTH
from tiletune.model.cells import quoted
from tiletune.model.node import LinedDict


def _too_deep(place: str) -> InputError:
    return InputError(f"{place}: values are nested more than {MAX_DEPTH} deep.")


def parse_json(text: str, origin: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            for key, value in pairs:
                if members[key] is not value and members[key] != value:
                    raise InputError(f"{origin}: an object gives the key {quoted(key)} twice, with different values.")
        return members

    try:
        root = json.loads(text, object_pairs_hook=unique)
        if re.search(r"\\u[dD][89a-fA-F]", text):
            json.dumps(root, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{origin}, line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise _too_deep(origin) from None
    except UnicodeError:
        raise InputError(f"{origin}: a \\u escape spells half of a character.") from None
    except ValueError:
        raise InputError(f"{origin}: a number has thousands of digits.") from None
    level = [root]
    for _ in range(MAX_DEPTH):
        children = (item for value in level for item in (value.values() if isinstance(value, dict) else value))
        level = [item for item in children if isinstance(item, dict | list)] if isinstance(root, dict | list) else []
    if level:
        raise _too_deep(origin)
    return root


@dataclass
class _Open:
    """A list or object whose end has not come. `size` counts its values, with aliases written out."""

    value: Any
    anchor: str | None = None
    size: int = 1
    key: str | None = None

    def add(self, value: Any, size: int) -> None:
        self.size += size
        if isinstance(self.value, list):
            self.value.append(value)
        elif self.key is None:
            if not isinstance(value, str):
                raise ValueError("a key must be text")
            self.key = value
        else:
            if self.key == "<<":
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise ValueError("<< must be given an object")
                    self.value.setdefault("<<", []).append(merged)
            elif self.value.setdefault(self.key, value) is not value:
                raise ValueError(f"the key {quoted(self.key)} is given twice")
            self.key = None

    def closed(self) -> Any:
        if isinstance(self.value, dict):
            for merged in self.value.pop("<<", ()):
                self.value.update({key: item for key, item in merged.items() if key not in self.value})
        return self.value


def parse_yaml(text: str, origin: str) -> Any:
    """Built from the parser's events, so that depth and aliases are refused as they come, and tags do nothing."""
    import yaml

    stack = [_Open([])]
    anchors: dict[str | None, tuple[Any, int]] = {}
    aliased = line = 0
    value: Any
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            line = event.start_mark.line + 1 if event.start_mark else line
            if isinstance(event, yaml.ScalarEvent):
                value = None if not event.style and event.value in ("", "~", "null") else event.value
                anchors[event.anchor] = value, 1
                stack[-1].add(value, 1)
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(stack) > MAX_DEPTH:
                    raise _too_deep(f"{origin}, line {line}")
                value = []
                if isinstance(event, yaml.MappingStartEvent):
                    value = LinedDict()
                    value.line = line
                stack.append(_Open(value, event.anchor))
            elif isinstance(event, yaml.CollectionEndEvent):
                ended = stack.pop()
                anchors[ended.anchor] = ended.closed(), ended.size
                stack[-1].add(ended.value, ended.size)
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise ValueError(f"the alias *{event.anchor} names nothing that is complete above it")
                value, size = anchors[event.anchor]
                if (aliased := aliased + size) > MAX_ALIASED_VALUES:
                    raise ValueError(f"aliases stand for more than {MAX_ALIASED_VALUES:,} values")
                stack[-1].add(value, size)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else line
        raise InputError(f"{origin}, line {line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{origin}, line {max(line, 1)}: {str(error).splitlines()[0]}.") from None
    documents = [document for document in stack[0].value if document is not None]
    if len(documents) == 1:
        return documents[0]
    return [item for document in documents for item in (document if isinstance(document, list) else [document])]
