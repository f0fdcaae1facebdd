"""Runs a portable FMHA kernel on the simulator, in this process, and compares it with the reference."""

import numpy as np

from tiletune.architectures import find_arch
from tiletune.build.builder import build
from tiletune.build.targets import toolchain_for_device
from tiletune.device.simulator import Simulator, describe
from tiletune.model import rules
from tiletune.sdk import DTYPES, Call, Inputs, Tensor
from tiletune_fmha import reference
from tiletune_fmha.operator import Fmha

FMHA = Fmha()


def completed(arch_name, problem, config):
    """(arch, problem, config) from text, or from a preset's name."""
    arch, problem = find_arch(arch_name), FMHA.problem_type.parse(problem)
    preset = FMHA.presets().get(config) if isinstance(config, str) else None
    return (
        arch,
        problem,
        rules.complete(FMHA, arch, problem, FMHA.config_type.parse(preset.config if preset else config)),
    )


def _surrounded(dtype, shape, order):
    """A view of `shape` in a larger array of NaN, with room on every side and aligned rows."""
    margins = (1, 1, 2, 8)
    sizes = [shape[axis] + 2 * margins[axis] for axis in order]
    whole = np.full(sizes, np.nan, DTYPES[dtype].numpy).transpose(np.argsort(order))
    return whole, whole[tuple(slice(margin, -margin) for margin in margins)]


def _tensor(dtype, view):
    strides = tuple(stride // view.itemsize for stride in view.strides)
    return Tensor(dtype, view.shape, strides, address=view.ctypes.data)


def launch(arch, problem, config, tensors, options=None, wave_order=None):
    assert rules.refusal(FMHA, arch, problem, config, tensors) is None
    device = Simulator(describe(arch.name), wave_order)
    module = device.load(build(toolchain_for_device(device.info), FMHA.source(arch, problem.signature(), config)))
    for step in FMHA.launches(problem, config, Call(arch, 8, tensors, options=options or {})):
        module.prepare(step)(device.stream)
    module.unload()


def check(arch, problem, config, *, order=(0, 1, 2, 3), scale=None, wave_order=None):
    """Every tensor is a view among NaNs, so a stray read spoils the result and a stray write shows."""
    for case in ("random", "peaked"):
        arrays = {name: _surrounded(problem.dtype, t.shape, order) for name, t in problem.tensors().items()}
        for name, values in FMHA.inputs(problem, case, Inputs(3)).items():
            arrays[name][1][...] = values
        tensors = {name: _tensor(problem.dtype, view) for name, (_, view) in arrays.items()}
        launch(arch, problem, config, tensors, {"scale": scale} if scale else None, wave_order)

        q, k, v, o = (arrays[name][1].astype(np.float32) for name in "qkvo")
        expected, tolerance = reference.attention(problem, q, k, v, scale), DTYPES[problem.dtype].tolerance
        allowed = tolerance.rtol * np.abs(expected.values) + tolerance.atol * expected.scale
        wrong = ~(np.abs(o - expected.values) <= allowed)
        assert not wrong.any(), (
            f"{wrong.sum()} wrong from {np.argwhere(wrong)[0]}: {case} {arch.name} {problem} {config}"
        )
        assert np.count_nonzero(~np.isnan(arrays["o"][0])) == o.size, "the kernel wrote outside its output"
