"""Named lists of GEMM problems."""

from tiletune_gemm.problem import GemmProblem

_SIZES = {
    "squares": [(size, size, size) for size in (256, 512, 1024, 2048, 4096, 8192)],
    "llm-prefill": [(2048, 6144, 4096), (2048, 4096, 14336), (4096, 28672, 4096), (1000, 4096, 4096)],
    "llm-decode": [(1, 6144, 4096), (16, 4096, 4096), (32, 4096, 14336), (64, 28672, 4096), (128, 6144, 4096)],
    "routing": [(size, size, size) for size in (256, 512, 1024, 2048, 4096)],
    "quick": [(64, 64, 64), (128, 128, 128), (200, 136, 72), (256, 256, 256), (384, 384, 384)],
}

SUITES = {name: [GemmProblem.parse({"m": m, "n": n, "k": k}) for m, n, k in sizes] for name, sizes in _SIZES.items()}
