"""What the menus and the toolbar do."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QApplication, QMenu, QWidget

from tiletune.gui.dialogs.export import ExportDialog, ask_export
from tiletune.gui.dialogs.options import ask_options
from tiletune.gui.dialogs.prompts import ask_open, ask_save
from tiletune.gui.state import examples, exports, files, plans, registries
from tiletune.gui.state.command import command_line
from tiletune.gui.state.recording import RECORDED
from tiletune.gui.state.session import Session
from tiletune.gui.state.workbench import Workbench
from tiletune.gui.widgets.controls import offer
from tiletune.model.example import Example
from tiletune.model.operator import AnyOperator
from tiletune.model.study import Study


class Commands:
    """`save` writes the work in hand to disk, and then calls back."""

    def __init__(self, window: QWidget, session: Session, save: Callable[[Callable[[], object]], None]) -> None:
        self._window, self._session, self._save = window, session, save
        self._bench = session.bench

    def run(self) -> None:
        self._session.start(plans.run_study(self._bench))

    def tune(self) -> None:
        self._session.start(plans.tune_study(self._bench))

    def options(self) -> None:
        ask_options(self._window, self._bench)

    def open(self) -> None:
        ask_open(
            self._window,
            "Open a registry, a workload or a space",
            "All files (*)",
            partial(files.open_file, self._bench),
        )

    def import_space(self) -> None:
        ask_open(self._window, "Import a space", "JSON files (*.json)", partial(files.import_space, self._bench))

    def export_registry(self) -> None:
        if registry := self._bench.registry:
            ask_export(self._window, self._bench, registry)

    def export_space(self) -> None:
        ExportDialog(self._window, self._bench, exports.of_space(self._bench))

    def export_winners(self) -> None:
        work = partial(registries.from_results, self._session.results.snapshot())
        self._bench.tasks.submit(work, partial(ask_export, self._window, self._bench))

    def export_results(self, kind: str) -> None:
        write = partial(files.export_results, self._bench, self._session.results, kind)
        ask_save(self._window, "Export the results", "results", kind, write)

    def copy_command(self, plan: Callable[[Workbench], Study]) -> None:
        bench = self._bench
        line = command_line(plan(bench), bench.operator, bench.files.registry_path)
        QApplication.clipboard().setText(line)
        # The command names the registries by their files, which must then be up to date.
        self._save(lambda: bench.confirmed.emit(f"Copied: {line}"))

    def fill_copy_menu(self, menu: QMenu) -> None:
        offer(menu, "Copy Run as command", partial(self.copy_command, plans.run_study))
        offer(menu, "Copy Tune as command", partial(self.copy_command, plans.tune_study))

    def fill_examples(self, menu: QMenu) -> None:
        idle = self._bench.ready and not self._session.running
        for operator in self._bench.catalog.operators.values():
            for example in operator.examples():
                title = f"{operator.title or operator.name}: {example.title}"
                offer(menu, title, partial(self._start_example, operator, example), example.help, enabled=idle)
        if RECORDED.exists():
            menu.addSeparator()
            offer(
                menu, "A GEMM study recorded on an H100", self._session.open_recorded, "Real results. It needs no GPU."
            )

    def _start_example(self, operator: AnyOperator, example: Example) -> None:
        examples.set_up(self._bench, operator, example)
        {"run": self.run, "sweep": self.tune, "export": self.export_registry}[example.action]()
