"""Made-up measurements from a made-up card, for testing how results are shown."""

import itertools
import random

from tiletune.model.hardware import DeviceInfo, GpuSpec
from tiletune.model.measurement import Baseline, Check, Measurement, Method, Provenance, Timing
from tiletune.model.values import Values

CARD = DeviceInfo("cuda:0", "Test card", "gfx942", simulated=False, spec=GpuSpec("Test", 100, 10, 1000))
CHECK = Check(tensor="c", case="random", rtol=1e-3, atol=1e-3, max_abs_error=0.01, max_rel_error=4e-4, worst=0.3)


def timing(time_us):
    return Timing(time_us=time_us, spread_us=time_us / 50, samples_us=(0.99 * time_us, time_us, 1.01 * time_us))


def measured(operator, size, config, time_us, vendor_us=None, **fields):
    problem = operator.problem_type.parse({"m": size, "n": size, "k": size})
    usual = {"status": "ok", "timing": time_us and timing(time_us), "checks": (CHECK,), "measured_at": 1e9}
    return Measurement(
        operator=operator.name,
        problem=Values(problem),
        signature=Values(problem.signature()),
        config=Values({"pipeline": "compv4", "tile_m": 64, "tile_n": 64, "tile_k": 32, "split_k": 1} | config),
        provenance=Provenance(device=CARD),
        method=Method(),
        work=operator.work(problem),
        baseline=vendor_us and Baseline("Vendor", "1", timing(vendor_us)),
        **usual | fields,
    )


def stream(operator, sizes=tuple(range(256, 5376, 256))):
    """An endless tune in which every result has a config of its own, and one in twenty fails."""
    draw, tiles = random.Random(0), (16, 32, 64, 128, 256)
    for number in itertools.count():
        size = sizes[number % len(sizes)]
        config = {"tile_m": draw.choice(tiles), "tile_n": draw.choice(tiles), "block_per_cu": number}
        best_us = 2 * size**3 / 80e6 + 3
        fields = {"measured_at": 1e9 + number / 200}
        if draw.random() < 0.05:
            yield measured(operator, size, config, None, status="wrong", message=f"{number} elements differ.", **fields)
        else:
            yield measured(operator, size, config, best_us * (1 + draw.expovariate(1)), best_us, **fields)
