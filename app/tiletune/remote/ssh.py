"""A link to `tiletune worker` on another machine, through the system's ssh."""

import itertools
import os
import queue
import select
import signal
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress

import msgspec

import tiletune
from tiletune.errors import DeviceError, StoppedError
from tiletune.measure.messages import take_frame
from tiletune.remote.hosts import Address
from tiletune.remote.protocol import GREETING, PING_S, POLL_S, LinkError, Ping, Reply, Request, decode_reply, framed

SILENCE_S = 6 * PING_S
# A scheduler's queue may stand between the login and the worker.
_START_S = 600
_KEPT_BYTES = 2**14
_SSH_FAILED = 255
_NOT_FOUND = 127
# Nobody is there to answer a prompt, and a host's own settings must not open ports or replace the command.
_OPTIONS = ("BatchMode=yes", "ConnectTimeout=20", "ClearAllForwardings=yes", "RemoteCommand=none")


def ssh_arguments(address: Address, command: str) -> list[str]:
    user = ["-l", address.user] if address.user else []
    port = ["-p", str(address.port)] if address.port else []
    return ["ssh", "-T", "-x", *(f"-o{option}" for option in _OPTIONS), *user, *port, "--", address.name, command]


def _why_no_worker(address: Address, command: str, status: int, log: str) -> DeviceError:
    host, last = address.host, log.splitlines()[-1].strip() if log else "It printed nothing."
    if status == _SSH_FAILED and "Host key verification failed" in last:
        if "IDENTIFICATION HAS CHANGED" in log:
            return DeviceError(f"The host key of {host} has changed. Find out why, then correct known_hosts.", log)
        return DeviceError(f"The host key of {host} is unknown. Run `ssh {host}` once, to check and accept it.", log)
    if status == _SSH_FAILED and ("Permission denied (" in last or "Too many authentication failures" in log):
        advice = "Tiletune cannot type a password: `ssh` must get in with a key or an agent."
        return DeviceError(f"{host} refused the login. {advice} ssh said: {last}", log)
    if status == _SSH_FAILED:
        return LinkError(f"Could not connect to {host}. {last}", log)
    if status == _NOT_FOUND or "No module named tiletune" in last.replace("'", ""):
        advice = f"Install it there, or set the command that starts it: tiletune remote add {host} --command '...'"
        return DeviceError(f"Tiletune was not found on {host}, by `{command}`. {advice}", log)
    return DeviceError(f"`{command}` on {host} started no worker, and exited with {status}. {last}", log)


class SshLink:
    """See `Link`. One thread reads and one writes, so that no caller can be stuck in a dead connection."""

    def __init__(self, address: Address, command: str, stop: threading.Event) -> None:
        self._address = address
        self._received = bytearray()
        self._log = bytearray()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Future[Reply]] = {}
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._broken: str | None = None
        try:
            # Its own session keeps Ctrl-C for Tiletune, and lets `_end` reach a ProxyCommand too.
            self._process = subprocess.Popen(
                ssh_arguments(address, command),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise DeviceError(f"Could not run ssh: {error.strerror}. Install OpenSSH's client.") from error
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input, self._output, self._errors = self._process.stdin, self._process.stdout, self._process.stderr
        self._readable = [self._output, self._errors]
        os.set_blocking(self._errors.fileno(), False)
        try:
            self._await_greeting(command, stop)
        except BaseException:
            self._end()
            for pipe in self._input, self._output, self._errors:
                pipe.close()
            raise
        for work in self._read, self._write:
            threading.Thread(target=work, name="tiletune-ssh", daemon=True).start()

    def request(self, message: Request) -> Future[Reply]:
        future: Future[Reply] = Future()
        with self._lock:
            if self._broken is None:
                self._waiting[number := next(self._numbers)] = future
                self._outbox.put(framed(number, message))
            else:
                future.set_exception(LinkError(self._broken, self._log_text()))
        return future

    def close(self) -> None:
        self._break("it was closed")

    def _await_greeting(self, command: str, stop: threading.Event) -> None:
        host = self._address.host
        for _ in range(int(_START_S / POLL_S)):
            if stop.is_set():
                raise StoppedError("Stopped.")
            if self._poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(1)
                self._end()
                self._read_errors()
                raise _why_no_worker(self._address, command, self._process.returncode, self._log_text())
            version, newline, rest = self._received.partition(GREETING)[2].partition(b"\n")
            if newline:
                if (theirs := version.decode(errors="replace").strip()) != tiletune.__version__:
                    ours = tiletune.__version__
                    raise DeviceError(
                        f"{host} has Tiletune version {theirs}, and this is {ours}. Install {ours} there."
                    )
                self._received = rest
                return
            del self._received[:-_KEPT_BYTES]
        raise DeviceError(f"`{command}` on {host} started no worker within {_START_S} s.", self._log_text())

    def _poll(self) -> bool | None:
        """Whether anything came from the worker, or None at the end of its output."""
        ready = select.select(self._readable, [], [], POLL_S)[0]
        if self._errors in ready:
            self._read_errors()
        if self._output not in ready:
            return False
        data = os.read(self._output.fileno(), 2**16)
        self._received += data
        return True if data else None

    def _read_errors(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self._errors.fileno(), 2**16)
            self._log = (self._log + data)[-_KEPT_BYTES:]
            if not data:
                self._readable = [self._output]

    def _log_text(self) -> str:
        return self._log.decode(errors="replace").strip()

    def _read(self) -> None:
        why, silent_polls = "it was closed at the other end", 0
        try:
            while self._broken is None and (heard := self._poll()) is not None:
                # Counting polls leaves out the time for which this machine was asleep.
                silent_polls = 0 if heard else silent_polls + 1
                if silent_polls * POLL_S > SILENCE_S:
                    why = f"nothing came for {SILENCE_S:g} s"
                    break
                while (frame := take_frame(self._received)) is not None:
                    number, reply = decode_reply(frame)
                    with self._lock:
                        future = self._waiting.pop(number, None)
                    if future is not None:
                        future.set_result(reply)
            self._read_errors()
        except msgspec.DecodeError as error:
            why = f"a damaged message came ({error})"
        finally:
            self._break(why)
            self._output.close()
            self._errors.close()

    def _write(self) -> None:
        with suppress(OSError), self._input:
            while True:
                try:
                    frame = self._outbox.get(timeout=PING_S)
                except queue.Empty:
                    frame = framed(0, Ping())
                if frame is None:
                    return
                self._input.write(frame)
                self._input.flush()

    def _break(self, why: str) -> None:
        with self._lock:
            if self._broken is not None:
                return
            self._broken = f"The link to {self._address.host} dropped: {why}."
            waiting, self._waiting = self._waiting, {}
            self._outbox.put(None)
            self._end()
        for future in waiting.values():
            future.set_exception(LinkError(self._broken, self._log_text()))

    def _end(self) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
