"""Where a search starts: the winners of similar problems."""

from collections.abc import Callable, Mapping, Sequence

from tiletune.model.space import Space
from tiletune.model.values import Values
from tiletune.tuning.routing import distance

_SIMILAR_PROBLEMS = 8


def similar_winners(problem: Values, podiums: Mapping[Values, Sequence[Values]]) -> list[Values]:
    """From each problem's best configs: the winners, nearest problem first, and then the runners-up."""
    nearest = sorted(podiums, key=lambda other: distance(problem, other))[:_SIMILAR_PROBLEMS]
    return [config for place in (0, 1) for other in nearest for config in podiums[other][place : place + 1]]


def in_space(config: Values, space: Space, resolve: Callable[[Values], Values | None]) -> Values | None:
    """The runnable config of `space` that agrees with `config` on every axis of a grid, if there is one."""
    found = None
    for grid in space.grids:
        if grid.size and all(config.get(name, values[0]) in values for name, values in grid.axes.items()):
            resolved = resolve(Values((name, config.get(name, values[0])) for name, values in grid.axes.items()))
            if resolved == config:
                return resolved
            found = resolved if found is None else found
    return found
