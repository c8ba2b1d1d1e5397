"""Durable runs in one SQLite file."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..limits import Limits
from ..modules.registry import ModuleRegistry
from ..permissions import Permissions
from ..plan import Plan
from .database import Database, Entry, Row
from .driver import Driver, undecided
from .locks import RunLock
from .records import CallInfo, Decisions, RunInfo, checked_id, choose

if TYPE_CHECKING:
    from ..runtime.context import ExecutionContext
    from ..runtime.execution import Execution

T = TypeVar("T")

DEFAULT_PATH = os.path.join(".qplan", "runs.db")


class RunStore:
    """Pass one as `store=` to make a run durable. It holds no file open between uses, and is made by its first run.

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

    async def runs(self) -> list[RunInfo]:
        """Every run, the newest first."""
        return await self._use(lambda database: [*map(self._info, database.rows())]) if self.path.exists() else []

    async def show(self, run_id: str) -> RunInfo:
        """One run with its plan, its params and its calls."""

        def read(database: Database) -> RunInfo:
            with database.transaction("deferred"):
                row = database.row(checked_id(run_id))
                plan, entries = database.plan(row.key), database.entries(row.key)
            calls, info = [_call_info(each) for each in entries if each.kind == "call"], self._info(row)
            if info.status == "interrupted":
                info = info._replace(
                    waits=[*(each for each in row.waits if each.kind != "call"), *undecided(row, entries)]
                )
            updated = max([info.updated, *(each.ended or each.started for each in calls)])
            return info._replace(updated=updated, source=plan["source"], params=plan["params"], calls=calls)

        return await self._use(read)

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
            with RunLock(self.path, row) as lock:
                database.remove(row.key)
                lock.is_spent = True

        await self._use(remove)

    async def prune(self, older_than: float) -> list[str]:
        """Remove the completed and stopped runs that ended more than this many seconds ago, and give their ids."""

        def remove(database: Database) -> list[str]:
            rows = [row for row in database.rows() if row.is_finished and row.updated < time.time() - older_than]
            for row in rows:
                database.remove(row.key)
            return [row.id for row in rows]

        return await self._use(remove) if self.path.exists() else []

    async def resume(
        self,
        run_id: str,
        *,
        registry: ModuleRegistry | None = None,
        retry: bool | Collection[str] = False,
        results: Mapping[str | None, Any] | None = None,
        **options: Any,
    ) -> ExecutionContext:
        """Carry on with a run, and end as `run_qplan` does. A finished run gives its outcome and calls nothing.

        Of the calls that were in flight, `retry` makes all, or those with these ids, again; `results` gives their
        values by id, or under None for the only one. Limits and permissions are the run's own unless they are given.
        """
        plan, options = await self.resumption(run_id, registry, Decisions(retry, results or {}), options)
        return await plan.run(**options)

    async def resumption(
        self, run_id: str, registry: ModuleRegistry | None, decisions: Decisions, options: Mapping[str, Any]
    ) -> tuple[Plan, dict[str, Any]]:
        """A run's plan, and the options with which its `run` or `start` resumes it."""
        stored = await self.started_with(run_id)
        permissions = options.get("permissions") or Permissions(**stored["permissions"])
        given = {
            "params": stored["params"],
            "limits": options.get("limits") or Limits(**stored["limits"]),
            "permissions": replace(permissions, root=permissions.root or stored["permissions"]["root"]),
        }
        plan = Plan(stored["source"], registry=registry, inject_quoted=stored["inject_quoted"], **given)
        given["params"] = options.get("params", stored["params"])
        return plan, {**options, **given, "store": Driver(self.path, decisions), "run_id": run_id}

    async def started_with(self, run_id: str) -> dict[str, Any]:
        """A run's `source`, `params`, `limits` and `permissions`, as plain data."""
        return await self._use(lambda database: database.plan(database.row(checked_id(run_id)).key))

    async def drive(self, plan: Plan, options: dict[str, Any], execution: Callable[..., Execution]) -> ExecutionContext:
        """What `Plan.run` calls. A run whose id is in the store already is resumed."""
        return await Driver(self.path, None).drive(plan, options, execution)

    def _info(self, row: Row) -> RunInfo:
        is_interrupted = row.status == "running" and not RunLock(self.path, row).is_held()
        status, error = "interrupted" if is_interrupted else row.status, row.error and row.error["message"]
        return RunInfo(row.id, status, row.title, row.created, row.updated, error or None, row.waits)

    async def _answer(self, run_id: str, approval: str | None, approved: bool) -> None:
        def answer(database: Database) -> None:
            with database.transaction():
                row = database.row(checked_id(run_id))
                database.answer(row.key, choose(run_id, row.waits, "approval", approval).id, approved)

        await self._use(answer)

    async def _use(self, work: Callable[[Database], T]) -> T:
        def use() -> T:
            with closing(Database(self.path)) as database, database.guarded():
                return work(database)

        return await asyncio.to_thread(use)


def _call_info(entry: Entry) -> CallInfo:
    facts, result = entry.facts, json.loads(entry.value or "null")
    error = facts["error"]["message"] if entry.state == "failed" else None
    about = (entry.id, facts["line"], facts["call"], facts["arguments"])
    return CallInfo(*about, entry.state, entry.started, entry.ended, result, error)
