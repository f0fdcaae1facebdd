"""The results as a Qt table."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QApplication

from tiletune.gui.state import listing
from tiletune.gui.state.charts import SCREENED
from tiletune.gui.state.listing import Column
from tiletune.gui.state.results import Results, Rows
from tiletune.gui.state.wording import NOTHING
from tiletune.gui.theme import colours
from tiletune.gui.widgets.tables import LEFT, ROOT, Cell, CellModel, Heading, Table

_TONES = {"ok": "good", "unsupported": "muted", "invalid": "warning"}
_KERNEL_WIDTHS = 150, 520
_MOST_CACHED = 5000


class ResultsModel(CellModel):
    def __init__(self) -> None:
        super().__init__()
        self.results = Results(None)
        self.columns: list[Column] = []
        self.order: Rows = np.zeros(0, np.intp)
        self._best: set[int] = set()
        self._cells: dict[tuple[int, int], Cell | str] = {}

    def present(self, results: Results, order: Rows) -> bool:
        """Returns whether it is another table, and not the same one grown or reordered."""
        columns = listing.columns(results)
        other = results is not self.results or columns != self.columns or len(order) < self.count
        if other:
            self.beginResetModel()
        elif grown := len(order) > self.count:
            self.beginInsertRows(ROOT, self.count, len(order) - 1)
        self.results, self.columns, self.order, self.count = results, columns, order, len(order)
        self.headings = [Heading(each.title, each.help, bool(each.write)) for each in columns]
        best = results.best_by_problem()
        self._best, self._cells = set(best.tolist() if len(best) < len(results.eligible()) else ()), {}
        if other:
            self.endResetModel()
        elif grown:
            self.endInsertRows()
        return other

    def cell(self, row: int, column: int) -> Cell | str:
        if (row, column) not in self._cells:
            if len(self._cells) > _MOST_CACHED:
                self._cells.clear()
            self._cells[row, column] = self._cell(int(self.order[row]), self.columns[column])
        return self._cells[row, column]

    def _cell(self, row: int, column: Column) -> Cell | str:
        text, m = listing.cell_text(self.results, row, column), self.results.rows[row]
        if column.key == "status":
            if row in self._best:
                return Cell("ok ★", "good", "Verified, and the best on this problem.")
            if self.results.screened(row) and not m.warnings:
                return Cell("ok, brief", "good", SCREENED)
            return Cell(
                text, "warning" if m.warnings else _TONES.get(m.status, "bad"), m.message or " ".join(m.warnings)
            )
        if m.status != "ok" and text == NOTHING:
            return ""
        if column.key in ("problem", "config"):
            return Cell(text, help=str(getattr(m, column.key)).replace(",", ", "))
        return Cell(text, "warning") if column.key == "spill" and text else text


class ResultsTable(Table):
    """Until the user drags a column's edge, the kernel's column takes the room that the figures leave."""

    cells: ResultsModel

    def __init__(self) -> None:
        super().__init__("Results", ResultsModel())
        self.dragged = False
        header = self.horizontalHeader()
        header.setSectionsClickable(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sectionResized.connect(self._resized)

    def _resized(self) -> None:
        pressed = QApplication.mouseButtons() != Qt.MouseButton.NoButton
        self.dragged = self.dragged or (pressed and self.horizontalHeader().underMouse())

    def fit(self) -> None:
        keys = [column.key for column in self.cells.columns]
        if self.dragged or not keys:
            return
        least, most = _KERNEL_WIDTHS
        natural = zip(keys, self.natural_widths(most, 14), strict=True)
        widths = [width if key == "config" else min(width, 200) for key, width in natural]
        kernel = keys.index("config")
        room = self.viewport().width() - sum(widths) + widths[kernel]
        widths[kernel] = min(widths[kernel], max(room, least))
        self.set_widths(widths)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        """While the column of reasons is out of sight, a failure's reason stands where its figures would."""
        super().paintEvent(event)
        model, width = self.cells, self.viewport().width()
        keys = [column.key for column in model.columns]
        if "message" not in keys or self.columnViewportPosition(len(keys) - 1) < width - 150 or not model.count:
            return
        left, top = self.columnViewportPosition(keys.index("time")) + 6, max(self.rowAt(0), 0)
        elide = Qt.TextElideMode.ElideRight
        with QPainter(self.viewport()) as painter:
            painter.setPen(QColor(colours().muted))
            for row in range(top, min(top + self.height() // self.rowHeight(top) + 1, model.count)):
                if (m := model.results.rows[model.order[row]]).status != "ok":
                    end = "abs_error" if m.checks else "config" if "series" in keys else "message"
                    right = min(self.columnViewportPosition(keys.index(end)), width)
                    area = QRect(left, self.rowViewportPosition(row), right - left - 4, self.rowHeight(row))
                    reason = " ".join(m.message.split())
                    painter.drawText(area, LEFT, self.fontMetrics().elidedText(reason, elide, area.width()))
