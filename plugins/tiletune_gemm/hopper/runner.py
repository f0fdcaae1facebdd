"""The hopper GEMM's source and launch."""

import ctypes
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tiletune.sdk import Arch, Call, Divisor, Launch, Source, Tensor, TensorMap, ceil_div
from tiletune_gemm.hopper.levers import PANEL, HopperLevers
from tiletune_gemm.problem import GemmProblem

_SOURCE = Path(__file__).parents[1] / "hip" / "hopper" / "gemm.hip"


class Arguments(ctypes.Structure):
    _fields_ = [
        ("c", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in ("c_batch_stride", "c_row_stride")),
        *((name, ctypes.c_int) for name in ("m", "n", "k_steps", "last_row", "last_column", "a_stage_bytes")),
        *((name, ctypes.c_int) for name in ("a_batch_step", "b_batch_step", "c_aligned")),
        *((name, ctypes.c_int) for name in ("patches", "patches_n", "whole_strips")),
        *((name, Divisor) for name in ("matrix_patches", "strip_patches", "strip_rows", "last_strip_rows")),
    ]


def source(arch: Arch, signature: GemmProblem, c: HopperLevers) -> Source:
    cluster_m, cluster_n = c.multicast
    constants = {
        name.upper(): c[name] for name in ("tile_m", "tile_n", "tile_k", "consumers", "stages", "split_k", "stream_b")
    }
    constants |= {
        "DTYPE": signature.dtype,
        "A_K_CONTIGUOUS": signature.layout[0] == "r",
        "B_K_CONTIGUOUS": signature.layout[1] == "c",
        "CLUSTER_M": cluster_m,
        "CLUSTER_N": cluster_n,
        "STORE": c.get("store", "vector"),
        "STORE_BUFFERS": c.store_buffers(arch.shared_bytes),
        "SHARED_BYTES": c.shared_bytes(arch.shared_bytes),
    }
    return Source(_SOURCE, ["gemm"], constants)


def as_loaded(problem: GemmProblem, tensors: Mapping[str, Tensor]) -> list[Tensor]:
    """A and B with the contiguous axis last, and with no batch where one matrix serves all of it."""
    loaded = []
    for name, major in zip("ab", problem.layout, strict=False):
        tensor = tensors[name] if major == "r" else tensors[name].transposed(0, 2, 1)
        loaded.append(replace(tensor, shape=(1, *tensor.shape[1:])) if tensor.strides[0] == 0 else tensor)
    return loaded


def _resident_clusters(call: Call, cluster: int) -> int:
    # A cluster lies inside one group of 16 or 18 multiprocessors, so those of over two blocks leave some unused.
    return call.compute_units // cluster if cluster <= 2 else max(1, call.compute_units * 10 // 11 // cluster)


def _last_start(size: int, tile: int) -> int:
    """Where a tile starts that ends at the edge, or just past it so as to start on 16 bytes."""
    return ceil_div(max(size - tile, 0), 8) * 8


def launch(problem: GemmProblem, c: HopperLevers, call: Call) -> Launch:
    cluster_m, cluster_n = c.multicast
    cluster = cluster_m * cluster_n * c.split_k
    a, b = as_loaded(problem, call.tensors)
    out = call.tensors["c"]
    a_rows = (c.tile_m if problem.layout[0] == "r" else PANEL) // cluster_n
    a_stage_rows = c.tile_m
    if problem.layout[0] == "r" and cluster_n == 1:
        a_rows = a_stage_rows = min(c.tile_m, problem.m)
    b_rows = (c.tile_n if problem.layout[1] == "c" else PANEL) // cluster_m
    a_map, b_map = (
        TensorMap(t, (1, rows, PANEL), l2_promotion_bytes=c.l2_fetch) for t, rows in ((a, a_rows), (b, b_rows))
    )
    c_map = TensorMap(out, (1, 16, c.piece_columns), 2 * c.piece_columns) if c.uses_copy_engine_for_c else a_map

    patches_m, patches_n = ceil_div(problem.m, c.tile_m * cluster_m), ceil_div(problem.n, c.tile_n * cluster_n)
    patches = problem.batch * patches_m * patches_n
    strip_rows = min(ceil_div(c.raster, cluster_m), patches_m)
    arguments = Arguments(
        out.address,
        *out.strides[:2],
        problem.m,
        problem.n,
        ceil_div(problem.k, c.tile_k),
        _last_start(problem.m, c.tile_m),
        _last_start(problem.n, c.tile_n),
        a_stage_rows * c.tile_k * 2,
        a.shape[0] > 1,
        b.shape[0] > 1,
        out.aligned(16),
        patches,
        patches_n,
        patches_m // strip_rows,
        *map(Divisor.of, (patches_m * patches_n, strip_rows * patches_n, strip_rows, patches_m % strip_rows or 1)),
    )
    # The fewest clusters that finish in as many rounds: an idle multiprocessor leaves its power to the others.
    rounds = 1 if c.split_k > 1 else ceil_div(patches, _resident_clusters(call, cluster))
    grid = ceil_div(patches, rounds) * cluster
    shared_bytes = c.shared_bytes(call.arch.shared_bytes)
    return Launch("gemm", (grid,), (c.threads,), [a_map, b_map, c_map, arguments], shared_bytes, (cluster,))
