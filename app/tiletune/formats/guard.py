"""Keeps a fault in a plugin's file format from passing for one of Tiletune's own."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from tiletune.errors import InputError, TiletuneError


class FormatFault(InputError):
    """A reader or writer raised something other than a refusal."""


@contextmanager
def guarded(name: str, origin: str) -> Iterator[None]:
    try:
        yield
    except TiletuneError:
        raise
    except Exception as error:
        message = f"{origin}: the format {name!r} failed with {type(error).__name__}: {error}"
        raise FormatFault(message, traceback.format_exc()) from error
