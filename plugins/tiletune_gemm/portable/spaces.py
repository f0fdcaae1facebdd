"""The presets, and the space that is tuned by default."""

from collections.abc import Iterator

from tiletune.sdk import Arch, Grid, Preset, Scalar, Space, ceil_div
from tiletune_gemm.levers import PORTABLE
from tiletune_gemm.problem import GemmProblem

_WAVES = ((2, 2), (1, 4), (4, 1), (2, 4), (4, 2))
# With fewer tiles than this, a large GPU has compute units to spare for a split sum.
_FEW_TILES = 256
_SHORTEST_SPLIT = 256


def _preset(help: str, pipeline: str, tile: tuple[int, int, int], waves: tuple[int, int, int]) -> Preset:
    config: dict[str, Scalar] = {"pipeline": pipeline}
    for kind, sizes in ("tile", tile), ("wave", waves), ("warp", (32, 32, 16)):
        config |= {f"{kind}_{axis}": size for axis, size in zip("mnk", sizes, strict=True)}
    return Preset(config, help)


PRESETS = {
    "compute": _preset("Large tiles, for problems that fill the GPU.", "compv4", (256, 256, 64), (4, 4, 1)),
    "memory": _preset("Middling tiles, for middling problems.", "compv4", (128, 128, 32), (2, 2, 1)),
    "latency": _preset("One wave a block, for small problems.", "compv3", (64, 64, 32), (1, 1, 1)),
}


def _tiles(size: int, waves: int, shares: tuple[int, ...]) -> list[int]:
    """The tiles that give each wave one of `shares`, less those that `size` would leave more than half empty."""
    return [waves * share for share in shares if waves * share <= min(256, max(2 * size - 1, 64))]


def _grids(arch: Arch, problem: GemmProblem) -> Iterator[Grid]:
    m, n, k, batch = (int(problem.get(name, problem.fields[name].default)) for name in ("m", "n", "k", "batch"))
    mfma = "mfma" in arch.features
    few_tiles = batch * ceil_div(m, 128) * ceil_div(n, 128) < _FEW_TILES
    splits = [split for split in (1, 2, 4, 8) if split == 1 or (few_tiles and k // split >= _SHORTEST_SPLIT)]
    for wave_m, wave_n in _WAVES:
        # Only MFMA has two sizes of instruction to choose from.
        for warp in (32, 16) if mfma else (16,):
            shares: tuple[int, ...] = (32, 64, 128) if warp == 32 else (16, 32, 64)
            if not few_tiles and min(m, n) >= 128:
                shares = tuple(share for share in shares if share > 16)
            tile_m, tile_n = _tiles(m, wave_m, shares), _tiles(n, wave_n, shares)
            if tile_m and tile_n:
                yield Grid.of(
                    pipeline=PORTABLE[::-1],
                    tile_m=tile_m,
                    tile_n=tile_n,
                    tile_k=(16, 32) if problem.dtype == "fp32" else (32, 64),
                    split_k=splits,
                    wave_m=wave_m,
                    wave_n=wave_n,
                    warp_m=warp,
                    warp_n=warp,
                    epilogue=("cshuffle", "direct"),
                )


def default_space(arch: Arch, problem: GemmProblem) -> Space:
    return Space.of(*_grids(arch, problem))
