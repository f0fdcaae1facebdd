"""Tuning time against Triton's autotuner: 32 GEMM configs on the squares from 256 to 4096, from empty caches.

    python tests/benchmarks/tuning_time.py [--device ID] [--space NAME] [--ours-only]

Each side runs in a process of its own, and is timed after its imports. Tiletune's time includes starting its
worker, making the references and verifying every element; Triton's starts with the GPU open and the inputs on it,
and it verifies nothing. The last line is Tiletune's time over Triton's.
"""

import argparse
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter

SQUARES = (256, 512, 1024, 2048, 4096)
CONFIGS = 32


def sample_space(operator, arch, problems, name):
    """Configs of the named space, drawn at random from those that can run every problem."""
    from tiletune.model import rules
    from tiletune.model.space import Grid, Space
    from tiletune.tuning.strategies.listing import shuffled_points

    chosen = {}
    for problem in reversed(problems):
        for point in shuffled_points(operator.spaces(arch, problem)[name], random.Random(0)):
            config = rules.config_at(operator, arch, problem, point)
            if all(rules.runnable(operator, arch, other, config) for other in problems):
                chosen[config] = Grid.of(**config)
            if len(chosen) == CONFIGS:
                return Space.of(*chosen.values())
    sys.exit(f"Only {len(chosen)} configs of the space {name} can run every square.")


def time_tiletune(options):
    from tiletune.architectures import find_arch
    from tiletune.device.discovery import find_device
    from tiletune.model.measurement import Measurement
    from tiletune.model.study import Demand, Study, Tune
    from tiletune.model.values import Values
    from tiletune.plugins import Catalog
    from tiletune.tuning.engine import run_study
    from tiletune.tuning.store import Store

    catalog, device = Catalog.load(), find_device(options.device)
    gemm = catalog.operator("gemm")
    problems = [gemm.problem_type.parse({"m": size, "n": size, "k": size}) for size in options.squares]
    plan = Tune(space=sample_space(gemm, find_arch(device.arch), problems, options.space), strategy="exhaustive")
    study = Study(operator="gemm", workload=tuple(Demand(Values(p)) for p in problems), plan=plan, devices=(device.id,))
    arrivals = {}

    def note(event):
        if isinstance(event, Measurement):
            arrivals.setdefault((event.problem["m"], event.final), []).append(time.perf_counter() - start)

    start = time.perf_counter()
    with Store() as store:
        measurements = run_study(study, catalog, store, note).measurements
    seconds = time.perf_counter() - start
    for (size, final), times in arrivals.items():
        phase = "finalists" if final else "screening"
        print(f"  {size:5} {phase}: {len(times):2} results from {times[0]:.2f} to {times[-1]:.2f} s", file=sys.stderr)
    statuses = Counter(measurement.status for measurement in measurements)
    if statuses != {"ok": CONFIGS * len(problems)} or any(measurement.reused for measurement in measurements):
        sys.exit(f"Not every config was verified afresh on every square: {dict(statuses)}, in {seconds:.2f} s.")
    return seconds


def time_triton(options):
    global tl  # Triton looks a kernel's names up in its module.
    import torch
    import triton
    import triton.language as tl

    choices = itertools.product((64, 128), (64, 128), (32, 64), (4, 8), (3, 4))
    configs = [
        triton.Config({"TILE_M": m, "TILE_N": n, "TILE_K": k}, num_warps=warps, num_stages=stages)
        for m, n, k, warps, stages in choices
    ]
    assert len(configs) == CONFIGS

    @triton.autotune(configs=configs, key=["size"])
    @triton.jit
    def matmul(a, b, c, size, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr):
        rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)
        columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)
        total = tl.zeros((TILE_M, TILE_N), dtype=tl.float32)
        for start in range(0, size, TILE_K):
            depths = start + tl.arange(0, TILE_K)
            left = tl.load(a + rows[:, None] * size + depths[None, :])
            right = tl.load(b + depths[:, None] + columns[None, :] * size)
            total = tl.dot(left, right, total)
        tl.store(c + rows[:, None] * size + columns[None, :], total.to(tl.float16))

    operands = [torch.randn(3, size, size, device="cuda", dtype=torch.float16) for size in options.squares]
    torch.cuda.synchronize()
    start = time.perf_counter()
    for size, (a, b, c) in zip(options.squares, operands, strict=True):
        matmul[lambda meta, size=size: (size // meta["TILE_M"], size // meta["TILE_N"])](a, b, c, size)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    for a, b, c in operands:
        torch.testing.assert_close(c, a @ b.T, rtol=0.02, atol=0.5)
    return seconds


SIDES = {"Tiletune": time_tiletune, "Triton": time_triton}


def from_empty_caches(side):
    with tempfile.TemporaryDirectory() as folder:
        caches = {name: f"{folder}/{name}" for name in ("TILETUNE_HOME", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")}
        command = [sys.executable, __file__, *sys.argv[1:], "--side", side]
        seconds = float(subprocess.check_output(command, env=os.environ | caches).split()[-1])
    print(f"{side}: {seconds:.2f} s", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device")
    parser.add_argument("--space", default="default")
    parser.add_argument("--squares", nargs="+", type=int, default=SQUARES, help="multiples of 128")
    parser.add_argument("--ours-only", action="store_true")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(SIDES[options.side](options))
        return
    ours = from_empty_caches("Tiletune")
    if not options.ours_only:
        print(f"{ours / from_empty_caches('Triton'):.3f}")


if __name__ == "__main__":
    main()
