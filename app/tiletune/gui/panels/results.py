"""The table of results."""

import itertools
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QByteArray, QItemSelection, QItemSelectionModel, QMimeData, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu

from tiletune.errors import InputError
from tiletune.formats.results import csv_lines, table_csv
from tiletune.gui.panels.base import LIVE_MS, Panel
from tiletune.gui.panels.results_table import ResultsTable
from tiletune.gui.state import registries
from tiletune.gui.state.session import Session
from tiletune.gui.widgets.controls import Choice, MenuButton, button, column, holding, label, offer, row, tip
from tiletune.gui.widgets.frames import Banner, OrHint
from tiletune.gui.widgets.tables import Index, Table
from tiletune.gui.widgets.tick_menu import TickMenu
from tiletune.views import listing
from tiletune.views.changes import Result
from tiletune.views.columns import GROUPS, RESOURCES, cell_text
from tiletune.views.query import parse_query
from tiletune.views.results import Results, Rows

_MOST_RANGES = 500
# After so many results, more no longer change the columns' widths.
_SETTLED = 5000
_FILTER_HELP = """\
Words, and conditions with < <= > >= = != on us, tflops, gbps, vendor, before, peak, spread, registers, spills, lds, \
occupancy, status, any lever or any key of the problem. A slash gives several values, as in status=wrong/crashed."""


class ResultsPanel(Panel):
    profile_asked = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.listing = session.listing
        self.groups = frozenset(GROUPS)
        self._wants_resources = False
        self.table = ResultsTable()
        self.model = self.table.cells
        self.filter = QLineEdit(placeholderText="Filter: us<120 tile_m=128 wrong…", clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the results")
        self.filter.setToolTip(tip(_FILTER_HELP))
        self.refusal = Banner()
        self.columns = MenuButton("Columns")
        self.columns.choices = TickMenu(self.columns, self._choose_columns, self._fill_columns, toggling=True)
        self.shown = Choice("Which results to list", lambda _: self.invalidate())
        self.shown.present(listing.SHOWN.items())
        self.keep = button("Save as registry", self._keep, "A new registry that routes each problem to its winner.")
        self.totals = label(role="muted", wrap=True)
        self.body = OrHint(
            holding(
                column(row(self.filter, self.shown, self.columns, self.keep), self.refusal, self.table, self.totals)
            )
        )
        self.setLayout(column(self.body, margin=5))
        self._following = False
        self._growing: Results | None = None
        # The session's selection, and the same as an array: it may hold every row.
        self._chosen: tuple[Sequence[int], Rows] = (), np.zeros(0, np.intp)

        self.table.horizontalHeader().sortIndicatorChanged.connect(self._sort)
        self.table.set_context_menu(self._fill_context)
        self.table.selectionModel().selectionChanged.connect(self._selected)
        self.table.activated.connect(self._activated)
        self.table.pressed.connect(lambda: self.bench.spotlit.emit("Details") if session.selection else None)
        QShortcut(QKeySequence.StandardKey.Copy, self.table, self.copy, context=Qt.ShortcutContext.WidgetShortcut)
        self.filter.textChanged.connect(lambda: self.invalidate(LIVE_MS))
        self.follow(session.results_changed, LIVE_MS)
        session.selection_changed.connect(self._reveal)

    def refresh(self) -> None:
        results = self.session.results
        waiting = "Building and verifying. Results appear here as they come."
        self.body.hint("" if len(results) else waiting if self.session.running else "Press Run or Tune to get results.")
        if not (len(results) or len(self.model.results)):
            return
        scroll = self.table.verticalScrollBar()
        trailing = scroll.value() == scroll.maximum() and not (self.listing.sort_key or self.session.selection)
        self._following = True
        other = self.model.present(results, self._listed(), self.groups)
        if other:
            keys, header = self.model.keys, self.table.horizontalHeader()
            place = keys.index(self.listing.sort_key) if self.listing.sort_key in keys else -1
            header.setSortIndicator(place, header.sortIndicatorOrder())
            self.table.dragged = False
        if other or len(results) < _SETTLED:
            self.table.fit()
        self._following = False
        self._show_selection()
        if trailing and results in (self.session.live, self._growing):
            self.table.scrollToBottom()
        self._growing = self.session.live
        self.table.viewport().update()
        hidden = f"Showing {self.model.count:,} of " if self.model.count < len(results) else ""
        self.totals.setText(f"{hidden}{listing.totals_line(results)} {self.model.stars.note()}".strip())
        self.keep.setEnabled(len(results.best()) > 0)

    def _listed(self) -> Rows:
        """A filter that cannot be read is explained, and hides nothing."""
        session, results, before = self.session, self.session.results, (self.listing.text, self.listing.shown)
        self.listing.text, self.listing.shown = self.filter.text(), self.shown.key
        try:
            rows = self.listing.rows(results)
            self.refusal.say("")
        except InputError as error:
            self.refusal.say(str(error).partition(" Choose from")[0] if len(results) else "", "error")
            self.refusal.setToolTip(tip(str(error)))
            self.listing.text = ""
            rows = self.listing.rows(results)
        if self._wants_resources or any(
            c.column.key in RESOURCES for c in parse_query(self.listing.text, results).conditions
        ):
            session.build_resources()
        if before != (self.listing.text, self.listing.shown):
            session.filtered.emit()
        return rows

    def _fill_columns(self, menu: TickMenu) -> None:
        """In the simulator, resources take a build of each kernel, so they are off until they are asked for."""
        lacking = {"resources"} if self.session.results.simulated and not self._wants_resources else set()
        for name, title in GROUPS.items():
            menu.add_value(name, title, name in self.groups - lacking)

    def _choose_columns(self, groups: list[str]) -> None:
        if self.session.results.simulated:
            self._wants_resources = "resources" in groups
        self.groups = frozenset(groups)
        self.invalidate()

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
            if self._chosen[0] is not self.session.selection:
                self._chosen = self.session.selection, np.array(self.session.selection, np.intp)
            chosen[self._chosen[1]] = True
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
        if self.model.results is not self.session.results:
            self.invalidate()
        if self.session.selection and not self._show_selection():
            self.refresh()
        if self.session.selection and not self._show_selection():
            self.filter.clear()
            self.shown.setCurrentIndex(0)
            self.refresh()
        for place in self._show_selection()[:1]:
            index = self.model.index(place, 0)
            self.table.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.NoUpdate)
            self.table.scrollTo(index, Table.ScrollHint.PositionAtCenter)

    def _activated(self, index: Index) -> None:
        self.session.load_into_editor(int(self.model.order[index.row()]))

    def copy(self) -> None:
        results, shown = self.session.results.snapshot(), self.model.columns
        rows = self.model.order[self.table.selected_rows() or slice(None)].tolist()
        status = self.model.stars.status
        cells = ([status(row) if c.key == "status" else cell_text(results, row, c) for c in shown] for row in rows)
        lines = itertools.chain([[column.title for column in shown]], cells)
        self._put_on_clipboard(table_csv([line], "\t") for line in lines)

    def _copy_csv(self) -> None:
        self._put_on_clipboard(csv_lines(self.session.selected))

    def _put_on_clipboard(self, lines: Iterable[str]) -> None:
        """Line by line and as bytes, since joining or converting one long string would hold up the window."""

        def gather() -> QByteArray:
            encoded = QByteArray()
            for line in lines:
                encoded.append(line.encode())
            return encoded

        def put(encoded: QByteArray) -> None:
            content = QMimeData()
            content.setData("text/plain", encoded)
            QApplication.clipboard().setMimeData(content)

        self.bench.tasks.submit(gather, put)

    def _keep(self) -> None:
        registries.keep_winners(self.bench, self.session.results)

    def _fill_context(self, menu: QMenu) -> None:
        session, selected = self.session, self.session.selected
        one = len(selected) == 1
        offer(menu, "Load into the kernel editor", lambda: session.load_into_editor(session.selection[0]), enabled=one)
        offer(
            menu,
            "Pin, to set beside another row",
            lambda: session.pin(Result.at(session.results, session.selection[0])),
            enabled=one,
        )
        offer(menu, "Profile", self.profile_asked.emit, enabled=one)
        targets = menu.addMenu("Add to registry")
        targets.setEnabled(bool(selected))
        add = partial(registries.add_results, self.bench, session.results, selected)
        for registry in self.bench.setup.registries:
            offer(targets, registry.name, partial(add, registry.name))
        targets.addSeparator()
        offer(targets, "A new registry", partial(add, None))
        menu.addSeparator()
        offer(menu, "Copy as shown", self.copy, "For a spreadsheet. With no selection, every listed row.")
        offer(menu, "Copy as CSV", self._copy_csv, "With every key, lever and figure.", enabled=bool(selected))
