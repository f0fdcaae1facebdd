"""A card's clocks and what holds them down: from NVIDIA's management library, or the amdgpu driver's files."""

import ctypes
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from tiletune.device import hip
from tiletune.errors import DeviceError
from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Clocks

ClockReader = Callable[[], Clocks | None]

_SM_CLOCK, _MEMORY_CLOCK = 1, 2
# The bits of nvmlClocksEventReasons that slow a busy card against its owner's wish.
_NVIDIA_REASONS = {0x4: "power cap", 0x8: "hardware slowdown", 0x20 | 0x40: "temperature", 0x80: "power brake"}

PCI_DEVICES = Path("/sys/bus/pci/devices")
# Of gpu_metrics_v1_3: its size, its two version numbers, and indep_throttle_status.
_METRICS = struct.Struct("<HBB108xQ")
# RDNA3 and RDNA4 set the hot spot's bit even when idle and cool.
_HOT_SPOT = 1 << 36
_AMD_REASONS = {0xFFFF: "power cap", 0xFFFF << 16: "current limit", 0xFFFF << 32 & ~_HOT_SPOT: "temperature"}


def clock_reader(device: DeviceInfo) -> ClockReader:
    """A function that gives the clocks now, or None where the driver does not tell."""
    runtime, _, ordinal = device.id.partition(":")
    if runtime == "cuda":
        return _nvidia_reader(int(ordinal))
    if runtime == "hip":
        with suppress(DeviceError):
            return partial(amd_clocks, PCI_DEVICES / hip.bus_address(int(ordinal)))
    return lambda: None


def _named(bits: int, reasons: Mapping[int, str]) -> tuple[str, ...]:
    return tuple(name for mask, name in reasons.items() if bits & mask)


def _sensor_mhz(card: Path, sensor: str) -> int:
    for file in card.glob(f"hwmon/hwmon*/{sensor}_input"):
        with suppress(OSError, ValueError):
            return round(int(file.read_text()) / 1e6)
    return 0


def _amd_throttling(card: Path) -> tuple[str, ...]:
    """Other versions of the table have no bits that mean the same on every card."""
    with suppress(OSError, struct.error):
        size, major, minor, bits = _METRICS.unpack_from((card / "gpu_metrics").read_bytes())
        # The driver leaves ones in a field that it does not fill.
        if (size, major, minor) == (_METRICS.size, 1, 3) and bits != 2**64 - 1:
            return _named(bits, _AMD_REASONS)
    return ()


def amd_clocks(card: Path) -> Clocks | None:
    """`card` is its folder in sysfs. An integrated one has no memory clock, which is then 0."""
    core = _sensor_mhz(card, "freq1")
    return Clocks(core, _sensor_mhz(card, "freq2"), _amd_throttling(card)) if core else None


def _nvidia_reader(ordinal: int) -> ClockReader:
    handle, bus = ctypes.c_void_p(), ctypes.create_string_buffer(32)
    try:
        cuda, nvml = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libnvidia-ml.so.1")
        # The two libraries number the cards differently.
        failed = (
            cuda.cuDeviceGetPCIBusId(bus, len(bus), ordinal)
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
        return Clocks(core.value, memory.value, _named(reasons.value, _NVIDIA_REASONS))

    return read
