"""Cutting a registry down to a few kernels, with the loss shown first."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtWidgets import QSpinBox, QWidget
from shiboken6 import isValid

from tiletune.gui.dialogs.prompts import Dialog
from tiletune.gui.state import registries
from tiletune.gui.state.results import config_label, problem_label
from tiletune.gui.state.session import Session
from tiletune.gui.state.wording import counted, percent
from tiletune.gui.widgets.controls import STRETCH, label, row
from tiletune.gui.widgets.tables import Heading, Table
from tiletune.model.registry import Registry
from tiletune.tuning.analysis import SIMULATED_NOTE
from tiletune.tuning.selection import Shrunk, shrink

_HEADINGS = [
    Heading("Problem"),
    Heading("Kernel that is kept"),
    Heading("Calls", numeric=True),
    Heading("Loss", numeric=True),
]
_KEEP = "Keep as a new registry"


class ShrinkDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, registry: Registry) -> None:
        super().__init__(parent, f"Shrink {registry.name}", 600)
        self._bench, self._registry, self._small = session.bench, registry, registry
        # The study on show adds kernels that win nowhere but do well everywhere, if it ran where the routes did.
        routed = {(route.operator, route.device) for route in registry.routes}
        self._more = [m for m in session.results.rows if (m.operator, m.device.name) in routed]
        count = len(registry.kernels)
        self.limit = QSpinBox(minimum=1, maximum=max(count, 1), value=max(count // 2, 1))
        self.limit.setAccessibleName("Kernels")
        self.limit.valueChanged.connect(self._compute)
        self.verdict = label(wrap=True)
        self.table = Table("The loss on each problem")
        self.table.setMinimumHeight(200)
        header = row(label("Keep at most"), self.limit, label(f"of {counted(count, 'kernel')}"), STRETCH)
        self.lay_out(
            header, self.verdict, self.table, commands={_KEEP: lambda: registries.add(self._bench, self._small)}
        )
        self._compute()

    def _compute(self) -> None:
        limit = self.limit.value()
        self.buttons[_KEEP].setEnabled(False)
        work = partial(shrink, self._registry, limit, (), self._more)
        self._bench.tasks.submit(work, partial(self._computed, limit), self._failed, key="shrink")

    def _computed(self, limit: int, shrunk: Shrunk) -> None:
        if not isValid(self) or limit != self.limit.value():
            return
        count = len(shrunk.registry.kernels)
        self._small = replace(shrunk.registry, name=f"{self._registry.name}-{count}")
        self.verdict.setText(
            f"With {counted(count, 'kernel')}, the workload takes {percent(shrunk.loss)} longer than with each "
            "problem's winner."
        )
        rows = []
        for each in shrunk.problems:
            operator = self._bench.catalog.operators.get(each.kept.operator)
            problem = problem_label(operator, each.kept.problem)
            rows.append([problem, config_label(operator, each.kept.config), f"{each.count:,}", percent(each.loss)])
        self.table.present(_HEADINGS, rows)
        self.refusal.say(SIMULATED_NOTE if shrunk.simulated else "")
        self.buttons[_KEEP].setEnabled(True)

    def _failed(self, error: Exception) -> None:
        if isValid(self):
            self.verdict.clear()
            self.table.present(_HEADINGS, [])
            self.refuse(error)


def ask_shrink(parent: QWidget, session: Session, registry: Registry) -> None:
    ShrinkDialog(parent, session, registry)
