"""The layers that answer a call from the journal, or make it and put it there."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NoReturn

from ...awaiting import settled
from ...errors import PlanFailed
from ...modules.description import Operation
from ...runtime.call import Call, Proceed, failure_of
from ...runtime.context import Approval
from ...runtime.futures import futures_in, spawn
from ...runtime.outcomes import Outcome, may_repeat, signature
from ...runtime.state import Scope
from ...values.budget import spend
from ...values.json_numbers import loads_stored
from ...values.kinds import Future
from ...values.plain import plain_copy
from ..failures import blame, decoded, encoded
from ..records import Wait, approval_id, handle, preview
from ..sqlite.database import Entry
from ..sqlite.journal import Held, Journal
from .differences import Difference, Differences
from .regions import Activity, Region
from .schemas import fingerprint

#: The states of a call that was made, and of which nobody knows the outcome.
IN_DOUBT = ("started", "cancelled")

#: Marks the calls of format 2 and later, whose retries keep finished changes.
_KEEPS_CHANGES = "once"


class Attempt(Activity):
    """A call that this process is making. It has no entry if it is pure, or was started early."""

    def __init__(self, region: Region, call: Call, entry: Entry | None) -> None:
        super().__init__(region)
        self.call, self.entry = call, entry
        self.sleeps = 0
        #: What the module gave, before the host's layers have seen it.
        self.value: Any = None
        self.has_answered = False
        #: Whether the call has given the plan its outcome, or a future of it.
        self.is_over = False


attempt: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


class Calls:
    """`retry` says which calls in doubt a person wants made again, by their handles."""

    def __init__(self, journal: Journal, retry: Callable[[str], bool], on_wait: Callable[[], None]) -> None:
        self.journal, self._retry, self._on_wait = journal, retry, on_wait
        #: Whether the plan may go on before an outcome is on the disk, which then shares a commit with the start of
        #: the next call. Nothing outside may learn of it first, so a layer, a listener or a `print` rules this out.
        self.runs_ahead = False
        self.root = Region("", None)
        self.root.is_cut = self.root.is_decided = journal.row.is_finished
        #: The region of each scope that is in one. A future has a scope of its own, and so outlives any region.
        self.regions: dict[Scope, Region] = {}
        self._waits: dict[str, tuple[Wait, Region]] = {}
        #: How many calls of each scope are in the journal and have not come up yet.
        self._ahead_of = Counter(_scope_of(name) for name, entry in journal.past.items() if entry.kind == "call")
        #: The same for the calls of format 1: in each scope itself, and in it and its branches together.
        self._old_in: Counter[str] = Counter()
        self._old_below: Counter[str] = Counter()
        for entry in journal.past.values():
            self._count_old(entry, 1)
        self._early: dict[tuple[str, str], tuple[Call, Any, PlanFailed | None]] = {}
        #: The ids of the calls that are known to be the stored ones, though a new schema has changed their arguments.
        self.recognised: set[str] = set()
        #: The stored calls in whose place came one that does not fit its module. Each must still come up.
        self.passed_over: dict[str, Entry] = {}
        self.differences = Differences(journal)
        self._fingerprints: dict[str, list[str]] = {}

    def _count_old(self, entry: Entry, step: int) -> None:
        if entry.kind != "call" or _KEEPS_CHANGES in entry.facts:
            return
        path = _scope_of(entry.id)
        if "#" not in path.rpartition("/")[2]:  # When a future's call comes up is a matter of timing.
            self._old_in[path] += step
            for outer in _with_outer_scopes(path):
                self._old_below[outer] += step

    def repeats_as_stored(self, scope: Scope, call_id: str | None) -> bool:
        """Whether a run of format 1 made this call, or went on past this point of the scope."""
        entry = self.journal.past.get(call_id or "")
        if entry:
            return _KEEPS_CHANGES not in entry.facts
        path = scope.path.removesuffix("/")
        return self._old_below[path] > 0 or any(self._old_in[outer] for outer in _with_outer_scopes(path))

    def region_of(self, scope: Scope) -> Region:
        return self.regions.get(scope, self.root)

    @property
    def waits(self) -> list[Wait]:
        return [wait for wait, region in self._waits.values() if not region.is_over]

    def is_new(self, call: Call) -> bool:
        """Whether the replay of the call's scope is over, and the call is to be made for the first time."""
        is_replayed = call.id in self.journal.past or self._ahead_of.get(_scope_of(call.id))
        return not is_replayed and not self.region_of(call.scope).is_over

    def add(self, entry: Entry) -> None:
        """Store a call that is about to come up, as if an earlier process had made it."""
        self.journal.past[entry.id] = entry
        self.journal.put(entry)
        self._ahead_of[_scope_of(entry.id)] += 1

    def check_passed_over(self, path: str = "") -> None:
        """Refuse the run if it has left a call behind in this scope, or in one of its branches."""
        for entry in self.passed_over.values():
            if entry.id.startswith(path) and not self.journal.fault:
                what = f"line {entry.facts['line']} no longer calls `{entry.facts['call']}` {entry.facts['arguments']}"
                self.journal.fault = self.journal.mismatch(what)

    async def outer(self, call: Call, proceed: Proceed) -> Any:
        """Outside the host's layers, which so see no call a second time."""
        if self.passed_over and self.is_new(call):
            self.check_passed_over(call.scope.path)
        if self.journal.fault:
            raise Held
        if call.operation.traits.pure and call.id not in self.journal.past:
            token = attempt.set(Attempt(self.region_of(call.scope), call, None))
            try:
                return await proceed(call)
            finally:
                attempt.reset(token)
        return await (self._ahead if call.scope.is_early else self._in_turn)(call, proceed)

    async def inner(self, call: Call, proceed: Proceed) -> Any:
        """Inside the host's layers, so that a call which one of them holds back is not in doubt afterwards."""
        made = attempt.get()
        entry = made.entry if made else None
        if self.runs_ahead and (entry is None or call.operation.read_only):
            await self.journal.synced()
        if made is None or entry is None:
            return await proceed(call)
        if entry.state == "answered":
            made.value = loads_stored(entry.value or "null")
        else:
            made.value = await proceed(call)
        made.has_answered = True
        return made.value

    async def sending(self, operation: Operation) -> None:
        """Put a call's start on the disk, just before its module gets it. Until then it cannot be in doubt."""
        made = attempt.get()
        if made and made.entry and not operation.read_only:
            made.entry.state = "started"
            self.journal.put(made.entry)
            await self.journal.synced()

    async def _in_turn(self, call: Call, proceed: Proceed) -> Any:
        arguments = stored_arguments(call)
        mark = signature(call.operation, arguments)
        entry = self.journal.past.get(call.id)
        if entry is None:
            # A read that was cut short has left no entry, though the calls after it have.
            if self._ahead_of.get(_scope_of(call.id)) and not self.region_of(call.scope).is_over:
                self.journal.refuse(f"line {call.line} calls `{call.operation.label}`, where it went another way")
            facts = {"call": call.operation.label, "line": call.line, "arguments": preview(arguments)}
            facts |= {"signature": mark, "repeatable": may_repeat(call.operation), _KEEPS_CHANGES: True}
            if call.operation.label not in self._fingerprints:
                self._fingerprints[call.operation.label] = fingerprint(call.operation)
            facts["schema"] = self._fingerprints[call.operation.label]
            if call.scope.undo:
                facts["change"] = call.operation.is_change
            entry = Entry(call.id, "call", "open", time.time(), facts)
        else:
            if entry.facts["signature"] != mark and call.id not in self.recognised:
                self._note_difference(call, arguments, mark, entry)
            self._ahead_of[_scope_of(call.id)] -= 1
            self._count_old(entry, -1)
            self.passed_over.pop(call.id, None)
        if entry.state not in ("done", "failed"):
            self.differences.before_new_work()
        if entry.facts.get("future"):
            return spawn(call.scope, self._outcome(Attempt(self.root, call, entry), entry, proceed))
        return await self._outcome(Attempt(self.region_of(call.scope), call, entry), entry, proceed)

    def _note_difference(self, call: Call, arguments: dict[str, Any], mark: str, entry: Entry) -> None:
        now = f"`{call.operation.label}` {preview(arguments)}"
        text = f"line {call.line} calls {now}, where it called `{entry.facts['call']}` {entry.facts['arguments']}"
        if call.operation.label != entry.facts["call"]:
            self.journal.refuse(text)
        self.differences.found.append(Difference(entry, mark, text, _KEEPS_CHANGES not in entry.facts))

    async def _outcome(self, made: Attempt, entry: Entry, proceed: Proceed) -> Any:
        if entry.state == "done":
            if entry in self.journal.staged:  # a person has just given this result
                self.journal.put(entry)
                await self.journal.synced()
            spend(len(entry.value or ""))
            return loads_stored(entry.value or "null")
        if entry.state == "failed":
            failure = decoded(entry.facts["error"])
            failure.in_doubt = entry.facts.get("in_doubt", False)
            raise failure
        if entry.state in (*IN_DOUBT, "answered"):
            # A person who asks for it again has found that it had no effect.
            is_cleared = entry.state in IN_DOUBT and self._retry(handle(entry.id)) and not made.region.is_over
            made.call.delivery.may_have_acted = may_repeat(made.call.operation) or not is_cleared
            if entry.state in IN_DOUBT and not (is_cleared or may_repeat(made.call.operation)):
                self.wait_for(in_doubt(entry), made.region)
        return await self._record(made, entry, lambda: proceed(made.call))

    async def _record(self, made: Attempt, entry: Entry, work: Callable[[], Awaitable[Any]]) -> Any:
        """The plan gets an outcome exactly if the journal is given it."""
        call, failure, token = made.call, None, attempt.set(made)
        try:
            with made:
                value = await work()
                if type(value) is Future and entry.facts.get("future"):
                    value = await _value_of(call, value)
        except (Held, MemoryError, asyncio.CancelledError) as error:
            self._record_stop(made, entry, call.delivery.outcome(error))
            raise
        except Exception as error:
            failure = failure_of(call, error)
            blame(failure, [entry.id])
            entry.facts.update(error=encoded(failure), in_doubt=failure.in_doubt)
            entry.state, entry.ended, entry.value = "failed", time.time(), None
        else:
            if type(value) is Future:
                value = self._later(call, entry, value)
            else:
                entry.state = "done"
                entry.ended = time.time()
                self.journal.set_value(entry, value)
        finally:
            attempt.reset(token)
            made.is_over = True
        self.journal.put(entry)
        if not self.runs_ahead or call.scope.parent or call.scope.run.tracer:
            await self.journal.synced()
        if failure:
            raise failure
        return value

    def _record_stop(self, made: Attempt, entry: Entry, outcome: Outcome) -> None:
        """A call was held or cancelled, and gave the plan nothing."""
        if made.has_answered and type(made.value) is not Future:
            # A layer may want the result approved, which is no reason to make the call again.
            entry.state = "answered"
            self.journal.set_value(entry, made.value)
        elif entry.state == "started" and outcome is Outcome.NOT_DONE:
            entry.state = "open"
        elif entry.state == "started" and made.is_cut:
            entry.state = "cancelled"
        else:
            return
        self.journal.put(entry)

    def _later(self, call: Call, entry: Entry, future: Future) -> Future:
        """A call that gave a future is in flight until that has its value."""
        entry.facts["future"] = True
        return spawn(call.scope, self._record(Attempt(self.root, call, entry), entry, lambda: _value_of(call, future)))

    async def _ahead(self, call: Call, proceed: Proceed) -> Any:
        """A read that starts early may be a wrong guess, or never be reached: it is recorded once the plan takes it."""
        scope: Any = call.scope.parent
        entry, key = self.journal.past.get(call.id), (scope.path, call.site.key)
        if entry and entry.state in ("done", "failed"):
            call.scope.early.leave_to_its_turn()
        made = Attempt(self.region_of(scope), call, None)
        attempt.set(made)  # The task ends with this call.
        try:
            with made:
                value = await proceed(call)
        except (Held, MemoryError):
            raise
        except Exception as error:
            self._early[key] = call, None, failure_of(call, error)
            raise
        self._early[key] = call, value, None
        return value

    async def take(self, scope: Scope, early: Scope, site_key: str) -> None:
        call, value, failure = self._early.pop((scope.path, site_key), (None, None, None))

        async def known(_: Call) -> Any:
            if failure:
                raise failure
            return value

        if call and call.scope is early:
            await self._in_turn(replace(call, scope=scope), known)

    async def take_kept(self, kept: Proceed, call: Call) -> Any:
        """Record a call that a review's look-ahead has made, as if it were made now."""
        return await (kept(call) if call.operation.traits.pure else self._in_turn(call, kept))

    def approver(self, ask: Callable[[Approval], Any] | None) -> Callable[[Approval], Awaitable[bool]]:
        """With nobody to `ask`, the run waits."""

        async def approve(approval: Approval) -> bool:
            made = attempt.get()
            if made is None:
                raise PlanFailed("in a durable run only a call can ask for approval")
            region = self.root if made.is_over else made.region
            message, data = str(approval.message), plain_copy(approval.data, "the data")
            name = approval_id(made.call.id, message, data)
            entry = self.journal.past.get(name)
            if entry and entry.state != "asked":
                return entry.state == "approved"
            answer, when = self.journal.answers.get(handle(name), (None, float("inf")))
            region.keep(entry.facts["deadlines"] if entry else {}, when)
            if entry is None:
                facts = {"message": message, "line": made.call.line, "deadlines": region.deadlines()}
                entry = self.journal.past[name] = Entry(name, "approval", "asked", time.time(), facts)
                self.journal.put(entry)
            if answer is None and ask is None:
                self.wait_for(Wait(handle(name), "approval", made.call.line, message, data), region)
            if answer is None and ask is not None:
                answer = await settled(ask(approval)) is True
            entry.state, entry.ended = "approved" if answer else "rejected", min(when, time.time())
            self.journal.put(entry)
            return answer is True

        return approve

    def wait_for(self, wait: Wait, region: Region) -> NoReturn:
        if not region.is_over:
            self._waits[wait.id] = wait, region
            # Other branches may go on for long, and a person can answer meanwhile.
            if wait.kind == "approval" and self.journal.row.status == "running":
                self.journal.row.waits = self.waits
                self.journal.put_row()
            self._on_wait()
        raise Held


def in_doubt(entry: Entry) -> Wait:
    return Wait(handle(entry.id), "call", entry.facts["line"], entry.facts["call"], entry.facts["arguments"])


def _scope_of(call_id: str) -> str:
    return call_id.rpartition("/")[0]


def _with_outer_scopes(path: str) -> list[str]:
    parts = path.split("/") if path else []
    return ["/".join(parts[:length]) for length in range(len(parts) + 1)]


async def _value_of(call: Call, future: Future) -> Any:
    """The run goes by the future that records this one."""
    call.scope.run.futures.pop(future.task, None)
    # The module has only begun its work, so it is the future's ending that tells whether that had an effect.
    call.delivery.may_have_acted = False
    with call.delivery:
        value = await future.task
        return await value.value() if type(value) is Future else value


def stored_arguments(call: Call) -> dict[str, Any]:
    if not call.operation.traits.borrows:
        return call.arguments
    # A `join` that the journal answers has still joined its futures.
    futures = futures_in(call.arguments)
    for future in futures:
        future.joined = True
    return {"futures": len(futures)} if futures else plain_copy(call.arguments)
