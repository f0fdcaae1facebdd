"""A block's tile, divided among its waves, and each wave's share into warp tiles."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from tiletune.gui.theme import colours, translucent
from tiletune.gui.widgets.controls import tip

_MOST_LINES = 32
_LEADING = 3
_SHADES = 40, 120, 255


@dataclass(frozen=True)
class Tiling:
    """One product of a block. Each pair is rows, then columns; `waves` counts them, the others are in elements."""

    title: str
    block: tuple[int, int]
    waves: tuple[int, int]
    warp_tile: tuple[int, int]
    unit: str = "waves"


class TileDiagram(QWidget):
    """Three shades, each beside its words: the block, one wave's share of it, and one warp tile of that."""

    def __init__(self) -> None:
        super().__init__()
        self.tilings: Sequence[Tiling] = ()
        self.setAccessibleName("Diagram of the block's tiles")
        self.setFixedHeight(4 * (self.fontMetrics().height() + _LEADING) + 6)
        self.setToolTip(tip("One block's tile. Thick lines part it among the waves, and thin ones into warp tiles."))

    def present(self, tilings: Sequence[Tiling]) -> None:
        self.tilings = tilings
        self.setVisible(bool(tilings))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for position, tiling in enumerate(self.tilings):
                width = self.width() / len(self.tilings)
                self._draw(painter, tiling, QRectF(position * width + 1, 2, width - 8, self.height() - 5))

    def _draw(self, painter: QPainter, tiling: Tiling, area: QRectF) -> None:
        rows, columns = tiling.block
        lines = ["block {}x{}".format(*tiling.block), "{}x{} {}".format(*tiling.waves, tiling.unit)]
        lines.append("{} {}x{}".format("warp" if tiling.unit == "waves" else "step", *tiling.warp_tile))
        line = self.fontMetrics().height() + _LEADING
        text_width = max(map(self.fontMetrics().horizontalAdvance, lines)) + line + 8
        scale = min(area.height() / rows, max(area.width() - text_width, 16) / columns)
        width, height = max(round(columns * scale), 2), max(round(rows * scale), 2)
        block = QRectF(round(area.left()), round(area.center().y() - height / 2), width, height)
        self._draw_block(painter, tiling, block)
        words = QRectF(block.right() + 9, area.top(), area.width(), line)
        painter.setPen(QColor(colours().text))
        painter.drawText(words, Qt.AlignmentFlag.AlignVCenter, tiling.title)
        painter.setPen(QColor(colours().muted))
        for text, shade in zip(lines, _SHADES, strict=True):
            words.translate(0, line)
            painter.fillRect(QRectF(words.left(), words.center().y() - 4, 9, 9), translucent(colours().link, shade))
            painter.drawText(words.adjusted(line - 3, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)

    def _draw_block(self, painter: QPainter, tiling: Tiling, block: QRectF) -> None:
        scheme = colours()
        # The shares of the block's height and width that a wave and a warp tile take.
        wave = [1 / count for count in tiling.waves]
        warp = [min(size / whole, 1) for size, whole in zip(tiling.warp_tile, tiling.block, strict=True)]
        for (tall, wide), shade in zip(([1.0, 1.0], wave, warp), _SHADES, strict=True):
            part = QRectF(block.left(), block.top(), wide * block.width(), tall * block.height())
            painter.fillRect(part, QColor(scheme.panel))
            painter.fillRect(part, translucent(scheme.link, shade))
        for (tall, wide), pen in (warp, QPen(translucent(scheme.link, 70))), (wave, QPen(QColor(scheme.link), 1.5)):
            painter.setPen(pen)
            for step in range(1, _MOST_LINES):
                x, y = block.left() + step * wide * block.width(), block.top() + step * tall * block.height()
                if step * wide < 0.999:
                    painter.drawLine(QLineF(x, block.top(), x, block.bottom()))
                if step * tall < 0.999:
                    painter.drawLine(QLineF(block.left(), y, block.right(), y))
        painter.drawRect(block)
