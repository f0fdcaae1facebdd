"""The levers that the FMHA pipelines share."""

from tiletune.sdk import Config, Lever

BLOCK_PIPELINES = ("qr", "qr_async")
WAVE_PIPELINES = ("singlewave", "pipelined", "blockn")
HOPPER = ("hopper",)

_TILED = {"pipeline": BLOCK_PIPELINES + HOPPER}


class CommonLevers(Config):
    pipeline = Lever(
        "qr",
        "How Q, K and V travel to the matrix units.",
        values=BLOCK_PIPELINES + WAVE_PIPELINES + HOPPER,
        group="Pipeline",
    )
    tile_m0 = Lever(128, "Query rows of one block.", values=(16, 32, 64, 128, 256), group="Block tile", when=_TILED)
    tile_n0 = Lever(64, "Keys under one softmax update.", values=(32, 64, 128), group="Block tile", when=_TILED)

    def label(self) -> str:
        return f"{self.pipeline} {self.tile_m0}x{self.tile_n0}" if "tile_m0" in self else self.pipeline
