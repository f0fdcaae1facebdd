import csv
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

import tiletune
from tests.tuning.made_up import SIMULATOR, measured
from tiletune.cli.output import show_table
from tiletune.registry.file import save_registry
from tiletune.registry.merging import registry_from_measurements

SIM = "--device sim:gfx942"
TINY = f"gemm {SIM} --problem m=64,n=64,k=32"
TWO_CONFIGS = "--space tile_m=32/64,tile_n=64 --strategy exhaustive"


def saved(name, *results):
    save_registry(registry_from_measurements(name, (), results), Path(f"{name}.json"))


def test_version_help_and_devices(cli):
    assert cli("--version").out == f"tiletune {tiletune.__version__}\n"
    assert all(name in cli("--help").out for name in ("devices", "run", "tune", "build", "registry", "compare"))
    devices = {device["id"]: device for device in cli("devices --json").json["devices"]}
    assert (devices["sim:gfx942"]["arch"], devices["sim:gfx942"]["simulated"]) == ("gfx942", True)


def test_run_reports_each_result_and_fails_if_one_is_not_ok(cli):
    done = cli(f"run {TINY},count=3 --config tile_m=64,tile_n=64 --config compute --set dtype=BF16 --json --csv r.csv")
    good, bad = done.json["results"]
    assert (done.status, good["status"], good["reused"], good["problem"]["dtype"]) == (1, "ok", False, "bf16")
    assert good["tflops"] == pytest.approx(2 * 64 * 64 * 32 / good["time_us"] / 1e6)
    assert done.json["totals"]["tile_m=64,tile_n=64"]["time_us"] == pytest.approx(3 * good["time_us"])
    assert (bad["status"], bad["time_us"], "128 KiB" in bad["message"]) == ("invalid", None, True)
    assert [row["status"] for row in csv.DictReader(Path("r.csv").read_text().splitlines())] == ["ok", "invalid"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("run conv", "Unknown operator"),
        ("run gemm --problem m=0", "m must be from 1"),
        ("run gemm --problem m=8,count=0", "count must be from 1"),
        ("run gemm --problem 64", "KEY=VALUE"),
        ("run gemm --config tile=1", "Unknown lever"),
        ("run gemm --config fastest", "Unknown gemm preset"),
        ("run gemm --shapes squars", "Did you mean squares"),
        ("run gemm --set mask=none", "Unknown problem key"),
        ("run gemm --device cuda:99", "cuda:99"),
        ("run gemm --registry absent.json", "absent.json"),
        ("run gemm --rtol nan", "from zero up"),
        ("tune gemm --budget 0", "--budget"),
        ("tune gemm --strategy luck", "luck"),
        ("tune gemm --space wide", "wide"),
        ("tune gemm --space tile_m=64/x", "whole number"),
        ("tune gemm --out .", "not a regular file"),
        ("run gemm --csv -", "must be a file"),
        ("run gemm --out same --csv ./same", "both name same"),
        ("tune gemm --shapes mine.csv --csv mine.csv", "--csv and --shapes both name mine.csv"),
        ("run gemm --registry r.json --csv r.json", "--csv and --registry both name"),
        ("tune gemm --space tile_m=64 --space tile_n=64", "--space is given 2 times"),
        ("registry shrink h100-gemm --kernels 4 --measure --device sim:gfx942", "a GPU of sm_90a"),
        ("build gemm --arch gfx942 --config tile_m=64 --config tile_n=64", "--config is given 2 times"),
        ("registry route h100-gemm --operator fmha", "has no fmha kernel"),
        ("registry shrink h100-fmha --kernels 1", "one for each signature"),
        ("build gemm --arch gfx1", "Unknown architecture"),
        ("compare 1 2", "no stored study 1"),
        ("analysis", "no stored study"),
        ("absent.json", "neither a file nor a command"),
        ("tuen", "tuen"),
    ],
)
def test_bad_input_exits_with_2(cli, line, reason):
    done = cli(line)
    assert (done.status, done.out) == (2, "")
    assert reason in done.err


def test_an_error_is_a_json_document_too(cli):
    assert "Unknown operator" in cli("run conv --json").json["error"]
    assert "--bogus" in cli("run gemm --bogus --json").json["error"]


def test_a_plugins_slip_is_a_json_document_too(cli, monkeypatch):
    monkeypatch.setattr("tiletune_gemm.operator.Gemm.suites", lambda self: 1 / 0)
    done = cli("run gemm --json")
    assert done.status == 1 and "ZeroDivisionError" in done.json["error"] and "Traceback" in done.json["details"]


def test_what_a_plugin_prints_stays_out_of_the_document(cli, monkeypatch):
    monkeypatch.setattr("tiletune_gemm.operator.Gemm.presets", lambda self: print("debugging") or {})
    done = cli("registry new gemm --arch gfx942 --json")
    assert done.json["format"] == "tiletune-registry" and "debugging" in done.err


def test_tune_fails_if_one_of_unlike_devices_gets_no_kernel(cli):
    done = cli(f"tune {TINY} --device sim:gfx1100 --space tile_m=64,tile_n=64,warp_m=32,warp_n=32,warp_k=8 --json")
    assert done.status == 1 and "on Simulated gfx1100" in done.err.splitlines()[-1]
    assert [result["arch"] for result in done.json["winners"]] == ["gfx942"]


def test_tune_writes_a_registry_and_carries_on_from_the_store(cli):
    line = f"tune {TINY} {TWO_CONFIGS} --out tuned.json --json"
    runs = [cli(line), cli(line), cli(f"{line} --fresh")]
    assert [[result["reused"] for result in run.json["results"]] for run in runs] == [
        [False] * 2,
        [True] * 2,
        [False] * 2,
    ]
    best = min(runs[2].json["results"], key=lambda result: result["time_us"])
    shown = cli("registry show tuned.json --json").json
    assert (shown["name"], [kernel["config"] for kernel in shown["kernels"]]) == ("tuned", [best["config"]])
    assert [route["basis"] for route in shown["routes"]] == ["verified"]
    assert [doubt for doubt in shown["doubts"] if "simulator" not in doubt] == []

    rerun = cli(f"run gemm {SIM} --registry tuned.json --json")
    assert (rerun.status, [result["config"] for result in rerun.json["results"]]) == (0, [best["config"]])
    assert [study["count"] for study in cli("history --json").json["studies"]] == [1, 2, 2, 2]
    assert "multistage 32x64x" in cli("history 1").out
    assert cli("history 1 --delete").status == 0 and cli("history 1").status == 2


def test_a_search_that_finds_nothing_leaves_the_file_alone(cli):
    Path("kept.json").write_text("earlier")
    done = cli(f"tune {TINY} --space tile_m=64,tile_n=64 --rtol 0 --atol 0 --out kept.json")
    assert (done.status, Path("kept.json").read_text()) == (1, "earlier")
    assert "wrong" in done.out and "No kernel was found" in done.err


def test_ctrl_c_stops_a_study_and_leaves_no_process(tmp_path):
    line = f"tune gemm {SIM} --problem m=512,n=512,k=512 --strategy exhaustive --json --out {tmp_path}/r.json"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-m", "tiletune", *line.split()], start_new_session=True, **pipes
    ) as process:
        next(line for line in process.stderr if line.startswith(b"Study"))
        os.killpg(process.pid, signal.SIGINT)
        # The pipes close only when every process that inherited them has gone.
        out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)["stopped"]) == (130, True)
    assert b"Traceback" not in err and not (tmp_path / "r.json").exists()


def test_build_reports_resources_and_writes_the_code(cli):
    report = cli("build gemm --arch gfx942 --config memory --problem dtype=bf16 --isa --out k.hsaco --json").json
    assert report["registers"] > 0 and report["occupancy"] > 0 and report["spill_bytes"] == 0
    assert report["config"]["tile_m"] == 128 and report["shared_bytes"] >= 2 * 2 * 128 * 32 * 2
    assert "v_mfma_f32_32x32x8_bf16" in report["isa"] and Path("k.hsaco").read_bytes()[:4] == b"\x7fELF"
    refused = cli("build gemm --arch gfx942 --config compute")
    assert refused.status == 1 and "tile_k=32 would work" in refused.err


def test_compare_exits_with_1_on_a_regression(cli):
    saved("old", measured(64, 64, 10.0), measured(128, 64, 10.0))
    saved("new", measured(64, 64, 12.0), measured(128, 128, 5.0))
    done = cli("compare old.json new.json --json")
    assert (done.status, [row["verdict"] for row in done.json["problems"]]) == (1, ["slower", "faster"])
    assert "1 slower, 1 faster. 1 of 2 regressed" in cli("compare old.json new.json").out
    assert cli("compare old.json new.json --threshold 25").status == 0
    assert "+ kernel" in cli("registry diff old.json new.json").out


def test_a_strict_compare_also_fails_on_a_dropped_problem_or_on_none_compared(cli):
    def results(*sizes, status="ok"):
        device = {"device": "cuda:0", "device_name": "card", "arch": "sm_90a", "simulated": False}
        common = device | {"operator": "gemm", "config": {}, "status": status, "time_us": 5.0}
        return json.dumps({"results": [common | {"problem": {"m": m}} for m in sizes]})

    for old, new, strict in [
        (results(1), results(1, 2), 0),
        (results(1, 2), results(1), 1),
        (results(1), results(2), 1),
        (results(1, status="wrong"), results(1), 1),
    ]:
        Path("old.json").write_text(old)
        Path("new.json").write_text(new)
        assert [cli(f"compare old.json new.json {flag}").status for flag in ("", "--strict")] == [0, strict]


def test_compare_reads_saved_output_and_stored_studies(cli):
    Path("old.json").write_text(cli(f"run {TINY} --config tile_m=64,tile_n=64 --json").out)
    assert cli("compare old.json 1 --json").json["environment"] == []
    cli(f"run {TINY} --config tile_m=64,tile_n=64 --rtol 0 --atol 0")
    done = cli("compare old.json 2")
    assert done.status == 1 and "Was ok, now wrong" in done.out and "rtol: default -> 0" in done.out


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"error": "No such card."}', "no results. No such card."),
        ('{"results": [{"operator": 1}]}', "$.results[0].operator"),
    ],
)
def test_compare_says_what_is_wrong_with_saved_output(cli, text, reason):
    Path("old.json").write_text(text)
    done = cli("compare old.json old.json")
    assert done.status == 2 and reason in done.err


def test_shrink_and_route(cli):
    saved("r", measured(64, 64, 1.0), measured(64, 32, 1.5), measured(128, 64, 9.0), measured(128, 32, 4.0))
    assert "10.0% longer" in cli("registry shrink r.json --kernels 1 --out one.json").out
    routed = cli("registry route one.json --problem m=60,n=60,k=60 --problem dtype=fp32 --json")
    near, none = routed.json["routes"]
    assert (routed.status, near["config"]["tile_m"], near["basis"], none["kernel"]) == (1, 32, "inferred", None)


def test_shrink_measures_what_a_search_left_out(cli):
    for size in 32, 64:
        cli(f"run gemm {SIM} --problem m={size},n=64,k=32 --config tile_m={size},tile_n=64 --out {size}.json")
    cli("registry merge 32.json 64.json --out both.json")
    assert cli("registry shrink both.json --kernels 1").status == 2
    shrunk = cli(f"registry shrink both.json --kernels 1 --measure {SIM} --json").json
    assert (len(shrunk["kernels"]), len(shrunk["problems"]), shrunk["simulated"]) == (1, 2, True)


def test_names_stay_text(cli):
    registry = registry_from_measurements("r", (), [measured(64, 64, 1.0)])
    named = replace(registry.kernels[0], name="[/bold] :smile: \x1b[2J")
    save_registry(replace(registry, kernels=(named,)), Path("r.json"))
    assert "[/bold] :smile: ?[2J" in cli("registry show r.json").out


def test_with_no_display_a_short_benchmark_runs(cli, monkeypatch):
    pytest.importorskip("PySide6")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM":
        monkeypatch.delenv(name, raising=False)
    done = cli("")
    assert done.status == 0 and "no display" in done.err
    assert "tiletune run gemm" in done.out and "5 of 5 ok" in done.out


def test_a_wide_table_goes_on_below_with_no_cell_cut(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "24")
    show_table(["Problem", "Empty", "us", "TFLOPS"], [["4096x4096x4096", "", "1,429", "96.2"]])
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if line.strip("-")]
    assert lines == [["Problem", "us"], ["4096x4096x4096", "1,429"], ["Problem", "TFLOPS"], ["4096x4096x4096", "96.2"]]


def test_the_parts_of_a_wide_table_are_numbered_when_problems_repeat(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "26")
    show_table(["Problem", "Kernel", "us"], [["64", "compv4 64x64x32", "1.5"], ["64", "compv4 32x64x32", "2.5"]])
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if line.strip("-")]
    assert lines[-3:] == [["Row", "Problem", "us"], ["1", "64", "1.5"], ["2", "64", "2.5"]]


def test_wide_characters_keep_columns_in_line(capsys):
    show_table(["Name", "Arch"], [["日本語", "a"], ["abcdef", "b"]])
    assert capsys.readouterr().out.splitlines()[2:4] == ["日本語  a", "abcdef  b"]


def test_output_is_utf8_in_any_locale_and_a_full_disk_is_a_plain_error(cli):
    cli("registry new gemm --arch gfx942 --name größe --out r.json")
    command = [sys.executable, "-m", "tiletune", "registry", "show", "r.json", "--json"]
    shown = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True)
    assert json.loads(shown.stdout)["name"] == "größe"
    with Path("/dev/full").open("w") as full:
        failed = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (failed.returncode, failed.stderr) == (1, "error: Could not write the output: No space left on device.\n")


@pytest.mark.parametrize("closed", [">&-", "2>&-"])
def test_a_closed_stream_does_no_harm(cli, closed):
    line = f'"$0" -m tiletune registry new gemm --arch gfx942 --out r.json {"--json" * (closed != ">&-")} {closed}'
    done = subprocess.run(["sh", "-c", line, sys.executable], capture_output=True, check=True)
    assert b"Wrote" in done.stderr or json.loads(done.stdout)["name"] == "r"


def test_a_shipped_registry_is_taken_by_name_everywhere(cli, monkeypatch):
    assert cli("registry show h100-gemm --json").json["name"] == "h100-gemm"
    assert {row["verdict"] for row in cli("compare h100-fmha h100-fmha --json").json["problems"]} <= {"same", "unclear"}
    assert "nothing was compared" in cli("compare h100-gemm h100-fmha").out
    assert cli("registry merge h100-gemm h100-fmha --rule h100-gemm --out both.json").status == 0
    assert cli("registry route both.json --operator fmha").status == 0
    assert "lacks the instructions for hopper" in cli("tune fmha --problem batch=1,seqlen=8 --space h100-fmha").err
    shipped = [kernel["config"] for kernel in cli("registry show h100-gemm --json").json["kernels"]]
    tried = [result["config"] for result in cli(f"tune {TINY} --space h100-gemm --budget 1 --json").json["results"]]
    assert tried and all(config in shipped for config in tried)
    monkeypatch.setattr("tiletune.gui.startup.why_no_window", lambda: "No window today.")
    assert cli("h100-gemm")[::2] == (1, "No window today.\n")


def test_a_space_file_needs_no_extension(cli):
    cli("registry new gemm --arch gfx942 --config tile_m=64,tile_n=64 --out mine")
    assert [r["config"]["tile_m"] for r in cli(f"tune {TINY} --space mine --json").json["results"]] == [64]


def test_route_takes_the_architecture_of_the_operators_own_kernels(cli):
    cli("registry new fmha --arch gfx1100 --out a.json")
    saved("b", measured(64, 64, 1.0))
    cli("registry merge a.json b.json --out both.json")
    assert [r["basis"] for r in cli("registry route both.json --operator gemm --json").json["routes"]] == ["measured"]


def test_a_group_behind_a_rule_that_takes_all_is_reported(cli):
    for name in "memory", "latency":
        cli(f"registry new gemm --arch gfx942 --config {name} --out {name}.json")
    line = "registry merge memory.json latency.json --out both.json --rule"
    assert "No gemm problem can reach memory" in cli(line, "latency", "--rule", "memory if m > 64").out
    assert "can reach" not in cli(line, "memory if m > 64", "--rule", "latency").out


def test_every_table_marks_times_from_the_simulator(cli):
    saved("gpu", measured(64, 64, 1.0))
    saved("sim", measured(64, 64, 9.0, device=SIMULATOR))
    cli(f"tune {TINY} {TWO_CONFIGS}")
    for line in "registry show sim.json", "registry shrink sim.json --kernels 1", "analysis", "history 1":
        assert "us (sim)" in cli(line).out, line
    assert "Old us  New us (sim)" in cli("compare gpu.json sim.json").out
    assert "finalist" in cli("history 1").out
    assert "times" not in cli(f"run {TINY} --config compute").out
