"""The SQLite file. `docs/durable-runs.md` describes its format, which later releases must go on reading."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .records import StoreError, Wait

FORMAT = 1
_APPLICATION = int.from_bytes(b"qpln")
_PATIENCE_SECONDS = 30
_STATUSES = ("running", "waiting", "failed", "completed", "stopped")
_SCHEMA = (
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
    f"pragma user_version = {FORMAT}",
)

#: An SQL statement and its parameters.
Change = tuple[str, Sequence[Any]]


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


class Database:
    """One connection. Whatever goes wrong with the file is a `StoreError`."""

    def __init__(self, path: Path, create: bool = False) -> None:
        self.path, self._in_use, self._patience = path, threading.Lock(), _PATIENCE_SECONDS
        with self.guarded():
            if create:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            elif not path.exists():
                raise StoreError(f"there is no store at {path}: name the one that the run used, with --store")
            self._sql = sqlite3.connect(path, timeout=self._patience, isolation_level=None, check_same_thread=False)
            try:
                self._prepare()
            except BaseException:
                self._sql.close()
                raise

    def _prepare(self) -> None:
        is_new = self._is_new()
        # macOS leaves a plain fsync in the drive's cache.
        self._sql.executescript("pragma synchronous = full; pragma fullfsync = on; pragma secure_delete = on")
        if is_new:
            self._use_log()
            with self.transaction():
                for statement in _SCHEMA if self._is_new() else ():
                    self._sql.execute(statement)

    def _is_new(self) -> bool:
        application, version, tables = self._sql.execute(
            "select *, (select count(*) from sqlite_master) from pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return True
        if application != _APPLICATION:
            raise StoreError(f"{self.path} is another program's database: give the runs a file of their own")
        if version > FORMAT:
            raise StoreError(f"{self.path} has format {version}, and this qplan reads up to {FORMAT}: upgrade qplan")
        return False

    def _use_log(self) -> None:
        """SQLite does not wait here for another process that is making the same file."""
        for tries_left in reversed(range(_PATIENCE_SECONDS * 100)):
            try:
                self._sql.execute("pragma journal_mode = wal")
                return
            except sqlite3.OperationalError as error:
                if not (tries_left and is_busy(error)):
                    raise
                time.sleep(0.01)

    def close(self) -> None:
        with self._in_use:
            self._sql.close()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._explained(error) from error
        except (ValueError, TypeError) as error:
            raise self._damaged(str(error)[:100]) from error

    def _explained(self, error: Exception) -> StoreError:
        name, reason = getattr(error, "sqlite_errorname", ""), getattr(error, "strerror", None) or str(error)[:100]
        if is_busy(error):
            return StoreError(f"another process has kept {self.path} locked for {_PATIENCE_SECONDS} seconds: end it")
        if isinstance(error, OSError) or name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
            return StoreError(f"cannot use the store {self.path} ({reason}): name a file that you can write")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return StoreError(f"cannot write to {self.path} ({reason}): if the disk is full, make room and resume")
        return self._damaged(reason)

    def _damaged(self, reason: str) -> StoreError:
        return StoreError(f"{self.path} is damaged or is no store of runs ({reason}): restore it, or use another file")

    @contextmanager
    def transaction(self, kind: str = "immediate") -> Iterator[None]:
        self._sql.execute(f"begin {kind}")
        with self._sql:
            yield

    def write(self, changes: Sequence[Change], patient: bool = True) -> bool:
        """Commit all the changes, or none. Unless `patient`, gives false when another connection is writing."""
        with self._in_use:
            try:
                if self._patience != (patience := _PATIENCE_SECONDS * patient):
                    self._sql.execute(f"pragma busy_timeout = {patience * 1000}")
                    self._patience = patience
                if len(changes) == 1:
                    self._sql.execute(*changes[0])
                else:
                    with self.transaction():
                        for change in changes:
                            self._sql.execute(*change)
            except sqlite3.Error as error:
                if patient or not is_busy(error):
                    raise self._explained(error) from error
                return False
        return True

    def rows(self, run_id: str | None = None) -> list[Row]:
        """The run with this id, or all runs with the newest first. Approvals that have an answer are no waits."""
        query = "select key, id, title, created, updated, status, error, waits from runs"
        found = self._sql.execute(*((f"{query} where id = ?", [run_id]) if run_id else (f"{query} order by key desc",)))
        rows = []
        for key, name, title, created, updated, status, error, text in found.fetchall():
            waits = [Wait(**each) for each in json.loads(text)]
            answers = self.answers(key) if waits else {}
            waits = [each for each in waits if each.id not in answers]
            failure = json.loads(error)
            if status not in _STATUSES or (failure is not None and "message" not in dict(failure)):
                raise self._damaged(f"the run {name} has no known status")
            rows.append(Row(key, name, json.loads(title), created, updated, status, failure, waits))
        return rows

    def row(self, run_id: str) -> Row:
        if found := self.rows(run_id):
            return found[0]
        raise StoreError(f"there is no run {run_id!r} in {self.path}: `qplan runs` lists those that there are")

    def add(self, run_id: str, title: str | None, plan: dict[str, Any]) -> None:
        """Nothing changes if there is such a run."""
        text, now = json.dumps(plan), time.time()
        self._sql.execute(
            "insert into runs select null, ?1, ?2, ?3, ?4, ?5, ?5, 'running', 'null', '[]', 0"
            " where not exists (select 1 from runs where id = ?1)",
            (run_id, json.dumps(title), text, _checksum(text), now),
        )

    def plan(self, key: int) -> dict[str, Any]:
        """What the run was started with."""
        text, checksum = self._sql.execute("select plan, checksum from runs where key = ?", [key]).fetchone()
        if checksum != _checksum(text):
            raise self._damaged("a plan does not match its checksum")
        return json.loads(text)  # type: ignore[no-any-return]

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

    def remove(self, key: int) -> None:
        tables = ("entries where run", "answers where run", "runs where key")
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


def is_busy(error: Exception) -> bool:
    return str(getattr(error, "sqlite_errorname", "")).startswith("SQLITE_BUSY")


def _checksum(*texts: str) -> int:
    return zlib.crc32("\n".join(texts).encode())
