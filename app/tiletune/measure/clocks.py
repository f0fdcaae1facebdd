"""A card's clocks and what holds them down, from NVIDIA's management library."""

import ctypes
from collections.abc import Callable

from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Clocks

_SM_CLOCK, _MEMORY_CLOCK = 1, 2
# The bits of nvmlClocksEventReasons that slow a busy card against its owner's wish.
_REASONS = {0x4: "power cap", 0x8: "hardware slowdown", 0x20 | 0x40: "temperature", 0x80: "power brake"}


def clock_reader(device: DeviceInfo) -> Callable[[], Clocks | None]:
    """A function that gives the clocks now, or None where the driver does not tell."""
    if not device.id.startswith("cuda:"):
        return lambda: None
    handle, bus = ctypes.c_void_p(), ctypes.create_string_buffer(32)
    try:
        cuda, nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
        # The two libraries number the cards differently.
        failed = (
            cuda.cuDeviceGetPCIBusId(bus, len(bus), int(device.id.removeprefix("cuda:")))
            or nvml.nvmlInit_v2()
            or nvml.nvmlDeviceGetHandleByPciBusId_v2(bus, ctypes.byref(handle))
        )
        get_reasons = getattr(nvml, "nvmlDeviceGetCurrentClocksEventReasons", None)
        get_reasons = get_reasons or nvml.nvmlDeviceGetCurrentClocksThrottleReasons
    except (OSError, AttributeError):
        return lambda: None

    def read() -> Clocks | None:
        core, memory, reasons = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_ulonglong()
        if failed or nvml.nvmlDeviceGetClockInfo(handle, _SM_CLOCK, ctypes.byref(core)):
            return None
        nvml.nvmlDeviceGetClockInfo(handle, _MEMORY_CLOCK, ctypes.byref(memory))
        get_reasons(handle, ctypes.byref(reasons))
        return Clocks(core.value, memory.value, tuple(name for bits, name in _REASONS.items() if reasons.value & bits))

    return read
