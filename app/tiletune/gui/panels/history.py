"""Earlier studies: reopen, resume, overlay, compare."""

from datetime import datetime
from functools import partial

from PySide6.QtWidgets import QMenu

from tiletune.gui.dialogs.comparison import show_comparison
from tiletune.gui.dialogs.prompts import confirm
from tiletune.gui.panels.base import Panel
from tiletune.gui.state.session import Session
from tiletune.gui.state.wording import counted
from tiletune.gui.widgets.controls import STRETCH, IconButton, button, column, holding, offer, row
from tiletune.gui.widgets.frames import OrHint
from tiletune.gui.widgets.tables import Cell, Heading, Table
from tiletune.tuning.comparison import compare
from tiletune.tuning.store import StudyRecord

_HEADINGS = [Heading("#", numeric=True), Heading("Study"), Heading("State"), Heading("Results", numeric=True)]
_HEADINGS += [Heading("Started"), Heading("Device")]
_TONES = {"done": "", "running": "link", "failed": "bad"}


class HistoryPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.records: list[StudyRecord] = []
        self.table = Table("Earlier studies")
        self.open = button("Open", self._open, "Show this study's results.")
        self.resume = button("Resume", self._resume, "A tune carries on where it ended. A run is measured again.")
        self.overlay = button("Overlay", self._open, "Select two or more studies to plot them together.")
        self.compare = button("Compare", self._compare, "Select two studies to see what got faster or slower.")
        self.delete = IconButton("remove", "Delete the selected studies", self._delete)
        buttons = row(self.open, self.resume, self.overlay, self.compare, STRETCH, self.delete)
        self.body = OrHint(holding(column(buttons, self.table)))
        self.setLayout(column(self.body, margin=5))
        self.table.selectionModel().selectionChanged.connect(self._enable)
        self.table.activated.connect(self._open)
        self.table.set_context_menu(self._fill_context)
        self.follow(session.history_changed)

    def refresh(self) -> None:
        self.records = list(self.session.history)
        self.table.present(_HEADINGS, [_cells(record) for record in self.records], widest=170)
        self.body.hint("" if self.records else "Every Run and Tune is kept here, to reopen, resume or compare.")
        self._enable()

    def _chosen(self) -> list[int]:
        return sorted(self.records[position].id for position in self.table.selected_rows())

    def _enable(self) -> None:
        count = len(self._chosen())
        self.open.setEnabled(count == 1)
        self.resume.setEnabled(count == 1 and not self.session.running)
        self.overlay.setEnabled(count > 1)
        self.compare.setEnabled(count == 2)
        self.delete.setEnabled(count > 0)

    def _open(self) -> None:
        self.session.reopen(*self._chosen())

    def _resume(self) -> None:
        self.session.resume(self._chosen()[0])

    def _compare(self) -> None:
        old, new = self._chosen()
        store = self.session.store
        self.bench.tasks.submit(
            lambda: compare(store().measurements(old), store().measurements(new)),
            partial(show_comparison, self, self.bench.catalog, f"Study {new} against study {old}"),
        )

    def _delete(self) -> None:
        chosen = self._chosen()
        question = f"Delete {counted(len(chosen), 'study', 'studies')} and the results? This cannot be undone."
        confirm(self, "Delete studies", question, "Delete", partial(self.session.delete, chosen))

    def _fill_context(self, menu: QMenu) -> None:
        for each in self.open, self.resume, self.overlay, self.compare:
            offer(menu, each.text(), each.click, enabled=each.isEnabled())
        offer(menu, "Delete…", self._delete, enabled=self.delete.isEnabled())


def _cells(record: StudyRecord) -> list[Cell | str]:
    return [
        str(record.id),
        f"{record.operator}: {record.name}" if record.name else record.operator,
        Cell(record.state, _TONES.get(record.state, "warning")),
        f"{record.count:,}",
        f"{datetime.fromtimestamp(record.started_at):%b %d %H:%M}",
        ", ".join(dict.fromkeys(device.name for device in record.devices)),
    ]
