"""Every portable pipeline on a real GPU, against numpy."""

import pytest

from tiletune.architectures import find_arch
from tiletune.measure.bench import Job
from tiletune.measure.local import LocalBench
from tiletune.model import rules
from tiletune.model.measurement import Method

pytestmark = pytest.mark.gpu

CONFIGS = [
    "pipeline=qr",
    "pipeline=qr_async",
    "pipeline=qr,tile_m0=64,tile_n0=32,tile_k0=16,tile_k1=16,tile_n1=32,warp_m0=32",
    "pipeline=qr_async,tile_m0=48,tile_n0=96,tile_k1=48,tile_n1=48,wave_m0=3,block_per_cu=2",
    "pipeline=singlewave",
    "pipeline=singlewave,v_mode=lds_t,p_mode=shuffle,q_preload=off,fuse_k=off",
    "pipeline=pipelined",
    "pipeline=blockn",
]
PROBLEMS = [
    "batch=1,nhead=1,seqlen=1",
    "batch=3,nhead_q=6,nhead_k=2,seqlen_q=333,seqlen_k=611",
    "batch=3,nhead_q=6,nhead_k=2,seqlen_q=611,seqlen_k=333,hdim=64,mask=bottom_right,dtype=bf16",
    "batch=2,nhead=3,seqlen_q=300,seqlen_k=500,hdim_q=200,hdim_v=72,mask=top_left",
    "batch=1,nhead=2,seqlen=300,hdim=256",
]


@pytest.fixture
def failures(catalog, gpu):
    """Measures those of some configs that the GPU has, and describes the ones that are not ok."""
    fmha, arch, bench = catalog.operator("fmha"), find_arch(gpu.arch), LocalBench(catalog, gpu)

    def measure(problems, configs):
        jobs = []
        for problem in map(fmha.problem_type.parse, problems):
            whole = [rules.complete(fmha, arch, problem, fmha.config_type.parse(config)) for config in configs]
            offered = [c for c in whole if "async_copy" in arch.features or c.pipeline != "qr_async"]
            jobs.append(
                Job(operator="fmha", problem=problem, configs=tuple(offered), method=Method(cache="warm"), brief=True)
            )
            bench.look_ahead(jobs[-1])
        results = [result for job in jobs for result in bench.measure(job)]
        assert results
        return [f"{r.status}: {r.problem} {r.config}: {r.message}" for r in results if r.status != "ok"]

    yield measure
    bench.close()


def test_every_pipeline_is_right_on_awkward_sizes(failures):
    assert failures(PROBLEMS, CONFIGS) == []


def test_the_presets_are_right(catalog, failures):
    presets = catalog.operator("fmha").presets()
    configs = [presets[name].config for name in ("throughput", "latency", "head64")]
    assert failures(["batch=2,nhead=4,seqlen=256,hdim=64"], configs) == []
    assert failures(["batch=2,nhead=4,seqlen=256,hdim=128"], configs[:2]) == []


def test_the_levers_space_is_right(catalog, gpu, failures):
    fmha, arch, problem = catalog.operator("fmha"), find_arch(gpu.arch), "batch=1,nhead=4,seqlen=200,mask=top_left"
    typed = fmha.problem_type.parse(problem)
    assert failures([problem], list(rules.valid_configs(fmha, arch, typed, fmha.spaces(arch, typed)["levers"]))) == []
