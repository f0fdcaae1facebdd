"""GEMM: C = A @ B, accumulated in fp32."""

from tiletune.sdk import hookimpl
from tiletune_gemm.operator import Gemm


@hookimpl
def tiletune_operators() -> list[Gemm]:
    return [Gemm()]
