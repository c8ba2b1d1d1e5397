"""The entries of the run that this process drives. Those that come at the same time share one commit."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NoReturn

from ...errors import PlanWaiting
from ...values.json_numbers import dumps_stored
from ..records import StoreError, Wait
from .connection import Kind, Lease
from .database import Change, Database, Entry, Row, entry_change, outcome_change, run_change


class Held(PlanWaiting):
    """A line of work goes no further: it waits for a person, its region was cut short, or the journal has failed."""


class Journal:
    def __init__(self, lease: Lease, database: Database, row: Row) -> None:
        """Reads the run, so it is made within the lease's `read`."""
        self.row = row
        #: The entries of earlier processes. No id comes up twice in one pass through a plan.
        self.past = {entry.id: entry for entry in database.entries(row.key)}
        self.answers = database.answers(row.key)
        #: What keeps the run from making any further call.
        self.fault: StoreError | None = None
        #: The entries that were staged and have not been put since.
        self.staged: set[Entry] = set()
        #: The calls that this pass has started, and that would be in doubt if it ended now.
        self.in_flight: set[Entry] = set()
        self._lease = lease
        self._count = len(self.past)
        #: What is not on the disk yet. What could not be written stays, as a call's outcome is worth saving late.
        self._changes: list[Change] = []
        #: How many changes have left that list.
        self._saved = 0
        self._saving = threading.Lock()
        self._waiters: list[asyncio.Future[None]] = []
        self._is_writing = False
        self._row_has_changed = False
        self._has_written = False
        self._is_closed = row.is_finished

    def set_value(self, entry: Entry, value: Any) -> None:
        entry.value = dumps_stored(value)

    def stage(self, entry: Entry) -> None:
        """Save the entry along with the next one, so that a resume which is refused before that changes nothing."""
        if not entry.number:
            entry.number = self._count = self._count + 1
        self._changes.append(entry_change(self.row.key, entry))
        self.staged.add(entry)

    def put(self, entry: Entry) -> None:
        """Save the entry soon. Entries reach the disk in the order in which they were put."""
        if not self._is_closed:
            self.stage(entry)
            self.staged.remove(entry)
            if entry.kind == "call" and entry.state == "started" and not entry.facts["repeatable"]:
                self.in_flight.add(entry)
            else:
                self.in_flight.discard(entry)
            if not self._has_written:
                self.row.status, self.row.error = "running", None
                self.row.waits = [each for each in self.row.waits if each.kind == "approval"]
                self.put_row()
            self._write_soon()

    def put_row(self) -> None:
        if not self._is_closed:
            self._row_has_changed = self._has_written = True
            self._write_soon()

    async def synced(self) -> None:
        """Wait until what has been put is on the disk. Raises `Held` if `fault` says why it is not."""
        if self._is_writing and not self._is_closed:
            await self._waiter()
        if self.fault:
            raise Held

    def save(self) -> None:
        """Commit here and now, in any thread."""
        saved = threading.Event()
        self._commit("write", then=saved.set)
        saved.wait()

    def close(
        self,
        status: str | None,
        error: dict[str, Any] | None = None,
        waits: Sequence[Wait] = (),
        outcome: str | None = None,
    ) -> asyncio.Future[None]:
        """Save how the pass ended. With no status, as after a crash, the run is left to be resumed.

        The future ends with the commit, which is made whether or not anything awaits it.
        """
        if status and not self.fault and not self._is_closed:
            self.row.status = status
            self.row.error = error
            self.row.waits = [*waits]
            self.put_row()
            if outcome:
                self._changes.append(outcome_change(self.row.key, outcome))
        self._is_closed = True
        waiter = self._waiter()
        if self._has_written:
            self._start_commit("write")
        else:
            waiter.set_result(None)
        return waiter

    def mismatch(self, what: str) -> StoreError:
        fix = "Resume it with the modules that it was started with, or start a new run"
        return StoreError(f"the run {self.row.id} does not match its journal: {what}. {fix}")

    def refuse(self, what: str) -> NoReturn:
        self.fault = self.fault or self.mismatch(what)
        raise Held

    def _waiter(self) -> asyncio.Future[None]:
        """Ends with the next commit that is started."""
        self._waiters.append(asyncio.get_running_loop().create_future())
        return self._waiters[-1]

    def _write_soon(self) -> None:
        if not self._is_writing:
            self._is_writing = True
            asyncio.get_running_loop().call_soon(self._write)

    def _write(self) -> None:
        if not self._is_closed:  # Otherwise `close` has started the last commit.
            self._start_commit("append")

    def _start_commit(self, kind: Kind) -> None:
        waiters, self._waiters = self._waiters, []
        if self._row_has_changed:
            self._changes.append(run_change(self.row, self._count))
            self._row_has_changed = False
        changes, end = self._unsaved()
        if kind == "append" and self._lease.append_now(changes):
            self._note_saved(end)
            self._commit_ended(waiters)
            return
        loop = asyncio.get_running_loop()
        loop_thread = threading.get_ident()

        def on_the_loop() -> None:
            if threading.get_ident() == loop_thread:
                self._commit_ended(waiters)
            else:
                with suppress(RuntimeError):  # The event loop has closed.
                    loop.call_soon_threadsafe(self._commit_ended, waiters)

        self._commit(kind, then=on_the_loop)

    def _commit_ended(self, waiters: list[asyncio.Future[None]]) -> None:
        self._is_writing = False
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
        if self._waiters or (not self.fault and (self._changes or self._row_has_changed)):
            self._write_soon()

    def _commit(self, kind: Kind, then: Callable[[], None]) -> None:
        """Have the changes written, or `fault` set, and `then` called in whichever thread has done that.

        Two commits may overlap, which is harmless, as they keep their order and each change sets a whole row.
        """
        changes, end = self._unsaved()

        def write(database: Database) -> None:
            database.write(changes)
            if self.row.status == "waiting":
                database.mark_if_ready(self.row.key)

        def ended(commit: Future[None]) -> None:
            if error := commit.exception():
                self.fault = self.fault or (error if isinstance(error, StoreError) else StoreError(repr(error)))
            else:
                self._note_saved(end)
            then()

        self._lease.submit(kind, write).add_done_callback(ended)

    def _unsaved(self) -> tuple[list[Change], int]:
        """The changes that are not on the disk, and what `_saved` will be once they are."""
        with self._saving:
            changes = self._changes[:]
            return changes, self._saved + len(changes)

    def _note_saved(self, end: int) -> None:
        with self._saving:
            if end > self._saved:
                del self._changes[: end - self._saved]
                self._saved = end
