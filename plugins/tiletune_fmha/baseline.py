"""PyTorch's fused attention back ends."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

from tiletune_fmha.problem import FmhaProblem


def back_ends(problem: FmhaProblem, q: Any, k: Any, v: Any) -> dict[str, Callable[[], object]]:
    options: dict[str, Any] = {"enable_gqa": problem.group > 1}
    if problem.mask != "none" and problem.diagonal == 0:
        options["is_causal"] = True
    elif problem.diagonal < problem.seqlen_k - 1:
        options["attn_mask"] = causal_lower_right(problem.seqlen_q, problem.seqlen_k)

    def attend(back_end: Any) -> object:
        with sdpa_kernel(back_end):
            return scaled_dot_product_attention(q, k, v, **options)

    named = {"FlashAttention-2": SDPBackend.FLASH_ATTENTION, "memory-efficient": SDPBackend.EFFICIENT_ATTENTION}
    if not torch.version.hip:
        named["cuDNN"] = SDPBackend.CUDNN_ATTENTION
    return {name: partial(attend, back_end) for name, back_end in named.items()}
