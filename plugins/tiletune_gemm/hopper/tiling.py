"""A tile's shape as the products see it, and how such tiles cover a problem."""

from typing import NamedTuple, TypeVar

from tiletune.sdk import ceil_div, resident_clusters
from tiletune_gemm.problem import GemmProblem

T = TypeVar("T")
Cluster = tuple[int, int]

WIDTH_UNIT = 8
# Each width is code of its own, and so time to compile.
_WIDTHS = 8
# What a tile costs whatever its width, in columns: it loads the other operand, and starts and ends.
_TILE_OVERHEAD = 24


class Cover(NamedTuple):
    """A patch is the tiles of one cluster. With a swap, the first `narrow_tiles` along M are 8 under `width`."""

    patches_m: int
    patches_n: int
    patches: int
    rounds: int
    width: int
    narrow_tiles: int

    def strip_rows(self, wanted: int) -> int:
        """Strips are of about equal height, because each reads all of B and a short one would wait for memory."""
        return ceil_div(self.patches_m, max(1, round(self.patches_m / wanted)))


class Tiling(NamedTuple):
    """Products have 64 rows and any width. Their rows run along M, or with `swap_ab` along N."""

    tile_m: int
    tile_n: int
    split_k: int = 1
    swap_ab: bool = False

    def ordered(self, along_m: T, along_n: T) -> tuple[T, T]:
        """What belongs to the products' rows, then what belongs to their columns."""
        return (along_n, along_m) if self.swap_ab else (along_m, along_n)

    @property
    def rows(self) -> int:
        return self.tile_n if self.swap_ab else self.tile_m

    @property
    def columns(self) -> int:
        return self.tile_m if self.swap_ab else self.tile_n

    @property
    def least_width(self) -> int:
        """Of the products that are compiled in. A narrower tile runs this one, and drops the other columns."""
        return max(self.tile_m - (_WIDTHS - 1) * WIDTH_UNIT, 16) if self.swap_ab else self.tile_n

    def cover(self, problem: GemmProblem, cluster: Cluster, compute_units: int) -> Cover:
        (rows, columns), (tall, wide) = self.ordered(problem.m, problem.n), self.ordered(*cluster)
        stacked, cuts = ceil_div(rows, self.rows * tall), ceil_div(columns, self.columns * wide)
        bands, resident = problem.batch * stacked, resident_clusters(compute_units, tall * wide * self.split_k)
        width, narrow_tiles = self.columns, 0
        if self.swap_ab:
            units = ceil_div(columns, WIDTH_UNIT)
            cuts = self._fullest(columns / wide, cuts, bands, resident)
            width = ceil_div(units, cuts * wide) * WIDTH_UNIT
            narrow_tiles = cuts * wide * width // WIDTH_UNIT - units
        patches = bands * cuts
        return Cover(*self.ordered(stacked, cuts), patches, ceil_div(patches, resident), width, narrow_tiles)

    def _fullest(self, columns: float, fewest: int, bands: int, resident: int) -> int:
        """Into how many patches to cut each band: all that the fewest rounds hold, unless more fill them better."""
        most, rounds = max(fewest, int(columns / self.least_width)), ceil_div(bands * fewest, resident)
        options = (min((rounds + more) * resident // bands, most) for more in range(3))
        return min(options, key=lambda cuts: ceil_div(bands * cuts, resident) * (columns / cuts + _TILE_OVERHEAD))
