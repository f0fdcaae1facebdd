"""Which tiles are worth trying on a problem. The estimates only order candidates; they are never shown as times."""

import math
from functools import lru_cache
from typing import NamedTuple

from tiletune.sdk import ceil_div
from tiletune_gemm.hopper.levers import PANEL, HopperLevers
from tiletune_gemm.problem import GemmProblem

# An H100 SXM, in clocks of one multiprocessor.
MULTIPROCESSORS = 132
_FLOPS = 4096
_SHARED_BYTES = 128
_L2_BYTES = 60
_CLUSTER_BYTES = 16
_MEMORY_BYTES = 1750
_CLUSTER_CLOCKS = 1500
_START_CLOCKS = 3500
_LATENCY_CLOCKS = 1500


class Tiling(NamedTuple):
    tile_m: int
    tile_n: int
    split_k: int

    def blocks(self, problem: GemmProblem) -> int:
        return problem.batch * ceil_div(problem.m, self.tile_m) * ceil_div(problem.n, self.tile_n) * self.split_k


def clocks(problem: GemmProblem, tiling: Tiling, k_in_flight: float = math.inf) -> float:
    tile_m, tile_n, split = tiling
    bands, rows = ceil_div(tile_m, 64), min(tile_m, problem.m)
    multiply = max(bands * 64 * tile_n * 2 / _FLOPS, bands * (64 + tile_n) * 2 / _SHARED_BYTES)
    load = (rows + tile_n) * 2 / _L2_BYTES
    if problem.k / split > k_in_flight:
        load = max(load, _LATENCY_CLOCKS / k_in_flight)
    # The shorter of two things that overlap still costs power, and on this card power is time.
    block = problem.k / split * (max(multiply, load) + 0.2 * min(multiply, load)) + tile_m * tile_n / 24
    if split > 1:
        block += _CLUSTER_CLOCKS + max(rows, 16) * tile_n * 4 * (split - 1) / split / _CLUSTER_BYTES
    # A cluster lies inside one group of multiprocessors, so large ones leave some unused.
    rounds = tiling.blocks(problem) / (MULTIPROCESSORS if split <= 2 else 120)
    if rounds > 1 and tile_m * tile_n > 128 * 256:
        # No registers are left to hold a finished tile while the next one starts.
        block += tile_m * tile_n / 12
    # Power limits a long run, so multiprocessors that idle in its last round are not wholly lost.
    compute = block * (math.ceil(rounds) if rounds < 2 else (math.ceil(rounds) + rounds) / 2)
    if rounds > 1 and tile_n % PANEL:
        compute *= 1.03
    memory = problem.batch * (problem.m + problem.n) * problem.k * 2 / _MEMORY_BYTES
    if problem.m <= tile_m:
        # Memory is kept busy only by many blocks, each asking for long runs of B, which wide tiles have no room for.
        memory *= 1 + 0.25 * (1 - rounds / math.ceil(rounds)) + 0.05 * (tile_m + tile_n > 256)
    return _START_CLOCKS + max(compute, memory) + 0.2 * min(compute, memory)


def estimate(problem: GemmProblem, config: HopperLevers) -> float:
    tiling = Tiling(config.tile_m, config.tile_n, config.split_k)
    cost = clocks(problem, tiling, config.stages * config.tile_k)
    if config.stream_b and problem.m > 2 * config.tile_m:
        cost *= 1.1
    if tiling.blocks(problem) > MULTIPROCESSORS and config.get("store") != "deferred":
        cost *= 1.03
    # A cluster at an odd edge runs a block that has no tile.
    sizes = zip((problem.m, problem.n), tiling, config.multicast, strict=False)
    return cost * math.prod(ceil_div(size, tile * n) * n / ceil_div(size, tile) for size, tile, n in sizes)


def _allowed(problem: GemmProblem, tiling: Tiling) -> bool:
    tile_m, tile_n, split = tiling
    if (problem.layout[0] != "r" and tile_m % PANEL) or (problem.layout[1] != "c" and tile_n % PANEL):
        return False
    if (tile_m > 128 and tile_n > 192) or (tile_m > 16 and tile_m >= 2 * problem.m and problem.layout[0] == "r"):
        return False
    fits = tiling.blocks(problem) <= MULTIPROCESSORS and tile_m * tile_n <= 128 * 128
    return split == 1 or (fits and tile_n % (8 * split) == 0 and problem.k >= 128 * split)


@lru_cache(maxsize=256)
def best_tilings(problem: GemmProblem) -> tuple[Tiling, ...]:
    """Those within 30% of the best estimate, likeliest first."""
    tilings = (
        Tiling(tile_m, tile_n, split)
        for tile_m in (16, 32, 64, 128, 192, 256)
        for tile_n in range(16, 257, 16)
        for split in (1, 2, 4)
    )
    ranked = sorted((clocks(problem, tiling), tiling) for tiling in tilings if _allowed(problem, tiling))
    return tuple(tiling for cost, tiling in ranked if cost <= 1.3 * ranked[0][0])
