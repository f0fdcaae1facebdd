import json
import time

import pytest

from tiletune.authoring.scaffold import new_plugin
from tiletune.cli import main
from tiletune.model.study import Demand, Study, Tune
from tiletune.plugins import Catalog, plugin_dir, set_enabled
from tiletune.tuning.engine import run_study
from tiletune.tuning.store import Store

RUN = "run", "silu", "--problem", "n=4096", "--device", "sim:gfx942"


@pytest.fixture
def kernel():
    return new_plugin("silu", plugin_dir(), Catalog.load()) / "tiletune_silu" / "kernel.hip"


def test_a_fork_is_edited_and_diff_shows_what_that_changed(kernel, tmp_path, capsys):
    def printed(*arguments):
        capsys.readouterr()
        assert main(arguments) == 0
        return capsys.readouterr().out

    printed(*RUN)
    printed("plugin", "fork", "silu", str(tmp_path / "mine"))
    copy = tmp_path / "mine" / "tiletune_silu" / "kernel.hip"
    copy.write_text(kernel.read_text().replace("    int64_t first", "    __syncthreads();\n    int64_t first"))
    printed("run", str(tmp_path / "mine"), *RUN[2:])
    copy.unlink()
    lines = printed("diff", "1", "2").splitlines()
    assert "+    __syncthreads();" in lines and "+  s_barrier" in lines
    [row] = json.loads(printed("query", "2", "registers>0", "threads=256", "--json"))["results"]
    assert row["resources"]["occupancy"] > 0

    printed("history", "2", "--name", "barrier", "--note", "Only to see.")
    [found] = json.loads(printed("history", "--search", "see", "--json"))["studies"]
    assert found["name"] == "barrier"
    as_the_window_shows_it = time.strftime("%b %d", time.localtime(found["started_at"]))
    assert "barrier" in printed("history", "--search", as_the_window_shows_it)
    assert main(["plugin", "fork", "silu", str(tmp_path / "mine")]) == 2


def test_a_fork_of_a_built_in_runs_its_own_python_until_it_is_switched_off():
    assert main(["plugin", "fork", "gemm", "mine", "--user"]) == 0
    file = plugin_dir() / "mine" / "tiletune_gemm" / "remedies.py"
    file.write_text('REMEDIES = {"memory": ("mine",)}')
    assert Catalog.load().operator("gemm").remedies == {"memory": ("mine",)}
    file.write_text("oops")
    assert "gemm" not in Catalog.load().operators
    set_enabled("mine", False)
    assert "matrix" in Catalog.load().operator("gemm").remedies


def test_a_study_is_resumed_in_place_unless_its_source_has_changed(kernel):
    catalog = Catalog.load()
    workload = (Demand(catalog.operator("silu").problem_type.parse("n=512")),)
    study = Study(operator="silu", workload=workload, plan=Tune(budget=1), devices=("sim:gfx942",), name="mine")
    with Store() as store:
        first = run_study(study, catalog, store).study_id
        store.finish(first, "stopped")
        assert run_study(study, catalog, store, resume=store.unfinished(study)).study_id == first
        assert [(each.state, each.count) for each in store.studies()] == [("done", 1)]
        kernel.write_text(kernel.read_text() + "// Edited.\n")
        run_study(study, catalog, store, resume=first)
        assert [each.name for each in store.studies()] == ["mine (new source)", "mine"]
