"""Element types, and tensors as a kernel sees them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Tolerance:
    """An element is right when its error is at most rtol * |reference| + atol * scale."""

    rtol: float
    atol: float


@dataclass(frozen=True)
class DType:
    name: str
    size: int
    torch_name: str
    tolerance: Tolerance = Tolerance(0, 0)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name != "bf16":
            return np.dtype(self.torch_name)
        # Imported late, because it takes longer than all the rest of Tiletune.
        import ml_dtypes

        bfloat16: type[np.generic] = ml_dtypes.bfloat16
        return np.dtype(bfloat16)

    @property
    def floating(self) -> bool:
        return "float" in self.torch_name


# For the 16-bit types, rtol is twice the worst rounding of the output, and atol leaves room for one
# intermediate rounded to the same type, such as attention's probabilities.
DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("fp16", 2, "float16", Tolerance(2**-10, 2**-9)),
        DType("bf16", 2, "bfloat16", Tolerance(2**-7, 2**-6)),
        DType("fp32", 4, "float32", Tolerance(2**-17, 2**-15)),
        DType("int8", 1, "int8"),
        DType("uint8", 1, "uint8"),
        DType("int16", 2, "int16"),
        DType("int32", 4, "int32"),
        DType("uint32", 4, "uint32"),
        DType("int64", 8, "int64"),
    )
}

DTYPE_ALIASES = {
    prefix + alias: name
    for name, aliases in {
        "fp16": ("f16", "float16", "half"),
        "bf16": ("bfloat16",),
        "fp32": ("f32", "float32", "float"),
    }.items()
    for alias in aliases
    for prefix in ("", "torch.")
}


@dataclass(frozen=True)
class Tensor:
    """A strided view of device memory. Strides count elements. `address` is 0 until memory is assigned."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    output: bool = False
    address: int = 0

    @classmethod
    def dense(cls, dtype: str, shape: Sequence[int], *, order: Sequence[int] = (), output: bool = False) -> Self:
        """A tensor with no gaps. `order` lists its axes from slowest to fastest; the default is row-major."""
        strides, step = [0] * len(shape), 1
        for axis in reversed(order or range(len(shape))):
            strides[axis] = step
            step *= shape[axis]
        return cls(dtype, tuple(shape), tuple(strides), output)

    @property
    def element_bytes(self) -> int:
        return DTYPES[self.dtype].size

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.elements * self.element_bytes

    @property
    def order(self) -> tuple[int, ...]:
        """The axes from slowest to fastest."""
        return tuple(sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis]))

    def at(self, address: int) -> Self:
        return replace(self, address=address)

    def transposed(self, *axes: int) -> Self:
        return replace(self, shape=tuple(self.shape[a] for a in axes), strides=tuple(self.strides[a] for a in axes))

    def aligned(self, boundary: int, along: int = -1) -> bool:
        """Whether the axis `along` is contiguous, and every run along it starts on a multiple of `boundary` bytes."""
        along %= max(len(self.shape), 1)
        return self.address % boundary == 0 and all(
            size == 1 or (stride == 1 if axis == along else stride * self.element_bytes % boundary == 0)
            for axis, (size, stride) in enumerate(zip(self.shape, self.strides, strict=True))
        )
