"""The built-in search strategies. They come through the same hook as a plugin's."""

from tiletune.hookspecs import hookimpl
from tiletune.model.search import Strategy

DEFAULT = "guided"
EXHAUSTIVE = "exhaustive"


@hookimpl
def tiletune_strategies() -> list[Strategy]:
    from tiletune.tuning.strategies.guided import Guided
    from tiletune.tuning.strategies.listing import Exhaustive, Random

    return [Guided(), Random(), Exhaustive()]
