"""Edits to the list of registries."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from msgspec.structs import asdict, replace

from tiletune.architectures import find_arch
from tiletune.errors import InputError
from tiletune.gui.state import plans
from tiletune.gui.state.workbench import Workbench
from tiletune.model.conditions import check_condition
from tiletune.model.measurement import Measurement
from tiletune.model.registry import Entry, Registry, Rule
from tiletune.model.rules import as_stored, why_invalid
from tiletune.model.study import NamedConfig, Run
from tiletune.model.values import Problem, Values
from tiletune.registry import merging
from tiletune.tuning.store import Store
from tiletune.views.results import Results

_MOST_LOOKED_AT = 1000
_MOST_STUDIES_LOOKED_AT = 50


def unused_name(wanted: str, taken: Collection[str]) -> str:
    names = (wanted, *(f"{wanted} {number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if name not in taken)


def find(bench: Workbench, name: str) -> Registry | None:
    return next((registry for registry in bench.setup.registries if registry.name == name), None)


def added(held: Sequence[Registry], registry: Registry) -> tuple[tuple[Registry, ...], str]:
    """`held` with `registry` under a name of its own, unless it is there already; and that name."""
    if registry in held:
        return tuple(held), registry.name
    name = unused_name(registry.name, {each.name for each in held})
    return (*held, replace(registry, name=name)), name


def add(bench: Workbench, registry: Registry) -> str:
    held, name = added(bench.setup.registries, registry)
    bench.edit(f"new registry {name}", registries=held)
    bench.select_registry(name)
    return name


def put(bench: Workbench, edit: str, name: str, registry: Registry) -> None:
    """`registry` takes the place of the one called `name`."""
    held = tuple(registry if each.name == name else each for each in bench.setup.registries)
    ticked = tuple(registry.name if each == name else each for each in bench.setup.ticked)
    bench.edit(edit, registries=held, ticked=ticked)
    bench.select_registry(registry.name)


def checked_name(bench: Workbench, text: str, own: str = "") -> str:
    if not (name := text.strip()):
        raise InputError("A registry needs a name.")
    if name != own and find(bench, name):
        raise InputError(f"There is already a registry called {name}.")
    return name


def rename(bench: Workbench, registry: Registry, text: str) -> str:
    name = checked_name(bench, text, registry.name)
    put(bench, "renaming", registry.name, replace(registry, name=name))
    return name


def duplicate(bench: Workbench, registry: Registry) -> str:
    name = unused_name(f"{registry.name} copy", {each.name for each in bench.setup.registries})
    return add(bench, replace(registry, name=name))


def delete(bench: Workbench, name: str) -> None:
    held = tuple(each for each in bench.setup.registries if each.name != name)
    bench.edit(f"deletion of {name}", registries=held, ticked=tuple(n for n in bench.setup.ticked if n != name))


def tick(bench: Workbench, name: str, on: bool) -> None:
    """Run then measures the ticked registries, for as long as there are any."""
    others = tuple(each for each in bench.setup.ticked if each != name)
    ticked = (*others, name) if on else others
    source = "editor" if not ticked else "both" if bench.draft.source == "both" else "registries"
    bench.edit("choice of registries", ticked=ticked, draft={"source": source})


def add_preset(bench: Workbench, preset: str) -> None:
    """For the workload's signatures, with any key that the preset was written for."""
    chosen = bench.operator.presets()[preset]
    fixed = {key: value for key, value in chosen.signature.items() if key != "dtype"}
    problems = [each.problem.replace(fixed) for each in bench.workload]
    config = NamedConfig(preset, Values(chosen.config))
    add(bench, merging.registry_from_configs(preset, bench.operator, bench.arch, problems, [config]))


def from_editor(bench: Workbench, name: str) -> Registry:
    problems = [each.problem for each in bench.workload] or [bench.problem]
    configs = [NamedConfig("", each.config) for each in plans.editor_configs(bench)]
    return merging.registry_from_configs(name, bench.operator, bench.arch, problems, configs)


def from_results(results: Results) -> Registry:
    """Routes each problem to its winner. Registries that ran side by side keep their names, as groups."""
    measurements = list(results.rows)
    if not len(results.best()):
        raise InputError("There is no verified result to make a registry from. Run or Tune first.")
    name = f"{measurements[0].operator}-{measurements[0].device.arch}"
    registry = merging.registry_from_measurements(name, results.workload, measurements)
    if len(results.registries) > 1:
        groups = {m.kernel: m.series for m in measurements}
        registry = replace(registry, kernels=tuple(replace(e, group=groups[e.kernel]) for e in registry.kernels))
    return registry


def keep_winners(bench: Workbench, results: Results) -> None:
    bench.tasks.submit(partial(from_results, results.snapshot()), partial(add, bench))


def add_editor_kernels(bench: Workbench) -> None:
    if registry := bench.registry:
        put(bench, "new kernel", registry.name, with_entries(registry, from_editor(bench, "").kernels))


def uncovered(bench: Workbench, registry: Registry) -> list[Problem]:
    """A problem for each signature of the workload that the registry's kernels for this device lack."""
    held = {entry.signature for entry in _suited(bench, registry)}
    problems = (bench.operator.problem_type(demand.problem) for demand in bench.workload[:_MOST_LOOKED_AT])
    wanted = {problem.signature(): problem for problem in problems} if held else {}
    return [problem for signature, problem in wanted.items() if signature not in held]


def cover_workload(bench: Workbench) -> None:
    """Adds the selected registry's configs, each in its group, for the signatures that it lacks."""
    if registry := bench.registry:
        problems, entries = uncovered(bench, registry), []
        for name, group, config in dict.fromkeys((e.name, e.group, e.config) for e in _suited(bench, registry)):
            named = NamedConfig(name, as_stored(bench.operator, config))
            made = merging.registry_from_configs("", bench.operator, bench.arch, problems, [named])
            entries += [replace(entry, group=group) for entry in made.kernels]
        put(bench, "new kernels", registry.name, with_entries(registry, entries))


def _suited(bench: Workbench, registry: Registry) -> list[Entry]:
    """Not those whose signature has a feature that we lack."""
    target, problem = (bench.operator.name, bench.arch.name), bench.problem
    ours = (entry for entry in registry.kernels if (entry.operator, entry.arch) == target)
    return [entry for entry in ours if problem.describes({**problem, **entry.signature})]


def remove_kernels(bench: Workbench, entries: Iterable[Entry]) -> None:
    if registry := bench.registry:
        rest = merging.without_kernels(registry, (entry.kernel.id for entry in entries))
        put(bench, "removal of kernels", registry.name, rest)


def add_results(bench: Workbench, results: Results, chosen: Sequence[Measurement], name: str | None) -> None:
    """Adds the kernels of `chosen` to the registry called `name`, or with None to a new one."""
    registry = find(bench, name) if name else None
    work = partial(with_results, registry or Registry(name="registry"), results.snapshot(), chosen)
    bench.tasks.submit(work, partial(put, bench, "new kernel", registry.name) if registry else partial(add, bench))


def timed_together(store: Callable[[], Store], parts: Sequence[Registry]) -> list[Measurement]:
    """The results of the latest study that ran these very registries side by side."""
    kernels = [{entry.kernel for entry in part.kernels} for part in parts]
    for record in store().studies()[:_MOST_STUDIES_LOOKED_AT]:
        plan = store().study(record.id).plan
        ran = [{entry.kernel for entry in each.kernels} for each in plan.registries] if isinstance(plan, Run) else []
        if record.count and all(each in ran for each in kernels):
            return store().measurements(record.id)
    return []


def merge(
    bench: Workbench, name: str, parts: Sequence[Registry], rules: Sequence[Rule], times: Sequence[Measurement] = ()
) -> None:
    """The merged registry takes the parts' place among those that Run measures. `times` choose its routes."""
    merged = merging.merge(checked_name(bench, name), parts, rules, bench.catalog.operators)
    with_rules(bench, merged, rules)
    merged = merging.with_measurements(merged, (), times, bench.catalog.operators)
    bench.edit("merging", registries=(*bench.setup.registries, merged), ticked=(merged.name,))
    bench.select_registry(merged.name)


def with_entries(registry: Registry, entries: Iterable[Entry]) -> Registry:
    held = {entry.kernel for entry in registry.kernels}
    fresh = {entry.kernel: entry for entry in entries if entry.kernel not in held}
    return replace(registry, kernels=(*registry.kernels, *fresh.values()))


def with_results(registry: Registry, results: Results, chosen: Sequence[Measurement]) -> Registry:
    """`registry` with the kernels of `chosen`, and all that `results` know of its kernels."""
    if failed := next((m for m in chosen if m.status != "ok"), None):
        raise InputError(f"Only verified results can be added, and one of these is {failed.status.replace('_', ' ')}.")
    grown = with_entries(registry, (Entry(**asdict(m.kernel)) for m in chosen))
    return merging.with_measurements(grown, results.workload, list(results.rows))


def groups(registry: Registry) -> list[str]:
    return list(dict.fromkeys(entry.group for entry in registry.kernels if entry.group))


def with_rules(bench: Workbench, registry: Registry, rules: Sequence[Rule]) -> Registry:
    operators = bench.catalog.operators
    kinds = [operators[name].problem_type for name in {entry.operator for entry in registry.kernels} & operators.keys()]
    for position, rule in enumerate(rules, 1):
        try:
            check_condition(rule.when, kinds)
        except InputError as error:
            raise InputError(f"Rule {position}: {error}") from None
        if not rule.when.strip() and position < len(rules):
            raise InputError(f"Rule {position} takes every problem, so those after it would never apply.")
    # Routes that the old rules chose would outlast them.
    return merging.with_measurements(replace(registry, rules=tuple(rules)), (), registry.measurements)


def retargeted(bench: Workbench, registry: Registry, arch: str) -> Registry:
    """The same configs for another architecture, judged anew. Routes and times do not carry over."""

    entries = []
    for entry in registry.kernels:
        operator = bench.catalog.operator(entry.operator)
        problem = operator.problem_type.parse(entry.signature)
        config = as_stored(operator, entry.config)
        refusal = why_invalid(operator, find_arch(arch), problem, config) or ""
        # A mark that our own rules did not make, such as for a feature that we lack, holds everywhere.
        own = why_invalid(operator, find_arch(entry.arch), problem, config)
        entries.append(replace(entry, arch=arch, unusable=refusal if own else entry.unusable or refusal))
    return replace(registry, kernels=tuple(entries), routes=(), measurements=())
