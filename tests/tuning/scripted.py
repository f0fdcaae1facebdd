"""A toy operator, and a bench whose results follow a script, for testing the engine without any kernel."""

import math
import threading
import time
from types import SimpleNamespace

from tiletune.errors import DeviceError, StoppedError
from tiletune.hookspecs import hookimpl
from tiletune.model.codec import digest
from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Baseline, Measurement, Provenance, Timing, Work
from tiletune.model.operator import Operator, Violation
from tiletune.model.study import Demand, Study
from tiletune.model.values import Config, Key, Lever, Problem, Values
from tiletune.plugins import Catalog
from tiletune.tuning import strategies
from tiletune.tuning.crew import Lane
from tiletune.tuning.engine import run_on


class ToyProblem(Problem):
    n = Key(64, "Size.")
    dtype = Key("fp16", "Type.", values=("fp16", "bf16"), compiled=True)


class ToyConfig(Config):
    x = Lever(1, "First lever.", values=range(1, 13))
    y = Lever(1, "Second lever.", values=range(1, 13))


class Toy(Operator):
    name = "toy"
    problem_type = ToyProblem
    config_type = ToyConfig

    def violations(self, arch, signature, config):
        return [Violation("x + y must not be 13.", ["x"])] if config.x + config.y == 13 else []

    def tensors(self, problem):
        return {}

    def source(self, arch, signature, config):
        raise AssertionError("the engine builds nothing itself")

    launches = reference = source


def toy_catalog():
    catalog = Catalog()
    catalog.add(strategies, "strategies")
    catalog.add(SimpleNamespace(tiletune_operators=hookimpl(lambda: [Toy()])), "toy")
    return catalog


def bowl(job, config):
    """Fastest at x=9, y=7."""
    return job.problem["n"] * (1 + 0.1 * math.hypot(config["x"] - 9, config["y"] - 7))


class ScriptedBench:
    """`script(job, config)` gives a time or a status. The device is lost once it has done `lasts` jobs."""

    def __init__(self, script=bowl, *, id="gpu:0", name="Card", seconds=0.0, lasts=math.inf, version=1):
        self.info = DeviceInfo(id, name, "gfx942", simulated=False)
        self.script, self.seconds, self.lasts, self.version = script, seconds, lasts, version
        self.jobs, self.prepared, self.busy_s = [], [], 0.0
        self._provenance = Provenance(device=self.info)
        self._stopped = threading.Event()

    def fingerprints(self, job):
        shared = digest(job.problem, job.method.rtol, job.method.cache, self.version)
        return [f"{shared}:{config}" for config in job.configs]

    def look_ahead(self, job):
        self.prepared += [(job.problem, config, len(self.jobs)) for config in job.configs]

    def measure(self, job):
        if len(self.jobs) >= self.lasts:
            raise DeviceError("The card fell off the bus.")
        if self._stopped.wait(self.seconds * len(job.configs)):
            raise StoppedError("Stopped.")
        self.busy_s += self.seconds * len(job.configs)
        self.jobs.append(job)
        return [self._measurement(job, config) for config in job.configs]

    def _measurement(self, job, config):
        result = self.script(job, config)
        timing = None if isinstance(result, str) else Timing(time_us=result, spread_us=0, samples_us=(result,))
        return Measurement(
            operator=job.operator,
            problem=job.problem,
            signature=Values(dtype=job.problem["dtype"]),
            config=config,
            provenance=self._provenance,
            method=job.method,
            work=Work(1000, 1000),
            status="ok" if timing else result,
            timing=timing,
            baseline=Baseline("Vendor", "1", timing) if timing and job.method.baseline else None,
            measured_at=time.time(),
        )

    def stop(self):
        self._stopped.set()

    def close(self):
        pass

    @property
    def screened(self):
        return [(job.problem["n"], config) for job in self.jobs if job.brief for config in job.configs]


def toy_study(plan, sizes=(64,), **options):
    workload = tuple(Demand(Values(ToyProblem.parse({"n": n}))) for n in sizes)
    return Study(operator="toy", workload=workload, plan=plan, **options)


def conduct(study, store, *benches, on_event=None, stop=None, cores=4):
    lanes = [Lane(bench, cores) for bench in benches or [ScriptedBench()]]
    return run_on(lanes, study, toy_catalog(), store, on_event, stop)
