"""The pipelines that run on every architecture, from one source on the tile library."""

from tiletune_gemm.portable.family import Portable
from tiletune_gemm.portable.levers import PortableLevers

__all__ = ["Portable", "PortableLevers"]
