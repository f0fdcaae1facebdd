"""Values for the levers left out, chosen to suit those given. They never depend on a problem's sizes."""

from functools import lru_cache

from tiletune.sdk import Arch, Values
from tiletune_gemm.portable import footprint, rules
from tiletune_gemm.portable.footprint import FRAGMENT
from tiletune_gemm.portable.levers import PortableLevers

_WAVE_COUNTS = (1, 2, 3, 4, 6, 8)
_TILES = ((128, 128), (128, 64), (64, 64), (64, 32), (32, 32))


def _uses_fma(arch: Arch, dtype: str) -> bool:
    return dtype == "fp32" and "mfma_fp32" not in arch.features


def _multiple_near(size: int, unit: int) -> int:
    return max(unit, size // unit * unit)


def _sums_per_lane(arch: Arch, dtype: str, pipeline: str) -> int:
    """The accumulators that leave a lane room for its operands."""
    fma = _uses_fma(arch, dtype)
    if pipeline == "compv4":
        return 128 if arch.vendor == "nvidia" and not fma else 64
    # The other two hold more in registers, and RDNA3's operands take twice the usual number.
    return 32 if fma or arch.family == "rdna3" else 64


def _waves(arch: Arch, sums: int, known: dict[str, int]) -> tuple[int, int]:
    """Enough waves to hold the sums and to fill four SIMDs, with as square a share of the tile as can be."""
    tile_m, tile_n, wave_k = known["tile_m"], known["tile_n"], known.get("wave_k", 1)

    def counts(axis: str) -> list[int]:
        if f"wave_{axis}" in known:
            return [known[f"wave_{axis}"]]
        warp = known.get(f"warp_{axis}", 32 if known.get("warp_k", 16) % 16 and arch.wave_size == 64 else FRAGMENT)
        return [count for count in _WAVE_COUNTS if known[f"tile_{axis}"] % (count * warp) == 0] or [1]

    def cost(pair: tuple[int, int]) -> tuple[float, ...]:
        lanes, waves = pair[0] * pair[1] * arch.wave_size, pair[0] * pair[1] * wave_k
        too_many = lanes * wave_k > arch.max_threads
        return too_many, max(tile_m * tile_n / lanes, sums), abs(waves - 4), tile_m / pair[0] + tile_n / pair[1]

    return min(((m, n) for m in counts("m") for n in counts("n")), key=cost)


def _around(arch: Arch, dtype: str, given: Values, tile: tuple[int, int]) -> PortableLevers:
    """`given`, completed with a tile as near to `tile` as its waves allow."""
    pipeline = str(given["pipeline"])
    known = {name: value for name, value in given.items() if isinstance(value, int)}
    mfma = "mfma" in arch.features

    for axis, size in zip("mn", tile, strict=True):
        unit = known.get(f"wave_{axis}", 1) * known.get(f"warp_{axis}", 32)
        known.setdefault(f"tile_{axis}", _multiple_near(size, unit))
    known["wave_m"], known["wave_n"] = _waves(arch, _sums_per_lane(arch, dtype, pipeline), known)
    for axis in "mn":
        known.setdefault(f"warp_{axis}", FRAGMENT if known[f"tile_{axis}"] % (32 * known[f"wave_{axis}"]) else 32)

    wave_k = known.setdefault("wave_k", 1)
    least = footprint.least_depth(arch, dtype, known["warp_m"], known["warp_n"])
    # Twice MFMA's least depth makes 16-byte reads of 16-bit elements, and is gfx950's own.
    warp_k = 2 * least if mfma and dtype != "fp32" else least
    if "tile_k" not in known:
        # FMA's operands are large. compv3 holds a whole step of them in registers, and NVIDIA's compiler tries to.
        shallow = _uses_fma(arch, dtype) and (pipeline == "compv3" or arch.vendor == "nvidia")
        depth = 8 if shallow else 16 if dtype == "fp32" else 32
        if footprint.buffer_bytes(dtype, pipeline, known["tile_m"], known["tile_n"], depth) > arch.shared_bytes:
            depth, warp_k = depth // 2, least
        known["tile_k"] = _multiple_near(depth, wave_k * known.get("warp_k", warp_k))
    known.setdefault("warp_k", least if known["tile_k"] % (wave_k * warp_k) else warp_k)

    pattern = known["wave_m"] * known["warp_m"] * known["wave_n"] * known["warp_n"]
    usual = {name: lever.default for name, lever in PortableLevers.fields.items()}
    epilogue = "cshuffle" if 4 * pattern <= arch.shared_bytes else "direct"
    return PortableLevers({**usual, **known, "epilogue": epilogue, **given})


@lru_cache(maxsize=4096)
def defaults(arch: Arch, dtype: str, given: Values) -> PortableLevers:
    """The largest usual tile that makes `given` valid. If none does, the largest."""
    tiles = _TILES[1:] if _uses_fma(arch, dtype) else _TILES
    configs = (_around(arch, dtype, given, tile) for tile in tiles)
    valid = next((config for config in configs if not rules.violations(arch, dtype, config)), None)
    return valid or _around(arch, dtype, given, tiles[0])
