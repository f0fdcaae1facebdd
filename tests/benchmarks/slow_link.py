"""What a link's delay costs: one GEMM sweep on the simulator over SSH on loopback, with and without 50 ms added.

    python tests/benchmarks/slow_link.py [--configs 64] [--cold]

It needs sshd. Each time includes logging in. The worker's builds are cached beforehand, so that there is nothing
for the delay to hide behind, unless --cold is given. The last line is the median ratio of delayed to prompt.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.remote import loopback
from tiletune.model.study import Demand, Study, Tune
from tiletune.model.values import Values
from tiletune.plugins import Catalog
from tiletune.remote.hosts import remember_host
from tiletune.tuning.engine import run_study
from tiletune.tuning.store import Store


def sweep_seconds(server, options, round_trip_ms):
    far_home = tempfile.mkdtemp(dir=server.folder) if options.cold else server.folder / "far"
    remember_host(server.address, loopback.worker_command(far_home))
    server.delay_s = round_trip_ms / 2000
    catalog = Catalog.load()
    parse = catalog.operator("gemm").problem_type.parse
    workload = tuple(Demand(Values(parse({"m": 256, "n": 256, "k": k}))) for k in options.depths)
    plan = Tune(strategy="exhaustive", budget=options.configs, fresh=True)
    study = Study(operator="gemm", workload=workload, plan=plan, devices=(f"{server.address}/sim:gfx942",))
    start = time.perf_counter()
    with Store() as store:
        measurements = run_study(study, catalog, store).measurements
    seconds = time.perf_counter() - start
    assert [m.status for m in measurements] == ["ok"] * options.configs * len(workload)
    print(f"{round_trip_ms:3g} ms: {len(measurements)} measurements in {seconds:.2f} s", flush=True)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--configs", type=int, default=64)
    parser.add_argument("--depths", nargs="+", type=int, default=(128, 256, 384, 512), help="K of each problem")
    parser.add_argument("--round-trip-ms", type=float, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    if reason := loopback.why_no_sshd():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as folder:
        server = loopback.Server(Path(folder))
        os.environ |= {"TILETUNE_HOME": f"{folder}/near", "PATH": f"{server.bin}{os.pathsep}{os.environ['PATH']}"}
        try:
            if not options.cold:
                print("filling the cache,", end=" ")
                sweep_seconds(server, options, 0)
            ratios = [
                sweep_seconds(server, options, options.round_trip_ms) / sweep_seconds(server, options, 0)
                for _ in range(options.repeats)
            ]
        finally:
            server.close()
    print(f"load average {os.getloadavg()[0]:.1f}")
    print(f"{statistics.median(ratios):.3f}")


if __name__ == "__main__":
    main()
