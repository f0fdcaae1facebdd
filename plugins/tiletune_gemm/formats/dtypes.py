"""Element types, as other programs spell them."""

from collections.abc import Iterable

from tiletune.sdk import DTYPE_ALIASES

_SPELLINGS = {
    "h": "fp16",
    "s": "fp32",
    "hip_r_16f": "fp16",
    "hip_r_16bf": "bf16",
    "hip_r_32f": "fp32",
    # fp32 in memory, multiplied with a shorter mantissa.
    "xf32": "tf32",
}
RUNNABLE = ("fp16", "bf16", "fp32")


def dtype_name(spelling: str) -> str:
    """Our name for `bf16_r`, `BFloat16` or `torch.bfloat16`. A type that we lack keeps its own."""
    name = spelling.strip().lower().removeprefix("torch.").removeprefix("dtypes.").removesuffix("_r")
    return _SPELLINGS.get(name) or DTYPE_ALIASES.get(name, name)


def dtype_refusal(names: Iterable[str]) -> str | None:
    """Why matrices of these types cannot be multiplied here, if they cannot."""
    distinct = list(dict.fromkeys(names))
    if lacking := [name for name in distinct if name not in RUNNABLE]:
        return f"GEMM has no {' or '.join(lacking)} kernels; it has {', '.join(RUNNABLE)}."
    if len(distinct) > 1:
        return f"GEMM takes one type for A, B and C, not {' with '.join(distinct)}."
    return None
