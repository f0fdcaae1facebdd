"""From the text of options to problems, configs, spaces and registries."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tiletune.cli.output import counted, note
from tiletune.errors import InputError
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Registry
from tiletune.model.space import Grid, Space
from tiletune.model.study import Demand, NamedConfig, Workload
from tiletune.model.values import Key, Problem, Scalar, Values, split_pairs, unknown
from tiletune.plugins import Catalog

_COUNT = Key(1, "Calls of a problem.", maximum=2**53)
_COUNT.name = "count"
_ROWS_LISTED = 10


def overlaid(operator: AnyOperator, *layers: Mapping[str, object]) -> Problem:
    """The problem with each layer's keys set in turn."""
    shorthands = operator.problem_type.shorthands
    keys: dict[str, object] = {}
    for layer in layers:
        keys |= {key: value for name, value in layer.items() for key in shorthands.get(name, ())}
        keys |= {name: value for name, value in layer.items() if name not in shorthands}
    problem: Problem = operator.problem_type.parse(keys)
    return problem


def preset_signature(operator: AnyOperator, config: NamedConfig) -> Mapping[str, Scalar]:
    """The problem keys that a config's preset was written for."""
    preset = operator.presets().get(config.name.partition(",")[0])
    return preset.signature if preset else {}


def _shapes(source: str, operator: AnyOperator, catalog: Catalog) -> Workload:
    from tiletune.formats.workloads import read_workload

    reading = read_workload(source, operator, catalog)
    for verb, remarks in ("skipped", reading.skipped), ("simplified", reading.simplified):
        for remark in remarks[:_ROWS_LISTED]:
            note(f"{source}:{remark.line}: {verb}: {remark.reason}")
        if len(remarks) > _ROWS_LISTED:
            note(f"{source}: {counted(len(remarks), 'row')} {verb} in all; `tiletune shapes` lists them.")
    if not reading.workload:
        raise InputError(f"{source} has no {operator.name} problem that can be run.")
    return tuple(reading.workload)


def workload_from(
    operator: AnyOperator,
    catalog: Catalog,
    problems: Sequence[str] | None,
    shapes: Sequence[str] | None = None,
    overrides: Sequence[str] | None = None,
    otherwise: Workload = (),
) -> Workload:
    """Every --problem and --shapes, or `otherwise` if there are none, with --set applied and repeats added up."""
    changes = split_pairs(",".join(overrides or ()))
    counts: Counter[Values] = Counter()
    for text in problems or ():
        pairs = split_pairs(text)
        count = 1 if "count" in operator.problem_type.fields else _COUNT.parse(pairs.pop("count", 1))
        counts[overlaid(operator, pairs, changes)] += count
    listed = [demand for source in shapes or () for demand in _shapes(source, operator, catalog)]
    for demand in listed if problems or shapes else otherwise:
        counts[overlaid(operator, demand.problem, changes)] += demand.count
    return tuple(Demand(problem, count) for problem, count in counts.items())


def quick_workload(operator: AnyOperator, signature: Mapping[str, Scalar] | None = None) -> Workload:
    problems = operator.suites().get("quick") or [operator.problem_type.parse()]
    return tuple(Demand(overlaid(operator, problem, signature or {})) for problem in problems)


def config_from(operator: AnyOperator, text: str) -> NamedConfig:
    """`tile_m=64`, `latency`, `latency,tile_m=32`, or `default`."""
    name = text.strip() or "default"
    first, _, rest = name.partition(",")
    if "=" in first:
        return NamedConfig(name, operator.config_type.parse(name))
    presets = operator.presets()
    if first not in presets and first != "default":
        raise unknown(f"{operator.name} preset", first, presets)
    levers = operator.config_type.parse(presets[first].config if first in presets else "")
    return NamedConfig(name, levers.replace(operator.config_type.parse(rest)))


def configs_from(operator: AnyOperator, texts: Sequence[str] | None) -> tuple[NamedConfig, ...]:
    return tuple(dict.fromkeys(config_from(operator, text) for text in texts or ()))


def space_from(operator: AnyOperator, catalog: Catalog, text: str) -> Space | str:
    """A name, a file, or values written out as `tile_m=64/128,tile_n=64`."""
    if text.replace("-", "_").isidentifier():
        return text
    if "=" in text and not Path(text[:255]).is_file():
        parse = operator.config_type.parse
        axes = {
            lever: tuple(dict.fromkeys(parse({lever: value})[lever] for value in values.split("/")))
            for lever, values in split_pairs(text).items()
        }
        return Space.of(Grid(axes))
    from tiletune.formats.files import read_space

    return read_space(Path(text), operator, catalog)


def registry_from(path: Path, catalog: Catalog) -> Registry:
    """A registry in any format that is known. What its reader has to say goes to standard error."""
    from tiletune.formats.files import read_registry

    imported = read_registry(path, catalog)
    for remark in imported.notes:
        note(f"{path}: {remark}")
    return imported.registry
