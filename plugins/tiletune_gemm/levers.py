"""The levers that every GEMM pipeline has."""

from tiletune.sdk import Config, Lever

PORTABLE = ("mem", "compv3", "compv4")
HOPPER = ("hopper",)


class CommonLevers(Config):
    pipeline = Lever(
        "compv4", "How tiles travel from memory to the matrix units.", values=PORTABLE + HOPPER, group="Pipeline"
    )
    tile_m = Lever(128, "Rows of C that one block computes.", values=(16, 32, 64, 128, 192, 256), group="Block tile")
    tile_n = Lever(128, "Columns of C that one block computes.", values=(16, 32, 64, 128, 192, 256), group="Block tile")
    tile_k = Lever(32, "Depth of the slices of A and B in one step.", values=(16, 32, 64, 128), group="Block tile")
    split_k = Lever(
        1,
        "Blocks that share one tile's sum, for problems with few tiles.",
        values=(1, 2, 4, 8),
        maximum=64,
        group="Pipeline",
    )

    def label(self) -> str:
        split = f" /{self.split_k}" if self.split_k > 1 else ""
        return f"{self.pipeline} {self.tile_m}x{self.tile_n}x{self.tile_k}{split}"
