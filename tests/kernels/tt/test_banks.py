"""Operand buffers and accumulator tiles are free of bank conflicts, under a model of which lanes LDS serves together.

The HipKittens paper measured gfx950's groups for wide reads: one kind over 64 banks, and one over 32 that is assumed
here for the other architectures. Every access must also pass in runs of neighbouring lanes that fill a line of banks.
"""

import ctypes
from pathlib import Path

import numpy as np
import pytest

from tiletune.build.builder import build
from tiletune.build.targets import toolchain_for_device
from tiletune.device.simulator import Simulator, describe
from tiletune.sdk import Launch, Source

THREADS = 256
# In fours of lanes, within each 32.
GROUPS_32_BANKS = [(0, 5), (1, 4), (2, 7), (3, 6)]
GROUPS_64_BANKS = [(0, 3, 5, 6), (1, 2, 4, 7)]


def groupings(arch, size, write):
    """Pairs of a line's bytes and the lanes served together."""
    line = 256 if arch == "gfx950" and not write else 128
    runs = np.arange(THREADS).reshape(-1, min(line // size, 32))
    if write or size < 16:
        return [(line, runs)]
    fours = np.arange(THREADS).reshape(-1, 8, 4)[:, GROUPS_64_BANKS if arch == "gfx950" else GROUPS_32_BANKS]
    return [(line, runs), (line, fours.reshape(runs.shape))]


def ways(addresses, size, line, groups):
    """The most different words that one group asks of one bank."""
    words = (np.unique(addresses[lanes, None] // 4 + np.arange(size // 4)) for lanes in groups)
    return max(np.bincount(asked % (line // 4)).max() for asked in words)


def test_the_model_sees_the_conflicts_of_a_plain_layout():
    column = np.arange(THREADS) % 32 * 128
    assert [ways(column, 16, *grouping) for grouping in groupings("gfx942", 16, False)] == [8, 8]


@pytest.mark.parametrize(
    ("arch", "dtype", "size", "depth", "chained"),
    [
        *((arch, "fp16", 32, 16, chained) for arch in ("gfx942", "gfx950") for chained in (False, True)),
        *((arch, "fp16", 16, 32, chained) for arch in ("gfx942", "gfx950") for chained in (False, True)),
        *((arch, "fp32", size, 16, False) for arch in ("gfx942", "gfx950") for size in (16, 32)),
        ("gfx1100", "fp16", 16, 16, False),
        ("gfx1201", "fp16", 16, 16, False),
        ("gfx1201", "fp32", 16, 4, False),
    ],
)
def test_no_access_conflicts(arch, dtype, size, depth, chained):
    device = Simulator(describe(arch))
    constants = {"DTYPE": dtype, "SIZE": size, "DEPTH": depth, "CHAINED": chained}
    source = Source(Path(__file__).with_name("banks.hip"), ["banks"], constants)
    report = np.zeros((2000, 2 + THREADS), np.int32)
    launch = Launch("banks", (1,), (THREADS,), [ctypes.c_uint64(report.ctypes.data)], shared_bytes=65536)
    device.load(build(toolchain_for_device(device.info), source)).prepare(launch)(device.stream)

    accesses = report[report[:, 0] > 0]
    assert set(accesses[:, 1]) == {0, 1}
    conflicts = [
        (index, int(width), "write" if write else "read")
        for index, (width, write) in enumerate(accesses[:, :2])
        for grouping in groupings(arch, width, write)
        if ways(accesses[index, 2:], width, *grouping) > 1
    ]
    assert conflicts == []
