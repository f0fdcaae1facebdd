import struct

import pytest

from tiletune.measure.clocks import amd_clocks
from tiletune.model.measurement import Clocks


def metrics(bits, size=120, version=(1, 3)):
    table = bytearray(b"\x11" * size)
    struct.pack_into("<HBB", table, 0, size, *version)
    struct.pack_into("<Q", table, 112, bits)
    return bytes(table)


@pytest.fixture
def card(tmp_path):
    sensors = tmp_path / "hwmon" / "hwmon7"
    sensors.mkdir(parents=True)
    (sensors / "freq1_input").write_text("2099999000\n")
    (sensors / "freq2_input").write_text("1300000000\n")
    return tmp_path


@pytest.mark.parametrize(
    ("table", "reasons"),
    [
        (metrics(0), ()),
        (metrics(1), ("power cap",)),
        (metrics(1 << 16 | 1 << 34), ("current limit", "temperature")),
        (metrics(1 << 36), ()),
        (metrics(2**64 - 1), ()),
        (metrics(1, 288, (1, 5)), ()),
        (metrics(1)[:50], ()),
    ],
    ids=["none", "power", "two", "hot spot", "unfilled", "other version", "cut short"],
)
def test_amd_clocks_and_throttling(card, table, reasons):
    (card / "gpu_metrics").write_bytes(table)
    assert amd_clocks(card) == Clocks(2100, 1300, reasons)


def test_what_the_driver_does_not_give_is_left_out(card):
    (card / "hwmon/hwmon7/freq2_input").unlink()
    assert amd_clocks(card) == Clocks(2100, 0)
    (card / "hwmon/hwmon7/freq1_input").write_text("")
    assert amd_clocks(card) is None
    assert amd_clocks(card / "absent") is None
