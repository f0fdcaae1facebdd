"""Starting the program: with a display, with none, and with a system library missing."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tiletune.gui import startup
from tiletune.paths import config_dir, data_dir
from tiletune.tuning.store import Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these checks are for Linux")


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    for name in "QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)


def test_no_display_is_said(monkeypatch, tmp_path):
    assert startup.why_no_window().startswith("There is no display")
    monkeypatch.setattr(startup, "missing_libraries", lambda files: [])
    monkeypatch.setenv("WAYLAND_DISPLAY", str(tmp_path / "absent"))
    assert startup.why_no_window().startswith("There is no display")


def test_a_library_that_the_loader_cannot_find_is_named(monkeypatch, tmp_path):
    import PySide6

    plugin = (Path(PySide6.__file__).parent / "Qt" / "plugins" / "platforms" / "libqxcb.so").read_bytes()
    (tmp_path / "plugin.so").write_bytes(plugin.replace(b"libxcb-cursor.so.0", b"libxcb-cursor.so.9"))
    assert "libxcb-cursor.so.9" in startup.missing_libraries([tmp_path / "plugin.so"])
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setattr(startup, "missing_libraries", lambda files: ["libxcb-cursor.so.0"] * (len(files) == 2))
    assert "Qt needs libxcb-cursor.so.0" in startup.why_no_window()


@pytest.mark.parametrize(
    ("systems", "command"),
    [
        (["ubuntu", "debian"], "Run: sudo apt install libegl1 libxcb-cursor0"),
        (["rocky", "rhel", "fedora"], "Run: sudo dnf install libglvnd-egl xcb-util-cursor"),
        (["arch"], "Run: sudo pacman -S libglvnd xcb-util-cursor"),
        ([], "On Debian or Ubuntu, run: sudo apt install libegl1 libxcb-cursor0"),
    ],
)
def test_its_package_is_named(systems, command):
    assert startup.advice(["libEGL.so.1", "libxcb-cursor.so.0"], systems).endswith(command)


def until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


@pytest.mark.skipif(not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="Xvfb or xdotool is not installed")
def test_the_installed_program_runs_a_study_under_xvfb(monkeypatch, tmp_path):
    def xdotool(*words):
        return subprocess.run(["xdotool", *words], capture_output=True, text=True, check=False).stdout.split()

    def finished():
        with Store() as store:
            if not (studies := store.studies()):
                xdotool("windowfocus", window, "key", "F5")
            return [store.measurements(study.id) for study in studies if study.state == "done"]

    (tmp_path / "shapes.csv").write_text("m,n,k\n64,64,64\n")
    program = shutil.which("tiletune", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "1366x768x24", "-nolisten", "tcp"]
    with subprocess.Popen(screen, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        with subprocess.Popen([program, tmp_path / "shapes.csv"], stderr=subprocess.PIPE, text=True) as app:
            try:
                window = until(lambda: xdotool("search", "--onlyvisible", "--name", "^Tiletune$"))[0]
                settings = config_dir() / "window.json"
                until(lambda: settings.exists() and '"m":64' in settings.read_text())
                (results, *_) = until(finished)
                app.terminate()
                complaints = app.communicate(timeout=30)[1]
            finally:
                app.kill()
                server.terminate()
    assert [(m.operator, m.problem["m"], m.status) for m in results] == [("gemm", 64, "ok")]
    assert app.returncode == 0
    assert "Traceback" not in complaints + (data_dir() / "window.log").read_text()
