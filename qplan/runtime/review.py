"""A run with a reviewer: no change reaches its module unless it was approved with those very arguments."""

from __future__ import annotations

import asyncio
import contextvars
import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, TypeVar

from ..changes import Change
from ..compile.program import Program
from ..errors import PermissionDenied, PlanFailed, PlanWaiting
from ..flows.records import Flow, Source
from ..values.budget import current
from ..values.json_numbers import dumps_stored
from ..values.kinds import Future
from ..values.plain import shown
from .approvals import Approvals, Question
from .call import Call, Proceed, failure_of
from .callers_review import CallersReview, callers_review
from .context import ExecutionContext
from .futures import futures_in
from .look_ahead import MOST_CHANGES, EndOfView, LookAhead
from .outcomes import Delivery, Outcome
from .retries import signature_of
from .state import RunState
from .stopwatch import Stopwatch
from .transcript import Ended, ReadNames, Transcript, is_recomputed, read_key
from .waiting import all_ended, wind_up

T = TypeVar("T")
#: By the name of an argument.
Sources = Mapping[str, tuple[Source, ...]]

# Each look-ahead replays the run so far, so one at every turn of a long loop would take quadratic time. The
# look-aheads from one place may together do this much work, counted in calls and turns: at the start, for each further
# change that they find, and for each unit that the real run does. Past that, a change is asked by itself.
_WORK_AT_FIRST = 50_000
_WORK_FOR_A_CHANGE = 2500
_WORK_FOR_REAL_WORK = 3
#: A held call is also compared with the approvals, which takes as long as this many other calls.
_WORK_OF_A_HELD_CALL = 5


class Review:
    """The outermost layer but for the tracer, and by `clear` also the last check before a module.

    `flows` are by the key of their site. `compile_look_ahead` is called for the first question.
    """

    def __init__(
        self,
        run: RunState,
        approvals: Approvals,
        flows: Mapping[str, Flow],
        compile_look_ahead: Callable[[], Awaitable[Program]],
    ) -> None:
        self._run = run
        self._approvals = approvals
        self._flows = flows
        self._compile_look_ahead = compile_look_ahead
        self._program: Program | None = None
        self._transcript = Transcript()
        self.cut_short = self._transcript.cut_short
        self.stopwatch = Stopwatch()
        self._names = ReadNames()
        #: Calls that are made ahead belong to the run, and not to the call that happens to be asking.
        self._context = contextvars.copy_context()
        self._context.run(current.set, run.meter)
        self._inner_layers: Proceed | None = None
        #: The calls that wait for an approval, and their keys, by id.
        self._waiting: dict[str, Call] = {}
        self._waiting_keys: dict[str, str] = {}
        self._one_question = asyncio.Lock()
        #: There while a look-ahead is going on, and set when it ends.
        self._looking: asyncio.Event | None = None
        #: The work of the look-aheads from each place that their finds have not paid for.
        self._work_done: Counter[str] = Counter()
        #: The questions in a row that were as long as one can be, with no call failing between them. The next
        #: look-ahead gathers calls for as many again, so that a long run is replayed only each time that it doubles.
        self._full_questions = 0
        self._surplus: list[Call] = []
        self._refusal: PlanFailed | None = None
        #: An approval passes to the next try once its call is in both: it changed nothing, and its try has failed.
        self._without_effect: set[str] = set()
        self._retried: set[str] = set()
        #: The idempotent calls that a later try has made again. Their approvals stay with their idempotency keys.
        self._continued: set[str] = set()

    def needs_approval(self, call: Call) -> bool:
        if call.operation.is_change:
            return True
        flow = self._flows.get(call.site.key)
        return flow is not None and flow.carries_out and call.operation.needs("net")

    # The layer

    async def __call__(self, call: Call, proceed: Proceed) -> Any:
        """Notes how the call ends, and gives it the result that a look-ahead has got for it."""
        self._inner_layers = proceed
        if self._refusal:  # It came in a future, which nothing has joined yet.
            raise self._refusal
        if is_recomputed(call.operation):
            value = await proceed(call)
            self._transcript.note_pure(call, value)
            return value
        if self.needs_approval(call):
            return await self._change(call, proceed)
        if call.operation.traits.may_run_ahead:
            return await self._read_in_turn(call, proceed)
        return await self._noted(call, proceed, None)

    async def _noted(self, call: Call, proceed: Proceed, key: str | None) -> Any:
        ended = self._transcript.ended
        try:
            value = await proceed(call)
        except BaseException as error:
            self._full_questions = 0
            if isinstance(error, Exception) and not isinstance(error, PlanWaiting | MemoryError):
                ended[call.id] = Ended(failure=failure_of(call, error), key=key)
            else:
                ended[call.id] = Ended(is_cut=True, may_have_acted=call.delivery.may_have_acted, key=key)
            raise
        ended[call.id] = Ended(value, key=key)
        return value

    async def _change(self, call: Call, proceed: Proceed) -> Any:
        # An `async` call has a scope of its own, which is in no try.
        tries = next((scope.tries for scope in call.scope.lineage() if scope.tries), None)
        if tries is None:
            return await self._noted(call, proceed, None)
        if call.first_id:
            self._continued.add(call.first_id)
        tries.before_next_try(partial(self._note_for_next_try, self._retried, call.id))
        outcome = Outcome.DONE
        try:
            return await self._noted(call, proceed, None)
        except BaseException as error:
            outcome = call.delivery.outcome(error)
            raise
        finally:
            if outcome is Outcome.NOT_DONE or not call.operation.is_change:
                self._note_for_next_try(self._without_effect, call.id)

    def _note_for_next_try(self, calls: set[str], call_id: str) -> None:
        calls.add(call_id)
        if call_id in self._without_effect and call_id in self._retried and call_id not in self._continued:
            self._approvals.give_back(call_id)

    async def _read_in_turn(self, call: Call, proceed: Proceed) -> Any:
        while self._looking:  # It may be making this very call.
            await self._looking.wait()
        key = read_key(call)
        name = self._names.next(key)
        if name in self._approvals.kept_failures:
            self._approvals.spend_failure(name)
        if self._is_kept(name):
            return await self._noted(call, partial(self._run.clock.take_kept, partial(self._kept, name)), key)
        in_flight = self._transcript.in_flight[call.id] = asyncio.Event()
        try:
            return await self._noted(call, proceed, key)
        finally:
            del self._transcript.in_flight[call.id]
            in_flight.set()

    def _is_kept(self, name: str) -> bool:
        return name in self._approvals.kept or name in self._approvals.kept_failures

    async def _kept(self, name: str, _call: Call) -> Any:
        if failure := self._approvals.kept_failures.get(name):
            raise failure.with_traceback(None)
        return self._approvals.kept[name]

    # Asking

    async def clear(self, call: Call) -> bool:
        """Wait until the call may be made, as it is now. Gives whether it needed an approval."""
        if call.operation.runs_plan:
            callers_review.set(CallersReview(call, self.sources_of(call), self._clear_inner))
        if not self.needs_approval(call):
            return False
        key = _approval_key(call)
        holder = call.first_id or call.id
        if self._refusal is None and self._approvals.take(holder, key):
            return True
        self._waiting[call.id] = call
        self._waiting_keys[call.id] = key
        try:
            async with self._one_question:
                while self._refusal is None and not self._approvals.take(holder, key):
                    with self.stopwatch.stopped():
                        await self._ask(self._approvals.open_question(key) or await self._question(call))
        finally:
            del self._waiting[call.id]
            del self._waiting_keys[call.id]
        if self._refusal:
            raise self._refusal
        return True

    async def _clear_inner(self, call: Call, changes: list[Change], keys: list[str]) -> None:
        """Wait until the saved plan that `call` runs may make these changes."""
        approvals = self._approvals
        pending = {f"{call.id} {key}": change for key, change in zip(keys, changes)}
        async with self._one_question:
            while self._refusal is None:
                pending = {key: change for key, change in pending.items() if not approvals.take(key, key)}
                if not pending:
                    return
                with self.stopwatch.stopped():
                    question = approvals.open_question(next(iter(pending)))
                    await self._ask(question or self._new_question(call, [*pending.values()], [*pending]))
        raise self._refusal

    async def _ask(self, question: Question) -> None:
        try:
            is_approved = await self._approvals.ask(question)
        except (PlanWaiting, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, PlanFailed) and not error.recoverable:  # It is that of a caller's review.
                self._refusal = error
                return
            # If a policy could handle this, the plan would go on as if the change had merely failed.
            self._refusal = PlanFailed(f"the review failed: {type(error).__name__}: {error}")
            self._refusal.recoverable = False
            self._refusal.__cause__ = error
            return
        if is_approved:
            self._approvals.unused.update(question.keys)
        else:
            self._refusal = refusal(len(question.keys))

    async def _question(self, asking: Call) -> Question:
        """This call, and all others that are known to be coming and have no approval."""
        coming = self._surplus if self._surplus_holds() else await self._look_ahead(asking.site.key)
        self._surplus = coming[MOST_CHANGES:]
        seen = {call.id: call for call in coming[:MOST_CHANGES]}
        # A layer may have given a waiting call other arguments than the look-ahead saw.
        calls = ({} if asking.id in seen else {asking.id: asking}) | seen | self._waiting
        covered: Counter[str] = Counter()
        answered: Counter[str] = Counter()
        for layer in self._run.settings.layers or ():
            answered.update(getattr(layer, "answered_changes", tuple)())
        found: dict[str, str] = {}
        for call in calls.values():
            is_waiting = call.id in self._waiting
            if not is_waiting and (call.id in self._approvals.used or call.id in self._transcript.ended):
                continue
            key = self._waiting_keys[call.id] if is_waiting else _approval_key(call)
            if call.first_id and self._approvals.used.get(call.first_id) == key:
                continue
            if not is_waiting and answered and answered[signature_of(call)] > 0:
                answered[signature_of(call)] -= 1
            elif covered[key] < self._approvals.unused[key]:
                covered[key] += 1
            elif call is asking or len(found) < MOST_CHANGES - (asking.id not in found):
                found[call.id] = key
        # What it found pays for the work so far, but saves up nothing for later.
        place = asking.site.key
        self._work_done[place] = max(0, self._work_done[place] - _WORK_FOR_A_CHANGE * (len(found) - 1))
        changes = [change_of(calls[call_id], self.sources_of(calls[call_id])) for call_id in found]
        question = self._new_question(asking, changes, [*found.values()])
        self._full_questions = self._full_questions + 1 if len(question.keys) == MOST_CHANGES else 0
        return question

    def _new_question(self, asking: Call, changes: list[Change], keys: list[str]) -> Question:
        self._approvals.questions += 1
        return self._approvals.shortened(Question(asking.id, self._approvals.questions - 1, changes, keys))

    def sources_of(self, call: Call) -> Sources:
        flow = self._flows.get(call.site.key)
        return flow.arguments if flow else {}

    # Looking ahead

    def _surplus_holds(self) -> bool:
        """Whether the run has gone as the last look-ahead saw it, and that has left a whole question."""
        if not self._full_questions or len(self._surplus) < MOST_CHANGES:
            return False
        first = self._surplus[0]
        return self._waiting_keys.get(first.id) == _approval_key(first)

    async def _look_ahead(self, place: str) -> list[Call]:
        if self._work_done[place] > _WORK_AT_FIRST + _WORK_FOR_REAL_WORK * _work_of(self._run):
            return []
        self._program = self._program or await self._compile_look_ahead()
        most_held = MOST_CHANGES * max(1, self._full_questions)
        look_ahead = LookAhead(self._run, self._transcript, self.needs_approval, self._read_ahead, most_held)
        looking = self._looking = asyncio.Event()
        try:
            held = await self._in_own_task(look_ahead.held_calls(self._program))
        finally:
            self._looking = None
            looking.set()
        self._work_done[place] += _work_of(look_ahead.run) + _WORK_OF_A_HELD_CALL * len(held)
        return held

    async def _read_ahead(self, call: Call, name: str) -> Any:
        if not self._is_kept(name):
            await self._in_own_task(self._make_ahead(call, name))
        return await self._kept(name, call)

    async def _make_ahead(self, seen: Call, name: str) -> None:
        """Make a call that the look-ahead has come to, through the real run's layers, and keep how it ends."""
        assert self._inner_layers
        scope = self._run.scope.fork(seen.scope.path)
        scope.early = turn = _NeedsItsTurn()
        scope.is_early = True
        scope.tries = None
        call = replace(seen, scope=scope, ctx=ExecutionContext(scope, seen.ctx.call_id), delivery=Delivery())
        failure = None
        try:
            value = await self._inner_layers(call)
        except (PlanWaiting, MemoryError):
            raise EndOfView from None
        except (Exception, SystemExit) as error:
            value = None
            failure = failure_of(call, error)
        if type(value) is Future:  # Its work would go on, and could fail the run, though the plan never took it.
            self._run.futures.pop(value.task, None)
            await wind_up([value.task])
        if turn.is_needed or type(value) is Future:
            raise EndOfView
        if failure:
            self._approvals.keep_failure(name, failure)
        elif call.operation.traits.pure:
            self._approvals.kept[name] = value  # No store keeps pure results.
        else:
            self._approvals.keep(name, value)

    async def _in_own_task(self, work: Coroutine[Any, Any, T]) -> T:
        task = asyncio.get_running_loop().create_task(work, context=self._context.copy())
        await all_ended([task])
        if task.cancelled():
            raise PlanFailed("the look-ahead of the review was cancelled")
        return task.result()


class _NeedsItsTurn:
    """Ends a call that is made ahead if its module reads the plan's variables, prints, or asks a person."""

    is_needed = False

    def leave_to_its_turn(self) -> NoReturn:
        self.is_needed = True
        raise EndOfView

    variables_are_read = leave_to_its_turn


def refusal(changes: int) -> PermissionDenied:
    what = "the change, so it was not made" if changes == 1 else f"{changes:,} changes, so none of them was made"
    error = PermissionDenied(f"the reviewer refused {what}")
    error.code = "rejected"
    return error


def change_of(call: Call, known: Sources) -> Change:
    sources = {name: known.get(name, ()) for name in call.arguments}
    return Change(call.operation.module, call.operation.name, shown(call.arguments), call.line, sources)


def exact_signature(call: Call) -> str:
    """Unlike `signature`, this tells apart two numbers that have the same nearest float."""
    arguments = shown(call.arguments) if call.scope.run.has_futures and futures_in(call.arguments) else call.arguments
    text = dumps_stored([call.operation.label, arguments], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _approval_key(call: Call) -> str:
    return f"{call.site.key} {exact_signature(call)}"


def _work_of(run: RunState) -> int:
    return run.limits.calls - run.calls_left + run.meter.turns
