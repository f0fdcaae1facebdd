"""Draws any chart, and says which point the mouse is at."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QBuffer, QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QImage, QMouseEvent, QPainter, QPen, QResizeEvent
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QToolTip

from tiletune.gui.plots.axes import ChartAxis
from tiletune.gui.plots.labels import PointLabels
from tiletune.gui.plots.legend import Entry, Legend
from tiletune.gui.state.charts import Axis, Box, Chart, Floats, Trace
from tiletune.gui.theme import colours, translucent
from tiletune.gui.widgets.controls import tip
from tiletune.paths import write_atomically

# Seven, against eight colours, so that no two of the first 56 series look alike.
_SYMBOLS = ("o", "s", "t1", "t", "p", "star", "h")
_LEGEND_ORDER = {"vendor": 1, "cloud": 2, "limit": 3}
_REACH_PIXELS = 9
_PNG_SCALE = 2
_MOST_SMOOTH = 200
_MOST_UNCROWDED = 6
_LIMIT_SAMPLES = 2000


def _placed(values: Any, axis: Axis) -> Floats:
    return np.asarray(np.log10(np.maximum(values, 1e-12)) if axis.log else values, float)


def _look(trace: Trace, scale: float) -> tuple[QPen | None, str, str]:
    """The pen of its line, its symbol, and its colour. Widths are in the device's pixels, `scale` to one of ours."""
    scheme = colours()
    if trace.kind == "cloud":
        return None, "o", scheme.faint
    if trace.kind == "vendor":
        return pg.mkPen(scheme.text, width=1.2 * scale, style=Qt.PenStyle.DashLine), "d", scheme.text
    if trace.kind == "limit":
        return pg.mkPen(scheme.muted, width=1.5 * scale), "", scheme.muted
    colour, symbol = scheme.series[trace.shade % len(scheme.series)], _SYMBOLS[trace.shade % len(_SYMBOLS)]
    # A wide line is slow to draw, and among many points shows no more.
    width = 1.8 * scale if len(trace.x) <= _MOST_SMOOTH else 1
    return None if trace.kind == "dots" else pg.mkPen(colour, width=width), symbol, colour


class ChartView(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    """`describe` words the tooltip of a row's point. The signals carry rows of the results."""

    picked = Signal(int, bool)
    opened = Signal(int)

    def __init__(self, describe: Callable[[int, bool], str]) -> None:
        super().__init__()
        self.setAccessibleName("Plot")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(150)
        self.chart = self._whole = Chart()
        self.zoomed = False
        # The traces that a click on the legend has put away, by name.
        self.hidden: set[str] = set()
        self._describe = describe
        self._words = "", ""
        self._scale = 1.0
        self._selected: Sequence[int] = ()
        self._pressed = QPointF()
        self._items: list[Any] = []
        self._legend = Legend()
        self._x, self._y = ChartAxis("bottom"), ChartAxis("left")
        self.ci.setContentsMargins(8, 4, 14, 2)
        self.ci.addItem(self._legend, 0, 0)
        self._plot = self.ci.addPlot(1, 0, axisItems={"bottom": self._x, "left": self._y}, enableMenu=False)
        self._plot.hideButtons()
        for axis in self._x, self._y:
            axis.setZValue(-1000)
        self._box = self._plot.getViewBox()
        self._box.disableAutoRange()
        self._box.sigRangeChangedManually.connect(lambda: setattr(self, "zoomed", True))
        self._rings = pg.ScatterPlotItem(size=17, brush=None)
        self._rings.setZValue(10)
        self._box.addItem(self._rings)

    def present(self, chart: Chart, caption: str, warning: str, scale: float | None = None) -> None:
        self._scale = scale or self.devicePixelRatioF()
        self.zoomed = self.zoomed and (chart.x.title, chart.y) == (self.chart.x.title, self.chart.y)
        self._whole, self._words = chart, (caption, warning)
        self.chart = chart = replace(chart, traces=[trace for trace in chart.traces if trace.name not in self.hidden])
        self.setBackground(colours().panel)
        for item in self._items:
            self._box.removeItem(item)
        self._items = [item for trace in chart.traces for item in self._trace_items(trace)]
        self._items += [item for box in chart.boxes for item in self._box_items(box)]
        for level in _placed(list(chart.levels.values()), chart.y):
            self._items.append(pg.InfiniteLine(level, angle=0, pen=self._level_pen()))
        for item in self._items:
            self._box.addItem(item, ignoreBounds=True)
        self._present_frame()
        self.mark(self._selected)
        if not self.zoomed:
            self.fit()

    def fit(self) -> None:
        chart, self.zoomed = self.chart, False
        across: list[Any] = [*(trace.x for trace in chart.traces), chart.x.span]
        up: list[Any] = [*(trace.y for trace in chart.traces), chart.y.span, list(chart.levels.values())]
        for axis, parts, set_range in (chart.x, across, self._box.setXRange), (chart.y, up, self._box.setYRange):
            if len(values := _placed(np.concatenate(parts), axis)):
                low, high = float(values.min()), float(values.max())
                room = 0 if axis.names else 0.06 * (high - low) or 0.3
                set_range(low - room * (0.6 if axis.span == (0,) else 1), high + room, padding=0)

    def mark(self, rows: Sequence[int]) -> None:
        """Rings the points of these rows."""
        self._selected = rows
        x, y, owners, vendor = self._points()
        chosen = np.isin(owners, rows[:_MOST_SMOOTH]) & ~vendor
        self._rings.setData(x=x[chosen], y=y[chosen], pen=pg.mkPen(colours().text, width=1.5 * self._scale))

    def position_of(self, row: int) -> QPoint:
        """Where a row's point is drawn, in the viewport."""
        x, y, owners, vendor = self._points()
        index = np.flatnonzero((owners == row) & ~vendor)[0]
        position: QPoint = self.mapFromScene(self._box.mapViewToScene(QPointF(x[index], y[index])))
        return position

    def legend_position(self, name: str) -> QPoint:
        """Where a trace is named, in the viewport."""
        position: QPoint = self.mapFromScene(self._legend.mapToScene(self._legend.areas[name].center()))
        return position

    def save(self, path: Path, kind: str) -> None:
        buffer, area = QBuffer(), QRectF(self.viewport().rect())
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        surface: QSvgGenerator | QImage
        if kind == "svg":
            surface = QSvgGenerator()
            surface.setOutputDevice(buffer)
            surface.setResolution(self.logicalDpiX())
            surface.setSize(area.size().toSize())
            surface.setViewBox(area)
        else:
            surface = QImage(area.size().toSize() * _PNG_SCALE, QImage.Format.Format_RGB32)
            surface.setDevicePixelRatio(_PNG_SCALE)
        self.present(self._whole, *self._words, surface.devicePixelRatioF())
        self._rings.hide()
        with QPainter(surface) as painter:
            painter.fillRect(area, QColor(colours().panel))
            # In this mode points are drawn as shapes, and not stamped from a bitmap.
            self._set_export_mode(True, {"antialias": True, "painter": painter})
            self.scene().render(painter, area, self.mapToScene(self.viewport().rect()).boundingRect())
            self._set_export_mode(False, {})
        self._rings.show()
        self.present(self._whole, *self._words)
        if isinstance(surface, QImage):
            surface.save(buffer, "PNG")  # type: ignore[call-overload]
        write_atomically(path, bytes(buffer.data().data()))

    def _set_export_mode(self, on: bool, options: dict[str, Any]) -> None:
        for item in self._items:
            if isinstance(item, pg.ScatterPlotItem):
                item.setExportMode(on, options)

    def _level_pen(self) -> QPen:
        pen: QPen = pg.mkPen(colours().muted, width=self._scale, dash=(2, 4))
        return pen

    def _present_frame(self) -> None:
        chart = self.chart
        self._y.present(chart.y, self.height())
        self._x.present(chart.x, self.width() - self._y.maximumWidth() - 24)
        traces = sorted(self._whole.traces, key=lambda trace: _LEGEND_ORDER.get(trace.kind, 0))
        entries = [Entry(trace.name, *_look(trace, self._scale), hidden=trace.name in self.hidden) for trace in traces]
        entries += [Entry(name, self._level_pen()) for name in chart.levels]
        entries += [Entry(chart.note)] if chart.note else []
        self._legend.present(*self._words, entries, self.width() - 24)

    def _trace_items(self, trace: Trace) -> list[Any]:
        chart, items = self.chart, []
        pen, symbol, colour = _look(trace, self._scale)
        x, y, few = _placed(trace.x, chart.x), _placed(trace.y, chart.y), len(trace.x) <= _MOST_SMOOTH
        if trace.kind == "steps":
            corners = np.append(np.repeat(x, 2)[1:], chart.x.span[-1]), np.repeat(y, 2)
            items.append(pg.PlotCurveItem(*corners, pen=pen, antialias=True))
        elif pen:
            items.append(pg.PlotCurveItem(x, y, pen=pen, antialias=few))
        if trace.spread is not None and few and trace.spread.any():
            below, above = (_placed(trace.y + side * trace.spread / 2, chart.y) for side in (-1, 1))
            items.append(
                pg.ErrorBarItem(
                    x=x, y=y, top=above - y, bottom=y - below, pen=pg.mkPen(colour, width=1.5 * self._scale)
                )
            )
        if symbol:
            cloud, size = trace.kind == "cloud", 11 if len(chart.traces) <= _MOST_UNCROWDED else 8
            brush: Any = pg.mkBrush(translucent(colour, 160 if cloud else 255))
            outline: Any = None if cloud else pg.mkPen(colours().panel)
            if few and any(trace.provisional):
                brush = [pg.mkBrush(colours().panel) if hollow else brush for hollow in trace.provisional]
                outline = [
                    pg.mkPen(colour, width=2 * self._scale) if hollow else outline for hollow in trace.provisional
                ]
            items.append(
                pg.ScatterPlotItem(
                    x=x, y=y, symbol=symbol, size=6 if cloud or not few else size, brush=brush, pen=outline
                )
            )
        if trace.labels:
            items.append(PointLabels(x, y, trace.labels, self._drawn_places(), below=trace.kind == "dots"))
        return items

    def _drawn_places(self) -> tuple[Floats, Floats]:
        """The points, and many places along each limit's line."""
        chart, (x, y, *_) = self.chart, self._points()
        for trace in chart.traces:
            if trace.kind == "limit":
                corners = _placed(trace.x, chart.x)
                along = np.linspace(corners[0], corners[-1], _LIMIT_SAMPLES)
                x, y = np.append(x, along), np.append(y, np.interp(along, corners, _placed(trace.y, chart.y)))
        return x, y

    def _box_items(self, box: Box) -> list[Any]:
        scheme, bar = colours(), not self.chart.x.names
        fill = translucent(scheme.series[0 if box.gain >= 0 else 1], int(25 + (230 if bar else 130) * abs(box.gain)))
        shape = pg.BarGraphItem(
            x0=[box.left], x1=[box.right], y0=[box.bottom], y1=[box.top], brush=fill, pen=pg.mkPen(None)
        )
        end, side = (box.right, 0) if box.gain >= 0 else (box.left, 1)
        text = pg.TextItem(box.text, scheme.text, anchor=(side if bar else 0.5, 0.5))
        text.setPos(end if bar else (box.left + box.right) / 2, (box.bottom + box.top) / 2)
        return [shape, text]

    def _points(self) -> tuple[Floats, Floats, Any, Any]:
        """Each point's place, its row, and whether it is the vendor's. Those drawn on top come first."""
        traces = [trace for trace in reversed(self.chart.traces) if trace.rows is not None]
        return (
            _placed(np.concatenate([[], *(trace.x for trace in traces)]), self.chart.x),
            _placed(np.concatenate([[], *(trace.y for trace in traces)]), self.chart.y),
            np.concatenate([[], *(np.asarray(trace.rows) for trace in traces)]).astype(int),
            np.concatenate([[], *([trace.kind == "vendor"] * len(trace.x) for trace in traces)]).astype(bool),
        )

    def _point_at(self, position: QPoint) -> tuple[int, bool] | None:
        x, y, owners, vendor = self._points()
        at, (width, height) = self._box.mapSceneToView(self.mapToScene(position)), self._box.viewPixelSize()
        distances = np.round(np.hypot((x - at.x()) / width, (y - at.y()) / height) / 3) * 3
        if not len(distances) or distances.min() > _REACH_PIXELS:
            return None
        return int(owners[distances.argmin()]), bool(vendor[distances.argmin()])

    def _named_at(self, position: QPoint) -> str:
        at, areas = self._legend.mapFromScene(self.mapToScene(position)), self._legend.areas
        return next((trace.name for trace in self._whole.traces if areas.get(trace.name, QRectF()).contains(at)), "")

    def tooltip_at(self, position: QPoint) -> str:
        if name := self._named_at(position):
            return f"{name}\nClick to {'show' if name in self.hidden else 'hide'} it."
        if point := self._point_at(position):
            return self._describe(*point)
        at = self._box.mapSceneToView(self.mapToScene(position))
        rows = (box for box in self.chart.boxes if box.bottom <= at.y() <= box.top)
        return next((box.help for box in rows if not self.chart.x.names or box.left <= at.x() <= box.right), "")

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), tip(self.tooltip_at(event.pos())), self)
            return True
        return bool(super().viewportEvent(event))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if "_rings" in vars(self):
            self._present_frame()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position()
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        if event.button() != Qt.MouseButton.LeftButton or (event.position() - self._pressed).manhattanLength() >= 4:
            return
        if name := self._named_at(event.position().toPoint()):
            self.hidden ^= {name}
            self.present(self._whole, *self._words)
        elif point := self._point_at(event.position().toPoint()):
            self.picked.emit(point[0], bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        super().mouseDoubleClickEvent(event)
        if point := self._point_at(event.position().toPoint()):
            self.opened.emit(point[0])
        else:
            self.fit()
