"""Words beside a plot's points."""

from collections.abc import Sequence
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QApplication

from tiletune.gui.state.charts import Floats
from tiletune.gui.theme import colours, translucent

_CLEARANCE = 9


class PointLabels(pg.GraphicsObject):  # type: ignore[misc]
    """Each goes above its point or below it, whichever hides fewer `others`. None covers another."""

    def __init__(
        self, x: Floats, y: Floats, texts: Sequence[str], others: tuple[Floats, Floats], *, below: bool
    ) -> None:
        super().__init__()
        self._labels = [(QPointF(*place), text) for *place, text in zip(x, y, texts, strict=True)]
        self._others = others
        self._below = below

    def boundingRect(self) -> QRectF:
        return self.viewRect() or QRectF()

    def viewTransformChanged(self) -> None:
        super().viewTransformChanged()
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: Any) -> None:
        to_pixels = painter.transform()
        frame = to_pixels.mapRect(self.boundingRect())
        painter.resetTransform()
        painter.setFont(QApplication.font())
        metrics = painter.fontMetrics()
        taken: list[QRectF] = []
        x, y = self._others[0] * to_pixels.m11() + to_pixels.dx(), self._others[1] * to_pixels.m22() + to_pixels.dy()

        def covered(area: QRectF) -> int:
            return int(((area.left() < x) & (x < area.right()) & (area.top() < y) & (y < area.bottom())).sum())

        for place, text in self._labels:
            point, width, height = to_pixels.map(place), metrics.horizontalAdvance(text) + 6, metrics.height()
            left = min(max(point.x() - width / 2, frame.left() + 1), frame.right() - width - 1)
            below, above = _CLEARANCE, -_CLEARANCE - height
            drops = (below, below + height + 4, above) if self._below else (above, below)
            areas = (QRectF(left, point.y() + drop, width, height) for drop in drops)
            free = (area for area in areas if frame.contains(area) and not any(map(area.intersects, taken)))
            if frame.contains(point) and (area := min(free, key=covered, default=None)):
                taken.append(area)
                painter.fillRect(area, translucent(colours().panel, 200))
                painter.setPen(QColor(colours().text))
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter, text)
