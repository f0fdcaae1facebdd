"""How results are shown: linked selection, sorting, details and exports."""

import csv
import json
from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QTabBar, QWidget

from tests.gui.driver import CONTROL
from tests.gui.synthetic import measured
from tiletune.gui.state.charts import caption
from tiletune.gui.state.results import Results


@pytest.fixture
def shown(ui):
    gemm = ui.bench.operator
    results = Results(gemm, "<b>made up")
    for size, times in (512, (9, 6, 12)), (1024, (60, 43, 30)):
        for tile, time in zip((32, 64, 128), times, strict=True):
            results.add(measured(gemm, size, {"tile_m": tile}, time, vendor_us=size / 32))
    ui.session.show(results)
    ui.settle()
    return ui


def test_points_and_rows_are_linked(shown):
    ui, view, table = shown, shown.window.plots.view, shown.window.results.table
    assert "compv4 32x64x32" in view.tooltip_at(view.position_of(3))
    ui.type(ui.window.results.filter, "512")
    ui.settle()
    ui.click(view.viewport(), view.position_of(3))
    ui.settle()
    assert [ui.rows(table)[row]["µs"] for row in table.selected_rows()] == ["60.0"]
    ui.click(view.viewport(), view.position_of(5), CONTROL)
    ui.settle()
    assert "2.00\N{MULTIPLICATION SIGN} the speed" in ui.window.details.overview.toPlainText()
    ui.double_click(view.viewport(), view.position_of(2))
    ui.settle()
    assert ui.window.kernel.editor.buttons["tile_m"].text() == "128"
    assert ui.bench.draft.axes["tile_n"] == (64,)


def test_sorting_keeps_the_selection_as_results_arrive(shown):
    ui, table = shown, shown.window.results.table
    ui.click_row(table, 0)
    ui.settle()
    header, place = table.horizontalHeader(), list(ui.rows(table)[0]).index("µs")
    ui.click(header.viewport(), QPoint(header.sectionViewportPosition(place) + 20, 8))
    ui.session.results.add(measured(ui.bench.operator, 512, {"tile_m": 16}, 7))
    ui.session.results_changed.emit()
    ui.settle()
    assert [float(row["µs"]) for row in ui.rows(table)] == [6, 7, 9, 12, 30, 43, 60]
    assert table.selected_rows() == [2]


def test_each_metric_with_the_vendor_and_the_peak(shown):
    ui, plots = shown, shown.window.plots
    assert plots.view.chart.levels == {"peak 100": 100}
    for metric, ours, vendor in ("µs", [6, 30], [16, 32]), ("vs vendor", [16 / 6, 32 / 30], None):
        ui.choose(plots.quantity, metric)
        ui.settle()
        traces = {trace.name: list(trace.y) for trace in plots.view.chart.traces}
        assert traces["best"] == pytest.approx(ours)
        assert traces.get("Vendor") == (vendor and pytest.approx(vendor))
    ui.tab(plots.tabs, "Roofline")
    assert plots.view.chart.traces[0].y.max() == 100


def test_share_of_peak_is_counted_against_a_chosen_share(shown):
    ui, summary = shown, shown.window.summary
    ui.show("Summary")
    assert "Mean share of peak: 58.2%. 2 of 2 problems reach 20%" in summary.page.toPlainText()
    ui.type(summary.share, "50")
    ui.settle()
    assert "1 of 2 problems reach 50%" in summary.page.toPlainText()


def test_a_row_shows_its_samples_resources_and_assembly(shown):
    ui, details = shown, shown.window.details
    ui.click_row(ui.window.results.table, 1)
    ui.settle()
    ui.click(details.pin)
    ui.click_row(ui.window.results.table, 2)
    ui.tab(details.tabs, "Samples")
    assert [timing.time_us for _, timing in details.samples.timings] == [6, 12, 16]
    ui.click(details.pin)
    ui.tab(details.tabs, "Resources")
    assert "Occupancy" in details.resources.toPlainText()
    ui.tab(details.tabs, "Assembly")
    assert "v_mfma" in details.assembly.toPlainText()
    ui.context_menu(ui.window.results.table, "Add to registry", "A new registry")
    ui.settle()
    assert [entry.config["tile_m"] for entry in ui.bench.registry.kernels] == [128]


def test_plots_and_results_are_exported(shown, tmp_path):
    for item in "plot as PNG", "plot as SVG", "results as CSV", "results as JSON":
        shown.menu("File", item)
        shown.give_path(tmp_path / "out")
    assert QImage(tmp_path / "out.png").width() == 2 * shown.window.plots.view.viewport().width()
    drawing = ElementTree.parse(tmp_path / "out.svg")
    words = " ".join(drawing.getroot().itertext())
    assert all(each in words for each in ("TFLOPS", "1024x1024x1024", "Test card", "<b>made up"))
    assert not drawing.findall(".//{*}image")
    assert [float(row["time_us"]) for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())][:2] == [
        9,
        6,
    ]
    assert len(json.loads((tmp_path / "out.json").read_text())["results"]) == 6


def test_everything_fits_a_small_screen_and_is_reached_by_tab(shown):
    ui, window = shown, shown.window
    ui.click_row(window.results.table, 0)
    ui.settle()
    assert window.minimumSizeHint().width() <= 1300
    assert window.minimumSizeHint().height() <= 620
    assert window.toolbar.options.isVisible()
    assert all(bar.width() >= bar.sizeHint().width() for bar in window.findChildren(QTabBar) if bar.isVisible())

    window.toolbar.device.setFocus()
    visited = []
    while not visited or QApplication.focusWidget() is not visited[0]:
        visited.append(QApplication.focusWidget())
        ui.press(Qt.Key.Key_Tab)
        assert len(visited) < 200
    toolbar, editor = window.toolbar, window.kernel.editor
    landmarks: list[QWidget] = [
        toolbar.device,
        toolbar.run,
        toolbar.tune,
        window.workload.suites,
        window.workload.table,
    ]
    landmarks += [editor.presets, editor.buttons["pipeline"], editor.buttons["pad_k"], window.plots.quantity]
    landmarks += [window.results.filter, window.results.table, window.details.overview]
    assert [widget for widget in visited if widget in landmarks] == landmarks


def test_the_recorded_study_is_labelled_and_explored_with_no_gpu(ui):
    window = ui.window
    ui.click(window.plots.recorded)
    ui.settle()
    results = ui.session.results
    assert "H100" in caption(results) and "recorded" in caption(results)
    assert not results.simulated
    assert [trace.name for trace in window.plots.view.chart.traces] == [
        "other configs, timed briefly",
        "cuBLAS",
        "best",
    ]
    assert not any(m.build_path or m.log for m in results.rows)
    ui.double_click(window.plots.view.viewport(), window.plots.view.position_of(results.best()[-1]))
    ui.settle()
    assert "gfx942 lacks the instructions for hopper" in window.kernel.editor.fault.message.text()
