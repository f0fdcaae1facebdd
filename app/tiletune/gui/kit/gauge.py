"""How much of an architecture's LDS a block takes."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from tiletune.gui.theme import colours
from tiletune.gui.widgets.controls import tip
from tiletune.model.hardware import size_text


class LdsGauge(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.share = 0.0
        self.text = ""
        self.setFixedHeight(self.fontMetrics().height() + 2)
        self.setToolTip(tip("The LDS (shared memory) that a block is launched with, and the most that it may have."))

    def present(self, used: int | None, limit: int, threads: int | None) -> None:
        self.share = (used or 0) / limit
        self.text = f"LDS {size_text(used or 0)} of {size_text(limit)}" + (f", {threads} threads" if threads else "")
        self.setAccessibleName(self.text)
        self.setVisible(used is not None)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        scheme, over = colours(), self.share > 1
        left = self.fontMetrics().horizontalAdvance(self.text) + 10
        track = QRectF(left, self.height() / 2 - 3, max(self.width() - left, 0), 6)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QColor(scheme.bad if over else scheme.muted))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignVCenter, self.text)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(scheme.border))
            painter.drawRoundedRect(track, 3, 3)
            track.setWidth(track.width() * min(self.share, 1))
            painter.setBrush(QColor(scheme.bad if over else scheme.link))
            painter.drawRoundedRect(track, 3, 3)
