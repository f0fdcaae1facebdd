"""Tables of GEMM problems: people's own, AITER's, and what the BLAS benchmarks print."""

from collections.abc import Iterator

from tiletune.sdk import Scalar, cells, interchange
from tiletune_gemm.formats import blas
from tiletune_gemm.formats.dtypes import dtype_name, dtype_refusal

_SIZES = {name: (f"size_{name}", f"{name}_size", f"dim_{name}", f"{name}_dim", f"gemm_{name}") for name in "mnk"}
_BATCH = ("b", "batch_size", "batch_count", "batches", "bs")
_DROPPED = {"bias": "bias", "scaleAB": "scaling", "bpreshuffle": "a preshuffled B"}
_TYPES = ("dtype", "b_dtype", "outdtype")

_ROW_MAJOR = interchange.Columns(
    {
        **_SIZES,
        "batch": _BATCH,
        "dtype": ("data_type", "type", "precision", "in_dtype", "input_dtype", "a_type", "dtype_a", "a_dtype"),
        "b_dtype": ("b_type", "dtype_b", "q_dtype_w"),
        "outdtype": ("output_dtype", "c_type", "dtype_c", "c_dtype"),
        "layout": (),
        "bias": ("has_bias", "use_bias"),
        "scaleAB": (),
        "bpreshuffle": (),
    },
    required=[["m"], ["n"], ["k"]],
)
_BLAS_ARGUMENTS = (
    "a_type b_type c_type d_type compute_type alpha beta lda ldb ldc ldd stride_a stride_b stride_c stride_d "
    "bias_vector activation_type grouped_gemm"
)
_COLUMN_MAJOR = interchange.Columns(
    {
        **_SIZES,
        **dict.fromkeys(_BLAS_ARGUMENTS.split(), ()),
        "batch_count": (*_BATCH, "batch"),
        "precision": ("data_type", "type"),
        "transA": ("transpose_a",),
        "transB": ("transpose_b",),
    },
    required=[["m"], ["n"], ["k"], ["transA"], ["transB"]],
)


class GemmTable:
    name = "table"
    operator = "gemm"

    def recognises(self, document: interchange.Document) -> bool:
        return document.has_table(_COLUMN_MAJOR) or document.has_table(_ROW_MAJOR)

    def read(self, document: interchange.Document, options: interchange.ModelOptions) -> Iterator[interchange.Finding]:
        if document.has_table(_COLUMN_MAJOR):
            yield f"The columns transA and transB mark a table of BLAS calls. {blas.NOTE}"
            yield from document.read_table(_COLUMN_MAJOR, _blas_row)
        else:
            notes: dict[str, None] = {}
            yield from document.read_table(_ROW_MAJOR, lambda row: _row(row, notes))
            yield from notes


def _row(row: interchange.Row, notes: dict[str, None]) -> interchange.Finding:
    problem: dict[str, Scalar] = {name: row.integer(name) for name in "mnk"}
    problem["batch"] = row.integer("batch", 1)
    types = [dtype_name(row.word(column)) for column in _TYPES if column in row]
    if reason := dtype_refusal(types):
        return interchange.Skip(row.line, reason)
    if types:
        problem["dtype"] = types[0]
    else:
        notes["Rows with no dtype are fp16."] = None
    if "layout" in row:
        problem["layout"] = row.word("layout")
    return interchange.Shape(row.line, problem, simplified=[what for name, what in _DROPPED.items() if row.flag(name)])


def _blas_row(row: interchange.Row) -> interchange.Finding:
    try:
        return blas.blas_call(row.line, {cells.plain_name(name): cell for name, cell in row.cells.items()})
    except ValueError as error:
        raise row.error(str(error)) from None
