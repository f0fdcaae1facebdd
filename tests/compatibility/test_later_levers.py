"""A kernel that release 0.1 stored lacks the levers added since, and is still the same kernel."""

import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from tiletune import load_registry
from tiletune.cli import main
from tiletune.model.rules import as_stored
from tiletune.registry.exchange import read_space
from tiletune.registry.file import save_registry
from tiletune.registry.merging import registry_from_measurements, without_kernels

pytestmark = pytest.mark.filterwarnings("ignore:.*Its gram kernels cannot run")


@pytest.fixture
def released():
    """Its one kernel is GEMM's."""
    whole = load_registry(Path(__file__).with_name("release_0_1") / "registry.json")
    return without_kernels(whole, [entry.kernel.id for entry in whole.kernels if entry.operator != "gemm"])


@pytest.fixture
def today(released, catalog):
    """Its result, as a run would give it now."""
    [then] = released.measurements
    now = replace(then, config=as_stored(catalog.operator("gemm"), then.config))
    assert now.kernel.id != then.kernel.id
    return now


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a `registry` command on registries saved under their keywords, and gives its JSON."""
    monkeypatch.chdir(tmp_path)

    def run(line, **registries):
        for name, registry in registries.items():
            save_registry(registry, tmp_path / name)
        assert main(["registry", *line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def of(*results):
    return registry_from_measurements("r", (), results)


@pytest.mark.parametrize("found_by", ["release", "today"])
def test_a_merge_does_not_bring_a_wrong_kernel_back(command, released, today, found_by):
    right, wrong = (today, *released.measurements) if found_by == "release" else (*released.measurements, today)
    wrong = replace(wrong, problem=wrong.problem.replace(m=7), status="wrong", timing=None)
    command("merge right wrong --out both", right=of(right), wrong=of(wrong))
    both = load_registry("both")
    assert not both.routes and "wrong result on m=7" in both.kernels[0].unusable


def test_a_merge_holds_it_once_and_changes_its_id_only_then(command, released, today):
    for other, kept in (of(today), today), (released, released.measurements[0]):
        merged = command("merge old other --out both", old=released, other=other)
        assert [kernel["id"] for kernel in merged["kernels"]] == [kept.kernel.id]
        assert [route.kernel for route in load_registry("both").routes] == [kept.kernel.id]


def test_a_diff_finds_no_change(command, released, today):
    changes = command("diff old new", old=released, new=of(today))
    assert (changes["added"], changes["removed"], changes["rerouted"]) == ([], [], [])


def test_shrinking_measures_that_very_kernel_and_keeps_the_result(command, released, today):
    command("shrink old --kernels 1 --measure --device sim:gfx942 --out small", old=released)
    [result] = load_registry("small").measurements
    assert result.config == today.config and result.measured_at > today.measured_at


def test_as_a_space_it_leaves_no_lever_to_todays_defaults(released, today, catalog, tmp_path):
    save_registry(released, tmp_path / "old")
    assert [dict(point) for point in read_space(tmp_path / "old", "gemm", catalog).points()] == [dict(today.config)]
