"""Devices of other machines: `tiletune worker` serves one, over SSH or in a Ray actor."""
