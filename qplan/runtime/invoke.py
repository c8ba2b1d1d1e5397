"""The innermost part of a call: the module itself, within the limits on calls in flight and on their time."""

from __future__ import annotations

from asyncio import CancelledError
from collections.abc import Sequence
from inspect import isawaitable
from types import CoroutineType
from typing import Any

from ..awaiting import settled
from ..compile.program import Site
from ..errors import LimitExceeded, PlanFailed
from ..modules.description import Operation
from ..policy.gates import Gate
from ..values.budget import ALLOWANCE, Interrupted
from .context import ExecutionContext
from .failures import in_doubt
from .futures import future_of, plain_result
from .state import Scope
from .threads import Job
from .waiting import Late, Starter, limited, new_starter, self_cancelled


async def admit(scope: Scope, operation: Operation) -> list[Gate]:
    """Wait until a call may start. Gives the gates in which it now holds a place, for `invoke` to leave."""
    throttle = operation.throttle
    tracer = scope.run.tracer
    # The run's own gates come first, so that a call which waits for them holds up no other run.
    gates = _run_gates(scope, operation)
    if throttle and throttle.gate:
        gates.append(throttle.gate)
    while True:
        held: list[Gate] = []
        try:
            for gate in gates:
                await gate.enter()
                held.append(gate)
            if throttle:
                await throttle.pace()
        except BaseException:
            leave(held)
            raise
        if not (tracer and tracer.is_paused):
            return held
        leave(held)
        await tracer.settle()


def leave(gates: Sequence[Gate]) -> None:
    for gate in gates:
        gate.leave()


def _run_gates(scope: Scope, operation: Operation) -> list[Gate]:
    is_inline = operation.traits.pure and not operation.is_async
    return [] if operation.traits.waits or is_inline else [scope.gate, scope.run.all_calls]


def invoke(
    scope: Scope,
    site: Site,
    operation: Operation,
    arguments: dict[str, Any],
    ctx: ExecutionContext | None,
    held: list[Gate] | None = None,
) -> Any:
    """The call's value, or a coroutine for it if the module has to wait.

    `held` is what `admit` gave, which the caller leaves afterwards. Without it there must be room in the run's gates,
    and the call takes its places only if it turns out to wait.
    """
    run = scope.run
    run.changes += operation.is_change
    try:
        if operation.is_async:
            starter = run.starter or new_starter()
            run.starter = None
            work = operation.run(arguments, ctx)
            outcome = starter.send(work)
            if type(outcome) is not tuple:
                return _awaited(scope, site, operation, work, outcome, starter, held)
            run.starter = starter
            result = outcome[0]
        elif operation.traits.pure and not operation.takes_context:
            return invoke_inline(scope, site, operation, arguments)
        elif operation.traits.pure:
            result = operation.run(arguments, ctx)
        else:
            return _in_thread(scope, site, operation, arguments, ctx, held)
    except CancelledError as error:  # Only a call that waits can really be cancelled.
        raise self_cancelled() from error
    except LimitExceeded as error:
        in_doubt(error)
        raise
    return result if type(result) is int and result.bit_length() < 64 else _plain(scope, site, operation, result)


def invoke_inline(scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any]) -> Any:
    """The value of a pure, sync call that takes no context, or a coroutine for it if the work is long."""
    try:
        if not operation.traits.borrows:
            result = operation.run(arguments, None)
            is_small = type(result) is int and result.bit_length() < 64
            return result if is_small else _plain(scope, site, operation, result)
        # It can change nothing, so it may be interrupted and started again in a thread. This is `meter.compute`,
        # written out, since that one call would add a tenth to the time of a small module.
        meter = scope.run.meter
        meter.allowance = ALLOWANCE
        try:
            result = operation.run(arguments, None)
        except Interrupted:
            meter.allowance = None
            result = meter.start_again(operation.run, arguments, None)
        finally:
            meter.allowance = None
    except CancelledError as error:
        raise self_cancelled() from error
    if meter.effort > ALLOWANCE:
        return _after_long_work(scope, site, operation, result)
    return _plain(scope, site, operation, result) if type(result) is dict else result


async def _after_long_work(scope: Scope, site: Site, operation: Operation, result: Any) -> Any:
    """Wait for a pure call that has gone to a thread, or give the event loop a turn after many that have not."""
    if type(result) is CoroutineType:
        result = await result
    await scope.run.meter.pause()
    return _plain(scope, site, operation, result)


def _take_places(scope: Scope, operation: Operation) -> list[Gate]:
    gates = _run_gates(scope, operation)
    for gate in gates:
        gate.take()
    return gates


async def _awaited(
    scope: Scope, site: Site, operation: Operation, work: Any, awaited: Any, starter: Starter, held: list[Gate] | None
) -> Any:
    """Carry on with a call that has begun to wait. The starter is kept, since dropping it would close the work."""
    seconds = None if operation.traits.waits else scope.run.limits.call_timeout
    taken = _take_places(scope, operation) if held is None else []
    try:
        result = await limited(work, awaited, seconds)
    except Late:
        error = PlanFailed(
            f"the call took more than {seconds} seconds (raise that with --limit call_timeout=N or Limits)"
        )
        error.code = "timeout"
        raise in_doubt(error) from None
    except LimitExceeded as error:
        in_doubt(error)
        raise
    finally:
        scope.run.changes += operation.is_change
        leave(taken)
    value = _plain(scope, site, operation, result)
    return await value if type(value) is CoroutineType else value


async def _in_thread(
    scope: Scope,
    site: Site,
    operation: Operation,
    arguments: dict[str, Any],
    ctx: ExecutionContext | None,
    held: list[Gate] | None,
) -> Any:
    places = _take_places(scope, operation) if held is None else held

    async def outcome() -> Any:
        job = Job(operation.run, arguments, ctx)
        try:
            result, error = await job.outcome
        finally:
            if job.is_running:
                # A thread cannot be stopped, so it keeps its places until it ends.
                scope.run.abandoned.append((job, scope, scope.with_callers(site.place)))
                while places:
                    gate = places.pop()
                    gate.abandon()
                    job.when_ended(gate.reclaim)
        if error is not None:
            raise error
        return await settled(result)

    try:
        starter = new_starter()
        work = outcome()
        return await _awaited(scope, site, operation, work, starter.send(work), starter, places)
    finally:
        if held is None:
            leave(places)


def _plain(scope: Scope, site: Site, operation: Operation, result: Any) -> Any:
    """The result as the plan's value, or a coroutine for that if it is large."""
    if type(result) is dict and isawaitable(result.get("__future")):
        return future_of(scope, site, result["__future"])
    return result if operation.traits.borrows else scope.run.meter.compute(plain_result, result, operation.dump)
