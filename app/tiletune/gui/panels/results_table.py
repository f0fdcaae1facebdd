"""The results as a Qt table."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from tiletune.gui.state import listing
from tiletune.gui.state.charts import SCREENED
from tiletune.gui.state.listing import Column
from tiletune.gui.state.results import Results, Rows
from tiletune.gui.state.wording import NOTHING
from tiletune.gui.theme import colours
from tiletune.gui.widgets.tables import LEFT, ROOT, Cell, CellModel, Heading, Table

_TONES = {"ok": "good", "unsupported": "muted", "invalid": "warning"}
_LEADING = ("problem", "series", "status", "time", "tflops", "gbps")
_KERNEL_WIDTHS = 90, 170
_REASON_WIDTH = 280
_WIDEST = 200
_MOST_CACHED = 5000


class ResultsModel(CellModel):
    def __init__(self) -> None:
        super().__init__()
        self.results = Results(None)
        self.columns: list[Column] = []
        self.keys: list[str] = []
        # Whether a verified row has a warning, which only the column of reasons can show.
        self.doubts = False
        self.order: Rows = np.zeros(0, np.intp)
        self._best: set[int] = set()
        self._cells: dict[tuple[int, int], Cell | str] = {}

    def present(self, results: Results, order: Rows) -> bool:
        """Returns whether it is another table, and not the same one grown or reordered."""
        columns = listing.columns(results, order)
        other = results is not self.results or columns != self.columns or len(order) < self.count
        if other:
            self.beginResetModel()
        elif grown := len(order) > self.count:
            self.beginInsertRows(ROOT, self.count, len(order) - 1)
        self.results, self.columns, self.order, self.count = results, columns, order, len(order)
        self.keys = [each.key for each in columns]
        self.doubts = bool((listing.explained(results) & (results["status"] == 0)).any())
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
        if m.status != "ok" and (text in ("", NOTHING) or (column.key == "config" and not m.config)):
            return Cell("", help=m.message)
        if column.key in ("problem", "config"):
            return Cell(text, help=str(getattr(m, column.key)).replace(",", ", "))
        return Cell(text, "warning") if column.key == "spill" and text else text


class ResultsTable(Table):
    """Where there is no room for a column of reasons, a failure's reason stands where its figures would."""

    cells: ResultsModel

    def __init__(self) -> None:
        super().__init__("Results", ResultsModel())
        header = self.horizontalHeader()
        header.setSectionsClickable(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)

    def fitted_widths(self) -> list[int]:
        keys, room = self.cells.keys, self.viewport().width()
        natural = zip(keys, self.natural_widths(padding=14), strict=True)
        widths = [width if key in ("config", "message") else min(width, _WIDEST) for key, width in natural]
        kernel = keys.index("config")
        # Names give way, so that the speed is in sight.
        leading = sum(width for key, width in zip(keys, widths, strict=True) if key in _LEADING)
        if "series" in keys and leading > room:
            series = keys.index("series")
            widths[series] = min(max(widths[series] + room - leading, _KERNEL_WIDTHS[0]), widths[series])
        least = min(max(room - leading, _KERNEL_WIDTHS[0]), _KERNEL_WIDTHS[1], widths[kernel])
        cramped = False
        if "message" in keys:
            left = room - sum(widths[:-1]) + widths[kernel] - least
            cramped = left < _REASON_WIDTH and "time" in keys and not self.cells.doubts
            widths[-1] = min(max(widths[-1], _REASON_WIDTH), max(left, _REASON_WIDTH))
        for column in range(len(keys)):
            self.setColumnHidden(column, cramped and keys[column] == "message")
        return self.stretched(widths, kernel, least)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        model, keys, width = self.cells, self.cells.keys, self.viewport().width()
        if not (model.count and "message" in keys and "time" in keys):
            return
        if not self.isColumnHidden(len(keys) - 1) and self.columnViewportPosition(len(keys) - 1) <= width - 150:
            return
        first, top = keys.index("time"), max(self.rowAt(0), 0)
        left, elide = self.columnViewportPosition(first) + 6, Qt.TextElideMode.ElideRight
        with QPainter(self.viewport()) as painter:
            painter.setPen(QColor(colours().muted))
            for row in range(top, min(top + self.height() // self.rowHeight(top) + 1, model.count)):
                if (m := model.results.rows[model.order[row]]).status != "ok":
                    filled = (at for at in range(first, len(keys) - 1) if model.index(row, at).data())
                    right = min([width, *map(self.columnViewportPosition, filled)])
                    area = QRect(left, self.rowViewportPosition(row), right - left - 4, self.rowHeight(row))
                    reason = " ".join(m.message.split())
                    painter.drawText(area, LEFT, self.fontMetrics().elidedText(reason, elide, area.width()))
