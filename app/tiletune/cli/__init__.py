"""The command line. Each command imports what it needs when it runs, so that start-up stays quick."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tiletune.errors import InputError, StoppedError, TiletuneError

INTERRUPTED = 130


def _names_a_file(argument: str) -> bool:
    """Anything else is left to be reported as a mistyped command."""
    return not argument.startswith("-") and (os.path.isfile(argument) or "." in argument or os.sep in argument)  # noqa: PTH113


def _dispatch(arguments: list[str]) -> int:
    from tiletune.cli.app import app, command_names
    from tiletune.cli.window import open_window

    if not arguments:
        return open_window(None)
    if len(arguments) == 1 and arguments[0] not in command_names() and _names_a_file(arguments[0]):
        return open_window(Path(arguments[0]))
    try:
        app(arguments, prog_name="tiletune")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0 for done, 1 for a failed result, 2 for bad input, 130 after Ctrl-C."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        return _dispatch(arguments)
    except (KeyboardInterrupt, StoppedError):
        return INTERRUPTED
    except TiletuneError as error:
        from tiletune.cli.output import report_error

        report_error(error, as_json="--json" in arguments)
        return 2 if isinstance(error, InputError) else 1
