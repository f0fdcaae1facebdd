"""Registries and spaces in any known format. A file's format is recognised by its content."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path

from msgspec.structs import replace

from tiletune.errors import InputError
from tiletune.formats.documents import TextDocument
from tiletune.formats.guard import FormatFault, guarded
from tiletune.formats.space_json import space_from_json, space_to_json
from tiletune.model.interchange import MAX_SPACE_SIZE, Exported, Imported, ImportedSpace, RegistryFormat
from tiletune.model.node import Node
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Registry
from tiletune.model.rules import as_stored
from tiletune.model.space import Grid, Space
from tiletune.model.values import Scalar, unknown
from tiletune.plugins import Catalog
from tiletune.registry.file import FORMAT, registry_from_json, registry_to_json

__all__ = [
    "OWN",
    "Exported",
    "Imported",
    "format_names",
    "read_registry",
    "read_space",
    "registry_file",
    "registry_text",
    "shipped_registries",
    "space_text",
]

OWN = "tiletune"


def format_names(catalog: Catalog) -> list[str]:
    """The formats that `registry_text` writes."""
    return list(dict.fromkeys([OWN, *(known.name for known in catalog.registry_formats.values())]))


def shipped_registries(catalog: Catalog) -> dict[str, Path]:
    return {name: file for operator in catalog.operators.values() for name, file in operator.registries().items()}


def registry_file(path: Path, catalog: Catalog) -> Path:
    """`path`, unless no such file exists and a plugin ships a registry of that name."""
    return Path(path) if os.path.exists(path) else shipped_registries(catalog).get(str(path), Path(path))  # noqa: PTH110


def read_registry(path: Path, catalog: Catalog) -> Imported:
    """A file, or a registry that a plugin ships, by its name.

    The notes say which fields took defaults, which kernels cannot run, and which plugins are missing.
    """
    file, shipped = registry_file(path, catalog), shipped_registries(catalog)
    if file == Path(path) and not os.path.exists(path) and (close := get_close_matches(str(path), shipped, 1, 0.8)):  # noqa: PTH110
        raise InputError(f"There is no file {path}. Did you mean {close[0]}, which a plugin ships?")
    registry, notes = _registry_in(TextDocument.from_path(file), catalog)
    return Imported(registry if file == Path(path) else replace(registry, name=str(path)), notes)


def registry_text(registry: Registry, format_name: str, catalog: Catalog) -> Exported:
    """The notes name whatever the format cannot hold."""
    if format_name == OWN:
        return Exported(registry_to_json(registry).decode())
    writers = _writers(format_name, catalog)
    counts = Counter(entry.operator for entry in registry.kernels if entry.operator in writers)
    if not counts:
        raise InputError(f"The format {format_name} holds kernels of {' or '.join(writers)}; {registry.name} has none.")
    # Each foreign file holds one operator.
    operator = counts.most_common(1)[0][0]
    kept = tuple(entry for entry in registry.kernels if entry.operator == operator)
    with guarded(format_name, registry.name):
        text, notes = writers[operator].write(replace(registry, kernels=kept))
    left_out = [
        f"{entry.name or entry.kernel.id} ({entry.operator}) is left out: the file holds only {operator} kernels."
        for entry in registry.kernels
        if entry.operator != operator
    ]
    if registry.routes or registry.rules or registry.measurements:
        left_out.append(f"Routes, rules and measurements are left out: the format {format_name} holds only kernels.")
    return Exported(text, (*notes, *left_out))


def read_space(
    path: Path, operator: AnyOperator | str, catalog: Catalog, on_note: Callable[[str], object] | None = None
) -> Space:
    """A space file, or the configs of any registry. `on_note` hears what was defaulted or left out."""
    operator = catalog.operator(operator) if isinstance(operator, str) else operator
    space, notes = _space_in(TextDocument.from_path(registry_file(path, catalog)), operator, catalog)
    if not 0 < space.size <= MAX_SPACE_SIZE:
        size = f"more than {MAX_SPACE_SIZE:,} combinations" if space.size else f"no {operator.name} config that can run"
        raise InputError(" ".join([f"{path} holds {size}.", *notes]))
    if on_note:
        for note in notes:
            on_note(note)
    return space


def space_text(
    space: Space, operator: str, format_name: str, catalog: Catalog, arch: str, signature: Mapping[str, Scalar]
) -> Exported:
    if format_name == OWN:
        return Exported(space_to_json(space))
    writer = _writers(format_name, catalog).get(operator)
    if writer is None:
        raise InputError(f"The format {format_name} cannot hold a space of {operator}.")
    with guarded(format_name, "The space"):
        return writer.write_space(space, arch, signature)


def _writers(format_name: str, catalog: Catalog) -> dict[str, RegistryFormat]:
    writers = {known.operator: known for known in catalog.registry_formats.values() if known.name == format_name}
    if not writers:
        raise unknown("format", format_name, format_names(catalog))
    return writers


def _root(document: TextDocument) -> Node:
    if not (root := document.json()):
        raise InputError(f"{document.origin}, line 1: not JSON. A registry or a space starts with {{ or [.")
    return root


def _format_of(root: Node, catalog: Catalog, notes: list[str]) -> RegistryFormat | None:
    if "format" in root and root["format"].value == FORMAT:
        return None
    for known in catalog.registry_formats.values():
        try:
            with guarded(known.name, root.origin):
                if known.recognises(root):
                    return known
        except FormatFault as fault:
            notes.append(str(fault))
    return None


def _registry_in(document: TextDocument, catalog: Catalog) -> Imported:
    root = _root(document)
    notes: list[str] = []
    if foreign := _format_of(root, catalog, notes):
        with guarded(foreign.name, document.origin):
            registry, more = foreign.read(root)
        notes += more
        registry = replace(registry, name=registry.name or Path(document.origin).stem)
    elif "format" in root:
        registry = registry_from_json(document.text().encode(), document.origin)
    else:
        kinds = ", ".join(format_names(catalog))
        refusal = f'{document.origin} is not a registry in any known format ({kinds}). Ours has "format": "{FORMAT}".'
        raise InputError(" ".join([refusal, *notes]))
    for name in dict.fromkeys(entry.operator for entry in registry.kernels):
        if name not in catalog.operators:
            notes.append(f"Its {name} kernels cannot run. {catalog.why_missing(name)}")
    return Imported(registry, tuple(notes))


def _space_in(document: TextDocument, operator: AnyOperator, catalog: Catalog) -> ImportedSpace:
    root = _root(document)
    if foreign := _format_of(root, catalog, []):
        if foreign.operator != operator.name:
            raise InputError(f"{document.origin} holds configs of {foreign.operator}, not of {operator.name}.")
        with guarded(foreign.name, document.origin):
            if imported := foreign.read_space(root):
                return imported
    elif "kernels" not in root:
        return ImportedSpace(space_from_json(root, operator))
    registry, notes = _registry_in(document, catalog)
    usable = (entry for entry in registry.kernels if entry.operator == operator.name and not entry.unusable)
    configs = dict.fromkeys(as_stored(operator, entry.config) for entry in usable)
    return ImportedSpace(Space(tuple(Grid.of(**config) for config in configs)), notes)
