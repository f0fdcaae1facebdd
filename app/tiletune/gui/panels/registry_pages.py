"""The selected registry's kernels, and where it sends each problem."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QLineEdit

from tiletune.errors import InputError
from tiletune.gui.dialogs.rules import ask_rules
from tiletune.gui.panels.base import LIVE_MS, Panel
from tiletune.gui.state import registries
from tiletune.gui.state.builds import Builds
from tiletune.gui.state.results import config_label
from tiletune.gui.state.routes import Routed, routed
from tiletune.gui.state.session import Session
from tiletune.gui.widgets.controls import STRETCH, IconButton, button, column, label, restyle, row
from tiletune.gui.widgets.frames import OrHint
from tiletune.gui.widgets.tables import Cell, CellModel, Heading, Index, Table
from tiletune.model.registry import Entry


class KernelsModel(CellModel):
    headings = (Heading("Kernel"), Heading("Build"), Heading("Signature"), Heading("Group"))

    def __init__(self, session: Session, builds: Builds) -> None:
        super().__init__()
        self._bench, self._builds = session.bench, builds
        self.entries: Sequence[Entry] = ()

    def present(self, entries: Sequence[Entry]) -> None:
        if entries is not self.entries:
            self.beginResetModel()
            self.entries, self.count = entries, len(entries)
            self.endResetModel()

    def cell(self, row: int, column: int) -> Cell | str:
        entry = self.entries[row]
        if column == 0:
            name = config_label(self._bench.catalog.operators.get(entry.operator), entry.config)
            return Cell(name, help=f"{entry.name}\n{str(entry.config).replace(',', ', ')}".strip())
        if column == 1 and entry.unusable:
            return Cell("cannot run", "bad", entry.unusable)
        if column == 1:
            built = self._builds.known(entry.kernel)
            return Cell(built.brief, built.tone, built.status) if built else Cell("not built", "muted")
        return " ".join(map(str, entry.signature.values())) if column == 2 else entry.group


class KernelsPage(Panel):
    def __init__(self, session: Session, builds: Builds) -> None:
        super().__init__(session)
        self.model = KernelsModel(session, builds)
        self.table = Table("Kernels of the registry", self.model)
        self.table.activated.connect(self._load)
        self.table.selectionModel().selectionChanged.connect(self._explain)
        self.add = button("Add the editor's kernel", partial(registries.add_editor_kernels, self.bench))
        self.build = button(
            "Build all",
            lambda: builds.build_all([entry.kernel for entry in self.model.entries if not entry.unusable]),
            "Compile every kernel for its architecture. It needs no GPU.",
        )
        self.remove = IconButton("remove", "Remove the selected kernels", self._remove)
        self.reason = label(role="bad", wrap=True)
        self.body = OrHint(self.table)
        self.setLayout(column(self.body, self.reason, row(self.add, self.build, STRETCH, self.remove)))
        self.follow(self.bench.changed)
        self.follow(builds.changed, LIVE_MS)

    def refresh(self) -> None:
        registry = self.bench.registry
        self.model.present(registry.kernels if registry else ())
        self.table.fit_columns(widest=190)
        self.table.viewport().update()
        self.build.setEnabled(any(not entry.unusable for entry in self.model.entries))
        self.body.hint("" if self.model.count else "Add the editor's kernel, or right-click a result to add that.")
        self._explain()

    def _chosen(self) -> list[Entry]:
        return [self.model.entries[position] for position in self.table.selected_rows()]

    def _explain(self) -> None:
        chosen = self._chosen()
        self.remove.setEnabled(bool(chosen))
        self.reason.setText(next((entry.unusable for entry in chosen or self.model.entries if entry.unusable), ""))
        self.reason.setVisible(bool(self.reason.text()))

    def _load(self, index: Index) -> None:
        entry = self.model.entries[index.row()]
        self.bench.load_config(entry.operator, entry.config)

    def _remove(self) -> None:
        registries.remove_kernels(self.bench, self._chosen())


class RoutesPage(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.shape = QLineEdit(clearButtonEnabled=True)
        self.shape.setAccessibleName("Try a shape")
        self.shape.textChanged.connect(lambda: self.invalidate(LIVE_MS))
        self.rules = button("Rules…", self._rules, "Send problems to a group of kernels by their sizes.")
        self.table = Table("Where each problem goes")
        self.table.selectionModel().selectionChanged.connect(self._explain)
        self.reason = label(wrap=True)
        self._routes: Sequence[Routed] = ()
        layout = column(row(self.shape, self.rules), self.table, self.reason)
        layout.setContentsMargins(0, 5, 0, 0)
        self.setLayout(layout)
        self.follow(self.bench.changed)

    def refresh(self) -> None:
        bench, registry = self.bench, self.bench.registry
        if registry is None or not bench.ready:
            return
        sizes = [f"{key}={value}" for key, value in bench.problem.items() if key not in bench.problem.signature()]
        self.shape.setPlaceholderText(f"Try a shape: {','.join(sizes[:3])}")
        try:
            problems = registries.tried_problems(bench, self.shape.text())
        except InputError as error:
            self._present([])
            self.reason.setText(str(error))
            restyle(self.reason, "role", "bad")
            return
        work = partial(routed, registry, bench.catalog, bench.devices[0], bench.operator, problems)
        bench.tasks.submit(work, self._present, key="routes")

    def _present(self, routes: Sequence[Routed]) -> None:
        self._routes = routes
        rows: list[list[Cell | str]] = [
            [each.problem, Cell(each.kernel or "none", "" if each.kernel else "bad", each.reason), each.basis]
            for each in routes
        ]
        self.table.present([Heading("Problem"), Heading("Goes to"), Heading("Basis")], rows, widest=210)
        self._explain()

    def _explain(self) -> None:
        position = next(iter(self.table.selected_rows()), 0)
        restyle(self.reason, "role", "muted")
        self.reason.setText(self._routes[position].reason if position < len(self._routes) else "")

    def _rules(self) -> None:
        if self.bench.registry:
            ask_rules(self, self.bench, self.bench.registry)
