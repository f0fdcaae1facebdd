"""One job in the worker: verify each kernel, then time the survivors and the baseline in turns."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from tiletune.device.base import Enqueue
from tiletune.errors import DeviceError
from tiletune.measure import baseline
from tiletune.measure.candidate import Candidate
from tiletune.measure.checker import Checker
from tiletune.measure.faults import RefusedError, WrongError, explain, log_of
from tiletune.measure.messages import BASELINE, NOBODY, Measure, Step, Verdict
from tiletune.measure.timing import Plan, Runner, take_turns, warm_up
from tiletune.model.measurement import Baseline, Clocks
from tiletune.model.operator import TIMED_CASE, AnyOperator
from tiletune.model.tensor import Tolerance

if TYPE_CHECKING:
    from tiletune.measure.station import Station

T = TypeVar("T")

# For the work around a kernel: the plugin's runner, the driver, the description of a wrong output.
_HOST_LIMIT_S = 120.0
# A vendor's library may compile a kernel in its first call.
_VENDOR_LIMIT_S = 600.0


class Trial:
    def __init__(
        self, station: "Station", checker: Checker, operator: AnyOperator, request: Measure, copies: int
    ) -> None:
        self._station, self._device, self._send = station, station.device, station.send
        self._checker = checker
        self._operator = operator
        self._request, self._job = request, request.job
        self._problem = operator.problem_type(request.job.problem)
        self._timed = station.cases[TIMED_CASE]
        self._copies = copies
        self._cache_setup = checker.flush + (self._timed.warm() if self._job.method.cache == "warm" else [])
        self._cleanup = ExitStack()
        self._candidates: dict[int, Candidate] = {}
        self._warnings: list[str] = []

    def run(self) -> None:
        try:
            self._run()
        except DeviceError:
            # The device is lost, and giving things back to it would only hide the first error.
            self._cleanup.pop_all()
            raise
        finally:
            self._cleanup.close()

    def _run(self) -> None:
        entered = {index: self._attempt(index, partial(self._enter, index)) for index in self._request.binaries}
        kernels = {index: runner for index, runner in entered.items() if runner}
        libraries = self._libraries() if kernels and self._job.method.baseline else {}
        runners = [*kernels.values(), *libraries.values()]
        if runners and not self._device.info.simulated:
            warm_up(runners, brief=self._job.brief)
        take_turns(runners, self._job.cutoff_us)
        self._send(Step(NOBODY, "while finishing the job"))
        clocks = self._station.read_clocks()
        timed = [Baseline(name, self._station.vendor.version, runner.timing()) for name, runner in libraries.items()]
        fastest = min(timed, key=lambda library: library.timing.time_us, default=None)
        for index, runner in kernels.items():
            if not runner.failed:
                self._send(self._verdict(index, runner, fastest, clocks))

    def _verdict(self, index: int, runner: Runner, fastest: Baseline | None, clocks: Clocks | None) -> Verdict:
        candidate = self._candidates[index]
        checks = tuple(candidate.checks.values())
        if impossible := [sample for sample in runner.samples_us if not 0 < sample < math.inf]:
            return Verdict(index, "crashed", f"The device's timer gave {impossible[0]} us for a call.", checks=checks)
        return Verdict(
            index,
            "ok",
            checks=checks,
            timing=runner.timing(),
            baseline=fastest,
            clocks=clocks,
            warnings=tuple(self._warnings),
            shared_bytes=candidate.shared_bytes,
            block_threads=candidate.block_threads,
        )

    def _attempt(self, index: int, action: Callable[[], T]) -> T | None:
        """The result of `action`, or None after a verdict against the config. A lost device ends the worker."""
        try:
            return action()
        except Exception as error:
            self._device.synchronize()
            status = error.status if isinstance(error, RefusedError) else "crashed"
            if isinstance(error, WrongError):
                self._send(Verdict(index, "wrong", str(error), checks=error.checks))
            else:
                self._send(Verdict(index, status, explain(error), log_of(error)))
        self._station.restore()
        return None

    def _tolerances(self) -> dict[str, Tolerance]:
        method, tolerances = self._job.method, {}
        for name in self._timed.outputs:
            usual = self._operator.tolerance(self._problem, self._timed.tensors[name])
            tolerances[name] = Tolerance(
                float(usual.rtol if method.rtol is None else method.rtol),
                float(usual.atol if method.atol is None else method.atol),
            )
        return tolerances

    def _enter(self, index: int) -> Runner:
        """Verifies a config on every case, and records the graph that will time it."""
        self._send(Step(index, "while being set up", _HOST_LIMIT_S))
        config = self._operator.config_type(self._job.configs[index])
        candidate = Candidate(self._checker, self._operator, self._problem, config, self._tolerances(), self._cleanup)
        self._candidates[index] = candidate
        candidate.load(self._request.binaries[index], self._timed)
        call_us = {}
        for name, case in self._station.cases.items():
            call = partial(self._checker.run, candidate.launches(case, 0))
            step = Step(index, f"on its first run with the {name} inputs", self._request.timeout_s)
            call_us[name] = self._time(step, candidate.poison(case, 1), call)
            candidate.inspector(case, 1)()

        plan = Plan.of(self._device.info, self._job, self._copies, call_us[TIMED_CASE])
        calls = [candidate.launches(self._timed, copy) for copy in range(plan.copies)]
        launches = [launch for call in range(plan.calls) for launch in calls[call % plan.copies]]
        graph = self._device.record(partial(self._checker.run, launches))
        self._cleanup.callback(graph.close)
        setup = candidate.poison(self._timed, plan.copies, again=True) + self._cache_setup
        inspect = candidate.inspector(self._timed, plan.copies, "Right on its first run, but wrong on a later one. ")
        step = Step(index, "on a later run", self._request.timeout_s + 2 * plan.calls * call_us[TIMED_CASE] / 1e6)

        # Checking every replay catches rare races, and blames damage to the shared tensors on the right kernel.
        def replay() -> float:
            graph_us = self._time(step, setup, graph.replay)
            inspect()
            return graph_us

        return Runner(plan, partial(self._attempt, index, replay))

    def _time(self, step: Step, setup: Sequence[Enqueue], enqueue: Callable[[], None]) -> float:
        self._send(step)
        self._checker.run(setup)
        elapsed_us = self._device.time_us(enqueue)
        self._send(Step(step.index, step.doing, _HOST_LIMIT_S))
        return elapsed_us

    def _libraries(self) -> dict[str, Runner]:
        step = Step(BASELINE, "in the vendor's library", _VENDOR_LIMIT_S)
        self._send(step)
        if reason := baseline.why_unavailable(self._device.info):
            self._warnings.append(f"No baseline: {reason}")
            return {}
        plan = Plan.of(self._device.info, self._job, self._copies)
        try:
            graphs, reasons = self._station.vendor.graphs(
                self._operator, self._problem, self._timed, plan, self._cleanup
            )
        except Exception as error:
            self._device.synchronize()
            graphs, reasons = {}, [explain(error)]
        if not graphs:
            self._warnings.append(f"No baseline: {'; '.join(reasons) or f'{self._operator.name} names no library.'}")
        setup = self._timed.poison(plan.copies) + self._cache_setup
        return {name: Runner(plan, partial(self._time, step, setup, graph), True) for name, graph in graphs.items()}
