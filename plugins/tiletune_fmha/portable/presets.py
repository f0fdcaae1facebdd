"""Composable Kernel's three example kernels, exactly as it defines them, whether or not they fit a device."""

from tiletune.sdk import Preset, Scalar


def _config(
    pipeline: str, head: int, tile_m0: int, tile_n0: int, warp: int, warp_k0: int, pad_lengths: bool
) -> dict[str, Scalar]:
    return {
        "pipeline": pipeline,
        "tile_m0": tile_m0,
        "tile_n0": tile_n0,
        "tile_k0": 32,
        "tile_n1": head,
        "tile_k1": 32,
        "tile_k0max": head,
        "wave_m0": 4,
        "wave_n0": 1,
        "wave_k0": 1,
        "wave_m1": 4,
        "wave_n1": 1,
        "wave_k1": 1,
        "warp_m0": warp,
        "warp_n0": warp,
        "warp_k0": warp_k0,
        "warp_m1": warp,
        "warp_n1": warp,
        "warp_k1": 16,
        "pad_s": pad_lengths,
        "pad_sk": pad_lengths,
        "pad_d": True,
        "pad_dv": True,
        "block_per_cu": -1,
    }


PRESETS = {
    "throughput": Preset(
        _config("qr_async", head=128, tile_m0=128, tile_n0=128, warp=32, warp_k0=16, pad_lengths=True),
        "Large tiles and asynchronous copies, for long sequences.",
        {"hdim_q": 128, "hdim_v": 128},
    ),
    "latency": Preset(
        _config("qr", head=128, tile_m0=64, tile_n0=128, warp=16, warp_k0=32, pad_lengths=False),
        "Fewer queries a block and no checks of the lengths, for short sequences.",
        {"hdim_q": 128, "hdim_v": 128},
    ),
    "head64": Preset(
        _config("qr_async", head=64, tile_m0=128, tile_n0=64, warp=32, warp_k0=16, pad_lengths=True),
        "As throughput, for heads of 64.",
        {"hdim_q": 64, "hdim_v": 64},
    ),
}
