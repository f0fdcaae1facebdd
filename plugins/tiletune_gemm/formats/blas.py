"""A BLAS call as one of our problems.

BLAS is column-major. Read as row-major, the same memory holds C^T = B^T A^T: so its N is our m, its M our n,
its B our A and its A our B. A transposed operand is a column-major one.
"""

from collections.abc import Callable, Mapping
from typing import TypeVar

from tiletune.sdk import cells, interchange
from tiletune_gemm.formats.dtypes import dtype_name, dtype_refusal

T = TypeVar("T")

NOTE = "BLAS is column-major, so the file's M is n here, and its N is m."

_MAJOR = {"n": "r", "t": "c", "c": "c"}
_OFF = ("", "0", "0.0", "false", "none", "no")
_EXTRAS = {
    "biasvector": "bias",
    "activationtype": "the activation",
    "scalea": "scaling",
    "scaleb": "scaling",
    "scalec": "scaling",
    "scaled": "scaling",
    "scalealphavector": "scaling",
    "usee": "the auxiliary output",
    "gradient": "the gradient epilogue",
    "swizzlea": "swizzled operands",
    "swizzleb": "swizzled operands",
}


def blas_call(place: int | str, arguments: Mapping[str, str]) -> interchange.Shape | interchange.Skip:
    """`arguments` has hipBLASLt's names, as `cells.plain_name` spells them. A ValueError says which one is broken."""

    def value(name: str, convert: Callable[[str], T], default: T | None = None) -> T:
        if name not in arguments:
            if default is None:
                raise ValueError(f"{name} is missing")
            return default
        try:
            return convert(arguments[name])
        except ValueError as error:
            raise ValueError(f"{name} {error}") from None

    def size(name: str, default: int | None = None) -> int:
        return value(name, cells.whole_number, default)

    if "matmul" not in (function := arguments.get("function", "matmul").lower()) and "gemm" not in function:
        return interchange.Skip(place, f"{cells.quoted(function)} is not a GEMM.")
    if arguments.get("groupedgemm", "").lower() not in _OFF:
        return interchange.Skip(place, "A grouped GEMM cannot be run.")
    m, n, k, batch = size("m"), size("n"), size("k"), size("batchcount", 1)
    a_major, b_major = value("transa", _major, "r"), value("transb", _major, "r")
    usual = arguments.get("precision") or arguments.get("atype") or arguments.get("dtype", "fp16")
    types = [dtype_name(arguments.get(name, usual)) for name in ("atype", "btype", "ctype", "dtype")]
    if reason := dtype_refusal(types):
        return interchange.Skip(place, reason)

    dropped = [what for name, what in _EXTRAS.items() if arguments.get(name, "").lower() not in _OFF]
    dropped += [name for name, plain in (("alpha", 1.0), ("beta", 0.0)) if value(name, _real, plain) != plain]
    if "xf32" in arguments.get("computetype", "").lower():
        dropped.append("TF32 arithmetic")
    rows = {"a": m if a_major == "r" else k, "b": k if b_major == "r" else n, "c": m, "d": m}
    elements = {"a": m * k, "b": k * n, "c": m * n, "d": m * n}
    # An argument of 0 asks for the dense value.
    gaps = [f"ld{name}" for name in rows if size(f"ld{name}", 0) not in (0, rows[name])]
    gaps += [f"stride_{name}" for name in rows if batch > 1 and size(f"stride{name}", 0) not in (0, elements[name])]
    if gaps:
        dropped.append(f"the strides ({', '.join(gaps)})")
    layout = f"{b_major}{a_major}r"
    return interchange.Shape(
        place,
        {"m": n, "n": m, "k": k, "batch": batch, "dtype": types[0], "layout": layout},
        size("callcount", 1),
        tuple(dict.fromkeys(dropped)),
    )


def _major(transpose: str) -> str:
    if transpose.lower() not in _MAJOR:
        raise ValueError(f"must be N or T, not {cells.quoted(transpose)}")
    return _MAJOR[transpose.lower()]


def _real(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"must be a number, not {cells.quoted(text)}") from None
