from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import tiletune
from tiletune.architectures import find_arch
from tiletune.authoring import assert_conforms
from tiletune.measure.bench import Job
from tiletune.measure.local import LocalBench
from tiletune.model import rules
from tiletune.model.measurement import Method
from tiletune.plugins import Catalog

PLUGIN = Path(__file__).parents[3] / "plugins" / "tiletune_rmsnorm"


@pytest.fixture
def with_rmsnorm(monkeypatch):
    monkeypatch.setenv("TILETUNE_PLUGIN_PATH", str(PLUGIN))
    return Catalog.load()


def test_it_conforms():
    assert_conforms("rmsnorm", PLUGIN, device="sim:gfx942", archs=["gfx942", "gfx1100", "sm_90a"])


def test_it_takes_under_100_lines_of_python_and_only_the_public_api():
    text = (PLUGIN / "src" / "tiletune_rmsnorm" / "__init__.py").read_text()
    assert len(text.splitlines()) < 100
    assert [line for line in text.splitlines() if "import" in line and "tiletune" in line] == [
        "from tiletune import sdk"
    ]


@pytest.mark.usefixtures("with_rmsnorm")
def test_a_program_can_call_it():
    x = np.array([[3, 4, 0, 0], [0, 0, 0, 8]], np.float32)
    y = tiletune.kernel("rmsnorm", device="sim:gfx1100")(x, np.array([1, 2, 3, 4], np.float32), epsilon=0.0)
    np.testing.assert_allclose(y, [[1.2, 3.2, 0, 0], [0, 0, 0, 8]], rtol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "sizes", ["rows=37,hidden=1000,dtype=fp32", "rows=5,hidden=333", "rows=4096,hidden=4096,dtype=bf16"]
)
def test_it_is_right_on_a_gpu_and_is_timed_beside_pytorch(gpu, with_rmsnorm, sizes):
    pytest.importorskip("torch")
    operator = with_rmsnorm.operator("rmsnorm")
    problem = operator.problem_type.parse(sizes)
    givens = {}, {"threads": 32, "block_rows": 4}, {"threads": 1024, "width": 1}
    configs = tuple(rules.complete(operator, find_arch(gpu.arch), problem, given) for given in givens)
    with closing(LocalBench(with_rmsnorm, gpu)) as bench:
        results = bench.measure(Job(operator="rmsnorm", problem=problem, configs=configs, method=Method(baseline=True)))
    assert [result.status for result in results] == ["ok"] * 3, [result.message for result in results]
    assert results[0].baseline is not None, results[0].warnings
    assert results[0].baseline.library == "PyTorch"
