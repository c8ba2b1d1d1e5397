"""The innermost part of a call: the module itself, within the limits on calls in flight and on their time."""

from __future__ import annotations

from asyncio import CancelledError
from inspect import isawaitable
from types import CoroutineType
from typing import Any

from ..awaiting import settled
from ..errors import PlanFailed
from ..modules.description import Operation
from ..program import Site
from ..values.plain import plain_copy
from .context import ExecutionContext
from .futures import future_of
from .scope import Scope
from .threads import Job
from .waiting import Late, Starter, limited, new_starter


def invoke(scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any], ctx: ExecutionContext) -> Any:
    """The call's value, or a coroutine for it if the module has to wait."""
    is_async = operation.is_async
    if is_async or not operation.pure:
        if scope.gate.free <= 0 and not operation.waits:
            return _in_turn(scope, site, operation, arguments, ctx)
        work = operation.run(arguments, ctx) if is_async else _in_thread(scope, site, operation, arguments, ctx)
        run = scope.run
        starter, run.starter = run.starter or new_starter(), None
        try:
            outcome = starter.send(work)
        except CancelledError as error:  # Only a call that waits can really be cancelled.
            raise RuntimeError("the call was cancelled") from error
        if type(outcome) is not tuple:
            return _awaited(scope, site, operation, work, outcome, starter)
        run.starter, result = starter, outcome[0]
    else:
        result = operation.run(arguments, ctx)
    return result if type(result) is int and result.bit_length() < 64 else _plain(scope, site, operation, result)


async def _in_turn(
    scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any], ctx: ExecutionContext
) -> Any:
    await scope.gate.enter()
    try:
        if scope.run.tracer:
            await scope.run.tracer.settle()
        # The place that was handed over is given back for a moment, to be taken the usual way.
        scope.gate.free += 1
        try:
            result = invoke(scope, site, operation, arguments, ctx)
        finally:
            scope.gate.free -= 1
    except BaseException:
        scope.gate.leave()
        raise
    if type(result) is not CoroutineType:
        scope.gate.leave()
        return result
    scope.gate.free += 1
    return await result


async def _awaited(scope: Scope, site: Site, operation: Operation, work: Any, awaited: Any, starter: Starter) -> Any:
    """The starter is kept to the end, since dropping it would close the work."""
    seconds, counts = None if operation.waits else scope.run.limits.call_timeout, not operation.waits
    scope.gate.free -= counts
    try:
        result = await limited(work, awaited, seconds)
    except Late:
        error = PlanFailed(
            f"the call took more than {seconds} seconds (raise that with --limit call_timeout=N or Limits)"
        )
        error.code, error.in_doubt = "timeout", True
        raise error from None
    finally:
        if counts:
            scope.gate.leave()
    return _plain(scope, site, operation, result)


async def _in_thread(
    scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any], ctx: ExecutionContext
) -> Any:
    job = Job(operation.run, arguments, ctx)
    try:
        result, error = await job.outcome
    finally:
        if job.is_running:
            scope.run.abandoned.append((job, scope, site.place))
    if error is not None:
        raise error
    return await settled(result)


def _plain(scope: Scope, site: Site, operation: Operation, result: Any) -> Any:
    if type(result) is dict and isawaitable(result.get("__future")):
        return future_of(scope, site, result["__future"])
    return result if operation.borrows else plain_copy(result, "the result")
