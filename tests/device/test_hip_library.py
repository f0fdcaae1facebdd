"""Templates as entries, and the standard headers: the same answers in the simulator and on a GPU."""

import ml_dtypes
import numpy as np
import pytest

from tests.device.launching import HIP, Program
from tiletune.architectures import find_arch
from tiletune.build.builder import build
from tiletune.build.targets import toolchain_for_arch
from tiletune.device.discovery import find_device, open_device
from tiletune.errors import DeviceError
from tiletune.model.launch import Source

FLOATS = {"__half": np.float16, "hip_bfloat16": ml_dtypes.bfloat16, "float": np.float32, "double": np.float64}
OF_HALVES, OF_INTEGERS = "reduce::greatest<__half, THREADS>", "reduce::greatest<int, 64>"
ENTRIES = [OF_HALVES, OF_INTEGERS, *(f"limits<{name}>" for name in FLOATS), "wide_atomics", "mixed"]


def program_on(device):
    return Program(open_device(device), "library.hip", ENTRIES, THREADS=256)


@pytest.fixture(params=["sim:gfx942", pytest.param("gpu", marks=pytest.mark.gpu)])
def program(request):
    return program_on(request.getfixturevalue("gpu") if request.param == "gpu" else find_device(request.param))


@pytest.mark.parametrize(("arch", "waves"), [("gfx942", 4), ("gfx1201", 8), ("sm_90a", 8)])
def test_builds_for_real_and_reports_the_first_entry(arch, waves):
    binary = build(toolchain_for_arch(find_arch(arch)), Source(HIP / "library.hip", ENTRIES, {"THREADS": 256}))
    assert len(set(binary.symbols.values())) == len(ENTRIES)
    assert (binary.resources.block_threads, binary.resources.shared_bytes) == (256, 4 * waves)
    assert "warning" not in binary.log


@pytest.mark.parametrize(("entry", "dtype", "threads"), [(OF_HALVES, np.float16, 256), (OF_INTEGERS, np.int32, 64)])
def test_each_instance_of_a_template_is_an_entry(program, entry, dtype, threads):
    x, out = np.random.default_rng(0).integers(-2000, 2000, threads).astype(dtype), np.zeros(1, dtype)
    program.run(entry, x, out, block=(threads,))
    assert out[0] == x.max()


def test_the_simulator_knows_each_instances_bounds_and_lds():
    program, x = program_on(find_device("sim:gfx942")), np.zeros(256, np.int32)
    assert program.binary.resources.shared_bytes == 16
    with pytest.raises(DeviceError, match="allow 64"):
        program.run(OF_INTEGERS, x, x, block=(256,))


@pytest.mark.parametrize("name", FLOATS)
def test_numeric_limits(program, name):
    out, info = np.zeros(6, FLOATS[name]), ml_dtypes.finfo(FLOATS[name])
    program.run(f"limits<{name}>", out, block=(6,))
    expected = [info.tiny, info.max, info.min, info.eps, np.inf, np.nan]
    np.testing.assert_array_equal(out.astype(np.float64), list(map(float, expected)))


def test_atomics_on_64_bit_integers(program):
    out = np.zeros(6, np.int64)
    program.run("wide_atomics", out)
    assert (out >> 40).tolist() == [-1824, 1824, -60, 3, -1, -(2**23)]


def test_arguments_of_mixed_types_and_the_rarer_functions(program):
    out = np.zeros(25)
    program.run("mixed", np.array([3, 2.5], np.float32), out, block=(1,))
    # NVIDIA's pow may be out in the last bits.
    assert out[:14].round(12).tolist() == [8, 6.25, 3.5, 3, 2, -np.inf, 3.5, 5, 2.5, 1, 0, 2.5, 2.5, 0]
    assert out[14:].tolist() == [3, 2, 0.5, 1.5, 2.5, 3, -6, 7, 2, 0, 0]
