"""The one Temporal workflow. It runs the compiled plan; Temporal's history is its journal.

Whatever decides the order of activities and timers here is part of the stored format: a run that is going on is
replayed by the code of whichever worker takes it up.
"""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from datetime import timedelta
from time import monotonic
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from ...compile.program import Location, Policy
from ...errors import PlanFailed, PlanInvalid
from ...modules.description import Operation
from ...modules.registry import ModuleRegistry
from ...plan import BegunPlan, Plan
from ...policy.gates import Gate
from ...policy.limits import Limits
from ...policy.permissions import Permissions
from ...runtime.approvals import Approvals, Reviewer
from ...runtime.call import Call, Proceed
from ...runtime.context import Approval
from ...runtime.outcomes import may_repeat
from ...runtime.parallel import Ended, Fan, Strand
from ...runtime.result import result_of
from ...runtime.state import Clock, Scope
from ...values.plain import plain_copy
from ..failures import encoded, final
from ..records import Wait, approval_id, handle, origins_of, preview
from ..replay.regions import TurnCounter
from .approvals import WorkflowApprovals
from .changed_schemas import have_changed, operation_of, refusal, widened
from .differences import Differences, SentCall, held, sent_call
from .payloads import CALL, CHECK, FORMAT, LARGEST, MOST_HISTORY_BYTES, WORKFLOW, pack, too_large, unpack
from .questions import Questions
from .replies import may_have_acted, state_of, value_of, was_not_made

#: A server takes 2,000 pending activities, and 4 MB of them in one message.
_MOST_PENDING, _MOST_PENDING_BYTES = 500, 3_000_000
_EVENTS_A_CALL = 6
#: The bytes that a reply may take without asking whether the history has room: 5 MB for all calls in flight.
_FEW, _ROOM_OF_FEW, _ROOM_OF_MANY = 8, 250_000, 6_000
#: A server takes 10,000 signals for a run. The rest is for those that come late, or are not answers.
_MOST_QUESTIONS = 9_000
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
        self._differences = Differences()
        self._questions = Questions(self._differences)
        #: The tokens of the answers that came in time.
        self._taken: set[str] = set()
        #: The check of the plan is the first.
        self._activities = 1
        self._has_lost_a_result = False
        #: How often a run of format 1 has come to a rule that has changed since, and whether it has taken those up.
        self._changed_rules = 0
        self._has_new_rules = False
        self._printed: list[str] = []
        #: How many lines had been printed when the run last waited, which a client has then shown.
        self._shown = 0
        self._busy = self._pending = self._pending_bytes = self._timers = 0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._runaways: list[tuple[Scope, Location]] = []
        self._outcome = b""
        #: The workflow's time, which stands still while the plan computes, and the real time when it was first seen.
        self._stretch = 0.0, 0.0

    @workflow.run
    async def run(self, request: bytes) -> bytes:
        started = unpack(request)
        if started["format"] > FORMAT:
            # This fails the task and not the run, which a newer worker then takes up.
            raise RuntimeError(f"the run has format {started['format']}, and this worker needs a newer qplan for it")
        self._format = started["format"]
        self._run_id = started["id"]
        # The worker has added it. The SDK's `Replayer` does not, and so compares no calls.
        self._past = started.pop("past", {"calls": {}, "read_to": math.inf})
        # The SDK looks at a condition at the end of every task, and sends none of a failed task's commands.
        self._watch = asyncio.create_task(workflow.wait_condition(self._check_differences))
        self._busy += 1
        self._terms = unpack(
            await workflow.execute_local_activity(CHECK, pack(started), start_to_close_timeout=timedelta(minutes=5))
        )
        self._busy -= 1
        outcome = self._terms if self._terms.get("status") else await self._run(started)
        status = "failed" if outcome["status"] == "invalid" else outcome["status"]
        workflow.upsert_memo({"status": status, "error": outcome.get("error", {}).get("message", "")[:1000]})
        self._outcome = pack(outcome | {"printed": self._printed, "shown": self._shown})
        return self._outcome if len(self._outcome) <= LARGEST else pack({"bytes": len(self._outcome)})

    async def _run(self, started: dict[str, Any]) -> dict[str, Any]:
        limits = dict(self._terms["limits"])
        if self._format == 1 and limits.get("concurrency") == Limits().concurrency:
            del limits["concurrency"]  # Format 1 has it even if nobody set it.
        given: dict[str, Any] = {"params": started["params"], "limits": Limits(**limits)}
        plan = self._plan(
            started["source"], inject_quoted=started["inject_quoted"], origins=origins_of(started), **given
        )
        if plan.meta.title:
            workflow.upsert_memo({"title": plan.meta.title[:200]})
        options: Any = given | self.shared | {"run_id": started["id"], "permissions": _JudgedLater("/")}
        options["review"] = started.get("is_reviewed")
        launch = await plan.launch(options)
        run = launch.new_run(self, layers=[self._layer], approver=self._approve, output=self, overlap=False)
        # The meter goes by the time of day, which must not decide when another task gets a turn.
        run.meter.breathe = self._mind_time
        try:
            with TurnCounter(run.scope, self._breathe).in_place():
                await launch.execute(run)
        except PlanFailed as error:
            return result_of(run)._asdict() | {"error": encoded(error)}
        return result_of(run)._asdict()

    def _plan(self, source: str, **options: Any) -> Plan:
        calls = [SentCall(*stored["call"]) for stored in self._past["calls"].values()]
        if not have_changed(self.registry, calls):
            with suppress(PlanInvalid):
                return BegunPlan(source, registry=self.registry, **options)
        try:
            return BegunPlan(source, registry=widened(self.registry, calls), **options)
        except PlanInvalid as error:
            raise RuntimeError(held(*str(error).splitlines())) from None

    def _check_differences(self) -> bool:
        self._differences.check(workflow.unsafe.is_replaying())
        return False

    def _activity_id(self, call: Call, sent: SentCall) -> str:
        """The next activity's id. A replayed call must be the stored one, and a new one must fit today's schema."""
        self._activities += 1
        number = str(self._activities)
        if stored := self._past["calls"].pop(number, None):
            self._differences.compare(SentCall(*stored["call"]), sent)
            return str(stored["activity_id"])
        operation = operation_of(self.registry, sent.module, sent.operation)
        if not workflow.unsafe.is_replaying():
            if operation and operation is not call.operation and (reason := refusal(operation, call.arguments)):
                self._differences.refuse(f"line {call.line}: {reason}")
        elif self._format == 1 and workflow.info().get_current_history_length() > self._past["read_to"]:
            self._differences.is_out_of_date = True
        # The SDK compares ids. That covers the calls which another worker made after this one had read the history.
        return number if self._format == 1 else f"{number}-{sent.digest}"

    def _breathe(self, turns: int) -> Awaitable[None] | None:
        if turns // _TURNS_A_TIMER == self._timers:
            return None
        self._timers = turns // _TURNS_A_TIMER
        return self.wait(0.001)

    async def _mind_time(self) -> None:
        if self._stretch[0] != workflow.time():
            self._stretch = workflow.time(), monotonic()
        # A replay may be slower than the first pass. It is limited too, as it may be that of a run which ended here.
        if monotonic() - self._stretch[1] > _LONGEST_STRETCH * (4 if workflow.unsafe.is_replaying() else 1):
            raise final(
                f"on Temporal a plan may compute for {_LONGEST_STRETCH} seconds between two calls: move that work "
                "into a module, or run the plan with --durable",
                "computing",
            )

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

    def repeats_as_stored(self, scope: Scope, call_id: str | None = None) -> bool:
        """A run of format 1 keeps its rules up to the end of its history. A marker there says where they changed."""
        if self._format == 1 and not self._has_new_rules:
            self._changed_rules += 1
            self._has_new_rules = workflow.patched(f"once-{self._changed_rules}")
        return self._format == 1 and not self._has_new_rules

    async def fan(self, fan: Fan, strands: Iterator[Strand], ended: Ended) -> None:
        if fan.lanes > fan.gate.size and self.repeats_as_stored(fan.scope):
            fan.gate = Gate(fan.lanes)  # In format 1 a plan could ask for more than the host's `concurrency`.
        fan.wave = fan.lanes  # Histories rely on the order in which the lanes make their calls.
        await super().fan(fan, strands, ended)

    def _stays_inside(self, operation: Operation) -> bool:
        if operation.traits.inside_run:
            return True
        return operation.traits.pure and not (operation.is_async or operation.throttle or self._terms["has_layers"])

    async def _layer(self, call: Call, proceed: Proceed) -> Any:
        operation = call.operation
        if self._stays_inside(operation):
            return await proceed(call)
        request: dict[str, Any] = {
            "run": call.ctx.run_id,
            "id": call.id,
            "line": call.line,
            "steps": call.place.steps,
            "module": operation.module,
            "operation": operation.name,
            "arguments": plain_copy(call.arguments),
            "limits": self._terms["limits"],
            "answers": {},
        }
        review = call.scope.run.review
        if review and await review.clear(call):
            request["sources"] = review.sources_of(call)  # For the activity, in case its layers change the call.
        if review and operation.runs_plan:
            request["plan_sources"] = review.sources_of(call)
        while True:
            reply = await self._send(call, request)
            if reply is None:
                wait = Wait(handle(call.id), "call", call.line, operation.label, preview(request["arguments"]))
                reply = await self._questions.ask(wait, call.id)
                if reply == "retry":
                    # A person who asks for it again has found that it had no effect.
                    call.delivery.may_have_acted = may_repeat(operation)
                    continue
            self._printed += reply.get("printed", ())
            if reply.get("is_history_full"):
                self._has_lost_a_result = True
                await self._end_for_full_history()
            if "error" in reply or state_of(reply) == "done":
                return value_of(call, reply)
            if "asks" in reply:
                await self._mind_questions()
                wait = Wait(*reply["asks"])
                request["answers"][wait.id] = await self._questions.ask(wait, call.id)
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
            return await self._activity(call, request, data)
        finally:
            self._busy -= 1
            self._wake()

    def _wake(self) -> None:
        """The first call in the queue looks for room again."""
        while self._queue:
            if not (turn := self._queue.popleft()).done():
                return turn.set_result(None)
        return None

    async def _activity(self, call: Call, request: dict[str, Any], data: bytes) -> Any:
        activity_id = self._activity_id(call, sent_call(request))
        # The size of `data` decides when calls are sent, so format 1 must keep it. What has been added goes apart.
        more = {
            "key": call.ctx.call_id,
            "caps_concurrency": call.ctx.limits.caps_concurrency,
            "room": _ROOM_OF_FEW if self._pending < _FEW else _ROOM_OF_MANY,
        }
        events_before = workflow.info().get_current_history_length()
        task: Any = asyncio.current_task()
        cancellations = task.cancelling()
        self._pending, self._pending_bytes = self._pending + 1, self._pending_bytes + len(data)
        try:
            reply = unpack(
                await workflow.execute_activity(
                    CALL,
                    args=[data, pack(more)],
                    activity_id=activity_id,
                    summary=f"line {call.line}: {call.operation.label}"[:200],
                    start_to_close_timeout=_LONGEST_CALL,
                    heartbeat_timeout=timedelta(seconds=self._terms["heartbeat"]),
                    # A module's error is a reply, so these tries are only for workers that were lost.
                    retry_policy=RetryPolicy(maximum_attempts=5 if may_repeat(call.operation) else 1),
                    cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
                )
            )
            is_running = reply.get("is_running")
        except asyncio.CancelledError:
            # The SDK lets a cancellation through if the call has not left this task yet, or if it has just ended.
            call.delivery.may_have_acted |= workflow.info().get_current_history_length() > events_before
            raise
        except ActivityError as error:
            reply = {"again": True} if was_not_made(error) else None
            is_running = reply is None and not is_cancelled_exception(error)
        finally:
            self._pending, self._pending_bytes = self._pending - 1, self._pending_bytes - len(data)
        call.delivery.may_have_acted |= may_have_acted(reply)
        is_cancelled = task.cancelling() > cancellations
        if is_running and (is_cancelled or reply):
            self._runaways.append((call.scope, call.place))
        # The SDK ends a cancelled activity in an error of its own, which a plan's `onError` would handle.
        if is_cancelled:
            raise asyncio.CancelledError
        return reply

    def _is_history_full(self) -> bool:
        info = workflow.info()
        to_come = self._pending + 1 + (len(self._questions.open) if self._format > 1 else 0)
        events = info.get_current_history_length() + to_come * _EVENTS_A_CALL
        size = info.get_current_history_size() + self._pending_bytes
        return self._has_lost_a_result or events > self._terms["history"] or size > MOST_HISTORY_BYTES

    def _mind_history(self) -> None:
        """Past its limit the server would end the run with no word of where it stood."""
        if self._is_history_full():
            raise self._history_error()

    async def _mind_questions(self) -> None:
        if self._format > 1 and (self._is_history_full() or len(self._questions.places) >= _MOST_QUESTIONS):
            await self._end_for_full_history()

    async def _end_for_full_history(self) -> None:
        await workflow.wait_condition(lambda: not self._pending)
        raise self._history_error()

    def _history_error(self) -> PlanFailed:
        limits = f"{self._terms['history']:,} events, {_MOST_QUESTIONS:,} approvals or {MOST_HISTORY_BYTES:,} bytes"
        lost = "it cannot hold the results of some calls that were made, which `qplan show` lists"
        return final(
            f"the run's history on Temporal is full ({limits}), so "
            f"{lost if self._has_lost_a_result else 'this call was not made'}: "
            "split the work into several runs, or run it with --durable",
            "history",
        )

    async def _approve(self, approval: Approval) -> bool:
        message, data = str(approval.message), plain_copy(approval.data)
        call_id = (approval.call_id or "").removeprefix(f"{self._run_id}:")
        line = int(call_id.rpartition("/")[2].partition(".")[0])
        wait = Wait(handle(approval_id(call_id, message, data)), "approval", line, message, data)
        return await self._ask_person(wait, call_id)

    def approvals(self, reviewer: Reviewer | None) -> Approvals:
        return WorkflowApprovals(self._ask_person)

    async def _ask_person(self, wait: Wait, call_id: str) -> bool:
        await self._mind_questions()
        return await self._questions.ask(wait, call_id) is True

    @workflow.signal(name="answer")
    def hear(self, data: bytes) -> None:
        """`[id, answer, about]`: true or false for an approval, and "retry" or `{"value": …}` for a call."""
        wait_id, given, about = unpack(data)
        if self._take(wait_id, given, about["place"], about["question"]):
            self._taken.add(about["token"])

    @workflow.update
    def answer(self, data: bytes) -> None:
        """`[id, answer]`, which is how histories of format 1 hold their answers."""
        wait_id, given = unpack(data)
        self._take(wait_id, given, None, "another question")

    def _take(self, wait_id: str, given: Any, place: str | None, question: str) -> bool:
        is_taken = self._questions.take(wait_id, given, place, question)
        if is_taken and not self._busy:
            self._shown = len(self._printed)
        return is_taken

    @workflow.signal
    def accept(self, difference_id: str) -> None:
        self._differences.accept(difference_id)

    @answer.validator
    def _can_answer(self, data: bytes) -> None:
        name, _ = unpack(data)
        if not self._questions.is_unanswered(name):
            raise ApplicationError(f"{name} has been answered, or no longer waits")

    @workflow.query
    def state(self, since: int | None) -> bytes:
        """What waits, and some of the lines that were printed from `since` on."""
        self._differences.check(is_replaying=False)
        since, printed, size = self._shown if since is None else since, list[str](), 0
        for line in self._printed[since:]:
            if (size := size + len(line) + 1) > _LONGEST_PRINTED and printed:
                break
            printed.append(line[:_LONGEST_PRINTED])
        waits = self._questions.listed()
        is_waiting = bool(waits) and not self._busy and since + len(printed) == len(self._printed)
        places = {wait.id: self._questions.places[wait.id] for wait in waits}
        return pack({"waits": waits, "places": places, "is_waiting": is_waiting, "since": since, "printed": printed})

    @workflow.query
    def has_taken(self, token: str) -> bytes:
        return pack(token in self._taken)

    @workflow.query
    def outcome(self, start: int) -> bytes:
        """A piece of an outcome that is too large for one payload."""
        self._differences.check(is_replaying=False)
        return self._outcome[start : start + LARGEST]
