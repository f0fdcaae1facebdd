"""The root of the window's state: the plugins, the devices and the work in hand."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from tiletune.architectures import find_arch
from tiletune.device.discovery import Survey
from tiletune.errors import InputError
from tiletune.gui.state.devices import host_of, look_for
from tiletune.gui.state.levers import Axes, single
from tiletune.gui.state.settings import Settings, SettingsFiles
from tiletune.gui.state.setup import EDITOR_SPACE, Draft, Edits, Setup
from tiletune.gui.state.signal import Signal
from tiletune.gui.state.tasks import Tasks
from tiletune.model.hardware import Arch, DeviceInfo
from tiletune.model.operator import AnyOperator
from tiletune.model.registry import Registry
from tiletune.model.rules import as_stored
from tiletune.model.study import Demand, Workload
from tiletune.model.values import Problem, Values
from tiletune.plugins import Catalog

log = logging.getLogger("tiletune.gui")


class Workbench:
    """Nothing that needs an operator or a device may be asked for until it is `ready`."""

    def __init__(self, load_catalog: Callable[[], Catalog] = Catalog.load) -> None:
        self.changed: Signal[[]] = Signal()
        self.failed: Signal[[Exception]] = Signal()
        # A sentence worth reading, with any details; and one that only confirms what was asked for.
        self.noticed: Signal[[str, str]] = Signal()
        self.confirmed: Signal[[str]] = Signal()
        # The name of a panel where something has just happened.
        self.spotlit: Signal[[str]] = Signal()
        self.tasks = Tasks(self.failed.emit)
        self.files = SettingsFiles()
        self.restored: Settings = self.files.load(lambda text: self.tasks.post(lambda: self.notice(text)))
        self.edits = Edits(self.restored.setup)
        self.known_devices: list[DeviceInfo] = []
        self.selected_problem = 0
        self.selected_registry = ""
        self.load_catalog = load_catalog
        # A GPU's driver takes a while to wake, and can do so while the plugins load and the window is built.
        self.find_devices()
        self.catalog = load_catalog()
        self._report_plugins()

    @property
    def setup(self) -> Setup:
        return self.edits.setup

    @property
    def ready(self) -> bool:
        return bool(self.known_devices and self.catalog.operators)

    @property
    def operator(self) -> AnyOperator:
        operators = self.catalog.operators
        if not operators:
            raise InputError("No plugin brings an operator. Tools > Plugins shows why.")
        return operators.get(self.setup.operator) or next(iter(operators.values()))

    @property
    def devices(self) -> list[DeviceInfo]:
        if not self.known_devices:
            raise InputError("No device has been found yet.")
        known = {device.id: device for device in self.known_devices}
        return [known[name] for name in self.setup.devices if name in known] or self.known_devices[:1]

    @property
    def simulated(self) -> bool:
        return any(device.simulated for device in self.devices)

    @property
    def arch(self) -> Arch:
        return find_arch(self.devices[0].arch).on(self.devices[0])

    @property
    def draft(self) -> Draft:
        """The operator's draft, less whatever its plugin no longer has."""
        operator = self.operator
        draft = self.setup.drafts.get(operator.name, Draft())
        levers = operator.config_type.fields
        if draft.workload and not operator.problem_type.describes(draft.workload[0].problem):
            draft = replace(draft, workload=None)
        axes = {
            name: tuple(v for v in values if not levers[name].refusal(v))
            for name, values in draft.axes.items()
            if name in levers
        }
        return replace(draft, axes={name: values for name, values in axes.items() if values})

    @property
    def workload(self) -> Workload:
        if (workload := self.draft.workload) is not None:
            return workload
        suites = self.operator.suites()
        suite = suites["quick"] if self.simulated and "quick" in suites else next(iter(suites.values()), ())
        return tuple(map(Demand, suite))

    @property
    def problem(self) -> Problem:
        """The problem that the kernel editor judges its config by."""
        kind: type[Problem] = self.operator.problem_type
        workload = self.workload
        return kind(workload[min(self.selected_problem, len(workload) - 1)].problem) if workload else kind.parse()

    @property
    def registry(self) -> Registry | None:
        """The selected registry."""
        held = self.setup.registries
        return next((each for each in held if each.name == self.selected_registry), held[-1] if held else None)

    def notice(self, text: str, details: Sequence[str] = ()) -> None:
        log.info("%s", "\n".join([text, *details]))
        self.noticed.emit(text, "\n".join(details))

    def edit(self, name: str, *, draft: dict[str, Any] | None = None, **changes: Any) -> None:
        """One step that can be undone. `draft` holds changes to the draft of the operator that it leaves chosen."""
        setup = replace(self.setup, **changes)
        if draft:
            operator = changes.get("operator", self.operator.name)
            drafts = setup.drafts | {operator: replace(setup.drafts.get(operator, Draft()), **draft)}
            setup = replace(setup, drafts=drafts)
        self.edits.make(name, setup)
        self.changed.emit()

    def undo(self) -> None:
        self.edits.undo()
        self.changed.emit()

    def redo(self) -> None:
        self.edits.redo()
        self.changed.emit()

    def select_problem(self, position: int) -> None:
        if position != self.selected_problem:
            self.selected_problem = position
            self.changed.emit()

    def select_registry(self, name: str) -> None:
        self.selected_registry = name
        self.changed.emit()
        self.spotlit.emit("Registries")

    def set_axes(self, axes: Axes) -> None:
        """Run then measures the editor's kernel, and Tune searches its values while some lever has several."""
        draft = self.draft
        several = any(len(values) > 1 for values in axes.values())
        space = EDITOR_SPACE if several else "default" if draft.space == EDITOR_SPACE else draft.space
        source = "both" if draft.source == "both" else "editor"
        self.edit("change of kernel", draft={"axes": dict(axes), "space": space, "source": source})

    def load_config(self, operator: str, config: Values) -> None:
        config = as_stored(self.catalog.operator(operator), config)
        space = self.setup.drafts.get(operator, Draft()).space
        draft = {"axes": single(config), "source": "editor", "space": "default" if space == EDITOR_SPACE else space}
        self.edit("loading of a config", operator=operator, draft=draft)
        self.spotlit.emit("Kernel")

    def find_devices(self) -> None:
        self.tasks.submit(partial(look_for, self.setup.devices), self._found, key="devices")

    def _found(self, found: Survey) -> None:
        self.known_devices = list(found.devices)
        if gone := [name for name in self.setup.devices if all(name != each.id for each in self.known_devices)]:
            self.notice(f"{', '.join(gone)} was not found, so {self.devices[0].name} is chosen.", found.problems)
        elif found.problems:
            self.notice(found.problems[0], found.problems[1:])
        self.changed.emit()

    def add_devices(self, devices: Sequence[DeviceInfo]) -> None:
        self.known_devices = list({device.id: device for device in (*self.known_devices, *devices)}.values())
        self.changed.emit()

    def drop_host(self, host: str) -> None:
        self.known_devices = [device for device in self.known_devices if host_of(device.id) != host]
        self.edit("choice of device", devices=tuple(each for each in self.setup.devices if host_of(each) != host))

    def reload_plugins(self) -> None:
        self.catalog = self.load_catalog()
        self._report_plugins()
        self.changed.emit()

    def _report_plugins(self) -> None:
        if faults := self.catalog.faults:
            text = f"The plugin {faults[0].name} failed to load, and the rest work. {faults[0].error}"
            self.tasks.post(lambda: self.notice(text, [f"{f.name}: {f.details or f.error}" for f in faults]))
