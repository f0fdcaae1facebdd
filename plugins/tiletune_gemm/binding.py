"""The GEMM that a program's arrays pose."""

from dataclasses import replace

from tiletune.sdk import Binding, InputError, Tensor
from tiletune_gemm.problem import GemmProblem


def _major(name: str, matrix: Tensor, preferred: str) -> str:
    """r or c. A single row or column is both, and then takes the layout with the fastest kernels."""
    contiguous = [major for major, axis in (("r", 2), ("c", 1)) if matrix.shape[axis] == 1 or matrix.strides[axis] == 1]
    if not contiguous:
        raise InputError(f"Neither axis of {name} is contiguous: its strides are {matrix.strides[1:]}. Copy it first.")
    return preferred if preferred in contiguous else contiguous[0]


def bind(a: Tensor, b: Tensor) -> Binding[GemmProblem]:
    """As numpy's `a @ b` for two or three axes: an operand with no batch is shared by the other's."""
    ranks = {len(a.shape), len(b.shape)}
    if not ranks <= {2, 3}:
        raise InputError(f"gemm takes matrices or batches of them, not shapes {a.shape} and {b.shape}.")
    if a.dtype != b.dtype:
        raise InputError(f"gemm needs one dtype, but a is {a.dtype} and b is {b.dtype}.")
    batches = {matrix.shape[0] for matrix in (a, b) if len(matrix.shape) == 3} - {1}
    if a.shape[-1] != b.shape[-2] or len(batches) > 1:
        raise InputError(f"The shapes {a.shape} and {b.shape} cannot be multiplied.")
    batch = batches.pop() if batches else 1

    def batched(matrix: Tensor) -> Tensor:
        stride = matrix.strides[0] if matrix.shape[:-2] == (batch,) else 0
        return replace(matrix, shape=(batch, *matrix.shape[-2:]), strides=(stride, *matrix.strides[-2:]))

    a, b = batched(a), batched(b)
    m, k, n = a.shape[1], a.shape[2], b.shape[2]
    layout = _major("a", a, "r") + _major("b", b, "c") + "r"
    problem = GemmProblem.parse({"m": m, "n": n, "k": k, "batch": batch, "dtype": a.dtype, "layout": layout})
    return Binding(problem, problem.tensors() | {"a": a, "b": b}, result_shapes={"c": (m, n)} if ranks == {2} else {})
