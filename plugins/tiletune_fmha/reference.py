"""Attention in numpy, and the inputs that test it."""

import math

import numpy as np

from tiletune.sdk import Array, Expected, Inputs, in_parallel
from tiletune_fmha.problem import FmhaProblem

# A block of scores of this many elements stays in a core's cache.
_BLOCK_SCORES = 1 << 20
_PEAK_SCORE = 400.0


def attention(problem: FmhaProblem, q: Array, k: Array, v: Array, scale: float | None = None) -> Expected:
    """The output, with the size of each of its rows as the error scale. A row that sees no key is zeros."""
    factor = np.float32(1 / math.sqrt(problem.hdim_q) if scale is None else scale)
    out = np.zeros((*q.shape[:3], problem.hdim_v), np.float32)
    size = np.zeros((*q.shape[:3], 1), np.float32)
    v_square = np.einsum("bhkd,bhkd->bhk", v, v) / np.float32(problem.hdim_v)
    rows = max(64, _BLOCK_SCORES // problem.seqlen_k)

    def block(where: tuple[int, int, int]) -> None:
        batch, head, first = where
        stop, kv_head = min(first + rows, problem.seqlen_q), head // problem.group
        keys = min(stop + problem.diagonal, problem.seqlen_k)
        scores = q[batch, head, first:stop] @ k[batch, kv_head, :keys].T
        edge = min(first + problem.diagonal + 1, keys)
        scores[:, edge:][np.arange(edge, keys) > np.arange(first, stop)[:, None] + problem.diagonal] = -np.inf
        scores -= scores.max(axis=1, keepdims=True)
        scores *= factor
        # Weights below e^-40 change nothing in float32, and as denormals they would be very slow.
        weights = np.exp(np.maximum(scores, -40, out=scores), out=scores)
        total = weights.sum(axis=1, keepdims=True)
        out[batch, head, first:stop] = weights @ v[batch, kv_head, :keys] / total
        # The root mean square that the row has on average. Its actual one can be near zero by chance.
        size[batch, head, first:stop] = (
            np.sqrt(np.square(weights, out=weights) @ v_square[batch, kv_head, :keys, None]) / total
        )

    starts = range(max(0, -problem.diagonal), problem.seqlen_q, rows)
    in_parallel(
        block, ((b, h, first) for b in range(problem.batch) for h in range(problem.nhead_q) for first in starts)
    )
    return Expected(out, size)


def peaked_inputs(problem: FmhaProblem, draw: Inputs) -> dict[str, Array]:
    """Scores far past the range of exp(), each row's greatest at its last visible key.

    Keys have equal length, and a query points along the last key that it sees. One coordinate is kept back
    to shift every other row's scores below -100, which catches a running maximum that starts at zero.
    """
    tensors = problem.tensors()
    k = draw.like(tensors["k"])
    k[..., 0] = 0
    k /= np.maximum(np.sqrt(np.einsum("bhkd,bhkd->bhk", k, k))[..., None], 1e-30)
    queries = np.arange(problem.seqlen_q)
    last_visible = np.clip(queries + problem.diagonal, 0, problem.seqlen_k - 1)
    q = np.repeat(k[:, :, last_visible], problem.group, axis=1) * np.float32(_PEAK_SCORE)
    k[..., 0] = 1
    k *= np.float32(math.sqrt(problem.hdim_q))
    heads = np.arange(problem.nhead_q)[:, None]
    q[..., 0] = np.where((queries + heads) % 2, -_PEAK_SCORE - 120, 0)
    return {"q": q, "k": k, "v": draw.like(tensors["v"])}
