"""The config editor that an operator's levers imply."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QMenu, QWidget

from tiletune.gui.kit.diagram import TileDiagram, Tiling
from tiletune.gui.kit.gauge import LdsGauge
from tiletune.gui.kit.lever_button import LeverButton
from tiletune.gui.state import levers
from tiletune.gui.state.levers import Axes, Form
from tiletune.gui.widgets.controls import (
    STRETCH,
    ElidedLabel,
    button,
    column,
    holding,
    label,
    menu_button,
    offer,
    row,
    tip,
)
from tiletune.gui.widgets.frames import Banner, scrolling
from tiletune.model import rules
from tiletune.model.hardware import Arch
from tiletune.model.operator import AnyOperator
from tiletune.model.values import Problem, Scalar

_COLUMNS = 3
_SPACING = 4
_SCROLL_BAR = 14


class ConfigEditor(QWidget):
    """Presets, the levers by group, a diagram, an LDS gauge, and a fix for whatever is invalid.

    The editor keeps no choice of its own: it emits `edited` with the new values for each lever, and the window
    answers with `present`. `arch` and `problem` are those last presented.
    """

    edited = Signal(object)
    arch: Arch
    problem: Problem
    form: Form

    def __init__(self, operator: AnyOperator) -> None:
        super().__init__()
        self.operator = operator
        self.axes: Axes = {}
        self.buttons: dict[str, LeverButton] = {}
        self.presets = menu_button("Presets", self._fill_presets, "Start from a named config.")
        self.count = ElidedLabel("muted")
        self.diagram = TileDiagram()
        self.gauge = LdsGauge()
        self.fix = button("Fix", self._fix)
        self.fault = Banner(self.fix)
        self._groups: dict[str, list[LeverButton]] = {}
        self._places: dict[QWidget, tuple[int, int, int]] = {}
        self._headings: dict[str, QWidget] = {}
        self._grid = QGridLayout()
        self._grid.setSpacing(_SPACING)
        for position in range(_COLUMNS):
            self._grid.setColumnStretch(position, 1)
        sheet = column(self.diagram, self.gauge, self._grid)
        self.extend(sheet)
        self._sheet = holding(column(sheet, STRETCH, margin=2))
        self.header = row(self.presets, self.count)
        self.setLayout(column(self.header, self.fault, scrolling(self._sheet)))

    def tilings(self, config: Any) -> Sequence[Tiling]:
        """The products to draw for a whole config, which may be invalid."""
        return ()

    def extend(self, layout: QBoxLayout) -> None:
        """Called once, to add widgets under the levers. They call `choose`, and follow an override of `present`."""

    def choose(self, lever: str, values: Sequence[Scalar]) -> None:
        """Gives a lever these values, as an edit that can be undone. With none it is automatic."""
        self.edited.emit(levers.chosen(self.operator, self.arch, self.problem, self.axes, lever, values))

    def present(self, arch: Arch, problem: Problem, axes: Axes) -> None:
        self.arch, self.problem, self.axes = arch, problem, axes
        self.form = form = levers.form(self.operator, arch, problem, axes)
        self._present_levers(form)
        self.diagram.present(self.tilings(form.config))
        self.gauge.present(form.shared_bytes, arch.shared_bytes, form.block_threads)
        self.fix.setVisible(bool(form.fix))
        self.fix.setToolTip(tip(f"Set {form.fix}"))
        if form.faults:
            self.fault.say(form.faults[0].message + (f" {form.fix} would work." if form.fix else ""), "error")
        elif refused := rules.refusal(self.operator, arch, problem, form.config):
            self.fault.say(f"Valid, but not for {problem.label()}: {refused[1]}")
        else:
            self.fault.say("")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _present_levers(self, form: Form) -> None:
        self._groups = {}
        for each in sorted(form.rows, key=lambda each: not self._decides(each.lever.name)):
            name = each.lever.name
            if name in self.buttons:
                self.buttons[name].present(each)
            else:
                self.buttons[name] = LeverButton(each, partial(self.choose, name))
            self._groups.setdefault(each.lever.group or "Levers", []).append(self.buttons[name])
        self._arrange()

    def _arrange(self) -> None:
        """Each group starts a line, and a lever takes as many columns as its name and values need."""
        column_width = max(self.width() - _SCROLL_BAR + _SPACING, _COLUMNS) / _COLUMNS
        places: dict[QWidget, tuple[int, int, int]] = {}
        line = 0
        for title, buttons in self._groups.items():
            if title not in self._headings:
                self._headings[title] = label(title.upper(), "group")
            places[self._headings[title]] = line, 0, _COLUMNS
            line, position = line + 1, 0
            for each in buttons:
                span = min(math.ceil((each.widest() + _SPACING) / column_width), _COLUMNS)
                if position + span > _COLUMNS:
                    line, position = line + 1, 0
                places[each] = line, position, span
                position += span
            line += 1
        if places == self._places:
            return
        for widget in self._places:
            self._grid.removeWidget(widget)
            widget.setVisible(widget in places)
        for widget, (line, position, span) in places.items():
            self._grid.addWidget(widget, line, position, 1, span)
            widget.show()
        self._places = places

    def _decides(self, name: str) -> bool:
        return any(name in lever.when for lever in self.operator.config_type.fields.values())

    def _fill_presets(self, menu: QMenu) -> None:
        offer(menu, "Automatic", partial(self.edited.emit, {}), "The operator's default config for each problem.")
        menu.addSeparator()
        for name, preset in self.operator.presets().items():
            offer(menu, name, partial(self.edited.emit, levers.single(preset.config)), preset.help)

    def _fix(self) -> None:
        self.edited.emit(levers.fixed(self.axes, self.form.fix))


def open_editor(operator: AnyOperator, arch: Arch, problem: Problem) -> ConfigEditor:
    """The operator's own editor, or else the plain one, showing the default config. It needs a QApplication."""
    editor: ConfigEditor = (operator.editor() or ConfigEditor)(operator)
    editor.present(arch, problem, {})
    return editor
