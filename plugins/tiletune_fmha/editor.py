"""The window's editor for FMHA configs."""

from collections.abc import Sequence

from tiletune.gui.kit import ConfigEditor, Tiling
from tiletune.sdk import Config
from tiletune_fmha.levers import WAVE_PIPELINES

# The one-wave pipelines are written in square tiles of this side.
_WAVE_TILE = 16
# One wgmma instruction computes 64 rows, across the whole width of its tile.
_WGMMA_ROWS = 64


class FmhaEditor(ConfigEditor):
    def tilings(self, config: Config) -> Sequence[Tiling]:
        size = {name: value for name, value in config.items() if isinstance(value, int)}
        if config["pipeline"] in WAVE_PIPELINES:
            rows, keys = (_WAVE_TILE * size.get(name, 1) for name in ("bm_tiles", "bn_tiles"))
            widths = {"S = Q·K": keys, "O += P·V": int(self.problem["hdim_v"])}
            return [Tiling(title, (rows, width), (1, 1), (_WAVE_TILE, _WAVE_TILE)) for title, width in widths.items()]
        if "wave_m0" not in size:
            rows, widths = size["tile_m0"], {"S = Q·K": size["tile_n0"], "O += P·V": int(self.problem["hdim_v"])}
            groups = max(rows // _WGMMA_ROWS, 1), 1
            return [Tiling(name, (rows, n), groups, (_WGMMA_ROWS, n), "warpgroups") for name, n in widths.items()]
        return [
            Tiling(
                title,
                (size["tile_m0"], size[f"tile_n{stage}"]),
                (size[f"wave_m{stage}"], size[f"wave_n{stage}"]),
                (size[f"warp_m{stage}"], size[f"warp_n{stage}"]),
            )
            for stage, title in enumerate(("S = Q·K", "O += P·V"))
        ]
