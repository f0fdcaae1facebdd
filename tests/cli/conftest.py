import json
from typing import NamedTuple

import pytest

from tiletune.cli import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. `more` are arguments that hold spaces."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = main([*line.split(), *more])
        return Finished(status, *capsys.readouterr())

    return run
