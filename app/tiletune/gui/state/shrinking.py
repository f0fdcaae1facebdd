"""Shrinking a registry, and measuring what a search left out so that it can be shrunk."""

import bisect
from collections.abc import Callable, Sequence

from tiletune.errors import InputError
from tiletune.gui.state import plans, registries
from tiletune.gui.state.session import Session
from tiletune.gui.state.workbench import Workbench
from tiletune.model.measurement import Measurement
from tiletune.model.registry import Registry
from tiletune.model.rules import as_stored
from tiletune.model.study import NamedConfig, Outcome, Run, Study
from tiletune.registry.merging import registry_workload, shrink, with_measurements
from tiletune.registry.twins import Operators
from tiletune.views.names import ConfigNames


def suggested_limit(registry: Registry, more: Sequence[Measurement], operators: Operators) -> int:
    """Half of the kernels, or else the fewest that the measurements allow."""

    def possible(limit: int) -> bool:
        try:
            shrink(registry, limit, (), more, operators)
        except InputError:
            return False
        return True

    count = max(len(registry.kernels), 1)
    half = max(count // 2, 1)
    return half if possible(half) else bisect.bisect_left(range(count), True, lo=half, key=possible)


def cross_studies(bench: Workbench, registry: Registry) -> list[Study]:
    """For each signature, its kernels that suit the chosen device on all of its problems.

    Those are the routed ones, or with no routes the workload's.
    """
    usable = [e for e in registry.kernels if not e.unusable and e.arch == bench.arch.name]
    studies = []
    for name, signature in dict.fromkeys((e.operator, e.signature) for e in usable):
        demands = registry_workload(registry, name) or (bench.workload if name == bench.operator.name else ())
        operator = bench.catalog.operators.get(name)
        workload = tuple(d for d in demands if operator and operator.problem_type(d.problem).signature() == signature)
        if workload:
            known = bench.catalog.operator(name)
            configs = list(
                dict.fromkeys(
                    as_stored(known, e.config) for e in usable if (e.operator, e.signature) == (name, signature)
                )
            )
            names = ConfigNames(known, configs)
            plan = Run(configs=tuple(NamedConfig(names(config), config) for config in configs))
            studies.append(plans.study_of(bench, name, workload, plan, f"Run each kernel of {registry.name}"))
    return studies


def measure(session: Session, name: str, studies: Sequence[Study], then: Callable[[Registry], object]) -> None:
    """Runs `studies` in turn, and keeps their results in the registry called `name`."""
    bench, (study, *rest) = session.bench, studies

    def keep(registry: Registry) -> None:
        registries.put(bench, "new measurements", name, registry)
        if rest:
            measure(session, name, rest, then)
        else:
            then(registry)

    def finished(outcome: Outcome) -> None:
        if registry := registries.find(bench, name):
            operators = bench.catalog.operators
            bench.tasks.submit(
                lambda: with_measurements(registry, study.workload, outcome.measurements, operators), keep
            )

    session.start(study, finished)
