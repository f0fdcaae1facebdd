"""Tab order by place on the screen, since panels make their widgets late and in any order."""

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QWidget

# Widgets whose tops are this near are on one line.
_LINE_PIXELS = 12


def in_reading_order(area: QWidget) -> list[QWidget]:
    """The widgets of `area` that Tab can reach, line by line."""
    places = {
        widget: widget.mapTo(area, widget.rect().topLeft())
        for widget in area.findChildren(QWidget)
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        and widget.isVisible()
        and widget.isEnabled()
        and widget.window() is area.window()
        and widget.focusProxy() is None
    }
    tops = {widget: place.y() + _scrolled(widget) for widget, place in places.items()}
    lines: list[list[QWidget]] = []
    for widget in sorted(tops, key=tops.__getitem__):
        if not lines or tops[widget] - tops[lines[-1][0]] > _LINE_PIXELS:
            lines.append([])
        lines[-1].append(widget)
    return [widget for line in lines for widget in sorted(line, key=lambda widget: places[widget].x())]


def _scrolled(widget: QWidget) -> int:
    parent = widget.parentWidget()
    if parent is None:
        return 0
    return parent.verticalScrollBar().value() if isinstance(parent, QScrollArea) else _scrolled(parent)


def move_focus(areas: Iterable[QWidget], current: QWidget | None, *, forward: bool) -> bool:
    order = [widget for area in areas for widget in in_reading_order(area)]
    if not order:
        return False
    position = order.index(current) + (1 if forward else -1) if current in order else 0
    order[position % len(order)].setFocus(Qt.FocusReason.TabFocusReason)
    return True
