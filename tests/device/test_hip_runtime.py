"""The AMD path from the command line down, through a stand-in for libamdhip64. Each run is a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.device import stand_in

CHECKOUT = Path(__file__).parents[2]
MI210 = {"name": "AMD Instinct MI210", "arch": "gfx90a:sramecc+:xnack-"}
MI300X = {"name": "AMD Instinct MI300X", "arch": "gfx942:sramecc+:xnack-"}
RADEON = {"name": "AMD Radeon RX 9070", "arch": "gfx1201"}
INTEGRATED = {"name": "", "arch": "gfx1103", "integrated": 1}


def link(library, functions):
    from tiletune.build.clang import zig_clang

    library.parent.mkdir(parents=True)
    listed = " ".join(f"FORWARD({name})" for name in functions)
    source, compiled = Path(__file__).with_name("stand_in.cpp"), library.with_name("stand_in.o")
    options = ["-fPIC", "-fno-exceptions", f"-DFUNCTIONS={listed}"]
    subprocess.run([*zig_clang().compiler, *options, "-c", source, "-o", compiled], check=True)
    subprocess.run([*zig_clang().linker, "-shared", compiled, "-o", library], check=True)
    return library


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return link(tmp_path_factory.mktemp("rocm") / "lib" / "libamdhip64.so", stand_in.FUNCTIONS)


@pytest.fixture
def python(library, tmp_path):
    # A ROCm build of PyTorch would bring a runtime that wins over the stand-in.
    for package in "torch", "_rocm_sdk_core":
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text("raise ImportError")

    def run(*arguments, cards=(MI300X,), **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HIP_", "HSA_"))}
        environment = inherited | {
            "ROCM_PATH": str(library.parents[1]),
            "STAND_IN_CARDS": json.dumps(cards),
            "STAND_IN_TWINS": str(tmp_path),
            "PYTHONPATH": os.pathsep.join([str(tmp_path), str(CHECKOUT), *sys.path]),
        }
        done = subprocess.run([sys.executable, *arguments], env=environment | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def tiletune(python):
    return lambda *arguments, **rest: json.loads(python("-m", "tests.device.stand_in", *arguments, "--json", **rest))


def amd(found):
    return [device for device in found["devices"] if device["id"].startswith("hip:")]


def test_lists_discrete_cards_first_and_says_which_it_cannot_build_for(tiletune):
    found = tiletune(
        "devices",
        cards=[INTEGRATED, {"name": "RX 6800", "arch": "gfx1030"}, MI300X, MI210 | {"arch": "gfx90a"}, RADEON],
    )
    assert [(device["id"], device["name"], device["arch"], device["llc_bytes"] >> 20) for device in amd(found)] == [
        ("hip:2", "AMD Instinct MI300X", "gfx942", 256),
        ("hip:3", "AMD Instinct MI210", "gfx90a", 1),
        ("hip:4", "AMD Radeon RX 9070", "gfx1201", 64),
        ("hip:0", "AMD gfx1103", "gfx1103", 96),
    ]
    first = amd(found)[0]
    assert (first["driver"], first["compute_units"], first["memory_bytes"]) == ("HIP 7.1.25424", 6, 16 << 30)
    assert any("hip:1 (RX 6800) cannot be used. Its architecture is gfx1030" in line for line in found["problems"])


def test_devices_are_those_that_the_runtime_shows(tiletune):
    found = tiletune("devices", cards=[MI300X, RADEON], HIP_VISIBLE_DEVICES="1", HSA_OVERRIDE_GFX_VERSION="12.0.1")
    (device,) = amd(found)
    assert (device["id"], device["arch"]) == ("hip:0", "gfx1201")
    assert device["driver"] == "HIP 7.1.25424, HSA_OVERRIDE_GFX_VERSION=12.0.1"
    assert "HSA_OVERRIDE_GFX_VERSION=12.0.1" in device["notes"][0]


# Each cold sample reads through four times the card's cache, in the simulator. So that card has a small one.
@pytest.mark.parametrize(
    ("command", "cards"),
    [
        ("gemm --problem m=70,n=72,k=40 --config tile_m=64,tile_n=64", [INTEGRATED, MI210]),
        ("fmha --problem batch=1,nhead=1,seqlen_q=20,seqlen_k=33,hdim=64 --warm", [MI300X, RADEON]),
    ],
    ids=["gemm", "fmha"],
)
def test_a_whole_run(cold_home, tiletune, command, cards):
    (result,) = tiletune("run", *command.split(), "--device", "hip:1", cards=cards)["results"]
    assert result["status"] == "ok"
    assert result["time_us"] > 0


def test_takes_the_loaded_copy_then_pytorchs_then_the_systems(python, library, tmp_path):
    def copies_in_use(before=""):
        script = f"import ctypes; from tiletune.device import hip; {before}hip.devices()"
        maps = python("-c", f"{script}; print(open('/proc/self/maps').read())")
        return {Path(line.split(maxsplit=5)[-1]) for line in maps.splitlines() if "libamdhip64" in line}

    assert copies_in_use() == {library}
    (tmp_path / "torch" / "lib").mkdir()
    pytorchs = Path(shutil.copy(library, tmp_path / "torch" / "lib"))
    assert copies_in_use() == {pytorchs}
    loaded = Path(shutil.copy(library, tmp_path / "libamdhip64.so.6.4.60401"))
    assert copies_in_use(f"ctypes.CDLL({str(loaded)!r}); ") == {loaded}


def test_refuses_a_runtime_that_is_too_old_or_broken(python, tmp_path):
    script = "from tiletune.device import hip\ntry: hip.devices()\nexcept hip.DeviceError as error: print(error)"
    old = link(tmp_path / "old" / "lib" / "libamdhip64.so", ["hipInit"])
    assert "is older than ROCm 6" in python("-c", script, ROCM_PATH=str(old.parents[1]))
    old.write_text("not a library")
    assert f"{old} did not load" in python("-c", script, ROCM_PATH=str(old.parents[1]))


CLOCKS = """
import pathlib, sys
from tiletune.device import hip
from tiletune.measure import clocks
clocks.PCI_DEVICES = pathlib.Path(sys.argv[1])
print([reading and reading.core_mhz for reading in (clocks.clock_reader(card)() for card in hip.devices())])
"""


def test_clocks_come_from_the_card_at_the_runtimes_bus_address(python, tmp_path):
    sensors = tmp_path / "ffff:c1:00.0" / "hwmon" / "hwmon3"
    sensors.mkdir(parents=True)
    (sensors / "freq1_input").write_text("1700000000\n")
    assert python("-c", CLOCKS, tmp_path, cards=(MI210, RADEON)) == "[None, 1700]\n"


WRAPPING_GRID = """
import pytest
from tiletune.device import gpu, hip
from tiletune.errors import DeviceError
from tiletune.model.launch import Launch
module = gpu.GpuModule.__new__(gpu.GpuModule)
module._gpu, module._functions = hip.HipGpu(0), {"entry": 1}
for blocks in 2**32 + 1, 0, -1:
    with pytest.raises(DeviceError, match="cannot be launched"):
        module.prepare(Launch("entry", (blocks,), (64,), []))
print("refused")
"""


def test_a_grid_that_would_wrap_is_refused(python):
    assert python("-c", WRAPPING_GRID) == "refused\n"
