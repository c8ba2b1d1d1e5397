"""Durable runs in one SQLite file."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ...launch import Launch
from ...modules.registry import ModuleRegistry
from ...options import EnvironmentOptions, HostOptions, ResumeOptions, check_options
from ...plan import Plan
from ...values.json_numbers import loads_stored
from ..records import CallInfo, Decisions, RunInfo, checked_id, choose
from .connection import Lease, Work, connection_to
from .database import EARLIER_CALL, Database, Entry, Row
from .driver import Driver, undecided

if TYPE_CHECKING:
    from ...runtime.context import ExecutionContext

DEFAULT_PATH = os.path.join(".qplan", "runs.db")
#: `prune` removes this many runs in a commit, so that other processes can write in between.
_PRUNED_AT_ONCE = 100


class RunStore:
    """Pass one as `store=` to make a run durable. It holds no file open between uses, and is made by its first run.

    While it exists, no plan in this process can read, write or list the store's files.

    >>> import asyncio, tempfile, qplan
    >>> async def main(store):
    ...     try:
    ...         await qplan.run_qplan('approve message="Go?"\\nreturn 7', store=store, run_id="r1")
    ...     except qplan.PlanWaiting as waiting:
    ...         await store.approve(waiting.run_id)
    ...     return (await store.resume("r1")).result
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     asyncio.run(main(RunStore(f"{folder}/runs.db")))
    7
    """

    def __init__(self, path: str | os.PathLike[str] = DEFAULT_PATH) -> None:
        self.path = Path(os.path.realpath(path))
        self._connection = connection_to(self.path)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path,)

    async def runs(self) -> list[RunInfo]:
        """Every run, the newest first."""
        if not self.path.exists():
            return []
        return await self._described(lambda database: [_info(database, row) for row in database.rows()])

    async def show(self, run_id: str) -> RunInfo:
        """One run with its plan, its params and its calls."""

        def read(database: Database) -> list[RunInfo]:
            row = database.row(checked_id(run_id))
            plan = database.plan(row.key)
            entries = database.entries(row.key)
            calls = [_call_info(each) for each in entries if each.kind in ("call", EARLIER_CALL)]
            info = _info(database, row)
            if info.status == "interrupted":
                approvals = [each for each in row.waits if each.kind != "call"]
                info = info._replace(waits=[*approvals, *undecided(row, entries)])
            updated = max([info.updated, *(each.ended or each.started for each in calls)])
            return [info._replace(updated=updated, source=plan["source"], params=plan["params"], calls=calls)]

        [info] = await self._described(read)
        return info

    async def approve(self, run_id: str, approval: str | None = None) -> None:
        """Say yes to an approval, whose id is needed only if several wait. `resume` then carries on."""
        await self._answer(run_id, approval, True)

    async def reject(self, run_id: str, approval: str | None = None) -> None:
        """Say no to an approval. On `resume` the call that asked for it fails."""
        await self._answer(run_id, approval, False)

    async def delete(self, run_id: str) -> None:
        """Remove a run that no process is driving."""

        def remove(database: Database) -> None:
            row = database.row(checked_id(run_id))
            if not row.is_over:
                lease.lock(database, row)
            database.remove(row.key)

        async with Lease(self._connection) as lease:
            await lease.write(remove)

    async def prune(self, older_than: float) -> list[str]:
        """Remove the completed, stopped and aborted runs that ended over this many seconds ago. Gives their ids."""

        def remove(rows: list[Row], database: Database) -> None:
            for row in rows:
                database.remove(row.key)

        if not self.path.exists():
            return []
        async with Lease(self._connection) as lease:
            rows = await lease.read(Database.rows)
            old = [row for row in rows if row.is_over and row.updated < time.time() - older_than]
            for first in range(0, len(old), _PRUNED_AT_ONCE):
                await lease.write(partial(remove, old[first : first + _PRUNED_AT_ONCE]))
        return [row.id for row in old]

    async def resume(
        self,
        run_id: str,
        *,
        registry: ModuleRegistry | None = None,
        retry: bool | Collection[str] = False,
        results: Mapping[str | None, Any] | None = None,
        accept: str | None = None,
        **options: Unpack[ResumeOptions],
    ) -> ExecutionContext:
        """Carry on with a run, and end as `run_qplan` does. A finished run gives its outcome, with no modules.

        Of the calls that were in flight, `retry` makes all, or those with these ids, again; `results` gives their
        values by id, or under None for the only one. `accept` is the id in a report of calls whose arguments differ.
        Limits and permissions are the run's own unless they are given.
        """
        check_options({"registry": registry}, EnvironmentOptions)
        check_options(options, ResumeOptions)
        plan, resuming = await self.resumption(run_id, registry, Decisions(retry, results or {}, accept), options)
        return await plan.run(**resuming)

    async def resumption(
        self, run_id: str, registry: ModuleRegistry | None, decisions: Decisions, options: Mapping[str, Any]
    ) -> tuple[Plan, dict[str, Any]]:
        """A run's plan, and the options with which its `run` or `start` resumes it."""
        return await Driver(self._connection, decisions).resumption(run_id, registry, options)

    async def serve(
        self,
        *,
        registry: ModuleRegistry | None = None,
        stop: asyncio.Event | None = None,
        **options: Unpack[HostOptions],
    ) -> None:
        """Resume the runs that are `ready` or `interrupted`, with these options of `resume`, until cancelled.

        Setting `stop` is gentler: no further call starts, the changes in flight get 30 seconds to end, and it returns.
        Either way its runs are left for the next worker. It reports to the logger `qplan.worker`.
        """
        check_options({"registry": registry}, EnvironmentOptions)
        check_options(options, HostOptions)
        await self.serve_with(registry, lambda _: {**options}, stop or asyncio.Event())

    async def serve_with(
        self,
        registry: ModuleRegistry | None,
        options_for: Callable[[dict[str, Any]], dict[str, Any]],
        stop: asyncio.Event,
    ) -> None:
        """`serve`, with the options of each run made from what `started_with` gives for it."""
        from .serving import Worker

        await Worker(self._connection, registry, options_for).serve(stop)

    async def judges_errors(self, run_id: str | None) -> bool:
        return await Driver(self._connection).judges_errors(run_id)

    async def started_with(self, run_id: str) -> dict[str, Any]:
        """A run's `source`, `params`, `limits` and `permissions`, as plain data."""
        async with Lease(self._connection) as lease:
            return await lease.read(lambda database: database.plan(database.row(checked_id(run_id)).key))

    async def drive(self, launch: Launch) -> ExecutionContext:
        """What `Plan.run` calls. A run whose id is in the store already is resumed."""
        return await Driver(self._connection, starts=True).drive(launch)

    async def _answer(self, run_id: str, approval: str | None, approved: bool) -> None:
        def answer(database: Database) -> None:
            row = database.row(checked_id(run_id))
            database.answer(row.key, choose(run_id, row.waits, "approval", approval).id, approved)

        async with Lease(self._connection) as lease:
            await lease.write(answer)

    async def _described(self, describe: Work[list[RunInfo]]) -> list[RunInfo]:
        """A run that ends between the look at its row and the look at its lock seems interrupted, so look again."""
        async with Lease(self._connection) as lease:
            first = await lease.read(describe)
            interrupted = {each.id for each in first if each.status == "interrupted"}
            if not interrupted:
                return first
            again = {each.id: each for each in await lease.read(describe)}
        return [again.get(each.id, each) if each.id in interrupted else each for each in first]


def _info(database: Database, row: Row) -> RunInfo:
    status = row.status
    if status in ("running", "ready") and database.locks.is_run_held(row.key):
        status = "running"
    elif status == "running":
        status = "interrupted"
    error = row.error["message"] if row.error else None
    return RunInfo(row.id, status, row.title, row.created, row.updated, error, row.waits)


def _call_info(entry: Entry) -> CallInfo:
    facts, result = entry.facts, loads_stored(entry.value or "null")
    error = facts["error"]["message"] if entry.state == "failed" else None
    about = (entry.id, facts["line"], facts["call"], facts["arguments"])
    return CallInfo(*about, entry.state, entry.started, entry.ended, result, error)
