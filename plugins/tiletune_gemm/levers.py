"""The levers that every GEMM pipeline has."""

from tiletune.sdk import Config, Lever

PORTABLE = ("mem", "compv3", "compv4")
HOPPER = ("hopper",)


def _tile(default: int, help: str, values: tuple[int, ...]) -> Lever[int]:
    return Lever(default, help, values=values, maximum=2**16, group="Block tile")


class CommonLevers(Config):
    pipeline = Lever(
        "compv4", "How tiles travel from memory to the matrix units.", values=PORTABLE + HOPPER, group="Pipeline"
    )
    tile_m = _tile(128, "Rows of C that one block computes.", (16, 32, 64, 128, 192, 256))
    tile_n = _tile(128, "Columns of C that one block computes.", (16, 32, 64, 128, 192, 256))
    tile_k = _tile(32, "Depth of the slices of A and B in one step.", (16, 32, 64, 128))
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
