"""The five workflows of docs/command-line.md, on shapes that suit the simulator."""

import json
from pathlib import Path

import pytest

SIM = "--device sim:gfx942"


def test_one_kernel_over_many_shapes(cli):
    done = cli(f"run fmha {SIM} --shapes quick --config throughput --set dtype=bf16")
    assert done.status == 0
    assert all(text in done.out for text in ("4 of 4 ok", "TFLOPS overall", "1 build, compiled in", "not ranked"))


def test_registries_side_by_side(cli):
    for name in "latency", "throughput":
        assert cli(f"registry new fmha --arch gfx942 --config {name} --out {name}.json").status == 0
    both = "--registry latency.json --registry throughput.json"
    done = cli(f"run fmha {SIM} --shapes side-by-side {both} --out better.json --json")
    results = done.json["results"]
    assert [result["series"] for result in results] == ["latency", "throughput"] * 3
    assert (done.status, [result["status"] for result in results]) == (1, ["unsupported", *["ok"] * 5])
    assert all(0 < result["max_abs_error"] < 0.1 for result in results[1:])
    better = [results[1], *(min(pair, key=lambda result: result["time_us"]) for pair in (results[2:4], results[4:]))]
    routes = cli("registry show better.json --json").json["routes"]
    assert [route["config"] for route in routes] == [result["config"] for result in better]


def test_registries_with_a_routing_rule(cli):
    statuses = [
        cli(f"registry new gemm --arch gfx942 --config {name} --out {name}.json").status
        for name in ("compute", "memory", "latency")
    ]
    assert statuses == [1, 0, 0]
    merge = "registry merge compute.json memory.json latency.json --out all.json"
    assert cli(merge, "--rule", "compute if size > 1").status == 2
    cli(merge, "--rule", "compute if m*n >= 256^2", "--rule", "memory if m*n >= 128^2", "--rule", "latency")
    done = cli(f"run gemm {SIM} --shapes quick --registry all.json --json")
    assert [(r["route"]["group"], r["status"], r["config"].get("tile_m")) for r in done.json["results"]] == [
        ("latency", "ok", 64),
        *[("memory", "ok", 128)] * 2,
        *[("compute", "unsupported", None)] * 2,
    ]
    assert "memory, rule" in cli("history 1").out


@pytest.mark.parametrize(("arch", "unusable"), [("gfx950", 0), ("gfx1100", 2)])
def test_export_with_no_gpu(cli, arch, unusable):
    presets = f"registry new fmha --arch {arch} --config throughput --config latency --config head64"
    preview = cli(presets)
    assert preview.status == 0 and "3 kernels, " in preview.err
    assert [kernel["signature"]["hdim_q"] for kernel in preview.json["kernels"]] == [128, 128, 64]
    assert sum("unusable" in kernel for kernel in preview.json["kernels"]) == unusable
    cli(f"{presets} --out fmha.json")
    assert json.loads(Path("fmha.json").read_text()) == preview.json
    assert cli("registry convert fmha.json ck.json --to ck").status == 0
    kernels = cli("registry show ck.json --json").json["kernels"]
    assert [kernel["config"] for kernel in kernels] == [kernel["config"] for kernel in preview.json["kernels"]]


def test_every_combination_of_levers(cli):
    space = "--space pipeline=singlewave,q_preload=off/on,fuse_k=off/on --strategy exhaustive"
    assert cli(f"tune fmha --device sim:gfx1151 --problem batch=1,nhead=1,seqlen=64,hdim=64 {space}").status == 0
    found = cli("analysis --json").json
    assert {effect["change"]["lever"] for effect in found["levers"]} == {"q_preload", "fuse_k"}
    assert (len(found["pairs"]), found["simulated"], found["mean_share"]) == (1, True, None)
    assert "of 1 pairs beat what their levers give alone" in cli("analysis 1").out


@pytest.mark.gpu
def test_tuning_and_analysis_on_a_gpu(cli, gpu):
    tuned = cli(f"tune gemm --device {gpu.id} --problem m=1024,n=1024,k=1024 --budget 6 --out r.json")
    assert (tuned.status, "Of peak" in tuned.out) == (0, gpu.spec is not None)
    shown = cli(f"registry show r.json --device {gpu.id} --json").json
    assert ([route["basis"] for route in shown["routes"]], shown["doubts"]) == (["measured"], [])
    assert cli(f"run gemm --device {gpu.id} --registry r.json --out again.json").status == 0
    assert cli("compare r.json again.json --threshold 25 --json").json["problems"][0]["verdict"] == "same"
    assert cli("analysis 1 --peak 10000 --json").json["passing"] == 0
