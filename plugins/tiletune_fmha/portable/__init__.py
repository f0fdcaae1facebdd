"""The pipelines that run on every architecture, from one HIP source each."""

from tiletune_fmha.portable.block import BlockFamily
from tiletune_fmha.portable.levers import PortableLevers
from tiletune_fmha.portable.wave import WaveFamily

__all__ = ["BlockFamily", "PortableLevers", "WaveFamily"]
