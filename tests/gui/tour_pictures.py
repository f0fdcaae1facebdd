"""Takes the pictures of docs/tour.md anew, from the real window. It needs no GPU.

    python tests/gui/tour_pictures.py

With no display, set QT_QPA_PLATFORM=offscreen. The window's settings and store are temporary ones.
"""

import os
import tempfile
from pathlib import Path

from driver import Driver

from tiletune.gui.app import keep_responsive

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"


def recorded_study(driver):
    window = driver.window
    driver.click(window.plots.recorded)
    driver.settle()
    best = driver.session.results.best()
    driver.click(window.plots.view.viewport(), window.plots.view.position_of(int(best[len(best) // 2])))
    driver.settle()
    driver.tab(window.details.tabs, "Samples")
    driver.photograph(IMAGES / "tour-study.png")
    driver.menu("View", "Dark theme")
    driver.tab(window.plots.tabs, "Roofline")
    driver.photograph(IMAGES / "tour-roofline.png", window.plots.parentWidget())
    driver.menu("View", "Light theme")


def kernel_editor(driver):
    editor = driver.window.kernel.editor
    driver.pick(editor.presets, "compute")
    driver.settle()
    driver.pick(editor.buttons["split_k"], "2", tick=True)
    driver.settle()
    driver.photograph(IMAGES / "tour-editor.png", driver.window.arrangement.tools)


def routes(driver):
    panel = driver.window.registries
    driver.menu("Examples", "routing rule")
    driver.settle()
    driver.click(driver.window.notices.dismiss)
    driver.tab(panel.pages, "Routes")
    driver.click_row(panel.routes.table, 2)
    driver.photograph(IMAGES / "tour-routes.png", driver.window.arrangement.tools)


def main():
    IMAGES.mkdir(exist_ok=True)
    driver = Driver((1366, 768))
    keep_responsive(driver.window)
    try:
        driver.menu("View", "Light theme")
        driver.pick(driver.window.toolbar.device, "Simulated gfx942")
        for scene in recorded_study, kernel_editor, routes:
            scene(driver)
    finally:
        driver.close()
    assert not driver.errors, driver.errors


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TILETUNE_HOME"] = home
        main()
