"""The configs of a space that can run one problem."""

import itertools
from collections.abc import Mapping
from functools import cached_property

from tiletune.errors import PLUGIN_ERRORS, StoppedError
from tiletune.measure.faults import explain
from tiletune.model import rules
from tiletune.model.labels import label_of
from tiletune.model.space import Space
from tiletune.model.study import Notice
from tiletune.model.tensor import Tensor
from tiletune.model.values import Problem, Values, unknown
from tiletune.tuning.tasks import Setting

_FIRST_POINTS = 128


class Candidates:
    def __init__(self, setting: Setting, problem: Problem, space: Space | str) -> None:
        self._setting = setting
        self._problem = problem
        self._resolved: dict[Values, Values | None] = {}
        self._judged = self._runnable = 0
        self._complained = False
        if isinstance(space, str):
            spaces = setting.operator.spaces(setting.arch, problem)
            if space not in spaces:
                raise unknown("space", space, spaces)
            space = spaces[space]
        self.space = space

    def resolve(self, point: Values) -> Values | None:
        """The whole config at a point, or None if it cannot run."""
        # A strategy may walk through millions of invalid points; this is where Stop can reach it.
        if self._setting.halted.is_set():
            raise StoppedError("Stopped.")
        if point in self._resolved:
            return self._resolved[point]
        operator, arch = self._setting.operator, self._setting.arch
        try:
            if (config := self._setting.config_for_any_problem(point)) is None:
                config = rules.config_at(operator, arch, self._problem, point)
            found = self._setting.if_valid(self._problem.signature(), config)
            runnable = found is not None and operator.unsupported(arch, self._problem, config, self._tensors) is None
        except PLUGIN_ERRORS as error:
            if not self._complained:
                self._complained = True
                text = f"{operator.name} raised on {point}, and such configs are left out. {explain(error)}"
                self._setting.report(Notice(text))
            runnable = False
        self._judged += 1
        self._runnable += runnable
        return found if runnable else None

    @cached_property
    def _tensors(self) -> Mapping[str, Tensor]:
        return self._setting.operator.tensors(self._problem)

    @cached_property
    def first(self) -> list[Values]:
        """Those at the start of the space, which for a small one is all of them."""
        self._resolved = {point: self.resolve(point) for point in itertools.islice(self.space.points(), _FIRST_POINTS)}
        return [config for config in dict.fromkeys(self._resolved.values()) if config is not None]

    def estimated_count(self) -> int:
        """Exact for a small space. A large one is judged by the points seen so far."""
        if self.space.size <= _FIRST_POINTS:
            return len(self.first)
        return self.space.size * (self._runnable + 1) // (self._judged + 1)

    def default(self) -> Values | None:
        """The operator's own choice, if it is one of them."""
        return self.like(rules.complete(self._setting.operator, self._setting.arch, self._problem, {}))

    def like(self, config: Values) -> Values | None:
        """The one that agrees with `config` on every axis of some grid. Other levers take this problem's defaults."""
        found = None
        for grid in self.space.grids:
            if grid.size and all(config.get(name, values[0]) in values for name, values in grid.axes.items()):
                point = Values((name, config.get(name, values[0])) for name, values in grid.axes.items())
                if (resolved := self.resolve(point)) == config:
                    return resolved
                found = resolved if found is None else found
        return found

    def why_none(self, *, whole: bool) -> str:
        """`whole` says that every point was looked at."""
        operator, arch = self._setting.operator, self._setting.arch
        which = "of the space" if whole else "that was seen"
        text = f"No config {which} can run {label_of(self._problem)} on {arch.name}."
        if self.space.size and not self._complained:
            first = rules.config_at(operator, arch, self._problem, self.space.point(0))
            if refusal := rules.refusal(operator, arch, self._problem, first):
                return f"{text} The first is {refusal[0]}: {refusal[1]}"
        return text
