import json
import os
import shutil
import threading

import pytest
from msgspec.structs import replace

from tests.remote import loopback
from tests.tuning import commands
from tiletune import cli
from tiletune.errors import DeviceError, InputError, StoppedError
from tiletune.model.measurement import Measurement
from tiletune.model.study import Demand, Notice, Run, Study, slot
from tiletune.model.values import Values
from tiletune.plugins import Catalog
from tiletune.remote import bench, ssh
from tiletune.remote.bench import survey_host
from tiletune.remote.hosts import remember_host, remembered_hosts
from tiletune.tuning.engine import run_study
from tiletune.tuning.store import Store

pytestmark = pytest.mark.skipif(bool(loopback.why_no_sshd()), reason=str(loopback.why_no_sshd()))


@pytest.fixture
def far_home(tmp_path, session_cache):
    folder = tmp_path / "far"
    commands.install_faulty(folder)
    (folder / "cache").symlink_to(session_cache)
    return folder


@pytest.fixture
def server(tmp_path, monkeypatch, home, far_home):
    commands.install_faulty(home)
    server = loopback.Server(tmp_path)
    monkeypatch.setenv("PATH", f"{server.bin}{os.pathsep}{os.environ['PATH']}")
    remember_host(server.address, f"echo Message of the day; printf 'no newline'; {loopback.worker_command(far_home)}")
    server.device = f"{server.address}/sim:gfx942"
    yield server
    server.close()


def carry_out(study, at=None, action=None, stop=None):
    """`action` is taken at measurement number `at`. Gives what was stored, and the notices."""
    notices, seen = [], []

    def on_event(event):
        notices.extend([event.text] if isinstance(event, Notice) else [])
        if isinstance(event, Measurement):
            seen.append(event)
            if len(seen) == at:
                action()

    with Store() as store:
        return store.measurements(run_study(study, Catalog.load(), store, on_event, stop).study_id), notices


def remote_processes(server):
    found = set().union(*(commands.descendants(process.pid) for process in server.processes))
    assert found
    return found


def test_adding_a_host_lists_its_devices_and_remembers_it(server, far_home, capsys):
    command = loopback.worker_command(far_home)
    assert cli.main(["remote", "add", server.address, "--command", command, "--json"]) == 0
    assert server.device in [device["id"] for device in json.loads(capsys.readouterr().out)["devices"]]
    assert [host.command for host in remembered_hosts()] == [command]
    assert cli.main(["registry", "show", "h100-gemm", "--device", server.device]) == 0
    assert "not on Simulated gfx942" in capsys.readouterr().out


def test_gemm_runs_there_from_the_same_sources_as_here(server):
    problem = Values(Catalog.load().operator("gemm").problem_type.parse("m=40,n=48,k=64"))
    study = Study(operator="gemm", workload=(Demand(problem),), plan=Run())
    [[there], notices], [[here], _] = (carry_out(replace(study, devices=(d,))) for d in (server.device, "sim:gfx942"))
    assert (there.status, there.device.id, notices) == ("ok", server.device, [])
    assert there.provenance.source_digest == here.provenance.source_digest


def test_an_edit_here_takes_effect_there_and_makes_results_stale(server, home):
    study, plugin = commands.faulty_study(devices=(server.device,)), home / "data" / "plugins" / "faulty"
    assert [{(m.status, m.reused) for m in carry_out(study)[0]} for _ in range(2)] == [{("ok", False)}, {("ok", True)}]
    (plugin / "added.h").write_text("#error edited on the laptop\n")
    for name, line in ("faulty.hip", '#include "added.h"'), ("__init__.py", "# an edit"):
        with (plugin / name).open("a") as file:
            file.write(f"{line}\n")
    measurements, [notice] = carry_out(study)
    assert all(m.status == "build_failed" and "edited on the laptop" in m.message for m in measurements)
    assert f". {plugin.resolve()}/added.h:1" in measurements[0].message
    assert "Python of the faulty_gemm plugin" in notice


@pytest.mark.parametrize("how", ["cut", "frozen"])
def test_a_dropped_link_is_mended_and_the_study_goes_on(server, monkeypatch, how):
    before = set()

    def drop():
        before.update(remote_processes(server))
        if how == "cut":
            server.cut()
        else:
            server.frozen = True
            monkeypatch.setattr(ssh, "SILENCE_S", 0.3)

    def mend(self, reconnect=bench.RemoteBench.reconnect):
        monkeypatch.setattr(ssh, "SILENCE_S", 30)
        server.cut()
        server.frozen = False
        reconnect(self)

    monkeypatch.setattr(bench.RemoteBench, "reconnect", mend)
    stored, notices = carry_out(commands.faulty_study(200, devices=(server.device,)), 5, drop)
    assert len(stored) == len(set(map(slot, stored))) == 200
    assert {m.status for m in stored} == {"ok"} and any(m.final for m in stored)
    assert ["dropped" in notices[0], "is back" in notices[1]] == [True, True]
    commands.wait_until_gone(before)


def refuse_and_cut(server):
    server.refusing = True
    server.cut()


def test_a_link_that_stays_down_is_an_error_and_the_same_study_resumes(server, monkeypatch):
    monkeypatch.setattr(bench, "_RECONNECT_PAUSES_S", (0, 0.01))
    study = commands.faulty_study(200, devices=(server.device,))
    with pytest.raises(DeviceError, match=r"dropped.*Could not connect.*is kept"):
        carry_out(study, 10, lambda: refuse_and_cut(server))
    server.refusing = False
    stored, _ = carry_out(study)
    assert len(stored) == 200 and 8 <= sum(m.reused for m in stored) < 200


def test_a_local_device_takes_over_from_a_remote_one(server):
    study = commands.faulty_study(400, devices=(server.device, "sim:gfx942"))
    cut = []

    def on_event(event):
        if isinstance(event, Measurement) and event.device.id == server.device and not cut:
            cut.append(refuse_and_cut(server))

    with Store() as store:
        stored = store.measurements(run_study(study, Catalog.load(), store, on_event).study_id)
    assert len(stored) == len(set(map(slot, stored))) == 400
    assert {m.device.id for m in stored if m.final} == {"sim:gfx942"}


def test_stopping_during_a_hang_leaves_no_process_at_either_end(server, tmp_path):
    # Only two jobs are sent before the first result, so the hang cannot overtake them all.
    space = "fault=none/zeros/one_element/hangs"
    with commands.start_tune(tmp_path, server.device, space, "--timeout", "600") as tune:
        commands.wait_for_stored(1)
        family = commands.descendants(tune.pid) | remote_processes(server)
        tune.terminate()
        tune.communicate(timeout=30)
    commands.wait_until_gone(family)


def test_stop_ends_the_wait_for_a_worker(server):
    stop = threading.Event()
    threading.Timer(0.3, stop.set).start()
    remember_host(server.address, "cat >/dev/null")
    with pytest.raises(StoppedError):
        carry_out(commands.faulty_study(devices=(server.device,)), stop=stop)


def test_an_unknown_or_changed_host_key(server):
    known = server.folder / "known_hosts"
    known.write_text("")
    with pytest.raises(DeviceError, match=r"host key of .* is unknown"):
        survey_host(server.address)
    known.write_text(f"[{loopback.LOOPBACK}]:{server.port} {loopback.new_key(server.folder / 'other_key')}")
    with pytest.raises(DeviceError, match=r"host key of .* has changed"):
        survey_host(server.address)


def test_a_refused_login(server):
    (server.folder / "authorized_keys").write_text("")
    with pytest.raises(DeviceError, match="refused the login"):
        survey_host(server.address)


@pytest.mark.parametrize(
    "command, message",
    [
        ("no-such-tiletune worker", "Tiletune was not found"),
        ("echo tiletune-worker-ready 0.0.1; cat >/dev/null", "has Tiletune version 0.0.1"),
        ("echo out of quota >&2; exit 3", "exited with 3. out of quota"),
    ],
)
def test_a_command_that_starts_no_fitting_worker(server, command, message):
    with pytest.raises(DeviceError, match=message):
        survey_host(server.address, command)


def test_a_missing_device_or_plugin(server, far_home):
    with pytest.raises(InputError, match=r"On ssh://.*gfx1"):
        carry_out(commands.faulty_study(devices=(f"{server.address}/sim:gfx1",)))
    shutil.rmtree(far_home / "data")
    with pytest.raises(DeviceError, match="plugin for faulty_gemm is missing"):
        carry_out(commands.faulty_study(devices=(server.device,)))
