"""Builds on disk, keyed by content. An entry is published by a rename, so instances share the cache with no lock."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from tiletune.build.toolchain import Compiled
from tiletune.model.codec import from_json, to_json
from tiletune.model.kernel import Resources
from tiletune.paths import cache_dir, replacing


class Binary(msgspec.Struct, frozen=True):
    """A built kernel. `seconds` is how long its compile took, whenever that was."""

    path: Path
    sha256: str
    symbols: dict[str, str]
    resources: Resources
    log: str
    seconds: float


class BuildCache:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or cache_dir() / "builds"

    def get(self, key: str) -> Binary | None:
        """The entry, unless it is missing or damaged."""
        try:
            record = from_json((self.folder / f"{key}.json").read_bytes(), Binary)
            path = self.folder / record.path.name
            if hashlib.sha256(path.read_bytes()).hexdigest() != record.sha256:
                return None
        except (OSError, ValueError):
            return None
        with suppress(OSError):
            os.utime(path)
        return msgspec.structs.replace(record, path=path)

    def put(self, key: str, suffix: str, compiled: Compiled, seconds: float) -> Binary:
        path = self.folder / f"{key}{suffix}"
        checksum = hashlib.sha256(compiled.binary).hexdigest()
        record = Binary(path, checksum, compiled.symbols, compiled.resources, compiled.log, seconds)
        for target, content in (path, compiled.binary), (self.folder / f"{key}.json", to_json(record)):
            with replacing(target, durable=False) as file:
                file.write(content)
        return record
