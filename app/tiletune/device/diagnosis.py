"""Why a GPU that is in the machine cannot be used, and what to do about it."""

import os
from contextlib import suppress
from pathlib import Path

from tiletune.device.driver import DriverError
from tiletune.errors import DeviceError

ROOT = Path("/")

_AMD, _NVIDIA = "0x1002", "0x10de"
# PCI classes: display controllers, and processing accelerators such as the MI300.
_GPU_CLASSES = ("0x03", "0x12")
_CUDA_ADVICE = {
    34: "The libcuda.so.1 found is the toolkit's stub. Take its folder out of LD_LIBRARY_PATH.",
    35: "The driver is too old. Update it.",
    802: "The system is not ready. On a machine with NVSwitch, start nvidia-fabricmanager.",
    803: "The driver's library and kernel module differ in version, as after an update. Restart the machine.",
    804: "A CUDA compatibility package hides the driver's own library. Take it out of LD_LIBRARY_PATH.",
}


def _has_card(vendor: str) -> bool:
    for device in ROOT.glob("sys/bus/pci/devices/*"):
        with suppress(OSError):
            found_vendor, kind = ((device / name).read_text().strip() for name in ("vendor", "class"))
            if found_vendor == vendor and kind.startswith(_GPU_CLASSES):
                return True
    return False


def _exists(node: str) -> bool:
    return (ROOT / "dev" / node).exists()


def _may_use(node: Path) -> bool:
    return os.access(node, os.R_OK | os.W_OK)


def _hidden_by(error: DeviceError, *variables: str) -> str | None:
    chosen = [f"{name}={os.environ[name]!r}" for name in variables if name in os.environ]
    if chosen and isinstance(error, DriverError):
        return f"{error} {' with '.join(chosen)} may hide it: unset or correct that."
    return None


def _amd_cause(error: DeviceError) -> str:
    # Under WSL the runtime goes through /dev/dxg instead.
    if not _exists("dxg"):
        if not _exists("kfd"):
            return (
                "/dev/kfd is missing. Load the driver with `sudo modprobe amdgpu`, "
                "or start the container with `--device /dev/kfd --device /dev/dri`."
            )
        renderers = list(ROOT.glob("dev/dri/renderD*"))
        if not renderers:
            return "/dev/dri has no render node. In a container, add `--device /dev/dri`."
        for name, nodes in ("/dev/kfd", [ROOT / "dev/kfd"]), ("/dev/dri/renderD*", renderers):
            if not any(map(_may_use, nodes)):
                return f"You have no permission on {name}. Run `sudo usermod -aG render,video $USER`, and log in again."
    if hidden := _hidden_by(error, "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"):
        return hidden
    if isinstance(error, DriverError):
        return f"{error} Check that `rocminfo` lists the card, and that this release of ROCm supports it."
    return str(error)


def _nvidia_cause(error: DeviceError) -> str:
    if not isinstance(error, DriverError):
        return f"{error} Install it, or start the container with `--gpus all`."
    if advice := _CUDA_ADVICE.get(error.status):
        return advice
    if not (_exists("nvidiactl") or _exists("dxg")):
        return (
            "/dev/nvidiactl is missing. Load the driver with `sudo modprobe nvidia`, "
            "or start the container with `--gpus all`."
        )
    if _exists("nvidiactl") and not _may_use(ROOT / "dev/nvidiactl"):
        return "You have no permission on /dev/nvidiactl. Join the group that owns it, and log in again."
    return _hidden_by(error, "CUDA_VISIBLE_DEVICES") or f"{error} Check that `nvidia-smi` lists the card."


def amd_problem(error: DeviceError) -> str | None:
    """What to tell the user when HIP gave `error`. None if the machine has no AMD GPU anyway."""
    present = _has_card(_AMD) or _exists("kfd")
    return f"An AMD GPU is present but cannot be used. {_amd_cause(error)}" if present else None


def nvidia_problem(error: DeviceError) -> str | None:
    """The same for CUDA."""
    present = _has_card(_NVIDIA) or _exists("nvidiactl")
    return f"An NVIDIA GPU is present but cannot be used. {_nvidia_cause(error)}" if present else None
