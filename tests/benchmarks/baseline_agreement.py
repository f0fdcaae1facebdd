"""Compares Tiletune's baseline times with those of an independent script, shape by shape in one run.

    python tests/benchmarks/baseline_agreement.py YARDSTICK.py

The script has functions `gemm(m, n, k)` and `fmha(batch, nhead_q, nhead_k, seqlen_q, seqlen_k, hdim, causal)`, which
return a count of operations and the microseconds by library. Exits with 1 if a time is more than 10% apart.
"""

import runpy
import sys
import time
from contextlib import closing

from vendor import SUITES

from tiletune.architectures import find_arch
from tiletune.device.discovery import find_device
from tiletune.measure.bench import Job
from tiletune.measure.local import LocalBench
from tiletune.model import rules
from tiletune.model.measurement import Method
from tiletune.plugins import Catalog

SIZES = {"gemm": ("m", "n", "k"), "fmha": ("batch", "nhead_q", "nhead_k", "seqlen_q", "seqlen_k", "hdim_q")}
# Tiletune also tries back ends that the yardstick does not.
SHARED_LIBRARIES = ("cuBLAS", "cuDNN", "FlashAttention-2")
# A card that has hit its power limit holds its clock down for a while, which would slow whichever timer came next.
REST_S = 0.25


def jobs_for(catalog, device):
    for name, suites in SUITES.items():
        operator = catalog.operator(name)
        for problem in (problem for suite in suites for problem in operator.suites()[suite]):
            config = rules.complete(operator, find_arch(device.arch), problem, {})
            yield Job(operator=name, problem=problem, configs=(config,), method=Method(baseline=True))


def yardstick_us(yardstick, job):
    causal = [job.problem["mask"] != "none"] if "mask" in job.problem else []
    _, times = yardstick[job.operator](*(job.problem[key] for key in SIZES[job.operator]), *causal)
    return min(times.values())


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    yardstick, catalog, device = runpy.run_path(sys.argv[1]), Catalog.load(), find_device(None)
    jobs = list(jobs_for(catalog, device))
    agreeing = apart = 0
    with closing(LocalBench(catalog, device)) as bench:
        for index, job in enumerate(jobs):
            for ahead in jobs[index : index + 3]:
                bench.look_ahead(ahead)
            time.sleep(REST_S)
            their_us = yardstick_us(yardstick, job)
            time.sleep(REST_S)
            (result,) = bench.measure(job)
            label = f"{job.operator} {job.problem.label():40}"
            if result.baseline is None:
                print(label, f"{result.status}: {result.message}", *result.warnings, flush=True)
                continue
            our_us = result.baseline.timing.time_us
            if result.baseline.library in SHARED_LIBRARIES:
                agreeing += abs(our_us / their_us - 1) <= 0.1
            else:
                apart += 1
            figures = f"{our_us:9.2f} us, yardstick {their_us:9.2f} us, ratio {our_us / their_us:.3f}"
            print(label, f"{result.baseline.library:17}", figures, flush=True)
    print(f"{device.name}: {agreeing} of {len(jobs) - apart} within 10%; {apart} won by a library that it lacks")
    sys.exit(not agreeing or agreeing + apart < len(jobs))


if __name__ == "__main__":
    main()
