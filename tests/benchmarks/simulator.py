"""The simulator's speed on the default GEMM of each architecture. The target is 5 GFLOPS on 2 cores at 1024^3.

    python tests/benchmarks/simulator.py [--size 1024] [ARCH ...]

Each figure is the best of three calls, and the product is checked.
"""

import argparse
import os
import time

import numpy as np

import tiletune
from tiletune.architectures import PRIMARY_AMD
from tiletune.model.inputs import core_count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("archs", nargs="*", default=PRIMARY_AMD)
    options = parser.parse_args()
    size = options.size
    a, b = np.random.default_rng(0).standard_normal((2, size, size)).astype(np.float16)
    expected, gigaflop = a.astype(np.float32) @ b.T.astype(np.float32), 2 * size**3 / 1e9
    print(f"{size}^3, fp16, {core_count()} cores, load average {os.getloadavg()[0]:.1f}")
    for arch in options.archs:
        gemm = tiletune.kernel("gemm", device=f"sim:{arch}")
        np.testing.assert_allclose(gemm(a, b.T), expected, rtol=2**-10, atol=2**-9 * size**0.5)
        calls = []
        for _ in range(3):
            wall, cpu = time.perf_counter(), time.process_time()
            gemm(a, b.T)
            calls.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = min(calls)
        print(f"{arch:8} {gigaflop / wall:5.1f} GFLOPS; {gigaflop / cpu:5.1f} for each core's worth of CPU time")


if __name__ == "__main__":
    main()
