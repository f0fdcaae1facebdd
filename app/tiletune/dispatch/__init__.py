"""Calling kernels from a user's program, in its own process."""

from tiletune.dispatch.callables import Dispatcher, kernel, load_registry

__all__ = ["Dispatcher", "kernel", "load_registry"]
