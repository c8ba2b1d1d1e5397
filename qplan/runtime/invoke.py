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
from .waiting import Late, Starter, limited, new_starter, raise_cut_short, self_cancelled


async def admit(scope: Scope, operation: Operation) -> list[Gate]:
    """Wait until a call may start. Gives the gates in which it now holds a place."""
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
    scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any], ctx: ExecutionContext, held: list[Gate]
) -> Any:
    """The call's value, or a coroutine for it if the module has to wait.

    `held` is what `admit` gave, which the caller leaves afterwards.
    """
    scope.run.changes += operation.is_change
    if operation.is_async:
        return _started(scope, site, operation, operation.run(arguments, ctx))
    if not operation.traits.pure:
        return _started(scope, site, operation, _in_thread(scope, site, operation, arguments, ctx, held))
    if not operation.takes_context:
        return invoke_inline(scope, site, operation, arguments)
    try:
        result = operation.run(arguments, ctx)
    except (CancelledError, LimitExceeded) as error:
        raise_cut_short(error)
    return plain(scope, site, operation, result)


def _started(scope: Scope, site: Site, operation: Operation, work: Any) -> Any:
    starter = new_starter()
    outcome = starter.send(work)
    if type(outcome) is tuple:
        return plain(scope, site, operation, outcome[0])
    return awaited(scope, site, operation, work, outcome, starter)


def invoke_inline(scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any]) -> Any:
    """The value of a pure, sync call that takes no context, or a coroutine for it if the work is long."""
    try:
        if not operation.traits.borrows:
            result = operation.run(arguments, None)
            is_small = type(result) is int and result.bit_length() < 64
            return result if is_small else plain(scope, site, operation, result)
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
    return plain(scope, site, operation, result) if type(result) is dict else result


async def _after_long_work(scope: Scope, site: Site, operation: Operation, result: Any) -> Any:
    """Wait for a pure call that has gone to a thread, or give the event loop a turn after many that have not."""
    if type(result) is CoroutineType:
        result = await result
    await scope.run.meter.pause()
    return plain(scope, site, operation, result)


async def awaited(
    scope: Scope, site: Site, operation: Operation, work: Any, first: Any, starter: Starter, is_admitted: bool = True
) -> Any:
    """Carry on with a call that has begun to wait for `first`. Dropping the starter would close the work.

    A call that was not admitted found room in the run's gates, and takes its places now.
    """
    seconds = None if operation.traits.waits else scope.run.limits.call_timeout
    taken = () if is_admitted else _run_gates(scope, operation)
    for gate in taken:
        gate.take()
    try:
        result = await limited(work, first, seconds, scope.run.call_timers)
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
    value = plain(scope, site, operation, result)
    return await value if type(value) is CoroutineType else value


async def _in_thread(
    scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any], ctx: ExecutionContext, held: list[Gate]
) -> Any:
    job = Job(operation.run, arguments, ctx)
    try:
        result, error = await job.outcome
    finally:
        if job.is_running:
            # A thread cannot be stopped, so it keeps its places until it ends.
            scope.run.abandoned.append((job, scope, scope.with_callers(site.place)))
            while held:
                gate = held.pop()
                gate.abandon()
                job.when_ended(gate.reclaim)
    if error is not None:
        raise error
    return await settled(result)


def plain(scope: Scope, site: Site, operation: Operation, result: Any) -> Any:
    """The result as the plan's value, or a coroutine for that if it is large."""
    if type(result) is dict and isawaitable(result.get("__future")):
        return future_of(scope, site, result["__future"])
    return result if operation.traits.borrows else scope.run.meter.compute(plain_result, result, operation.dump)
