import pytest

from tiletune.tuning.store import Store


@pytest.fixture
def store():
    with Store() as store:
        yield store
