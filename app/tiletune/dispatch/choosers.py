"""What picks the kernel for a call: the caller's levers, or a registry."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Protocol

from tiletune.dispatch.runtime import Runtime
from tiletune.model import rules
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Registry
from tiletune.model.tensor import Tensor
from tiletune.model.values import Problem, Values
from tiletune.plugins import Catalog
from tiletune.registry.routing import Choice, Router


class Chooser(Protocol):
    operators: Sequence[AnyOperator]

    def choose(
        self, runtime: Runtime, operator: AnyOperator, problem: Problem, tensors: Mapping[str, Tensor]
    ) -> Choice:
        """A choice with no config is a refusal."""

    def allows(self, runtime: Runtime, earlier: Choice, problem: Problem) -> bool:
        """Whether a kernel that was chosen for another problem may take this one, if it can."""


class GivenLevers:
    """The caller's levers. The rest take the operator's defaults, or the first alternative that can take the call."""

    def __init__(self, operator: AnyOperator, levers: Values) -> None:
        self.operators: Sequence[AnyOperator] = [operator]
        self._levers = levers

    def choose(
        self, runtime: Runtime, operator: AnyOperator, problem: Problem, tensors: Mapping[str, Tensor]
    ) -> Choice:
        first = rules.complete(operator, runtime.arch, problem, self._levers)
        refusal = rules.refusal(operator, runtime.arch, problem, first, tensors)
        if refusal is None:
            return Choice(None, None, "", "The levers given, and the operator's defaults for the rest.", first)
        for config in rules.alternatives(operator, runtime.arch, problem, self._levers):
            if rules.runnable(operator, runtime.arch, problem, config, tensors):
                return Choice(None, None, "", f"The default was passed over: {refusal[1]}", config)
        return Choice(None, None, "", f"The config is {refusal[0]}: {refusal[1]}")

    def allows(self, runtime: Runtime, earlier: Choice, problem: Problem) -> bool:
        return True


class Routes:
    def __init__(
        self, registry: Registry, catalog: Catalog, operators: Sequence[AnyOperator], fallback: bool | None
    ) -> None:
        @cache
        def router(runtime: Runtime) -> Router:
            return Router(registry, catalog, runtime.arch, runtime.info.name, fallback)

        self.operators = operators
        self._router = router
        self._registry = registry
        self._fallback = fallback
        self._known = {(entry.operator, entry.arch, entry.signature) for entry in registry.kernels}

    def choose(
        self, runtime: Runtime, operator: AnyOperator, problem: Problem, tensors: Mapping[str, Tensor]
    ) -> Choice:
        choice = self._router(runtime).choose(operator.name, problem, tensors)
        kind = operator.name, runtime.arch.name, Values(problem.signature())
        if choice.basis in ("borrowed", "default") and self._fallback is None and kind not in self._known:
            self._known.add(kind)
            warnings.warn(
                f"The registry {self._registry.name} has no {operator.name} kernel for {problem.signature()} on "
                f"{runtime.arch.name}, so such calls run an untuned one. "
                f"`tiletune tune {operator.name} --problem {problem}` tunes it, and "
                "Dispatcher(registry, fallback=False) refuses such calls.",
                stacklevel=2,
            )
        return choice

    def allows(self, runtime: Runtime, earlier: Choice, problem: Problem) -> bool:
        return earlier.entry is not None and self._router(runtime).allows(earlier.entry, problem)
