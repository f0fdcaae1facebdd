"""Tables of attention problems, under the names that the usual benchmarks give their columns."""

from collections.abc import Iterator

from tiletune.sdk import Scalar, cells, interchange

_SIZES = {
    "batch": ("b", "bs", "batch_size", "z"),
    "nhead_q": ("hq", "q_heads", "heads_q", "num_q_heads", "num_heads_q", "nheads_q", "query_heads", "num_query_heads"),
    "nhead_k": (
        *("hk", "hkv", "kv_heads", "k_heads", "heads_k", "heads_kv", "num_kv_heads", "num_heads_k", "num_heads_kv"),
        *("nheads_k", "nheads_kv", "nhead_kv", "n_kv_heads", "num_key_value_heads"),
    ),
    "nhead": ("h", "heads", "nheads", "num_heads", "num_attention_heads"),
    "seqlen_q": ("sq", "q_len", "seq_q", "q_seqlen", "n_ctx_q", "query_length"),
    "seqlen_k": ("sk", "skv", "seqlen_kv", "kv_len", "k_len", "seq_k", "seq_kv", "kv_seqlen", "n_ctx_k", "kv_length"),
    "seqlen": ("s", "seq", "n_ctx", "sequence_length", "seq_length"),
    "hdim_q": ("dq", "dqk", "hdim_qk", "head_dim_q", "head_dim_qk", "qk_head_dim"),
    "hdim_v": ("dv", "head_dim_v", "v_head_dim"),
    "hdim": ("d", "head_dim", "head_size", "d_head"),
}
_DROPPED = {"bias": "bias", "dropout": "dropout", "window": "the sliding window", "lse": "the log-sum-exp output"}
_OFF = ("", "0", "0.0", "0,0", "-1", "false", "n", "no", "none", "off")
_COLUMNS = interchange.Columns(
    {
        **_SIZES,
        "dtype": ("data_type", "type", "precision", "prec"),
        "mask": ("mask_type",),
        "causal": ("is_causal",),
        "direction": ("pass",),
        "bias": (),
        "dropout": ("dropout_p", "p_drop"),
        "window": ("window_size", "sliding_window"),
        "lse": (),
    },
    required=[["nhead_q", "nhead"], ["seqlen_q", "seqlen"]],
)
_MASKS = {"0": "none", "1": "top_left", "2": "bottom_right", "false": "none", "true": "top_left"}
_MASKS |= {"topleft": "top_left", "bottomright": "bottom_right", "nomask": "none"}


class FmhaTable:
    name = "table"
    operator = "fmha"

    def recognises(self, document: interchange.Document) -> bool:
        return document.has_table(_COLUMNS)

    def read(self, document: interchange.Document, options: interchange.ModelOptions) -> Iterator[interchange.Finding]:
        notes: dict[str, None] = {}
        yield from document.read_table(_COLUMNS, lambda row: _row(row, notes))
        yield from notes


def _row(row: interchange.Row, notes: dict[str, None]) -> interchange.Finding:
    problem: dict[str, Scalar] = {name: row.integer(name) for name in _SIZES if name in row}
    for own, shorthand in _COLUMNS.required:
        row.integer(shorthand if shorthand in row else own)
    if row.word("direction") in ("bwd", "backward"):
        return interchange.Skip(row.line, "FMHA has no backward kernels.")
    problem.setdefault("batch", 1)
    if "hdim_q" not in row and "hdim" not in row:
        notes["Rows with no head size take 128."] = None
        problem["hdim_q"] = 128
    if "dtype" in row:
        problem["dtype"] = row.word("dtype")
    else:
        notes["Rows with no dtype are fp16."] = None
    if "mask" in row:
        problem["mask"] = _MASKS.get(cells.plain_name(row.word("mask").removesuffix(".0")), row.word("mask"))
    elif row.flag("causal"):
        problem["mask"] = "top_left"
        queries = problem.get("seqlen_q", problem.get("seqlen"))
        if problem.get("seqlen_k", problem.get("seqlen", queries)) != queries:
            notes["causal is read as top_left. For a KV cache, give a column mask with bottom_right."] = None
    dropped = [what for name, what in _DROPPED.items() if row.word(name) not in _OFF]
    return interchange.Shape(row.line, problem, simplified=dropped)
