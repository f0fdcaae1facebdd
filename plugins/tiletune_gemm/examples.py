"""Ready work for the window's Examples menu."""

from tiletune.sdk import Example, Rule
from tiletune_gemm.problem import GemmProblem
from tiletune_gemm.suites import SUITES

EXAMPLES = (
    Example(
        title="Registries with a routing rule",
        help="Three kernels, and a rule on M times N that picks one for each problem.",
        problems=SUITES["routing"],
        # The rules look at M and N only, so a short K leaves the routes as they are.
        quick=[GemmProblem(problem).replace(k=64) for problem in SUITES["routing"]],
        presets=("compute", "memory", "latency"),
        rules=(
            Rule(when="m*n >= 4096*4096", group="compute"),
            Rule(when="m*n >= 1024*1024", group="memory"),
            Rule(when="", group="latency"),
        ),
        registry="routed",
    ),
)
