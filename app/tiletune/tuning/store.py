"""Studies and their measurements, in one SQLite file that several programs may share."""

import gc
import itertools
import os
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from tiletune.errors import InputError, StorageError
from tiletune.model.codec import digest, from_json, to_json
from tiletune.model.hardware import DeviceInfo
from tiletune.model.kept import Kept, Recipe, SavedStudy, Snapshot
from tiletune.model.kernel import Kernel
from tiletune.model.measurement import Measurement
from tiletune.model.profile import Profile, profile_key
from tiletune.model.study import Study, Tune
from tiletune.model.values import Values
from tiletune.paths import data_dir
from tiletune.tuning.parts import joiner, pack, refuse_unreadable, split
from tiletune.tuning.store_schema import STEPS, VERSION

T = TypeVar("T")

_BUSY_S = 30
_MANY_OBJECTS = 100_000
_RECENT_FINALS = 3000

_PUT = """INSERT INTO measurements
    (study, subject, slot, operator, kind, search, status, final, fingerprint, context, kernel, outcome)
    VALUES {} ON CONFLICT (subject, study, slot) DO UPDATE
    SET status = excluded.status, final = excluded.final, fingerprint = excluded.fingerprint,
        context = excluded.context, kernel = excluded.kernel, outcome = excluded.outcome"""
_ROW = "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
# Each statement lets go of the GIL and must win it back from the devices' threads. An old SQLite takes 999 values.
_ROWS_AT_ONCE = 80

# For each part that a running study has stored: its row, and the hash that it adds to a measurement's keys.
_PartIds = dict[Struct, tuple[int, str]]
State = Literal["running", "done", "stopped", "failed", "interrupted"]


class StudyRecord(Struct, frozen=True):
    """`count` is its measurements. An `interrupted` study's program ended without a word.

    A study that ran to its end and verified nothing has `failed`.
    """

    id: int
    name: str
    operator: str
    started_at: float
    state: State
    count: int
    devices: tuple[DeviceInfo, ...]
    note: str = ""

    def matches(self, search: str) -> bool:
        """Whether each word is in its number, name, note, operator, state, date or devices."""
        day = time.strftime("%Y-%m-%d %b", time.localtime(self.started_at))
        facts = f"#{self.id}", self.name, self.note, self.operator, self.state, day
        text = " ".join([*facts, *(f"{device.name} {device.id}" for device in self.devices)]).casefold()
        return all(word in text for word in search.casefold().split())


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
        self._part_ids: dict[int, _PartIds] = {}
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
            """SELECT id, name, operator, started_at, CASE WHEN state = 'done' AND NOT EXISTS (
                SELECT 1 FROM measurements WHERE measurements.study = studies.id AND status = 'ok'
            ) THEN 'failed' ELSE state END, host, pid, devices, note,
            (SELECT count(*) FROM measurements WHERE measurements.study = studies.id) FROM studies ORDER BY id DESC"""
        )
        records = []
        with self._explained("read"):
            for study_id, name, operator, started_at, state, host, pid, devices, note, count in rows:
                now: State = "interrupted" if state == "running" and _has_ended(host, pid) else state
                infos = from_json(devices, tuple[DeviceInfo, ...])
                records.append(StudyRecord(study_id, name, operator, started_at, now, count, infos, note))
        return records

    def study(self, study_id: int) -> Study:
        return self._column(study_id, "study", Study)

    def devices(self, study_id: int) -> tuple[DeviceInfo, ...]:
        return self._column(study_id, "devices", tuple[DeviceInfo, ...])

    def measurements(self, study_id: int) -> list[Measurement]:
        """In the order in which they were first taken."""
        with self._reading() as join, _collector_paused():
            query = "SELECT context, kernel, outcome FROM measurements WHERE study = ? ORDER BY id"
            return list(itertools.starmap(join, self._db.execute(query, (study_id,))))

    def delete(self, study_id: int) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM studies WHERE id = ?", (study_id,))
            self._db.execute("DELETE FROM snapshots WHERE id NOT IN (SELECT snapshot FROM recipes)")

    def describe(self, study_id: int, name: str, note: str) -> None:
        with self._transaction():
            study = to_json(replace(self.study(study_id), name=name)).decode()
            query = "UPDATE studies SET name = ?, note = ?, study = ? WHERE id = ?"
            self._db.execute(query, (name, note, study, study_id))

    def saved(self, study_id: int) -> SavedStudy:
        """All that is kept of a study."""
        study, measurements = self.study(study_id), tuple(self.measurements(study_id))
        with self._explained("read"):
            recipes = self._rows("SELECT kernel, recipe FROM recipes WHERE study = ?", study_id)
            profiles = self._rows("SELECT result, profile FROM profiles WHERE study = ?", study_id)
            return SavedStudy(
                study=study,
                note=self._rows("SELECT note FROM studies WHERE id = ?", study_id)[0][0],
                measurements=measurements,
                snapshots={name: self.snapshot(name) for name in self.snapshot_ids(study_id)},
                recipes={kernel: from_json(recipe, Recipe) for kernel, recipe in recipes},
                profiles={result: from_json(profile, Profile) for result, profile in profiles},
            )

    def snapshot_ids(self, study_id: int) -> set[str]:
        return {name for (name,) in self._rows("SELECT DISTINCT snapshot FROM recipes WHERE study = ?", study_id)}

    def snapshot(self, snapshot_id: str) -> Snapshot:
        files = self._one(dict[str, str], "SELECT files FROM snapshots WHERE id = ?", snapshot_id)
        return Snapshot(files or {})

    def source_of(self, study_id: int, kernel: Kernel) -> Kept | None:
        recipe = self._one(Recipe, "SELECT recipe FROM recipes WHERE study = ? AND kernel = ?", study_id, kernel.id)
        return Kept(recipe, self.snapshot(recipe.snapshot)) if recipe else None

    def keep_sources(self, study_id: int, sources: Mapping[Kernel, Kept]) -> None:
        rows = [(study_id, k.id, kept.snapshot.id, to_json(kept.recipe)) for k, kept in sources.items()]
        with self._transaction():
            for name, snapshot in {kept.snapshot.id: kept.snapshot for kept in sources.values()}.items():
                if not self._rows("SELECT 1 FROM snapshots WHERE id = ?", name):
                    self._db.execute("INSERT INTO snapshots VALUES (?, ?)", (name, to_json(snapshot.files)))
            self._db.executemany("INSERT OR REPLACE INTO recipes VALUES (?, ?, ?, ?)", rows)

    def profile_of(self, study_id: int, measurement: Measurement) -> Profile | None:
        query = "SELECT profile FROM profiles WHERE study = ? AND result = ?"
        return self._one(Profile, query, study_id, profile_key(measurement))

    def keep_profile(self, study_id: int, measurement: Measurement, profile: Profile) -> None:
        with self._transaction():
            query = "INSERT OR REPLACE INTO profiles SELECT id, ?, ? FROM studies WHERE id = ?"
            self._db.execute(query, (profile_key(measurement), to_json(profile), study_id))

    def unfinished(self, study: Study) -> int | None:
        """The number of the latest study, if it is this very search and was cut short."""
        latest = self.studies()[:1] if isinstance(study.plan, Tune) and not study.plan.fresh else []
        return next((r.id for r in latest if r.state in ("stopped", "interrupted") and self.study(r.id) == study), None)

    def reopen(self, study_id: int) -> None:
        """Marks a study as running again. What it is given then takes the place of what it has, slot by slot."""
        with self._transaction():
            query = "UPDATE studies SET state = 'running', host = ?, pid = ? WHERE id = ?"
            self._db.execute(query, (socket.gethostname(), os.getpid(), study_id))

    def begin(self, study: Study, devices: Sequence[DeviceInfo]) -> int:
        """Records a running study, and gives its id."""
        head = study.name, study.operator, time.time(), socket.gethostname(), os.getpid()
        with self._transaction():
            cursor = self._db.execute(
                "INSERT INTO studies VALUES (NULL, ?, ?, ?, 'running', ?, ?, ?, ?, '')",
                (*head, to_json(devices).decode(), to_json(study).decode()),
            )
        return cursor.lastrowid or 0

    def add(self, study_id: int, results: Iterable[Result]) -> None:
        """Commits all of `results` or none. Each replaces any that the study has in its slot."""
        with self._lock:
            # The ids are put back only after a commit: a rollback undoes the rows that they name.
            part_ids = self._part_ids.pop(study_id, {})
            with self._transaction():
                rows = (self._row(study_id, result, part_ids) for result in results)
                try:
                    while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                        self._db.execute(_PUT.format(", ".join([_ROW] * len(some))), list(itertools.chain(*some)))
                except sqlite3.IntegrityError as error:
                    raise StorageError(f"Study {study_id} was deleted from {self.path} while it ran.") from error
            self._part_ids[study_id] = part_ids

    def finish(self, study_id: int, state: State) -> None:
        with self._transaction():
            self._part_ids.pop(study_id, None)
            self._db.execute("UPDATE studies SET state = ? WHERE id = ?", (state, study_id))

    def history(self, operator: str, kind: str, problem: Values) -> list[list[Result]]:
        """Each study's results for one problem on one kind of device, newest study first."""
        subject = _short_digest(operator, kind, problem)
        by_study: dict[int, list[Result]] = {}
        for study_id, result in self._results("subject = ? AND fingerprint != '' ORDER BY study DESC, id", subject):
            by_study.setdefault(study_id, []).append(result)
        return list(by_study.values())

    def finalists(self, operator: str, kind: str) -> list[Result]:
        """Recent finalists on one kind of device, newest first."""
        condition = f"final AND operator = ? AND kind = ? ORDER BY id DESC LIMIT {_RECENT_FINALS}"
        return [result for _, result in self._results(condition, operator, kind)]

    def wrong(self, operator: str, kind: str) -> list[Result]:
        """Every wrong answer seen on one kind of device."""
        condition = "status = 'wrong' AND operator = ? AND kind = ? AND fingerprint != ''"
        return [result for _, result in self._results(condition, operator, kind)]

    def _column(self, study_id: int, column: Literal["study", "devices"], kind: type[T]) -> T:
        if (found := self._one(kind, f"SELECT {column} FROM studies WHERE id = ?", study_id)) is None:
            raise InputError(f"There is no study {study_id} in {self.path}.")
        return found

    def _one(self, kind: type[T], query: str, *parameters: object) -> T | None:
        with self._explained("read"):
            return next((from_json(text, kind) for (text,) in self._rows(query, *parameters)), None)

    def _results(self, condition: str, *parameters: object) -> list[tuple[int, Result]]:
        query = f"SELECT study, fingerprint, search, context, kernel, outcome FROM measurements WHERE {condition}"
        with self._reading() as join:
            rows = self._db.execute(query, parameters)
            return [(study, Result(join(*parts), fingerprint, search)) for study, fingerprint, search, *parts in rows]

    def _new_part(self, study_id: int, part_ids: _PartIds, part: Struct, *identity: object) -> tuple[int, str]:
        row = self._db.execute("INSERT INTO parts VALUES (NULL, ?, ?)", (study_id, pack(part)))
        return part_ids.setdefault(part, (row.lastrowid or 0, _short_digest(*identity)))

    def _row(self, study_id: int, result: Result, part_ids: _PartIds) -> tuple[object, ...]:
        taken, kind = result.measurement, result.measurement.device.kind
        if taken.status != "ok":
            refuse_unreadable(taken)
        context, kernel, outcome = split(taken)
        context_id, subject = part_ids.get(context) or self._new_part(
            study_id, part_ids, context, taken.operator, kind, taken.problem
        )
        kernel_id, config = part_ids.get(kernel) or self._new_part(study_id, part_ids, kernel, taken.config)
        keys = study_id, subject, config + taken.series, taken.operator, kind, result.search
        return *keys, taken.status, taken.final, result.fingerprint, context_id, kernel_id, pack(outcome)

    @contextmanager
    def _reading(self) -> Iterator[Callable[[int, int, bytes], Measurement]]:
        """One snapshot, which another program's writes do not disturb."""

        def part(part_id: int) -> bytes:
            for (fields,) in self._db.execute("SELECT CAST(fields AS BLOB) FROM parts WHERE id = ?", (part_id,)):
                return bytes(fields or b"")
            raise msgspec.DecodeError("a part of a measurement is missing")

        with self._transaction("read", "BEGIN"):
            yield joiner(part)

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
        if version < VERSION:
            with self._transaction():
                # Another program may have got there first.
                for statement in itertools.chain(*STEPS[self._version() :]):
                    self._db.execute(statement)
                self._db.execute(f"PRAGMA user_version = {VERSION}")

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
    def _transaction(self, verb: str = "write to", begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
        with self._explained(verb):
            try:
                self._db.execute(begin)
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
            if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY) or isinstance(error, OSError):
                advice = " TILETUNE_HOME can name another folder, which must be writable."
            reason = getattr(error, "strerror", None) or error
            raise StorageError(f"Could not {verb} the store {self.path}: {reason}.{advice}") from error


class Stored(NamedTuple):
    """A stored study, as the `Origin` of its results."""

    store: Store
    study_id: int

    def source_of(self, kernel: Kernel) -> Kept | None:
        return self.store.source_of(self.study_id, kernel)

    def profile_of(self, measurement: Measurement) -> Profile | None:
        return self.store.profile_of(self.study_id, measurement)

    def keep_profile(self, measurement: Measurement, profile: Profile) -> None:
        self.store.keep_profile(self.study_id, measurement, profile)


def _short_digest(*parts: object) -> str:
    return digest(*parts)[:24]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Nothing that is being read is garbage, and searching it for some again and again doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
            # This makes them old at a stroke; otherwise each young generation would be searched in its turn.
            gc.freeze()
            gc.unfreeze()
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
