"""One lever: a button with its name and values, whose menu picks a value, or ticks several."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy

from tiletune.gui.dialogs.prompts import ask_text
from tiletune.gui.state.levers import LeverRow
from tiletune.gui.theme import colours
from tiletune.gui.widgets.controls import MenuButton, literal, offer, restyle, tip
from tiletune.gui.widgets.tick_menu import TickMenu
from tiletune.model.values import Scalar, show

# Left of the name, between it and the value, and right of that.
_LEFT, _GAP, _RIGHT = 7, 5, 20


class LeverButton(MenuButton):
    def __init__(self, row: LeverRow, choose: Callable[[Sequence[Scalar]], object]) -> None:
        super().__init__()
        self._choose = choose
        self.choices = TickMenu(self, choose, self._fill)
        self.setProperty("role", "lever")
        self.setAccessibleName(row.lever.name)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.present(row)

    def present(self, row: LeverRow) -> None:
        self.row = row
        setting = ", ".join(map(show, row.chosen)) or f"automatic, {show(row.automatic)} for the selected problem"
        self.setToolTip(tip("\n".join(filter(None, [f"{row.lever.name}: {setting}", row.lever.help, row.fault]))))
        restyle(self, "state", "invalid" if row.fault else ("automatic", "set", "several")[min(len(row.chosen), 2)])
        self._show_values()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show_values()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        metrics = self.fontMetrics()
        area = self.rect().adjusted(_LEFT, 0, -(_GAP + metrics.horizontalAdvance(self.text()) + _RIGHT), 0)
        name = metrics.elidedText(self.row.lever.name, Qt.TextElideMode.ElideMiddle, area.width())
        with QPainter(self) as painter:
            painter.setPen(QColor(colours().bad if self.row.fault else colours().muted))
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, name)

    def width_for(self, text: str) -> int:
        return _LEFT + self.fontMetrics().horizontalAdvance(self.row.lever.name + text) + _GAP + _RIGHT

    def widest(self) -> int:
        """The width that shows its name beside any one value."""
        values = map(show, (*self.row.offered, self.row.automatic))
        return max(map(self.width_for, [*values, self._abridged()]))

    def _abridged(self) -> str:
        first, *rest = self.row.chosen or [self.row.automatic]
        return show(first) + f" +{len(rest)}" * bool(rest)

    def _show_values(self) -> None:
        text = ", ".join(map(show, self.row.chosen or [self.row.automatic]))
        self.setText(literal(text if self.width_for(text) <= self.width() else self._abridged()))

    def _fill(self, menu: TickMenu) -> None:
        row = self.row
        shown = row.chosen or (row.automatic,)
        for value in dict.fromkeys([*row.offered, *shown]):
            menu.add_value(value, show(value), value in shown)
        menu.addSeparator()
        offer(menu, "All values", partial(self._choose, row.offered), enabled=len(row.offered) > 1)
        offer(menu, "Automatic", partial(self._choose, ()), "The operator's default, problem by problem.")
        if not isinstance(row.lever.default, bool) and not (isinstance(row.lever.default, str) and row.lever.values):
            offer(menu, "Other…", self._ask)
        menu.addSeparator()
        menu.addAction("Tick boxes to try several").setEnabled(False)

    def _ask(self) -> None:
        lever = self.row.lever

        def accept(text: str) -> None:
            self._choose(list(dict.fromkeys(lever.parse(word) for word in text.replace(",", " ").split())))

        current = ", ".join(map(show, self.row.chosen))
        ask_text(self, lever.name, f"{lever.help} Give one value, or several with commas between.", current, accept)
