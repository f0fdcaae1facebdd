"""Which kernel of a registry takes a problem, and why."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from tiletune.architectures import find_arch
from tiletune.errors import InputError
from tiletune.model import rules
from tiletune.model.conditions import first_rule
from tiletune.model.hardware import Arch
from tiletune.model.kernel import Kernel
from tiletune.model.labels import label_of
from tiletune.model.measurement import Measurement
from tiletune.model.nearness import ALIKE, distance, suited_first
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Basis, Entry, Registry, Route
from tiletune.model.tensor import Tensor
from tiletune.model.values import Config, Problem, Values, first_few
from tiletune.plugins import Catalog
from tiletune.registry.ranking import ranked_time, wrong_kernels
from tiletune.registry.shipped import shipped_for

# How far a winner says something of other problems, in log2 of the sizes.
_NEIGHBOURHOOD = 1.5
_SIGNATURES_NAMED = 4
_NEAREST = "It takes {}, the nearest problem whose kernel suits this one."

# The registry does not hold a `borrowed` or `default` kernel. Only a dispatcher picks a `stand-in`.
Grounds = Basis | Literal["borrowed", "default", "stand-in"]


class Choice(Struct, frozen=True):
    """`config` is the entry's, with any lever that it lacks filled in. With no config, `reason` says why."""

    entry: Entry | None
    basis: Grounds | None
    group: str
    reason: str
    config: Values | None = None


class _Offer(NamedTuple):
    entry: Entry
    basis: Grounds
    reason: str


class _Question:
    """One problem to route, with what the operator says of each config for it. `tensors` are the caller's."""

    def __init__(
        self, operator: AnyOperator, arch: Arch, problem: Values, tensors: Mapping[str, Tensor] | None = None
    ) -> None:
        self.operator, self.arch = operator, arch
        self.problem: Problem = operator.problem_type(problem)
        self.tensors = tensors or operator.tensors(self.problem)
        self.completed = cache(self._completed)
        self.estimate = cache(self._estimate)
        self._untuned = cache(lambda problem: next(rules.alternatives(operator, arch, problem, {})))

    def _completed(self, stored: Values) -> Config:
        config: Config = rules.complete(self.operator, self.arch, self.problem, rules.as_stored(self.operator, stored))
        return config

    def _estimate(self, stored: Values) -> float | None:
        return rules.estimate(self.operator, self.arch, self.problem, self.completed(stored))

    def runs(self, config: Config) -> bool:
        return rules.runnable(self.operator, self.arch, self.problem, config, self.tensors)

    def entry(self, config: Values) -> Entry:
        signature = Values(self.problem.signature())
        return Entry(operator=self.operator.name, arch=self.arch.name, signature=signature, config=Values(config))

    def label(self, other: Values) -> str:
        return str(label_of(self.operator.problem_type(other)) if self.problem.describes(other) else other)

    def slowdown(self, config: Values, other: Values) -> float | None:
        """One config's estimate over another's."""
        cost, other_cost = self.estimate(config), self.estimate(other)
        return cost / other_cost if cost and other_cost else None

    def is_built_like(self, other: Values) -> bool:
        """Whether the operator would choose the same config if this problem had the other's features."""
        ours, theirs = self.problem.features(), self.operator.problem_type(other).features()
        try:
            twin = self.problem.parse({**{k: v for k, v in self.problem.items() if k not in ours}, **theirs})
        except InputError:
            return False
        return bool(self._untuned(twin) == self._untuned(self.problem))

    def suits(self, winner: Values, won_at: Values, default: Values) -> bool:
        """Whether a neighbour's winner is likely to do as well here as the default would.

        Where it won, its estimate may have been the worse one too. It is forgiven as much here.
        """
        if self.estimate(default) is None:
            return True
        if (here := self.slowdown(winner, default)) is None:
            return False
        if here <= ALIKE or not self.problem.describes(won_at):
            return here <= ALIKE
        return here <= ALIKE * (_Question(self.operator, self.arch, won_at).slowdown(winner, default) or 1)


def _route_reason(route: Route) -> str:
    if route.basis == "verified":
        return "Verified on this problem in the simulator, and not ranked for a GPU."
    if route.basis != "measured":
        return "The registry routes this problem to it, with no measurement."
    ties = f", in a tie with {route.ties} more" if route.ties else ""
    return f"Measured best on this problem, on {route.device or 'a GPU'}{ties}."


class Router:
    """Rules pick a group. Within it: the problem's own route, a neighbour's, then any kernel that fits.

    Kernels made for another architecture come last. `device` names the card, to prefer routes measured on its like.
    `fallback` lets an unmeasured problem go to a kernel that the registry does not hold. Left as None, it is on for
    the registry that an operator ships, which then routes just as the operator's defaults do.
    """

    def __init__(
        self, registry: Registry, catalog: Catalog, arch: Arch | str, device: str = "", fallback: bool | None = None
    ) -> None:
        self.registry = registry
        self._catalog = catalog
        self._arch = find_arch(arch) if isinstance(arch, str) else arch
        self._fallback = fallback
        self._shipped: dict[tuple[str, str], bool] = {}
        self._archs = dict.fromkeys([self._arch.name, *(entry.arch for entry in registry.kernels)])
        self._entries = [(entry.kernel.id, entry) for entry in registry.kernels]
        self._routes = sorted(registry.routes, key=lambda route: (route.device != device, route.basis != "measured"))
        wrong = wrong_kernels(registry.measurements)
        self._wrong = {(k.operator, k.arch, k.config, k.signature): m.problem for k, m in wrong.items()}
        self._faults: dict[str, set[Values]] = defaultdict(set)
        self._timed: dict[Values, list[Measurement]] = defaultdict(list)
        for m in sorted(registry.measurements, key=lambda m: (m.device.simulated, ranked_time(m))):
            if m.broke_down:
                self._faults[m.kernel.id].add(m.problem)
            elif m.time_us is not None:
                self._timed[m.problem].append(m)

    @classmethod
    def of_defaults(cls, registry: Registry, operator: AnyOperator, arch: Arch) -> Self:
        """The one that an operator's defaults ask."""
        catalog = Catalog()
        catalog.operators[operator.name] = operator
        router = cls(registry, catalog, arch)
        router._shipped[operator.name, arch.name] = True
        return router

    def choose(self, operator_name: str, problem: Values, tensors: Mapping[str, Tensor] | None = None) -> Choice:
        """`tensors` are the caller's, where their strides and addresses may rule a kernel out."""
        name = self.registry.name
        if operator_name not in self._catalog.operators:
            raise InputError(f"The registry {name} needs {operator_name}. {self._catalog.why_missing(operator_name)}")
        asked = _Question(self._catalog.operators[operator_name], self._arch, problem, tensors)
        rule = first_rule(self.registry.rules_for(operator_name), asked.problem)
        group = rule.group if rule else ""
        ruling = ""
        if rule is not None:
            ruling = f"{rule.when} holds" if rule.when.strip() else "No earlier rule applies"
            ruling += f", so it goes to {group}. "
        members = {
            kernel: entry
            for kernel, entry in self._entries
            if entry.operator == operator_name and (rule is None or entry.group == group)
        }
        refused: dict[Kernel, Entry] = {}
        for entry, basis, reason in self._offers(asked, members):
            config = asked.completed(entry.config)
            if self._objection(asked, entry) or not asked.runs(config):
                refused[entry.kernel] = entry
                continue
            if entry.arch != self._arch.name:
                basis, reason = "inferred", f"{reason} It was chosen for {entry.arch}, not {self._arch.name}."
            elif basis in ("measured", "verified") and config != rules.as_stored(asked.operator, entry.config):
                basis, reason = "inferred", f"{reason} Levers that the registry lacks take today's defaults."
            if refused:
                reason += f" An earlier choice was passed over: {self._refusal(asked, next(iter(refused.values())))}"
            ruled = rule is not None and basis not in ("borrowed", "default")
            return Choice(entry, "rule" if ruled else basis, entry.group, ruling + reason, config)
        return Choice(None, None, group, ruling + self._why_none(asked, group or name, members, [*refused.values()]))

    def allows(self, entry: Entry, problem: Problem) -> bool:
        """Whether its rules and evidence let a kernel that it chose for some other problem take this one too."""
        rule = first_rule(self.registry.rules_for(entry.operator), problem)
        return entry.kernel.id not in self._faults and (rule is None or entry.group in ("", rule.group))

    def falls_back(self, operator: AnyOperator) -> bool:
        if self._fallback is not None:
            return self._fallback
        return any(self._is_shipped(operator, arch) for arch in self._archs)

    def _is_shipped(self, operator: AnyOperator, arch: str) -> bool:
        if (key := (operator.name, arch)) not in self._shipped:
            ours, theirs = self.registry, shipped_for(operator, arch)
            self._shipped[key] = theirs is not None and replace(ours, name=theirs.name) == theirs
        return self._shipped[key]

    def _offers(self, asked: _Question, members: Mapping[str, Entry]) -> Iterator[_Offer]:
        """From the best choice to the worst, with repeats."""
        fitting = set(filter(asked.problem.has_signature, {entry.signature for entry in members.values()}))
        kernels = {kernel: entry for kernel, entry in members.items() if entry.signature in fitting}
        native = {kernel: entry for kernel, entry in kernels.items() if entry.arch == self._arch.name}
        foreign = {kernel: entry for kernel, entry in kernels.items() if kernel not in native}
        yield from self._measured(asked, native)
        yield from self._beside_default(asked, members, native)
        yield from self._unmeasured(asked, native)
        yield from self._measured(asked, foreign)
        yield from self._unmeasured(asked, foreign)

    def _measured(self, asked: _Question, kernels: Mapping[str, Entry]) -> Iterator[_Offer]:
        for route in self._routes:
            if route.kernel in kernels and asked.problem == route.problem:
                yield _Offer(kernels[route.kernel], route.basis, _route_reason(route))
        for m in self._timed.get(asked.problem, ()):
            if entry := kernels.get(m.kernel.id):
                basis: Basis = "verified" if m.device.simulated else "measured"
                yield _Offer(entry, basis, f"The best of the kernels that can take it, as {basis} on {m.device.name}.")

    def _defaults(self, asked: _Question) -> Iterator[Config]:
        """What the operator would run with no registry. Its own defaults ask the shipped one, so that must not."""
        if not self._is_shipped(asked.operator, self._arch.name):
            yield rules.complete(asked.operator, self._arch, asked.problem, {})
        yield from rules.alternatives(asked.operator, self._arch, asked.problem, {})

    def _beside_default(
        self, asked: _Question, members: Mapping[str, Entry], native: Mapping[str, Entry]
    ) -> Iterator[_Offer]:
        """Neighbours' winners that should do as well as the operator's default, and then that, if it may be had."""
        falls_back = self.falls_back(asked.operator)
        default = next(filter(asked.runs, self._defaults(asked)), None) if falls_back or native else None
        if default is None:
            return
        kernel = asked.entry(default).kernel.id
        if not (falls_back or (kernel in native and asked.estimate(default))):
            return
        for route in self._neighbours(asked, members if falls_back else native):
            entry, label = members[route.kernel], asked.label(route.problem)
            if route.kernel in native:
                if asked.suits(entry.config, route.problem, default):
                    yield _Offer(entry, "inferred", _NEAREST.format(label))
            elif asked.is_built_like(route.problem) and asked.suits(entry.config, route.problem, default):
                reason = f"The config that won {label}, built for {asked.problem.features()}. It was not measured."
                yield _Offer(asked.entry(asked.completed(entry.config)), "borrowed", reason)
        if kernel not in self._faults:
            reason = "The operator's default: no winner of a problem nearby is estimated to do as well."
            yield _Offer(
                native.get(kernel) or asked.entry(default), "inferred" if kernel in native else "default", reason
            )

    def _neighbours(self, asked: _Question, kernels: Mapping[str, Entry]) -> list[Route]:
        """Routes nearby, nearest first: those with all of the problem's features, then those with fewer or others."""
        problem, found = asked.problem, []
        features, signature = problem.features(), problem.signature()
        compiled = features.keys() & signature.keys()
        plain = {name: value for name, value in signature.items() if name not in features}
        for route in self._routes:
            entry = kernels.get(route.kernel)
            if entry is None or entry.arch != self._arch.name or entry.unusable or route.kernel in self._faults:
                continue
            if {name: value for name, value in entry.signature.items() if name not in compiled} != plain:
                continue
            if self._wrong_at(entry) is not None:
                continue
            lacking = {name for name in features if name not in route.problem}
            unlike = lacking | {name for name in compiled if route.problem.get(name) != problem[name]}
            sizes = (Values(item for item in p.items() if item[0] not in unlike) for p in (problem, route.problem))
            if (gap := distance(*sizes)) <= _NEIGHBOURHOOD:
                found.append((len(unlike), gap, route))
        return [route for *_, route in sorted(found, key=lambda item: item[:2])]

    def _unmeasured(self, asked: _Question, kernels: Mapping[str, Entry]) -> Iterator[_Offer]:
        sound = {kernel: entry for kernel, entry in kernels.items() if kernel not in self._faults}
        routes = sorted(
            (r for r in self._routes if r.kernel in sound), key=lambda r: distance(asked.problem, r.problem)
        )
        for route in suited_first(routes, lambda route: asked.estimate(sound[route.kernel].config)):
            yield _Offer(sound[route.kernel], "inferred", _NEAREST.format(asked.label(route.problem)))
        for entry in sound.values():
            yield _Offer(entry, "inferred", "The first kernel that fits; it was not measured on this problem.")

    def _wrong_at(self, entry: Entry) -> Values | None:
        keys = ((entry.operator, arch, entry.config, entry.signature) for arch in (entry.arch, self._arch.name))
        return next((self._wrong[key] for key in keys if key in self._wrong), None)

    def _objection(self, asked: _Question, entry: Entry) -> str:
        """What the registry knows against a kernel."""
        if entry.unusable:
            return entry.unusable
        if (where := self._wrong_at(entry)) is not None:
            return f"Kernel {entry.kernel.id} gave a wrong result on {where}."
        if self._faults and asked.problem in self._faults.get(entry.kernel.id, ()):
            return f"Kernel {entry.kernel.id} crashed or hung on this problem."
        return ""

    def _refusal(self, asked: _Question, entry: Entry) -> str:
        if objection := self._objection(asked, entry):
            return objection
        refusal = rules.refusal(asked.operator, self._arch, asked.problem, asked.completed(entry.config), asked.tensors)
        return refusal[1] if refusal else "One crashed or hung when it was measured, so it takes no unmeasured problem."

    def _why_none(self, asked: _Question, name: str, members: Mapping[str, Entry], refused: list[Entry]) -> str:
        operator, problem = asked.operator, asked.problem
        if kernels := [entry for entry in members.values() if problem.has_signature(entry.signature)]:
            which = f"None of the {len(kernels)} kernels" if len(kernels) > 1 else "No kernel"
            first = "The first choice: " if len(kernels) > 1 else ""
            return f"{which} of {name} can take it. {first}{self._refusal(asked, (refused or kernels)[0])}"
        reason = f"{name} has no {operator.name} kernel for {problem.signature() or 'this problem'}."
        if self.falls_back(operator):
            default = refused[0] if refused else asked.entry(next(self._defaults(asked)))
            return f"{reason} The operator's default cannot take it: {self._refusal(asked, default)}"
        if held := [str(signature) for signature in dict.fromkeys(entry.signature for entry in members.values())]:
            reason += f" It has {first_few(held, _SIGNATURES_NAMED, '; ')}."
        return reason
