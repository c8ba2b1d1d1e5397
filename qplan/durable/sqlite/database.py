"""The SQLite file. `docs/durable-runs.md` describes its format, which later releases must go on reading."""

from __future__ import annotations

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...values.json_numbers import dumps_stored, loads_stored
from ..records import StoreError, Wait
from .locks import WRITING, Locks

_APPLICATION = int.from_bytes(b"qpln")
_STATUSES = ("running", "waiting", "ready", "failed", "aborted", "completed", "stopped")
#: What makes each format from the one before it.
_MIGRATIONS = (
    (
        """create table runs (
        key integer primary key autoincrement, id text not null unique, title text not null,
        plan text not null, checksum integer not null, created real not null, updated real not null,
        status text not null, error text not null, waits text not null, entries integer not null)""",
        """create table entries (
        run integer not null, number integer not null, id text not null, kind text not null, state text not null,
        started real not null, ended real, facts text not null, value text, checksum integer not null,
        primary key (run, number)) without rowid""",
        """create table answers (
        run integer not null, id text not null, answer text not null, time real not null,
        primary key (run, id)) without rowid""",
        f"pragma application_id = {_APPLICATION}",
    ),
    (
        "create table outcomes (run integer primary key, outcome text not null, checksum integer not null)",
        "create index unsettled on runs (status) where status in ('running', 'ready')",
    ),
)
FORMAT = len(_MIGRATIONS)

#: The kind of a call's entry once its run has gone back to before it, after an `undo`.
EARLIER_CALL = "earlier call"

#: An SQL statement and its parameters.
Change = tuple[str, Sequence[Any]]


class Busy(Exception):
    """Another process is in the way, and nothing has been done."""


@dataclass(slots=True, eq=False)
class Entry:
    """One thing that a run could not work out again from its plan."""

    id: str
    kind: str
    state: str
    started: float
    facts: dict[str, Any] = field(default_factory=dict)
    ended: float | None = None
    #: JSON text.
    value: str | None = None
    #: Its position in the journal, from 1; 0 until it is there.
    number: int = 0


@dataclass
class Row:
    """One run."""

    key: int
    id: str
    title: str | None
    created: float
    updated: float
    status: str
    error: dict[str, Any] | None
    waits: list[Wait]

    @property
    def is_finished(self) -> bool:
        return self.status in ("completed", "stopped")

    @property
    def is_over(self) -> bool:
        """Whether nothing will write to it again."""
        return self.is_finished or self.status == "aborted"


class Database:
    """For one thread at a time, within a `transaction`, which opens the file. It never waits for another process.

    Whatever goes wrong with the file is a `StoreError`.
    """

    _sql: sqlite3.Connection

    def __init__(self, path: Path) -> None:
        self.path = path
        self.locks = Locks(path)
        self._is_connected = False
        #: The file that was opened, and its format as the current transaction finds it.
        self._file: os.stat_result | None = None
        self._format = 0

    @contextmanager
    def transaction(self, is_write: bool, create: bool = False) -> Iterator[None]:
        """Raises `Busy`. A write brings a file of an earlier format up to date, and a read leaves it as it is."""
        with self.guarded():
            self._connect(create)
            with self._begun(is_write):
                yield

    def append(self, changes: Sequence[Change]) -> bool:
        """A whole write to a file that is open, in as few steps as can be, since every call of a run makes one.

        False if it has failed. A `transaction` then tells why.
        """
        if not (self._is_connected and self._is_in_place() and self.locks.acquire(WRITING)):
            return False
        try:
            with self._sql:
                if len(changes) > 1:
                    self._sql.execute("begin immediate")
                self.write(changes)
        except (sqlite3.Error, ValueError):
            return False
        finally:
            self.locks.release(WRITING)
        return True

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a transaction, which is undone if it raises."""
        self._sql.execute("savepoint part")
        try:
            yield
        except Exception:
            if self.in_transaction:  # After a full disk, say, SQLite has undone all of it.
                self._sql.execute("rollback to part")
            raise
        self._sql.execute("release part")

    @property
    def in_transaction(self) -> bool:
        return self._sql.in_transaction

    def disconnect(self) -> None:
        """Close the file but keep the runs' locks. The next transaction opens it again."""
        if self._is_connected:
            self._is_connected = False
            self._sql.close()

    def close(self) -> None:
        self.disconnect()
        self.locks.close()
        self._file = None

    def _connect(self, create: bool) -> None:
        if self._file is None:
            if create:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
            elif not self.path.exists():
                raise StoreError(f"there is no store at {self.path}: name the one that the run used, with --store")
            self._file = self.path.stat()
        elif not self._is_in_place():
            raise StoreError(f"{self.path} was removed or replaced while runs were using it: let them end first")
        if self._is_connected:
            return
        self._sql = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        self._is_connected = True
        try:
            is_new = self._read_format() == 0
            # macOS leaves a plain fsync in the drive's cache.
            self._sql.executescript("pragma synchronous = full; pragma fullfsync = on")
            self._sql.executescript("pragma secure_delete = on; pragma temp_store = memory")
            if is_new:
                with self._write_lock():
                    self._sql.execute("pragma journal_mode = wal")
                with self._begun(is_write=True):
                    pass  # Its migrations have made the tables.
        except BaseException:
            self.disconnect()
            raise

    def _is_in_place(self) -> bool:
        try:
            return self._file is not None and os.path.samestat(self._file, os.stat(self.path))
        except OSError:
            return False

    def _read_format(self) -> int:
        """0 for an empty file."""
        application, version, tables = self._sql.execute(
            "select *, (select count(*) from sqlite_master) from pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return 0
        if application != _APPLICATION:
            raise StoreError(f"{self.path} is another program's database: give the runs a file of their own")
        if version > FORMAT:
            raise StoreError(f"{self.path} has format {version}, and this qplan reads up to {FORMAT}: upgrade qplan")
        if version < 1:
            raise self._damaged("it has no format")
        return int(version)

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """SQLite before 3.51.3 can lose a commit that starts the log afresh while another connection begins a
        checkpoint (https://sqlite.org/wal.html#walresetbug). A checkpoint runs at the end of a commit, outside SQLite's
        own lock for writing, but inside this one. It is taken on any version, as the other process may have an old one.
        """
        if not self.locks.acquire(WRITING):
            raise Busy
        try:
            yield
        finally:
            self.locks.release(WRITING)

    @contextmanager
    def _begun(self, is_write: bool) -> Iterator[None]:
        with self._write_lock() if is_write else nullcontext(), self._sql:
            self._sql.execute("begin immediate" if is_write else "begin")
            (self._format,) = self._sql.execute("pragma user_version").fetchone()
            if self._format != FORMAT:
                self._format = self._read_format()
                if is_write:
                    self._migrate()
            yield

    def _migrate(self) -> None:
        for statements in _MIGRATIONS[self._format :]:
            for statement in statements:
                self._sql.execute(statement)
        self._sql.execute(f"pragma user_version = {FORMAT}")
        self._format = FORMAT
        for (key,) in self._sql.execute("select distinct run from answers").fetchall():
            with suppress(StoreError, ValueError, TypeError):  # A damaged run must not shut the others out.
                self.mark_if_ready(key)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from error
        except (ValueError, TypeError) as error:
            raise self._damaged(str(error)[:100]) from error

    def _explained(self, error: Exception) -> Exception:
        name = getattr(error, "sqlite_errorname", "")
        reason = getattr(error, "strerror", None) or str(error)[:100]
        if name.startswith("SQLITE_BUSY"):
            return Busy()
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return StoreError(f"cannot write to {self.path} ({reason}): if the disk is full, make room and resume")
        if isinstance(error, OSError) or name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
            return StoreError(f"cannot use the store {self.path} ({reason}): name a file that you can write")
        return self._damaged(reason)

    def _damaged(self, reason: str) -> StoreError:
        return StoreError(f"{self.path} is damaged or is no store of runs ({reason}): restore it, or use another file")

    def write(self, changes: Sequence[Change]) -> None:
        for change in changes:
            self._sql.execute(*change)

    def rows(self, run_id: str | None = None) -> list[Row]:
        """The run with this id, or all runs with the newest first. Approvals that have an answer are no waits."""
        query = "select key, id, title, created, updated, status, error, waits from runs"
        found = self._sql.execute(*((f"{query} where id = ?", [run_id]) if run_id else (f"{query} order by key desc",)))
        rows = []
        for key, name, title, created, updated, status, error, text in found.fetchall():
            waits = self._unanswered(key, text)
            if status == "waiting" and not waits:  # Format 1 does not store "ready".
                status = "ready"
            failure = json.loads(error)
            if status not in _STATUSES or (failure is not None and "message" not in dict(failure)):
                raise self._damaged(f"the run {name} has no known status")
            rows.append(Row(key, name, json.loads(title), created, updated, status, failure, waits))
        return rows

    def row(self, run_id: str) -> Row:
        if found := self.rows(run_id):
            return found[0]
        raise StoreError(f"there is no run {run_id!r} in {self.path}: `qplan runs` lists those that there are")

    def unsettled(self) -> dict[int, str]:
        """The ids of the runs that are running, interrupted or ready, by key, the oldest first."""
        query = "select key, id from runs indexed by unsettled where status in ('running', 'ready') order by key"
        return dict(self._sql.execute(query)) if self._format > 1 else {}

    def add(self, run_id: str, title: str | None, plan: dict[str, Any]) -> bool:
        """False if there is such a run, and then nothing changes."""
        text, now = dumps_stored({**plan, "format": FORMAT}), time.time()
        added = self._sql.execute(
            "insert into runs select null, ?1, ?2, ?3, ?4, ?5, ?5, 'running', 'null', '[]', 0"
            " where not exists (select 1 from runs where id = ?1)",
            (run_id, json.dumps(title), text, _checksum(text), now),
        )
        return added.rowcount == 1

    def plan(self, key: int) -> dict[str, Any]:
        """What the run was started with."""
        text, checksum = self._sql.execute("select plan, checksum from runs where key = ?", [key]).fetchone()
        if checksum != _checksum(text):
            raise self._damaged("a plan does not match its checksum")
        plan: dict[str, Any] = loads_stored(text)
        # Format 1 stored the default too, which unlike a number that the host has set is no cap.
        if plan.pop("format", 1) == 1 and plan["limits"]["concurrency"] == 100:
            del plan["limits"]["concurrency"]
        return plan

    def entries(self, key: int) -> list[Entry]:
        """A lost entry would repeat an effect, so their numbers are checked as well as their contents."""
        entries: list[Entry] = []
        (least,) = self._sql.execute("select entries from runs where key = ?", [key]).fetchone()
        for row in self._sql.execute("select * from entries where run = ? order by number", [key]):
            _, number, name, kind, state, started, ended, facts, value, checksum = row
            if number != len(entries) + 1 or checksum != _checksum(name, kind, state, facts, value or ""):
                raise self._damaged(f"entry {len(entries) + 1} of the run is missing or has changed")
            entries.append(Entry(name, kind, state, started, json.loads(facts), ended, value, number))
        if len(entries) < least:
            raise self._damaged(f"the run has {len(entries)} of its {least} entries")
        return entries

    def answers(self, key: int) -> dict[str, tuple[bool, float]]:
        found = self._sql.execute("select id, answer, time from answers where run = ?", [key]).fetchall()
        if any(answer not in ("approved", "rejected") for _, answer, _ in found):
            raise self._damaged("an answer is neither yes nor no")
        return {name: (answer == "approved", when) for name, answer, when in found}

    def answer(self, key: int, wait_id: str, approved: bool) -> None:
        answer = "approved" if approved else "rejected"
        self._sql.execute("insert into answers values (?, ?, ?, ?)", (key, wait_id, answer, time.time()))
        self.mark_if_ready(key)

    def mark_if_ready(self, key: int) -> None:
        """Store that a waiting run has all its answers, so that a worker finds it without reading the others."""
        found = self._sql.execute("select waits from runs where key = ? and status = 'waiting'", [key]).fetchone()
        if found and not self._unanswered(key, found[0]):
            self._sql.execute("update runs set status = 'ready' where key = ?", [key])

    def _unanswered(self, key: int, waits_text: str) -> list[Wait]:
        waits = [Wait(**each) for each in json.loads(waits_text)]
        answers = self.answers(key) if waits else {}
        return [each for each in waits if each.id not in answers]

    def outcome(self, key: int) -> str | None:
        """JSON text, or None for a run that is not finished, or whose outcome was not stored."""
        query = "select outcome, checksum from outcomes where run = ?"
        found = self._sql.execute(query, [key]).fetchone() if self._format > 1 else None
        if found and found[1] != _checksum(found[0]):
            raise self._damaged("an outcome does not match its checksum")
        return found[0] if found else None

    def remove(self, key: int) -> None:
        tables = ("entries where run", "answers where run", "outcomes where run", "runs where key")
        self.write([(f"delete from {rows} = ?", [key]) for rows in tables])


def entry_change(key: int, entry: Entry) -> Change:
    facts, value = json.dumps(entry.facts), entry.value
    checksum = _checksum(entry.id, entry.kind, entry.state, facts, value or "")
    row = (key, entry.number, entry.id, entry.kind, entry.state, entry.started, entry.ended, facts, value, checksum)
    return "replace into entries values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row


def run_change(row: Row, entries: int) -> Change:
    waits = json.dumps([each._asdict() for each in row.waits])
    values = (time.time(), row.status, json.dumps(row.error), waits, entries, row.key)
    return "update runs set updated = ?, status = ?, error = ?, waits = ?, entries = ? where key = ?", values


def outcome_change(key: int, outcome: str) -> Change:
    return "replace into outcomes values (?, ?, ?)", (key, outcome, _checksum(outcome))


def _checksum(*texts: str) -> int:
    return zlib.crc32("\n".join(texts).encode())
