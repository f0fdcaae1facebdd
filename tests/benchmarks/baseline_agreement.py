"""Compares Tiletune's baseline times with those that an independent script took on the same GPU.

    python tests/benchmarks/baseline_agreement.py YARDSTICK.csv [SUITE]...

The file has the columns operator, suite, shape, library and us. Exits with 1 if a time is more than 10% apart.
"""

import csv
import sys
import time
from contextlib import closing
from pathlib import Path

from tiletune.architectures import find_arch
from tiletune.device.discovery import find_device
from tiletune.measure.bench import Job
from tiletune.measure.local import LocalBench
from tiletune.model import rules
from tiletune.model.measurement import Method
from tiletune.plugins import Catalog

SHAPE_KEYS = {"gemm": ("m", "n", "k"), "fmha": ("batch", "nhead_q", "nhead_k", "seqlen_q", "seqlen_k", "hdim", "mask")}
# Tiletune also tries back ends that the yardstick does not.
SHARED_LIBRARIES = ("cuBLAS", "cuDNN", "FlashAttention-2")


def fastest_times(path, suites):
    times = {}
    with Path(path).open(newline="") as file:
        for row in csv.DictReader(file):
            if not suites or row["suite"] in suites:
                key = row["operator"], row["shape"]
                times[key] = min(times.get(key, float("inf")), float(row["us"]))
    return times


def job_for(catalog, device, name, shape):
    operator, keys = catalog.operator(name), dict(zip(SHAPE_KEYS[name], shape.split("x"), strict=True))
    if "mask" in keys:
        keys["mask"] = "top_left" if keys["mask"] == "1" else "none"
    problem = operator.problem_type.parse(keys)
    config = rules.complete(operator, find_arch(device.arch), problem, {})
    return Job(operator=name, problem=problem, configs=(config,), method=Method(baseline=True))


def main():
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    theirs = fastest_times(sys.argv[1], sys.argv[2:])
    catalog, device = Catalog.load(), find_device(None)
    jobs = [job_for(catalog, device, *key) for key in theirs]
    agreeing = apart = 0
    with closing(LocalBench(catalog, device)) as bench:
        for index, ((name, shape), their_us) in enumerate(theirs.items()):
            start = time.perf_counter()
            for job in jobs[index : index + 2]:
                bench.look_ahead(job)
            (result,) = bench.measure(jobs[index])
            if result.baseline is None:
                print(f"{name} {shape:28} {result.status}: {result.message}", *result.warnings, flush=True)
                continue
            our_us = result.baseline.timing.time_us
            if result.baseline.library in SHARED_LIBRARIES:
                agreeing += abs(our_us / their_us - 1) <= 0.1
            else:
                apart += 1
            print(
                f"{name} {shape:28} {result.baseline.library:17} {our_us:9.2f} us, yardstick {their_us:9.2f} us, "
                f"ratio {our_us / their_us:.3f}; kernel {result.time_us:9.2f} us; {time.perf_counter() - start:.1f} s;",
                result.clocks,
                flush=True,
            )
    print(f"{device.name}: {agreeing} of {len(jobs) - apart} within 10%; {apart} won by a library not in the file")
    sys.exit(not agreeing or agreeing + apart < len(jobs))


if __name__ == "__main__":
    main()
