"""What a GPU and the simulator have in common. Failures raise DeviceError."""

import ctypes
from collections.abc import Callable
from typing import Any, Protocol

from tiletune.build.cache import Binary
from tiletune.errors import DeviceError
from tiletune.model.hardware import DeviceInfo
from tiletune.model.launch import Dim3, Launch
from tiletune.model.tensor import Array, Tensor

# Starts a prepared launch on the stream with this handle.
Enqueue = Callable[[int], None]


class Module(Protocol):
    def prepare(self, launch: Launch) -> Enqueue:
        """Packs the arguments once, so that each launch costs one call to the driver."""

    def unload(self) -> None: ...


class Graph(Protocol):
    def replay(self) -> None:
        """Starts the recorded launches on the device's stream."""

    def close(self) -> None: ...


class Device(Protocol):
    """Every operation is ordered on `stream`. `upload`, `download` and `time_us` wait for it."""

    info: DeviceInfo
    stream: int

    def make_current(self) -> None:
        """Lets the calling thread use this device."""

    def allocate(self, nbytes: int) -> int:
        """The address of new memory, a multiple of 256."""

    def free(self, address: int) -> None: ...

    def free_bytes(self) -> int: ...

    def upload(self, address: int, array: Array) -> None: ...

    def download(self, address: int, array: Array) -> None: ...

    def copy(self, destination: int, source: int, nbytes: int) -> None: ...

    def fill(self, address: int, byte: int, nbytes: int) -> None: ...

    def synchronize(self) -> None: ...

    def load(self, binary: Binary) -> Module: ...

    def record(self, enqueue: Callable[[], None]) -> Graph:
        """A graph of the launches that `enqueue` starts on `stream`. They do not run until it is replayed."""

    def time_us(self, enqueue: Callable[[], None]) -> float:
        """The device's time for what `enqueue` starts."""


def xyz(dims: Dim3) -> tuple[int, int, int]:
    x, y, z = (*dims, 1, 1)[:3]
    return x, y, z


def ctypes_argument(argument: Any) -> Any:
    """A launch's argument as the ctypes value that the kernel receives."""
    if isinstance(argument, Tensor):
        return ctypes.c_void_p(argument.address)
    try:
        ctypes.sizeof(argument)
    except TypeError:
        raise DeviceError(f"A kernel argument must be a ctypes value or a Tensor, not {argument!r}.") from None
    return argument
