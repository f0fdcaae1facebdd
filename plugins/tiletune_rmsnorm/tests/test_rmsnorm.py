from pathlib import Path

from tiletune.authoring import assert_conforms


def test_rmsnorm_conforms():
    assert_conforms("rmsnorm", Path(__file__).parents[1])
