"""The attention of a Hugging Face model: a prompt for each token count, and a decoding step for a count of 1."""

from collections.abc import Iterator

from tiletune.sdk import Scalar, Transformer, interchange


class ModelAttention:
    name = "Hugging Face config"
    operator = "fmha"

    def recognises(self, document: interchange.Document) -> bool:
        return Transformer.recognises(document.json())

    def read(self, document: interchange.Document, options: interchange.ModelOptions) -> Iterator[interchange.Finding]:
        model = Transformer(document.json(), options)
        decodes = model.causal and 1 in options.tokens
        yield model.summary + (f" One token is a decoding step over {options.context} keys." if decodes else "")
        config = model.config
        window = config["sliding_window"].value if config["use_sliding_window"].flag(True) else None
        for tokens in options.tokens:
            keys = options.context if decodes and tokens == 1 else tokens
            problem: dict[str, Scalar] = {
                "batch": 1,
                "nhead_q": model.heads,
                "nhead_k": model.kv_heads,
                "seqlen_q": tokens,
                "seqlen_k": keys,
                "hdim_q": model.head_dim,
                "hdim_v": model.value_dim,
                "dtype": model.dtype,
                "mask": "top_left" if model.causal and tokens > 1 else "none",
            }
            features = {
                "the sliding window": isinstance(window, int) and 0 < window < keys,
                "the soft cap on scores": "attn_logit_softcapping" in config,
                "the latent KV cache": model.latent,
            }
            dropped = [name for name, present in features.items() if present]
            yield interchange.Shape(f"attention at {tokens} tokens", problem, model.layers, dropped)
