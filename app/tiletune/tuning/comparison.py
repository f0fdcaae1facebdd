"""What differs between two sets of results, or between two registries."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from tiletune.model.measurement import Measurement
from tiletune.model.registry import Entry, Registry, Rule
from tiletune.model.values import Values
from tiletune.registry.ranking import Contest, contest, noise_us, ranked_time, winners
from tiletune.registry.twins import Operators, united
from tiletune.tuning.resource_changes import ResourceChange, resources_side_by_side

Verdict = Literal["faster", "slower", "same", "unclear"]
DEFAULT_THRESHOLD = 0.03

_ENVIRONMENT: Mapping[str, Callable[[Measurement], object]] = {
    "device": lambda m: m.device.name,
    "architecture": lambda m: m.device.arch,
    "driver": lambda m: m.device.driver,
    "compiler": lambda m: m.provenance.compiler,
    "sources": lambda m: m.provenance.source_digest[:12],
    "Tiletune": lambda m: m.provenance.tiletune,
    "cache": lambda m: m.method.cache,
    "rtol": lambda m: "default" if m.method.rtol is None else m.method.rtol,
    "atol": lambda m: "default" if m.method.atol is None else m.method.atol,
    "throttling": lambda m: ", ".join(m.clocks.throttled_by) if m.clocks else "",
}


class Compared(Struct, frozen=True, kw_only=True):
    """One problem. `speedup` is the old time over the new. A problem that used to work and now fails regresses."""

    operator: str
    problem: Values
    old: Measurement | None
    new: Measurement | None
    verdict: Verdict
    speedup: float | None = None
    regression: bool = False
    note: str = ""

    @property
    def resources(self) -> list[ResourceChange]:
        """Those that changed."""
        if self.old is None or self.new is None:
            return []
        simulated = self.old.device.simulated or self.new.device.simulated
        sides = resources_side_by_side(self.old.resources, self.new.resources, simulated)
        return [change for change in sides if change.old != change.new]


class Comparison(Struct, frozen=True):
    """`environment` has a line for each thing that changed around the kernels."""

    problems: tuple[Compared, ...]
    environment: tuple[str, ...]

    @property
    def regressed(self) -> bool:
        return any(row.regression for row in self.problems)

    @property
    def compared(self) -> int:
        """How many problems have a time on both sides."""
        return sum(row.speedup is not None for row in self.problems)

    @property
    def dropped(self) -> int:
        """How many problems only the old results have."""
        return sum(row.new is None for row in self.problems)


class Rerouted(Struct, frozen=True):
    operator: str
    problem: Values
    old: Entry | None
    new: Entry | None


class RegistryDiff(Struct, frozen=True, kw_only=True):
    added: tuple[Entry, ...]
    removed: tuple[Entry, ...]
    rerouted: tuple[Rerouted, ...]
    old_rules: tuple[Rule, ...]
    new_rules: tuple[Rule, ...]

    @property
    def empty(self) -> bool:
        return not (self.added or self.removed or self.rerouted) and self.old_rules == self.new_rules


def _results(side: Registry | Iterable[Measurement]) -> dict[Contest, Measurement]:
    """Each problem's routed or winning measurement, or its failure where nothing won."""
    measurements = side.measurements if isinstance(side, Registry) else tuple(side)
    results = {contest(m): m for m in measurements if m.time_us is None}
    results |= {contest(winner.measurement): winner.measurement for winner in winners(measurements)}
    if isinstance(side, Registry):
        routed = {(route.problem, route.kernel) for route in side.routes}
        chosen = winners(m for m in measurements if (m.problem, m.kernel.id) in routed)
        results |= {contest(winner.measurement): winner.measurement for winner in chosen}
    return results


def _verdict(old: Measurement, new: Measurement, threshold: float) -> tuple[Verdict, str]:
    before, after = ranked_time(old), ranked_time(new)
    if old.device.simulated or new.device.simulated:
        return ("same", "") if before == after else ("unclear", "A time from the simulator says nothing about a GPU.")
    change, noise = abs(after - before) / before, noise_us(old, new) / before
    if change > max(threshold, noise):
        return "slower" if after > before else "faster", ""
    if noise <= threshold:
        return "same", ""
    return "unclear", f"The noise, {noise:.1%}, could hide a change of {threshold:.1%}."


def _compared(key: Contest, old: Measurement | None, new: Measurement | None, threshold: float) -> Compared:
    verdict: Verdict = "unclear"
    speedup, regression = None, False
    if old is None or new is None:
        note = f"Only in the {'new' if old is None else 'old'} results."
    elif old.time_us and new.time_us:
        verdict, note = _verdict(old, new, threshold)
        speedup, regression = old.time_us / new.time_us, verdict == "slower"
        note = note or ("" if old.config == new.config else "Another kernel.")
    else:
        note = f"Was {old.status}, now {new.status}. {new.message}".strip()
        regression = old.time_us is not None
    return Compared(
        operator=key.operator,
        problem=key.problem,
        old=old,
        new=new,
        verdict=verdict,
        speedup=speedup,
        regression=regression,
        note=note,
    )


def environment_changes(old: Sequence[Measurement], new: Sequence[Measurement]) -> tuple[str, ...]:
    lines = []
    for name, read in _ENVIRONMENT.items():
        before, after = (" and ".join(sorted({str(read(m)) for m in side} - {""})) for side in (old, new))
        if old and new and before != after:
            lines.append(f"{name}: {before or 'none'} -> {after or 'none'}")
    return tuple(lines)


def compare(
    old: Registry | Iterable[Measurement], new: Registry | Iterable[Measurement], threshold: float = DEFAULT_THRESHOLD
) -> Comparison:
    """A change counts when it is beyond both `threshold` and the noise. Results pair up on like devices first."""
    before, after = _results(old), _results(new)
    unpaired = {key: result for key, result in after.items() if key not in before}
    rows = []
    for key, result in before.items():
        elsewhere = next((other for other in unpaired if other[:2] == key[:2]), key)
        rows.append(_compared(key, result, after.get(key) or unpaired.pop(elsewhere, None), threshold))
    rows += [_compared(key, None, result, threshold) for key, result in unpaired.items()]
    return Comparison(tuple(rows), environment_changes(list(before.values()), list(after.values())))


def diff_registries(old: Registry, new: Registry, operators: Operators | None = None) -> RegistryDiff:
    (old, new), _ = united(operators, [old, new])
    before, after = ({entry.kernel.id: entry for entry in registry.kernels} for registry in (old, new))
    was, now = (
        {(r.operator, r.problem, held[r.kernel].arch, r.device): r.kernel for r in registry.routes if r.kernel in held}
        for registry, held in ((old, before), (new, after))
    )
    return RegistryDiff(
        added=tuple(entry for kernel, entry in after.items() if kernel not in before),
        removed=tuple(entry for kernel, entry in before.items() if kernel not in after),
        rerouted=tuple(
            Rerouted(key[0], key[1], before.get(was.get(key, "")), after.get(now.get(key, "")))
            for key in was | now
            if was.get(key) != now.get(key)
        ),
        old_rules=old.rules,
        new_rules=new.rules,
    )
