"""Opening the devices that a study names."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tiletune.model.inputs import core_count
from tiletune.model.study import Study
from tiletune.plugins import Catalog
from tiletune.tuning.crew import Lane


@contextmanager
def open_lanes(study: Study, catalog: Catalog, stop: threading.Event) -> Iterator[list[Lane]]:
    from tiletune.device.discovery import find_device
    from tiletune.measure.local import LocalBench

    devices = {info.id: info for info in map(find_device, study.devices or [None])}
    with ExitStack() as benches:
        lanes = []
        for info in devices.values():
            bench = LocalBench(catalog, info)
            benches.callback(bench.close)
            lanes.append(Lane(bench, core_count()))
        yield lanes
