"""The measurements on show, kept as columns so that 100,000 sort, filter and plot within a frame or two."""

import copy
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar, get_args

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tiletune.model.conditions import first_rule
from tiletune.model.hardware import DeviceInfo
from tiletune.model.kept import Origin, SavedStudy
from tiletune.model.kernel import Resources
from tiletune.model.measurement import Measurement, Status
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Registry
from tiletune.model.study import Run, Study, Tune, Workload
from tiletune.model.values import Scalar, Values
from tiletune.tuning.analysis import share_of_peak
from tiletune.views.names import ConfigNames, lacks_reference, problem_names, reason, setting_text, shared_features

K = TypeVar("K", bound=Hashable)
Rows = NDArray[np.intp]

STATUSES: tuple[Status, ...] = get_args(Status)
_IDS = ("problem", "config", "series", "kernel", "cell", "message", "status", "final", "brief")
_SPEEDS = ("time", "ranked", "spread", "tflops", "gbps", "speedup", "share")
_FIGURES = (*_SPEEDS, "abs_error", "rel_error", "registers", "spill", "lds", "occupancy", "before", "first_seen")
# These start the key of a column that holds a lever, or a key of the problem.
LEVER, KEY = "lever:", "key:"
_COLUMNS = {**dict.fromkeys(_IDS, "i4"), **dict.fromkeys(_FIGURES, "f8")}
# Added to a screening's time when ranking, since it never beats a finalist.
_SCREENED = 1e9


class Series(NamedTuple):
    """One line of a plot. `origin` names the study where several are overlaid."""

    origin: str
    device: str
    name: str


class Numbering(Generic[K]):
    """Gives each distinct item the next number."""

    def __init__(self) -> None:
        self.items: list[K] = []
        self.numbers: dict[K, int] = {}

    def __call__(self, item: K) -> int:
        number = self.numbers.setdefault(item, len(self.items))
        if number == len(self.items):
            self.items.append(item)
        return number

    def __len__(self) -> int:
        return len(self.items)


class LeverValues:
    """One lever's values. `codes` holds each config's number among them, or -1, and `figures` each as a number."""

    def __init__(self) -> None:
        self.values: Numbering[Scalar] = Numbering()
        self.codes, self.figures = np.full(256, -1, "i4"), np.full(256, np.nan)

    def add(self, config: int, value: Scalar) -> None:
        known, code = len(self.values), self.values(value)
        if config + 1 >= len(self.codes):
            self.codes = np.pad(self.codes, (0, config + 2), constant_values=-1)
            self.figures = np.resize(self.figures, len(self.codes))
        self.codes[config] = code
        if code == known:
            self.figures[code] = _as_number(value)


def _as_number(value: Scalar | None) -> float:
    return math.nan if value is None or isinstance(value, str) else value


class Results:
    """A row keeps its number for good. `operator` is None where its plugin is missing.

    `origins` hold what each study kept, by the name that its rows were added under. `before` is the run before.
    `lacks_reference` says that some row was compared only with the first config.
    """

    def __init__(self, operator: AnyOperator | None, title: str = "", study: Study | None = None) -> None:
        self.operator = operator
        self.title = title
        self.study = study
        self.study_id: int | None = None
        self.label = self.note = ""
        self.lacks_reference = False
        self.origins: dict[str, Origin] = {}
        self.before: Results | None = None
        self.levers: dict[str, LeverValues] = {}
        self.rows: list[Measurement] = []
        self.devices: dict[str, DeviceInfo] = {}
        self.problems: Numbering[Values] = Numbering()
        self.configs: Numbering[Values] = Numbering()
        self.series: Numbering[Series] = Numbering()
        self.messages: Numbering[str] = Numbering()
        # For each config: its short name, and all the text that a filter looks in.
        self.config_names: list[str] = []
        self.config_texts: list[str] = []
        self._kernels: Numbering[Hashable] = Numbering()
        self._cells: Numbering[tuple[int, int]] = Numbering()
        self._places: Numbering[tuple[int, int]] = Numbering()
        self._columns = {name: np.zeros(256, kind) for name, kind in _COLUMNS.items()}
        self._shared = False
        self._names = ConfigNames(operator)
        self._problem_names: list[str] = []
        self._features = ""
        self._best: Rows | None = None
        for demand in self.workload:
            self.problems(demand.problem)

    @classmethod
    def of(cls, saved: SavedStudy, operator: AnyOperator | None, title: str = "") -> Self:
        """`title` is for a study with no name."""
        results = cls(operator, saved.study.name or title, saved.study)
        results.note, results.origins = saved.note, {"": saved}
        results.extend(saved.measurements)
        return results

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._columns[column][: len(self.rows)]

    @property
    def workload(self) -> Workload:
        return self.study.workload if self.study else ()

    @property
    def registries(self) -> tuple[Registry, ...]:
        """Those that the study ran."""
        return self.study.plan.registries if self.study and isinstance(self.study.plan, Run) else ()

    @property
    def searched(self) -> bool:
        return self.study is not None and isinstance(self.study.plan, Tune)

    @property
    def simulated(self) -> bool:
        return any(device.simulated for device in self.devices.values())

    @property
    def metric(self) -> str:
        return self.operator.metric if self.operator else "tflops"

    def snapshot(self) -> Self:
        """A copy that another thread can read while this one grows.

        The numberings only grow, so it shares them. It shares the columns too, until either changes an old row.
        """
        self._shared = True
        other = copy.copy(self)
        other.rows, other.devices = list(self.rows), dict(self.devices)
        return other

    def _own_columns(self) -> None:
        if self._shared:
            self._columns, self._shared = {name: values.copy() for name, values in self._columns.items()}, False

    def extend(self, measurements: Iterable[Measurement], origin: str = "") -> None:
        for measurement in measurements:
            self.add(measurement, origin)

    def add(self, m: Measurement, origin: str = "") -> None:
        """A later measurement of the same series, problem and config takes the earlier one's row."""
        self.devices.setdefault(m.device.name, m.device)
        self.lacks_reference |= lacks_reference(m)
        problem, config = self.problems(m.problem), self.configs(m.config)
        if config == len(self.config_names):
            self.config_names.append(self._names.add(m.config))
            self.config_texts.append(f"{self.config_names[-1]} {m.config}".lower())
            for lever, setting in m.config.items():
                (self.levers.get(lever) or self.levers.setdefault(lever, LeverValues())).add(config, setting)
        series = self.series(Series(origin, m.device.name, m.series))
        cell = self._cells((series, problem))
        row = self._places((cell, config))
        if row == len(self._columns["time"]):
            self._columns = {name: np.resize(values, 2 * row) for name, values in self._columns.items()}
        if row == len(self.rows):
            self.rows.append(m)
            self._columns["before"][row] = math.nan
            self._columns["first_seen"][row] = math.nan if m.reused else m.measured_at
        else:
            self._own_columns()
        self.rows[row] = m
        kernel = self._kernels((origin, m.device.arch, m.signature, config))
        message = self.messages(" ".join(" ".join([reason(m), *m.warnings]).split()))
        brief = self.searched and m.status == "ok" and not (m.final or m.device.simulated)
        ids = problem, config, series, kernel, cell, message, STATUSES.index(m.status), m.final, brief
        for name, value in zip(_COLUMNS, (*ids, *_figures(m)), strict=False):
            self._columns[name][row] = math.nan if value is None else value
        self._best = None

    def origin_of(self, row: int) -> Origin | None:
        return self.origins.get(self.series.items[self["series"][row]].origin)

    def set_resources(self, row: int, resources: Resources) -> None:
        """For a result from the simulator: those of its source, built for the GPU."""
        m = self.rows[row]
        self.add(replace(m, resources=resources), self.series.items[self["series"][row]].origin)

    def set_before(self, before: "Results", gains: Sequence[float]) -> None:
        self._own_columns()
        self.before = before
        self["before"][: len(gains)] = gains

    def counterpart(self, m: Measurement) -> int | None:
        """The row that `m`, of another study, compares with: of the same config, or else series, or else the best."""
        problem, config = self.problems.numbers.get(m.problem, -1), self.configs.numbers.get(m.config, -1)
        rows = [
            r for r in np.flatnonzero(self["problem"] == problem).tolist() if self.rows[r].device.kind == m.device.kind
        ]
        return min(
            rows,
            key=lambda r: (self["config"][r] != config, self.rows[r].series != m.series, self.rows[r].standing),
            default=None,
        )

    def gain_of(self, m: Measurement) -> float:
        """The time of its counterpart here over its own, or NaN."""
        row = self.counterpart(m) if m.time_us else None
        return math.nan if row is None else float(self["time"][row]) / (m.time_us or math.nan)

    def categories(self, key: str) -> tuple[NDArray[Any], Sequence[Scalar | None]]:
        """A column that is not of figures: each row's number among its values, or -1, and those values."""
        if key.startswith(LEVER):
            lever = self.levers[key.removeprefix(LEVER)]
            return lever.codes.take(self["config"], mode="clip"), lever.values.items
        if key.startswith(KEY):
            name = key.removeprefix(KEY)
            field = self.operator.problem_type.fields.get(name) if self.operator else None
            return self["problem"], [each.get(name, field.neutral if field else None) for each in self.problems.items]
        return self[key], STATUSES if key == "status" else self.problem_names()

    def numbers_of(self, key: str) -> NDArray[np.float64]:
        """Such a column's values as numbers, with NaN for words."""
        if lever := self.levers.get(key.removeprefix(LEVER)) if key.startswith(LEVER) else None:
            return lever.figures[: len(lever.values)]
        return np.array(list(map(_as_number, self.categories(key)[1])), float)

    def numbers(self, key: str) -> NDArray[np.float64]:
        """Any column, as a number or NaN for each row."""
        return self[key] if key in _FIGURES else np.append(self.numbers_of(key), np.nan)[self.categories(key)[0]]

    def best(self) -> Rows:
        """The winning row of each series on each problem. A kernel that was wrong anywhere wins nowhere."""
        if self._best is None:
            self._best = self._winners(self.eligible(), self["cell"], len(self._cells))
        return self._best

    def best_by_problem(self) -> Rows:
        return self._winners(self.best(), self["problem"], len(self.problems))

    def eligible(self) -> Rows:
        wrong = np.zeros(len(self._kernels), bool)
        wrong[self["kernel"][self["status"] == STATUSES.index("wrong")]] = True
        return np.flatnonzero(np.isfinite(self["time"]) & ~wrong[self["kernel"]])

    def screened(self, row: int) -> bool:
        """Whether a row was timed only briefly, in a search on a GPU. Such a time may flatter, and never wins."""
        return bool(self["brief"][row])

    def _winners(self, rows: Rows, groups: NDArray[Any], count: int) -> Rows:
        score = self["ranked"][rows] + _SCREENED * (self["final"][rows] == 0)
        least = np.full(count, np.inf)
        np.minimum.at(least, groups[rows], score)
        tied = rows[score == least[groups[rows]]]
        return np.asarray(tied[np.unique(groups[tied], return_index=True)[1]])

    def problem_names(self) -> list[str]:
        """Short names, less the `features`, with any key that they leave out and that differs among these problems."""
        if len(self._problem_names) != len(self.problems):
            problems = list(self.problems.items)
            shared = shared_features(self.operator, problems)
            bare = [Values((key, value) for key, value in each.items() if key not in shared) for each in problems]
            self._problem_names = problem_names(self.operator, bare)
            self._features = " ".join(setting_text(*feature) for feature in shared.items())
        return self._problem_names

    def features(self) -> str:
        """Those that all the problems have."""
        self.problem_names()
        return self._features

    def config_name(self, number: int) -> str:
        return self._names(self.configs.items[number])

    def series_name(self, number: int) -> str:
        origin, device, name = self.series.items[number]
        return " · ".join(filter(None, [origin, name or "best", device if len(self.devices) > 1 else ""]))

    def series_order(self) -> list[int]:
        """Each series' place in the study's plan, so that its colour does not depend on which result came first."""
        plan = self.study.plan if self.study else None
        planned = [each.name for each in plan.configs] if isinstance(plan, Run) else []
        planned += [each.name for each in self.registries]
        places = {name: place for place, name in enumerate(planned)}
        if len(self.devices) > 1 or any(series.name not in places for series in self.series.items):
            return list(range(len(self.series)))
        return [places[series.name] for series in self.series.items]

    def group_of(self, row: int) -> str:
        """Where a merged registry was run, the part of it that took this row's problem."""
        m = self.rows[row]
        registry = next((each for each in self.registries if each.name == m.series), None)
        if registry is None or not registry.rules:
            return next((e.group for e in registry.kernels if e.config == m.config), "") if registry else ""
        rule = first_rule(registry.rules_for(m.operator), m.problem)
        return rule.group if rule else ""


def _figures(m: Measurement) -> tuple[float | None, ...]:
    time = m.time_us
    # The simulator's own build is for this CPU, and says nothing of a GPU's resources.
    used = m.resources if m.resources and m.resources.registers else None
    return (
        time,
        time and (m.ranked_us or time),
        m.timing.spread_us / time if time and m.timing else None,
        m.tflops,
        m.gbps,
        m.speedup,
        share_of_peak(m),
        max(check.max_abs_error for check in m.checks) if m.checks else None,
        max(check.max_rel_error for check in m.checks) if m.checks else None,
        *((used.registers, used.spill_bytes, used.shared_bytes / 1024, used.occupancy or None) if used else [None] * 4),
    )
