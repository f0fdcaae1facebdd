"""Operand buffers are free of bank conflicts, under a model of which lanes LDS serves together.

The groups for 16-byte reads are those that AMD's Composable Kernel blog gives for MI300 and HipKittens for gfx950.
Every other access is served in runs of neighbouring lanes that fill one line of banks.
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
CDNA3_WIDE_READS = [(0, 5), (1, 4), (2, 7), (3, 6)]
CDNA4_WIDE_READS = [(0, 3, 5, 6), (1, 2, 4, 7)]


def groupings(arch, size, write):
    """Pairs of a line's bytes and the lanes served together. RDNA's groups are not published, so both kinds must do."""
    line = 256 if arch == "gfx950" and not write else 128
    runs = np.arange(THREADS).reshape(-1, min(line // size, 32))
    if write or size < 16:
        return [(line, runs)]
    fours = np.arange(THREADS).reshape(-1, 8, 4)[:, CDNA4_WIDE_READS if arch == "gfx950" else CDNA3_WIDE_READS]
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
    launch = Launch("banks", (1,), (THREADS,), [ctypes.c_uint64(report.ctypes.data)], shared_bytes=32768)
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
