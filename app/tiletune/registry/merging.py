"""Making registries: from measurements, from configs, and from other registries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from msgspec.structs import asdict, replace

from tiletune.errors import InputError
from tiletune.model import rules as config_rules
from tiletune.model.conditions import first_rule, parse_condition
from tiletune.model.evidence import as_evidence
from tiletune.model.hardware import Arch
from tiletune.model.measurement import Measurement
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Entry, Registry, Route, Rule
from tiletune.model.study import Demand, NamedConfig, Workload
from tiletune.model.values import Scalar, Values, unknown
from tiletune.registry.ranking import (
    Contest,
    Winner,
    contenders,
    contest,
    ranked_time,
    winner_of,
    winners,
    wrong_kernels,
)
from tiletune.registry.shrinking import Shrunk, shrink
from tiletune.registry.twins import Operators, united

__all__ = [
    "Shrunk",
    "Winner",
    "merge",
    "registry_from_configs",
    "registry_from_measurements",
    "registry_workload",
    "shrink",
    "winners",
    "with_measurements",
    "without_kernels",
]


def _order(values: Values) -> list[tuple[str, float, str]]:
    return [(key, 0, value) if isinstance(value, str) else (key, value, "") for key, value in values.items()]


def _tidied(registry: Registry) -> Registry:
    """Routes and evidence in an order that does not depend on when each was measured."""
    # Equal problems then share one key, which makes a long sort several times shorter.
    order = cache(_order)
    routes = sorted(registry.routes, key=lambda route: (route.operator, order(route.problem), route.device))
    evidence = sorted(
        dict.fromkeys(map(as_evidence, registry.measurements)),
        key=lambda m: (m.operator, order(m.problem), m.device.name, _order(m.config), m.status, m.measured_at),
    )
    return replace(registry, routes=tuple(routes), measurements=tuple(evidence))


def _route(winner: Winner, count: int) -> Route:
    best = winner.measurement
    return Route(
        operator=best.operator,
        problem=Values(best.problem),
        kernel=best.kernel.id,
        basis="verified" if best.device.simulated else "measured",
        count=count,
        device=best.device.name,
        ties=len(winner.ties),
    )


def _counts(workload: Workload) -> Counter[Values]:
    counts: Counter[Values] = Counter()
    for demand in workload:
        counts[demand.problem] += demand.count
    return counts


def registry_workload(registry: Registry, operator: str) -> Workload:
    """The problems that `registry` has routes for, with their counts."""
    counts = {route.problem: route.count for route in registry.routes if route.operator == operator}
    return tuple(Demand(problem, count) for problem, count in counts.items())


def registry_from_measurements(name: str, workload: Workload, measurements: Iterable[Measurement]) -> Registry:
    """The winners, with a route for each. The evidence is every result of those kernels, and each wrong kernel's."""
    everything, counts = list(measurements), _counts(workload)
    fields = contenders(everything)
    won = [winner_of(field) for field in fields.values()]
    kernels = {winner.measurement.kernel for winner in won}
    best = {id(winner.measurement) for winner in won}
    evidence = [
        # A time that wins no route is kept only for shrinking, and needs none of the details.
        m if id(m) in best else replace(m, checks=(), baseline=None, resources=None, clocks=None)
        for field in fields.values()
        for m in field
        if m.kernel in kernels
    ]
    evidence += [m for m in everything if (m.broke_down or m.status == "wrong") and m.kernel in kernels]
    evidence += wrong_kernels(everything).values()
    # A series may also be a list of levers or a path, which make no name.
    names = {m.kernel: m.series for m in evidence if m.series.replace("-", "_").isidentifier()}
    ordered = sorted(kernels, key=lambda k: (k.operator, k.arch, _order(k.signature), _order(k.config)))
    return _tidied(
        Registry(
            name=name,
            kernels=tuple(Entry(**asdict(kernel), name=names.get(kernel, "")) for kernel in ordered),
            routes=tuple(_route(winner, counts[winner.measurement.problem] or 1) for winner in won),
            measurements=tuple(evidence),
        )
    )


def registry_from_configs(
    name: str,
    operator: AnyOperator,
    arch: Arch,
    problems: Sequence[Values],
    configs: Sequence[NamedConfig | Mapping[str, Scalar]],
) -> Registry:
    """A kernel for each config and signature, with nothing built. One that is invalid is kept, and marked so.

    With no `problems`, a config named after a preset takes the signature that the preset was written for.
    """
    presets = operator.presets()
    entries: dict[str, Entry] = {}
    for given in configs:
        named = given if isinstance(given, NamedConfig) else NamedConfig("", Values(given))
        own = operator.problem_type.parse(presets[named.name].signature if named.name in presets else "")
        for problem in map(operator.problem_type, problems or [own]):
            config = config_rules.complete(operator, arch, problem, named.config)
            entry = Entry(
                operator=operator.name,
                arch=arch.name,
                signature=Values(problem.signature()),
                config=Values(config),
                name=named.name,
                unusable=config_rules.why_invalid(operator, arch, problem, config) or "",
            )
            entries.setdefault(entry.kernel.id, entry)
    return Registry(name=name, kernels=tuple(entries.values()))


def without_kernels(registry: Registry, kernel_ids: Iterable[str]) -> Registry:
    """`registry` less these kernels and their routes. That one of them is wrong is not forgotten."""
    gone = set(kernel_ids)
    return replace(
        registry,
        kernels=tuple(entry for entry in registry.kernels if entry.kernel.id not in gone),
        routes=tuple(route for route in registry.routes if route.kernel not in gone),
        measurements=tuple(m for m in registry.measurements if m.status == "wrong" or m.kernel.id not in gone),
    )


def with_measurements(
    registry: Registry, workload: Workload, measurements: Iterable[Measurement], operators: Operators | None = None
) -> Registry:
    """`registry` with new results of its own kernels, and the routes of those problems chosen again."""
    (registry,), measurements = united(operators, [registry], measurements)
    held = {entry.kernel for entry in registry.kernels}
    fresh = [
        m for m in measurements if m.kernel in held and (m.status == "ok" or (m.broke_down or m.status == "wrong"))
    ]
    renewed = {contest(m) for m in fresh}
    evidence = [m for m in registry.measurements if m.status == "wrong" or contest(m) not in renewed] + fresh
    wrong = {kernel.id for kernel in wrong_kernels(evidence)}
    counts = {route.problem: route.count for route in registry.routes} | _counts(workload)
    routes = [
        route
        for route in registry.routes
        if route.kernel not in wrong and _route_contest(registry, route) not in renewed
    ]
    for key, field in contenders(evidence).items():
        rule = first_rule(registry.rules_for(key.operator), key.problem)
        allowed = {entry.kernel for entry in registry.kernels if rule is None or entry.group == rule.group}
        if key in renewed and (field := [m for m in field if m.kernel in allowed]):
            routes.append(_route(winner_of(field), counts.get(key.problem, 1)))
    return _tidied(replace(registry, routes=tuple(routes), measurements=tuple(evidence)))


def _route_contest(registry: Registry, route: Route) -> Contest:
    arch = next((entry.arch for entry in registry.kernels if entry.kernel.id == route.kernel), "")
    return Contest(route.operator, route.problem, arch, route.device)


def _grouped(registries: Sequence[Registry], rules: Sequence[Rule]) -> list[Registry]:
    """Each registry with its kernels in a group: its own name, unless they came from an earlier merge."""
    ruled = {rule.group for rule in rules}
    for group, count in Counter(registry.name for registry in registries).items():
        if count > 1 and group in ruled:
            raise InputError(f"{count} registries are called {group!r}, so a rule cannot choose one. Rename them.")
    return [
        replace(
            registry,
            kernels=tuple(
                entry if entry.group and registry.name not in ruled else replace(entry, group=registry.name)
                for entry in registry.kernels
            ),
        )
        for registry in registries
    ]


def merge(
    name: str, registries: Sequence[Registry], rules: Sequence[Rule] = (), operators: Operators | None = None
) -> Registry:
    """One registry of all their kernels. A problem goes by the first rule that applies, else to the fastest route."""
    registries, _ = united(operators, registries)
    parts = _grouped(registries, rules)
    groups = dict.fromkeys(entry.group for part in parts for entry in part.kernels)
    for rule in rules:
        if rule.group not in groups:
            raise unknown("registry in a rule (written NAME if CONDITION, or NAME)", rule.group, groups)
        if rule.when.strip():
            parse_condition(rule.when)
    inherited = [rule for part in parts for rule in part.rules if rule.group in groups]
    all_rules = tuple(dict.fromkeys([*rules, *inherited]))
    whole = Registry(name=name, kernels=tuple(entry for part in parts for entry in part.kernels), rules=all_rules)
    rules_of = {operator: whole.rules_for(operator) for operator in {entry.operator for entry in whole.kernels}}

    evidence = [measurement for part in parts for measurement in part.measurements]
    barred = {kernel.id: f"It gave a wrong result on {m.problem}." for kernel, m in wrong_kernels(evidence).items()}
    barred |= {entry.kernel.id: entry.unusable for entry in whole.kernels if entry.unusable}
    entries: dict[tuple[str, str], Entry] = {}
    offers: dict[Contest, list[tuple[float, Route]]] = defaultdict(list)
    for part in parts:
        members: dict[str, set[str]] = defaultdict(set)
        for entry in part.kernels:
            kernel = entry.kernel.id
            members[entry.group].add(kernel)
            # Rules choose by group, so under them a kernel that two registries share stays in both.
            entries.setdefault(
                (kernel, entry.group if all_rules else ""), replace(entry, unusable=barred.get(kernel, ""))
            )
        times = {(contest(m), m.kernel.id): ranked_time(m) for m in part.measurements}
        for route in part.routes:
            chosen = first_rule(rules_of.get(route.operator, ()), route.problem)
            if route.kernel not in barred and (chosen is None or route.kernel in members[chosen.group]):
                key = _route_contest(part, route)
                offers[key].append((times.get((key, route.kernel), float("inf")), route))
    return _tidied(
        Registry(
            name=name,
            kernels=tuple(entries.values()),
            routes=tuple(min(offered, key=lambda offer: offer[0])[1] for offered in offers.values()),
            rules=all_rules,
            measurements=tuple(evidence),
            foreign={key: value for part in reversed(parts) for key, value in part.foreign.items()},
        )
    )
