"""The main window: it lays the panels out, keeps that layout, and asks before closing on a running study."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QMainWindow, QTabWidget, QWidget

from tiletune.errors import StorageError
from tiletune.gui.commands import Commands
from tiletune.gui.dialogs.prompts import confirm
from tiletune.gui.menus import Menus
from tiletune.gui.panels.base import Panel
from tiletune.gui.panels.details import DetailsPanel
from tiletune.gui.panels.history import HistoryPanel
from tiletune.gui.panels.kernel import KernelPanel
from tiletune.gui.panels.plots import PlotsPanel
from tiletune.gui.panels.registries import RegistriesPanel
from tiletune.gui.panels.results import ResultsPanel
from tiletune.gui.panels.summary import SummaryPanel
from tiletune.gui.panels.workload import WorkloadPanel
from tiletune.gui.reporting import Errors, Notices, Status
from tiletune.gui.state import files
from tiletune.gui.state.builds import Builds
from tiletune.gui.state.session import Session
from tiletune.gui.state.settings import Layout, Settings, Theme
from tiletune.gui.state.workbench import Workbench
from tiletune.gui.theme import ICONS, apply_theme
from tiletune.gui.toolbar import Toolbar
from tiletune.gui.widgets.controls import column, holding
from tiletune.gui.widgets.focus import in_reading_order, move_focus
from tiletune.gui.widgets.frames import Card, framed, splitter

_DELIVER_MS = 20
_SAVE_MS = 1000
# Each splitter's parts, as shares of its length.
_SHARES = {"across": (32, 68), "setup": (33, 67), "outcome": (53, 47), "results": (60, 40)}


class Window(QMainWindow):
    def __init__(self, bench: Workbench) -> None:
        self.theme: Theme = bench.restored.theme
        apply_theme(self.theme)
        super().__init__()
        self.setWindowTitle("Tiletune")
        self.setWindowIcon(QIcon(str(ICONS / "tiletune.svg")))
        self.setAcceptDrops(True)
        self.bench = bench
        self.session = session = Session(bench)
        self.commands = Commands(self, session, self._save)
        self._errors = Errors(self, bench)
        self._revision = 0
        self._may_close = False

        builds = Builds(bench)
        session.history_changed.connect(builds.forget)
        self.toolbar = Toolbar(session, self.commands)
        self.workload = WorkloadPanel(session)
        self.kernel = KernelPanel(session)
        self.registries = RegistriesPanel(session, builds)
        self.history = HistoryPanel(session)
        self.plots = PlotsPanel(session, self.commands.run, self.commands.fill_examples)
        self.results = ResultsPanel(session)
        self.summary = SummaryPanel(session)
        self.details = DetailsPanel(session, builds)
        self.notices = Notices(session)
        self.status = Status(session)
        names = "workload", "kernel", "registries", "history", "plots", "results", "summary", "details"
        self.panels: dict[str, Panel] = {name.capitalize(): getattr(self, name) for name in names}
        self._lay_out()
        self._menus = Menus(self)
        self._restore(bench.restored.layout)
        self._connect()

        bench.find_devices()
        session.refresh_history()
        if bench.restored.study is not None:
            session.restore(bench.restored.study)

    def _lay_out(self) -> None:
        tools = Card({"Kernel": self.kernel, "Registries": self.registries, "History": self.history})
        tools.tabs.setObjectName("tools")
        problems, plots = Card({"Workload": self.workload}), framed(self.plots)
        setup = splitter("setup", Qt.Orientation.Vertical, problems, tools)
        tables = Card({"Results": self.results, "Summary": self.summary})
        self._details_card = framed(self.details)
        self._details_card.hide()
        lower = splitter("results", Qt.Orientation.Horizontal, tables, self._details_card)
        outcome = splitter("outcome", Qt.Orientation.Vertical, plots, lower)
        across = splitter("across", Qt.Orientation.Horizontal, setup, outcome)
        across.setStretchFactor(1, 1)
        self._areas = self.toolbar, self.notices, problems, tools, plots, tables, self._details_card
        self._tools = tools.tabs
        self._splitters = {each.objectName(): each for each in (across, setup, outcome, lower)}
        layout = column(self.notices, across)
        layout.setContentsMargins(6, 0, 6, 2)
        layout.setStretch(1, 1)
        self.addToolBar(self.toolbar)
        self.setCentralWidget(holding(layout))
        self.setStatusBar(self.status)
        self.toolbar.setFocus()

    def _connect(self) -> None:
        bench, session = self.bench, self.session
        self._delivery = QTimer(self, interval=_DELIVER_MS)
        self._delivery.timeout.connect(bench.tasks.deliver)
        self._delivery.start()
        self._saving = QTimer(self, interval=_SAVE_MS, singleShot=True)
        self._saving.timeout.connect(self._save)
        bench.changed.connect(self._saving.start)
        session.history_changed.connect(self._saving.start)
        bench.spotlit.connect(lambda name: self._bring_up(self.panels[name]))
        session.selection_changed.connect(
            lambda: self._details_card.setVisible(bool(session.selection or session.pinned))
        )
        session.doubted.connect(
            lambda warning, go: confirm(self, "This will take a while", warning, "Start anyway", go)
        )

    def reveal(self, panel: Panel, focus: QWidget | None = None) -> None:
        self._bring_up(panel)
        panel.catch_up()
        for widget in [focus] if focus else in_reading_order(panel)[:1]:
            widget.setFocus()

    def _bring_up(self, panel: Panel) -> None:
        if panel is self.details:
            self._details_card.show()
        for tabs in self.findChildren(QTabWidget):
            if tabs.indexOf(panel) >= 0:
                tabs.setCurrentWidget(panel)

    def set_theme(self, name: Theme) -> None:
        self.theme = name
        apply_theme(name)
        self.toolbar.retint()
        for panel in self.findChildren(Panel):
            panel.invalidate()

    def reset_layout(self) -> None:
        for name, shares in _SHARES.items():
            self._splitters[name].setSizes([100 * share for share in shares])
        side = min(self.width() * _SHARES["across"][0] // 100, 520)
        self._splitters["across"].setSizes([side, self.width() - side - 18])

    def _restore(self, layout: Layout) -> None:
        if not self.restoreGeometry(QByteArray(layout.geometry)):
            screen = self.screen().availableSize()
            self.resize(min(screen.width(), 1600), min(screen.height(), 960))
        self.reset_layout()
        for name, sizes in layout.splitters.items():
            if name in self._splitters and all(sizes):
                self._splitters[name].setSizes(list(sizes))
        self._tools.setCurrentIndex(layout.tabs.get("tools", 0))
        self.plots.tabs.setCurrentIndex(layout.tabs.get("plots", 0))
        self.setProperty("folder", layout.folder)

    def _saver(self) -> Callable[[], None]:
        layout = Layout(
            geometry=bytes(self.saveGeometry().data()),
            splitters={name: tuple(each.sizes()) for name, each in self._splitters.items()},
            tabs={"tools": self._tools.currentIndex(), "plots": self.plots.tabs.currentIndex()},
            folder=self.property("folder"),
        )
        self._revision += 1
        settings = Settings(
            theme=self.theme, layout=layout, setup=self.bench.setup, study=self.session.results.study_id
        )
        return partial(self.bench.files.save, settings, self._revision)

    def _save(self, then: Callable[[], object] = lambda: None) -> None:
        self.bench.tasks.submit(self._saver(), lambda _: then(), lambda error: self.bench.notice(str(error)))

    def focusNextPrevChild(self, forward: bool) -> bool:
        return move_focus(self._areas, self.focusWidget(), forward=forward)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if self.bench.ready and any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                files.open_file(self.bench, Path(url.toLocalFile()))

    def close_anyway(self) -> None:
        self._may_close = True
        QTimer.singleShot(0, self, self.close)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.session.running and not self._may_close:
            event.ignore()
            question = "A study is running. What it has measured is kept, and you can resume it from History."
            return confirm(self, "Close Tiletune?", question, "Stop and close", self.close_anyway)
        try:
            self._saver()()
        except StorageError as error:
            if not self._may_close:
                event.ignore()
                return confirm(
                    self, "Close Tiletune?", f"{error} The latest edits would be lost.", "Close", self.close_anyway
                )
        self._delivery.stop()
        self._saving.stop()
        self.session.close()
        return self._errors.close()
