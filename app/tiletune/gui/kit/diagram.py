"""A block's tile, divided among its waves, and each wave's share into warp tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from tiletune.gui.theme import colours, translucent
from tiletune.gui.widgets.controls import tip

_MOST_LINES = 32


@dataclass(frozen=True)
class Tiling:
    """One product of a block. Each pair is rows, then columns; `waves` counts them, the others are in elements."""

    title: str
    block: tuple[int, int]
    waves: tuple[int, int]
    warp_tile: tuple[int, int]
    unit: str = "waves"


class TileDiagram(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.tilings: Sequence[Tiling] = ()
        self.setAccessibleName("Diagram of the block's tiles")
        self.setFixedHeight(4 * self.fontMetrics().height() + 8)
        self.setToolTip(tip("The whole is one block's tile. Each coloured part is a wave's, each cell a warp tile."))

    def present(self, tilings: Sequence[Tiling]) -> None:
        self.tilings = tilings
        self.setVisible(bool(tilings))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for position, tiling in enumerate(self.tilings):
                width = self.width() / len(self.tilings)
                self._draw(painter, tiling, QRectF(position * width, 2, width - 4, self.height() - 4))

    def _draw(self, painter: QPainter, tiling: Tiling, area: QRectF) -> None:
        rows, columns = tiling.block
        lines = ["block {}x{}".format(*tiling.block), "{} {}x{}".format(tiling.unit, *tiling.waves)]
        lines.append("warp {}x{}".format(*tiling.warp_tile))
        text_width = max(map(self.fontMetrics().horizontalAdvance, [*lines, tiling.title])) + 8
        scale = min(area.height() / rows, max(area.width() - text_width, 16) / columns)
        block = QRectF(area.left(), area.center().y() - rows * scale / 2, columns * scale, rows * scale)
        self._draw_block(painter, tiling, block)
        words = area.adjusted(block.width() + 7, 0, 0, 0)
        painter.setPen(QColor(colours().text))
        painter.drawText(words, Qt.AlignmentFlag.AlignLeft, tiling.title)
        painter.setPen(QColor(colours().muted))
        painter.drawText(words, Qt.AlignmentFlag.AlignLeft, "\n".join(["", *lines]))

    def _draw_block(self, painter: QPainter, tiling: Tiling, block: QRectF) -> None:
        scheme = colours()
        down, across = (min(count, _MOST_LINES) for count in tiling.waves)
        width, height = block.width() / across, block.height() / down
        waves = [
            QRectF(block.left() + column * width, block.top() + row * height, width, height)
            for row in range(down)
            for column in range(across)
        ]
        for number, wave in enumerate(waves):
            painter.fillRect(wave, translucent(scheme.series[number % len(scheme.series)], 150))
        painter.setPen(QPen(translucent(scheme.panel, 190), 0.8))
        tall, wide = (size / whole for size, whole in zip(tiling.warp_tile, tiling.block, strict=True))
        for step in range(1, _MOST_LINES):
            x, y = block.left() + step * wide * block.width(), block.top() + step * tall * block.height()
            if step * wide < 1:
                painter.drawLine(QLineF(x, block.top(), x, block.bottom()))
            if step * tall < 1:
                painter.drawLine(QLineF(block.left(), y, block.right(), y))
        painter.setPen(QPen(QColor(scheme.panel), 2))
        for wave in waves:
            painter.drawRect(wave)
