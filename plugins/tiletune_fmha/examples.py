"""Ready work for the window's Examples menu."""

from tiletune.sdk import Example
from tiletune_fmha.problem import FmhaProblem
from tiletune_fmha.suites import SUITES

EXAMPLES = (
    Example(
        title="One kernel over many shapes",
        help="The default kernel on small attention problems, with totals.",
        problems=SUITES["small"],
        quick=SUITES["small"][:5],
    ),
    Example(
        title="Registries side by side",
        help="Two kernels on the same problems. Save as registry then routes each problem to the better.",
        problems=SUITES["side-by-side"],
        quick=SUITES["side-by-side"],
        presets=("latency", "throughput"),
    ),
    Example(
        title="Export a registry",
        help="Three presets as JSON, for any architecture. It builds nothing and needs no GPU.",
        action="export",
        presets=("throughput", "latency", "head64"),
        registry="fmha-presets",
    ),
    Example(
        title="Every combination of levers",
        help="All 28 configs of the one-wave pipelines. The Levers and Pairs plots show what each lever does.",
        action="sweep",
        problems=SUITES["levers"],
        quick=[FmhaProblem.parse({"batch": 1, "nhead": 2, "seqlen": length, "hdim": 64}) for length in (128, 256)],
        space="levers",
    ),
)
