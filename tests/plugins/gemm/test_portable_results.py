"""The portable pipelines against numpy, in the simulator."""

import mmap
from itertools import product
from random import Random

import numpy as np
import pytest

from tests.plugins.gemm.strided import GEMM, Gaps, assert_right, completed, draw_kernel, draw_problem
from tiletune.architectures import PRIMARY_AMD
from tiletune.build.builder import build
from tiletune.build.targets import toolchain_for_device
from tiletune.device.simulator import Simulator, describe
from tiletune.sdk import Call, Tensor, find_arch

_MAP_NORESERVE = 0x4000


@pytest.mark.parametrize("arch", PRIMARY_AMD)
@pytest.mark.parametrize("seed", range(5))
def test_drawn_configs_on_ragged_problems(arch, seed):
    random = Random(f"{arch} {seed}")
    signature, config = draw_kernel(random, arch)
    for wide in True, True, False, False:
        problem, gaps = draw_problem(random, signature, config, wide)
        assert_right(Simulator(describe(arch), random.choice(["forward", "reverse"])), problem, config, gaps)


@pytest.mark.parametrize("arch", PRIMARY_AMD)
@pytest.mark.parametrize("dtype", ["fp16", "bf16", "fp32"])
def test_the_default_on_every_instruction(arch, dtype):
    for sizes in "m=1,n=1,k=1", "m=130,n=72,k=104":
        assert_right(Simulator(describe(arch)), *completed(arch, f"{sizes},dtype={dtype}", {}))


@pytest.mark.parametrize("pipeline", ["mem", "compv3", "compv4"])
def test_every_number_of_steps(pipeline):
    device = Simulator(describe("gfx942"))
    for k in range(16, 170, 16):
        levers = {"pipeline": pipeline, "tile_m": 32, "tile_n": 32, "tile_k": 16}
        assert_right(device, *completed("gfx942", f"m=40,n=33,k={k}", levers))


def test_aligned_lines_with_a_ragged_length():
    problem, config = completed("gfx942", "m=21,n=19,k=77", "tile_m=32,tile_n=32")
    assert_right(Simulator(describe("gfx942")), problem, config, [Gaps(0, 3), Gaps(0, 3), Gaps(0, 5)])


@pytest.mark.parametrize("layout", ["rcr", "crr"])
def test_every_misalignment_of_start_stride_and_end(layout):
    """The neighbours are NaN, so one that came along in a word would show."""
    device = Simulator(describe("gfx942"))
    for before, after_line, k in product((0, 1), (0, 1), (1, 2, 7, 64, 65, 102, 103)):
        problem, config = completed("gfx942", f"m=33,n=18,k={k},layout={layout}", "tile_m=32,tile_n=32")
        assert_right(device, problem, config, [Gaps(before, after_line)] * 3)


def test_every_tile_of_a_grid_with_a_partial_band():
    problem, config = completed("gfx942", "m=170,n=40,k=8,batch=2", "tile_m=16,tile_n=16")
    assert_right(Simulator(describe("gfx942")), problem, config)


@pytest.mark.parametrize(("preset", "arch"), [("compute", "gfx950"), ("memory", "gfx1100"), ("latency", "gfx90a")])
def test_presets(preset, arch):
    assert_right(Simulator(describe(arch)), *completed(arch, "m=264,n=136,k=200", GEMM.presets()[preset].config))


@pytest.mark.parametrize("layout", ["rcr", "crr"])
def test_offsets_past_two_to_the_31_elements(layout):
    """Only the pages that hold elements are touched, so the gaps cost no memory."""
    device, arch = Simulator(describe("gfx942")), find_arch("gfx942")
    problem, config = completed("gfx942", f"m=40,n=40,k=40,layout={layout}", "tile_m=32,tile_n=32")
    stride, values = 2**26, np.random.default_rng(0).integers(-3, 4, (2, 40, 40)).astype(np.float16)
    memory = mmap.mmap(-1, 2 * 40 * stride, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
    lines = np.frombuffer(memory, np.float16).reshape(40, stride)
    views = [lines[:, 64 * i : 64 * i + 40] for i in range(3)]
    a, b, c = (view if major == "r" else view.T for view, major in zip(views, layout, strict=True))
    a[...], b[...] = values
    tensors = {
        name: Tensor("fp16", (1, 40, 40), (0, *(step // 2 for step in view.strides)), address=view.ctypes.data)
        for name, view in zip("abc", (a, b, c), strict=True)
    }
    module = device.load(build(toolchain_for_device(device.info), GEMM.source(arch, problem.signature(), config)))
    for launch in GEMM.launches(problem, config, Call(arch, 1, tensors)):
        module.prepare(launch)(device.stream)
    np.testing.assert_array_equal(c, values[0] @ values[1])


def test_a_very_long_fp32_sum_is_within_tolerance():
    problem, config = completed("gfx1201", "m=16,n=16,k=300000,dtype=fp32", "tile_m=16,tile_n=16")
    assert_right(Simulator(describe("gfx1201")), problem, config)
    assert GEMM.tolerance(problem.replace(k=2**14), problem.tensors()["c"]).atol == 2**-15
