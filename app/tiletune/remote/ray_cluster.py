"""Workers as Ray actors: one for each free GPU of a cluster, or a simulator on each node."""

import importlib.util
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from typing import Any
from unittest import mock

import tiletune
from tiletune.errors import DeviceError, InputError
from tiletune.remote.bench import MOST_IN_FLIGHT, RemoteBench
from tiletune.remote.protocol import (
    Link,
    LinkError,
    Open,
    Reply,
    Request,
    awaited,
    decode_reply,
    decode_request,
    encode,
)
from tiletune.remote.session import Session
from tiletune.remote.sources import Packer

LOCAL = "local"
# How long an actor may wait for a place, at the start or after its node was lost.
PLACEMENT_S = 60


class Worker:
    """The actor. Only bytes go in and out, the same as over SSH."""

    def __init__(self) -> None:
        self._session = Session()
        self._opened = False

    def version(self) -> str:
        return tiletune.__version__

    def answer(self, request: bytes) -> bytes:
        number, message = decode_request(request)
        self._opened |= isinstance(message, Open)
        if not self._opened:
            # Its link must break, though no call was under way, so that the device is opened again.
            raise RuntimeError("Ray has restarted the actor.")
        return encode((number, self._session.submit(message).result()))

    def close(self) -> None:
        self._session.close()


class _ActorLink:
    """See `Link`. When Ray restarts an actor, the calls under way fail, and a new link opens its device again."""

    def __init__(self, actor: Any, place: str, stop: threading.Event) -> None:
        import ray

        self._actor = actor
        self._place = place
        version = actor.version.remote()
        for _ in range(PLACEMENT_S * 10):
            if stop.is_set() or ray.wait([version], timeout=0.1)[0]:
                break
        else:
            raise DeviceError(f"Ray found no place for {place} within {PLACEMENT_S} s: the cluster is full or gone.")
        try:
            theirs = tiletune.__version__ if stop.is_set() else ray.get(version)
        except ray.exceptions.RayError as error:
            if "No module named 'tiletune" in str(error):
                raise DeviceError(f"Tiletune was not found on the node of {place}. Install it there.") from error
            raise self._lost(error) from error
        if theirs != tiletune.__version__:
            raise DeviceError(f"{place} has Tiletune version {theirs}, and this is {tiletune.__version__}.")

    def request(self, message: Request) -> Future[Reply]:
        reply: Future[Reply] = Future()

        def arrived(answer: Future[bytes]) -> None:
            try:
                reply.set_result(decode_reply(answer.result())[1])
            except Exception as error:
                reply.set_exception(self._lost(error))

        self._actor.answer.remote(encode((0, message))).future().add_done_callback(arrived)
        return reply

    def close(self) -> None:
        """The actor outlives its links: `ray_benches` ends it."""

    def _lost(self, error: Exception) -> LinkError:
        return LinkError(f"Ray lost {self._place}.", str(error))


@contextmanager
def kept_on_this_machine() -> Iterator[None]:
    """A Ray head that is started in here binds to loopback and contacts nothing else.

    Even with the dashboard and usage statistics off, Ray starts a server that asks the clouds' metadata addresses
    where it is running. It has no switch, and actors do not need it, so it is left unstarted.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with mock.patch.dict(os.environ, settings):
        from ray._private import node, ray_constants

        with (
            mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
            mock.patch.object(node.Node, "start_api_server", lambda self, **options: setattr(self, "_webui_url", "")),
        ):
            yield


def _end_local_cluster() -> None:
    """Ray's own way takes seconds, and leaves its agents behind for a minute if they have only just started."""
    import psutil  # type: ignore[import-not-found,import-untyped,unused-ignore]  # Ray brings it.
    import ray
    from ray._private.node import Node

    def kill_at_once(node: Any, **options: object) -> None:
        pids = {info.process.pid for infos in node.all_processes.values() for info in infos}
        started = [child for child in psutil.Process().children() if child.pid in pids]
        for process in started + [child for parent in started for child in parent.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
        kill_all(node, check_alive=False, wait=True)

    kill_all = Node.kill_all_processes
    with mock.patch.object(Node, "kill_all_processes", kill_at_once):
        ray.shutdown()


@contextmanager
def _connected(address: str) -> Iterator[None]:
    if importlib.util.find_spec("ray") is None:
        raise DeviceError("Ray is not installed. Install it with: pip install 'tiletune[ray]'")
    with ExitStack() as stack:
        if address == LOCAL:
            stack.enter_context(kept_on_this_machine())
        import ray

        # A program that has its own connection keeps it.
        if not ray.is_initialized():
            # Ray reports a lost node on standard output, which may be carrying JSON.
            stack.enter_context(redirect_stdout(sys.stderr))
            stack.callback(_end_local_cluster if address == LOCAL else ray.shutdown)
            local = {"include_dashboard": False, "object_store_memory": 2**27} if address == LOCAL else {}
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **local)
            except (OSError, ValueError, RuntimeError) as error:
                raise DeviceError(f"Could not connect to Ray at {address}: {error}") from error
        yield


@contextmanager
def _connected_unless(stop: threading.Event, address: str) -> Iterator[None]:
    """Ray cannot be interrupted, and tries a wrong address for minutes, so a thread of its own holds the connection.

    That thread lives as long as the connection: a local cluster's processes end with the thread that started them.
    """
    connected: Future[None] = Future()
    released = threading.Event()

    def hold() -> None:
        try:
            with _connected(address):
                connected.set_result(None)
                released.wait()
        except Exception as error:
            with suppress(InvalidStateError):
                connected.set_exception(error)

    holder = threading.Thread(target=hold, name="tiletune-ray", daemon=True)
    holder.start()
    try:
        yield awaited(connected, stop)
    finally:
        released.set()
        if connected.done() or address == LOCAL:
            holder.join()


def _placements(devices: Sequence[str]) -> list[tuple[str, dict[str, object]]]:
    """Each actor's device, with none for the GPU that Ray gives it, and what it asks of Ray."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    if devices:
        nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not nodes:
            raise DeviceError("The Ray cluster has no node with a CPU for the simulator.")
        near = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes]
        # A node's simulators share one CPU. Asking for none would let Ray put them on a head that offers none.
        share = 100 // len(devices) / 100
        return [(device, {"num_cpus": share, "scheduling_strategy": node}) for device in devices for node in near]
    if not (free := int(ray.available_resources().get("GPU", 0))):
        raise DeviceError("The Ray cluster has no free GPU. To use the simulator there, add --device sim:ARCH.")
    return [("", {"num_cpus": 0, "num_gpus": 1})] * free


def _open(place: str, device: str, actor: Any, packer: Packer, stop: threading.Event) -> RemoteBench:
    connect: Callable[[threading.Event], Link] = partial(_ActorLink, actor, place)
    bench = RemoteBench(place, device, packer, connect, stop)
    if bench.info.simulated and not device:
        raise DeviceError(f"Ray gave {place} a GPU that Tiletune cannot use. `tiletune devices` on its node says why.")
    return bench


def _dismiss(actors: Sequence[Any]) -> None:
    import ray

    with suppress(ray.exceptions.RayError):
        ray.wait([actor.close.remote() for actor in actors], num_returns=len(actors), timeout=0.5)
    for actor in actors:
        ray.kill(actor)


@contextmanager
def ray_benches(
    address: str, devices: Sequence[str], packer: Packer, stop: threading.Event
) -> Iterator[list[Callable[[threading.Event], RemoteBench]]]:
    """Starts the actors, and gives a function for each that opens its bench."""
    for device in devices:
        if not device.startswith("sim:"):
            raise InputError(f"With --ray, Ray chooses the GPUs: leave out --device {device}, or name sim:ARCH.")
    with _connected_unless(stop, address):
        import ray

        hosted = ray.remote(max_restarts=-1, max_concurrency=4 * MOST_IN_FLIGHT)(Worker)
        actors = [(device, hosted.options(**needs).remote()) for device, needs in _placements(devices)]
        try:
            yield [partial(_open, f"ray://{index}", *actor, packer) for index, actor in enumerate(actors)]
        finally:
            _dismiss([actor for _, actor in actors])
