"""Inputs, and answers in float64."""

import numpy as np


def normal(*shape, dtype=np.float16):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def assert_product(result, a, b):
    exact = a.astype(np.float64) @ b.astype(np.float64)
    assert (result.shape, result.dtype) == (exact.shape, a.dtype)
    rounding = 2**-10 if a.dtype == np.float16 else 2**-7
    np.testing.assert_allclose(result.astype(np.float64), exact, rtol=rounding, atol=1e-3)


def attention(q, k, v, causal=False, scale=None):
    q, k, v = (tensor.astype(np.float64) for tensor in (q, k, v))
    k, v = (np.repeat(tensor, q.shape[1] // k.shape[1], axis=1) for tensor in (k, v))
    scores = q @ k.swapaxes(2, 3) * (scale or q.shape[3] ** -0.5)
    if causal:
        scores = np.where(np.tri(*scores.shape[2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    return weights / weights.sum(axis=3, keepdims=True) @ v
