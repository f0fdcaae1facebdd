"""Measurements with chosen times, of real GEMM configs."""

from msgspec.structs import replace

from tiletune.architectures import find_arch
from tiletune.model import rules
from tiletune.model.hardware import DeviceInfo, GpuSpec
from tiletune.model.measurement import Measurement, Method, Provenance, Timing
from tiletune.model.values import Values
from tiletune_gemm.operator import Gemm

GEMM = Gemm()
GPU = DeviceInfo("hip:0", "Test card", "gfx942", False, driver="HIP 7.0", spec=GpuSpec("Test", 100.0, 10.0, 1000.0))
SIMULATOR = DeviceInfo("sim:gfx942", "Simulated gfx942", "gfx942", True)


def square(size, **keys):
    return GEMM.problem_type.parse({"m": size, "n": size, "k": size, **keys})


def measured(size, tile, time_us, *, spread_us=0.0, device=GPU, levers=None, keys=None, **fields):
    """A square problem on square tiles. `time_us` may be a status instead."""
    problem = square(size, **keys or {})
    given = {"tile_m": tile, "tile_n": tile, **(levers or {})}
    failed = isinstance(time_us, str)
    measurement = Measurement(
        operator="gemm",
        problem=Values(problem),
        signature=Values(problem.signature()),
        config=Values(rules.complete(GEMM, find_arch(device.arch), problem, given)),
        provenance=Provenance(device=device, compiler="clang 21", source_digest="0123456789abcdef", tiletune="0.1.0"),
        method=Method(),
        work=GEMM.work(problem),
        status=time_us if failed else "ok",
        timing=None if failed else Timing(time_us=time_us, spread_us=spread_us, samples_us=(time_us,)),
    )
    return replace(measurement, **fields)


def routed_tiles(registry):
    tiles = {entry.kernel.id: entry.config["tile_m"] for entry in registry.kernels}
    return {route.problem["m"]: tiles[route.kernel] for route in registry.routes}
