"""`tiletune worker`: a session over this process's standard streams."""

import os
import queue
import select
import signal
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import BinaryIO

import msgspec

import tiletune
from tiletune.errors import InputError
from tiletune.measure.messages import take_frame
from tiletune.remote.protocol import GREETING, PING_S, Done, Ping, Reply, decode_request, framed
from tiletune.remote.session import Session

# A link can die without a word, and the worker must not hold its GPU for ever.
SILENCE_S = 12 * PING_S


def serve() -> None:
    """Returns when the coordinator hangs up or falls silent."""
    if sys.stdin.isatty():
        raise InputError(
            "`tiletune worker` is started by Tiletune on another machine: see `tiletune remote add --help`."
        )
    requests, replies = _take_standard_streams()
    for ending in signal.SIGHUP, signal.SIGTERM:
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    outbox.put(b"\n" + GREETING + tiletune.__version__.encode() + b"\n")
    threading.Thread(target=_write, args=(outbox, replies), daemon=True).start()

    def reply(number: int, future: Future[Reply]) -> None:
        if not future.cancelled():
            outbox.put(framed(number, future.result()))

    session, received = Session(), bytearray()
    try:
        while select.select([requests], [], [], SILENCE_S)[0] and (data := os.read(requests, 2**16)):
            received += data
            while (frame := take_frame(received)) is not None:
                number, request = decode_request(frame)
                if isinstance(request, Ping):
                    outbox.put(framed(number, Done()))
                else:
                    session.submit(request).add_done_callback(partial(reply, number))
    except msgspec.DecodeError as error:
        raise InputError(f"The worker got a message that it cannot read: {error}.") from error
    finally:
        session.close()


def _take_standard_streams() -> tuple[int, BinaryIO]:
    """From here on, what a plugin or a compiler prints goes to standard error, and it reads nothing."""
    sys.stdout.flush()
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return requests, os.fdopen(replies, "wb")


def _write(outbox: queue.SimpleQueue[bytes], replies: BinaryIO) -> None:
    with suppress(OSError):
        while True:
            replies.write(outbox.get())
            replies.flush()
