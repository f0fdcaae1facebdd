"""The table of results."""

from functools import partial

import numpy as np
from PySide6.QtCore import QItemSelection, QItemSelectionModel, Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu

from tiletune.formats.results import results_csv
from tiletune.gui.panels.base import LIVE_MS, Panel
from tiletune.gui.state import listing, registries
from tiletune.gui.state.listing import Column, Listing
from tiletune.gui.state.results import Results, Rows
from tiletune.gui.state.session import Session
from tiletune.gui.widgets.controls import Choice, ElidedLabel, button, column, holding, offer, row
from tiletune.gui.widgets.frames import OrHint
from tiletune.gui.widgets.tables import ROOT, Cell, CellModel, Heading, Index, Table

_TONES = {"ok": "good", "unsupported": "muted", "invalid": "warning"}
_MOST_RANGES = 500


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
            self._cells[row, column] = self._cell(int(self.order[row]), self.columns[column])
        return self._cells[row, column]

    def _cell(self, row: int, column: Column) -> Cell | str:
        text, m = listing.cell_text(self.results, row, column), self.results.rows[row]
        if column.key == "status":
            if row in self._best:
                return Cell("ok ★", "good", "Verified, and the best on this problem.")
            return Cell(
                text, "warning" if m.warnings else _TONES.get(m.status, "bad"), m.message or " ".join(m.warnings)
            )
        if column.key in ("problem", "config"):
            return Cell(text, help=str(getattr(m, column.key)).replace(",", ", "))
        return Cell(text, "warning") if column.key == "spill" and text else text


class ResultsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.listing = Listing()
        self.model = ResultsModel()
        self.table = Table("Results", self.model)
        self.filter = QLineEdit(placeholderText="Filter: 4096, wrong, tile_m=128…", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the results")
        self.shown = Choice("Which results to list", lambda _: self.invalidate())
        self.shown.present(listing.SHOWN.items())
        self.keep = button("Save as registry", self._keep, "A new registry that routes each problem to its winner.")
        self.totals = ElidedLabel("muted")
        self.body = OrHint(holding(column(row(self.filter, self.shown, self.keep), self.table, self.totals)))
        self.setLayout(column(self.body, margin=5))
        self.setFocusProxy(self.table)
        self._following = False
        self._fitted = 0

        header = self.table.horizontalHeader()
        header.setSectionsClickable(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._sort)
        self.table.set_context_menu(self._fill_context)
        self.table.selectionModel().selectionChanged.connect(self._selected)
        self.table.activated.connect(self._activated)
        QShortcut(QKeySequence.StandardKey.Copy, self.table, self._copy, context=Qt.ShortcutContext.WidgetShortcut)
        self.filter.textChanged.connect(lambda: self.invalidate(LIVE_MS))
        self.follow(session.results_changed, LIVE_MS)
        session.selection_changed.connect(self._reveal)

    def refresh(self) -> None:
        results = self.session.results
        self.listing.text, self.listing.shown = self.filter.text(), self.shown.key
        self._following = True
        other = self.model.present(results, self.listing.rows(results))
        keys = [each.key for each in self.model.columns]
        if other:
            header = self.table.horizontalHeader()
            place = keys.index(self.listing.sort_key) if self.listing.sort_key in keys else -1
            header.setSortIndicator(place, header.sortIndicatorOrder())
        if other or self._fitted < 30 or not self.session.running:
            self._fit(force=other)
        self._following = False
        self._show_selection()
        self.table.viewport().update()
        hidden = f"Showing {self.model.count:,} of " if self.model.count < len(results) else ""
        self.totals.setText(hidden + listing.totals_line(results))
        self.keep.setEnabled(len(results.best()) > 0)
        waiting = "Building and verifying. Results appear here as they come."
        self.body.hint("" if len(results) else waiting if self.session.running else "Press Run or Tune to get results.")

    def _fit(self, *, force: bool) -> None:
        if force or self._fitted != self.model.count:
            self._fitted = self.model.count
            self.table.fit_columns(widest=230)

    def _sort(self, section: int, order: Qt.SortOrder) -> None:
        if not self._following:
            self.listing.sort_key = self.model.columns[section].key if section >= 0 else ""
            self.listing.descending = order == Qt.SortOrder.DescendingOrder
            self.invalidate()

    def _selected(self) -> None:
        if not self._following:
            self._following = True
            self.session.select(self.model.order[self.table.selected_rows()].tolist())
            self._following = False

    def _show_selection(self) -> list[int]:
        """Selects the session's rows wherever they now are, and returns those places."""
        chosen = np.zeros(len(self.model.results), bool)
        if self.model.results is self.session.results:
            chosen[list(self.session.selection)] = True
        listed = chosen[self.model.order]
        edges = np.flatnonzero(np.diff(listed, prepend=False, append=False)).tolist()
        wanted, last = QItemSelection(), len(self.model.columns) - 1
        for top, end in list(zip(edges[::2], edges[1::2], strict=True))[:_MOST_RANGES]:
            wanted.select(self.model.index(top, 0), self.model.index(end - 1, last))
        self._following = True
        self.table.selectionModel().select(wanted, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._following = False
        return list(edges[::2])

    def _reveal(self) -> None:
        """Scrolls to a row that was selected elsewhere, dropping a filter that hides it."""
        if self._following:
            return
        self.refresh()
        if self.session.selection and not self._show_selection():
            self.filter.clear()
            self.shown.setCurrentIndex(0)
            self.refresh()
        for place in self._show_selection()[:1]:
            index = self.model.index(place, 0)
            self.table.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
            self.table.scrollTo(index)

    def _activated(self, index: Index) -> None:
        self.session.load_into_editor(int(self.model.order[index.row()]))

    def _copy(self) -> None:
        self.bench.tasks.submit(partial(results_csv, self.session.selected), QApplication.clipboard().setText)

    def _keep(self) -> None:
        registries.keep_winners(self.bench, self.session.results)

    def _fill_context(self, menu: QMenu) -> None:
        session, selected = self.session, self.session.selected
        one = len(selected) == 1
        offer(menu, "Load into the kernel editor", lambda: session.load_into_editor(session.selection[0]), enabled=one)
        offer(menu, "Pin, to set beside another row", lambda: session.pin(selected[0]), enabled=one)
        targets = menu.addMenu("Add to registry")
        targets.setEnabled(bool(selected))
        add = partial(registries.add_results, self.bench, session.results, selected)
        for registry in self.bench.setup.registries:
            offer(targets, registry.name, partial(add, registry.name))
        targets.addSeparator()
        offer(targets, "A new registry", partial(add, None))
        menu.addSeparator()
        offer(menu, "Copy as CSV", self._copy, enabled=bool(selected))
