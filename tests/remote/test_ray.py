import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.tuning import commands
from tiletune.errors import DeviceError, InputError, StoppedError
from tiletune.model.measurement import Measurement
from tiletune.model.study import Notice, slot
from tiletune.plugins import Catalog
from tiletune.remote import protocol, ray_cluster
from tiletune.remote.ray_cluster import kept_on_this_machine
from tiletune.tuning.engine import run_study
from tiletune.tuning.store import Store

needs_ray = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed (the extra `ray`)")


@pytest.fixture
def ray_folder(monkeypatch, home):
    """Keeps Ray's files out of the user's folders. The path must be short, since it holds sockets."""
    commands.install_faulty(home)
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder:
        for name in "HOME", "RAY_TMPDIR":
            monkeypatch.setenv(name, folder)
        yield folder


@pytest.fixture
def cluster(ray_folder):
    """A head with no CPU for actors, and two nodes, all on loopback."""
    with kept_on_this_machine():
        from ray.cluster_utils import Cluster

        quick_to_notice = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": quick_to_notice}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            cluster.nodes = [cluster.add_node(num_cpus=1) for _ in range(2)]
            yield cluster
        finally:
            cluster.shutdown()


def kill_a_node(cluster):
    """Its actors too: left alone, they would work on for a while without their raylet."""
    node = cluster.nodes.pop()
    raylet = node.all_processes["raylet"][0].process.pid
    for pid in raylet, *commands.descendants(raylet):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    cluster.remove_node(node, allow_graceful=False)


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return ""


@needs_ray
def test_each_measurement_is_stored_once_when_a_node_is_killed(cluster, capsys):
    assert cluster.address.startswith("127.0.0.1:")
    assert not any("dashboard.py" in command_line(pid) for pid in commands.descendants(os.getpid()))
    problems = [f"m={m},n=7,k=48" for m in (5, 6, 7)]
    study = commands.faulty_study(150, problems, devices=("sim:gfx942",), ray=cluster.address)
    screened, notices = [], []

    def on_event(event):
        notices.extend([event.text] if isinstance(event, Notice) else [])
        if isinstance(event, Measurement) and not event.final:
            screened.append(event)
            if len(screened) == 10:
                kill_a_node(cluster)

    with Store() as store:
        stored = store.measurements(run_study(study, Catalog.load(), store, on_event).study_id)
        assert len(screened) == len(stored) == len(set(map(slot, stored))) == 450
        assert {m.status for m in stored} == {"ok"}
        assert len({(m.problem, m.device.id) for m in stored if m.final}) == 3
        assert "Ray lost" in notices[0]

        # With the last node gone, the study can end only if Ray restarts the actor on a new one.
        def replace_the_node(event):
            if isinstance(event, Measurement) and cluster.nodes:
                kill_a_node(cluster)
                cluster.add_node(num_cpus=1)
            notices.extend([event.text] if isinstance(event, Notice) else [])

        study = commands.faulty_study(300, ["m=8,n=7,k=48"], devices=("sim:gfx942",), ray=cluster.address)
        assert len(run_study(study, Catalog.load(), store, replace_the_node).measurements) == 300
        assert "is back" in notices[-1]

        with pytest.raises(DeviceError, match="no free GPU"):
            run_study(commands.faulty_study(ray=cluster.address), Catalog.load(), store)
    assert capsys.readouterr().out == "", "standard output is for --json"


@needs_ray
def test_ray_local_starts_a_cluster_and_leaves_nothing_of_it(ray_folder, tmp_path):
    with commands.start_tune(
        tmp_path, "sim:gfx942", "fault=none/zeros/hangs", "--timeout", "1", "--ray", "local"
    ) as tune:
        commands.wait_for_stored(1)
        family = commands.descendants(tune.pid)
        assert any("raylet" in command_line(pid) for pid in family)
        assert not any("dashboard.py" in command_line(pid) for pid in family)
        assert sorted(result["status"] for result in commands.results_of(tune)) == ["ok", "timeout", "wrong"]
    commands.wait_until_gone(family)


@needs_ray
@pytest.mark.gpu
def test_an_actor_measures_on_the_gpu_that_ray_gives_it(ray_folder, gpu):
    command = [sys.executable, "-m", "tiletune", "run", "gemm", "--ray", "local", "--json"]
    [result] = json.loads(subprocess.check_output([*command, "--problem", "m=256,n=256,k=256"]))["results"]
    assert result["status"] == "ok"


def test_stop_does_not_wait_for_ray_to_give_up_on_an_address(ray_folder, monkeypatch):
    stop, over = threading.Event(), threading.Event()

    @contextmanager
    def never_connected(address):
        stop.set()
        yield over.wait()

    monkeypatch.setattr(ray_cluster, "_connected", never_connected)
    with Store() as store, pytest.raises(StoppedError):
        run_study(commands.faulty_study(ray="unused"), Catalog.load(), store, stop=stop)
    over.set()


def test_a_restarted_actor_breaks_its_link():
    with pytest.raises(RuntimeError, match="restarted"):
        ray_cluster.Worker().answer(protocol.encode((0, protocol.Files({}))))


def test_ray_chooses_the_gpus(ray_folder):
    with Store() as store, pytest.raises(InputError, match="Ray chooses the GPUs"):
        run_study(commands.faulty_study(devices=("cuda:0",), ray="local"), Catalog.load(), store)
