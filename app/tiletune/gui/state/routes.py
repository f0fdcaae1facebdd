"""Which kernel of a registry takes each problem, in words."""

from collections.abc import Sequence
from typing import NamedTuple

from tiletune.gui.state.results import config_label, problem_names
from tiletune.model.hardware import DeviceInfo
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Registry
from tiletune.model.values import Values
from tiletune.plugins import Catalog
from tiletune.tuning.routing import Router


class Routed(NamedTuple):
    """`kernel` is empty where none can take the problem."""

    problem: str
    kernel: str
    basis: str
    reason: str


def routed(
    registry: Registry, catalog: Catalog, device: DeviceInfo, operator: AnyOperator, problems: Sequence[Values]
) -> list[Routed]:
    router, routes = Router(registry, catalog, device.arch, device.name), []
    for name, problem in zip(problem_names(operator, list(problems)), problems, strict=True):
        choice = router.choose(operator.name, problem)
        kernel = (
            ": ".join(filter(None, [choice.group, config_label(operator, choice.entry.config)])) if choice.entry else ""
        )
        routes.append(Routed(name, kernel, choice.basis or "unsupported", f"{name}: {choice.reason}"))
    return routes
