"""A caller's outputs, as the kernel sees them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from tiletune.errors import InputError
from tiletune.model.tensor import Array, Tensor

_OVERLAP_SEARCH_STEPS = 100_000


def reshaped(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """The same view, with axes of size 1 added or dropped. Those take the stride that a dense tensor's would have."""
    real = [stride for size, stride in zip(tensor.shape, tensor.strides, strict=True) if size != 1]
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step if size == 1 else real.pop())
        step = strides[-1] * size
    return replace(tensor, shape=tuple(shape), strides=tuple(reversed(strides)))


def placed_output(name: str, dense: Tensor, shape: Sequence[int], given: Tensor, *, any_strides: bool) -> Tensor:
    """`given`, the caller's `out`, in place of the operator's `dense` output, which callers see with `shape`."""
    if given.shape != tuple(shape) or given.dtype != dense.dtype:
        raise InputError(
            f"out must be {dense.dtype} of shape {tuple(shape)}, not {given.dtype} of shape {given.shape}."
        )
    view = replace(reshaped(given, dense.shape), output=True)
    if view.strides == reshaped(dense, dense.shape).strides:
        return dense.at(given.address)
    if not any_strides:
        raise InputError(f"The kernel writes {name} densely, but out has the strides {given.strides}.")
    reach = 0
    for stride, size in sorted(zip(view.strides, view.shape, strict=True)):
        if size > 1 and stride <= reach:
            raise InputError(f"Elements of out share memory: its strides are {given.strides}.")
        reach += stride * (size - 1)
    return view


def _end(tensor: Tensor) -> int:
    last = sum(stride * (size - 1) for size, stride in zip(tensor.shape, tensor.strides, strict=True))
    return tensor.address + (last + 1) * tensor.element_bytes


def _outline(tensor: Tensor) -> Array:
    """An array at the tensor's addresses, for numpy to reason about. It must never be read."""
    size = tensor.element_bytes
    strides = tuple(stride * size for stride in tensor.strides)
    interface = {"data": (tensor.address, True), "shape": tensor.shape, "strides": strides, "typestr": f"<u{size}"}
    return np.asarray(SimpleNamespace(__array_interface__={**interface, "version": 3}))


def _overlap(first: Tensor, second: Tensor) -> bool:
    if first.address >= _end(second) or second.address >= _end(first):
        return False
    try:
        return bool(np.shares_memory(_outline(first), _outline(second), max_work=_OVERLAP_SEARCH_STEPS))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def refuse_overlap(tensors: Iterable[tuple[str, Tensor]]) -> None:
    """Slices of one buffer are fine, as long as no element that is written belongs to another tensor too."""
    named = list(tensors)
    for name, tensor in named:
        for other_name, other in named if tensor.output else ():
            if other_name != name and _overlap(tensor, other):
                raise InputError(f"out shares memory with {other_name}, which the kernel needs while it writes.")
