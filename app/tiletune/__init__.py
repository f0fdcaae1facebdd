"""Tiletune finds the fastest correct GPU kernel for each shape of a workload."""

from tiletune.errors import TiletuneError

__version__ = "0.1.0"
__all__ = ["TiletuneError", "__version__"]
