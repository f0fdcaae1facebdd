"""The menu bar, with its shortcuts."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtCore import QUrl
from PySide6.QtGui import QAction, QActionGroup, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QMenu

from tiletune.gui.dialogs.plugins import ask_new_plugin, show_plugins
from tiletune.gui.dialogs.prompts import tell
from tiletune.gui.dialogs.remote import RemoteDialog
from tiletune.gui.reporting import log_path
from tiletune.gui.state import plans
from tiletune.gui.state.settings import Theme
from tiletune.gui.widgets.controls import Command, literal, live_menu

if TYPE_CHECKING:
    from tiletune.gui.window import Window

_THEMES: dict[Theme, str] = {"system": "Follow the desktop", "light": "Light theme", "dark": "Dark theme"}
_TIPS = """\
Click a point to select its row, and Ctrl-click to add a second and compare the two.
Double-click a point or a row to load its config into the kernel editor.
Click a name in a legend to hide or show its series.
The wheel zooms a plot, a drag moves it, and a double click on its background shows everything.
In a lever's menu, click a value to pick it, or tick boxes to try several.
Drop a registry, a space or a file of problems anywhere on the window.
An edit in one of several selected problems goes to them all."""


class Menus:
    def __init__(self, window: "Window") -> None:
        self._window = window
        self._conditions: list[tuple[QAction, Callable[[], object]]] = []
        bar = window.menuBar()
        self._file(bar.addMenu("&File"))
        self._edit(bar.addMenu("&Edit"))
        self._view(bar.addMenu("&View"))
        self._study(bar.addMenu("&Study"))
        bar.addMenu(live_menu(bar, window.commands.fill_examples, "E&xamples"))
        self._tools(bar.addMenu("&Tools"))
        self._help(bar.addMenu("&Help"))
        for signal in window.bench.changed, window.session.progressed, window.session.selection_changed:
            signal.connect(self._enable)
        self._enable()

    def _add(
        self, menu: QMenu, text: str, command: Command, keys: str = "", when: Callable[[], object] | None = None
    ) -> QAction:
        action = menu.addAction(text)
        action.setShortcuts(QKeySequence.listFromString(keys))
        action.triggered.connect(lambda: command())
        if when:
            self._conditions.append((action, when))
        return action

    def _enable(self) -> None:
        for action, condition in self._conditions:
            action.setEnabled(bool(condition()))
        edits = self._window.bench.edits
        for action, verb, steps in (self._undo, "&Undo", edits.past), (self._redo, "&Redo", edits.future):
            action.setText(f"{verb} {literal(steps[-1][0][:50])}" if steps else verb)

    def _ready(self) -> bool:
        return self._window.bench.ready

    def _has_results(self) -> bool:
        return len(self._window.session.results) > 0

    def _file(self, menu: QMenu) -> None:
        window, commands = self._window, self._window.commands
        menu.aboutToShow.connect(self._enable)
        self._add(menu, "&Open…", commands.open, "Ctrl+O", self._ready)
        self._add(menu, "&Import registry…", window.registries.ask_import, "Ctrl+I", self._ready)
        self._add(menu, "Import s&pace…", commands.import_space, when=self._ready)
        menu.addSeparator()
        self._add(menu, "Export &winners as a registry…", commands.export_winners, "Ctrl+S", self._has_results)
        self._add(
            menu, "&Export the selected registry…", commands.export_registry, "Ctrl+E", lambda: window.bench.registry
        )
        self._add(menu, "Export the sp&ace…", commands.export_space, when=self._ready)
        for kind in "csv", "json":
            export = partial(commands.export_results, kind)
            self._add(menu, f"Export results as {kind.upper()}…", export, when=self._has_results)
        for kind in "png", "svg":
            export = partial(window.plots.ask_export, kind)
            self._add(menu, f"Export plot as {kind.upper()}…", export, when=lambda: window.plots.has_plot)
        menu.addSeparator()
        self._add(menu, "&Quit", window.close, "Ctrl+Q")

    def _edit(self, menu: QMenu) -> None:
        window, bench = self._window, self._window.bench
        self._undo = self._add(menu, "&Undo", bench.undo, "Ctrl+Z", lambda: bench.edits.past)
        self._redo = self._add(menu, "&Redo", bench.redo, "Ctrl+Shift+Z; Ctrl+Y", lambda: bench.edits.future)
        menu.addSeparator()
        self._add(menu, "&Paste problems", window.workload.paste, "Ctrl+V", self._ready)
        self._add(menu, "&Filter results", partial(window.reveal, window.results, window.results.filter), "Ctrl+F")
        menu.addSeparator()
        copy = window.commands.copy_command
        self._add(menu, "Copy Run as &command", partial(copy, plans.run_study), "Ctrl+Shift+R", self._ready)
        self._add(menu, "Copy &Tune as command", partial(copy, plans.tune_study), "Ctrl+Shift+T", self._ready)

    def _view(self, menu: QMenu) -> None:
        window = self._window
        for number, (title, panel) in enumerate(window.panels.items(), 1):
            self._add(menu, title, partial(window.reveal, panel), f"Ctrl+{number}")
        menu.addSeparator()
        themes = QActionGroup(menu)
        for name, title in _THEMES.items():
            action = themes.addAction(self._add(menu, title, partial(window.set_theme, name)))
            action.setCheckable(True)
            action.setChecked(name == window.theme)
        menu.addSeparator()
        self._add(menu, "&Reset the layout", window.arrangement.reset)

    def _study(self, menu: QMenu) -> None:
        session, commands = self._window.session, self._window.commands

        def idle() -> bool:
            return self._ready() and not session.running

        self._add(menu, "&Run", commands.run, "Ctrl+R; F5", idle)
        self._add(menu, "&Tune", commands.tune, "Ctrl+T; F6", idle)
        self._add(menu, "&Stop", session.stop, "Esc", lambda: session.running)
        menu.addSeparator()
        self._add(menu, "&Options…", commands.options, "Ctrl+,", self._ready)

    def _tools(self, menu: QMenu) -> None:
        window = self._window
        self._add(menu, "&Add remote machine…", partial(RemoteDialog, window, window.bench))
        menu.addSeparator()
        self._add(menu, "&Plugins…", partial(show_plugins, window, window.bench))
        self._add(menu, "&New plugin…", partial(ask_new_plugin, window, window.bench))
        self._add(menu, "&Reload plugins", window.bench.reload_plugins, when=lambda: not window.session.running)

    def _help(self, menu: QMenu) -> None:
        window = self._window
        self._add(menu, "&Tips", partial(tell, window, "Tips", _TIPS.replace("\n", "\n\n")), "F1")
        self._add(menu, "Open the &log", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(log_path())))
        self._add(menu, "&About Tiletune", self._about)

    def _about(self) -> None:
        about = f"Tiletune {version('tiletune')} finds the fastest correct GPU kernel for each shape of a workload."
        tell(self._window, "About Tiletune", f"{about}\n\nIts log is {log_path()}")
