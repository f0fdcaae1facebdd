"""What was written for release 0.1, or stored by it, keeps working. Everything in release_0_1 was made with it."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from tests.compatibility import interface
from tiletune import Dispatcher, TiletuneError, load_registry
from tiletune.build.builder import build
from tiletune.build.targets import toolchain_for_arch
from tiletune.cli import main
from tiletune.gui.state.settings import SettingsFiles
from tiletune.model.codec import to_json
from tiletune.plugins import Catalog
from tiletune.sdk import Source, find_arch

RELEASE = Path(__file__).with_name("release_0_1")
RELEASED = json.loads((RELEASE / "interface.json").read_text())


@pytest.fixture
def tiletune(capsys, monkeypatch):
    """Runs a command with the released plugin loaded, and gives its JSON."""
    monkeypatch.setenv("TILETUNE_PLUGIN_PATH", str(RELEASE / "released_plugin"))

    def run(line, *more):
        status = main([*line.split(), *map(str, more), "--json"])
        out, err = capsys.readouterr()
        assert status == 0, out + err
        return json.loads(out)

    return run


def holds(now, then):
    """Whether JSON has all that it had. Objects may have gained members."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def breaks_calls(then, now):
    """Whether a call that fitted the parameters `then` may not fit those `now`."""
    then, now = then.split(), now.split()
    positional = then[: next((at for at, word in enumerate(then) if word.startswith("*")), None)]
    return (
        [word.rstrip("=") for word in now[: len(positional)]] != [word.rstrip("=") for word in positional]
        or any(word != "*" and word not in now and f"{word}=" not in now for word in then)
        or any(word not in then for word in now if not word.endswith("=") and not word.startswith("*"))
    )


@pytest.mark.parametrize(
    ("now", "broken"),
    [("a b= c= * d=", False), ("a= b= d=", False), ("b= a * d=", True), ("a b * d=", True), ("a b= * d= e", True)],
)
def test_the_comparison_of_parameters(now, broken):
    assert breaks_calls("a b= * d=", now) == broken


def test_every_python_name_stays_and_takes_the_same_calls():
    broken = {}
    for path, then in RELEASED["python"].items():
        root = max((name for name in interface.ROOTS if path.startswith(f"{name}.")), key=len)
        *owners, name = path.removeprefix(f"{root}.").split(".")
        owner = reduce(lambda above, below: getattr(above, below, None), owners, interface.ROOTS[root])
        if not hasattr(owner, name) and name not in interface.members(owner):
            broken[path] = "is gone"
        elif then is not None and breaks_calls(then, now := interface.parameters(getattr(owner, name)) or ""):
            broken[path] = f"took ({then}), and takes ({now})"
    assert not broken


def test_a_plugin_need_define_no_more_methods():
    for base, methods in interface.abstract_methods().items():
        assert set(methods) <= set(RELEASED["abstract"][base]), base


def test_every_command_keeps_its_flags():
    now = dict(interface.flags())
    for command, flags in RELEASED["commands"].items():
        assert set(flags.split()) <= set(now[command].split()), command


@pytest.mark.parametrize("arch", ["gfx942", "sm_90a"])
def test_the_tile_library_keeps_its_names_and_the_plugin_builds(arch, tiletune):
    source = Source(RELEASE / "names.hip", ["names"], {"HOPPER": arch == "sm_90a"})
    build(toolchain_for_arch(find_arch(arch)), source)
    for operator in "scaled_rows", "gram":
        tiletune(f"build {operator} --arch {arch}")


@pytest.mark.parametrize(
    ("line", "config"),
    [
        ("scaled_rows --config threads=64", {"threads": 64}),
        ("gram", {"pipeline": "tiles"}),
        ("gram --problem rows=9,cols=5", {"pipeline": "scalar", "threads": 64}),
    ],
)
def test_the_plugin_runs_and_is_right(tiletune, line, config):
    [result] = tiletune(f"run {line} --device sim:gfx942")["results"]
    assert (result["status"], result["config"]) == ("ok", config)


def test_the_plugins_reader_reads(tiletune, tmp_path):
    (tmp_path / "calls.log").write_text("gram(8, 16)\ngram(8, 16)\n")
    (tmp_path / "config.json").write_text('{"hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2}')
    for file in "calls.log", "config.json":
        [listed] = tiletune("shapes gram", tmp_path / file, "--tokens", 8)["problems"]
        assert listed == {"rows": 8, "cols": 16, "dtype": "fp16", "count": 2}


def test_the_program_runs():
    plugins = {"TILETUNE_PLUGIN_PATH": str(RELEASE / "released_plugin")}
    ran = subprocess.run([sys.executable, RELEASE / "program.py"], env=os.environ | plugins, capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()


def test_the_registry_routes_as_it_did(tiletune):
    stored = json.loads((RELEASE / "registry.json").read_text())
    for route in stored["routes"]:
        problem = ",".join(f"{key}={value}" for key, value in route["problem"].items())
        line = f"registry route --operator {route['operator']} --problem {problem}"
        [now] = tiletune(line, RELEASE / "registry.json")["routes"]
        assert (now["kernel"], now["basis"]) == (route["kernel"], route["basis"])


@pytest.mark.filterwarnings("ignore:.*made for sm_90a")
def test_a_program_on_the_shipped_registry_still_runs_on_another_card():
    shipped, a = load_registry("h100-gemm"), np.ones((16, 32), np.float16)
    dispatch = Dispatcher(shipped, "sim:gfx942")
    with pytest.warns(UserWarning, match="on gfx942, so such calls run an untuned one"):
        assert (dispatch(a, a.T) == 32).all()
    strict = Dispatcher(shipped, "sim:gfx942", fallback=False)
    assert (strict(a, a.T) == 32).all() and strict.explain(a, a.T).entry in shipped.kernels
    with pytest.raises(TiletuneError, match="has no gemm kernel for dtype=fp32"):
        strict(a.astype(np.float32), a.astype(np.float32).T)


def test_the_store_opens_whole(tiletune, home):
    (home / "data").mkdir()
    with closing(sqlite3.connect(home / "data" / "store.sqlite")) as database:
        database.executescript((RELEASE / "store.sql").read_text())
    for number, then in json.loads((RELEASE / "results.json").read_text()).items():
        assert holds(tiletune(f"history {number}")["results"], then), number


def test_the_windows_settings_and_its_registries_come_back(home):
    for name, folder in ("window.json", home / "config"), ("registry.json", home / "data" / "registries"):
        folder.mkdir(parents=True)
        shutil.copy(RELEASE / name, folder)
    now = json.loads(to_json(SettingsFiles().load(pytest.fail)))
    then = json.loads((RELEASE / "window.json").read_text())
    then["setup"]["registries"] = [{"name": "registry"}]
    del then["version"]
    assert holds(now, then)


def test_a_plugin_that_was_switched_off_stays_off(home):
    (home / "config").mkdir()
    shutil.copy(RELEASE / "plugins.json", home / "config")
    catalog = Catalog.load()
    assert "gemm" in catalog.operators and "fmha" not in catalog.operators and not catalog.faults
