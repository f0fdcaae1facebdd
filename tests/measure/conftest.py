import shutil
from pathlib import Path

import pytest

from tiletune.device.discovery import find_device
from tiletune.measure.local import LocalBench
from tiletune.plugins import Catalog

FAULTY = Path(__file__).parent / "faulty"


@pytest.fixture
def plugin(home):
    """The folder of this test's own copy of the faulty operators, installed as a user's plugin."""
    return shutil.copytree(FAULTY, home / "data" / "plugins" / "faulty", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture(params=["simulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    return find_device("sim:gfx942") if request.param == "simulator" else request.getfixturevalue("gpu")


@pytest.fixture(scope="module")
def shared_benches():
    benches = {}
    yield benches
    for bench in benches.values():
        bench.close()


@pytest.fixture
def bench(device, plugin, shared_benches):
    """One bench for a module's tests on a device, so each also shows that those before it left nothing behind."""
    if device.id not in shared_benches:
        shared_benches[device.id] = LocalBench(Catalog.load(), device)
    return shared_benches[device.id]


@pytest.fixture
def new_bench(plugin):
    """Opens benches, on the simulator unless another device is given, and closes them after the test."""
    benches = []

    def open_bench(device=None):
        benches.append(LocalBench(Catalog.load(), device or find_device("sim:gfx942")))
        return benches[-1]

    yield open_bench
    for bench in benches:
        bench.close()
