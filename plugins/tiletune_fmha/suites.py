"""Named lists of attention problems."""

from tiletune_fmha.problem import FmhaProblem

_KEYS = ("batch", "nhead_q", "nhead_k", "seqlen_q", "seqlen_k", "hdim", "mask")
_ROWS = {
    "small": [
        (1, 4, 4, 64, 64, 128, "none"),
        (2, 8, 8, 128, 128, 128, "none"),
        (4, 8, 8, 128, 128, 128, "none"),
        (1, 16, 16, 256, 256, 128, "none"),
        (2, 8, 8, 256, 256, 128, "none"),
        (1, 8, 8, 512, 512, 128, "none"),
        (2, 4, 4, 512, 512, 128, "none"),
        (1, 8, 8, 1024, 1024, 128, "none"),
    ],
    "levers": [
        (4, 8, 8, 1024, 1024, 64, "none"),
        (4, 8, 8, 2048, 2048, 64, "none"),
        (4, 8, 8, 1024, 1024, 128, "none"),
        (4, 8, 8, 2048, 2048, 128, "none"),
        (2, 8, 2, 1024, 1024, 128, "none"),
        (4, 8, 8, 1024, 1024, 64, "top_left"),
        (4, 8, 8, 2048, 2048, 128, "top_left"),
    ],
    "levers-quick": [(4, 8, 8, 2048, 2048, 128, "none"), (4, 8, 8, 1024, 1024, 64, "none")],
    "long": [(2, 16, 16, 8192, 8192, 128, "none"), (1, 32, 8, 8192, 8192, 128, "top_left")],
    "decode": [(1, 32, 8, 1, 16384, 128, "none"), (16, 32, 8, 1, 4096, 128, "none")],
    "side-by-side": [
        (2, 4, 4, 64, 64, 128, "none"),
        (2, 8, 8, 128, 128, 128, "none"),
        (2, 8, 8, 256, 256, 128, "none"),
    ],
    "quick": [
        (1, 2, 2, 64, 64, 128, "none"),
        (1, 2, 2, 128, 128, 128, "none"),
        (1, 4, 2, 100, 200, 128, "none"),
        (1, 2, 2, 256, 256, 128, "none"),
    ],
}

SUITES = {name: [FmhaProblem.parse(dict(zip(_KEYS, row, strict=True))) for row in rows] for name, rows in _ROWS.items()}
