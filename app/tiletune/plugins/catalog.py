"""What the loaded plugins bring, by name."""

from collections.abc import Iterable
from typing import Any, Self

import pluggy

from tiletune import hookspecs
from tiletune.model.interchange import RegistryFormat, WorkloadReader
from tiletune.model.operator import AnyOperator
from tiletune.model.search import Strategy
from tiletune.model.values import unknown


class Catalog:
    """There is no global one: each front end and each worker loads its own."""

    def __init__(self, manager: pluggy.PluginManager) -> None:
        hook = manager.hook
        self.operators: dict[str, AnyOperator] = _by_name(hook.tiletune_operators())
        self.strategies: dict[str, Strategy] = _by_name(hook.tiletune_strategies())
        self.registry_formats: dict[str, RegistryFormat] = _by_name(hook.tiletune_registry_formats())
        self.workload_readers: dict[str, WorkloadReader] = _by_name(hook.tiletune_workload_readers())

    @classmethod
    def load(cls) -> Self:
        manager = pluggy.PluginManager("tiletune")
        manager.add_hookspecs(hookspecs)
        manager.load_setuptools_entrypoints("tiletune")
        return cls(manager)

    def operator(self, name: str) -> AnyOperator:
        if name not in self.operators:
            raise unknown("operator", name, self.operators)
        return self.operators[name]


def _by_name(results: Iterable[Iterable[Any]]) -> dict[str, Any]:
    return {item.name: item for result in results for item in result}
