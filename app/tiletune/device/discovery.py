"""Which devices there are, and opening one by its id."""

from msgspec import Struct

from tiletune.architectures import PRIMARY_AMD
from tiletune.device import cuda, simulator
from tiletune.device.base import Device
from tiletune.errors import DeviceError, InputError
from tiletune.model.hardware import DeviceInfo

DEFAULT_SIMULATOR = "gfx942"


class Survey(Struct, frozen=True):
    """`devices` are best first. `problems` say why a GPU that is present cannot be used, and what to do."""

    devices: tuple[DeviceInfo, ...]
    problems: tuple[str, ...] = ()


def _gpus() -> list[DeviceInfo]:
    try:
        return cuda.devices()
    except DeviceError:
        return []


def survey() -> Survey:
    archs = sorted(PRIMARY_AMD, key=lambda arch: arch != DEFAULT_SIMULATOR)
    return Survey((*sorted(_gpus(), key=lambda gpu: gpu.integrated), *map(simulator.describe, archs)))


def find_device(device_id: str | None) -> DeviceInfo:
    """The device with this id, or with None the best one found."""
    if device_id is not None and device_id.startswith("sim:"):
        return simulator.describe(device_id.removeprefix("sim:"))
    found = survey().devices
    for device in found:
        if device_id in (None, device.id):
            return device
    raise InputError(f"There is no device {device_id!r}. Found: {', '.join(device.id for device in found)}.")


def open_device(info: DeviceInfo) -> Device:
    if info.simulated:
        return simulator.Simulator(info)
    return cuda.CudaGpu(int(info.id.partition(":")[2]))
