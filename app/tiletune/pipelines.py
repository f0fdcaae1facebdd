"""An operator whose `pipeline` lever chooses among families of kernels, each with its own rules and runner."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from tiletune.model import rules
from tiletune.model.hardware import Arch
from tiletune.model.launch import Call, Launch, Source, Workspace
from tiletune.model.operator import C, Implementation, Operator, P, Preset, Violation
from tiletune.model.space import Space
from tiletune.model.tensor import Tensor
from tiletune.model.values import Config, Scalar, Values
from tiletune.registry.routing import Router
from tiletune.registry.shipped import registry_of_winners, shipped_for


class Family(Implementation[P, C]):
    """Pipelines that share their levers, rules, source and runner. A config that reaches it names one of them."""

    pipelines: Sequence[str]
    # What an architecture must have among its `features`.
    needs: Collection[str] = ()
    # The problem keys that it computes away from their neutral values. It is never asked to judge or run another.
    features: Collection[str] = ()

    def offered(self, arch: Arch) -> Sequence[str]:
        """The pipelines that `arch` can run, best first. `violations` is asked about no others."""
        return self.pipelines if arch.features.issuperset(self.needs) else ()

    def lacks(self, problem: P) -> Values:
        """The features of a problem or a signature that this family does not have."""
        return Values(item for item in problem.features().items() if item[0] not in self.features)

    def first_valid(self, arch: Arch, problem: P, given: C, configs: Iterable[C]) -> C:
        """For `defaults`: the first of `configs` in which the `given` levers are valid, or else the very first."""
        levers, refused = self.config_type.fields, []
        for config in configs:
            whole = {**{name: lever.default for name, lever in levers.items()}, **config}
            applies = all(levers[name].applies(whole) for name in given if name in levers)
            if applies and not self.violations(arch, problem.signature(), config):
                return config
            refused.append(config)
        return refused[0]


class PipelinedOperator(Operator[P, C]):
    """`families` are listed best first. A config with no pipeline takes the first that can run the problem."""

    families: Sequence[Family[P, Any]]

    def _family(self, config: Config) -> tuple[Family[P, Config], Config]:
        family = next(family for family in self.families if config["pipeline"] in family.pipelines)
        return family, family.config_type(config)

    def _offered(self, arch: Arch) -> list[str]:
        return [pipeline for family in self.families for pipeline in family.offered(arch)]

    def _able(self, arch: Arch, problem: P) -> list[str]:
        """The pipelines on `arch` that have all of the problem's features."""
        return [pipeline for family in self.families if not family.lacks(problem) for pipeline in family.offered(arch)]

    def _lacking(self, arch: Arch, problem: P, config: C) -> str | None:
        if not (lacked := self._family(config)[0].lacks(problem)):
            return None
        able = self._able(arch, problem)
        others = f"These do: {', '.join(able)}." if able else f"No pipeline on {arch.name} takes {problem.features()}."
        return f"The {config['pipeline']} pipeline does not compute {lacked}. {others}"

    def tuned(self, arch: Arch) -> Mapping[Values, Values]:
        """Winning configs by problem, for the defaults to follow in place of the first of `registries`."""
        return {}

    @cached_property
    def _router(self) -> Callable[[Arch], Router | None]:
        @cache
        def router(arch: Arch) -> Router | None:
            winners = self.tuned(arch)
            registry = registry_of_winners(self, arch.name, winners) if winners else shipped_for(self, arch.name)
            return None if registry is None else Router.of_defaults(registry, self, arch)

        return router

    def alternatives(self, arch: Arch, problem: P, given: C) -> Iterator[Mapping[str, Scalar]]:
        """Each pipeline's own defaults, best first."""
        for name in [given["pipeline"]] if "pipeline" in given else self._able(arch, problem) or self._offered(arch):
            family, config = self._family(given.replace(pipeline=name))
            yield {**family.defaults(arch, problem, config), "pipeline": name}

    def defaults(self, arch: Arch, problem: P, given: C) -> Mapping[str, Scalar]:
        levers = self.config_type.fields
        if "pipeline" in given and (len(given) > 1 or sum(lever.applies(given) for lever in levers.values()) == 1):
            return next(self.alternatives(arch, problem, given))
        if given.keys() <= {"pipeline"} and (router := self._router(arch)):
            routed = router.choose(self.name, problem).config
            if routed and given.items() <= routed.items():
                return routed
        refused = []
        for config in rules.alternatives(self, arch, problem, given):
            if rules.runnable(self, arch, problem, config):
                return config
            refused.append(config)
        # With none to run, the pipeline that has the given levers is the one whose refusal helps.
        return max(refused, key=lambda config: sum(levers[name].applies(config) for name in given))

    def choices(self, arch: Arch, signature: P, config: C) -> Mapping[str, Sequence[Scalar]]:
        offered = self._able(arch, signature) or self._offered(arch)
        if config["pipeline"] not in offered:
            return {"pipeline": offered}
        family, own = self._family(config)
        return {**family.choices(arch, signature, own), "pipeline": offered}

    def violations(self, arch: Arch, signature: P, config: C) -> Sequence[Violation]:
        if config["pipeline"] not in (offered := self._offered(arch)):
            message = f"{arch.name} lacks the instructions for {config['pipeline']}; it has {', '.join(offered)}."
            return [Violation(message, ["pipeline"])]
        if lacking := self._lacking(arch, signature, config):
            return [Violation(lacking, ["pipeline"])]
        family, own = self._family(config)
        return family.violations(arch, signature, own)

    def unsupported(self, arch: Arch, problem: P, config: C, tensors: Mapping[str, Tensor]) -> str | None:
        family, own = self._family(config)
        return self._lacking(arch, problem, config) or family.unsupported(arch, problem, own, tensors)

    def estimate(self, arch: Arch, problem: P, config: C) -> float | None:
        family, own = self._family(config)
        return family.estimate(arch, problem, own)

    def presets(self) -> Mapping[str, Preset]:
        return {name: preset for family in self.families for name, preset in family.presets().items()}

    def spaces(self, arch: Arch, problem: P) -> Mapping[str, Space]:
        """The `default` one is that of the family whose pipeline is the default for `problem`."""
        best, _ = self._family(rules.complete(self, arch, problem, {}))
        present = [family for family in self.families if family.offered(arch)]
        spaces = {name: space for family in present for name, space in family.spaces(arch, problem).items()}
        return spaces | {"default": best.spaces(arch, problem)["default"]}

    def source(self, arch: Arch, signature: P, config: C) -> Source:
        family, own = self._family(config)
        return family.source(arch, signature, own)

    def launches(self, problem: P, config: C, call: Call) -> Sequence[Launch]:
        family, own = self._family(config)
        return family.launches(problem, own, call)

    def workspace(self, problem: P, config: C, call: Call) -> Workspace:
        family, own = self._family(config)
        return family.workspace(problem, own, call)

    def shared_bytes(self, arch: Arch, signature: P, config: C) -> int:
        family, own = self._family(config)
        return family.shared_bytes(arch, signature, own)

    def block_threads(self, arch: Arch, signature: P, config: C) -> int | None:
        family, own = self._family(config)
        return family.block_threads(arch, signature, own)
