"""What a remote bench and its worker say to each other: plain data, and one reply to each request."""

import struct
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Protocol, TypeVar

import msgspec
from msgspec import Struct

from tiletune.errors import DeviceError, StoppedError
from tiletune.measure.bench import Job
from tiletune.model.codec import decode_hook, encode_hook
from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Measurement

T = TypeVar("T")

# A worker's first line is this and its version. What comes before it is a login's banner.
GREETING = b"tiletune-worker-ready "
PING_S = 5.0
POLL_S = 0.05
# Hundreds of threads may be waiting for replies, and each wakes this often to look for Stop.
_PATIENCE_S = 0.25

_LENGTH = struct.Struct("<I")


class LinkError(DeviceError):
    """The way to a worker is broken, which says nothing about its device."""


class Ping(Struct, tag=True):
    """Shows each end that the other is still there."""


class Survey(Struct, tag=True):
    """List the machine's devices."""


class Open(Struct, tag=True):
    """Serve `device`, or with none the best one, for a study of `operator`."""

    device: str
    operator: str


class Files(Struct, tag=True):
    """HIP sources and headers, by their paths on the coordinator's machine."""

    contents: dict[str, bytes]


class Placement(Struct, frozen=True):
    """Which of the files a config is built from."""

    path: str
    include_dirs: tuple[str, ...]


class _AboutJob(Struct, tag=True):
    """`placements` has one for each config of `job` that has a source."""

    job: Job
    placements: list[Placement | None]


class Fingerprint(_AboutJob):
    pass


class LookAhead(_AboutJob):
    pass


class Measure(_AboutJob):
    pass


class Done(Struct, tag=True):
    pass


class Surveyed(Struct, tag=True):
    devices: tuple[DeviceInfo, ...]
    problems: tuple[str, ...]


class Opened(Struct, tag=True):
    device: DeviceInfo
    cores: int
    python_digest: str


class Results(Struct, tag=True):
    """`seconds` is how long the device was occupied."""

    fingerprints: list[str]
    measurements: list[Measurement] = []
    seconds: float = 0


class Failure(Struct, tag=True):
    message: str
    details: str = ""
    bad_input: bool = False


Request = Ping | Survey | Open | Files | Fingerprint | LookAhead | Measure
Reply = Done | Surveyed | Opened | Results | Failure

encode = msgspec.msgpack.Encoder(enc_hook=encode_hook).encode
decode_request = msgspec.msgpack.Decoder(tuple[int, Request], dec_hook=decode_hook).decode
decode_reply = msgspec.msgpack.Decoder(tuple[int, Reply], dec_hook=decode_hook).decode


def framed(number: int, message: Request | Reply) -> bytes:
    """A reply carries its request's `number`. `measure.messages.take_frame` takes the frame off again."""
    body = encode((number, message))
    return _LENGTH.pack(len(body)) + body


class Link(Protocol):
    """The way to one worker. Any thread may use it."""

    def request(self, message: Request) -> Future[Reply]:
        """Returns at once. The future fails with LinkError if the link breaks or is closed."""

    def close(self) -> None:
        """Makes the worker exit."""


def awaited(future: Future[T], stop: threading.Event) -> T:
    while not stop.is_set():
        with suppress(TimeoutError):
            future.exception(_PATIENCE_S)
        if future.done() and not stop.is_set():
            return future.result()
    raise StoppedError("Stopped.")
