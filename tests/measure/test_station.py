"""The path that a GPU takes, with its copies, graphs and flush, on a simulator that passes for one."""

import math

import pytest
from msgspec.structs import replace

from tests.measure.jobs import gemm
from tiletune.build.builder import build
from tiletune.build.targets import toolchain_for_device
from tiletune.device.simulator import Simulator, describe
from tiletune.measure import checker, references
from tiletune.measure.messages import Measure, Prepare, Verdict
from tiletune.measure.station import Station
from tiletune.plugins import Catalog

SIMULATED = describe("gfx942")


class Watched(Simulator):
    """Notes each launch that is started, and the two ends of each timed span."""

    def __init__(self):
        super().__init__(replace(SIMULATED, simulated=False, llc_bytes=1800))
        self.events = []

    def load(self, binary):
        module = super().load(binary)
        prepare = module.prepare

        def watched(launch):
            enqueue = prepare(launch)
            note = (launch.entry, getattr(launch.arguments[0], "address", None))
            return lambda stream: (self.submit(lambda: self.events.append(note)), enqueue(stream))

        module.prepare = watched
        return module

    def time_us(self, enqueue):
        self.events.append(("start", None))
        elapsed_us = super().time_us(enqueue)
        self.events.append(("stop", None))
        return elapsed_us


@pytest.fixture
def measure(plugin, tmp_path, monkeypatch):
    monkeypatch.setattr(checker, "flush_bytes", lambda info: 4096)
    operator, toolchain = Catalog.load().operator("faulty_gemm"), toolchain_for_device(SIMULATED)

    def run(device, job):
        cases, replies = {"random": tmp_path / "random"}, []
        references.prepare(operator, Prepare(job.operator, job.problem, cases, []))
        binary = build(toolchain, operator.source(None, job.problem, operator.config_type(job.configs[0])))
        binaries = dict.fromkeys(range(len(job.configs)), binary)
        request = Measure(job, binaries, build(toolchain, checker.SOURCE), cases, 60)
        Station(device, replies.append).measure(operator, request)
        return sorted((reply for reply in replies if isinstance(reply, Verdict)), key=lambda verdict: verdict.index)

    return run


def test_a_sample_rotates_through_the_copies_between_a_flush_and_a_check(measure):
    device = Watched()
    (verdict,) = measure(device, gemm("none", brief=False))
    assert (verdict.status, verdict.timing.copies, verdict.timing.calls, len(verdict.timing.samples_us)) == (
        "ok",
        3,
        8,
        15,
    )
    names = [name for name, _ in device.events]
    start = len(names) - 1 - names[::-1].index("start")
    assert names[start - 2 : start + 10] == ["set_copies", "read_through", "start", *["gemm"] * 8, "stop"]
    assert "compare_fp16" in names[start + 10 :]
    addresses = [address for _, address in device.events[start + 1 : start + 9]]
    assert len(set(addresses)) == 3
    assert addresses == (addresses[:3] * 3)[:8]


def test_every_copy_is_checked(measure):
    # The first run and the graph's first call are right, so only the other copies show the fault.
    verdicts = measure(Watched(), gemm("only_first_two_launches", "past_the_end", "changes_input", "uses_workspace"))
    assert [verdict.status for verdict in verdicts] == ["wrong", "wrong", "wrong", "ok"]


@pytest.mark.parametrize("reading", [0.0, -1.0, math.inf, math.nan])
def test_an_impossible_time_is_not_ok(measure, reading):
    device = Simulator(SIMULATED)
    device.time_us = lambda enqueue: (enqueue(), reading)[1]
    (verdict,) = measure(device, gemm("none"))
    assert (verdict.status, verdict.timing) == ("crashed", None)
    assert "timer" in verdict.message
