"""The GEMM operator: its parts, put together."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tiletune.sdk import (
    DTYPES,
    Arch,
    Array,
    Binding,
    Example,
    Expected,
    InputError,
    PipelinedOperator,
    Tensor,
    Tolerance,
    Values,
    Work,
    measured_routes,
)
from tiletune_gemm import binding
from tiletune_gemm.examples import EXAMPLES
from tiletune_gemm.hopper import HopperFamily, HopperLevers
from tiletune_gemm.portable import Portable, PortableLevers
from tiletune_gemm.problem import GemmProblem
from tiletune_gemm.suites import SUITES

_H100 = Path(__file__).parent / "registries" / "h100.json"


class GemmConfig(HopperLevers, PortableLevers):
    """Every pipeline's levers."""


class Gemm(PipelinedOperator[GemmProblem, GemmConfig]):
    name = "gemm"
    title = "GEMM"
    problem_type = GemmProblem
    config_type = GemmConfig
    families = (HopperFamily(), Portable())
    strided_outputs = True

    def registries(self) -> Mapping[str, Path]:
        return {"h100-gemm": _H100}

    def tuned(self, arch: Arch) -> Mapping[Values, Values]:
        return measured_routes(_H100, arch.name)

    def suites(self) -> Mapping[str, Sequence[GemmProblem]]:
        return SUITES

    def examples(self) -> Sequence[Example]:
        return EXAMPLES

    def editor(self) -> type:
        from tiletune_gemm.editor import GemmEditor

        return GemmEditor

    def tensors(self, problem: GemmProblem) -> Mapping[str, Tensor]:
        return problem.tensors()

    def reference(self, problem: GemmProblem, inputs: Mapping[str, Array]) -> Mapping[str, Expected]:
        wide = np.float64 if problem.dtype == "fp32" else np.float32
        return {"c": Expected(np.matmul(inputs["a"], inputs["b"], dtype=wide), math.sqrt(problem.k))}

    def tolerance(self, problem: GemmProblem, output: Tensor) -> Tolerance:
        # Only the output is rounded to 16 bits, so bf16 needs no more room for the sum than fp16 does.
        usual = DTYPES[output.dtype].tolerance
        # Each of the K additions rounds a sum of about sqrt(K), so a long sum's error outgrows that scale.
        return replace(usual, atol=max(min(usual.atol, 2**-10), 2**-22 * math.sqrt(problem.k)))

    def work(self, problem: GemmProblem) -> Work:
        return Work(2 * problem.batch * problem.m * problem.n * problem.k, super().work(problem).bytes)

    def bind(self, *inputs: Tensor, **options: Any) -> Binding[GemmProblem]:
        if len(inputs) != 2 or options:
            raise InputError("gemm is called as gemm(a, b), or gemm(a, b, out=c).")
        return binding.bind(*inputs)

    def baselines(self, problem: GemmProblem, tensors: Mapping[str, Any]) -> Mapping[str, Callable[[], object]]:
        import torch

        multiply = torch.mm if problem.batch == 1 else torch.bmm
        a, b, c = (tensors[name].squeeze(0) for name in "abc")
        return {"hipBLAS" if torch.version.hip else "cuBLAS": lambda: multiply(a, b, out=c)}
