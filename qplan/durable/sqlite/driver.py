"""Takes a run as far as it can go in this process: locks it, replays it, carries on, and saves how it ended."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ...errors import PlanAborted, PlanFailed, PlanWaiting
from ...launch import Launch
from ...modules.registry import ModuleRegistry
from ...plan import Plan, StoredPlan
from ...policy.limits import Limits
from ...policy.permissions import Permissions
from ...prepared import Prepared
from ...runtime.call import Layer
from ...runtime.context import ExecutionContext
from ...runtime.preparation import Preparation
from ...runtime.state import RunState
from ...values.json_numbers import dumps_stored
from ...values.plain import plain_copy
from ..failures import encoded
from ..outcomes import outcome_of, restore
from ..records import Decisions, RunWaiting, StoreError, Wait, checked_id, handle, origins_of, refuse_changes
from ..replay.approvals import QUESTION
from ..replay.calls import IN_DOUBT, Calls, attempt, in_doubt
from ..replay.clock import Replay
from ..replay.rewinding import Rewinding
from ..replay.schemas import changed_statements
from .connection import Connection, Lease, RunTaken
from .database import Database, Entry, Row
from .journal import Journal

#: A process keeps a run's lock for a moment after it has stored how the run ended.
_LOCK_SECONDS = 0.25
_NO_DECISIONS = Decisions(False, {})


class NotDue(StoreError):
    """The run is no longer one that a worker should resume."""


class _Stored(NamedTuple):
    row: Row
    #: What the run was started with.
    start: dict[str, Any]
    outcome: str | None
    #: That of a new run, which is at hand without a further read.
    journal: Journal | None = None


class Driver:
    """With `starts`, it starts the run if there is none of that id. With `only_if_due`, it takes up only a run that is
    ready or interrupted: a worker must not resume one that another has just seen fail.
    """

    def __init__(
        self,
        connection: Connection,
        decisions: Decisions = _NO_DECISIONS,
        *,
        starts: bool = False,
        only_if_due: bool = False,
    ) -> None:
        self._connection = connection
        self._decisions = decisions
        self._starts = starts
        self._only_if_due = only_if_due
        self._journal: Journal | None = None
        self._is_held = False

    async def resumption(
        self, run_id: str, registry: ModuleRegistry | None, options: Mapping[str, Any]
    ) -> tuple[Plan, dict[str, Any]]:
        """A run's plan, and the options with which its `run` or `start` resumes it."""
        async with Lease(self._connection) as lease:
            start = await lease.read(lambda database: database.plan(database.row(checked_id(run_id)).key))
        permissions = options.get("permissions") or Permissions(**start["permissions"])
        given: dict[str, Any] = {
            "params": start["params"],
            "limits": options.get("limits") or Limits(**start["limits"]),
            "permissions": replace(permissions, root=permissions.root or start["permissions"]["root"]),
        }
        checking = {"registry": registry, "inject_quoted": start["inject_quoted"], "origins": origins_of(start)}
        check = partial(StoredPlan, start["source"], **given | checking)
        plan = await Preparation(start["source"], None).do(check)
        given["params"] = options.get("params", start["params"])
        given["review"] = options.get("review") or start.get("is_reviewed")
        return plan, {**options, **given, "store": self, "run_id": run_id}

    async def drive(self, launch: Launch) -> ExecutionContext:
        run_id = checked_id(launch.settings.run_id)
        start = _start_of(launch)
        token = attempt.set(None)  # A module of one durable run may start another.
        try:
            async with Lease(self._connection, creates=self._starts) as lease:
                stored = await self._take(lease, run_id, launch.prepared.checked.meta.title, start, launch.options)
                if stored.outcome:
                    return await restore(launch.new_run(review=None), stored.outcome)
                self._journal = stored.journal
                if stored.start.get("is_reviewed"):
                    launch = _reviewed(launch)
                return await self._carry_on(lease, launch)
        finally:
            attempt.reset(token)

    async def judges_errors(self, run_id: str | None) -> bool:
        """Whether the store has this run, which may be past what is wrong with its plan."""
        if run_id is None or not self._connection.path.exists():
            return False
        async with Lease(self._connection) as lease:
            return bool(await lease.read(lambda database: database.rows(checked_id(run_id))))

    def hold(self) -> None:
        """Let the run start no further call. It is left to be resumed."""
        self._is_held = True
        if self._journal and not self._journal.fault:
            self._journal.fault = NotDue("the worker is stopping")

    @property
    def has_changes_in_flight(self) -> bool:
        return bool(self._journal and self._journal.in_flight)

    def _read(self, database: Database, row: Row) -> _Stored:
        if self._only_if_due and row.status not in ("ready", "running"):
            raise NotDue(f"the run {row.id} is {row.status}")
        if row.status == "aborted":
            raise StoreError(f"the run {row.id} was aborted, and cannot be resumed: start a new run with another id")
        return _Stored(row, database.plan(row.key), database.outcome(row.key) if row.is_finished else None)

    async def _take(
        self, lease: Lease, run_id: str, title: str | None, start: dict[str, Any], options: Mapping[str, Any]
    ) -> _Stored:
        """Find the run or add it, and take its lock unless it is finished."""

        def finished(database: Database) -> _Stored | None:
            rows = database.rows(run_id)
            return self._read(database, rows[0]) if rows and rows[0].is_finished else None

        def claim(database: Database) -> _Stored:
            # A new run gets its lock before any worker can see it.
            if self._starts and database.add(run_id, title, start):
                row = database.row(run_id)
                lease.lock(database, row)
                return _Stored(row, start, None, Journal(lease, database, row))
            stored = self._read(database, database.row(run_id))
            refuse_changes(run_id, stored.start, start)
            if not stored.row.is_finished:
                if stored.start["has_layers"] and options.get("layers") is None:
                    raise StoreError(
                        f"the run {run_id} was started with hooks or layers, which may guard its calls: resume it "
                        "with the same --bundle, -m or layers=, or pass layers=[] to go on without them"
                    )
                lease.lock(database, stored.row)
            return stored

        # A finished run needs no write, and so is given back from a file that is read-only.
        if options.get("run_id") and (stored := await lease.read(finished)):
            refuse_changes(run_id, stored.start, start)
            return stored
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                return await lease.write(claim)
            except RunTaken:
                if self._only_if_due or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_LOCK_SECONDS / 10)

    async def _carry_on(self, lease: Lease, launch: Launch) -> ExecutionContext:
        run_id = launch.settings.run_id
        decisions = self._decisions
        while True:
            journal = self._journal or await lease.read(lambda database: Journal(lease, database, database.row(run_id)))
            self._journal = journal
            if self._is_held:
                self.hold()
            if any(entry.kind == QUESTION for entry in journal.past.values()):  # An earlier resume had a reviewer.
                launch = _reviewed(launch)
            replay = Replay(journal, _reopen(journal, decisions))
            replay.calls.differences.accepted = decisions.accept
            changes = replay.changes_to(launch.settings)
            this_pass = launch
            if journal.past or launch.program is None:
                this_pass, layers = await Preparation(launch.source, None).do(_recompiled, launch, replay.calls)
                changes["layers"] = [*layers, *changes["layers"]]
            run = this_pass.new_run(replay, **changes)
            if await _finishes(lease, this_pass, run, journal, replay):
                return ExecutionContext(run.scope)
            waits = await lease.read(lambda database: database.row(run_id).waits)
            if waits and not replay.calls.differences.has_held:
                waiting = RunWaiting(run_id, waits)
                waiting.ctx = ExecutionContext(run.scope)
                raise waiting
            # The answers came while other branches were running, or are no longer needed, or differences were accepted.
            decisions = _NO_DECISIONS
            self._journal = None


def _reviewed(launch: Launch) -> Launch:
    """No resume can drop a run's review. If it has no function to ask, the run waits."""
    return replace(launch, settings=replace(launch.settings, review=launch.settings.review or True))


def _recompiled(launch: Launch, calls: Calls) -> tuple[Launch, list[Layer]]:
    """The plan for what its run has done so far, and layers to go outside the journal's.

    Raises `PlanInvalid` for errors in what the run has yet to do.
    """
    prepared = launch.prepared
    settings = launch.settings
    layers: list[Layer] = []
    if changed := changed_statements(calls.journal.past.values(), launch.registry):
        from ..replay.stand_ins import StandIns

        names = [*settings.params]
        stand_ins = StandIns(prepared.checked, launch.registry, names, changed, calls)
        tree = stand_ins.tree
        prepared = Prepared(
            launch.source, stand_ins.registry, names, settings.limits, launch.inject_quoted, tree, prepared.origins
        )
        layers.append(stand_ins.layer)
    program = prepared.program(settings.permissions, launch.tracer is not None)
    return replace(launch, prepared=prepared, program=program), layers


async def _finishes(lease: Lease, launch: Launch, run: RunState, journal: Journal, replay: Replay) -> bool:
    """Make one pass and save how it ended. False if the run waits."""
    try:
        try:
            await launch.execute(run)
        finally:
            if run.status != "aborted":
                replay.calls.check_passed_over()
                replay.calls.differences.settle()
        # In the store's thread, as the variables may be large.
        outcome = await lease.read(lambda _: outcome_of(run))
    except PlanWaiting:
        if not (replay.has_asked or replay.calls.differences.has_held):
            journal.fault = journal.fault or journal.mismatch("it stops short of its end")
        await _close(journal, "waiting", waits=replay.calls.waits)
        return False
    except PlanFailed as error:
        await _close(journal, "failed", error=encoded(error))
        raise
    except PlanAborted:
        await _close(journal, "aborted")
        raise
    except Exception:
        await _close(journal, None)
        raise
    except GeneratorExit:
        raise  # The task was dropped, and its event loop may be gone.
    except BaseException:
        # The lease waits for this commit, and no error of the store's may take the place of a cancellation.
        journal.close("aborted" if run.is_aborted else None)
        raise
    await _close(journal, run.status, outcome=outcome)
    return True


async def _close(journal: Journal, status: str | None, **ending: Any) -> None:
    await journal.close(status, **ending)
    if journal.fault:
        raise journal.fault


def _start_of(launch: Launch) -> dict[str, Any]:
    """What is stored of a run's options. `env` and `metadata` are not, as they may hold secrets."""
    granted = launch.settings.permissions
    paths = {name: [*map(os.fspath, getattr(granted, name))] for name in ("read", "write", "net", "protected")}
    return {
        "source": launch.source,
        "params": plain_copy(dict(launch.options.get("params") or {})),
        "inject_quoted": launch.inject_quoted,
        "origins": launch.origins,
        "is_reviewed": bool(launch.settings.review),
        "limits": launch.settings.limits.to_dict(),
        "permissions": {"root": os.fspath(granted.root or "."), **paths},
        # A layer that only watches guards no call, so the run may be resumed without it.
        "has_layers": not all(getattr(each, "only_watches", False) for each in launch.settings.layers or ()),
    }


def _reopen(journal: Journal, decisions: Decisions) -> Callable[[str], bool]:
    """Reopen what ended a failed run, and put in the results that a person gave. Gives which calls to make again."""
    causes = (journal.row.error or {}).get("causes", [])
    rewinding = Rewinding(journal, causes)
    rewinding.doubt_half_undone()
    for name in causes:
        if (entry := journal.past.get(name)) and entry.state in ("failed", "cut"):
            entry.state, entry.ended = "started" if entry.facts.pop("in_doubt", False) else "open", None
            entry.facts.pop("error", None)
            journal.stage(entry)
    answers = decisions.answers(journal.row.id, undecided(journal.row, journal.past.values()))
    for entry in journal.past.values() if decisions.results else ():
        if type(given := answers.get(handle(entry.id))) is dict:
            entry.state, entry.ended, entry.value = "done", time.time(), dumps_stored(given["value"])
            entry.facts.update(given=True, future=entry.facts.get("future") or given["future"])
            journal.stage(entry)
    rewinding.go_back()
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
