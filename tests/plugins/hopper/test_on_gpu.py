"""The hopper kernels against numpy, with every lever and on awkward sizes."""

import numpy as np
import pytest

import tiletune
from tiletune.architectures import find_arch
from tiletune.measure.bench import Job
from tiletune.measure.local import LocalBench
from tiletune.model import rules
from tiletune.model.measurement import Method

pytestmark = pytest.mark.gpu

GEMM_CONFIGS = [
    "",
    "tile_m=128,tile_n=256,split_k=1,store=deferred,cluster_m=2",
    "tile_m=256,tile_n=128,split_k=1,store=tma,cluster_m=2,cluster_n=2,raster=4",
    "tile_m=192,tile_n=192,split_k=1,store=vector,cluster_m=1,cluster_n=2",
    "tile_m=128,tile_n=96,split_k=1,store=deferred,consumers=1,stages=2,raster=1",
    "tile_m=64,tile_n=64,split_k=1,store=vector,tile_k=128,stream_b=true",
    "tile_m=32,tile_n=48,split_k=1,store=tma,tile_k=256",
    "tile_m=16,tile_n=64,split_k=4,tile_k=64",
    "tile_m=256,tile_n=64,split_k=2,tile_k=64",
    "tile_m=64,tile_n=128,split_k=8,tile_k=64,prefetch=true",
    "tile_m=128,tile_n=128,split_k=1,store=tma,stages=2,stagger=1,cluster_m=4,cluster_n=2",
    "tile_m=256,tile_n=128,swap_ab=true,store=deferred,stagger=3,cluster_m=1,cluster_n=2",
    "tile_m=192,tile_n=192,swap_ab=true,store=tma,stagger=2,cluster_m=2,cluster_n=1,raster=1,prefetch=true",
    "tile_m=160,tile_n=256,swap_ab=true,store=tma,cluster_m=1,cluster_n=1,stream_b=true",
    "tile_m=48,tile_n=64,swap_ab=true,store=deferred,tile_k=128,cluster_m=2,cluster_n=4",
]
GEMM_PROBLEMS = [
    "m=1,n=1,k=8",
    "m=77,n=203,k=520",
    "m=21,n=136,k=1032",
    "m=2900,n=3000,k=136",
    "m=1237,n=5000,k=448",
    "m=3,n=72,k=64,layout=rrr",
    "m=333,n=264,k=1000,batch=3,dtype=bf16",
    *(f"m=520,n=328,k=584,batch=2,layout={layout}" for layout in ("rrr", "crr", "ccr")),
]
FMHA_CONFIGS = [
    "",
    "tile_m0=128,tile_n0=64,split_kv=1,schedule=persistent,pack_heads=false,lazy_rescale=false",
    "tile_m0=128,tile_n0=176,split_kv=1,schedule=dynamic",
    "tile_m0=192,tile_n0=64,split_kv=1,schedule=dynamic,pingpong=false",
    "tile_m0=256,tile_n0=64,split_kv=1,schedule=persistent",
    "tile_m0=64,tile_n0=80,split_kv=1,key_groups=1,schedule=persistent,q_regs=true,stream_kv=true,l2_fetch=256",
    "tile_m0=128,tile_n0=64,split_kv=2,q_regs=true",
    "tile_m0=64,tile_n0=64,split_kv=8,key_groups=1",
    "tile_m0=64,tile_n0=128,split_kv=1,key_groups=2,prefetch=true",
    "tile_m0=64,tile_n0=64,split_kv=4,key_groups=2,q_regs=true",
    "tile_m0=64,tile_n0=32,split_kv=16,key_groups=1",
]
FMHA_PROBLEMS = [
    "batch=1,nhead=1,seqlen=1",
    "batch=5,nhead_q=12,nhead_k=4,seqlen_q=611,seqlen_k=333",
    "batch=5,nhead_q=12,nhead_k=4,seqlen_q=611,seqlen_k=333,mask=bottom_right",
    "batch=3,nhead_q=14,nhead_k=2,seqlen_q=3,seqlen_k=3001,mask=bottom_right",
    "batch=3,nhead=11,seqlen_q=900,seqlen_k=1100,hdim=64,mask=top_left,dtype=bf16",
    "batch=2,nhead=3,seqlen=300,hdim_q=200,hdim_v=72",
    "batch=2,nhead=3,seqlen=300,hdim=256",
]


@pytest.fixture(autouse=True)
def _skip_without_hopper(gpu):
    if "wgmma" not in find_arch(gpu.arch).features:
        pytest.skip("the GPU is not a Hopper")


@pytest.fixture
def bench(catalog, gpu):
    bench = LocalBench(catalog, gpu)
    yield bench
    bench.close()


@pytest.mark.parametrize(
    ("name", "problems", "configs"),
    [("gemm", GEMM_PROBLEMS, GEMM_CONFIGS), ("fmha", FMHA_PROBLEMS, FMHA_CONFIGS)],
    ids=["gemm", "fmha"],
)
def test_every_config_is_right_wherever_it_runs(catalog, bench, name, problems, configs):
    operator, arch = catalog.operator(name), find_arch(bench.info.arch)
    given = [operator.config_type.parse(config).replace(pipeline="hopper") for config in configs]
    jobs = [
        Job(
            operator=name,
            problem=problem,
            configs=tuple(rules.complete(operator, arch, problem, config) for config in given),
            method=Method(timeout_s=1),
            brief=True,
        )
        for problem in map(operator.problem_type.parse, problems)
    ]
    for job in jobs:
        bench.look_ahead(job)
    results = [bench.measure(job) for job in jobs]

    accepted = ("ok", "invalid", "unsupported")
    failed = [f"{m.problem} {m.config}: {m.message}" for row in results for m in row if m.status not in accepted]
    assert not failed, "\n".join(failed)
    assert all(row[0].status == "ok" for row in results)
    assert all(any(m.status == "ok" for m in column) for column in zip(*results, strict=True))


@pytest.mark.parametrize("split_k", [1, 4])
def test_tiles_that_overlap_at_the_edge_write_the_same_bits(split_k):
    """They race to write those elements, so a sum must not depend on its place in a tile."""
    rng = np.random.default_rng(0)
    a = rng.standard_normal((2000, 1024)).astype(np.float16)
    b = np.tile(rng.standard_normal(1024).astype(np.float16), (200, 1)).T
    config = {"pipeline": "hopper", "tile_m": 64, "tile_n": 128, "tile_k": 64, "split_k": split_k}
    c = tiletune.kernel("gemm", config)(a, b)
    assert np.array_equal(c, np.tile(c[:, :1], 200))


def test_a_swap_leaves_the_bits_as_they_are_and_writes_only_its_view():
    torch = pytest.importorskip("torch")
    a, b = (torch.randn(rows, 1024, device="cuda", dtype=torch.float16) for rows in (1237, 5000))
    canvases = []
    for swap in False, True:
        canvases.append(torch.full((1300, 5056), 7.0, device="cuda", dtype=torch.float16))
        config = {"pipeline": "hopper", "tile_m": 192, "tile_n": 128, "split_k": 1, "swap_ab": swap}
        tiletune.kernel("gemm", config)(a, b.T, out=canvases[-1][5:1242, 8:5008])
    assert torch.equal(*canvases)
    canvases[1][5:1242, 8:5008] = 7
    assert (canvases[1] == 7).all()
