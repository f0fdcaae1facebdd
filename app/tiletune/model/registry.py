"""A named set of kernels, routes from problems to them, and the evidence for each route."""

from typing import Any, Literal

from msgspec import Struct

from tiletune.model.kernel import Kernel
from tiletune.model.measurement import Measurement
from tiletune.model.values import Values

Basis = Literal["measured", "verified", "inferred", "rule"]


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A kernel in a registry.

    `unusable` says why it must never be run; it is kept all the same. `group` names the registry that it
    came from in a merge, which is what rules choose by. `foreign` holds, by format, an imported file's
    fields that have no meaning here, so that they can be written back as they came.
    """

    operator: str
    arch: str
    signature: Values
    config: Values
    name: str = ""
    group: str = ""
    unusable: str = ""
    foreign: dict[str, Any] = {}

    @property
    def kernel(self) -> Kernel:
        return Kernel(self.operator, self.arch, self.signature, self.config)


class Route(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`problem` goes to the kernel with this id. A `verified` route comes from the simulator: right, but not ranked.

    `device` names the card that it was measured on. `ties` counts other kernels within the noise of this one.
    """

    operator: str
    problem: Values
    kernel: str
    basis: Basis
    count: int = 1
    device: str = ""
    ties: int = 0


class Rule(Struct, frozen=True, kw_only=True):
    """Problems that meet `when`, such as `m*n >= 4096*4096`, go to a kernel of `group`. An empty `when` takes all."""

    when: str
    group: str


class Registry(Struct, frozen=True, kw_only=True):
    """`measurements` are the evidence for the routes, and against kernels that were found wrong."""

    name: str
    kernels: tuple[Entry, ...] = ()
    routes: tuple[Route, ...] = ()
    rules: tuple[Rule, ...] = ()
    measurements: tuple[Measurement, ...] = ()
    foreign: dict[str, Any] = {}

    def rules_for(self, operator: str) -> tuple[Rule, ...]:
        """A rule does not claim this operator's problems for a group that holds only other operators' kernels."""
        others = {e.group for e in self.kernels} - {e.group for e in self.kernels if e.operator == operator}
        return tuple(rule for rule in self.rules if rule.group not in others)
