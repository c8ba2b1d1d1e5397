"""The one way out of a plan: arguments, permissions, the count of calls, and then the run's layers."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence
from functools import partial
from types import CoroutineType
from typing import Any

from ..compile.program import Site
from ..errors import LimitExceeded, PlanWaiting, QPlanError
from ..modules.arguments import fit, fit_all, select
from ..modules.description import Operation
from ..values.kinds import Future
from ..values.paths import MISSING
from .call import Call, Layer, Proceed, failure_of, guard
from .context import ExecutionContext, UnlayeredContext
from .failures import of_call
from .futures import futures_in, spawn
from .invoke import admit, awaited, invoke, invoke_inline, leave, plain
from .outcomes import Delivery
from .retries import claim, claim_new, make, make_later, note_error
from .state import Scope
from .waiting import new_starter


async def dispatch(scope: Scope, site: Site, arguments: dict[str, Any]) -> Any:
    """A call that needs no `Call` is made in this one frame, since a second would add a fifth to its time."""
    run = scope.run
    operation: Any = site.operation
    try:
        needs_checks = site.guarded
        if site.checks:
            for name, as_they_are, _ in site.checks:
                if type(arguments[name]) not in as_they_are:
                    needs_checks = True
        if needs_checks:
            checked = run.meter.compute(_checked, scope, site, arguments)
            operation, arguments = await checked if type(checked) is CoroutineType else checked
        run.calls_left -= 1
        if run.calls_left < 0:
            raise _too_many_calls(scope)
        if run.layers or not (operation.starts_at_once and scope.gate.free > 0 and run.all_calls.free > 0):
            if operation.is_inline and not run.layers:
                value = invoke_inline(scope, site, operation, arguments)
                return await value if type(value) is CoroutineType else value
            return await _as_call(scope, site, operation, arguments)

        # Nothing stands between the plan and an async module.
        change = None
        if tries := scope.tries:
            if tries.has_earlier_changes:
                return await _as_call(scope, site, operation, arguments)
            if tries.outers or not site.ends_try:  # Else its success needs no record, as no retry can follow.
                change = claim_new(tries, scope, site, operation, arguments)
        if operation.is_change:
            run.changes += 1
        starter = run.starter or new_starter()
        run.starter = None
        try:
            work = operation.run(arguments, UnlayeredContext(scope, site.key) if operation.takes_context else None)
            value = starter.send(work)
            if type(value) is tuple:
                run.starter = starter
                (value,) = value
                if type(value) is not int or value.bit_length() > 64:
                    value = plain(scope, site, operation, value)
                    value = await value if type(value) is CoroutineType else value
            else:
                value = await awaited(scope, site, operation, work, value, starter, is_admitted=False)
        except BaseException as error:
            if tries and operation.is_change:
                note_error(tries, change, site, error)
            raise
        if change:
            tries.note_value(change, value)  # type: ignore[union-attr]
        return value
    except (PlanWaiting, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        failure = of_call(error, site.module.id, site.place)
    if scope.tries and run.has_futures and failure.module != site.module.id:
        await scope.tries.note_failed_join(futures_in(arguments))
    raise failure


def _as_call(scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any]) -> Awaitable[Any]:
    call = _new_call(scope, site, operation, arguments)
    if scope.tries and (change := claim(scope.tries, scope, call)):
        return make(scope.tries, change, call, through_layers)
    return (scope.run.layers or _innermost)(call)


def start(scope: Scope, site: Site, arguments: dict[str, Any]) -> Future:
    """`async module …`"""
    own = scope.fork(scope.next_id(site.key) + "/")
    own.tries = None
    if scope.tries is None or scope.run.calls_left <= 0:
        return spawn(scope, dispatch(own, site, arguments))
    # The try may fail before the future's task has begun, so the change is noted here and now.
    try:
        call = _new_call(own, site, *_checked(own, site, arguments))
    except QPlanError:
        return spawn(scope, dispatch(own, site, arguments))  # The future ends in that error.
    scope.run.calls_left -= 1
    change = claim(scope.tries, scope, call)
    if change is None:
        return spawn(scope, through_layers(call))
    future = spawn(scope, make_later(change, call, through_layers))
    scope.tries.note_future(change, future)
    return future


def _checked(scope: Scope, site: Site, arguments: dict[str, Any]) -> tuple[Operation, dict[str, Any]]:
    """The operation, and the arguments as it takes them, with whatever the checker left to the run."""
    operation = site.operation
    arguments = arguments.copy()  # This may be interrupted and started again.
    if operation is None:
        operation = select(site.module, arguments.pop(site.module.op_key or ""))
        arguments = fit_all(operation, arguments)
    for name, as_they_are, parameter in site.checks:
        if type(arguments[name]) not in as_they_are:
            arguments[name] = fit(arguments[name], parameter, operation.traits.borrows)
            if arguments[name] is MISSING:
                del arguments[name]
    if site.guarded:
        guard(scope, operation, arguments)
    return operation, arguments


def _too_many_calls(scope: Scope) -> LimitExceeded:
    return LimitExceeded("calls", f"the plan made more than {scope.run.limits.calls:,} calls")


def _new_call(scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any]) -> Call:
    call_id = scope.next_id(site.key)
    ctx = ExecutionContext(scope, scope.run.idempotency_key(call_id))
    return Call(call_id, operation, arguments, ctx, site, scope, Delivery())


async def through_layers(call: Call) -> Any:
    """Make a call whose outcome is recorded. Its error then tells whether it is in doubt."""
    try:
        return await (call.scope.run.layers or _innermost)(call)
    except (PlanWaiting, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        failure = failure_of(call, error)
    raise failure


def stacked(layers: Sequence[Layer], innermost: Proceed | None = None) -> Proceed:
    """The layers as one, the first outermost. They lead to the call's module, unless `innermost` takes its place."""
    proceed = innermost or _innermost
    for layer in reversed(layers):
        proceed = partial(_through, layer, proceed)
    return proceed


def _through(layer: Layer, proceed: Proceed, call: Call) -> Awaitable[Any]:
    return layer(call, proceed)


async def _innermost(call: Call) -> Any:
    scope = call.scope
    if scope.run.review:
        await scope.run.review.clear(call)
    held = await admit(scope, call.operation)
    try:
        await scope.run.clock.sending(call.operation)
        with call.delivery:
            try:
                result = invoke(scope, call.site, call.operation, call.arguments, call.ctx, held)
                return await result if type(result) is CoroutineType else result
            except (PlanWaiting, MemoryError):
                raise
            except (Exception, SystemExit) as error:
                failure = of_call(error, call.operation.module, call.site.place)
            raise failure
    finally:
        leave(held)
