"""Studies and their measurements, in one SQLite file that several programs may share."""

import gc
import os
import socket
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct

from tiletune.errors import InputError, StorageError
from tiletune.model.codec import decode_hook, digest, from_json, to_json
from tiletune.model.hardware import DeviceInfo
from tiletune.model.measurement import Measurement
from tiletune.model.study import Study
from tiletune.model.values import Values
from tiletune.paths import data_dir

VERSION = 1
_BUSY_S = 30
_RECENT_FINALS = 3000

# `subject` hashes the operator, the kind of device and the problem; `slot` the series and the config.
_SCHEMA = (
    """CREATE TABLE studies (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, operator TEXT NOT NULL, started_at REAL NOT NULL,
        state TEXT NOT NULL, host TEXT NOT NULL, pid INTEGER NOT NULL, devices TEXT NOT NULL, study TEXT NOT NULL)""",
    """CREATE TABLE measurements (
        id INTEGER PRIMARY KEY, study INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
        subject TEXT NOT NULL, slot TEXT NOT NULL, operator TEXT NOT NULL, kind TEXT NOT NULL, status TEXT NOT NULL,
        final INTEGER NOT NULL, fingerprint TEXT NOT NULL, search TEXT NOT NULL, measurement TEXT NOT NULL)""",
    "CREATE UNIQUE INDEX slots ON measurements (subject, study, slot)",
    "CREATE INDEX by_study ON measurements (study)",
    "CREATE INDEX finals ON measurements (operator, kind) WHERE final",
    "CREATE INDEX faults ON measurements (operator, kind) WHERE status = 'wrong'",
    f"PRAGMA user_version = {VERSION}",
)
_PUT = """INSERT INTO measurements
    (study, subject, slot, operator, kind, status, final, fingerprint, search, measurement)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (subject, study, slot) DO UPDATE
    SET status = excluded.status, final = excluded.final, fingerprint = excluded.fingerprint,
        measurement = excluded.measurement"""

State = Literal["running", "done", "stopped", "failed", "interrupted"]


class StudyRecord(Struct, frozen=True):
    """`count` is its measurements. An `interrupted` study's program ended without a word."""

    id: int
    name: str
    operator: str
    started_at: float
    state: State
    count: int
    devices: tuple[DeviceInfo, ...]


class Result(Struct, frozen=True):
    """A measurement, the fingerprint under which it may be reused, and a hash of the search that asked for it."""

    measurement: Measurement
    fingerprint: str = ""
    search: str = ""


class Store:
    """Usable from any thread. With no `path`, it is the user's own store."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or data_dir() / "store.sqlite"
        self._lock = threading.RLock()
        with self._explained("open"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, timeout=_BUSY_S, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def studies(self) -> list[StudyRecord]:
        """Newest first."""
        rows = self._rows(
            """SELECT id, name, operator, started_at, state, host, pid, devices,
            (SELECT count(*) FROM measurements WHERE measurements.study = studies.id) FROM studies ORDER BY id DESC"""
        )
        with self._explained("read"):
            return [
                StudyRecord(
                    *head,
                    "interrupted" if state == "running" and _has_ended(host, pid) else state,  # type: ignore[call-arg]
                    count,
                    from_json(devices, tuple[DeviceInfo, ...]),
                )
                for *head, state, host, pid, devices, count in rows
            ]

    def study(self, study_id: int) -> Study:
        for (text,) in self._rows("SELECT study FROM studies WHERE id = ?", study_id):
            with self._explained("read"):
                return from_json(text, Study)
        raise InputError(f"There is no study {study_id} in {self.path}.")

    def measurements(self, study_id: int) -> list[Measurement]:
        """In the order in which they were first taken."""
        decoder = _decoder()
        with self._explained("read"), _collector_paused():
            rows = self._db.execute("SELECT measurement FROM measurements WHERE study = ? ORDER BY id", (study_id,))
            return [decoder.decode(text) for (text,) in rows]

    def delete(self, study_id: int) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM studies WHERE id = ?", (study_id,))

    def begin(self, study: Study, devices: Sequence[DeviceInfo]) -> int:
        """Records a running study, and gives its id."""
        head = study.name, study.operator, time.time(), socket.gethostname(), os.getpid()
        with self._transaction():
            cursor = self._db.execute(
                "INSERT INTO studies VALUES (NULL, ?, ?, ?, 'running', ?, ?, ?, ?)",
                (*head, to_json(devices).decode(), to_json(study).decode()),
            )
        return cursor.lastrowid or 0

    def add(self, study_id: int, results: Iterable[Result]) -> None:
        """Commits all of `results` or none. Each replaces any that the study has in its slot."""
        rows = [_row(study_id, result) for result in results]
        with self._transaction():
            try:
                self._db.executemany(_PUT, rows)
            except sqlite3.IntegrityError as error:
                raise StorageError(f"Study {study_id} was deleted from {self.path} while it ran.") from error

    def finish(self, study_id: int, state: State) -> None:
        with self._transaction():
            self._db.execute("UPDATE studies SET state = ? WHERE id = ?", (state, study_id))

    def history(self, operator: str, kind: str, problem: Values) -> list[list[Result]]:
        """Each study's results for one problem on one kind of device, newest study first."""
        rows = self._rows(
            """SELECT study, measurement, fingerprint, search FROM measurements
            WHERE subject = ? AND fingerprint != '' ORDER BY study DESC, id""",
            _short_digest(operator, kind, problem),
        )
        decoder = _decoder()
        by_study: dict[int, list[Result]] = {}
        with self._explained("read"):
            for study_id, text, fingerprint, search in rows:
                by_study.setdefault(study_id, []).append(Result(decoder.decode(text), fingerprint, search))
        return list(by_study.values())

    def finalists(self, operator: str, kind: str) -> list[Result]:
        """Recent finalists on one kind of device, newest first."""
        return self._results(
            f"final AND operator = ? AND kind = ? ORDER BY id DESC LIMIT {_RECENT_FINALS}", operator, kind
        )

    def wrong(self, operator: str, kind: str) -> list[Result]:
        """Every wrong answer seen on one kind of device."""
        return self._results("status = 'wrong' AND operator = ? AND kind = ? AND fingerprint != ''", operator, kind)

    def _results(self, condition: str, *parameters: object) -> list[Result]:
        rows = self._rows(f"SELECT measurement, fingerprint, search FROM measurements WHERE {condition}", *parameters)
        decoder = _decoder()
        with self._explained("read"):
            return [Result(decoder.decode(text), fingerprint, search) for text, fingerprint, search in rows]

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with self._explained("read"):
            return self._db.execute(query, parameters).fetchall()

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _prepare(self) -> None:
        if (version := self._version()) > VERSION:
            raise StorageError(
                f"The store {self.path} has format version {version}, and this Tiletune reads up to {VERSION}. "
                "Upgrade Tiletune, or set TILETUNE_HOME to another folder."
            )
        self._use_write_ahead_log()
        # A commit then outlives kill -9 without waiting for the disk; a power cut loses the last few, never the file.
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA foreign_keys = ON")
        if version == 0:
            with self._transaction():
                # Another program may have got there first.
                for statement in _SCHEMA if self._version() == 0 else ():
                    self._db.execute(statement)

    def _use_write_ahead_log(self) -> None:
        # SQLite does not wait for the lock that this switch needs.
        deadline = time.monotonic() + _BUSY_S
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained("write to"):
            try:
                self._db.execute("BEGIN IMMEDIATE")
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or isinstance(error, msgspec.DecodeError)
            advice = " Move the file away to start a new one." if damaged else ""
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                advice = " What was stored before is whole. Free some space on that disk and try again."
            reason = getattr(error, "strerror", None) or error
            raise StorageError(f"Could not {verb} the store {self.path}: {reason}.{advice}") from error


def _short_digest(*parts: object) -> str:
    return digest(*parts)[:24]


def _row(study_id: int, result: Result) -> tuple[object, ...]:
    taken = result.measurement
    kind = taken.device.kind
    keys = _short_digest(taken.operator, kind, taken.problem), _short_digest(taken.series, taken.config)
    columns = taken.operator, kind, taken.status, taken.final, result.fingerprint, result.search
    return study_id, *keys, *columns, to_json(taken).decode()


def _decoder() -> msgspec.json.Decoder[Measurement]:
    """Problems and configs recur thousands of times in a study, so each is made once and shared."""
    known: dict[bytes, object] = {}

    def shared(kind: type, value: Any) -> object:
        key = msgspec.json.encode(value)
        if (found := known.get(key)) is None:
            found = known[key] = decode_hook(kind, value)
        return found

    return msgspec.json.Decoder(Measurement, dec_hook=shared)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nothing that is being read is garbage, and searching it for some again and again doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _has_ended(host: str, pid: int) -> bool:
    # On Windows, signal 0 is Ctrl-C.
    if os.name != "posix" or host != socket.gethostname():
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
