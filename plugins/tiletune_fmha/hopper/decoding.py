"""Problems whose time is that of reading K and V once, and a model of them that is fitted to an H100's timings."""

import math

from tiletune.sdk import ceil_div, overlapped, resident_clusters
from tiletune_fmha.hopper.levers import MULTIPROCESSORS, HopperLevers, padded
from tiletune_fmha.problem import FmhaProblem

# In clocks of one multiprocessor.
_ROUND = 2900
_STEP = 550
_KEY = 4.2
_MERGE = 100
_MERGE_AN_ELEMENT = 1 / 16
_STREAMED_BYTES = 1850
# A multiprocessor's shared memory, and what the driver takes of it for each block.
_SHARED_BYTES, _RESERVED_BYTES = 228 << 10, 1 << 10


def _keys(problem: FmhaProblem) -> int:
    return min(problem.seqlen_k, problem.seqlen_q + problem.diagonal)


def is_decoding(problem: FmhaProblem) -> bool:
    """Whether one tile of 64 rows holds a KV head's queries, and the keys take longer to read than a call to start."""
    many_heads = problem.batch * problem.nhead_k >= 64
    long_enough = _keys(problem) >= 256 if many_heads else _keys(problem) > 1024
    return problem.seqlen_q * problem.group <= 64 and long_enough


def decoding_clocks(problem: FmhaProblem, c: HopperLevers, blocks: int) -> float:
    """For tiles of 64 rows. Blocks mostly wait for memory, so two that share a multiprocessor save a round."""
    width, split = padded(problem.hdim_q) + padded(problem.hdim_v), c.split_kv
    steps, step = ceil_div(ceil_div(_keys(problem), c.tile_n0), split), _STEP + c.tile_n0 * (_KEY + width / 64)
    pairs = (
        c.takes_one_tile and c.key_groups == 1 and 2 * (c.shared_bytes(problem, 0) + _RESERVED_BYTES) <= _SHARED_BYTES
    )
    resident = resident_clusters(MULTIPROCESSORS * (1 + pairs), split) * split

    def round_of(count: int) -> float:
        return _ROUND + step + steps * overlapped(step, count * c.tile_n0 * width * 2 / _STREAMED_BYTES, sharpness=4)

    whole, rest = divmod(blocks, resident)
    merge = _MERGE * math.log2(split * c.key_groups)
    if split > 1:
        merge += _MERGE_AN_ELEMENT * problem.seqlen_q * problem.group * width
    cost = whole * round_of(resident) + (round_of(rest) if rest else 0) + merge
    # Measured: memory gives less when a block asks for more than two stages at once, or for very short or long ones.
    return cost * (1 + 0.02 * (c.stages - 2)) * (1 if 64 <= c.tile_n0 <= 128 else 1.04)
