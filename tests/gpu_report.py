"""Runs the GPU tests and a short benchmark on this machine's best GPU, and prints a report fit to paste into an issue.

    make gpu-report

The report is also saved as gpu-report.md. The exit status is 0 if everything passed.
"""

import json
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from tiletune.build.targets import toolchain_for_device
from tiletune.device.discovery import survey
from tiletune.model.hardware import DeviceInfo, size_text
from tiletune.model.values import Values

CHECKOUT = Path(__file__).resolve().parents[1]
SUITES = {"gemm": "squares", "fmha": "small"}
LOG_LINES = 60


def python(*arguments: str) -> subprocess.CompletedProcess[str]:
    print(f"Running {' '.join(arguments)}", file=sys.stderr)
    return subprocess.run([sys.executable, "-m", *arguments], cwd=CHECKOUT, capture_output=True, text=True)


def quoted(log: str) -> list[str]:
    return ["```", *log.strip().splitlines()[-LOG_LINES:], "```"]


def machine(gpu: DeviceInfo) -> list[str]:
    return [
        f"- {gpu.id}: {gpu.name}, {gpu.arch}, {gpu.compute_units} units, {size_text(gpu.memory_bytes)}",
        f"- {gpu.driver}; {toolchain_for_device(gpu).identity}",
        f"- Tiletune {version('tiletune')}, Python {platform.python_version()}, {platform.platform()}",
        *(f"- {note}" for note in gpu.notes),
    ]


def benchmark(run: subprocess.CompletedProcess[str]) -> list[str]:
    try:
        results = json.loads(run.stdout)["results"]
    except (ValueError, KeyError):
        return quoted(run.stdout + run.stderr)
    rows = ["| Problem | Status | us | TFLOPS |", "|---|---|---|---|"]
    for result in results:
        figures = " | ".join(f"{result[key]:.1f}" if result[key] else "" for key in ("time_us", "tflops"))
        status = " ".join(f"{result['status']} {result['message'] or ''}".replace("|", "/").split())
        rows.append(f"| {Values(result['problem'])} | {status} | {figures} |")
    return rows


def main() -> int:
    found = survey()
    gpu = found.devices[0]
    if gpu.simulated:
        print("No usable GPU was found, so there is nothing to report.", *found.problems, sep="\n")
        return 1
    runs = [python("pytest", "-m", "gpu", "-q", "--tb=line", "-rfEs", *sys.argv[1:])]
    lines = ["# Tiletune GPU report", "", *machine(gpu), *(f"- {problem}" for problem in found.problems)]
    lines += ["", "## Tests", "", *quoted(runs[0].stdout + runs[0].stderr)]
    for operator, suite in SUITES.items():
        runs.append(python("tiletune", "run", operator, "--shapes", suite, "--device", gpu.id, "--json"))
        lines += ["", f"## {operator}, {suite}, default config", "", *benchmark(runs[-1])]
    report = "\n".join(lines) + "\n"
    print(report)
    (CHECKOUT / "gpu-report.md").write_text(report, encoding="utf-8")
    return int(any(run.returncode for run in runs))


if __name__ == "__main__":
    sys.exit(main())
