import gc
import threading

import pytest


@pytest.fixture
def open_window(request):
    """Opens windows, and fails the test if one showed an unexpected error, or left a thread or a widget behind."""
    pytest.importorskip("pytestqt")
    app = request.getfixturevalue("qapp")
    request.getfixturevalue("qtbot")
    from shiboken6 import isValid

    from tests.gui.driver import Driver

    drivers = []

    def open_one(**options):
        drivers.append(Driver(**options))
        return drivers[-1]

    # As in the program: a collection on another thread could destroy a Qt object there.
    gc.disable()
    yield open_one
    for driver in reversed(drivers):
        if isValid(driver.window):
            driver.close()
    gc.enable()
    gc.collect()
    assert [error for driver in drivers for error in driver.errors] == []
    assert not [thread for thread in threading.enumerate() if thread.name == "tiletune-task"]
    assert not [widget for widget in app.topLevelWidgets() if widget.isVisible()]


@pytest.fixture
def ui(open_window):
    """A window on the simulator, whatever GPU there is, with GEMM chosen."""
    driver = open_window()
    driver.pick(driver.window.toolbar.device, "Simulated gfx942")
    driver.choose(driver.window.toolbar.operator, "GEMM")
    driver.settle()
    return driver


def pytest_ignore_collect(collection_path):
    """Machines with no Qt, such as a GPU server, skip the tests that import it."""
    from importlib.util import find_spec

    return True if collection_path.name.startswith("test_") and not find_spec("pytestqt") else None
