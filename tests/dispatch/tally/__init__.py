"""An operator with two outputs, two launches, scratch memory and a counter. It knows nothing of strides."""

from ctypes import c_int, c_void_p
from pathlib import Path

import numpy as np

from tiletune import sdk


class TallyProblem(sdk.Problem):
    n = sdk.Key(100, "Elements.")


class TallyConfig(sdk.Config):
    threads = sdk.Lever(64, "Threads in a block.", values=(64, 128))


class Tally(sdk.Operator):
    name = "tally"
    problem_type = TallyProblem
    config_type = TallyConfig
    metric = "gbps"

    def tensors(self, problem):
        return {
            "x": sdk.Tensor.dense("fp32", (problem.n,)),
            "doubled": sdk.Tensor.dense("fp32", (problem.n,), output=True),
            "count": sdk.Tensor.dense("int32", (1,), output=True),
        }

    def reference(self, problem, inputs):
        return {"doubled": sdk.Expected(2 * inputs["x"]), "count": sdk.Expected(np.array([problem.n]))}

    def bind(self, x):
        if x.dtype != "fp32" or x.strides != (1,):
            raise sdk.InputError("tally takes a dense fp32 vector.")
        problem = TallyProblem.parse({"n": x.elements})
        return sdk.Binding(problem, self.tensors(problem) | {"x": x})

    def source(self, arch, signature, config):
        return sdk.Source(Path(__file__).with_name("tally.hip"), ["stage", "finish"])

    def workspace(self, problem, config, call):
        return sdk.Workspace(scratch_bytes=4 * problem.n, counter_bytes=4)

    def launches(self, problem, config, call):
        geometry = (sdk.ceil_div(problem.n, config.threads),), (config.threads,)
        memory, n, tensors = (c_void_p(call.scratch), c_void_p(call.counters)), c_int(problem.n), call.tensors
        return [
            sdk.Launch("stage", *geometry, [tensors["x"], *memory, n]),
            sdk.Launch("finish", *geometry, [*memory, tensors["doubled"], tensors["count"], n]),
        ]


@sdk.hookimpl
def tiletune_operators():
    return [Tally()]
