"""The levers of qr and qr_async that a user leaves out, chosen to go with those given."""

import math
from collections.abc import Iterable

from tiletune.sdk import Arch, Scalar, ceil_div
from tiletune_fmha.portable.block_rules import WARP_DEPTHS, WARP_SIZES, buffers, tile_registers
from tiletune_fmha.portable.family import ELEMENT_BYTES
from tiletune_fmha.portable.levers import MAX_HEAD, PortableLevers
from tiletune_fmha.problem import FmhaProblem


def _tile_budget(arch: Arch, pipeline: str) -> int:
    """Registers of a lane that the tiles may take. The rest hold operands, slices in flight and addresses."""
    return 224 if "mfma" in arch.features else 176 if pipeline == "qr_async" else 148


def _rounded_up(size: int, step: int) -> int:
    return ceil_div(min(size, MAX_HEAD), step) * step


def _slice(whole: int, limit: int) -> int:
    return next((size for size in (64, 32) if size <= limit and whole % size == 0), 16)


def defaults(arch: Arch, signature: FmhaProblem, given: PortableLevers) -> dict[str, Scalar]:
    def chosen(*names: str) -> int:
        """The first of these that is given, or 0."""
        return next((int(given[name]) for name in names if name in given), 0)

    def first_that_fits(options: Iterable[tuple[int, int, int]]) -> tuple[int, int, int]:
        """Of (rows, keys, cols), or else the last."""
        needs = {(rows, keys, cols): tile_registers(arch, rows, keys, depth, cols) for rows, keys, cols in options}
        return next((option for option in needs if needs[option] <= _tile_budget(arch, given.pipeline)), [*needs][-1])

    depth = chosen("tile_k0max") or _rounded_up(signature.hdim_q, math.lcm(32, chosen("tile_k0") or 32))
    head_cols = _rounded_up(signature.hdim_v, 32)
    tile_m0, waves = chosen("tile_m0"), chosen("wave_m0", "wave_m1")
    warp = chosen(*WARP_SIZES) or (32 if 8 in map(chosen, WARP_DEPTHS) else 0)

    # RDNA3 holds every operand twice, which leaves room for fewer rows, and beside a wide V for fewer keys.
    row_sizes = (16,) if arch.family == "rdna3" else (32, 16)
    if tile_m0 and waves:
        row_options = [max(tile_m0 // waves, 1)]
    else:
        row_options = [rows for rows in row_sizes if rows >= warp and tile_m0 % rows == 0] or [warp or 16]
    key_sizes = (32,) if arch.family == "rdna3" and head_cols > 64 else (64, 32)
    key_options = (
        [chosen("tile_n0")] if "tile_n0" in given else [math.lcm(n, chosen("tile_k1") or n) for n in key_sizes]
    )
    col_options = [chosen("tile_n1")] if "tile_n1" in given else [_rounded_up(head_cols // n, 32) for n in (1, 2)]
    # Splitting the columns repeats Q·K, so it is the last resort.
    rows, keys, cols = first_that_fits((r, n, c) for c in col_options for r in row_options for n in key_options)

    waves = waves or (min(max(tile_m0 // rows, 1), arch.max_threads // arch.wave_size) if tile_m0 else 4)
    warp = warp or (32 if "mfma" in arch.features and math.gcd(rows, keys, cols) % 32 == 0 else 16)
    # Slices are as deep as pays, while the blocks that share a compute unit have the LDS for them.
    lds = min(arch.shared_bytes, arch.unit_shared_bytes // max(chosen("block_per_cu"), 1))
    room = lds // (buffers(arch, given) * ELEMENT_BYTES)
    deepest = 64 if given.pipeline == "qr_async" or arch.vendor == "nvidia" else 32
    tile_k0 = chosen("tile_k0") or _slice(depth, min(deepest, room // keys))
    tile_k1 = chosen("tile_k1") or _slice(keys, min(32, room // cols))
    # 16 bytes of an operand for each lane, which on gfx950 is its double-K instruction.
    warp_depth = 32 if "mfma" in arch.features and warp == 16 else 16
    return {
        "tile_m0": rows * waves,
        "tile_n0": keys,
        "tile_k0": tile_k0,
        "tile_n1": cols,
        "tile_k1": tile_k1,
        "tile_k0max": min(depth, MAX_HEAD),
        "wave_m0": waves,
        "wave_m1": waves,
        **dict.fromkeys(WARP_SIZES, warp),
        "warp_k0": warp_depth if tile_k0 % warp_depth == 0 else 16,
        "warp_k1": warp_depth if tile_k1 % warp_depth == 0 else 16,
        "pad_d": signature.hdim_q != depth,
        "pad_dv": signature.hdim_v % cols != 0,
    }
