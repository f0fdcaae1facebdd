"""The hopper pipeline, as the FMHA operator sees it."""

from collections.abc import Mapping, Sequence

from tiletune.sdk import Arch, Call, Family, Grid, Scalar, Space, Values, Workspace
from tiletune_fmha import variant
from tiletune_fmha.hopper import rules, runner
from tiletune_fmha.hopper.levers import HopperLevers
from tiletune_fmha.hopper.shortlist import TILES_N, TILING, best_configs, completed, estimate
from tiletune_fmha.hopper.tiling import blocks, decodes
from tiletune_fmha.levers import HOPPER
from tiletune_fmha.problem import FmhaProblem

# The default space has this many tilings, and tries further levers on the first few.
_SHORTLIST, _VARIED = 7, 2
_BOTH = (False, True)
_CROSSED = (
    *("split_kv", "split_clusters", "key_groups", "schedule", "upwards", "pack_heads", "stream_kv"),
    *("pingpong", "q_regs", "lazy_rescale", "matrix_sums"),
)
_USUAL_TILING = dict(zip(TILING, (128, 64, 1, 1, 1), strict=True))


def _levers_to_vary(arch: Arch, problem: FmhaProblem, config: HopperLevers) -> dict[str, Sequence[Scalar]]:
    if decodes(problem, config):
        return {"l2_fetch": (128, 256), "dependent": _BOTH}
    if config.get("stream_kv"):
        return {"stream_kv": _BOTH, "l2_fetch": (128, 256)}
    if blocks(problem, config) <= arch.compute_units:
        return {"q_regs": _BOTH, "prefetch": _BOTH}
    return {"upwards" if config.get("upwards") else "pingpong" if config.consumers > 2 else "q_regs": _BOTH}


class HopperFamily(Family[FmhaProblem, HopperLevers]):
    pipelines = HOPPER
    config_type = HopperLevers
    needs = ("wgmma",)
    features = variant.FEATURES
    violations = staticmethod(rules.violations)
    unsupported = staticmethod(rules.unsupported)
    estimate = staticmethod(estimate)
    source = staticmethod(runner.source)
    launches = staticmethod(runner.launches)

    def defaults(self, arch: Arch, problem: FmhaProblem, given: HopperLevers) -> Mapping[str, Scalar]:
        """They follow from the likeliest tiling that suits `given`."""
        best = best_configs(arch, problem, Values((name, given[name]) for name in TILING if name in given))
        tilings = (HopperLevers((name, each[name]) for name in TILING) for each in best or [_USUAL_TILING])
        return self.first_valid(arch, problem, given, (completed(arch, problem, t.replace(given)) for t in tilings))

    def choices(self, arch: Arch, signature: FmhaProblem, config: HopperLevers) -> Mapping[str, Sequence[Scalar]]:
        return {"tile_m0": rules.TILES_M, "tile_n0": TILES_N}

    def spaces(self, arch: Arch, problem: FmhaProblem) -> Mapping[str, Space]:
        shortlist = []
        for rank, config in enumerate(best_configs(arch, problem, Values())[:_SHORTLIST]):
            varied = _levers_to_vary(arch, problem, config) if rank < _VARIED else {}
            shortlist.append(Grid.of(pipeline="hopper", **{name: config[name] for name in TILING}, **varied))
        crossed = {name: HopperLevers.fields[name].values for name in _CROSSED}
        everything = Grid.of(pipeline="hopper", tile_m0=rules.TILES_M, tile_n0=TILES_N, **crossed)
        return {"default": Space.of(*shortlist), "hopper": Space.of(everything)}

    def workspace(self, problem: FmhaProblem, config: HopperLevers, call: Call) -> Workspace:
        return runner.workspace_for(problem, config, call.tensors)

    def shared_bytes(self, arch: Arch, signature: FmhaProblem, config: HopperLevers) -> int:
        return config.shared_bytes(signature, arch.shared_bytes)

    def block_threads(self, arch: Arch, signature: FmhaProblem, config: HopperLevers) -> int:
        return config.threads(signature)
