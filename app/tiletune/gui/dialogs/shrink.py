"""Cutting a registry down to a few kernels, with the loss shown first."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtWidgets import QSpinBox, QWidget
from shiboken6 import isValid

from tiletune.gui.dialogs.prompts import Dialog
from tiletune.gui.state import registries, shrinking
from tiletune.gui.state.session import Session
from tiletune.gui.widgets.controls import STRETCH, label, row, tip
from tiletune.gui.widgets.tables import Heading, Table
from tiletune.model.registry import Registry
from tiletune.registry.merging import Shrunk, shrink
from tiletune.tuning.analysis import SIMULATED_NOTE
from tiletune.views.names import ConfigNames, problem_names
from tiletune.views.wording import counted, percent

_HEADINGS = [
    Heading("Problem"),
    Heading("Kernel that is kept"),
    Heading("Calls", numeric=True),
    Heading("Loss", numeric=True),
]
_KEEP, _MEASURE = "Keep as a new registry", "Measure every kernel"
_WHY_MEASURE = "A search times each kernel on only some problems. Timing them on all lets fewer do."


class ShrinkDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session, registry: Registry) -> None:
        super().__init__(parent, f"Shrink {registry.name}", 680)
        self._bench, self._registry, self._small = session.bench, registry, registry
        # The study on show adds kernels that win nowhere but do well everywhere, if it ran where the routes did.
        routed = {(route.operator, route.device) for route in registry.routes}
        self._more = [m for m in session.results.rows if (m.operator, m.device.name) in routed]
        count = len(registry.kernels)
        self.limit = QSpinBox(minimum=1, maximum=max(count, 1), value=max(count // 2, 1))
        self.limit.setAccessibleName("Kernels")
        self.limit.valueChanged.connect(self._compute)
        self.verdict = label(wrap=True)
        self.table = Table("The loss on each problem", elastic=1)
        self.table.setMinimumHeight(200)
        header = row(label("Keep at most"), self.limit, label(f"of {counted(count, 'kernel')}"), STRETCH)
        studies = shrinking.cross_studies(self._bench, registry)
        again = partial(ask_shrink, parent, session)
        commands = {
            _MEASURE: lambda: shrinking.measure(session, registry.name, studies, again),
            _KEEP: lambda: registries.add(self._bench, self._small),
        }
        self.lay_out(header, self.verdict, self.table, commands=commands)
        self.buttons[_MEASURE].setEnabled(bool(studies))
        self.buttons[_MEASURE].setToolTip(tip(_WHY_MEASURE + " It needs a device that they are for." * (not studies)))
        self.buttons[_KEEP].setEnabled(False)
        self._bench.tasks.submit(
            partial(shrinking.suggested_limit, registry, self._more, self._bench.catalog.operators), self._suggest
        )

    def _suggest(self, limit: int) -> None:
        if isValid(self):
            self.limit.setValue(limit)
            self._compute()

    def _compute(self) -> None:
        limit = self.limit.value()
        self.buttons[_KEEP].setEnabled(False)
        work = partial(shrink, self._registry, limit, (), self._more, self._bench.catalog.operators)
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
        for name in dict.fromkeys(each.kept.operator for each in shrunk.problems):
            operator = self._bench.catalog.operators.get(name)
            losses = [each for each in shrunk.problems if each.kept.operator == name]
            problems = problem_names(operator, [each.kept.problem for each in losses])
            kernel = ConfigNames(operator, (each.kept.config for each in losses))
            for problem, each in zip(problems, losses, strict=True):
                rows.append([problem, kernel(each.kept.config), f"{each.count:,}", percent(each.loss)])
        self.table.present(_HEADINGS, rows)
        self.refusal.say(SIMULATED_NOTE if shrunk.simulated else "")
        self.buttons[_KEEP].setEnabled(True)

    def _failed(self, error: Exception) -> None:
        if isValid(self):
            self.verdict.clear()
            self.table.present(_HEADINGS, [])
            self.refusal.say(str(error).replace(" (--measure)", ""), "error")


def ask_shrink(parent: QWidget, session: Session, registry: Registry) -> None:
    ShrinkDialog(parent, session, registry)
