"""A transformer's sizes, from its Hugging Face config.json. Each plugin derives its own problems from them."""

from tiletune.errors import InputError
from tiletune.model.interchange import ModelOptions
from tiletune.model.node import Node
from tiletune.model.tensor import DTYPE_ALIASES

_HIDDEN = ("hidden_size", "n_embd", "d_model", "n_embed")
_HEADS = ("num_attention_heads", "n_head", "n_heads", "num_heads")
_LAYERS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers")
_TEXT_PARTS = ("text_config", "llm_config", "language_config")
_ENCODERS = ("bert", "roberta", "xlm-roberta", "electra", "albert", "deberta", "deberta-v2", "vit", "mpnet")


class Transformer:
    """Head counts are those of one GPU under `options.tensor_parallel`. `config` has the keys not read here."""

    def __init__(self, root: Node, options: ModelOptions) -> None:
        self.config = config = _text_part(root)
        self.options = options
        if not options.tokens or min(*options.tokens, options.tensor_parallel, options.context) < 1:
            raise InputError("The token counts, the context and the tensor-parallel degree must be at least 1.")
        if root["is_encoder_decoder"].flag(False):
            raise root["is_encoder_decoder"].error("is true, and only models with one stack of layers are read")
        self.kind = config["model_type"].word(root["model_type"].word(""))
        self.hidden = self.size(*_HIDDEN)
        self.layers = self.size(*_LAYERS)
        all_heads = self.size(*_HEADS)
        shared = config["multi_query"].flag(False) and not config["new_decoder_architecture"].flag(False)
        all_kv_heads = 1 if shared else self.size("num_key_value_heads", "num_kv_heads", default=all_heads)
        self.heads = self.share(all_heads, "attention heads")
        # With fewer key heads than GPUs, each GPU holds a copy of one.
        self.kv_heads = 1 if options.tensor_parallel % all_kv_heads == 0 else self.share(all_kv_heads, "key heads")
        self.latent = "kv_lora_rank" in config
        if self.latent:
            self.head_dim = self.size("qk_nope_head_dim") + self.size("qk_rope_head_dim")
        else:
            self.head_dim = self.size("head_dim", "kv_channels", default=self.hidden // all_heads)
        self.value_dim = self.size("v_head_dim", default=self.head_dim)
        self.causal = self.kind not in _ENCODERS
        stated = config.first_of("torch_dtype", "dtype").word(root.first_of("torch_dtype", "dtype").word(""))
        dtype = options.dtype.lower() or stated or "bf16"
        self.dtype = DTYPE_ALIASES.get(dtype, dtype)
        self.quantized = "quantization_config" in root or "quantization_config" in config
        tokens = ", ".join(map(str, options.tokens))
        self.summary = (
            f"One pass through {self.layers} layers for each token count ({tokens}), in {self.dtype}"
            f"{'' if stated or options.dtype else ' (the file names no dtype)'}, "
            f"on one GPU at tensor-parallel degree {options.tensor_parallel}."
        )

    @staticmethod
    def recognises(root: Node) -> bool:
        return any(key in _text_part(root) for key in _HIDDEN) or "architectures" in root

    def size(self, *keys: str, default: int | None = None) -> int:
        """The value of the first of `keys` that is present."""
        node = self.config.first_of(*keys)
        value = node.integer() if default is None else node.integer(default)
        if node and value < 1:
            raise node.error(f"must be at least 1, not {value}")
        return value

    def share(self, size: int, what: str) -> int:
        """One GPU's part of `size`."""
        degree = self.options.tensor_parallel
        if size % degree:
            raise InputError(f"{self.config.origin}: {size} {what} cannot be split evenly among {degree} GPUs.")
        return size // degree


def _text_part(root: Node) -> Node:
    """The language model of a config that also describes, say, a vision tower."""
    return next((root[key] for key in _TEXT_PARTS if key in root), root)
