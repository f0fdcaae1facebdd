"""Which compiler serves which target."""

from tiletune.architectures import find_arch
from tiletune.build.nvrtc import Nvrtc
from tiletune.build.toolchain import Toolchain
from tiletune.model.hardware import Arch, DeviceInfo


def toolchain_for_arch(arch: Arch) -> Toolchain:
    """The compiler of real code for `arch`. It needs no GPU."""
    if arch.vendor == "nvidia":
        return Nvrtc(arch)
    from tiletune.build.amd import AmdClang

    return AmdClang(arch)


def toolchain_for_device(device: DeviceInfo) -> Toolchain:
    """The compiler of code that `device` can load."""
    arch = find_arch(device.arch)
    if device.simulated:
        from tiletune.build.host import HostClang

        return HostClang(arch)
    return Nvrtc(arch, device.runtime_major) if arch.vendor == "nvidia" else toolchain_for_arch(arch)
