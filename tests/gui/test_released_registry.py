"""The window on a registry of release 0.1, whose kernels lack the levers added since."""

from pathlib import Path

import pytest

from tiletune import load_registry
from tiletune.gui.state import plans, registries
from tiletune.model.rules import as_stored
from tiletune.registry.merging import without_kernels

pytestmark = pytest.mark.filterwarnings("ignore:.*Its gram kernels cannot run")


@pytest.fixture
def stored(ui):
    """Opens it, and gives its one config with those levers."""
    whole = load_registry(Path(__file__).parents[1] / "compatibility/release_0_1/registry.json")
    registries.add(ui.bench, without_kernels(whole, [e.kernel.id for e in whole.kernels if e.operator != "gemm"]))
    ui.show("Registries")
    ui.settle()
    return as_stored(ui.bench.operator, ui.bench.registry.kernels[0].config)


def test_it_is_exported_for_another_architecture(ui, stored):
    [entry] = registries.retargeted(ui.bench, ui.bench.registry, "gfx950").kernels
    assert (entry.arch, entry.unusable) == ("gfx950", "")


def test_the_editor_gets_the_kernel_that_was_measured(ui, stored):
    ui.bench.load_config("gemm", ui.bench.registry.kernels[0].config)
    assert [each.config for each in plans.editor_configs(ui.bench)] == [stored]


def test_measuring_it_again_keeps_the_results(ui, stored):
    [then] = ui.bench.registry.measurements
    ui.pick(ui.window.registries.more, "Shrink…")
    ui.settle()
    ui.answer("Measure every kernel")
    ui.settle()
    ui.answer("Cancel")
    [now] = ui.bench.registry.measurements
    assert now.config == stored and now.measured_at > then.measured_at
