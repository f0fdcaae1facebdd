"""How busy one coordinator keeps many devices.

    python tests/benchmarks/many_devices.py [--devices 64] [--strategy exhaustive]

The workers are stand-ins that sleep for each measurement, as threads of this process. All of the coordinator is real:
the strategy, the engine, the store, and the remote benches with their messages. The last line is the share of the
whole study for which the devices were measuring.
"""

import argparse
import os
import queue
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from tests.tuning.scripted import ScriptedBench, Toy, toy_catalog, toy_study
from tiletune.model.launch import Source
from tiletune.model.space import Grid, Space
from tiletune.model.study import Tune
from tiletune.remote import protocol
from tiletune.remote.bench import RemoteBench
from tiletune.remote.sources import Packer
from tiletune.tuning.engine import run_on
from tiletune.tuning.lanes import remote_lane
from tiletune.tuning.store import Store


class Sourced(Toy):
    def source(self, arch, signature, config):
        return Source(Path(__file__), ["toy"], config)


class StandIn:
    """A link to a worker whose device takes its jobs in order."""

    def __init__(self, seconds, digest):
        self.device, self._digest = ScriptedBench(seconds=seconds), digest
        self._jobs = queue.SimpleQueue()
        threading.Thread(target=self._serve, daemon=True).start()

    def request(self, message):
        protocol.encode((0, message))
        reply = Future()
        if isinstance(message, protocol.Measure):
            self._jobs.put((message.job, reply))
        elif isinstance(message, protocol.Open):
            reply.set_result(protocol.Opened(self.device.info, 8, self._digest))
        else:
            reply.set_result(protocol.Done())
        return reply

    def close(self):
        self.device.stop()

    def _serve(self):
        while True:
            job, reply = self._jobs.get()
            seconds = self.device.seconds * len(job.configs)
            results = protocol.Results(["f" * 32] * len(job.configs), self.device.measure(job), seconds)
            reply.set_result(protocol.decode_reply(protocol.encode((0, results)))[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--devices", type=int, default=64)
    parser.add_argument("--problems", type=int, default=128)
    parser.add_argument("--measurement-ms", type=float, default=10)
    parser.add_argument("--strategy", default="exhaustive")
    options = parser.parse_args()
    packer, stop = Packer(Sourced()), threading.Event()
    workers = [StandIn(options.measurement_ms / 1000, packer.python_digest) for _ in range(options.devices)]
    benches = [RemoteBench(f"node{n}", "", packer, lambda _, link=link: link, stop) for n, link in enumerate(workers)]
    plan = Tune(space=Space.of(Grid.of(x=range(1, 21), y=range(1, 21))), strategy=options.strategy)
    study, catalog = toy_study(plan, range(1, options.problems + 1)), toy_catalog()
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder) / "store.sqlite") as store:
        start, cpu_start = time.perf_counter(), time.process_time()
        run_on(list(map(remote_lane, benches)), study, catalog, store)
        seconds, cpu_s = time.perf_counter() - start, time.process_time() - cpu_start
        stored = store.studies()[0].count
    print(f"{stored:,} measurements stored in {seconds:.1f} s, at {cpu_s / stored * 1e6:.0f} us of CPU each")
    print(f"load average {os.getloadavg()[0]:.1f}")
    print(f"{sum(worker.device.busy_s for worker in workers) / len(workers) / seconds:.3f}")


if __name__ == "__main__":
    main()
