"""A plan that waits a moment for a call that it has handed over, so that it need not run again from its start.

This only saves time. The journal is saved at each call as for any pause, and the result reaches the plan through it.
If the result comes late, a second time or in another process, the plan goes on from that journal instead.
"""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from ..agent.answer import Answer
from ..durable.memory import MemoryRun
from ..durable.replay.clock import Replay
from ..errors import PlanWaiting
from ..runtime.blocking import has_running_loop, run_blocking
from ..runtime.call import Call, Proceed
from ..runtime.waiting import wind_up

T = TypeVar("T")

#: How long a plan waits. Beside a call that takes longer, running the plan again costs little.
SECONDS = 1.0
#: A run's `timeout` holds for each pass, and cannot be stopped. So a pass waits only in this first part of it.
_SHARE_OF_TIMEOUT = 0.1
_UNSET = object()

#: The event loops in which a plan lingers between two turns of sync code, each with the timer that will close it.
_kept_loops: dict[str, tuple[asyncio.Runner, asyncio.AbstractEventLoop, threading.Timer]] = {}


class Lingering:
    """One pass through a plan, in a task of its own. `layer` goes just outside the journal."""

    def __init__(self, run: MemoryRun) -> None:
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._started = self._loop.time()
        self._task: asyncio.Task[Answer]
        self._has_stopped: asyncio.Future[None]
        #: Gets the context of the turn that brings the result, or None if the plan is to wait no longer.
        self._next_turn: asyncio.Future[contextvars.Context | None] = self._loop.create_future()
        self._last_turn = contextvars.copy_context()
        #: The loop's time until which the plan waits.
        self._until = 0.0

    async def start(self, work: Coroutine[Any, Any, Answer]) -> Answer | None:
        """The answer of the pass, or None while it waits."""
        self._task = self._loop.create_task(work)
        return await self._next_stop()

    def is_waiting(self) -> bool:
        return self._loop is asyncio.get_running_loop() and self._loop.time() < self._until

    async def go_on(self, outcomes: dict[str, Any]) -> Answer | None:
        """As `start`, for a pass that `is_waiting`."""
        self._run.give(outcomes)
        self._until = 0
        self._next_turn.set_result(contextvars.copy_context())
        return await self._next_stop()

    async def end(self) -> None:
        """Wait no longer. This pass's last events then come before the first of the pass that takes its place."""
        if self._loop is asyncio.get_running_loop():
            self._next_turn.set_result(None)
            await asyncio.wait([self._task])

    async def _next_stop(self) -> Answer | None:
        self._has_stopped = self._loop.create_future()
        either: list[asyncio.Future[Any]] = [self._task, self._has_stopped]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await wind_up([self._task])
            raise
        return self._task.result() if self._task.done() else None

    async def layer(self, call: Call, proceed: Proceed) -> Any:
        try:
            return await proceed(call)
        except PlanWaiting:
            run = call.scope.run
            # Other branches and futures would go on, and make calls that the framework is not told of.
            is_alone = asyncio.current_task() is self._task and not run.futures and not run.tasks
            made = self._run.only_call_handed_over(call.id) if is_alone else None
            if made is None:
                raise
            # The time that the call waits does not count towards the steps around it. The journal starts them again.
            for region in made.region.lineage:
                region.leave()
            if not await self._wait(run.limits.timeout):
                raise
            for region in made.region.lineage:
                region.deadline = None
            assert made.entry and isinstance(run.clock, Replay)
            run.clock.calls.add(made.entry)
        return await proceed(call)

    async def _wait(self, timeout: float | None) -> bool:
        """Whether the result has come in time."""
        now = self._loop.time()
        until = min(now + SECONDS, self._started + timeout * _SHARE_OF_TIMEOUT) if timeout else now + SECONDS
        if until <= now:
            return False
        self._until = until
        self._next_turn = self._loop.create_future()
        self._has_stopped.set_result(None)
        try:
            await asyncio.wait([self._next_turn], timeout=until - now)
        except asyncio.CancelledError:
            if self._turn_with_result() is not None:
                raise
            # The loop is closing, or the run's time has passed meanwhile. The plan is paused and not aborted, as its
            # journal is with the framework.
        finally:
            self._until = 0
        turn = self._turn_with_result()
        if turn is not None:
            self._join(turn)
        return turn is not None

    def _turn_with_result(self) -> contextvars.Context | None:
        return self._next_turn.result() if self._next_turn.done() else None

    def _join(self, turn: contextvars.Context) -> None:
        """Take this turn's context, as a new pass would. A listener finds the stream that it writes to there."""
        for variable, value in turn.items():
            is_set_by_the_plan = variable.get(_UNSET) is not self._last_turn.get(variable, _UNSET)
            if not is_set_by_the_plan:
                variable.set(value)
        self._last_turn = turn


def run_turn(work: Callable[[], Coroutine[Any, Any, T]], key: str, next_key: Callable[[T], str]) -> T:
    """Run an agent's turn from sync code. A plan that lingers needs the event loop of its last turn.

    The work is done in the loop that is kept under `key`, or in a new one. That is kept if it has tasks left.
    """
    if has_running_loop():
        return run_blocking(work)
    runner = _take_loop(key) or asyncio.Runner(loop_factory=asyncio.new_event_loop)
    try:
        result = runner.run(work(), context=contextvars.copy_context())
    except BaseException:
        runner.close()
        raise
    if (key := next_key(result)) and asyncio.all_tasks(runner.get_loop()):
        _keep_loop(key, runner)
    else:
        runner.close()
    return result


def _keep_loop(key: str, runner: asyncio.Runner) -> None:
    def close() -> None:
        runner.close()
        _kept_loops.pop(key, None)

    timer = threading.Timer(SECONDS, close)
    loop = runner.get_loop()
    timer.start()
    _kept_loops[key] = runner, loop, timer


def _take_loop(key: str) -> asyncio.Runner | None:
    if (kept := _kept_loops.pop(key, None)) is None:
        return None
    runner, loop, timer = kept
    timer.cancel()
    timer.join()  # It may be closing the loop just now.
    return None if loop.is_closed() else runner
