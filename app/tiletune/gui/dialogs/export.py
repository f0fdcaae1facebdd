"""Exporting a registry, with a preview."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

from tiletune.architectures import architectures
from tiletune.formats.files import OWN, Exported, format_names, registry_text
from tiletune.gui.dialogs.prompts import Dialog, ask_save
from tiletune.gui.state import files, registries
from tiletune.gui.state.wording import counted
from tiletune.gui.state.workbench import Workbench
from tiletune.gui.widgets.controls import STRETCH, Choice, code_view, label, row, tip
from tiletune.model.hardware import size_text
from tiletune.model.registry import Registry

_PREVIEW_CHARACTERS = 60_000
_MOST_NOTES = 4


class ExportDialog(Dialog):
    def __init__(self, parent: QWidget, bench: Workbench, registry: Registry) -> None:
        super().__init__(parent, f"Export {registry.name}", 720)
        self._bench, self._registry, self._text = bench, registry, ""
        self.format = Choice("Format", lambda _: self._prepare())
        self.format.present((name, name) for name in format_names(bench.catalog))
        self.arch = Choice("Architecture", lambda _: self._prepare())
        own = ", ".join(dict.fromkeys(entry.arch for entry in registry.kernels))
        self.arch.present([("", f"As it is ({own or 'empty'})"), *((name, name) for name in architectures())])
        self.summary = label(role="muted")
        self.preview = code_view()
        self.preview.setProperty("role", "boxed")
        self.preview.setMinimumHeight(380)
        self.preview.setLineWrapMode(self.preview.LineWrapMode.WidgetWidth)
        header = row(label("Format"), self.format, label("  Architecture"), self.arch, STRETCH, self.summary)
        self.lay_out(header, self.preview, commands={"Save…": self._ask_path})
        self._prepare()

    def _prepare(self) -> None:
        bench, arch, name = self._bench, self.arch.key, self.format.key or OWN
        self.buttons["Save…"].setEnabled(False)

        def work() -> tuple[Registry, Exported]:
            registry = registries.retargeted(bench, self._registry, arch) if arch else self._registry
            return registry, registry_text(registry, name, bench.catalog)

        bench.tasks.submit(work, partial(self._prepared, (arch, name)), self._failed, key="export")

    def _prepared(self, asked: tuple[str, str], prepared: tuple[Registry, Exported]) -> None:
        if not isValid(self) or asked != (self.arch.key, self.format.key):
            return
        registry, (self._text, notes) = prepared
        self.preview.setPlainText(self._text[:_PREVIEW_CHARACTERS] + "\n…" * (len(self._text) > _PREVIEW_CHARACTERS))
        self.summary.setText(f"{counted(len(registry.kernels), 'kernel')}, {size_text(len(self._text.encode()))}")
        remarks = [
            *notes,
            *(f"{e.name or e.kernel.id} cannot run: {e.unusable}" for e in registry.kernels if e.unusable),
        ]
        if len(registry.routes) < len(self._registry.routes):
            remarks.insert(0, "Routes and times are left out: they hold only where they were measured.")
        rest = [f"And {len(remarks) - _MOST_NOTES} more."] * (len(remarks) > _MOST_NOTES)
        self.refusal.say("\n".join(remarks[:_MOST_NOTES] + rest))
        self.refusal.setToolTip(tip("\n".join(remarks[:40])))
        self.buttons["Save…"].setEnabled(True)

    def _failed(self, error: Exception) -> None:
        if isValid(self):
            self.preview.clear()
            self.summary.clear()
            self.refuse(error)

    def _ask_path(self) -> bool:
        ask_save(self, "Export the registry", self._registry.name, "json", self._save)
        return False

    def _save(self, path: Path) -> None:
        text = self._text
        files.write(self._bench, path, lambda: text)
        self.accept()


def ask_export(parent: QWidget, bench: Workbench, registry: Registry) -> None:
    ExportDialog(parent, bench, registry)
