"""The hopper attention kernel's source and launch."""

import ctypes
from pathlib import Path

from tiletune.sdk import Arch, Call, Divisor, Launch, Source, TensorMap, ceil_div
from tiletune_fmha.binding import scale_log2
from tiletune_fmha.hopper.levers import PANEL, HopperLevers
from tiletune_fmha.problem import FmhaProblem

_SOURCE = Path(__file__).parents[1] / "hip" / "hopper" / "fmha.hip"
# L2 is 50 MiB, but data read by the whole chip is held in both of its halves.
_SECTION_BYTES = 20 << 20
_DIVISORS = ("pack", "group", "batch_units", "section_tiles", "section_units", "last_section_units")


class View(ctypes.Structure):
    _fields_ = [("data", ctypes.c_void_p), ("strides", ctypes.c_int64 * 3)]


class Arguments(ctypes.Structure):
    _fields_ = [
        *((name, View) for name in "qkvo"),
        ("tiles_taken", ctypes.c_void_p),
        ("scale_log2", ctypes.c_float),
        *((name, ctypes.c_int) for name in ("seqlen_q", "seqlen_k", "diagonal", "last_start")),
        *((name, ctypes.c_int) for name in ("tiles", "query_tiles", "tile_positions", "whole_sections")),
        *((name, Divisor) for name in _DIVISORS),
    ]


def source(arch: Arch, signature: FmhaProblem, c: HopperLevers) -> Source:
    constants = {
        name.upper(): c[name] for name in ("stages", "split_kv", "stream_kv", "q_regs", "lazy_rescale", "prefetch")
    }
    constants |= {name.upper(): signature[name] for name in ("dtype", "hdim_q", "hdim_v")}
    constants |= {
        "CAUSAL": signature.mask != "none",
        "TILE_M": c.tile_m0,
        "TILE_N": c.tile_n0,
        "SCHEDULE": "single" if c.takes_one_tile else c.schedule,
        "PINGPONG": c.get("pingpong", False),
        "KEY_GROUPS": c.key_groups,
        "Q_BUFFERS": c.q_buffers(signature, arch.shared_bytes),
        "SHARED_BYTES": c.shared_bytes(signature, arch.shared_bytes),
    }
    return Source(_SOURCE, ["fmha"], constants)


def _section_units(problem: FmhaProblem, pack: int, units: int) -> int:
    """Units of equal sections whose keys fit in L2. With no mask all tiles are alike, so one unit at a time is best."""
    if problem.mask == "none":
        return 1
    head_bytes = problem.seqlen_k * (problem.hdim_q + problem.hdim_v) * 2
    kv_heads = problem.batch * problem.nhead_k
    sections = ceil_div(kv_heads, max(1, _SECTION_BYTES // head_bytes))
    return min(units, ceil_div(kv_heads, sections) * problem.group // pack)


def launch(problem: FmhaProblem, c: HopperLevers, call: Call) -> Launch:
    q, k, v, o = (call.tensors[name] for name in "qkvo")
    pack = c.pack(problem)
    positions = min(c.tile_m0 // pack, problem.seqlen_q)
    maps = [
        TensorMap(q.transposed(0, 2, 1, 3), (1, positions, pack, PANEL)),
        *(TensorMap(tensor, (1, 1, c.tile_n0, PANEL), l2_promotion_bytes=c.l2_fetch) for tensor in (k, v)),
    ]
    query_tiles, units = ceil_div(problem.seqlen_q, positions), problem.batch * problem.nhead_q // pack
    tiles, section = query_tiles * units, _section_units(problem, pack, units)
    divisors = pack, problem.group, problem.nhead_q // pack, section * query_tiles, section, units % section or 1
    arguments = Arguments(
        *(View(tensor.address, tensor.strides[:3]) for tensor in (q, k, v, o)),
        call.counters,
        scale_log2(problem, call),
        problem.seqlen_q,
        problem.seqlen_k,
        problem.diagonal,
        max(problem.seqlen_k - c.tile_n0, 0),
        tiles,
        query_tiles,
        positions,
        units // section,
        *map(Divisor.of, divisors),
    )
    if c.takes_one_tile:
        grid = tiles * c.split_kv
    elif problem.mask == "none":
        # The fewest blocks that finish in as many rounds: an idle multiprocessor leaves its power to the others.
        grid = ceil_div(tiles, ceil_div(tiles, call.compute_units))
    else:
        grid = min(tiles, call.compute_units)
    shared_bytes = c.shared_bytes(problem, call.arch.shared_bytes)
    return Launch("fmha", (grid,), (c.threads,), [*maps, arguments], shared_bytes, (c.split_kv,))
