"""One kernel on the device: its launches, its workspace, and the checks that follow every run of it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack

from tiletune.architectures import find_arch
from tiletune.build.cache import Binary
from tiletune.device.base import Enqueue, xyz
from tiletune.measure.case import Case
from tiletune.measure.checker import Checker
from tiletune.measure.diagnosis import diagnose
from tiletune.measure.faults import RefusedError, WrongError
from tiletune.measure.memory import POISON, WRITE_GUARD, Region
from tiletune.model.hardware import size_text
from tiletune.model.launch import Call
from tiletune.model.measurement import Check
from tiletune.model.operator import TIMED_CASE, AnyOperator
from tiletune.model.tensor import Array, Tolerance
from tiletune.model.values import Config, Problem

_SCRATCH, _COUNTERS = "its scratch memory", "its counters"


class Candidate:
    """What it takes from the device is given back when `cleanup` closes."""

    def __init__(
        self,
        checker: Checker,
        operator: AnyOperator,
        problem: Problem,
        config: Config,
        tolerances: Mapping[str, Tolerance],
        cleanup: ExitStack,
    ) -> None:
        self.checks: dict[tuple[str, str], Check] = {}
        self.shared_bytes = self.block_threads = 0
        self._checker = checker
        self._device = checker.device
        self._operator, self._problem, self._config = operator, problem, config
        self._tolerances = tolerances
        self._cleanup = cleanup
        self._workspace: dict[str, Region] = {}

    def load(self, binary: Binary, timed: Case) -> None:
        device = self._device
        self._module = device.load(binary)
        self._cleanup.callback(self._module.unload)
        wanted = self._operator.workspace(self._problem, self._config, self._call(timed, 0))
        for name, nbytes in (_SCRATCH, wanted.scratch_bytes), (_COUNTERS, wanted.counter_bytes):
            if not nbytes:
                continue
            span = Region(0, nbytes, 1, WRITE_GUARD).span
            if span > (free := device.free_bytes()):
                message = (
                    f"The kernel needs {size_text(span)} for {name}; {device.info.name} has {size_text(free)} free."
                )
                raise RefusedError("unsupported", message)
            region = self._workspace[name] = Region(device.allocate(span), nbytes, 1, WRITE_GUARD)
            self._cleanup.callback(device.free, region.start)
            device.fill(region.start, region.guard_byte, span)
            device.fill(region.address(), 0, nbytes)

    def launches(self, case: Case, copy: int) -> list[Enqueue]:
        """One call, on one copy of the tensors."""
        launches = self._operator.launches(self._problem, self._config, self._call(case, copy))
        if launches and not self.block_threads:
            x, y, z = xyz(launches[0].block)
            self.shared_bytes, self.block_threads = int(launches[0].shared_bytes), int(x * y * z)
        return [self._module.prepare(launch) for launch in launches]

    def poison(self, case: Case, copies: int, *, again: bool = False) -> list[Enqueue]:
        scratch = (
            [self._checker.set_copies(self._workspace[_SCRATCH], byte=POISON)] if _SCRATCH in self._workspace else []
        )
        return case.poison(copies, again=again) + scratch

    def inspector(self, case: Case, copies: int, preface: str = "") -> Callable[[], None]:
        """A function that checks what a run on the first `copies` left behind, and raises WrongError."""
        names = [*case.tensors, *self._workspace]
        launches = case.checks(copies, self._tolerances) + [
            self._checker.find_damage(region, names.index(name), kept=name == _COUNTERS)
            for name, region in self._workspace.items()
        ]
        if case.name != TIMED_CASE:
            preface = f"Wrong on the {case.name} inputs. "

        def inspect() -> None:
            findings = self._checker.findings(launches, len(names))
            faults = [
                fault for name, found in zip(names, findings, strict=True) for fault in self._judge(case, name, found)
            ]
            if faults:
                raise WrongError(preface + " ".join(faults), tuple(self.checks.values()))

        return inspect

    def _judge(self, case: Case, name: str, found: Array) -> Sequence[str]:
        abs_error, rel_error, worst, wrong_copy_plus_one, wrote_before, wrote_after, changed = found.item()
        faults = []
        if wrote_before or wrote_after:
            faults.append(f"The kernel wrote {'before the start' if wrote_before else 'past the end'} of {name}.")
        if changed:
            counters = "The kernel did not set its counters back to zero."
            faults.append(counters if name == _COUNTERS else f"The kernel changed its input {name}.")
        if name in case.outputs:
            tolerance, earlier = self._tolerances[name], self.checks.get((case.name, name))
            check = Check(
                tensor=name,
                case=case.name,
                rtol=tolerance.rtol,
                atol=tolerance.atol,
                max_abs_error=max(abs_error, earlier.max_abs_error if earlier else 0),
                max_rel_error=max(rel_error, earlier.max_rel_error if earlier else 0),
                worst=max(worst, earlier.worst if earlier else 0),
            )
            if wrong_copy_plus_one:
                check, message = diagnose(check, case.tensors[name], *case.download(name, wrong_copy_plus_one - 1))
                faults.append(message)
            self.checks[case.name, name] = check
        return faults

    def _call(self, case: Case, copy: int) -> Call:
        info = self._device.info
        scratch, counters = (self._workspace[n].address() if n in self._workspace else 0 for n in (_SCRATCH, _COUNTERS))
        return Call(find_arch(info.arch), info.compute_units, case.placed(copy), scratch, counters)
