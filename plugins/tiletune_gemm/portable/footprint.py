"""What a config takes of the hardware. The kernel asserts that it agrees."""

from dataclasses import dataclass

from tiletune.sdk import DTYPES, Arch
from tiletune_gemm.portable.levers import PortableLevers

FRAGMENT = 16


def least_depth(arch: Arch, dtype: str, warp_m: int, warp_n: int) -> int:
    """The shallowest product that the tile library makes for such a warp tile."""
    if "mfma" in arch.features:
        return 8 if warp_m % 32 == 0 and warp_n % 32 == 0 else 16
    return 4 if dtype == "fp32" else 16


def waves(config: PortableLevers) -> int:
    return config.wave_m * config.wave_n * config.wave_k


def step_bytes(dtype: str, tile_m: int, tile_n: int, tile_k: int) -> int:
    return (tile_m + tile_n) * tile_k * DTYPES[dtype].size


def buffer_bytes(dtype: str, pipeline: str, tile_m: int, tile_n: int, tile_k: int) -> int:
    return (2 if pipeline == "compv4" else 1) * step_bytes(dtype, tile_m, tile_n, tile_k)


@dataclass(frozen=True)
class SharedBytes:
    """The LDS of each phase. They follow one another in the same memory."""

    buffers: int
    gather: int
    shuffle: int

    @property
    def most(self) -> int:
        return max(self.buffers, self.gather, self.shuffle)


def shared_bytes(dtype: str, config: PortableLevers) -> SharedBytes:
    pattern = config.wave_m * config.warp_m * config.wave_n * config.warp_n
    stored = DTYPES["fp32" if config.split_k > 1 else dtype].size
    return SharedBytes(
        buffers=buffer_bytes(dtype, config.pipeline, config.tile_m, config.tile_n, config.tile_k),
        gather=(config.wave_k - 1) * pattern * 4,
        shuffle=pattern * stored if config.epilogue == "cshuffle" else 0,
    )
