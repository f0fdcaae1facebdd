"""The conformance suite as a pytest helper."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tiletune.plugins import Catalog
from tiletune.plugins.discovery import PATH_VARIABLE


@contextmanager
def plugin_on_path(plugin: Path | None) -> Iterator[None]:
    """Lets catalogs, ours and the workers', find a plugin that is not installed."""
    before = os.environ.get(PATH_VARIABLE)
    if plugin is not None:
        os.environ[PATH_VARIABLE] = os.pathsep.join(filter(None, [str(plugin.resolve()), before]))
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(PATH_VARIABLE, None)
        else:
            os.environ[PATH_VARIABLE] = before


def assert_conforms(
    operator: str, plugin: Path | None = None, *, device: str | None = None, archs: Sequence[str] = ()
) -> None:
    """Fails as `tiletune plugin check` does. `plugin` is the file or folder to test, installed or not."""
    __tracebackhide__ = True
    from tiletune.authoring.conformance import check_operator

    with plugin_on_path(plugin):
        results = check_operator(operator, Catalog.load(), device=device, archs=archs)
    if failures := [f"{result.name}: {result.detail}" for result in results if not result.passed]:
        raise AssertionError("\n".join([f"{operator} does not conform.", *failures]))
