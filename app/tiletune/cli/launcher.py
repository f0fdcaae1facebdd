"""`tiletune launcher`: the entry in the desktop's menu of applications."""

import re
import sys
from typing import Annotated

import typer

from tiletune.cli.output import say
from tiletune.errors import InputError, StorageError

_FOLDERS = {".desktop": "applications", ".svg": "icons/hicolor/scalable/apps", ".xml": "metainfo"}


def exec_line(program: str) -> str:
    """A desktop entry escapes twice: once within an argument's quotes, and once as it does any string."""
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", program).replace("\\", "\\\\").replace("%", "%%").replace("\n", "\\n")
    return f'Exec="{quoted}" -P -m tiletune %f'


def launcher(remove: Annotated[bool, typer.Option("--remove", help="Take the entry away again.")] = False) -> None:
    """Add Tiletune to this user's menu of applications, on Linux."""
    import platformdirs

    from tiletune.paths import PACKAGING, write_atomically

    if sys.platform != "linux":
        raise InputError("The launcher is for Linux desktops.")
    for source in sorted((PACKAGING / "linux").iterdir()):
        target = platformdirs.user_data_path() / _FOLDERS[source.suffix] / source.name
        if remove:
            try:
                target.unlink(missing_ok=True)
            except OSError as error:
                raise StorageError(f"Could not remove {target}: {error.strerror}.") from None
        else:
            # A desktop does not have this environment on its path.
            text = source.read_text(encoding="utf-8").replace("Exec=tiletune %f", exec_line(sys.executable))
            write_atomically(target, text.encode())
        say(f"{'Removed' if remove else 'Wrote'} {target}")
