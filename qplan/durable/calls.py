"""The layers that answer a call from the journal, or make it and put it there."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from ..awaiting import settled
from ..errors import PermissionDenied, PlanFailed
from ..runtime.context import Approval
from ..runtime.dispatch import Call, Proceed
from ..runtime.failures import of_call
from ..runtime.futures import spawn
from ..runtime.gate import Gate
from ..runtime.overlap import is_early
from ..runtime.scope import Scope
from ..values.budget import spend
from ..values.kinds import Future
from ..values.plain import plain_copy
from .database import Entry
from .failures import blame, decoded, encoded
from .journal import Held, Journal
from .records import Wait, approval_id, digest, handle, preview
from .regions import Activity, Region

#: The states of a call that was made, and of which nobody knows the outcome.
IN_DOUBT = ("started", "cancelled")

_canonical = json.JSONEncoder(sort_keys=True).encode


class Attempt(Activity):
    """A call that this process is making. It has no entry if it is pure, or was started early."""

    def __init__(self, region: Region, call: Call, entry: Entry | None) -> None:
        super().__init__(region)
        self.call, self.entry = call, entry
        self.sleeps = 0
        #: What the module gave, before the host's layers have seen it.
        self.value: Any = None
        #: "due", then "sent" once the module has it, "answered" once the module has returned, and "over".
        self.stage = "due"

    @property
    def may_repeat(self) -> bool:
        return self.call.operation.read_only or self.call.operation.idempotent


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
        self._early: dict[tuple[str, str], tuple[Call, Any, PlanFailed | None]] = {}

    def region_of(self, scope: Scope) -> Region:
        return self.regions.get(scope, self.root)

    @property
    def waits(self) -> list[Wait]:
        return [wait for wait, region in self._waits.values() if not region.is_over]

    async def outer(self, call: Call, proceed: Proceed) -> Any:
        """Outside the host's layers, which so see no call a second time."""
        call.ctx.call_id = f"{self.journal.row.id}:{call.id}"
        if self.journal.fault:
            raise Held
        if call.operation.pure and call.id not in self.journal.past:
            token = attempt.set(Attempt(self.region_of(call.scope), call, None))
            try:
                return await proceed(call)
            finally:
                attempt.reset(token)
        return await (self._ahead if is_early(call.scope) else self._in_turn)(call, proceed)

    async def inner(self, call: Call, proceed: Proceed) -> Any:
        """Inside the host's layers, so that a call which one of them holds back is not in doubt afterwards."""
        made = attempt.get()
        entry = made.entry if made else None
        if self.runs_ahead and (entry is None or call.operation.read_only):
            await self.journal.synced()
        if made is None or entry is None:
            return await proceed(call)
        if entry.state == "answered":
            made.value = json.loads(entry.value or "null")
        else:
            made.value = await (proceed(call) if call.operation.read_only else self._queue(made, entry, call, proceed))
        made.stage = "answered"
        return made.value

    async def _queue(self, made: Attempt, entry: Entry, call: Call, proceed: Proceed) -> Any:
        """A call that waits for its place among those in flight is not in doubt either, so it takes that place here."""
        gate = None if call.operation.waits else call.scope.gate
        if gate:
            if gate.free > 0:
                gate.free -= 1
            else:
                await gate.enter()
            scope = call.scope.fork(call.scope.path)
            scope.gate = Gate(1)
            call = Call(call.id, call.operation, call.arguments, call.ctx, call.site, scope)
        try:
            return await self._send(made, entry, call, proceed)
        finally:
            if gate:
                gate.leave()

    async def _send(self, made: Attempt, entry: Entry, call: Call, proceed: Proceed) -> Any:
        before, entry.state = entry.state, "started"
        try:
            self.journal.put(entry)
            await self.journal.synced()
            made.stage = "sent"
            return await proceed(call)
        except BaseException as error:
            if made.stage == "due" or isinstance(error, Held):
                entry.state = before if made.stage == "due" else "open"
                self.journal.put(entry)
            raise

    async def _in_turn(self, call: Call, proceed: Proceed) -> Any:
        signature, arguments = _signature(call)
        entry = self.journal.past.get(call.id)
        if entry is None:
            # A read that was cut short has left no entry, though the calls after it have.
            if self._ahead_of.get(_scope_of(call.id)) and not self.region_of(call.scope).is_over:
                self.journal.refuse(f"line {call.line} calls `{call.operation.label}`, where it went another way")
            facts = {"call": call.operation.label, "line": call.line, "arguments": preview(arguments)}
            facts.update(signature=signature, repeatable=call.operation.read_only or call.operation.idempotent)
            entry = Entry(call.id, "call", "open", time.time(), facts)
        elif entry.facts["signature"] == signature:
            self._ahead_of[_scope_of(call.id)] -= 1
        else:
            now, then = f"`{call.operation.label}` {preview(arguments)}", f"`{entry.facts['call']}`"
            self.journal.refuse(f"line {call.line} calls {now}, where it called {then} {entry.facts['arguments']}")
        if entry.facts.get("future"):
            return spawn(call.scope, self._outcome(Attempt(self.root, call, entry), entry, proceed))
        return await self._outcome(Attempt(self.region_of(call.scope), call, entry), entry, proceed)

    async def _outcome(self, made: Attempt, entry: Entry, proceed: Proceed) -> Any:
        if entry.state == "done":
            if entry in self.journal.staged:  # a person has just given this result
                self.journal.put(entry)
                await self.journal.synced()
            spend(len(entry.value or ""))
            return json.loads(entry.value or "null")
        if entry.state == "failed":
            raise decoded(entry.facts["error"])
        if entry.state in IN_DOUBT and not (made.may_repeat or self._retry(handle(entry.id))):
            self._wait_for(in_doubt(entry), made.region)
        return await self._record(made, entry, lambda: proceed(made.call))

    async def _record(self, made: Attempt, entry: Entry, work: Callable[[], Awaitable[Any]]) -> Any:
        """The plan gets an outcome exactly if the journal is given it."""
        call, failure, token = made.call, None, attempt.set(made)
        try:
            with made:
                value = await work()
                if type(value) is Future and entry.facts.get("future"):
                    value = await _value_of(call.scope, value)
        except (Held, MemoryError):
            if made.stage == "answered" and type(made.value) is not Future:
                # A layer wants the result approved, which is no reason to make the call again.
                entry.state, entry.value = "answered", json.dumps(made.value)
                self.journal.put(entry)
            elif made.is_cut and entry.state == "started":
                entry.state = "cancelled"
                self.journal.put(entry)
            raise
        except Exception as error:
            failure = of_call(error, call.operation.module, call.site.place)
            blame(failure, [entry.id])
            # Only an error of the module's own says that the call had no effect; a timeout, say, does not.
            is_own = made.stage == "sent" and (failure.__cause__ is not None or isinstance(failure, PermissionDenied))
            entry.facts.update(
                error=encoded(failure), in_doubt=failure.in_doubt or (made.stage != "due" and not is_own)
            )
            entry.state, entry.ended, entry.value = "failed", time.time(), None
        else:
            if type(value) is Future:
                value = self._later(call, entry, value)
            else:
                entry.state, entry.ended, entry.value = "done", time.time(), json.dumps(value)
        finally:
            attempt.reset(token)
            made.stage = "over"
        self.journal.put(entry)
        if not self.runs_ahead or call.scope.parent or call.scope.run.tracer:
            await self.journal.synced()
        if failure:
            raise failure
        return value

    def _later(self, call: Call, entry: Entry, future: Future) -> Future:
        """A call that gave a future is in flight until that has its value."""
        entry.facts["future"], made = True, Attempt(self.root, call, entry)
        made.stage = "sent"
        return spawn(call.scope, self._record(made, entry, lambda: _value_of(call.scope, future)))

    async def _ahead(self, call: Call, proceed: Proceed) -> Any:
        """A read that starts early may be a wrong guess, or never be reached: it is recorded once the plan takes it."""
        scope: Any = call.scope.parent
        entry, key = self.journal.past.get(call.id), (scope.path, call.site.key)
        if entry and entry.state in ("done", "failed"):
            _leave_to_its_turn(call)
        made = Attempt(self.region_of(scope), call, None)
        attempt.set(made)  # The task ends with this call.
        try:
            with made:
                value = await proceed(call)
        except (Held, MemoryError):
            raise
        except Exception as error:
            self._early[key] = call, None, of_call(error, call.operation.module, call.site.place)
            raise
        if type(value) is Future:
            value.task.cancel()
            _leave_to_its_turn(call)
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

    def approver(self, ask: Callable[[Approval], Any] | None) -> Callable[[Approval], Awaitable[bool]]:
        """With nobody to `ask`, the run waits."""

        async def approve(approval: Approval) -> bool:
            made = attempt.get()
            if made is None:
                raise PlanFailed("in a durable run only a call can ask for approval")
            if is_early(made.call.scope):
                _leave_to_its_turn(made.call)
            region = self.root if made.stage == "over" else made.region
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
                self._wait_for(Wait(handle(name), "approval", made.call.line, message, data), region)
            if answer is None and ask is not None:
                answer = await settled(ask(approval)) is True
            entry.state, entry.ended = "approved" if answer else "rejected", min(when, time.time())
            self.journal.put(entry)
            return answer is True

        return approve

    def _wait_for(self, wait: Wait, region: Region) -> None:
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


def _leave_to_its_turn(call: Call) -> None:
    """Raises, and the plan makes the call itself when it comes to it."""
    call.scope.early.variables_are_read()


async def _value_of(scope: Scope, future: Future) -> Any:
    """The run goes by the future that records this one."""
    scope.run.futures.pop(future.task, None)
    value = await future.task
    return await value.value() if type(value) is Future else value


def _signature(call: Call) -> tuple[str, dict[str, Any]]:
    arguments = call.arguments
    if call.operation.borrows:
        # A `join` that the journal answers has still joined its futures.
        futures = [each for value in arguments.values() for each in _futures_in(value, 2)]
        for future in futures:
            future.joined = True
        arguments = {"futures": len(futures)} if futures else plain_copy(arguments)
    return digest(_canonical([call.operation.label, arguments])), arguments


def _futures_in(value: Any, depth: int) -> list[Future]:
    if type(value) is list and depth:
        return [each for item in value for each in _futures_in(item, depth - 1)]
    return [value] if type(value) is Future else []
