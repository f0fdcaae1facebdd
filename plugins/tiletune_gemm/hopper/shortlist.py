"""Which tiles are worth trying on a problem. The estimates only order candidates; they are never shown as times."""

import math
from functools import lru_cache
from typing import NamedTuple

from tiletune.sdk import ceil_div
from tiletune_gemm.hopper.levers import PANEL, HopperLevers
from tiletune_gemm.problem import GemmProblem

# An H100 SXM, in clocks of one multiprocessor. The rates are fitted to measurements.
MULTIPROCESSORS = 132
_FLOPS = 4096
_SHARED_BYTES = 128
_L2_BYTES = 96
_CLUSTER_BYTES = 16
_MEMORY_BYTES = 1750
_CLUSTER_CLOCKS = 2500
_START_CLOCKS = 3500
_LATENCY_CLOCKS = 1500
_LINE_BYTES = 128
# What the copy engine spends on a row that lies across two cache lines, and on one outside its tensor, in rows.
_STRADDLE = 3.4
_OUTSIDE = 5

Cluster = tuple[int, int]
_ALONE = (1, 1)


class Tiling(NamedTuple):
    tile_m: int
    tile_n: int
    split_k: int

    def blocks(self, problem: GemmProblem) -> int:
        return problem.batch * ceil_div(problem.m, self.tile_m) * ceil_div(problem.n, self.tile_n) * self.split_k


def _row_lengths(problem: GemmProblem) -> tuple[int, int]:
    """Of A and of B, as they lie in memory."""
    return problem.k if problem.layout[0] == "r" else problem.m, problem.k if problem.layout[1] == "c" else problem.n


def _row_cost(length: int) -> float:
    on_a_line = math.gcd(2 * length, _LINE_BYTES) / _LINE_BYTES
    return on_a_line + (1 - on_a_line) * _STRADDLE


def straddles_lines(problem: GemmProblem) -> bool:
    return any(2 * length % _LINE_BYTES for length in _row_lengths(problem))


def clocks(problem: GemmProblem, tiling: Tiling, cluster: Cluster = _ALONE, k_in_flight: float = math.inf) -> float:
    (tile_m, tile_n, split), (cluster_m, cluster_n) = tiling, cluster
    cost_a, cost_b = map(_row_cost, _row_lengths(problem))
    bands, rows = ceil_div(tile_m, 64), min(tile_m, problem.m)
    multiply = max(bands * 64 * tile_n * 2 / _FLOPS, bands * (64 + tile_n) * 2 / _SHARED_BYTES)
    # Multicast shares out the asking, though every row must still land.
    asked_a = (rows * cost_a + (tile_m - rows) * _OUTSIDE * (cluster_n > 1)) / cluster_n
    load = max(rows + tile_n, asked_a + tile_n * cost_b / cluster_m) * 2 / _L2_BYTES
    if problem.k / split > k_in_flight:
        load = max(load, _LATENCY_CLOCKS / k_in_flight)
    # The shorter of two things that overlap still costs power, and on this card power is time.
    block = problem.k / split * (max(multiply, load) + 0.2 * min(multiply, load)) + tile_m * tile_n / 24
    if split > 1:
        block += _CLUSTER_CLOCKS + max(rows, 16) * tile_n * 4 * (split - 1) / split / _CLUSTER_BYTES
    # A cluster at an odd edge runs a block that only repeats its neighbour.
    blocks = Tiling(tile_m * cluster_m, tile_n * cluster_n, split).blocks(problem) * cluster_m * cluster_n
    # A cluster lies inside one group of multiprocessors, so large ones leave some unused.
    rounds = blocks / (MULTIPROCESSORS if split * cluster_m * cluster_n <= 2 else 120)
    if rounds > 1 and tile_m * tile_n > 128 * 256:
        # No registers are left to hold a finished tile while the next one starts.
        block += tile_m * tile_n / 12
    # Power limits a long run, so multiprocessors that idle in its last round are not wholly lost.
    compute = block * (math.ceil(rounds) if rounds < 2 else (math.ceil(rounds) + rounds) / 2)
    if split > 1 and problem.m > 64:
        # Measured: with more than one band of rows, a split loses more than its exchange accounts for.
        compute *= 1.15
    if rounds > 1 and tile_n % PANEL:
        compute *= 1.03
    memory = problem.batch * (problem.m + problem.n) * problem.k * 2 / _MEMORY_BYTES
    if problem.m <= tile_m:
        # Memory is kept busy only by many blocks, each asking for long runs of B, which wide tiles have no room for.
        memory *= 1 + 0.25 * (1 - rounds / math.ceil(rounds)) + 0.05 * (tile_m + tile_n > 256)
    return _START_CLOCKS + max(compute, memory) + 0.2 * min(compute, memory)


def best_clusters(problem: GemmProblem, tiling: Tiling) -> list[Cluster]:
    """The ways of sharing loads that are worth a try, likeliest first."""
    tile_m, tile_n, split = tiling
    if split > 1:
        return [_ALONE]
    if straddles_lines(problem):
        clusters = [
            (m, n) for m in (1, 2) for n in (1, 2) if problem.m > (m - 1) * tile_m and problem.n > (n - 1) * tile_n
        ]
        return sorted(clusters, key=lambda cluster: clocks(problem, tiling, cluster))[:2]
    if problem.k < 2048 or tile_m < 64:
        return [_ALONE]
    return [_ALONE, (2, 1) if problem.m > tile_m and tile_n >= tile_m else (1, 2)]


def estimate(problem: GemmProblem, config: HopperLevers) -> float:
    tiling = Tiling(config.tile_m, config.tile_n, config.split_k)
    cost = clocks(problem, tiling, config.multicast, config.stages * config.tile_k)
    if config.stream_b and problem.m > 2 * config.tile_m:
        cost *= 1.1
    if tiling.blocks(problem) > MULTIPROCESSORS and config.get("store") != "deferred":
        cost *= 1.03
    return cost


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
    ranked = sorted(
        (clocks(problem, tiling, best_clusters(problem, tiling)[0]), tiling)
        for tiling in tilings
        if _allowed(problem, tiling)
    )
    return tuple(tiling for cost, tiling in ranked if cost <= 1.3 * ranked[0][0])
