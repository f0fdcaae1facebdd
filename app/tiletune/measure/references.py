"""A problem's test inputs and right answers, kept on disk in the layout that the device needs."""

import os
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from tiletune.build.cache import note_written, size_limit
from tiletune.errors import PLUGIN_ERRORS, InputError, StorageError
from tiletune.measure.faults import MissingFileError, RefusedError, explain, log_of
from tiletune.measure.first_config import first_config_answers
from tiletune.measure.identity import inputs_digest
from tiletune.measure.messages import Prepare
from tiletune.model.codec import digest
from tiletune.model.inputs import Inputs, converted
from tiletune.model.operator import SECOND_CASE, TIMED_CASE, AnyOperator, Expected, FirstConfig
from tiletune.model.tensor import DTYPES, Array, Tensor
from tiletune.model.values import Problem, Values
from tiletune.paths import cache_dir, replacing

# A file is this prefix (the length and CRC of the contents), the contents, and then each part's bytes.
_PREFIX = struct.Struct("<II")
_CHUNK_BYTES = 8 << 20

Kind = Literal["input", "answer", "scales"]
# The scale of an element that the kernel must leave as it is.
UNWRITTEN = -1


class Part(msgspec.Struct, frozen=True):
    """An input's values, an output's right answer, or its error scales."""

    tensor: str
    kind: Kind
    nbytes: int
    checksums: list[int]


def case_names(operator: AnyOperator, problem: Problem) -> list[str]:
    """The timed case first, and the second next."""
    return list(dict.fromkeys([TIMED_CASE, SECOND_CASE, *operator.hard_cases(problem)]))


def case_files(operator: AnyOperator, python_digest: str, problem: Values) -> dict[str, Path]:
    """Where each case is kept, the timed one first."""
    return {
        case: cache_dir() / "references" / digest(operator.name, problem, case, python_digest, inputs_digest())[:32]
        for case in case_names(operator, operator.problem_type(problem))
    }


def exact_type(tensor: Tensor) -> np.dtype[np.generic]:
    """The type in which the reference gets an input, and in which an output's right answer is kept."""
    dtype = DTYPES[tensor.dtype]
    return np.dtype(np.float32) if dtype.floating and dtype.size < 4 else dtype.numpy


def host_bytes(tensors: Mapping[str, Tensor]) -> int:
    """The least memory in which a case can be prepared."""
    return sum(tensor.nbytes + tensor.elements * exact_type(tensor).itemsize for tensor in tensors.values())


def prepare(operator: AnyOperator, request: Prepare) -> None:
    for case, path in request.cases.items():
        if path.is_file():
            continue
        try:
            written = _write(path, _compute(operator, request.problem, case))
        except StorageError:
            raise
        except MemoryError as error:
            raise RefusedError(
                "unsupported", f"This machine has too little memory for the reference. {error}"
            ) from None
        except PLUGIN_ERRORS as error:
            message = f"{operator.name} could not make its {case} inputs and their reference. {explain(error)}"
            raise RefusedError("crashed", message, log_of(error)) from error
        in_use = [*request.cases.values(), *request.in_use]
        note_written(path.parent, size_limit().references, written, keep=in_use)


def _in_memory_order(name: str, tensor: Tensor, array: Array) -> Array:
    if array.shape != tensor.shape:
        raise InputError(f"The array for {name} has shape {array.shape}, but the tensor has {tensor.shape}.")
    if sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.strides, strict=True)) >= tensor.elements:
        raise InputError(f"tensors() must be dense, but {name} has shape {tensor.shape} and strides {tensor.strides}.")
    return array.transpose(tensor.order)


def _scales(tensor: Tensor, scale: Array | float, written: Array | None) -> Array:
    """One scale for each run of elements that share it."""
    scale = np.asarray(scale, np.float32)
    counted = scale if written is None else np.where(written, scale, np.float32(0))
    if not np.isfinite(counted).all() or (counted < 0).any():
        raise InputError("An error scale must be finite and not negative, or it would not test anything.")
    marked = scale if written is None else np.where(written, scale, np.float32(UNWRITTEN))
    scales = np.broadcast_to(marked, tensor.shape).transpose(tensor.order)
    while scales.ndim and (scales.strides[-1] == 0 or scales.shape[-1] == 1):
        scales = scales[..., 0]
    return np.ascontiguousarray(scales)


def _rounded(array: Array, tensor: Tensor) -> Array:
    dtype = DTYPES[tensor.dtype]
    if dtype.floating and dtype.size == 1 and array.dtype != dtype.numpy:
        # These types have no infinity, so a value past their range would become NaN.
        largest = np.nanmax(np.arange(256, dtype=np.uint8).view(dtype.numpy).astype(np.float32))
        array = np.clip(array, -largest, largest)
    return converted(array, dtype.numpy).reshape(array.shape)


def drawn_inputs(operator: AnyOperator, problem: Problem, case: str) -> tuple[dict[str, Array], dict[str, Array]]:
    """A case's inputs as the kernel gets them, in the order of memory, and as the reference does."""
    draw = Inputs(zlib.crc32(case.encode()))
    drawn = dict(operator.inputs(problem, case if case in operator.hard_cases(problem) else TIMED_CASE, draw))
    stored, widened = {}, {}
    for name, tensor in operator.tensors(problem).items():
        if tensor.input:
            array = np.asarray(drawn.pop(name)) if name in drawn else draw.like(tensor)
            stored[name] = _rounded(_in_memory_order(name, tensor, array), tensor)
            exact = converted(stored[name], exact_type(tensor)).reshape(stored[name].shape)
            widened[name] = exact.transpose(np.argsort(tensor.order))
            # It may be the very array that the kernel will get.
            widened[name].flags.writeable = False
    return stored, widened


def answers(operator: AnyOperator, problem: Problem, case: str, inputs: Mapping[str, Array]) -> Mapping[str, Expected]:
    if isinstance(stand_in := operator.reference, FirstConfig):
        return first_config_answers(operator, problem, inputs, stand_in.device)
    return operator.reference(problem, inputs, **(operator.varied_options(problem) if case == SECOND_CASE else {}))


def _written(name: str, expected: Expected, before: Array | None) -> Array | None:
    """A NaN that an in-place tensor already held counts as left alone. Any other would fail every kernel."""
    missing = np.isnan(expected.values)
    written = None if expected.written is None else np.asarray(expected.written, np.bool_)
    if before is not None and missing.any():
        written = ~(missing & np.isnan(before)) & (True if written is None else written)
    if (missing if written is None else missing & written).any():
        raise InputError(
            f"The reference gives NaN in {name}. If it needs inputs in some range, draw them in `inputs`. "
            "Where nothing is to be written, say so with `written`."
        )
    return written


def _compute(operator: AnyOperator, values: Values, case: str) -> dict[tuple[str, Kind], Array]:
    problem = operator.problem_type(values)
    outputs = {name: tensor for name, tensor in operator.tensors(problem).items() if tensor.output}
    if not outputs:
        raise InputError("None of its tensors is an output, so there is nothing to verify.")
    stored, widened = drawn_inputs(operator, problem, case)
    arrays: dict[tuple[str, Kind], Array] = {(name, "input"): array for name, array in stored.items()}
    expected = answers(operator, problem, case, widened)
    for name, tensor in outputs.items():
        answer = _in_memory_order(name, tensor, np.asarray(expected[name].values))
        written = _written(name, expected[name], widened.get(name))
        arrays[name, "answer"] = converted(answer, exact_type(tensor))
        arrays[name, "scales"] = _scales(tensor, expected[name].scale, written)
    return arrays


def _chunks(array: Array) -> Iterator[Array]:
    raw = array.reshape(-1).view(np.uint8)
    return (raw[start : start + _CHUNK_BYTES] for start in range(0, raw.size, _CHUNK_BYTES))


def _checksum(chunk: Array) -> int:
    """A plain sum finds lost blocks and flipped bits, and unlike a hash it keeps up with the disk's cache."""
    whole = chunk.size // 8 * 8
    return int(chunk[:whole].view(np.uint64).sum()) ^ zlib.crc32(chunk[whole:].tobytes())


def _write(path: Path, arrays: Mapping[tuple[str, Kind], Array]) -> int:
    parts = [Part(*key, array.nbytes, list(map(_checksum, _chunks(array)))) for key, array in arrays.items()]
    contents = msgspec.msgpack.encode(parts)
    with replacing(path, durable=False) as file:
        file.write(_PREFIX.pack(len(contents), zlib.crc32(contents)) + contents)
        for array in arrays.values():
            file.write(array.reshape(-1).view(np.uint8).data)
        return file.tell()


def read(path: Path, deliver: Callable[[Part, int, Array], None]) -> None:
    """Hands over each part, a chunk at a time, with the chunk's offset. A damaged file is removed."""
    buffer = np.empty(_CHUNK_BYTES, np.uint8)
    try:
        with path.open("rb") as file:
            length, crc = _PREFIX.unpack(file.read(_PREFIX.size))
            if zlib.crc32(contents := file.read(min(length, _CHUNK_BYTES))) != crc:
                raise ValueError("damaged contents")
            for part in msgspec.msgpack.decode(contents, type=list[Part]):
                for offset, checksum in zip(range(0, part.nbytes, _CHUNK_BYTES), part.checksums, strict=True):
                    chunk = buffer[: part.nbytes - offset]
                    if file.readinto(chunk.data) != chunk.size or _checksum(chunk) != checksum:
                        raise ValueError("damaged values")
                    deliver(part, offset, chunk)
    except (OSError, ValueError, struct.error, msgspec.DecodeError) as error:
        with suppress(OSError):
            path.unlink()
        raise MissingFileError(path) from error
    with suppress(OSError):
        os.utime(path)
