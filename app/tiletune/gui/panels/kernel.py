"""Holds the chosen operator's config editor."""

from functools import partial

from PySide6.QtWidgets import QStackedWidget

from tiletune.gui.kit import ConfigEditor
from tiletune.gui.panels.base import Panel
from tiletune.gui.state import levers
from tiletune.gui.state.session import Session
from tiletune.gui.widgets.controls import column
from tiletune.gui.widgets.frames import OrHint


class KernelPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.editor: ConfigEditor | None = None
        self._stack = QStackedWidget()
        self._shown: object = None
        self.body = OrHint(self._stack)
        self.setLayout(column(self.body, margin=5))
        self.follow(self.bench.changed)

    def refresh(self) -> None:
        bench = self.bench
        if not bench.ready:
            return self.body.hint("The kernel's levers appear once there is a device and an operator.")
        wanted = bench.operator, bench.arch, bench.problem, bench.draft.axes
        if wanted == self._shown:
            return None
        self._shown = wanted
        editor = self.editor if self.editor and self.editor.operator is bench.operator else self._new_editor()
        editor.present(*wanted[1:])
        self.body.hint("")
        return bench.tasks.submit(partial(levers.count_text, *wanted), partial(self._counted, wanted), key="count")

    def _new_editor(self) -> ConfigEditor:
        operator = self.bench.operator
        try:
            editor: ConfigEditor = (operator.editor() or ConfigEditor)(operator)
        except Exception as error:
            self.bench.notice(f"The editor of {operator.name} failed to open, so a plain one is used.", [repr(error)])
            editor = ConfigEditor(operator)
        if self.editor:
            self._stack.removeWidget(self.editor)
            self.editor.deleteLater()
        self.editor = editor
        editor.edited.connect(self.bench.set_axes)
        self._stack.addWidget(editor)
        return editor

    def _counted(self, shown: object, text: str) -> None:
        if self.editor and shown == self._shown:
            self.editor.count.setText(text)
