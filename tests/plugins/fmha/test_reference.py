import numpy as np
import pytest

from tiletune.sdk import DTYPES, Inputs
from tiletune_fmha import reference
from tiletune_fmha.problem import MASKS, FmhaProblem

LENGTHS = [(1, 1), (1, 70), (70, 1), (64, 64), (37, 150), (150, 37), (200, 130)]


def problem_of(seqlen_q, seqlen_k, mask, **more):
    sizes = {"batch": 2, "nhead_q": 4, "nhead_k": 2, "hdim_q": 24, "hdim_v": 40}
    return FmhaProblem.parse(sizes | {"seqlen_q": seqlen_q, "seqlen_k": seqlen_k, "mask": mask} | more)


def visible(problem):
    i, j = np.ogrid[: problem.seqlen_q, : problem.seqlen_k]
    return {
        "none": (i >= 0) & (j >= 0),
        "top_left": j <= i,
        "bottom_right": j <= i + problem.seqlen_k - problem.seqlen_q,
    }[problem.mask]


def plain_scores(problem, q, k, scale=None):
    keys = np.repeat(k.astype(np.float64), problem.nhead_q // problem.nhead_k, axis=1)
    scores = q.astype(np.float64) @ keys.swapaxes(2, 3) * (scale or problem.hdim_q**-0.5)
    return np.where(visible(problem), scores, -np.inf)


def plain_attention(problem, q, k, v, scale=None):
    scores = plain_scores(problem, q, k, scale)
    weights = np.exp(scores - np.maximum(scores.max(axis=3, keepdims=True), -1e300))
    weights /= np.maximum(weights.sum(axis=3, keepdims=True), 1e-300)
    return weights @ np.repeat(v.astype(np.float64), problem.nhead_q // problem.nhead_k, axis=1)


def random_inputs(problem):
    draw = Inputs(1)
    return {name: draw.like(problem.tensors()[name]) for name in "qkv"}


def peaked_inputs(problem):
    drawn = reference.peaked_inputs(problem, Inputs(2))
    return {name: array.astype(DTYPES[problem.dtype].numpy).astype(np.float32) for name, array in drawn.items()}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize("inputs_of", [random_inputs, peaked_inputs])
def test_the_reference_equals_plain_float64_attention(monkeypatch, inputs_of, lengths, mask):
    # Small blocks, so that a head takes several.
    monkeypatch.setattr(reference, "_BLOCK_SCORES", 1)
    problem = problem_of(*lengths, mask)
    inputs = inputs_of(problem)
    expected = reference.attention(problem, **inputs)
    error = np.abs(expected.values - plain_attention(problem, **inputs))
    assert np.all(error <= 1e-4 * expected.scale)


def test_a_given_scale_replaces_the_default():
    problem = problem_of(20, 30, "none")
    inputs = random_inputs(problem)
    found = reference.attention(problem, **inputs, scale=0.7).values
    np.testing.assert_allclose(found, plain_attention(problem, **inputs, scale=0.7), atol=1e-5)


def test_a_row_that_sees_no_key_must_be_exactly_zero():
    problem = problem_of(50, 20, "bottom_right")
    expected = reference.attention(problem, **random_inputs(problem))
    assert not expected.values[:, :, :30].any()
    assert not expected.scale[:, :, :30].any()
    assert expected.scale[:, :, 30:].all()


@pytest.mark.parametrize("seqlen_k", [1, 64, 4096])
def test_the_error_scale_is_the_size_of_the_output(seqlen_k):
    problem = problem_of(16, seqlen_k, "none", hdim_q=64, hdim_v=64)
    expected = reference.attention(problem, **random_inputs(problem))
    ratio = np.sqrt(np.mean(expected.values**2, axis=3, keepdims=True)) / expected.scale
    assert 0.9 < np.median(ratio) < 1.1


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("lengths", LENGTHS)
def test_visible_pairs_counts_the_unmasked_ones(lengths, mask):
    problem = problem_of(*lengths, mask)
    assert problem.visible_pairs == visible(problem).sum()


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
@pytest.mark.parametrize(("hdim", "lengths"), [(8, (40, 40)), (64, (150, 37)), (128, (1, 2000)), (256, (37, 150))])
def test_peaked_scores_pass_100_both_ways_and_peak_at_the_last_visible_key(hdim, lengths, dtype, mask):
    problem = problem_of(*lengths, mask, hdim_q=hdim, dtype=dtype)
    inputs = peaked_inputs(problem)
    seen = visible(problem).sum(axis=1)
    scores = plain_scores(problem, inputs["q"], inputs["k"])[:, :, seen > 0]
    assert np.all(scores.argmax(axis=3) == seen[seen > 0] - 1)
    peaks = scores.max(axis=3)
    assert np.all(np.abs(peaks) > 100)
    assert peaks.min() < 0 < peaks.max()
