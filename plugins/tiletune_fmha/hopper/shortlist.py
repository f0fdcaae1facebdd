"""Which tiles are worth trying on a problem. The estimates only order candidates; they are never shown as times."""

from functools import lru_cache
from typing import NamedTuple

from tiletune.sdk import ceil_div
from tiletune_fmha.hopper.levers import HopperLevers, padded
from tiletune_fmha.hopper.rules import TILES_M
from tiletune_fmha.problem import FmhaProblem

# An H100 SXM, in clocks of one multiprocessor.
MULTIPROCESSORS = 132
_FLOPS = 4096
_SHARED_BYTES = 232448
_L2_BYTES = 48
_MEMORY_BYTES = 1750
_SOFTMAX_CLOCKS_A_KEY = 5.5
_STEP_CLOCKS = 150
_EXCHANGE_CLOCKS = 900
TILES_N = (32, 64, 80, 96, 128, 144, 160, 176, 192, 256)


class Tiling(NamedTuple):
    tile_m0: int
    tile_n0: int
    split_kv: int

    def levers(self) -> HopperLevers:
        return HopperLevers(self._asdict(), stages=2, schedule="single", pack_heads=True, q_regs=False)

    def blocks(self, problem: FmhaProblem) -> int:
        pack = self.levers().pack(problem)
        return (
            problem.batch * problem.nhead_q // pack * ceil_div(problem.seqlen_q, self.tile_m0 // pack) * self.split_kv
        )


def _clocks(problem: FmhaProblem, tiling: Tiling) -> float:
    tile_m, tile_n, split = tiling
    width, consumers = padded(problem.hdim_q) + padded(problem.hdim_v), tile_m // 64
    multiply, softmax = 64 * tile_n * width * 2 / _FLOPS, tile_n * _SOFTMAX_CLOCKS_A_KEY
    alone = multiply / 2 + max(multiply / 2, softmax) + _STEP_CLOCKS
    step = max(alone, consumers * max(multiply, softmax) + _STEP_CLOCKS, tile_n * width * 2 / _L2_BYTES)
    longest = ceil_div(ceil_div(min(problem.seqlen_k, problem.seqlen_q + problem.diagonal), tile_n), split)
    rounds = tiling.blocks(problem) / MULTIPROCESSORS
    if problem.mask == "none" or rounds <= 1:
        steps = ceil_div(tiling.blocks(problem), MULTIPROCESSORS) * (longest + 0.3)
    else:
        mean_keys = problem.visible_pairs / problem.seqlen_q + (tile_m + tile_n) / 2
        steps = max(longest, rounds * (mean_keys / tile_n + 0.3))
    compute = (steps + 0.7) * step + (_EXCHANGE_CLOCKS + tile_m * width / 16 if split > 1 else 0)
    memory = problem.batch * problem.nhead_k * problem.seqlen_k * width * 2 / _MEMORY_BYTES
    return max(compute, memory) + 0.2 * min(compute, memory)


def _allowed(problem: FmhaProblem, tiling: Tiling) -> bool:
    levers, split = tiling.levers(), tiling.split_kv
    if levers.held_registers(problem) > levers.register_limit or levers.shared_bytes(problem, 0) > _SHARED_BYTES:
        return False
    shares = padded(problem.hdim_v) % (8 * split) == 0 and problem.seqlen_k >= split * tiling.tile_n0
    return split == 1 or (shares and tiling.blocks(problem) <= 2 * MULTIPROCESSORS)


@lru_cache(maxsize=256)
def best_tilings(problem: FmhaProblem) -> tuple[Tiling, ...]:
    """Likeliest first."""
    tilings = (Tiling(m, n, split) for m in TILES_M for n in TILES_N for split in (1, 2, 4, 8, 16))
    return tuple(sorted((t for t in tilings if _allowed(problem, t)), key=lambda tiling: _clocks(problem, tiling)))
