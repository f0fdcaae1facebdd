"""How many calls and samples to take, taking them in turns, and what they come to."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

from tiletune.measure.bench import Job
from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Timing

_SAMPLES, _BRIEF_SAMPLES = 15, 3
_LEAST_CALLS = 8
_BRIEF_COPIES = 32
_WARM_UP_S = 0.02
# A call this long dwarfs the cost of starting a graph, and samples this long in all are steady enough.
_LONG_CALL_US = 50e3
_ENOUGH_US = 2e6
# A vendor's back end this much slower than another will not turn out to be the fastest.
_HOPELESS = 1.25


@dataclass(frozen=True)
class Plan:
    """A sample is a graph of `calls` calls that rotate through `copies` sets of tensors."""

    calls: int
    copies: int
    samples: int

    @classmethod
    def of(cls, device: DeviceInfo, job: Job, copies: int, call_us: float = 0) -> Self:
        if device.simulated:
            return cls(1, 1, 1)
        samples = _BRIEF_SAMPLES if job.brief else _SAMPLES
        if call_us > _LONG_CALL_US:
            return cls(1, 1, samples)
        if job.method.cache == "warm":
            return cls(_LEAST_CALLS if job.brief or call_us > 100 else 8 * _LEAST_CALLS, 1, samples)
        if job.brief:
            return cls(min(copies, _BRIEF_COPIES), min(copies, _BRIEF_COPIES), samples)
        return cls(max(copies, _LEAST_CALLS), copies, samples)


@dataclass
class Runner:
    """A kernel or a vendor's library. `replay` gives the microseconds of one graph, or None once it has failed."""

    plan: Plan
    replay: Callable[[], float | None]
    vendor: bool = False
    samples_us: list[float] = field(default_factory=list)
    failed: bool = False

    def sample(self) -> None:
        if self.failed or (graph_us := self.replay()) is None:
            self.failed = True
        else:
            self.samples_us.append(graph_us / self.plan.calls)

    def satisfied(self, cutoff_us: float | None) -> bool:
        samples = self.samples_us
        if self.failed or len(samples) >= self.plan.samples:
            return True
        if len(samples) >= _BRIEF_SAMPLES and sum(samples) * self.plan.calls > _ENOUGH_US:
            return True
        # One sample may be a hiccup.
        return cutoff_us is not None and len(samples) >= 2 and min(samples) > cutoff_us

    def timing(self) -> Timing:
        samples = self.samples_us
        low, _, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else (0.0, 0.0, 0.0)
        return Timing(
            time_us=statistics.median(samples),
            spread_us=high - low,
            samples_us=tuple(samples),
            calls=self.plan.calls,
            copies=self.plan.copies,
        )


def warm_up(runners: Sequence[Runner], *, brief: bool) -> None:
    """A graph's first replay also uploads it, and an idle card takes some milliseconds to raise its clocks."""
    end = time.perf_counter() + (0 if brief else _WARM_UP_S)
    while True:
        for runner in runners:
            runner.sample()
            runner.samples_us.clear()
        if time.perf_counter() >= end:
            return


def take_turns(runners: Sequence[Runner], cutoff_us: float | None) -> None:
    """Each round starts with the next runner, so that drifting clocks and the heat of a neighbour favour none."""
    for turn in range(max((runner.plan.samples for runner in runners), default=0)):
        vendors = [min(runner.samples_us) for runner in runners if runner.vendor and runner.samples_us]
        vendor_cutoff_us = _HOPELESS * min(vendors) if vendors else None
        active = [
            runner for runner in runners if not runner.satisfied(vendor_cutoff_us if runner.vendor else cutoff_us)
        ]
        for place in range(len(active)):
            active[(turn + place) % len(active)].sample()
