"""The hopper pipeline, as the GEMM operator sees it."""

from collections.abc import Iterator, Mapping, Sequence

from tiletune.sdk import Arch, Call, Family, Grid, Launch, Scalar, Source, Space, Tensor, Violation, ceil_div
from tiletune_gemm.hopper import rules, runner
from tiletune_gemm.hopper.levers import MAX_STAGES, HopperLevers
from tiletune_gemm.hopper.shortlist import (
    MULTIPROCESSORS,
    Tiling,
    best_clusters,
    best_tilings,
    estimate,
    straddles_lines,
)
from tiletune_gemm.levers import HOPPER
from tiletune_gemm.problem import GemmProblem

_SHORTLIST = 7
_TILES_M = (16, 32, 64, 128, 192, 256)
_TILES_N = tuple(range(16, 257, 16))


def _tiling_for(problem: GemmProblem, given: HopperLevers) -> Tiling:
    """The likeliest tiling that agrees with `given`."""
    for tiling in best_tilings(problem):
        if all(given.get(name, value) == value for name, value in tiling._asdict().items()):
            return tiling
    return Tiling(128, 128, 1)


def _variants(problem: GemmProblem, tiling: Tiling) -> Iterator[Grid]:
    tile_m, tile_n, split_k = tiling
    axes: dict[str, Scalar | Sequence[Scalar]] = {"pipeline": "hopper", **tiling._asdict(), "l2_fetch": (128, 256)}
    axes["tile_k"] = 64 if tile_m + tile_n > 256 else (64, 128) if tile_m + tile_n > 128 else 128
    if problem.m <= min(2 * tile_m, 256) and problem.k >= 1024:
        axes["stream_b"] = (False, True)
    if split_k > 1:
        yield Grid.of(**axes)
        return
    if tiling.blocks(problem) > MULTIPROCESSORS and problem.m > 8 * tile_m:
        axes["raster"] = (8, 16)
    for cluster_m, cluster_n in best_clusters(problem, tiling):
        yield Grid.of(**axes, cluster_m=cluster_m, cluster_n=cluster_n)


class HopperFamily(Family[GemmProblem, HopperLevers]):
    pipelines = HOPPER
    config_type = HopperLevers

    def offered(self, arch: Arch) -> Sequence[str]:
        return HOPPER if "wgmma" in arch.features else ()

    def defaults(self, arch: Arch, problem: GemmProblem, given: HopperLevers) -> Mapping[str, Scalar]:
        config = HopperLevers(_tiling_for(problem, given)._asdict()).replace(given)
        tile_m, tile_n = config.tile_m, config.tile_n
        many_rounds = Tiling(tile_m, tile_n, 1).blocks(problem) > MULTIPROCESSORS
        cluster_m, cluster_n = 2 if many_rounds and ceil_div(problem.m, tile_m) % 2 == 0 else 1, 1
        if straddles_lines(problem):
            cluster_m, cluster_n = best_clusters(problem, Tiling(tile_m, tile_n, 1))[0]
        config = HopperLevers(
            tile_k=64 if tile_m + tile_n > 128 else 128,
            consumers=1 if tile_m <= 64 else 3 if tile_m == 192 else 2,
            stages=2,
            cluster_m=cluster_m,
            cluster_n=cluster_n,
            store="vector" if problem.n % 8 else "deferred" if many_rounds else "tma",
            stream_b=problem.m <= min(2 * tile_m, 256) and problem.k >= 1024,
        ).replace(config)
        config = HopperLevers(l2_fetch=256 if config.tile_k > 64 else 128, raster=8).replace(config)
        if config.store == "deferred" and "store" not in given and config.accumulators > config.accumulator_limit:
            config = config.replace(store="tma")
        rounds = ceil_div(Tiling(tile_m, tile_n, 1).blocks(problem), MULTIPROCESSORS)
        useful = min(MAX_STAGES, rounds * ceil_div(problem.k, config.tile_k * config.split_k))
        deepest = (n for n in range(useful, 2, -1) if config.replace(stages=n).shared_bytes(0) <= arch.shared_bytes)
        return config.replace(stages=next(deepest, 2))

    def choices(self, arch: Arch, signature: GemmProblem, config: HopperLevers) -> Mapping[str, Sequence[Scalar]]:
        return {"tile_m": _TILES_M, "tile_n": _TILES_N, "tile_k": (64, 128, 256)}

    def violations(self, arch: Arch, signature: GemmProblem, config: HopperLevers) -> Sequence[Violation]:
        return rules.violations(arch, signature, config)

    def unsupported(
        self, arch: Arch, problem: GemmProblem, config: HopperLevers, tensors: Mapping[str, Tensor]
    ) -> str | None:
        return rules.unsupported(problem, config, tensors)

    def estimate(self, arch: Arch, problem: GemmProblem, config: HopperLevers) -> float:
        return estimate(problem, config)

    def spaces(self, arch: Arch, problem: GemmProblem) -> Mapping[str, Space]:
        shortlist = [grid for tiling in best_tilings(problem)[:_SHORTLIST] for grid in _variants(problem, tiling)]
        everything = Grid.of(
            pipeline="hopper",
            tile_m=_TILES_M,
            tile_n=_TILES_N,
            tile_k=(64, 128, 256),
            **{
                name: HopperLevers.fields[name].values
                for name in ("split_k", "cluster_m", "cluster_n", "store", "raster", "l2_fetch", "stream_b")
            },
        )
        return {"default": Space.of(*shortlist), "hopper": Space.of(everything)}

    def source(self, arch: Arch, signature: GemmProblem, config: HopperLevers) -> Source:
        return runner.source(arch, signature, config)

    def launches(self, problem: GemmProblem, config: HopperLevers, call: Call) -> Sequence[Launch]:
        return [runner.launch(problem, config, call)]

    def shared_bytes(self, arch: Arch, signature: GemmProblem, config: HopperLevers) -> int:
        return config.shared_bytes(arch.shared_bytes)

    def block_threads(self, arch: Arch, signature: GemmProblem, config: HopperLevers) -> int:
        return config.threads
