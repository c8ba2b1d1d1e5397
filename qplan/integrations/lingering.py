"""A plan that waits a moment for a call that it has handed over, so that it need not run again from its start.

This only saves time. The journal is saved at each call as for any pause, and the result reaches the plan through it.
If the result comes late, a second time or in another process, the plan goes on from that journal instead.
"""

from __future__ import annotations

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from ..agent.answer import Answer
from ..durable.replay.clock import Replay
from ..durable.replay.regions import Region
from ..errors import PlanWaiting
from ..runtime.blocking import _has_running_loop, run_blocking
from ..runtime.call import Call, Proceed
from ..runtime.waiting import wind_up
from .journals import PausingRun

T = TypeVar("T")

#: How long a plan waits. Beside a call that takes longer, running the plan again costs little.
SECONDS = 1.0
#: A run's `timeout` holds for each pass, and cannot be stopped. So a pass waits only in this first part of it.
_SHARE_OF_TIMEOUT = 0.1


class Lingering:
    """One pass through a plan, in a task of its own. `layer` goes just outside the journal."""

    def __init__(self, run: PausingRun) -> None:
        self._run = run
        self._loop = asyncio.get_running_loop()
        self._started = self._loop.time()
        self._task: asyncio.Task[Answer]
        self._has_stopped: asyncio.Future[None]
        self._has_result: asyncio.Future[None] = self._loop.create_future()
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
        self._has_result.set_result(None)
        return await self._next_stop()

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
            entry = self._run.only_call_handed_over(call.id) if is_alone else None
            if entry is None:
                raise
            assert isinstance(run.clock, Replay)
            with _timeouts_stopped(run.clock.calls.region_of(call.scope)):
                if not await self._wait(run.limits.timeout):
                    raise
            run.clock.calls.add(entry)
        return await proceed(call)

    async def _wait(self, timeout: float | None) -> bool:
        """Whether the result has come in time."""
        now = self._loop.time()
        until = min(now + SECONDS, self._started + timeout * _SHARE_OF_TIMEOUT) if timeout else now + SECONDS
        if until <= now:
            return False
        self._until = until
        self._has_result = self._loop.create_future()
        self._has_stopped.set_result(None)
        try:
            await asyncio.wait([self._has_result], timeout=until - now)
        except asyncio.CancelledError:
            if self._has_result.done():
                raise
            # The loop is closing. The plan is paused and not aborted, as its journal is with the framework.
        finally:
            self._until = 0
        return self._has_result.done()


@contextmanager
def _timeouts_stopped(region: Region) -> Iterator[None]:
    """The time that a call waits for the framework does not count towards the steps around it."""
    seconds_left = {each: each.deadline - time.time() for each in region.lineage if each.deadline is not None}
    for each in seconds_left:
        each.leave()
        each.deadline = None
    yield
    for each, seconds in seconds_left.items():
        each.cut_at(time.time() + seconds)


class KeptLoops:
    """Runs an agent's turns from sync code. A plan that lingers needs the event loop of its last turn."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[asyncio.Runner, threading.Timer]] = {}

    def run(self, work: Callable[[], Coroutine[Any, Any, T]], key: str, next_key: Callable[[T], str]) -> T:
        """Do the work in the loop that is kept under `key`, or in a new one, and keep that if it has tasks left."""
        if _has_running_loop():
            return run_blocking(work)
        runner = self._take(key) or asyncio.Runner(loop_factory=asyncio.new_event_loop)
        try:
            result = runner.run(work(), context=contextvars.copy_context())
        except BaseException:
            runner.close()
            raise
        if (key := next_key(result)) and asyncio.all_tasks(runner.get_loop()):
            timer = threading.Timer(SECONDS, self._close, [key])
            self._kept[key] = runner, timer
            timer.start()
        else:
            runner.close()
        return result

    def _take(self, key: str) -> asyncio.Runner | None:
        with suppress(KeyError):
            runner, timer = self._kept.pop(key)
            timer.cancel()
            return runner
        return None

    def _close(self, key: str) -> None:
        if runner := self._take(key):
            runner.close()
