"""A device of another machine, as a bench."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import TypeVar

from msgspec.structs import replace

from tiletune.architectures import find_arch
from tiletune.device.discovery import Survey
from tiletune.errors import DeviceError, InputError, StoppedError
from tiletune.measure.bench import Job
from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Measurement, Provenance, Work
from tiletune.model.values import Values
from tiletune.remote import protocol
from tiletune.remote.hosts import command_for, parse_address
from tiletune.remote.protocol import Link, LinkError, Reply, awaited
from tiletune.remote.sources import Packer
from tiletune.remote.ssh import SshLink

R = TypeVar("R", bound=Reply)
_Context = tuple[Provenance, Values, Work]

MOST_IN_FLIGHT = 16
_RECONNECT_PAUSES_S = (0.2, 1, 2, 4, 8)


def _expected(reply: Reply, kind: type[R], place: str) -> R:
    if isinstance(reply, protocol.Failure):
        raise (InputError if reply.bad_input else DeviceError)(f"On {place}: {reply.message}", reply.details)
    if not isinstance(reply, kind):
        raise DeviceError(f"The worker on {place} answered with {type(reply).__name__}, not {kind.__name__}.")
    return reply


def survey_host(address: str, command: str = "", stop: threading.Event | None = None) -> Survey:
    """Tests the way to a host and lists its devices, with ids that a study can name.

    With no `command`, the remembered or the default one is used.
    """
    parsed, stop = parse_address(address), stop or threading.Event()
    with closing(SshLink(parsed, command.strip() or command_for(parsed), stop)) as link:
        found = _expected(awaited(link.request(protocol.Survey()), stop), protocol.Surveyed, parsed.host)
    return Survey(tuple(replace(device, id=f"{parsed.host}/{device.id}") for device in found.devices), found.problems)


def ssh_bench(device_id: str, packer: Packer, stop: threading.Event) -> "RemoteBench":
    address = parse_address(device_id)
    command = command_for(address)
    return RemoteBench(address.host, address.device, packer, lambda stop: SshLink(address, command, stop), stop)


class RemoteBench:
    """See `Bench`. Any thread may call it, and jobs that are given at once queue at the worker.

    `connect` makes a link to `place`, unless the event that it is given is set first. `stop` ends only the opening.
    """

    info: DeviceInfo

    def __init__(
        self,
        place: str,
        device: str,
        packer: Packer,
        connect: Callable[[threading.Event], Link],
        stop: threading.Event,
    ) -> None:
        self._place = place
        self._packer = packer
        self._connect = connect
        self._stopped = threading.Event()
        self._sending = threading.Lock()
        self._fingerprints: dict[Job, list[str]] = {}
        self._shared: dict[_Context, _Context] = {}
        self._job_s = math.inf
        opened = self._open(device, stop)
        self._device = opened.device
        self._arch = find_arch(opened.device.arch)
        self.info = replace(opened.device, id=f"{place}/{opened.device.id}")
        self.cores = opened.cores
        self.notices: list[str] = []
        if opened.python_digest != packer.python_digest:
            self.notices.append(
                f"The Python of the {packer.operator.name} plugin on {place} differs from this machine's. "
                "Only HIP sources are sent: the rules, the runner and the reference there are used."
            )

    def window(self) -> int:
        """How many jobs must be under way for the device not to wait on the link."""
        return min(MOST_IN_FLIGHT, 2 + int(1.5 * self._round_trip_s / self._job_s))

    def fingerprints(self, job: Job) -> list[str]:
        # A measurement brings its own along, which saves a round trip.
        known = self._fingerprints.pop(job, None)
        return known or self._results(self._send(protocol.Fingerprint, job)).fingerprints

    def look_ahead(self, job: Job) -> None:
        self._send(protocol.LookAhead, job)

    def measure(self, job: Job) -> list[Measurement]:
        results = self._results(self._send(protocol.Measure, job))
        self._fingerprints[job] = results.fingerprints
        # It falls at once and rises slowly: a window that is too wide costs little.
        self._job_s = max(1e-4, min(results.seconds, 1.1 * self._job_s))
        return [self._adopted(job, config, m) for config, m in zip(job.configs, results.measurements, strict=True)]

    def _adopted(self, job: Job, config: Values, taken: Measurement) -> Measurement:
        """With this machine's name for the device. A study keeps every measurement, so they share what they can."""
        if (key := (taken.provenance, taken.signature, taken.work)) not in self._shared:
            self._shared[key] = replace(taken.provenance, device=self.info), *key[1:]
        provenance, signature, work = self._shared[key]
        asked = {"problem": job.problem, "config": config, "method": job.method}
        return replace(taken, provenance=provenance, signature=signature, work=work, **asked)

    def reconnect(self) -> None:
        """After a LinkError, tries for a while to reach the device again."""
        self._link.close()
        for pause_s in _RECONNECT_PAUSES_S:
            if self._stopped.wait(pause_s):
                raise StoppedError("Stopped.")
            try:
                opened = self._open(self._device.id, self._stopped)
            except LinkError:
                if pause_s == _RECONNECT_PAUSES_S[-1]:
                    raise
            else:
                break
        if opened.device.kind != self._device.kind:
            raise DeviceError(f"{self.info.id} came back as {opened.device.name}, and was {self._device.name}.")

    def stop(self) -> None:
        self._stopped.set()
        self._link.close()

    def close(self) -> None:
        self.stop()

    def _open(self, device: str, stop: threading.Event) -> protocol.Opened:
        link = self._connect(stop)
        try:
            reply = awaited(link.request(protocol.Open(device, self._packer.operator.name)), stop)
            opened = _expected(reply, protocol.Opened, self._place)
            start = time.perf_counter()
            awaited(link.request(protocol.Ping()), stop)
            self._round_trip_s = time.perf_counter() - start
        except BaseException:
            link.close()
            raise
        with self._sending:
            self._link, self._files_sent = link, 0
        return opened

    def _send(
        self, kind: type[protocol.Fingerprint | protocol.LookAhead | protocol.Measure], job: Job
    ) -> Future[Reply]:
        with self._sending:
            placements, unsent = self._packer.pack(job, self._arch, self._files_sent)
            if unsent:
                _expected(
                    awaited(self._link.request(protocol.Files(unsent)), self._stopped), protocol.Done, self._place
                )
                self._files_sent += len(unsent)
            return self._link.request(kind(job, placements))

    def _results(self, future: Future[Reply]) -> protocol.Results:
        return _expected(awaited(future, self._stopped), protocol.Results, self._place)
