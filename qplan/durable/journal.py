"""The entries of the run that this process drives. Those that come at the same time share one commit."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any, NoReturn

from ..errors import PlanWaiting
from ..runtime.threads import Job
from .database import Change, Database, Entry, Row, entry_change, run_change
from .records import StoreError, Wait

#: A commit that takes longer would hold up the host's event loop, and dwarfs the cost of a thread.
_QUICK_SECONDS = 0.002


class Held(PlanWaiting):
    """A line of work goes no further: it waits for a person, its region was cut short, or the journal has failed."""


class Journal:
    def __init__(self, database: Database, row: Row) -> None:
        self.row, self._database = row, database
        #: The entries of earlier processes. No id comes up twice in one pass through a plan.
        self.past = {entry.id: entry for entry in database.entries(row.key)}
        self.answers = database.answers(row.key)
        #: What keeps the run from making any further call.
        self.fault: StoreError | None = None
        #: The entries that were staged and have not been put since.
        self.staged: set[Entry] = set()
        self._count = len(self.past)
        #: What is not on the disk yet. What could not be written stays, as a call's outcome is worth saving late.
        self._changes: list[Change] = []
        self._saving = threading.Lock()
        self._waiters: list[asyncio.Future[None]] = []
        self._is_writing = self._row_has_changed = self._has_written = False
        self._is_quick, self._is_closed = True, row.is_finished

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
        if self._is_writing:
            self._waiters.append(waiter := asyncio.get_running_loop().create_future())
            await waiter
        if self.fault:
            raise Held

    def save(self, patient: bool = True) -> bool:
        """Commit here and now, in any thread. Unless `patient`, gives false when another connection is writing."""
        with self._saving:
            changes, started = self._changes[:], perf_counter()
            try:
                if changes and not self._database.write(changes, patient):
                    return False
                del self._changes[: len(changes)]
            except Exception as error:
                self.fault = self.fault or (error if isinstance(error, StoreError) else StoreError(repr(error)))
            self._is_quick = perf_counter() - started < _QUICK_SECONDS if changes else self._is_quick
            return True

    async def close(self, status: str | None, error: dict[str, Any] | None = None, waits: Sequence[Wait] = ()) -> None:
        """Save how the pass ended. With no status, as after a crash, the run is left to be resumed."""
        if status and not self.fault and not self._is_closed:
            self.row.status, self.row.error, self.row.waits = status, error, [*waits]
            self.put_row()
        self._is_closed = True
        with suppress(Held):
            await self.synced()

    def mismatch(self, what: str) -> StoreError:
        fix = "Resume it with the modules that it was started with, or start a new run"
        return StoreError(f"the run {self.row.id} does not match its journal: {what}. {fix}")

    def refuse(self, what: str) -> NoReturn:
        self.fault = self.fault or self.mismatch(what)
        raise Held

    def _write_soon(self) -> None:
        if not self._is_writing:
            self._is_writing = True
            asyncio.get_running_loop().call_soon(self._write)

    def _write(self) -> None:
        waiters, self._waiters = self._waiters, []
        if self._row_has_changed:
            self._changes.append(run_change(self.row, self._count))
            self._row_has_changed = False

        def ended(_: object = None) -> None:
            self._is_writing = False
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)
            if self._waiters or (not self.fault and (self._changes or self._row_has_changed)):
                self._write_soon()

        if self._is_quick and self.save(patient=False):
            ended()
        else:
            Job(self.save).outcome.add_done_callback(ended)
