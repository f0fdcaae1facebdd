"""A ready piece of work that an operator offers in the window's Examples menu."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tiletune.model.registry import Rule
from tiletune.model.values import Problem


@dataclass(frozen=True, kw_only=True)
class Example:
    """`quick` stands in for `problems` on the simulator, and should take seconds there.

    Each of `presets` becomes a registry. With `rules`, whose groups are those presets, they are merged into one
    called `registry`, as they are for an export. A `sweep` tries all of the named `space`.
    """

    title: str
    help: str
    action: Literal["run", "sweep", "export"] = "run"
    problems: Sequence[Problem] = ()
    quick: Sequence[Problem] = ()
    presets: Sequence[str] = ()
    rules: Sequence[Rule] = ()
    registry: str = "example"
    space: str = "default"
