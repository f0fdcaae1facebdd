"""Runs a GEMM on views with gaps, and checks the product and every gap."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tiletune.build.builder import build
from tiletune.build.targets import toolchain_for_device
from tiletune.sdk import DTYPES, Call, find_arch, rules
from tiletune_gemm.operator import Gemm

GEMM = Gemm()
_MARGIN = 64


@dataclass(frozen=True)
class Gaps:
    """Elements before a matrix and after each of its lines. `shared` gives the whole batch one matrix."""

    before: int = 0
    after_line: int = 0
    shared: bool = False


def completed(arch_name, problem, levers):
    """The typed problem and the whole config, from text or mappings."""
    problem = GEMM.problem_type.parse(problem)
    given = GEMM.config_type.parse(levers)
    given = given if "pipeline" in given else given.replace(pipeline="compv4")
    return problem, rules.complete(GEMM, find_arch(arch_name), problem, given)


class _Placed:
    def __init__(self, device, dense, major, gaps):
        batch, rows, cols = dense.shape
        lines, length = (rows, cols) if major == "r" else (cols, rows)
        stride = length + gaps.after_line
        strides = (0 if gaps.shared else lines * stride, *((stride, 1) if major == "r" else (1, stride)))
        start, size = _MARGIN + gaps.before, dense.element_bytes
        self.memory = np.full(start + batch * lines * stride + _MARGIN, np.nan, DTYPES[dense.dtype].numpy)
        self.view = as_strided(self.memory[start:], dense.shape, [step * size for step in strides])
        self.address = device.allocate(self.memory.nbytes)
        self.tensor = replace(dense, strides=strides, address=self.address + start * size)


def assert_right(device, problem, config, gaps=(Gaps(),) * 3):
    arch, random = find_arch(device.info.arch), np.random.default_rng(0)
    dense = problem.tensors()
    placed = {n: _Placed(device, dense[n], major, g) for n, major, g in zip("abc", problem.layout, gaps, strict=True)}
    tensors = {name: matrix.tensor for name, matrix in placed.items()}
    assert rules.refusal(GEMM, arch, problem, config, tensors) is None
    a, b, c = placed.values()
    for matrix in a, b:
        matrix.view[...] = random.standard_normal(matrix.view.shape)
    for matrix in a, b, c:
        device.upload(matrix.address, matrix.memory)

    call = Call(arch, device.info.compute_units, tensors)
    scratch_bytes = GEMM.workspace(problem, config, call).scratch_bytes + 1
    call = replace(call, scratch=device.allocate(scratch_bytes))
    device.fill(call.scratch, 0xFF, scratch_bytes)
    module = device.load(build(toolchain_for_device(device.info), GEMM.source(arch, problem.signature(), config)))
    for launch in GEMM.launches(problem, config, call):
        module.prepare(launch)(device.stream)
    device.download(c.address, c.memory)
    module.unload()
    for address in a.address, b.address, c.address, call.scratch:
        device.free(address)

    tolerance, what = GEMM.tolerance(problem, dense["c"]), f"{arch.name} {problem} {config} {gaps}"
    expected = a.view.astype(np.float64) @ b.view.astype(np.float64)
    np.testing.assert_allclose(
        c.view.astype(np.float64), expected, tolerance.rtol, tolerance.atol * problem.k**0.5, False, what
    )
    c.view[...] = np.nan
    assert np.isnan(c.memory.astype(np.float32)).all(), f"wrote outside C: {what}"


def draw_kernel(random, arch_name):
    """A valid signature and config, small enough to compile quickly."""
    while True:
        levers = {"pipeline": random.choice(["mem", "compv3", "compv4"]), "split_k": random.choice([1, 1, 2, 3])}
        levers["epilogue"] = random.choice(["direct", "cshuffle"])
        for axis in "mnk":
            waves = random.choice([1, 1, 1, 2] if axis == "k" else [1, 2, 2, 3])
            warp = random.choice([4, 8, 16, 32] if axis == "k" else [16, 32, 32])
            levers |= {f"wave_{axis}": waves, f"warp_{axis}": warp, f"pad_{axis}": random.random() < 0.8}
            levers[f"tile_{axis}"] = waves * warp * random.choice([1, 1, 2, 3] if warp < 32 else [1, 2])
        signature = {key: random.choice(GEMM.problem_type.fields[key].values) for key in ("dtype", "layout")}
        problem, config = completed(arch_name, signature, levers)
        if not rules.violations(GEMM, find_arch(arch_name), problem, config):
            return problem, config


def draw_problem(random, signature, config, wide):
    """Ragged sizes and gaps. `wide` keeps the lines aligned, so that the pipeline runs and not only its fallback."""
    sizes = {"batch": random.choice([1, 1, 3])}
    for axis, most in ("m", 2), ("n", 2), ("k", 9):
        tile, unit = config[f"tile_{axis}"], 8 if wide else 1
        unit = unit if config[f"pad_{axis}"] else tile * (2 if wide and tile % 8 else 1)
        sizes[axis] = unit * random.randint(1, max(1, most * tile // unit))
        if not wide and config[f"pad_{axis}"] and random.random() < 0.2:
            sizes[axis] = 1
    spacing = [0, 8] if wide else [0, 1, 4]
    gaps = [Gaps(random.choice(spacing), random.choice(spacing), n != "c" and random.random() < 0.2) for n in "abc"]
    return signature.replace(sizes), gaps
