"""Calls on numpy arrays, which are copied to the device and back."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from itertools import islice, product
from typing import Any

import numpy as np

from tiletune.device.base import Device
from tiletune.dispatch.plans import Plan, Planner, hashable_options, refuse_count
from tiletune.dispatch.runtime import runtime_for
from tiletune.errors import DeviceError, InputError
from tiletune.model.hardware import DeviceInfo
from tiletune.model.tensor import DTYPES, Array, Tensor

_PLANS = 1024
_LAYOUTS_TRIED = 16
# numpy and ml_dtypes name these types as PyTorch does.
_NAMES = {dtype.torch_name: name for name, dtype in DTYPES.items()}


def _array(given: object) -> Array:
    if not isinstance(given, np.ndarray):
        raise InputError(f"With numpy arrays every argument must be one, but one is a {type(given).__name__}.")
    if given.dtype.name not in _NAMES or not given.dtype.isnative:
        raise InputError(f"Kernels take {', '.join(_NAMES)}, not {given.dtype}. Convert it with astype().")
    if isinstance(given, np.ma.MaskedArray):
        raise InputError("Kernels cannot honour the mask of a masked array. Pass its filled() copy.")
    return np.asarray(given)


def _without_gaps(array: Array) -> Array:
    return array if array.flags.c_contiguous or array.flags.f_contiguous else array.copy(order="K")


def _by_rows_and_by_columns(array: Array) -> list[Array]:
    by_rows = array.copy(order="C")
    return [by_rows] if array.ndim < 2 else [by_rows, array.swapaxes(-1, -2).copy(order="C").swapaxes(-1, -2)]


def _described(array: Array) -> Tensor:
    return Tensor(_NAMES[array.dtype.name], array.shape, tuple(stride // array.itemsize for stride in array.strides))


def _check_outs(plan: Plan, outs: Sequence[Array]) -> None:
    refuse_count(plan.operator, len(plan.results), len(outs))
    for result, out in zip(plan.results, outs, strict=True):
        dtype = _NAMES[out.dtype.name]
        if (out.shape, dtype) != (result.shape, result.dtype):
            raise InputError(f"out must be {result.dtype} of shape {result.shape}, not {dtype} of shape {out.shape}.")
        if not out.flags.writeable:
            raise InputError("out is read-only.")


def _release(device: Device, address: int) -> None:
    # After a fault every call fails, and the first error is the one to report.
    with suppress(DeviceError):
        device.free(address)


def _run(plan: Plan, arrays: Sequence[Array]) -> list[Array]:
    device, workspace = plan.runtime.device, plan.workspace
    sizes = [tensor.nbytes for tensor in (*plan.inputs, *plan.results)]
    with plan.runtime.lock, ExitStack() as cleanup:
        device.make_current()
        addresses = []
        for size in *sizes, workspace.scratch_bytes, workspace.counter_bytes:
            addresses.append(device.allocate(size) if size else 0)
            if size:
                cleanup.callback(_release, device, addresses[-1])
        for address, array in zip(addresses, arrays, strict=False):
            device.upload(address, array.ravel(order="K"))
        if workspace.counter_bytes:
            device.fill(addresses[-1], 0, workspace.counter_bytes)
        for enqueue in plan.prepare(addresses):
            enqueue(device.stream)
        results: list[Array] = []
        for address, result in zip(addresses[len(arrays) :], plan.results, strict=False):
            memory = np.empty(result.nbytes, np.uint8)
            device.download(address, memory)
            strides = [stride * result.element_bytes for stride in result.strides]
            results.append(np.ndarray(result.shape, DTYPES[result.dtype].numpy, memory, strides=strides))
        return results


class ArrayCalls:
    def __init__(self, planner: Planner, device: DeviceInfo) -> None:
        self._device = device
        self._plan = lru_cache(_PLANS)(planner.plan)

    def _planned(self, inputs: Sequence[object], options: Mapping[str, Any]) -> tuple[Plan, list[Array]]:
        """The copies keep the order of their axes in memory, or else take an order that some kernel can read."""
        runtime, settings = runtime_for(self._device), hashable_options(options)
        arrays = [_without_gaps(_array(given)) for given in inputs]
        try:
            return self._plan(runtime, tuple(map(_described, arrays)), (), settings), arrays
        except InputError:
            for copies in islice(product(*map(_by_rows_and_by_columns, arrays)), _LAYOUTS_TRIED):
                with suppress(InputError):
                    return self._plan(runtime, tuple(map(_described, copies)), (), settings), list(copies)
            raise

    def plan(self, inputs: Sequence[object], out: Any, options: Mapping[str, Any]) -> Plan:
        return self._planned(inputs, options)[0]

    def __call__(self, inputs: Sequence[object], out: Any, options: Mapping[str, Any]) -> Any:
        plan, arrays = self._planned(inputs, options)
        if out is None:
            results = _run(plan, arrays)
            return results[0] if len(results) == 1 else tuple(results)
        outs = [_array(given) for given in (out if isinstance(out, tuple) else (out,))]
        _check_outs(plan, outs)
        for target, result in zip(outs, _run(plan, arrays), strict=True):
            target[...] = result
        return out
