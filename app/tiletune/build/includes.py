"""The files that a source reads, and a hash of their content."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from tiletune.errors import BuildError

# Conditional includes are all followed: a needless rebuild is cheap, a stale kernel is not.
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]', re.MULTILINE)


def read_closure(roots: Sequence[Path], search: Sequence[Path]) -> dict[Path, bytes]:
    """`roots` and every header that they reach through `search`, in a stable order."""
    files: dict[Path, bytes] = {}
    pending = list(roots)
    for path in pending:
        try:
            files[path] = path.read_bytes()
        except OSError as error:
            raise BuildError(f"Could not read {path}: {error.strerror}.") from error
        for name in _INCLUDE.findall(files[path]):
            candidates = (folder / name.decode(errors="replace") for folder in (path.parent, *search))
            found = next((candidate for candidate in candidates if candidate.is_file()), None)
            if found and (header := found.resolve()) not in pending:
                pending.append(header)
    return files


def content_digest(files: dict[Path, bytes]) -> str:
    """A hash of names and content. Folders are left out, so that it is the same wherever the files are installed."""
    digest = hashlib.sha256()
    for path, content in files.items():
        digest.update(f"{path.name}:{len(content)}:".encode() + content)
    return digest.hexdigest()
