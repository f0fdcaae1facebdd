"""The linear layers of a Hugging Face model, with Q, K and V fused, and gate and up fused, as servers run them."""

from collections.abc import Iterator
from typing import NamedTuple

from tiletune.sdk import Transformer, ceil_div, interchange

_EXPERTS = ("num_local_experts", "num_experts", "n_routed_experts")


class _Linear(NamedTuple):
    """A weight of `outputs` by `inputs`, in `layers` layers. Each token goes to `chosen` of its `experts`."""

    name: str
    outputs: int
    inputs: int
    layers: int
    experts: int = 1
    chosen: int = 1


class ModelGemms:
    name = "Hugging Face config"
    operator = "gemm"

    def recognises(self, document: interchange.Document) -> bool:
        return Transformer.recognises(document.json())

    def read(self, document: interchange.Document, options: interchange.ModelOptions) -> Iterator[interchange.Finding]:
        model = Transformer(document.json(), options)
        yield f"{model.summary} Q, K and V are one GEMM{', and so are gate and up' if _gated(model) else ''}."
        linears = [*_attention(model), *_feed_forward(model)]
        if model.causal and "vocab_size" in model.config:
            linears.append(
                _Linear("lm_head", ceil_div(model.size("vocab_size"), options.tensor_parallel), model.hidden, 1)
            )
        for tokens in options.tokens:
            for linear in (linear for linear in linears if linear.layers):
                busy = min(linear.experts, tokens * linear.chosen)
                rows = ceil_div(tokens * linear.chosen, busy)
                yield interchange.Shape(
                    f"{linear.name} at {tokens} tokens",
                    {"m": rows, "n": linear.outputs, "k": linear.inputs, "dtype": model.dtype},
                    linear.layers * busy,
                    _dropped(model, linear),
                )


def _gated(model: Transformer) -> bool:
    activation = model.config.first_of("hidden_act", "hidden_activation", "activation_function").word("")
    return activation in ("silu", "swish", "swiglu", "geglu") or model.kind.startswith(("gemma", "llama", "mistral"))


def _attention(model: Transformer) -> Iterator[_Linear]:
    hidden, layers, queries = model.hidden, model.layers, model.heads * model.head_dim
    if model.latent:
        rank, rotary = model.size("kv_lora_rank"), model.size("qk_rope_head_dim")
        if "q_lora_rank" in model.config:
            yield _Linear("q_a_proj", model.size("q_lora_rank"), hidden, layers)
        yield _Linear("q_proj", queries, model.size("q_lora_rank", default=hidden), layers)
        yield _Linear("kv_a_proj", rank + rotary, hidden, layers)
        yield _Linear("kv_b_proj", model.heads * (model.head_dim - rotary + model.value_dim), rank, layers)
    else:
        yield _Linear("qkv_proj", queries + model.kv_heads * (model.head_dim + model.value_dim), hidden, layers)
    yield _Linear("o_proj", hidden, model.heads * model.value_dim, layers)


def _feed_forward(model: Transformer) -> Iterator[_Linear]:
    def block(name: str, width: int, layers: int, experts: int = 1, chosen: int = 1) -> Iterator[_Linear]:
        if width and layers:
            width = model.share(width, f"columns of the {name}")
            yield _Linear(f"{name} up_proj", width * (2 if _gated(model) else 1), model.hidden, layers, experts, chosen)
            yield _Linear(f"{name} down_proj", model.hidden, width, layers, experts, chosen)

    config = model.config
    width = model.size("intermediate_size", "ffn_dim", "ffn_hidden_size", "n_inner", default=4 * model.hidden)
    experts = config.first_of(*_EXPERTS).integer(1)
    if experts <= 1:
        yield from block("MLP", width, model.layers)
        return
    dense = min(max(config["first_k_dense_replace"].integer(0), 0), model.layers)
    sparse = (model.layers - dense) // model.size("decoder_sparse_step", "interleave_moe_layer_step", default=1)
    expert_width = model.size("moe_intermediate_size", default=width)
    shared = config["shared_expert_intermediate_size"].integer(config["n_shared_experts"].integer(0) * expert_width)
    yield from block("MLP", model.size("intermediate_size_mlp", default=width), model.layers - sparse)
    yield _Linear("router", experts, model.hidden, sparse)
    yield from block("experts", expert_width, sparse, experts, model.size("num_experts_per_tok", default=1))
    yield from block("shared expert", shared, sparse)


def _dropped(model: Transformer, linear: _Linear) -> list[str]:
    bias = "attention_bias" if linear.name in ("qkv_proj", "o_proj") else "mlp_bias"
    features = {
        "bias": linear.name != "lm_head" and model.config[bias].flag(False),
        "quantization": model.quantized,
        "routing (tokens are spread evenly over the experts)": linear.experts > 1,
    }
    return [name for name, present in features.items() if present]
