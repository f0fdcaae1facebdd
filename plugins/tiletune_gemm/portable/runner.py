"""A problem and a portable config, as a source and its launches."""

import ctypes
from pathlib import Path

from tiletune.sdk import Call, Launch, Scalar, Source, Tensor, Workspace, ceil_div
from tiletune_gemm.portable import footprint
from tiletune_gemm.portable.levers import PortableLevers
from tiletune_gemm.problem import GemmProblem

_KERNEL = Path(__file__).parents[1] / "hip" / "portable" / "gemm.hip"
_ADD_THREADS = 256
_ADD_BLOCKS_PER_CU = 32


class _Matrices(ctypes.Structure):
    _fields_ = (("data", ctypes.c_uint64), ("batch_stride", ctypes.c_int64), ("stride", ctypes.c_int64))


def _matrices(tensor: Tensor, major: str) -> _Matrices:
    return _Matrices(tensor.address, tensor.strides[0], tensor.strides[1 if major == "r" else 2])


def source(signature: GemmProblem, config: PortableLevers) -> Source:
    constants: dict[str, Scalar] = {name.upper(): config[name] for name in PortableLevers.fields}
    constants |= {
        "DTYPE": signature.dtype,
        "TRANSPOSED_A": signature.layout[0] == "c",
        "TRANSPOSED_B": signature.layout[1] == "r",
        "SHARED_BYTES": footprint.shared_bytes(signature.dtype, config).most,
    }
    return Source(_KERNEL, ["gemm", "add_splits"] if config.split_k > 1 else ["gemm"], constants)


def block_count(problem: GemmProblem, config: PortableLevers) -> int:
    return problem.batch * config.split_k * ceil_div(problem.m, config.tile_m) * ceil_div(problem.n, config.tile_n)


def workspace(problem: GemmProblem, config: PortableLevers) -> Workspace:
    parts = problem.batch * config.split_k if config.split_k > 1 else 0
    return Workspace(scratch_bytes=parts * problem.m * problem.n * 4)


def launches(problem: GemmProblem, config: PortableLevers, call: Call) -> list[Launch]:
    a, b, c = (_matrices(call.tensors[name], major) for name, major in zip("abc", problem.layout, strict=True))
    batch, m, n, k = (ctypes.c_int(size) for size in (problem.batch, problem.m, problem.n, problem.k))
    split = config.split_k > 1
    product = Launch(
        "gemm",
        grid=(block_count(problem, config),),
        block=(footprint.waves(config) * call.arch.wave_size,),
        arguments=[a, b, _Matrices(call.scratch, problem.m * problem.n, problem.n) if split else c, m, n, k],
        shared_bytes=footprint.shared_bytes(problem.dtype, config).most,
    )
    if not split:
        return [product]
    blocks = min(ceil_div(call.tensors["c"].elements, _ADD_THREADS), _ADD_BLOCKS_PER_CU * call.compute_units)
    return [product, Launch("add_splits", (blocks,), (_ADD_THREADS,), [ctypes.c_uint64(call.scratch), c, batch, m, n])]
