"""Hashes of the code that a result depends on."""

import inspect
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from tiletune.build import builder
from tiletune.build.includes import content_digest
from tiletune.model.codec import digest
from tiletune.model.launch import Source
from tiletune.model.operator import AnyOperator
from tiletune.paths import KERNELS

_CORE = Path(__file__).resolve().parents[1]


def _files_digest(paths: Iterable[Path]) -> str:
    return content_digest({path: path.read_bytes() for path in sorted(set(paths)) if path.is_file()})


def _file_of(thing: object) -> Path | None:
    module = thing if inspect.ismodule(thing) else sys.modules.get(getattr(thing, "__module__", ""))
    name = getattr(module, "__file__", None)
    return Path(name).resolve() if name else None


def _python_files(kind: type) -> Iterator[Path]:
    """The package that defines `kind`; or its lone file, and the files beside it that it imports."""
    file = _file_of(kind)
    if file is None or file.is_relative_to(_CORE) or kind.__module__ in sys.stdlib_module_names:
        return
    package = file
    while (package.parent / "__init__.py").is_file():
        package = package.parent
    if package != file:
        yield from package.rglob("*.py")
        return
    yield file
    imported = map(_file_of, list(vars(sys.modules[kind.__module__]).values()))
    yield from (path for path in imported if path and path.parent == file.parent)


def python_digest(operator: AnyOperator) -> str:
    """A hash of the plugin's Python, which holds its runner and its reference."""
    return _files_digest(path for kind in type(operator).__mro__ for path in _python_files(kind))


def combined(hip_digest: str, plugin_digest: str) -> str:
    return digest(hip_digest, plugin_digest)[:16]


def source_digest(operator: AnyOperator, source: Source) -> str:
    """What `Provenance.source_digest` holds for a kernel built from `source` today."""
    return combined(builder.source_digest(source), python_digest(operator))


@cache
def inputs_digest() -> str:
    """A hash of the core's part in making inputs and references."""
    return _files_digest(_CORE / name for name in ("model/inputs.py", "model/operator.py", "measure/references.py"))


@cache
def method_digest() -> str:
    """A hash of the core's code that verifies and times."""
    code = [*(_CORE / "measure").glob("*.py"), *(KERNELS / "check").iterdir(), _CORE / "model" / "tensor.py"]
    return digest(inputs_digest(), _files_digest(code))
