"""Which tiles are worth trying on a problem. The estimates only order candidates; they are never shown as times."""

from functools import lru_cache
from typing import NamedTuple, Self

from tiletune.sdk import Arch, ceil_div, resident_clusters
from tiletune_fmha.hopper import rules
from tiletune_fmha.hopper.decoding import decoding_clocks, is_decoding
from tiletune_fmha.hopper.levers import MULTIPROCESSORS, HopperLevers, padded
from tiletune_fmha.problem import FmhaProblem

# An H100 SXM, in clocks of one multiprocessor.
_FLOPS = 4096
_L2_BYTES = 56
_CLUSTER_BYTES = 16
_MEMORY_BYTES = 1750
_SOFTMAX_CLOCKS_A_KEY = 6.5
_STEP_CLOCKS = 200
_START_CLOCKS = 3500
_CLUSTER_CLOCKS = 600
_MERGE_CLOCKS = 800
TILES_N = (32, 64, 96, 128, 160, 176, 192, 256)


class Tiling(NamedTuple):
    tile_m0: int
    tile_n0: int
    split_kv: int
    key_groups: int

    @classmethod
    def of(cls, config: HopperLevers) -> Self:
        return cls(config.tile_m0, config.tile_n0, config.split_kv, config.key_groups)

    def levers(self) -> HopperLevers:
        return HopperLevers(self._asdict(), stages=2, schedule="single", pack_heads=True, q_regs=False)

    def blocks(self, problem: FmhaProblem) -> int:
        pack = self.levers().pack(problem)
        query_tiles = ceil_div(problem.seqlen_q, self.tile_m0 // pack)
        return problem.batch * problem.nhead_q // pack * query_tiles * self.split_kv


def clocks(problem: FmhaProblem, tiling: Tiling) -> float:
    tile_m, tile_n, split, groups = tiling
    if tile_m == 64 and is_decoding(problem):
        return decoding_clocks(problem, tiling.levers(), tiling.blocks(problem))
    width, consumers, keys = padded(problem.hdim_q) + padded(problem.hdim_v), tile_m // 64 * groups, tile_n / groups
    multiply, softmax = 64 * keys * width * 2 / _FLOPS, keys * _SOFTMAX_CLOCKS_A_KEY
    if consumers > 2:
        # With more warps, one's latencies hide under the others' work.
        softmax *= 0.85
    alone = multiply / 2 + max(multiply / 2, softmax) + _STEP_CLOCKS
    step = max(alone, consumers * max(multiply, softmax) + _STEP_CLOCKS, tile_n * width * 2 / _L2_BYTES)
    longest = ceil_div(ceil_div(min(problem.seqlen_k, problem.seqlen_q + problem.diagonal), tile_n), split)
    rounds = tiling.blocks(problem) / (resident_clusters(MULTIPROCESSORS, split) * split)
    merge = (_CLUSTER_CLOCKS + min(tile_m, problem.seqlen_q * problem.group) * width / _CLUSTER_BYTES) * (split > 1)
    # A block that takes one tile cannot hide its start behind the tile before.
    between = 0.3 * step if split * groups == 1 else _START_CLOCKS / 2 + merge + _MERGE_CLOCKS
    if problem.mask == "none" or rounds <= 1:
        busy = -(-rounds // 1) * (longest * step + between) - between
    else:
        mean_keys = problem.visible_pairs / problem.seqlen_q + (tile_m + tile_n) / 2
        busy = max(longest * step, rounds * (mean_keys / tile_n / split * step + between))
    compute = busy + 0.5 * step + merge + _MERGE_CLOCKS * (groups > 1)
    if tile_n not in (64, 128):
        # Measured: the odd widths lose a few percent, and so pay only where they save a step.
        compute *= 1.04
    memory = problem.batch * problem.nhead_k * problem.seqlen_k * width * 2 / _MEMORY_BYTES
    return _START_CLOCKS + max(compute, memory) + 0.2 * min(compute, memory)


def reads_keys_once(problem: FmhaProblem, tiling: Tiling) -> bool:
    return problem.seqlen_q * problem.group <= tiling.tile_m0


def estimate(problem: FmhaProblem, config: HopperLevers) -> float:
    tiling = Tiling.of(config)
    if config.tile_m0 == 64 and is_decoding(problem):
        return decoding_clocks(problem, config, tiling.blocks(problem)) * (1 if config.stream_kv else 1.03)
    cost = clocks(problem, tiling)
    if config.stream_kv and not reads_keys_once(problem, tiling):
        cost *= 1.1
    if tiling.blocks(problem) > MULTIPROCESSORS and config.get("schedule") == "single":
        cost *= 1.1
    # Short steps outrun a shallow ring.
    if config.stages * config.tile_n0 < min(256, problem.seqlen_k / config.split_kv):
        cost *= 1.2
    return cost


@lru_cache(maxsize=256)
def best_tilings(arch: Arch, problem: FmhaProblem) -> tuple[Tiling, ...]:
    """The valid ones, likeliest first."""
    tilings = (
        Tiling(tile_m, tile_n, split, groups)
        for tile_m in rules.TILES_M
        for tile_n in TILES_N
        for split in (1, 2, 4, 8, 16)
        for groups in (1, 2)
        if (split == 1 or problem.seqlen_k >= split * tile_n) and (groups == 1 or tile_m == 64)
    )
    valid = (tiling for tiling in tilings if not rules.violations(arch, problem, tiling.levers()))
    return tuple(sorted(valid, key=lambda tiling: clocks(problem, tiling)))
