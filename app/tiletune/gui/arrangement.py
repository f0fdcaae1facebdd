"""Where the panels sit: their cards, the splitters between those, and one card enlarged over the rest."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTabWidget, QWidget

from tiletune.gui.widgets.frames import Card, framed, splitter

if TYPE_CHECKING:
    from tiletune.gui.window import Window

Sizes = dict[str, tuple[int, ...]]
# Each splitter's parts, as shares of its length.
_SHARES = {"across": (34, 66), "setup": (31, 69), "outcome": (53, 47), "results": (60, 40)}
_WIDEST_SIDE = 500
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical


class Arrangement:
    """`cards` are in reading order."""

    def __init__(self, window: "Window") -> None:
        self._window = window
        self.tools = Card({"Kernel": window.kernel, "Registries": window.registries, "History": window.history})
        problems, plots = Card({"Workload": window.workload}), framed(window.plots)
        tables = Card({"Results": window.results, "Summary": window.summary})
        self._details = framed(window.details)
        self._details.hide()
        setup = splitter("setup", _DOWN, problems, self.tools)
        lower = splitter("results", _ACROSS, tables, self._details)
        outcome = splitter("outcome", _DOWN, plots, lower)
        self.root = splitter("across", _ACROSS, setup, outcome)
        self.root.setStretchFactor(1, 1)
        self.cards = problems, self.tools, plots, tables, self._details
        self.splitters = {each.objectName(): each for each in (self.root, setup, outcome, lower)}
        self._enlarged: QWidget | None = None
        self._kept: Sizes = {}
        # The table stays beside the details, so that other rows can still be chosen.
        self._rivals: dict[QWidget, tuple[QWidget, ...]] = {
            window.plots: (setup, lower),
            window.details: (setup, plots),
        }
        self._switches = {window.plots: window.plots.enlarge, window.details: window.details.enlarge}
        for panel, switch in self._switches.items():
            switch.setCheckable(True)
            switch.clicked.connect(lambda on, panel=panel: self.enlarge(panel if on else None))

    def sizes(self) -> Sizes:
        """As they are when nothing is enlarged or hidden."""
        now = {} if self._enlarged else {name: tuple(each.sizes()) for name, each in self.splitters.items()}
        self._kept |= {name: sizes for name, sizes in now.items() if all(sizes)}
        return dict(self._kept)

    def set_sizes(self, sizes: Mapping[str, tuple[int, ...]]) -> None:
        for name, parts in sizes.items():
            if name in self.splitters and all(parts):
                self._kept[name] = parts
                self.splitters[name].setSizes(list(parts))

    def reset(self) -> None:
        self.enlarge(None)
        width = self._window.width()
        side = min(width * _SHARES["across"][0] // 100, _WIDEST_SIDE)
        shares = {name: tuple(100 * share for share in shares) for name, shares in _SHARES.items()}
        self.set_sizes(shares | {"across": (side, width - side - 18)})

    def enlarge(self, panel: QWidget | None) -> None:
        """None brings the others back."""
        if panel is self._enlarged:
            return
        sizes = self.sizes()
        for rival in self._rivals[self._enlarged] if self._enlarged else ():
            rival.show()
        for rival in self._rivals[panel] if panel else ():
            rival.hide()
        self._enlarged = panel
        for each, switch in self._switches.items():
            switch.setChecked(each is panel)
        self.set_sizes(sizes)
        if panel is self._window.details:
            self.splitters["results"].setSizes([4000, 6000])

    def show_details(self, shown: bool) -> None:
        if not shown and self._enlarged is self._window.details:
            self.enlarge(None)
        self.sizes()
        self._details.setVisible(shown)

    def bring_up(self, panel: QWidget) -> None:
        if self._enlarged and any(rival.isAncestorOf(panel) for rival in self._rivals[self._enlarged]):
            self.enlarge(None)
        if panel is self._window.details:
            self.show_details(True)
        for tabs in self.root.findChildren(QTabWidget):
            if tabs.indexOf(panel) >= 0:
                tabs.setCurrentWidget(panel)
