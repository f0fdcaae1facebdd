"""The caption and legend above a plot."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyqtgraph as pg
from pyqtgraph.graphicsItems.ScatterPlotItem import Symbols
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPen
from PySide6.QtWidgets import QApplication

from tiletune.gui.theme import colours

_SWATCH = 24
_GAP = 14
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight


class Entry(NamedTuple):
    """A name, with the pen of its line, its symbol and that symbol's colour."""

    name: str
    pen: QPen | None = None
    symbol: str = ""
    colour: str = ""
    hidden: bool = False

    @property
    def indent(self) -> int:
        return _SWATCH * bool(self.pen or self.symbol)


class Legend(pg.GraphicsWidget):  # type: ignore[misc]
    """It is part of the scene, so that an exported plot says what it shows and where its figures came from."""

    def __init__(self) -> None:
        super().__init__()
        self.caption = self.warning = ""
        self.entries: Sequence[Entry] = ()
        self.areas: dict[str, QRectF] = {}
        self._metrics = QFontMetrics(QApplication.font())

    def present(self, caption: str, warning: str, entries: Sequence[Entry], width: float) -> None:
        self.caption, self.warning, self.entries, self.areas = caption, warning, entries, {}
        line = self._metrics.height() + 3
        x, y = 0.0, line
        for entry in entries:
            needed = min(entry.indent + self._metrics.horizontalAdvance(entry.name) + 2, width)
            if x and x + needed > width:
                x, y = 0, y + line
            self.areas[entry.name] = QRectF(x, y, needed, self._metrics.height())
            x += needed + _GAP
        self.setFixedHeight(y + line * bool(entries) + 2)
        self.update()

    def paint(self, painter: QPainter, *_: Any) -> None:
        scheme, metrics = colours(), self._metrics
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(QApplication.font())
        top = QRectF(0, 0, self.width() - 4, metrics.height())
        painter.setPen(QColor(scheme.warning))
        painter.drawText(top, _RIGHT, self.warning)
        room = int(top.width()) - metrics.horizontalAdvance(self.warning) - 10
        painter.setPen(QColor(scheme.text))
        painter.drawText(top, _LEFT, metrics.elidedText(self.caption, Qt.TextElideMode.ElideRight, room))
        for entry in self.entries:
            painter.setOpacity(0.3 if entry.hidden else 1)
            self._paint_entry(painter, entry, self.areas[entry.name])

    def _paint_entry(self, painter: QPainter, entry: Entry, area: QRectF) -> None:
        swatch = QLineF(area.left(), area.center().y(), area.left() + _SWATCH - 5, area.center().y())
        if entry.pen:
            painter.setPen(entry.pen)
            painter.drawLine(swatch)
        if entry.symbol:
            painter.save()
            painter.translate(swatch.center())
            painter.scale(9, 9)
            painter.fillPath(Symbols[entry.symbol], QColor(entry.colour))
            painter.restore()
        painter.setPen(QColor(colours().muted))
        name = self._metrics.elidedText(entry.name, Qt.TextElideMode.ElideMiddle, int(area.width()) - entry.indent)
        painter.drawText(QPointF(area.left() + entry.indent, area.top() + self._metrics.ascent()), name)
