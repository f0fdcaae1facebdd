"""A workload, the kernels to try and the devices; and what a running study reports."""

from msgspec import Struct

from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Measurement, Method
from tiletune.model.registry import Registry
from tiletune.model.space import Space
from tiletune.model.values import Values


class Demand(Struct, frozen=True):
    """A problem, and how often the workload calls it."""

    problem: Values
    count: int = 1


Workload = tuple[Demand, ...]


class NamedConfig(Struct, frozen=True):
    """Levers left out take the operator's defaults, problem by problem."""

    name: str
    config: Values


class Run(Struct, frozen=True, kw_only=True, tag="run"):
    """Measure each config, and each registry's choice, on every problem. With neither, the default config."""

    configs: tuple[NamedConfig, ...] = ()
    registries: tuple[Registry, ...] = ()


class Tune(Struct, frozen=True, kw_only=True, tag="tune"):
    """Search a space, given whole or by name. None takes the default; `budget` and `seconds` are for each problem."""

    space: Space | str = "default"
    strategy: str | None = None
    budget: int | None = None
    seconds: float | None = None
    seed: int = 0
    fresh: bool = False


class Study(Struct, frozen=True, kw_only=True):
    """With no `devices`, the best one found is used. `ray` is the address of a cluster that hosts them."""

    operator: str
    workload: Workload
    plan: Run | Tune
    devices: tuple[str, ...] = ()
    ray: str = ""
    method: Method = Method()
    name: str = ""


class Started(Struct, frozen=True):
    study_id: int
    devices: tuple[DeviceInfo, ...]


class Progress(Struct, frozen=True):
    done: int
    total: int
    doing: str = ""
    seconds_left: float | None = None


class Notice(Struct, frozen=True):
    """Something that the user should know, though the study goes on."""

    text: str


Event = Started | Progress | Notice | Measurement
Slot = tuple[str, Values, str, Values]


def slot(measurement: Measurement) -> Slot:
    """A later measurement in the same slot replaces the earlier one. Like devices share their slots."""
    return measurement.device.kind, measurement.problem, measurement.series, measurement.config


class Outcome(Struct, frozen=True):
    """One measurement for each kind of device, problem, series and config."""

    study_id: int
    measurements: tuple[Measurement, ...]
    stopped: bool = False
