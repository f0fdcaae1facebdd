"""What Composable Kernel's GEMM files share: its defaults, its words for our levers, and the features that we lack."""

from collections.abc import Mapping

from tiletune.sdk import Entry, Importer, Node, Scalar
from tiletune_gemm.formats.dtypes import dtype_name
from tiletune_gemm.levers import HOPPER

FOREIGN = "ck-gemm"
DEFAULT_ARCH = "gfx942"
NOT_CK_TIMES = "Tiletune's kernels are its own: a time measured here is not Composable Kernel's time for that config."

# Under our names: "wave" counts waves, and "warp" is one wave's tile.
SHAPE_DEFAULTS: dict[str, Scalar] = {
    f"{lever}_{axis}": size
    for lever, sizes in (("tile", (128, 128, 32)), ("wave", (2, 2, 1)), ("warp", (32, 32, 16)))
    for axis, size in zip("mnk", sizes, strict=True)
}
PADS = ("pad_m", "pad_n", "pad_k")
# Each feature that we lack, with the value that leaves it off.
FEATURES: dict[str, Scalar] = {
    "scheduler": "intrawave",
    "persistent": False,
    "variant": "standard",
    "num_wave_groups": 1,
    "preshuffle": False,
    "transpose_a": False,
    "transpose_b": False,
    "transpose_c": False,
    "grouped": False,
    "elementwise_op": "passthrough",
    "num_d_tensors": 0,
    "structured_sparsity": False,
}


def typed(node: Node, default: Scalar) -> Scalar:
    """The node's value, of the type of `default`."""
    if isinstance(default, bool):
        return node.flag(default)
    return node.integer(default) if isinstance(default, int) else node.word(str(default))


def our_epilogue(name: Scalar) -> Scalar:
    return "direct" if name == "default" else name


def ck_epilogue(name: Scalar) -> Scalar:
    return "default" if name == "direct" else name


def add_kernel(
    importer: Importer,
    arch: str,
    dtypes: Mapping[str, str],
    layout: str,
    fields: Mapping[str, Scalar],
    defaults: Mapping[str, Scalar],
    name: str = "",
) -> Entry:
    """`dtypes` is keyed by a, b, c and acc. `fields` and `defaults` hold levers under our names, and CK's features."""
    types = {operand: dtype_name(spelling) for operand, spelling in dtypes.items()}
    plain = {"a": types["a"], "b": types["a"], "c": types["a"], "acc": "fp32"}
    lacking: dict[str, Scalar] = {f"dtype_{operand}": kind for operand, kind in types.items() if kind != plain[operand]}
    lacking |= {key: fields[key] for key, off in FEATURES.items() if fields.get(key, off) != off}
    config = {key: our_epilogue(value) if key == "epilogue" else value for key, value in fields.items()}
    return importer.add(
        arch,
        # A fourth letter is the layout of fused inputs, which a plain GEMM does not have.
        {"dtype": types["a"], "layout": layout[:3] if len(layout) == 4 else layout},
        {key: value for key, value in config.items() if key not in FEATURES},
        lacking=lacking,
        defaults=defaults,
        name=name,
    )


def dtypes_of(entry: Entry) -> dict[str, Scalar]:
    dtype = entry.signature.get("dtype", "fp16")
    plain = {"a": dtype, "b": dtype, "c": dtype, "acc": "fp32"}
    return {operand: entry.signature.get(f"dtype_{operand}", kind) for operand, kind in plain.items()}


def label(entry: Entry) -> str:
    return entry.name or entry.kernel.id


def why_not_ck(entry: Entry, held_features: tuple[str, ...] = ()) -> str | None:
    """Why a CK file that holds these features would describe another kernel, if it would."""
    pipeline = entry.config.get("pipeline")
    if pipeline in HOPPER:
        return f"{label(entry)} is left out: CK has no pipeline {pipeline}."
    if missing := [name for name in ("pipeline", "tile_m", "tile_n", "tile_k") if name not in entry.config]:
        return f"{label(entry)} is left out: it has no {', '.join(missing)}."
    if lost := [name for name in FEATURES if name in entry.signature and name not in held_features]:
        return f"{label(entry)} is left out: this format cannot hold its {', '.join(lost)}."
    return None
