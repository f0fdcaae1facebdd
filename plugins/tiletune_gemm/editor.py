"""The window's editor for GEMM configs."""

from collections.abc import Sequence

from tiletune.gui.kit import ConfigEditor, Tiling
from tiletune.sdk import Config

# One wgmma instruction computes 64 rows, across the whole width of its tile; with swap_ab, 64 columns.
_WGMMA_ROWS = 64


class GemmEditor(ConfigEditor):
    def tilings(self, config: Config) -> Sequence[Tiling]:
        size = {name: value for name, value in config.items() if isinstance(value, int)}
        block = size["tile_m"], size["tile_n"]
        title = f"C += A·B, {size['tile_k']} deep a step"
        if "wave_m" in size:
            return [Tiling(title, block, (size["wave_m"], size["wave_n"]), (size["warp_m"], size["warp_n"]))]
        if config.get("swap_ab"):
            return [Tiling(title, block, (1, size["consumers"]), (size["tile_m"], _WGMMA_ROWS), "warpgroups")]
        return [Tiling(title, block, (size["consumers"], 1), (_WGMMA_ROWS, size["tile_n"]), "warpgroups")]
