"""Two chained products with a row reduction between them. Small integers make every result exact."""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from tiletune.build.builder import build
from tiletune.build.targets import toolchain_for_arch, toolchain_for_device
from tiletune.device.discovery import find_device, open_device
from tiletune.sdk import DTYPES, Launch, Source, find_arch

KEYS, DIMS = 32, 64


def source(dtype, size, depth, asynchronous):
    constants = {"DTYPE": dtype, "SIZE": size, "DEPTH": depth, "ASYNC": asynchronous}
    return Source(Path(__file__).with_name("chain.hip"), ["chain"], constants)


def check(info, dtype, size, depth, asynchronous):
    device = open_device(info)
    module = device.load(build(toolchain_for_device(info), source(dtype, size, depth, asynchronous)))
    rows, length = 2 * size - 3, 2 * KEYS - 5
    for stride in DIMS, DIMS + 1:
        inputs = np.random.default_rng(0).integers(-1, 2, (3, 64, stride)).astype(DTYPES[dtype].numpy)
        out = np.full((2 * size, DIMS), np.nan, np.float32)
        arrays = [*inputs, out]
        addresses = [device.allocate(array.nbytes) for array in arrays]
        for address, array in zip(addresses, arrays, strict=True):
            device.upload(address, array)
        arguments = [*map(ctypes.c_uint64, addresses), *map(ctypes.c_int, (stride, rows, length))]
        threads = 2 * find_arch(info.arch).wave_size
        module.prepare(Launch("chain", (1,), (threads,), arguments, 4 * KEYS * DIMS * 2))(device.stream)
        device.download(addresses[-1], out)
        for address in addresses:
            device.free(address)

        q, k, v = inputs[..., :DIMS].astype(np.float32)
        k[length:] = v[length:] = 0
        scores = (q[:rows] @ k.T).reshape(rows, 2, KEYS)
        scores += np.arange(rows)[:, None, None] % size - scores.max(axis=2, keepdims=True)
        np.testing.assert_array_equal(out[:rows], scores.reshape(rows, -1) @ v)
        assert np.isnan(out[rows:]).all()
    module.unload()


@pytest.mark.parametrize(
    ("arch", "dtype", "size", "depth", "asynchronous"),
    [
        ("gfx90a", "bf16", 32, 8, True),
        ("gfx942", "fp16", 32, 16, False),
        ("gfx942", "fp16", 16, 16, True),
        ("gfx950", "bf16", 32, 16, True),
        ("gfx950", "fp16", 16, 32, False),
        ("gfx1100", "fp16", 32, 16, False),
        ("gfx1201", "bf16", 16, 16, False),
    ],
)
def test_in_the_simulator(arch, dtype, size, depth, asynchronous):
    check(find_device(f"sim:{arch}"), dtype, size, depth, asynchronous)


@pytest.mark.parametrize(
    ("arch", "instruction"), [("gfx942", "global_load_lds_dword "), ("gfx950", "global_load_lds_dwordx4")]
)
def test_asynchronous_copies_compile_to_their_instruction(arch, instruction):
    assert instruction in toolchain_for_arch(find_arch(arch)).assembly(source("fp16", 32, 16, True))


def test_it_compiles_for_nvidia():
    assert build(toolchain_for_arch(find_arch("sm_80")), source("bf16", 32, 16, True)).resources.registers > 0


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "size"), [("fp16", 16), ("bf16", 32)])
@pytest.mark.parametrize("asynchronous", [False, True])
def test_on_the_gpu(gpu, dtype, size, asynchronous):
    if asynchronous and "async_copy" not in find_arch(gpu.arch).features:
        pytest.skip(f"{gpu.arch} has no asynchronous copies")
    check(gpu, dtype, size, 16, asynchronous)
