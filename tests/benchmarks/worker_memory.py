"""The worker's memory over many measurements, and the time that each takes.

python tests/benchmarks/worker_memory.py [COUNT] [DEVICE]
"""

import re
import sys
import time
from contextlib import closing
from pathlib import Path

from tiletune.architectures import find_arch
from tiletune.device.discovery import find_device
from tiletune.measure.bench import Job
from tiletune.measure.local import LocalBench
from tiletune.model import rules
from tiletune.plugins import Catalog

MEASUREMENTS_A_PROBLEM = 50


def resident_mib(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
    catalog, device = Catalog.load(), find_device(sys.argv[2] if len(sys.argv) > 2 else None)
    gemm, jobs = catalog.operator("gemm"), []
    for dtype in "fp16", "bf16":
        for size in (32, 64) if device.simulated else (256, 1024):
            problem = gemm.problem_type.parse({"m": size, "n": size, "k": size, "dtype": dtype})
            config = rules.complete(gemm, find_arch(device.arch), problem, {})
            jobs += [Job(operator="gemm", problem=problem, configs=(config,), brief=True)] * MEASUREMENTS_A_PROBLEM
    with closing(LocalBench(catalog, device)) as bench:
        for job in jobs:
            bench.measure(job)
        worker, start = bench.worker_pid, time.perf_counter()
        before = resident_mib(worker)
        for index in range(1, count + 1):
            (result,) = bench.measure(jobs[index % len(jobs)])
            if result.status != "ok" or bench.worker_pid != worker:
                sys.exit(f"Measurement {index} is {result.status}, or the worker was replaced. {result.message}")
            if index % max(count // 5, 1) == 0:
                print(f"{index:6} measurements: {resident_mib(worker):.1f} MiB", flush=True)
        after, each_ms = resident_mib(worker), (time.perf_counter() - start) / count * 1e3
    print(f"{device.name}: {each_ms:.1f} ms each; {before:.1f} MiB to {after:.1f} MiB, ratio {after / before:.3f}")


if __name__ == "__main__":
    main()
