import shutil
from pathlib import Path

import pytest


@pytest.fixture
def tally(home):
    """Installs the operator `tally` as a user's plugin."""
    source = Path(__file__).parent / "tally"
    shutil.copytree(source, home / "data" / "plugins" / "tally", ignore=shutil.ignore_patterns("__pycache__"))
