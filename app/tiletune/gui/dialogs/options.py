"""How to verify, time and search."""

from msgspec.structs import replace
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from tiletune.gui.dialogs.prompts import Dialog
from tiletune.gui.state.setup import EXHAUSTIVE
from tiletune.gui.state.workbench import Workbench
from tiletune.gui.widgets.controls import Choice, label, tip
from tiletune.model.values import Field


class OptionalNumber(QLineEdit):
    """Empty means the default, which its placeholder names."""

    def __init__(self, name: str, value: float | None, default: str, least: float = 0) -> None:
        super().__init__("" if value is None else repr(value))
        self.setPlaceholderText(default)
        self.setAccessibleName(name)
        self._field = Field(0.0, "", minimum=least, maximum=10**6)
        self._field.name = name

    def value(self) -> float | None:
        return self._field.parse(self.text()) if self.text().strip() else None


def ask_options(parent: QWidget, bench: Workbench) -> None:
    setup, method = bench.setup, bench.setup.method
    rtol = OptionalNumber("rtol", method.rtol, "the operator's, by dtype")
    atol = OptionalNumber("atol", method.atol, "the operator's, by dtype")
    timeout = OptionalNumber("The time-out", method.timeout_s, "suited to the problem", 0.01)
    seconds = OptionalNumber("The time limit", setup.seconds, "no limit", 0.01)
    warm = QCheckBox("Time with a warm cache")
    warm.setChecked(method.cache == "warm")
    fresh = QCheckBox("Measure anew, reusing no stored result")
    fresh.setChecked(setup.fresh)
    seed = QSpinBox(maximum=2**31 - 1, value=setup.seed)
    # The toolbar offers the exhaustive strategy, as the budget All.
    strategies = {name: each for name, each in bench.catalog.strategies.items() if name != EXHAUSTIVE}
    strategy = Choice("Strategy")
    strategy.present([("", "default"), *((name, name) for name in strategies)], setup.strategy or "")
    strategy.setToolTip(tip("\n".join(f"{name}: {each.help}" for name, each in strategies.items())))

    form = QFormLayout()
    form.addRow(label("VERIFYING AND TIMING", "group"))
    form.addRow("Relative tolerance", rtol)
    form.addRow("Absolute tolerance", atol)
    form.addRow("Time-out, seconds", timeout)
    form.addRow("", warm)
    form.addRow(label("TUNING", "group"))
    form.addRow("Strategy", strategy)
    form.addRow("Seconds for each problem", seconds)
    form.addRow("Seed", seed)
    form.addRow("", fresh)

    def apply() -> None:
        cache = "warm" if warm.isChecked() else "cold"
        bench.edit(
            "change of options",
            method=replace(method, rtol=rtol.value(), atol=atol.value(), timeout_s=timeout.value(), cache=cache),
            strategy=strategy.key or None,
            seconds=seconds.value(),
            seed=seed.value(),
            fresh=fresh.isChecked(),
        )

    Dialog(parent, "Options").lay_out(form, commands={"Apply": apply})
