"""What a worker prints, sorted by the config that it was working on. It marks each change in the output itself,
because its messages travel by another pipe and are read at other times."""

import os
import re
from contextlib import suppress

from tiletune.measure.messages import NOBODY

_KEPT_BYTES = 16_384
_MARK = re.compile(rb"\0config (-?\d{1,9})\0")


def mark_output(index: int) -> None:
    """In the worker: what it prints from now on belongs to this config of the job."""
    with suppress(OSError):
        os.write(1, b"\0config %d\0" % index)


class Printed:
    def __init__(self) -> None:
        self._index = NOBODY
        self._texts: dict[int, bytes] = {}

    def add(self, output: bytes) -> None:
        first, *marked = _MARK.split(output)
        self._keep(first)
        for index, text in zip(marked[::2], marked[1::2], strict=True):
            self._index = int(index) if int(index) >= 0 else NOBODY
            self._keep(text)

    def take(self, index: int | None) -> str:
        """The end of what was printed for no config and for this one; with None, for all."""
        owners = list(self._texts) if index is None else [NOBODY, index]
        return b"".join(self._texts.pop(owner, b"") for owner in owners)[-_KEPT_BYTES:].decode(errors="replace").strip()

    def _keep(self, text: bytes) -> None:
        # Moved to the end, so that the latest words are the ones kept when all are taken.
        if text:
            self._texts[self._index] = (self._texts.pop(self._index, b"") + text)[-_KEPT_BYTES:]
