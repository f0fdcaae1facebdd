"""Composable Kernel's description of one FMHA kernel: the `codegen_json` of an export, or a codegen config."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from tiletune.sdk import DTYPE_ALIASES, Node, Scalar, cells

# In the order that CK writes them, with the values that its reader takes for absent keys.
SIGNATURE: dict[str, Scalar] = {
    "family": "fwd",
    "data_type": "fp16",
    "mode": "batch",
    "vlayout": "r",
    "hdim_q": 128,
    "hdim_v": 128,
    "mask": "no",
    "bias": "no",
    "lse": False,
    "dropout": False,
    "qscale": "no",
    "rope": "none",
    "logits": False,
    "paged_kv": False,
    "fp8_static_quant": False,
    "skip_min_seqlen_q": False,
    "sink": False,
    "dbias": False,
    "store_randval": False,
    "deterministic": False,
    "dropout_variant": "",
    "kv_memory_layout": "vectorized",
    "kv_lookup_table": "sglang",
    "page_size": 1,
}
ALGORITHM: dict[str, Any] = {
    "pipeline": "qr",
    "tile": [128, 64, 32, 128, 32, 128],
    "wave": [2, 2, 1, 2, 2, 1, 1, 1, 1],
    "warp": [32, 32, 16, 32, 32, 16, 16, 16, 16],
    "padding": [True, True, True, True],
    "block_per_cu": 1,
    "num_wave_groups": 1,
    "max_splits_log2": 0,
    "max_seq_len_q": 0,
    "use_trload": False,
}
DEFAULT_ARCH = "gfx950"

# Here "wave" counts waves, and "warp" is one wave's tile. Only backward kernels read the items past these.
LEVERS = {
    "tile": ("tile_m0", "tile_n0", "tile_k0", "tile_n1", "tile_k1", "tile_k0max"),
    "wave": tuple(f"wave_{axis}{stage}" for stage in "01" for axis in "mnk"),
    "warp": tuple(f"warp_{axis}{stage}" for stage in "01" for axis in "mnk"),
    "padding": ("pad_s", "pad_sk", "pad_d", "pad_dv"),
}
# Features that we lack, each with its spellings of "off". The other keys matter only with one of these on.
_FEATURES: dict[str, tuple[Scalar, ...]] = {
    "family": ("fwd",),
    "mode": ("batch",),
    "vlayout": ("r", "row", "row_major"),
    "bias": ("no", "no_bias"),
    "qscale": ("no", "no_scale"),
    "rope": ("none", "no"),
    **dict.fromkeys(("lse", "dropout", "logits", "paged_kv", "fp8_static_quant", "skip_min_seqlen_q"), (False,)),
    "sink": (False,),
    "num_wave_groups": (1,),
    "use_trload": (False,),
}
_MASKS = {"no": "none", "no_mask": "none", "causal": "top_left", "t": "top_left", "b": "bottom_right"}
# A part of a kernel's name, for each key that is not at its default.
_NAME_PARTS = {
    "lse": "lse",
    "dropout": "drop",
    "logits": "logits",
    "sink": "sink",
    "skip_min_seqlen_q": "skip",
    "qscale": "qs",
    "paged_kv": "pkv",
    "rope": "rope",
    "page_size": "ps",
    "kv_memory_layout": "kvl",
    "kv_lookup_table": "kvt",
    "deterministic": "det",
    "dbias": "dbias",
    "dropout_variant": "drv",
}


@dataclass
class Codegen:
    """Every key is present. `absent` holds those that the file left out, with the values that they took."""

    arch: str
    signature: dict[str, Any]
    algorithm: dict[str, Any]
    absent: dict[str, Scalar] = field(default_factory=dict)

    @classmethod
    def read(cls, node: Node, arch: str = "") -> Self:
        """`arch` is that of the surrounding file, if it has one."""
        stated = node["arch"].text(arch)
        codegen = cls(stated or DEFAULT_ARCH, {}, {}, {} if stated else {"arch": DEFAULT_ARCH})
        signature = SIGNATURE | {"hdim_v": node["signature"]["hdim_q"].integer(128)}
        codegen.signature = codegen._section(node["signature"], signature)
        codegen.algorithm = codegen._section(node["algorithm"], ALGORITHM)
        return codegen

    @classmethod
    def blank(cls, arch: str) -> Self:
        return cls(arch, dict(SIGNATURE), ALGORITHM | {"padding": [1, 1, 1, 1]})

    def _section(self, node: Node, defaults: Mapping[str, Any]) -> dict[str, Any]:
        if not node:
            raise node.error("is missing")
        for key, default in defaults.items():
            if not node[key]:
                self.absent[key] = "x".join(map(str, default)) if isinstance(default, list) else default
        unknown = {key: value for key, value in node.object().items() if key.strip().lower() not in defaults}
        return {key: _value(node[key], key, default) for key, default in defaults.items()} | unknown

    def our_signature(self) -> dict[str, Scalar]:
        dtype, mask = self.signature["data_type"], self.signature["mask"]
        sizes = {name: self.signature[name] for name in ("hdim_q", "hdim_v")}
        return sizes | {"dtype": DTYPE_ALIASES.get(dtype, dtype), "mask": _MASKS.get(mask, mask)}

    def our_config(self) -> dict[str, Scalar]:
        config = {name: self.algorithm[name] for name in ("pipeline", "block_per_cu")}
        for key, names in LEVERS.items():
            config |= zip(names, self.algorithm[key], strict=False)
        # Backward kernels may give an alignment in place of a boolean.
        return config | {name: bool(config[name]) for name in LEVERS["padding"] if config[name] in (0, 1)}

    def lacking(self) -> dict[str, Scalar]:
        both = self.signature | self.algorithm
        features = {key: both[key] for key, off in _FEATURES.items() if both[key] not in off}
        # A newer CK may have features that we have never heard of.
        return features | {key: True for key, on in self.signature.items() if key not in SIGNATURE and on is True}

    def update(self, signature: Mapping[str, Scalar], config: Mapping[str, Scalar]) -> None:
        """Takes our values. What they say nothing of, or already agree with, stays as it came."""
        held = self.our_signature()
        for name, value in signature.items():
            if held.get(name) != value:
                section = self.algorithm if name in ALGORITHM else self.signature
                section["data_type" if name == "dtype" else name] = "no" if (name, value) == ("mask", "none") else value
        self.algorithm |= {name: config[name] for name in ("pipeline", "block_per_cu")}
        for key, names in LEVERS.items():
            old = self.algorithm[key]
            pairs = zip(old, (config[name] for name in names), strict=False)
            new = [int(now) if isinstance(now, bool) and type(was) is int else now for was, now in pairs]
            self.algorithm[key] = new + old[len(names) :]

    def name(self) -> str:
        signature, algorithm = self.signature, self.algorithm
        heads = "x".join(map(str, dict.fromkeys((signature["hdim_q"], signature["hdim_v"]))))
        parts = [
            *("fmha", signature["family"], signature["data_type"], signature["mode"], f"h{heads}"),
            algorithm["pipeline"],
            "t" + "x".join(map(str, algorithm["tile"][:6])),
            "w" + "x".join(map(str, algorithm["warp"][:3])),
            "pad" + "".join(map(str, algorithm["padding"])),
            f"mask={signature['mask']}_bias={signature['bias']}",
        ]
        for key, short in _NAME_PARTS.items():
            if (value := signature[key]) != SIGNATURE[key] and (key, value) != ("dropout_variant", "no"):
                parts.append(f"{short}={1 if value is True else value}")
        return "_".join([*parts, f"bpc={algorithm['block_per_cu']}"])

    def export_record(self) -> dict[str, Any]:
        """The item of an export's `kernels`."""
        return {
            "name": self.name(),
            **{key: self.signature[key] for key in ("family", "data_type", "hdim_q", "hdim_v")},
            **{key: self.algorithm[key] for key in ("pipeline", *LEVERS)},
            "mode": self.signature["mode"],
            "target": self.arch,
            "codegen_json": {"arch": self.arch, "signature": self.signature, "algorithm": self.algorithm},
        }


def _value(node: Node, key: str, default: Any) -> Any:
    if not node:
        return default
    if isinstance(default, list):
        items = [_pad(item) if key == "padding" else item.integer() for item in node]
        fewest = len(LEVERS[key])
        if not fewest <= len(items) <= (4 if key == "padding" else 9):
            raise node.error(f"must have {fewest if key == 'padding' else '6 to 9'} items, not {len(items)}")
        return items
    if isinstance(default, bool):
        return node.flag()
    return node.integer() if isinstance(default, int) else node.word()


def _pad(node: Node) -> int:
    """CK keeps whichever of ints and bools it was given."""
    try:
        return cells.whole_number(node.value)
    except ValueError:
        return node.flag()
