"""Takes a run as far as it can go in this process: locks it, replays it, carries on, and saves how it ended."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import PlanAborted, PlanFailed, PlanWaiting
from ..values.plain import plain_copy
from .calls import IN_DOUBT, attempt, in_doubt
from .database import Database, Entry, Row
from .failures import encoded
from .journal import Journal
from .locks import RunLock
from .records import Decisions, RunWaiting, StoreError, Wait, checked_id, handle, refuse_changes
from .replay import Replay

if TYPE_CHECKING:
    from ..plan import Plan
    from ..runtime.context import ExecutionContext
    from ..runtime.execution import Execution


class Driver:
    """With no `decisions` it starts the run if there is none of that id."""

    def __init__(self, path: Path, decisions: Decisions | None) -> None:
        self._path, self._decisions = path, decisions

    async def drive(self, plan: Plan, options: dict[str, Any], execution: Callable[..., Execution]) -> ExecutionContext:
        # Made first, so that a run which is refused for its params or permissions leaves no trace.
        trial, decisions = execution(), self._decisions
        run_id, start = checked_id(trial.id), _start_of(plan, options, trial)
        files = [f"{self._path}{suffix}" for suffix in ("", "-wal", "-shm")]
        permissions = replace(trial.permissions, protected=[*trial.permissions.protected, *files])
        token = attempt.set(None)  # A module of one durable run may start another.
        try:
            while True:
                with ExitStack() as held:
                    opened = asyncio.to_thread(self._open, held, run_id, plan, start, "layers" in options)
                    database, journal = await _to_its_end(asyncio.ensure_future(opened))
                    replay = Replay(journal, _reopen(journal, decisions))
                    trial = execution(permissions=permissions, **replay.options(options))
                    if await _finishes(trial, journal, replay):
                        return trial.scope.ctx
                    with database.guarded():
                        waits = database.row(run_id).waits
                if waits:
                    waiting = RunWaiting(run_id, waits)
                    waiting.ctx = trial.scope.ctx
                    raise waiting
                # The answers came while other branches were running, or are no longer needed.
                decisions = None
        except asyncio.CancelledError:
            if not trial.is_aborted:
                raise
            aborted = PlanAborted("the run was aborted")
            aborted.ctx = trial.scope.ctx
            raise aborted from None
        finally:
            attempt.reset(token)

    def _open(
        self, held: ExitStack, run_id: str, plan: Plan, start: dict[str, Any], has_layers: bool
    ) -> tuple[Database, Journal]:
        database = held.enter_context(closing(Database(self._path, create=True)))
        with database.guarded():
            if self._decisions is None:
                database.add(run_id, plan.meta.title, start)
            row = database.row(run_id)
            stored = database.plan(row.key)
            refuse_changes(run_id, stored, start)
            if stored["has_layers"] and not has_layers and not row.is_finished:
                raise StoreError(
                    f"the run {run_id} was started with hooks or layers, which may guard its calls: resume it with the "
                    "same --bundle, -m or layers=, or pass layers=[] to go on without them"
                )
            lock = held.enter_context(RunLock(self._path, row))
            journal = Journal(database, database.row(run_id))
        held.callback(lambda: setattr(lock, "is_spent", journal.row.is_finished and not journal.fault))
        return database, journal


async def _to_its_end(work: asyncio.Future[Any]) -> Any:
    """A thread cannot be cancelled, and the lock that it takes must be let go of."""
    try:
        return await asyncio.shield(work)
    finally:
        await asyncio.gather(work, return_exceptions=True)


async def _finishes(execution: Execution, journal: Journal, replay: Replay) -> bool:
    """False if it waits."""
    status, failure, waits = None, None, []
    try:
        status = (await execution.run()).status
    except PlanFailed as error:
        status, failure = "failed", encoded(error)
        raise
    except PlanWaiting:
        if not replay.has_asked:
            journal.fault = journal.fault or journal.mismatch("it stops short of its end")
        status, waits = "waiting", replay.calls.waits
    finally:
        await journal.close(status, failure, waits)
        if journal.fault:
            raise journal.fault
    return status != "waiting"


def _start_of(plan: Plan, options: dict[str, Any], execution: Execution) -> dict[str, Any]:
    """What is stored of a run's options. `env` and `metadata` are not, as they may hold secrets."""
    granted = execution.permissions
    paths = {name: [*map(os.fspath, getattr(granted, name))] for name in ("read", "write", "net", "protected")}
    return {
        "source": plan.source,
        "params": plain_copy(dict(options.get("params") or {})),
        "inject_quoted": plan.inject_quoted,
        "limits": asdict(execution.limits),
        "permissions": {"root": os.fspath(granted.root or "."), **paths},
        "has_layers": bool(options.get("layers")),
    }


def _reopen(journal: Journal, decisions: Decisions | None) -> Callable[[str], bool]:
    """Undo what ended a failed run, and put in the results that a person gave. Gives which calls to make again."""
    for name in (journal.row.error or {}).get("causes", ()):
        if (entry := journal.past.get(name)) and entry.state in ("failed", "cut"):
            entry.state, entry.ended = "started" if entry.facts.pop("in_doubt", False) else "open", None
            entry.facts.pop("error", None)
            journal.stage(entry)
    if decisions is None:
        return lambda _: False
    answers = decisions.answers(journal.row.id, undecided(journal.row, journal.past.values()))
    for entry in journal.past.values() if decisions.results else ():
        if type(given := answers.get(handle(entry.id))) is dict:
            entry.state, entry.ended, entry.value = "done", time.time(), json.dumps(given["value"])
            entry.facts.update(given=True, future=entry.facts.get("future") or given["future"])
            journal.stage(entry)
    return lambda name: decisions.retry is True or name in answers


def undecided(row: Row, entries: Iterable[Entry]) -> list[Wait]:
    """The calls in doubt. One that was cancelled counts only if the run has come to it again."""
    named = {each.id for each in row.waits}
    return [
        in_doubt(entry)
        for entry in entries
        if entry.kind == "call" and entry.state in IN_DOUBT
        if (entry.state == "started" and not entry.facts["repeatable"]) or handle(entry.id) in named
    ]
