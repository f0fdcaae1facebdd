"""A kernel that was stored before a lever was added has another id than the same kernel has today."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from tiletune.model.kernel import Kernel
from tiletune.model.measurement import Measurement
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Entry, Registry
from tiletune.model.rules import as_stored

Operators = Mapping[str, AnyOperator]


def united(
    operators: Operators | None, registries: Sequence[Registry], measurements: Iterable[Measurement] = ()
) -> tuple[list[Registry], list[Measurement]]:
    """Both, with each kernel that they hold under several ids under today's. Every other kernel keeps its id."""
    results = list(measurements)
    if not operators:
        return list(registries), results
    met = {entry.kernel for registry in registries for entry in registry.kernels}
    met |= {m.kernel for each in (results, *(registry.measurements for registry in registries)) for m in each}
    today = {k: replace(k, config=as_stored(operators[k.operator], k.config)) for k in met if k.operator in operators}
    forms = Counter(today.values())
    renamed = {old: new for old, new in today.items() if forms[new] > 1 and old != new}
    if not renamed:
        return list(registries), results
    return [_registry(registry, renamed) for registry in registries], _results(results, renamed)


def _results(results: Iterable[Measurement], renamed: Mapping[Kernel, Kernel]) -> list[Measurement]:
    return [replace(m, config=new.config) if (new := renamed.get(m.kernel)) else m for m in results]


def _registry(registry: Registry, renamed: Mapping[Kernel, Kernel]) -> Registry:
    ids = {old.id: new.id for old, new in renamed.items()}
    entries: dict[tuple[Kernel, str], Entry] = {}
    for entry in registry.kernels:
        kernel = renamed.get(entry.kernel, entry.kernel)
        first = entries.get((kernel, entry.group), entry)
        entries[kernel, entry.group] = replace(first, config=kernel.config, unusable=first.unusable or entry.unusable)
    return replace(
        registry,
        kernels=tuple(entries.values()),
        routes=tuple(replace(route, kernel=ids.get(route.kernel, route.kernel)) for route in registry.routes),
        measurements=tuple(_results(registry.measurements, renamed)),
    )
