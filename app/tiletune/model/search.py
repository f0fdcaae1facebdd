"""The contract of a search strategy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from tiletune.model.space import Space
from tiletune.model.values import Values


@dataclass(frozen=True)
class SearchTask:
    """One problem's search.

    `resolve` turns a point of `space` into its whole config, or None if that cannot run. `hints` are
    configs worth trying first, best first. `budget` is None where there is no limit on tries.
    """

    space: Space
    resolve: Callable[[Values], Values | None]
    hints: Sequence[Values] = ()
    budget: int | None = None
    seed: int = 0


class Search(Protocol):
    def ask(self, count: int) -> Sequence[Values]:
        """Up to `count` runnable configs not proposed before; none once the space is spent."""

    def tell(self, config: Values, time_us: float | None) -> None:
        """The result for a proposed config, None for a failure. Several may be outstanding."""


class Strategy(Protocol):
    name: str
    help: str

    def start(self, task: SearchTask) -> Search: ...
