"""Which tiles are worth trying on a problem. The estimates only order candidates; they are never shown as times."""

from functools import lru_cache
from typing import NamedTuple

from tiletune.sdk import ceil_div
from tiletune_gemm.hopper.levers import PANEL
from tiletune_gemm.problem import GemmProblem

# An H100 SXM, in clocks of one multiprocessor.
MULTIPROCESSORS = 132
_FLOPS = 4096
_SHARED_BYTES = 128
_L2_BYTES = 48
_MEMORY_BYTES = 1750
_EXCHANGE_CLOCKS = 900


class Tiling(NamedTuple):
    tile_m: int
    tile_n: int
    split_k: int

    def blocks(self, problem: GemmProblem) -> int:
        return problem.batch * ceil_div(problem.m, self.tile_m) * ceil_div(problem.n, self.tile_n) * self.split_k


def _clocks(problem: GemmProblem, tiling: Tiling) -> float:
    tile_m, tile_n, split = tiling
    bands, rows = ceil_div(tile_m, 64), min(tile_m, problem.m)
    multiply = max(bands * 64 * tile_n * 2 / _FLOPS, bands * (64 + tile_n) * 2 / _SHARED_BYTES)
    load = (rows + tile_n) * 2 / _L2_BYTES
    # The shorter of two things that overlap still costs power, and on this card power is time.
    block = problem.k / split * (max(multiply, load) + 0.2 * min(multiply, load)) + tile_m * tile_n / 24
    if split > 1:
        block += _EXCHANGE_CLOCKS + tile_m * tile_n / 8
    compute = block * ceil_div(tiling.blocks(problem), MULTIPROCESSORS if split <= 2 else 128)
    memory = problem.batch * (problem.m + problem.n) * problem.k * 2 / _MEMORY_BYTES
    return max(compute, memory) + 0.2 * min(compute, memory)


def _allowed(problem: GemmProblem, tiling: Tiling) -> bool:
    tile_m, tile_n, split = tiling
    if (problem.layout[0] != "r" and tile_m % PANEL) or (problem.layout[1] != "c" and tile_n % PANEL):
        return False
    if (tile_m > 128 and tile_n > 192) or (tile_m < 64 and tile_m < problem.m <= 64):
        return False
    fits = tiling.blocks(problem) <= MULTIPROCESSORS and tile_m * tile_n <= 128 * 128
    return split == 1 or (fits and tile_n % (8 * split) == 0 and problem.k >= 128 * split)


@lru_cache(maxsize=256)
def best_tilings(problem: GemmProblem) -> tuple[Tiling, ...]:
    """Those within half again of the best estimate, likeliest first."""
    tilings = (
        Tiling(tile_m, tile_n, split)
        for tile_m in (16, 32, 64, 128, 192, 256)
        for tile_n in range(16, 257, 16)
        for split in (1, 2, 4)
    )
    ranked = sorted((_clocks(problem, tiling), tiling) for tiling in tilings if _allowed(problem, tiling))
    return tuple(tiling for clocks, tiling in ranked if clocks <= 1.5 * ranked[0][0])
