import subprocess

from msgspec.structs import replace

from tests import gpu_report
from tiletune.device.discovery import Survey
from tiletune.device.simulator import describe

SIMULATOR = describe("gfx942")


def test_with_no_gpu_it_says_why_and_fails(monkeypatch, capsys):
    monkeypatch.setattr(gpu_report, "survey", lambda: Survey((SIMULATOR,), ("No permission on /dev/kfd.",)))
    assert gpu_report.main() == 1
    assert "No permission on /dev/kfd." in capsys.readouterr().out


def test_reports_the_card_a_failed_test_and_each_result(monkeypatch, tmp_path):
    run = gpu_report.python

    def small(module, *arguments):
        if module == "pytest":
            return subprocess.CompletedProcess([], 1, "1 failed, 9 passed", "")
        return run(module, "run", "gemm", "--problem", "m=9,n=8,k=8", "--device", SIMULATOR.id, "--json")

    monkeypatch.setattr(gpu_report, "survey", lambda: Survey((replace(SIMULATOR, simulated=False),)))
    monkeypatch.setattr(gpu_report, "python", small)
    monkeypatch.setattr(gpu_report, "SUITES", {"gemm": "squares"})
    monkeypatch.setattr(gpu_report, "CHECKOUT", tmp_path)
    assert gpu_report.main() == 1
    report = (tmp_path / "gpu-report.md").read_text()
    assert all(part in report for part in ("Simulated gfx942", "1 failed, 9 passed", "m=9", "| ok |"))
