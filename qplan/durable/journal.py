"""The entries of the run that this process drives. Those that come at the same time share one commit."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from time import perf_counter
from typing import Any, NoReturn

from ..errors import PlanWaiting
from ..runtime.threads import Job
from .database import Database, Entry, Row, entry_change, run_change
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
        self._count = len(self.past)
        self._changed: dict[Entry, None] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._is_writing = self._row_has_changed = self._has_written = False
        self._is_quick, self._is_closed = True, row.is_finished

    def stage(self, entry: Entry) -> None:
        """Save the entry along with the next one, so that a resume which is refused before that changes nothing."""
        if not entry.number:
            entry.number = self._count = self._count + 1
        self._changed[entry] = None

    def put(self, entry: Entry) -> None:
        """Save the entry soon. Entries reach the disk in the order in which they were put."""
        if not self._is_closed:
            self.stage(entry)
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
        """Wait until what has been put is on the disk, or `fault` says why it is not."""
        if self._is_writing:
            self._waiters.append(waiter := asyncio.get_running_loop().create_future())
            await waiter

    async def close(self, status: str | None, error: dict[str, Any] | None = None, waits: Sequence[Wait] = ()) -> None:
        """Save how the pass ended. With no status, as after a crash, the run is left to be resumed."""
        if status and not self.fault and not self._is_closed:
            self.row.status, self.row.error, self.row.waits = status, error, [*waits]
            self.put_row()
        self._is_closed = True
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
        entries, waiters, self._changed, self._waiters = self._changed, self._waiters, {}, []
        changes = [entry_change(self.row.key, entry) for entry in entries]
        changes += [run_change(self.row, self._count)] if self._row_has_changed else []
        has_row, self._row_has_changed = self._row_has_changed, False

        def commit(patient: bool) -> bool:
            started = perf_counter()
            is_done = self._database.write(changes, patient)
            self._is_quick = perf_counter() - started < _QUICK_SECONDS
            return is_done

        def ended(error: BaseException | None) -> None:
            self._is_writing = False
            if error:
                self.fault = self.fault or (error if isinstance(error, StoreError) else StoreError(repr(error)))
                # They are tried again with the next entry: the outcome of a call is worth saving late.
                self._changed, self._row_has_changed = entries | self._changed, has_row or self._row_has_changed
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)
            if self._waiters or (not error and (self._changed or self._row_has_changed)):
                self._write_soon()

        try:
            is_done = not changes or (self._is_quick and commit(False))
        except Exception as error:
            return ended(error)
        if is_done:
            return ended(None)
        return Job(commit, True).outcome.add_done_callback(lambda job: ended(job.result()[1]))
