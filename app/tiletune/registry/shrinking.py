"""The best few kernels for a weighted workload."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from tiletune.errors import InputError
from tiletune.model.evidence import as_evidence
from tiletune.model.measurement import Measurement
from tiletune.model.registry import Entry, Registry, Route
from tiletune.model.study import Workload
from tiletune.registry.ranking import contenders, ranked_time, winner_of, wrong_kernels
from tiletune.registry.subsets import cheapest
from tiletune.registry.twins import Operators, united


def _charged_us(kept: Measurement, winner: Measurement) -> float:
    """A screening's lucky time does not beat the winner of the finalists' round."""
    return max(ranked_time(kept), ranked_time(winner))


class Loss(Struct, frozen=True):
    """One problem's time with the kernels that are left, beside its best."""

    kept: Measurement
    best: Measurement
    count: int

    @property
    def loss(self) -> float:
        return _charged_us(self.kept, self.best) / ranked_time(self.best) - 1


class Shrunk(Struct, frozen=True):
    """`loss` is the workload's extra time as a share of its time with every problem's winner.

    `exact` says that every set was tried. Otherwise no exchange of one kernel improves on this one.
    """

    registry: Registry
    loss: float
    problems: tuple[Loss, ...]
    exact: bool
    simulated: bool


def shrink(
    registry: Registry,
    limit: int,
    workload: Workload = (),
    measurements: Iterable[Measurement] = (),
    operators: Operators | None = None,
) -> Shrunk:
    """At most `limit` kernels that take the least total time, with every problem on a kernel measured on it.

    The weights are those of `workload`, else of the registry's routes. Further `measurements`, such as a whole
    study's, bring in kernels that win nowhere but do well everywhere. Rules are dropped: times decide.
    """
    if limit < 1:
        raise InputError(f"A registry needs at least 1 kernel, not {limit}.")
    (registry,), measurements = united(operators, [registry], measurements)
    counts = Counter({} if workload else {route.problem: route.count for route in registry.routes})
    for demand in workload:
        counts[demand.problem] += demand.count
    evidence = [*registry.measurements, *measurements]
    unusable = {entry.kernel for entry in registry.kernels if entry.unusable}
    usable = [m for m in evidence if m.kernel not in unusable]
    fields = [field for key, field in contenders(usable).items() if key.problem in counts]
    # Beside a GPU's times, the simulator's would outweigh them all.
    on_gpu = {field[0].problem for field in fields if not field[0].device.simulated}
    fields = [field for field in fields if not (field[0].device.simulated and field[0].problem in on_gpu)]
    missing = counts.keys() - {field[0].problem for field in fields}
    if missing or not fields:
        what = f"no time for {min(map(str, missing))}" if missing else "no measured routes"
        raise InputError(f"{registry.name} has {what}, so there is nothing to choose by. Measure it first.")

    needed = len({(field[0].operator, field[0].device.arch, field[0].signature) for field in fields})
    if limit < needed:
        raise InputError(f"{registry.name} needs at least {needed} kernels: one for each signature and architecture.")
    kernels = list(dict.fromkeys(m.kernel for field in fields for m in field))
    rows = {kernel: row for row, kernel in enumerate(kernels)}
    best = [winner_of(field).measurement for field in fields]
    costs = [
        {rows[m.kernel]: counts[m.problem] * _charged_us(m, winner) for m in field}
        for field, winner in zip(fields, best, strict=True)
    ]
    chosen, exact = cheapest(costs, len(kernels), limit, {rows[winner.kernel] for winner in best})

    losses = []
    for field, winner in zip(fields, best, strict=True):
        left = [m for m in field if rows[m.kernel] in chosen]
        if not left:
            raise InputError(
                f"No set of {limit} or fewer kernels has been measured on every problem: the best leaves out "
                f"{field[0].problem}. Allow more, or measure each kernel on every problem (--measure)."
            )
        losses.append(Loss(winner if winner in left else min(left, key=ranked_time), winner, counts[winner.problem]))
    kept_us = sum(row.count * _charged_us(row.kept, row.best) for row in losses)
    best_us = sum(row.count * ranked_time(row.best) for row in losses)
    small = _registry_of(registry, losses, [m for field in fields for m in field], evidence)
    return Shrunk(small, kept_us / best_us - 1, tuple(losses), exact, any(r.kept.device.simulated for r in losses))


def _registry_of(
    whole: Registry, losses: Sequence[Loss], timed: Sequence[Measurement], evidence: Sequence[Measurement]
) -> Registry:
    known = {entry.kernel: entry for entry in whole.kernels}
    used = dict.fromkeys(row.kept.kernel for row in losses)
    kept = [m for m in timed if m.kernel in used]
    kept += [m for m in evidence if m.broke_down and m.kernel in used]
    kept += wrong_kernels(evidence).values()
    routes = (
        Route(
            operator=row.kept.operator,
            problem=row.kept.problem,
            kernel=row.kept.kernel.id,
            basis="verified" if row.kept.device.simulated else "measured",
            count=row.count,
            device=row.kept.device.name,
        )
        for row in losses
    )
    return replace(
        whole,
        kernels=tuple(known.get(kernel) or Entry(**asdict(kernel)) for kernel in used),
        routes=tuple(routes),
        rules=(),
        measurements=tuple(dict.fromkeys(map(as_evidence, kept))),
    )
