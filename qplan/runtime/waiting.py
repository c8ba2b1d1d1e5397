"""Awaiting work that has already been started by hand, so that work which never waits needs no timer."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Generator, Iterable, Sequence
from types import coroutine
from typing import Any, NoReturn

from ..errors import LimitExceeded, PlanFailed
from .call_timers import CallTimers
from .failures import in_doubt
from .stopwatch import Stopwatch

#: Send it a coroutine, and get its value in a tuple, or else what it waits for. If the coroutine waits, the starter
#: is tied up with it, and cannot start another.
Starter = Generator[Any, Any, None]


def new_starter() -> Starter:
    """Catching the `StopIteration` that carries a coroutine's value would take as long as the rest of a quick call."""
    next(starter := _starting())
    return starter


@coroutine
def _starting() -> Starter:
    work = yield
    try:
        while True:
            work = yield ((yield from work),)
    except (asyncio.CancelledError, LimitExceeded) as error:
        raise_cut_short(error)


def raise_cut_short(error: asyncio.CancelledError | LimitExceeded) -> NoReturn:
    """A module has raised this before its first wait. Only a call that waits can really be cancelled."""
    if isinstance(error, LimitExceeded):
        raise in_doubt(error)
    raise self_cancelled() from error


class Late(Exception):
    """The time ran out. Unlike `TimeoutError`, this cannot have come from the work itself."""

    def __init__(self, causes: Sequence[str] = ()) -> None:
        #: For `PlanFailed.causes`.
        self.causes = causes


def self_cancelled() -> PlanFailed:
    """The error for a module that raised `CancelledError`, though nobody had cancelled its call."""
    return in_doubt(PlanFailed("the call was cancelled"))


@coroutine
def resumed(
    work: Coroutine[Any, Any, Any], awaited: Any, cancellations: list[asyncio.CancelledError] | None = None
) -> Generator[Any, None, Any]:
    """Carry on with a coroutine whose first `send` gave `awaited`. What cancels it is added to `cancellations`."""
    try:
        while True:
            try:
                yield awaited
            except BaseException as error:
                if cancellations is not None and isinstance(error, asyncio.CancelledError):
                    cancellations.append(error)
                awaited = work.throw(error)
            else:
                awaited = work.send(None)
    except StopIteration as done:
        return done.value


async def limited(
    work: Coroutine[Any, Any, Any], awaited: Any, seconds: float | None, timers: Stopwatch | CallTimers | None = None
) -> Any:
    """`resumed`, for at most this long. It ends in a cancellation exactly if its task was cancelled, whatever the work
    does with one, so a module can neither swallow an abort nor fake one.
    """
    task: Any = asyncio.current_task()
    before, late = task.cancelling(), False
    is_dropped = False
    cancellations: list[asyncio.CancelledError] = []

    def expire() -> None:
        nonlocal late
        late = True
        task.cancel()

    timer = None if seconds is None else (timers or asyncio.get_running_loop()).call_later(seconds, expire)
    try:
        return await resumed(work, awaited, cancellations)
    except asyncio.CancelledError as error:
        # Ctrl-C may have cancelled the task while it was computing, so before the count was taken.
        before = min(before, max(task.cancelling() - late - 1, 0))
        raise self_cancelled() from error
    except GeneratorExit:
        # The run was dropped, and is being collected. Any other error would have the plan go on, in the collector.
        is_dropped = True
        raise
    finally:
        if timer:
            timer.cancel()
        if not is_dropped and (task.uncancel() if late else task.cancelling()) > before:
            # anyio knows its own cancellation by the message.
            raise max(cancellations, key=lambda each: len(each.args), default=asyncio.CancelledError())
        if late and not is_dropped:
            raise Late


class AllEnded(asyncio.Future[None]):
    """Like `gather`'s future, but it ends in the very cancellation that it got, and only once the tasks have ended."""

    def __init__(self) -> None:
        super().__init__()
        self._to_cancel: list[asyncio.Future[Any]] = []
        self._left = 0
        self._cancellation: asyncio.CancelledError | None = None

    @property
    def is_closed(self) -> bool:
        """Whether it is too late to add a task."""
        return self.done() or self._cancellation is not None

    def add(self, task: asyncio.Future[Any], pass_on: bool = True) -> None:
        self._left += 1
        task.add_done_callback(self._one_ended)
        if pass_on:
            self._to_cancel.append(task)

    def cancel(self, msg: Any = None) -> bool:
        if self.done():
            return False
        if self._cancellation is None or not self._cancellation.args:
            self._cancellation = asyncio.CancelledError() if msg is None else asyncio.CancelledError(msg)
        for task in self._to_cancel:
            task.cancel(msg)
        return True

    def _one_ended(self, task: asyncio.Future[Any]) -> None:
        if not task.cancelled():
            task.exception()  # Its owner reads it, so asyncio need not log it.
        self._left -= 1
        if not self._left:
            if self._cancellation:
                self.set_exception(self._cancellation)
            else:
                self.set_result(None)


async def all_ended(tasks: Sequence[asyncio.Future[Any]], pass_on: bool = True) -> None:
    """Wait until every task has ended, however often the wait is cancelled, and then raise that cancellation.

    With `pass_on`, each cancellation goes to the tasks too.
    """
    if tasks:
        future = AllEnded()
        for task in tasks:
            future.add(task, pass_on)
        await future


async def wind_up(tasks: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel the tasks, in order, and wait until each has ended."""
    await all_ended([task for task in tasks if task.cancel()])
