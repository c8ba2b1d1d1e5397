"""Awaiting work that has already been started by hand, so that work which never waits needs no timer."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Generator, Iterable
from types import coroutine
from typing import Any

#: Send it a coroutine, and get its value in a tuple, or else what it waits for. Only after a value is it free again.
Starter = Generator[Any, Any, None]


def new_starter() -> Starter:
    """Catching the `StopIteration` that carries a coroutine's value would take as long as the rest of a quick call."""
    next(starter := _starting())
    return starter


@coroutine
def _starting() -> Starter:
    work = yield
    while True:
        work = yield ((yield from work),)


class Late(Exception):
    """The time ran out. Unlike `TimeoutError`, this cannot have come from the work itself."""


@coroutine
def resumed(work: Coroutine[Any, Any, Any], awaited: Any) -> Generator[Any, None, Any]:
    """Carry on with a coroutine whose first `send` gave `awaited`."""
    while True:
        try:
            yield awaited
        except BaseException as error:
            try:
                awaited = work.throw(error)
            except StopIteration as done:
                return done.value
        else:
            return (yield from work)


async def limited(work: Coroutine[Any, Any, Any], awaited: Any, seconds: float | None) -> Any:
    """`resumed`, for at most this long. It ends in a cancellation exactly if its task was cancelled, whatever the work
    does with one, so a module can neither swallow an abort nor fake one.
    """
    task: Any = asyncio.current_task()
    before, late = task.cancelling(), False

    def expire() -> None:
        nonlocal late
        late = True
        task.cancel()

    timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, expire)
    try:
        return await resumed(work, awaited)
    except asyncio.CancelledError as error:
        # Ctrl-C may have cancelled the task while it was computing, so before the count was taken.
        before = min(before, max(task.cancelling() - late - 1, 0))
        raise RuntimeError("the call was cancelled") from error
    finally:
        if timer:
            timer.cancel()
        if (task.uncancel() if late else task.cancelling()) > before:
            raise asyncio.CancelledError
        if late:
            raise Late


async def wind_up(tasks: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel the tasks, in order, and wait until each has ended."""
    if pending := [task for task in tasks if task.cancel()]:
        await asyncio.gather(*pending, return_exceptions=True)
