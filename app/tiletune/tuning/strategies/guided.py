"""The default strategy: try what a model of the results so far finds most promising."""

import heapq
import itertools
import math
import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tiletune.model.search import Search, SearchTask
from tiletune.model.values import Values
from tiletune.tuning.strategies.listing import shuffled_points
from tiletune.tuning.strategies.surrogate import Encoding, Matrix, Surrogate

# These bound the work for one proposal, whatever the size of the space and the length of the search.
_DRAWS = 24
_MUTATIONS = 16
_REACH = 16
_CANDIDATES = 600
_MODELLED = 200

_FIRST_RESULTS = 6
_LEADERS = 4
# Deviations added to a prediction. With fewer, searches stay on the first good hill that they find.
_OPTIMISM = 2.5


class Guided:
    name = "guided"
    help = "Starts from the winners of similar problems, then follows a model of the results so far."

    def start(self, task: SearchTask) -> Search:
        return _GuidedSearch(task)


class _GuidedSearch:
    """Keeps a pool of runnable candidates, fed by random draws and by the neighbours of the fastest configs."""

    def __init__(self, task: SearchTask) -> None:
        self._task = task
        self._size = task.space.size
        self._random = random.Random(task.seed)
        self._unseen = shuffled_points(task.space, random.Random(task.seed))
        self._encoding = Encoding(task.space)
        self._model = Surrogate(self._encoding)
        self._hints = deque(dict.fromkeys(task.hints))
        self._visited: set[Values] = set()
        self._explored: set[Values] = set()
        self._proposed: set[Values] = set()
        self._pool: dict[Values, Matrix] = {}
        self._reserve: dict[Values, Matrix] = {}
        self._pending: dict[Values, Matrix] = {}
        self._vectors: dict[Values, Matrix] = {}
        self._speeds: dict[Values, float] = {}
        self._next_fit = _FIRST_RESULTS * 2

    def ask(self, count: int) -> Sequence[Values]:
        configs: list[Values] = []
        while len(configs) < count and (config := self._propose()) is not None:
            self._proposed.add(config)
            self._pool.pop(config, None)
            self._pending[config] = self._encoding.vectors([config])[0]
            configs.append(config)
        return configs

    def tell(self, config: Values, time_us: float | None) -> None:
        if config in self._pending:
            self._vectors[config] = self._pending.pop(config)
            self._speeds[config] = 1 / time_us if time_us and 0 < time_us < math.inf else 0

    def _propose(self) -> Values | None:
        if self._hints:
            return self._hints.popleft()
        self._admit(itertools.islice(self._unseen, _DRAWS))
        leaders = [c for c in heapq.nlargest(_LEADERS, self._speeds, key=self._speeds.__getitem__) if self._speeds[c]]
        if leaders and len(self._speeds) >= _FIRST_RESULTS:
            self._explore(leaders)
            return self._most_promising() if self._refill() else None
        if not self._refill():
            return None
        # With no results to go by, half of the tries stay near the hints and half roam.
        if self._task.hints and len(self._proposed) % 2 and (near := self._near_hint()) is not None:
            return near
        return self._random.choice(list(self._pool))

    def _near_hint(self) -> Values | None:
        points = list(self._neighbours(self._random.choice(self._task.hints[:_LEADERS])))
        self._random.shuffle(points)
        configs = map(self._task.resolve, points)
        return next((config for config in configs if config is not None and config not in self._proposed), None)

    def _refill(self) -> bool:
        """Whether any candidate is left, however far it takes to find one."""
        while not self._pool and self._reserve:
            config, vector = self._reserve.popitem()
            if config not in self._proposed:
                self._pool[config] = vector
        while not self._pool and (points := list(itertools.islice(self._unseen, _DRAWS))):
            self._admit(points)
        return bool(self._pool)

    def _admit(self, points: Iterable[Values]) -> None:
        for point in points:
            if point not in self._visited:
                self._visited.add(point)
                config = self._task.resolve(point)
                if config is not None and config not in self._proposed and config not in self._pool:
                    self._pool[config] = self._encoding.vectors([config])[0]

    def _explore(self, leaders: Sequence[Values]) -> None:
        if len(self._visited) >= self._size and not self._reserve:
            return
        if (leader := next((config for config in leaders if config not in self._explored), None)) is not None:
            self._explored.add(leader)
            self._admit(self._neighbours(leader))
            self._pool |= {c: v for c in self._revived(leader) if (v := self._reserve.pop(c, None)) is not None}
        self._admit(self._mutant(self._random.choice(leaders)) for _ in range(_MUTATIONS))

    def _revived(self, leader: Values) -> list[Values]:
        """Neighbours that were set aside before the model knew of this leader."""
        near = (leader.replace(point) for point in self._neighbours(leader)) if self._reserve else ()
        return [config for config in near if config not in self._proposed]

    def _neighbours(self, config: Values) -> Iterator[Values]:
        """The points that are one lever away from `config`, in every grid that has any."""
        for grid in self._task.space.grids:
            outside = [name for name, values in grid.axes.items() if name in config and config[name] not in values]
            if len(outside) > 1 or not grid.size:
                continue
            base = Values((name, config.get(name, values[0])) for name, values in grid.axes.items())
            for name in outside or grid.axes:
                values = grid.axes[name]
                start = max(0, values.index(base[name]) - _REACH) if base[name] in values else 0
                near = values[start : start + 2 * _REACH + 1]
                yield from (base.replace({name: value}) for value in near if value != config.get(name))

    def _mutant(self, config: Values) -> Values:
        """A point a few levers from `config`. Levers that must change together are reached this way."""
        grid = self._random.choice([grid for grid in self._task.space.grids if grid.size])
        free = [name for name, values in grid.axes.items() if len(values) > 1]
        changed = self._random.sample(free, min(len(free), self._random.randint(2, 4)))
        return Values(
            (name, config[name] if name not in changed and config.get(name) in values else self._random.choice(values))
            for name, values in grid.axes.items()
        )

    def _modelled(self) -> list[Values]:
        """In a long search, the fastest results and the latest."""
        if len(self._speeds) <= _MODELLED:
            return list(self._speeds)
        fastest = heapq.nlargest(_MODELLED // 2, self._speeds, key=self._speeds.__getitem__)
        return list(dict.fromkeys([*fastest, *itertools.islice(reversed(self._speeds), _MODELLED // 2)]))

    def _most_promising(self) -> Values:
        modelled = self._modelled()
        speeds = np.array([self._speeds[config] for config in modelled])
        scores = (speeds - speeds.mean()) / (speeds.std() or 1)
        pending = itertools.islice(reversed(self._pending.values()), _MODELLED // 4)
        tried = np.array([*(self._vectors[config] for config in modelled), *pending])
        if len(self._speeds) >= self._next_fit:
            self._next_fit = len(self._speeds) * 5 // 4
            self._model.fit(tried[: len(scores)], scores)
        candidates = list(self._pool)
        mean, deviation = self._model.predict(tried, scores, np.array(list(self._pool.values())))
        ranking = np.argsort(-(mean + _OPTIMISM * deviation))
        for index in ranking[_CANDIDATES:]:
            self._reserve[candidates[index]] = self._pool.pop(candidates[index])
        return candidates[int(ranking[0])]
