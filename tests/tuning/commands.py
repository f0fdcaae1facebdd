"""Running real tunes of the faulty operators, and watching their processes."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from tiletune.model.space import Grid, Space
from tiletune.model.study import Demand, Study, Tune
from tiletune.model.values import Values
from tiletune.tuning.store import Store
from tiletune_gemm.problem import GemmProblem

PROBLEM = "m=5,n=7,k=48"


def install_faulty(home):
    faulty = Path(__file__).parents[1] / "measure" / "faulty"
    return shutil.copytree(faulty, home / "data" / "plugins" / "faulty", ignore=shutil.ignore_patterns("__pycache__"))


def faulty_study(twins=2, problems=(PROBLEM,), **options):
    """An exhaustive tune of right kernels that all share one build."""
    plan = Tune(space=Space.of(Grid.of(fault="none", twin=range(1, twins + 1))), strategy="exhaustive")
    workload = tuple(Demand(Values(GemmProblem.parse(problem))) for problem in problems)
    return Study(operator="faulty_gemm", workload=workload, plan=plan, **options)


def start_tune(folder, device, space, *more):
    command = [sys.executable, "-m", "tiletune", "tune", "faulty_gemm", "--problem", PROBLEM, "--device", device]
    command += ["--space", space, "--strategy", "exhaustive", "--out", folder / "tuned.json", "--json", *more]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def results_of(process, status=0):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == status, errors
    return json.loads(output)["results"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def wait_for_stored(count):
    with Store() as store:
        wait_until(lambda: any(record.count >= count for record in store.studies()[:1]))


def _parents():
    """Each live process's parent."""
    parents = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = path.read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(path.parent.name)] = int(parent)
    return parents


def descendants(pid):
    parents, family = _parents(), [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return set(family[1:])


def wait_until_gone(pids):
    wait_until(lambda: not pids & set(_parents()), 30)
