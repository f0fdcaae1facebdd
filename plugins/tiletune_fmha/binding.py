"""The attention problem that a program's arrays pose."""

import math

from tiletune.sdk import Binding, Call, InputError, Tensor
from tiletune_fmha.problem import FmhaProblem


def bind(q: Tensor, k: Tensor, v: Tensor, mask: str | None = None, scale: float | None = None) -> Binding[FmhaProblem]:
    shapes = f"q is {q.shape}, k is {k.shape} and v is {v.shape}"
    if any(len(tensor.shape) != 4 for tensor in (q, k, v)):
        raise InputError(f"fmha takes [batch, head, seq, dim], but {shapes}.")
    if k.shape[:3] != v.shape[:3] or q.shape[0] != k.shape[0] or q.shape[3] != k.shape[3]:
        raise InputError(f"The shapes do not fit together: {shapes}.")
    if not q.dtype == k.dtype == v.dtype:
        raise InputError(f"fmha needs one dtype, but q is {q.dtype}, k is {k.dtype} and v is {v.dtype}.")
    # The kernels find a row's maximum before they scale it, which only a positive scale allows. They work in fp32.
    if scale is not None and not (isinstance(scale, int | float) and 1e-30 <= scale <= 1e30):
        raise InputError(f"scale must be a number above zero, from 1e-30 to 1e30, not {scale!r}.")
    sizes = dict(zip(("batch", "nhead_q", "seqlen_q", "hdim_q"), q.shape, strict=True))
    sizes |= {"nhead_k": k.shape[1], "seqlen_k": k.shape[2], "hdim_v": v.shape[3]}
    problem = FmhaProblem.parse({**sizes, "dtype": q.dtype, "mask": mask or "none"})
    return Binding(problem, problem.tensors() | {"q": q, "k": k, "v": v}, {"scale": scale} if scale else {})


def scale_log2(problem: FmhaProblem, call: Call) -> float:
    """What a kernel multiplies its scores by before exp2."""
    return float(call.options.get("scale", problem.hdim_q**-0.5)) * math.log2(math.e)
