"""FMHA forward: O = softmax(scale * Q @ K^T) @ V, fused."""

from tiletune.sdk import hookimpl
from tiletune_fmha.operator import Fmha


@hookimpl
def tiletune_operators() -> list[Fmha]:
    return [Fmha()]
