"""Which plugins the user has switched off."""

from pathlib import Path
from typing import Literal

import msgspec

from tiletune.errors import InputError
from tiletune.paths import config_dir, write_atomically


class _Switches(msgspec.Struct):
    version: Literal[1]
    off: list[str]


def switches_path() -> Path:
    return config_dir() / "plugins.json"


def switched_off() -> set[str]:
    path = switches_path()
    try:
        return set(msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_Switches).off)
    except (FileNotFoundError, NotADirectoryError):
        return set()
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Could not read {path}: {error}. Mend or delete it.") from None


def set_enabled(name: str, enabled: bool) -> None:
    """It holds from the next `Catalog.load`."""
    off = switched_off() - {name} if enabled else switched_off() | {name}
    write_atomically(switches_path(), msgspec.json.encode(_Switches(1, sorted(off))))
