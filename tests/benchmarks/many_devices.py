"""How busy one coordinator keeps many devices.

    python tests/benchmarks/many_devices.py [--devices 64] [--strategy exhaustive]

The devices are stand-ins that sleep for each measurement, as threads of this process. The engine, the strategy and
the store are the real ones. The last line is the share of the whole study for which the devices were measuring.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.tuning.scripted import ScriptedBench, conduct, toy_study
from tiletune.model.space import Grid, Space
from tiletune.model.study import Tune
from tiletune.tuning.store import Store


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--devices", type=int, default=64)
    parser.add_argument("--problems", type=int, default=128)
    parser.add_argument("--measurement-ms", type=float, default=10)
    parser.add_argument("--strategy", default="exhaustive")
    options = parser.parse_args()
    benches = [ScriptedBench(id=f"gpu:{n}", seconds=options.measurement_ms / 1000) for n in range(options.devices)]
    plan = Tune(space=Space.of(Grid.of(x=range(1, 21), y=range(1, 21))), strategy=options.strategy)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder) / "store.sqlite") as store:
        start, cpu_start = time.perf_counter(), time.process_time()
        conduct(toy_study(plan, range(1, options.problems + 1)), store, *benches, cores=8)
        seconds, cpu_s = time.perf_counter() - start, time.process_time() - cpu_start
        stored = store.studies()[0].count
    print(f"{stored:,} measurements stored in {seconds:.1f} s, at {cpu_s / stored * 1e6:.0f} us of CPU each")
    print(f"load average {os.getloadavg()[0]:.1f}")
    print(f"{sum(bench.busy_s for bench in benches) / len(benches) / seconds:.3f}")


if __name__ == "__main__":
    main()
