"""Work that goes on beside the plan until it is joined."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ..compile.program import Site
from ..errors import PlanFailed, PlanWaiting
from ..values.budget import spend
from ..values.kinds import Future
from ..values.plain import plain_copy
from .failures import in_doubt, of_call
from .state import Scope
from .waiting import all_ended

#: A task takes as much memory as this many items of a value.
TASK_SIZE = 32


def spawn(scope: Scope, work: Awaitable[Any]) -> Future:
    future = Future(asyncio.ensure_future(work))
    unsettled = scope.run.futures
    unsettled[future.task] = future
    scope.run.has_futures = True
    for each in scope.lineage():
        each.futures_started += 1

    def forget(task: asyncio.Future[Any]) -> None:
        if task.cancelled() or task.exception() is None:
            unsettled.pop(task, None)

    future.task.add_done_callback(forget)
    spend(TASK_SIZE)
    return future


def futures_in(arguments: dict[str, Any]) -> list[Future]:
    """The futures among a call's arguments, in order. They may stand in lists, or in lists of lists."""
    values = [*arguments.values()]
    for _ in range(2):
        values = [item for value in values for item in (value if type(value) is list else [value])]
    return [value for value in values if type(value) is Future]


def plain_result(result: Any, dump: Callable[[Any], Any] | None = None) -> Any:
    """A module's result as the plan's value. If it cannot be one, the call has still had its effect."""
    try:
        return plain_copy(result if dump is None else dump(result), "the result")
    except PlanFailed as error:
        in_doubt(error)
        raise
    except Exception as error:  # It came from a method of the result.
        raise in_doubt(PlanFailed(f"the result cannot be read: {type(error).__name__}: {error}")) from error


def future_of(scope: Scope, site: Site, awaitable: Awaitable[Any]) -> Future:
    """A module's `{"__future": awaitable}`."""
    task = asyncio.ensure_future(awaitable)

    async def value() -> Any:
        try:
            result = await task
            return result if type(result) is Future else plain_result(result)
        except PlanWaiting:
            raise
        except Exception as error:
            failure = of_call(error, site.module.id, site.place)
        finally:
            scope.run.changes += site.operation is None or site.operation.is_change
        raise failure

    future = spawn(scope, value())
    future.task.add_done_callback(lambda _: task.cancel())  # It may be cancelled before it has begun to wait.
    scope.run.tasks[task] = None
    task.add_done_callback(lambda _: scope.run.tasks.pop(task, None))
    return future


async def finish(futures: dict[asyncio.Future[Any], Future]) -> None:
    """Wait for a completed run's futures. One that failed and was never joined fails the run."""
    while futures:
        for task in [*futures]:
            if not task.done():
                await all_ended([task])
            if task not in futures:
                continue  # It has succeeded, or a durable run has put the future that records it in its place.
            try:
                task.result()
            except PlanFailed as error:
                if not futures[task].joined:
                    error.message += " (in a future that was never joined)"
                if not (futures[task].joined and error.recoverable):
                    raise
            futures.pop(task, None)


async def let_end(futures: dict[asyncio.Future[Any], Future]) -> None:
    """A run that is about to wait for a person cancels nothing, or nobody would know what those calls had done."""
    while running := [task for task in futures if not task.done()]:
        await all_ended(running)
