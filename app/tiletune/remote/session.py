"""The worker's side of a link: one device of this machine, for one study."""

import time
import traceback
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from tiletune.device.discovery import find_device, survey
from tiletune.errors import DeviceError, InputError, TiletuneError
from tiletune.measure.identity import python_digest
from tiletune.measure.local import LocalBench
from tiletune.model.inputs import core_count
from tiletune.model.operator import AnyOperator
from tiletune.plugins import Catalog
from tiletune.remote import protocol
from tiletune.remote.protocol import Reply, Request
from tiletune.remote.sources import Mirror


class Session:
    """Measurements queue for the device. Other requests pass them, so that builds start while it is busy."""

    _operator: AnyOperator
    _mirror: Mirror

    def __init__(self) -> None:
        self._bench: LocalBench | None = None
        self._opened = ExitStack()
        self._device = ThreadPoolExecutor(1, "tiletune-device")
        self._desk = ThreadPoolExecutor(1, "tiletune-desk")

    def submit(self, request: Request) -> Future[Reply]:
        return (self._device if isinstance(request, protocol.Measure) else self._desk).submit(self._answer, request)

    def close(self) -> None:
        self._desk.shutdown(cancel_futures=True)
        if self._bench:
            self._bench.stop()
        self._device.shutdown(cancel_futures=True)
        self._opened.close()

    def _answer(self, request: Request) -> Reply:
        try:
            return self._perform(request)
        except TiletuneError as error:
            return protocol.Failure(str(error), error.details, isinstance(error, InputError))
        except Exception as error:
            return protocol.Failure(f"The worker failed with {error!r}.", traceback.format_exc())

    def _perform(self, request: Request) -> Reply:
        if isinstance(request, protocol.Ping):
            return protocol.Done()
        if isinstance(request, protocol.Survey):
            found = survey()
            return protocol.Surveyed(found.devices, found.problems)
        if isinstance(request, protocol.Open):
            return self._open(request)
        if self._bench is None:
            raise DeviceError("No device is open.")
        if isinstance(request, protocol.Files):
            self._mirror.write(request.contents)
            return protocol.Done()
        job = request.job
        self._mirror.place(self._operator.problem_type(job.problem).signature(), job.configs, request.placements)
        if isinstance(request, protocol.LookAhead):
            self._bench.look_ahead(job)
            return protocol.Done()
        start = time.perf_counter()
        taken = self._bench.measure(job) if isinstance(request, protocol.Measure) else []
        measurements = list(map(self._mirror.as_at_home, taken))
        return protocol.Results(self._bench.fingerprints(job), measurements, time.perf_counter() - start)

    def _open(self, request: protocol.Open) -> protocol.Opened:
        self._opened.close()
        catalog = Catalog.load()
        if request.operator not in catalog.operators:
            raise DeviceError(f"The plugin for {request.operator} is missing. {catalog.why_missing(request.operator)}")
        device = find_device(request.device or None)
        self._operator, self._mirror = catalog.operator(request.operator), Mirror()
        self._opened.callback(self._mirror.close)
        self._operator.source = self._mirror.redirected(self._operator.source)  # type: ignore[method-assign,assignment]
        self._bench = LocalBench(catalog, device)
        self._opened.callback(self._bench.close)
        return protocol.Opened(device, core_count(), python_digest(self._operator))
