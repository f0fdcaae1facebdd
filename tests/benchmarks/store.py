"""How long a stored study takes to open, and how that and its memory grow with ten times the measurements.

    python tests/benchmarks/store.py [--count 100000]

The measurements are made up, with all the fields of a real screening. The two sizes are opened in turns,
each time in a new process.
"""

import argparse
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tiletune.architectures import find_gpu
from tiletune.model.hardware import DeviceInfo
from tiletune.model.kernel import Resources
from tiletune.model.measurement import Check, Clocks, Measurement, Method, Provenance, Timing, Work
from tiletune.model.study import Study, Tune
from tiletune.model.values import Values
from tiletune.tuning.store import Result, Store

FIGURES = "opening {:.2f}{time}, {:.1f}{memory}; the whole process {:.2f}{time} of CPU, {:.1f}{memory}"
CONFIGS = 500
ROUNDS = 5
NAME = "NVIDIA H100 80GB HBM3"
DEVICE = DeviceInfo("cuda:0", NAME, "sm_90a", False, 132, 80 * 2**30, 50 * 2**20, "580.65", 13, spec=find_gpu(NAME))
PROVENANCE = Provenance(device=DEVICE, compiler="NVRTC 13.0", source_digest="5" * 64, tiletune="0.1.0")


def made_up(problem, config):
    samples = tuple(random.uniform(50, 60) for _ in range(7))
    errors = {name: random.random() for name in ("max_abs_error", "max_rel_error", "worst")}
    return Measurement(
        operator="gemm",
        problem=Values(m=problem + 1, n=4096, k=4096, batch=1, dtype="fp16", layout="rcr"),
        signature=Values(dtype="fp16", layout="rcr"),
        config=Values({"pipeline": "hopper", **{f"lever_{place}": config % (place + 20) for place in range(12)}}),
        provenance=PROVENANCE,
        method=Method(),
        work=Work(2**30 * (problem + 1), 2**20 * (problem + 1)),
        status="ok",
        timing=Timing(time_us=samples[0], spread_us=random.random(), samples_us=samples, calls=20, copies=8),
        checks=(Check(tensor="c", case="random", rtol=0.002, atol=0.001, **errors),),
        resources=Resources(100 + config % 100, 0, 0, 1024 * config, 384, 3, "registers"),
        clocks=Clocks(random.randrange(1500, 1980, 15), 2619),
        build_s=config / CONFIGS,
        build_path=f"/home/user/.cache/tiletune/builds/{config:032x}.cubin",
        measured_at=time.time(),
    )


def fill(path, count):
    with Store(path) as store:
        study_id = store.begin(Study(operator="gemm", workload=(), plan=Tune()), [DEVICE])
        for problem in range(count // CONFIGS):
            store.add(study_id, [Result(made_up(problem, config), "f" * 32, "s" * 24) for config in range(CONFIGS)])
        store.finish(study_id, "done")


def peak_mib():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def open_and_report(path):
    before, start = peak_mib(), time.perf_counter()
    with Store(path) as store:
        measurements = store.measurements(store.studies()[0].id)
    print(len(measurements), time.perf_counter() - start, peak_mib() - before, time.process_time(), peak_mib())


def opened_afresh(path):
    return tuple(map(float, subprocess.check_output([sys.executable, __file__, "--open", str(path)]).split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--open", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.open:
        return open_and_report(options.open)
    with tempfile.TemporaryDirectory() as folder:
        paths = {count: Path(folder) / f"{count}.sqlite" for count in (options.count, 10 * options.count)}
        for count, path in paths.items():
            fill(path, count)
        rounds = [[opened_afresh(path) for path in paths.values()] for _ in range(ROUNDS)]
    figures = []
    for runs in zip(*rounds, strict=True):
        opened, *medians = map(statistics.median, zip(*runs, strict=True))
        figures.append(medians)
        print(f"{opened:9,.0f} measurements:", FIGURES.format(*medians, time=" s", memory=" MiB"))
    growth = [large / max(small, 1e-3) for small, large in zip(*figures, strict=True)]
    print("                growth:", FIGURES.format(*growth, time="x", memory="x"))
    print(f"load average {os.getloadavg()[0]:.1f}")
    return None


if __name__ == "__main__":
    main()
