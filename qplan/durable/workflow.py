"""The one Temporal workflow. It runs the compiled plan; Temporal's history is its journal.

Whatever decides the order of activities and timers here is part of the stored format: a run that is going on is
replayed by the code of whichever worker takes it up.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from datetime import timedelta
from time import monotonic
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from .. import slots
from ..errors import PlanFailed
from ..limits import Limits
from ..modules.registry import ModuleRegistry
from ..permissions import Permissions
from ..plan import Plan
from ..program import Place, Policy
from ..runtime.context import Approval, ExecutionContext
from ..runtime.dispatch import Call, Proceed
from ..runtime.execution import Execution
from ..runtime.futures import spawn
from ..runtime.policies import Clock
from ..runtime.scope import Scope
from ..values.plain import plain_copy
from .failures import decoded, encoded, final
from .payloads import CALL, CHECK, FORMAT, LARGEST, WORKFLOW, pack, too_large, unpack
from .records import Wait, approval_id, handle, preview
from .regions import Pace

#: The standard modules that work on the run itself, and so stay in the workflow.
_INSIDE = {"approve", "future", "join", "print", "sleep", "timeout"}
#: A server takes 2,000 pending activities, and 4 MB of them in one message.
_MOST_PENDING, _MOST_PENDING_BYTES = 500, 3_000_000
_EVENTS_A_CALL, _MOST_HISTORY_BYTES = 6, 40_000_000
#: Only a timer lets a step's timeout reach a busy loop, and each costs a second or so.
_TURNS_A_TIMER = 250_000
#: The server hands a task that takes 30 seconds to another worker, which would start on the same work for ever.
_LONGEST_STRETCH = 15
_SHORT_SECONDS = 2
_LONGEST_CALL = timedelta(days=3650)
_LONGEST_PRINTED = 300_000


class _JudgedLater(Permissions):
    """Judging a path reads the disk, which a replay must not. The activity that makes the call does it."""

    def check(self, access: str, target: str) -> None:
        pass


@workflow.defn(name=WORKFLOW, sandboxed=False)
class PlanWorkflow(Clock):
    #: The worker sets these before `run`.
    registry: ModuleRegistry
    shared: dict[str, Any]

    def __init__(self) -> None:
        self._waits: dict[str, Wait] = {}
        self._answers: dict[str, Any] = {}
        self._printed: list[str] = []
        #: How many lines had been printed when the run last waited, which a client has then shown.
        self._shown = 0
        self._busy = self._pending = self._pending_bytes = self._timers = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._runaways: list[tuple[Scope, Place]] = []
        self._outcome = b""
        #: The workflow's time, which stands still while the plan computes, and the real time when it was first seen.
        self._stretch = 0.0, 0.0

    @workflow.run
    async def run(self, request: bytes) -> bytes:
        started = unpack(request)
        if started["format"] > FORMAT:
            # This fails the task and not the run, which a newer worker then takes up.
            raise RuntimeError(f"the run has format {started['format']}, and this worker needs a newer qplan for it")
        self._busy += 1
        self._terms = unpack(
            await workflow.execute_local_activity(CHECK, request, start_to_close_timeout=timedelta(minutes=5))
        )
        self._busy -= 1
        outcome = self._terms if self._terms.get("status") else await self._run(started)
        status = "failed" if outcome["status"] == "invalid" else outcome["status"]
        workflow.upsert_memo({"status": status, "error": outcome.get("error", {}).get("message", "")[:1000]})
        self._outcome = pack(outcome | {"printed": self._printed, "shown": self._shown})
        return self._outcome if len(self._outcome) <= LARGEST else pack({"bytes": len(self._outcome)})

    async def _run(self, started: dict[str, Any]) -> dict[str, Any]:
        given: dict[str, Any] = {"params": started["params"], "limits": Limits(**self._terms["limits"])}
        plan = Plan(started["source"], registry=self.registry, inject_quoted=started["inject_quoted"], **given)
        if plan.meta.title:
            workflow.upsert_memo({"title": plan.meta.title[:200]})
        given.update(layers=[self._layer], approver=self._approve, clock=self, output=self, overlap=False)
        try:
            ctx = await plan.run(
                store=self, run_id=started["id"], permissions=_JudgedLater("/"), **given, **self.shared
            )
        except PlanFailed as error:
            return self._summary(error.ctx) | {"error": encoded(error)}
        return self._summary(ctx)

    async def drive(self, plan: Plan, options: Any, execution: Callable[[], Execution]) -> ExecutionContext:
        made = self._execution = execution()
        # The meter goes by the time of day, which must not decide when another task gets a turn.
        made.meter.breathe = self._mind_time
        pace = Pace(made.scope, self._breathe)
        with pace.in_place():
            return await made.run()

    def _breathe(self, turns: int) -> Awaitable[None] | None:
        if turns // _TURNS_A_TIMER == self._timers:
            return None
        self._timers = turns // _TURNS_A_TIMER
        return self.wait(0.001)

    async def _mind_time(self) -> None:
        if self._stretch[0] != workflow.time():
            self._stretch = workflow.time(), monotonic()
        if monotonic() - self._stretch[1] > _LONGEST_STRETCH and not workflow.unsafe.is_replaying():
            raise final(
                f"on Temporal a plan may compute for {_LONGEST_STRETCH} seconds between two calls: move that work "
                "into a module, or run the plan with --durable",
                "computing",
            )

    def _summary(self, ctx: ExecutionContext) -> dict[str, Any]:
        steps = self._execution.step_ids
        errors = {step: self._execution.scope.value(slots.error(step)) for step in steps.values()}
        errors = {step: error for step, error in errors.items() if error is None or type(error) is dict}
        values = {"variables": ctx.to_dict(), "steps": ctx.steps, "errors": errors, "result": ctx.result}
        return {"status": ctx.status, "step_ids": dict(steps), **values}

    def write(self, text: str) -> None:
        self._printed.append(text.removesuffix("\n"))

    async def sleep(self, scope: Scope, step: Policy, seconds: float) -> None:
        await self.wait(seconds)

    async def wait(self, seconds: float) -> None:
        self._mind_history()
        self._busy += seconds <= _SHORT_SECONDS
        try:
            await asyncio.sleep(seconds)
        finally:
            self._busy -= seconds <= _SHORT_SECONDS

    async def may_retry(self, scope: Scope, step: Policy, failure: PlanFailed) -> bool:
        return not any(step.id in place.steps and scope in owner.lineage() for owner, place in self._runaways)

    async def _layer(self, call: Call, proceed: Proceed) -> Any:
        operation, run_id = call.operation, call.ctx.run_id
        call.ctx.call_id = f"{run_id}:{call.id}"
        is_quick = operation.pure and not operation.is_async and not self._terms["has_layers"]
        if is_quick or (operation.module in _INSIDE and self.registry.is_standard(operation.module)):
            return await proceed(call)
        request = {
            "run": run_id,
            "id": call.id,
            "line": call.line,
            "steps": call.site.place.steps,
            "module": operation.module,
            "operation": operation.name,
            "arguments": plain_copy(call.arguments),
            "limits": self._terms["limits"],
            "answers": {},
        }
        while True:
            reply = await self._send(call, request)
            if reply is None:
                wait = Wait(handle(call.id), "call", call.line, operation.label, preview(request["arguments"]))
                if (reply := await self._answer_to(wait)) == "retry":
                    continue
            self._printed += reply.get("printed", ())
            if "error" in reply:
                raise decoded(reply["error"])
            if "asks" not in reply:
                return spawn(call.scope, _ready(reply["value"])) if reply.get("future") else reply["value"]
            wait = Wait(*reply["asks"])
            request["answers"][wait.id] = await self._answer_to(wait)
            request.update(reply["kept"])

    async def _send(self, call: Call, request: dict[str, Any]) -> Any:
        """The activity's reply, or None if its worker was lost and the call may have had its effect."""
        data, gate = pack(request), call.scope.gate
        if len(data) > LARGEST:
            raise final(too_large("the call was not made: its arguments take", data), "payload")
        self._busy += 1
        try:
            # With a full history too, so that the calls in flight end before the run does.
            while self._pending and (
                self._pending >= min(gate.size, _MOST_PENDING)
                or self._pending_bytes + len(data) > _MOST_PENDING_BYTES
                or self._is_history_full()
            ):
                self._queue.append(turn := asyncio.get_running_loop().create_future())
                await turn
            self._mind_history()
            self._wake()  # there may be room for more than one
            return await self._activity(call, data)
        finally:
            self._busy -= 1
            self._wake()

    def _wake(self) -> None:
        """The first call in the queue looks for room again."""
        while self._queue:
            if not (turn := self._queue.popleft()).done():
                return turn.set_result(None)
        return None

    async def _activity(self, call: Call, data: bytes) -> Any:
        task: Any = asyncio.current_task()
        cancellations, may_repeat = task.cancelling(), call.operation.read_only or call.operation.idempotent
        self._pending, self._pending_bytes = self._pending + 1, self._pending_bytes + len(data)
        try:
            reply = unpack(
                await workflow.execute_activity(
                    CALL,
                    data,
                    summary=f"line {call.line}: {call.operation.label}"[:200],
                    start_to_close_timeout=_LONGEST_CALL,
                    heartbeat_timeout=timedelta(seconds=self._terms["heartbeat"]),
                    # A module's error is a reply, so these tries are only for workers that were lost.
                    retry_policy=RetryPolicy(maximum_attempts=5 if may_repeat else 1),
                    cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
                )
            )
            is_running = reply.get("is_running")
        except ActivityError as error:
            reply, is_running = None, not is_cancelled_exception(error)
        finally:
            self._pending, self._pending_bytes = self._pending - 1, self._pending_bytes - len(data)
        is_cancelled = task.cancelling() > cancellations
        if is_running and (is_cancelled or reply):
            self._runaways.append((call.scope, call.site.place))
        # The SDK ends a cancelled activity in an error of its own, which a plan's `onError` would handle.
        if is_cancelled:
            raise asyncio.CancelledError
        return reply

    def _is_history_full(self) -> bool:
        info = workflow.info()
        events = info.get_current_history_length() + (self._pending + 1) * _EVENTS_A_CALL
        size = info.get_current_history_size() + self._pending_bytes
        return events > self._terms["history"] or size > _MOST_HISTORY_BYTES

    def _mind_history(self) -> None:
        """Past its limit the server would end the run with no word of where it stood."""
        if self._is_history_full():
            most = self._terms["history"]
            raise final(
                f"the run's history on Temporal is full ({most:,} events or {_MOST_HISTORY_BYTES:,} bytes), so this "
                "call was not made: split the work into several runs, or run it with --durable",
                "history",
            )

    async def _approve(self, approval: Approval) -> bool:
        message, data = str(approval.message), plain_copy(approval.data)
        call_id = (approval.call_id or "").removeprefix(f"{self._execution.id}:")
        line = int(call_id.rpartition("/")[2].partition(".")[0])
        return (
            await self._answer_to(Wait(handle(approval_id(call_id, message, data)), "approval", line, message, data))
            is True
        )

    async def _answer_to(self, wait: Wait) -> Any:
        if len(data := pack(wait)) > LARGEST // 2:
            raise final(too_large("the question takes", data, LARGEST // 2), "payload")
        if not self._waits:
            workflow.upsert_memo({"status": "waiting"})
        self._waits[wait.id] = wait
        try:
            await workflow.wait_condition(lambda: wait.id in self._answers)
            return self._answers.pop(wait.id)
        finally:
            self._waits.pop(wait.id, None)
            # Once its worker has stopped, the garbage collector ends a workflow, perhaps while another is running.
            if not self._waits and workflow.in_workflow() and workflow.instance() is self:
                workflow.upsert_memo({"status": "running"})

    @workflow.update
    def answer(self, data: bytes) -> None:
        """`[id, answer]`: true or false for an approval, and "retry" or `{"value": …}` for a call."""
        name, given = unpack(data)
        self._answers[name] = given
        self._shown = self._shown if self._busy else len(self._printed)

    @answer.validator
    def _can_answer(self, data: bytes) -> None:
        name, _ = unpack(data)
        if name not in self._waits or name in self._answers:
            raise ApplicationError(f"{name} has been answered, or no longer waits")

    @workflow.query
    def state(self, since: int | None) -> bytes:
        """What waits, and some of the lines that were printed from `since` on."""
        since, printed, size = self._shown if since is None else since, list[str](), 0
        for line in self._printed[since:]:
            if (size := size + len(line) + 1) > _LONGEST_PRINTED and printed:
                break
            printed.append(line[:_LONGEST_PRINTED])
        waits = [*self._waits.values()]
        while len(waits) > 1 and len(pack(waits)) > LARGEST // 2:
            del waits[len(waits) // 2 :]  # they come up once the others are answered
        is_waiting = bool(waits) and not self._busy and since + len(printed) == len(self._printed)
        return pack({"waits": waits, "is_waiting": is_waiting, "since": since, "printed": printed})

    @workflow.query
    def outcome(self, start: int) -> bytes:
        """A piece of an outcome that is too large for one payload."""
        return self._outcome[start : start + LARGEST]


async def _ready(value: Any) -> Any:
    return value
