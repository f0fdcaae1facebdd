import configparser
import shlex
import subprocess
from xml.etree import ElementTree

import tiletune
from tiletune.cli import main
from tiletune.cli.launcher import exec_line
from tiletune.paths import RESOURCES


def test_the_launcher_is_installed_runs_and_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert main(["launcher"]) == 0
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(tmp_path / "applications" / "tiletune.desktop")
    command = shlex.split(entry["Desktop Entry"]["Exec"].replace("%f", "--version"))
    assert subprocess.check_output(command, text=True).strip() == f"tiletune {tiletune.__version__}"
    icon = tmp_path / "icons/hicolor/scalable/apps" / f"{entry['Desktop Entry']['Icon']}.svg"
    assert icon.read_text() == (RESOURCES / "icons" / "tiletune.svg").read_text()
    (metainfo,) = (tmp_path / "metainfo").iterdir()
    assert ElementTree.parse(metainfo).findtext("launchable") == "tiletune.desktop"
    assert main(["launcher", "--remove"]) == 0
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_an_odd_path_is_escaped():
    assert exec_line("/my env/$5 100%/python") == r'Exec="/my env/\\$5 100%%/python" -P -m tiletune %f'
