"""The innermost part of a call: the module itself, within the limits on calls in flight and on their time."""

from __future__ import annotations

from collections.abc import Coroutine
from inspect import isawaitable
from types import CoroutineType
from typing import Any

from ..errors import PlanFailed
from ..modules.description import Operation
from ..program import Site
from ..values.plain import plain_copy
from .context import ExecutionContext
from .futures import future_of
from .scope import Scope
from .threads import Job
from .waiting import Late, limited

_SMALL = 2**63


def invoke(scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any], ctx: ExecutionContext) -> Any:
    """The call's value, or a coroutine for it if the module has to wait."""
    if operation.is_async or not operation.pure:
        if scope.gate.free <= 0 and not operation.waits:
            return _in_turn(scope, site, operation, arguments, ctx)
        work = (
            operation.run(arguments, ctx) if operation.is_async else _in_thread(scope, site, operation, arguments, ctx)
        )
        try:
            return _awaited(scope, site, operation, work, work.send(None))
        except StopIteration as done:
            result = done.value
    else:
        result = operation.run(arguments, ctx)
    return result if type(result) is int and -_SMALL < result < _SMALL else _plain(scope, site, operation, result)


async def _in_turn(
    scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any], ctx: ExecutionContext
) -> Any:
    await scope.gate.enter()
    # The place that was handed over is given back for a moment, to be taken the usual way.
    scope.gate.free += 1
    waits = False
    try:
        result = invoke(scope, site, operation, arguments, ctx)
        waits = type(result) is CoroutineType
    finally:
        if not waits:
            scope.gate.free -= 1
            scope.gate.leave()
    return await result if waits else result


async def _awaited(scope: Scope, site: Site, operation: Operation, work: Coroutine[Any, Any, Any], awaited: Any) -> Any:
    seconds, counts = None if operation.waits else scope.run.limits.call_timeout, not operation.waits
    scope.gate.free -= counts
    try:
        result = await limited(work, awaited, seconds)
    except Late:
        error = PlanFailed(
            f"the call took more than {seconds} seconds (raise that with --limit call_timeout=N or Limits)"
        )
        error.code = "timeout"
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
    return await result if isawaitable(result) else result


def _plain(scope: Scope, site: Site, operation: Operation, result: Any) -> Any:
    if type(result) is dict and isawaitable(result.get("__future")):
        return future_of(scope, site, result["__future"])
    return result if operation.borrows else plain_copy(result, "the result")
