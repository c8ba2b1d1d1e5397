"""Takes a run from its start to its outcome."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from types import CoroutineType
from typing import Any

from ..check import slots
from ..compile.program import Program, Site
from ..errors import PlanAborted, PlanFailed, PlanWaiting
from ..values.budget import current
from ..values.plain import measure, plain_copy
from .call import Call, failure_of
from .context import ExecutionContext
from .dispatch import stacked, through_layers
from .failures import FAILURES, Ending, located
from .futures import finish, let_end
from .namespace import namespace_of
from .outcomes import Delivery
from .state import RunState
from .undo import begin_log, log_call, undoing_on_error
from .waiting import wind_up


def run_program(run: RunState, program: Program) -> Awaitable[ExecutionContext]:
    run.namespace = namespace_of(program)
    run.partly_checked = program.partly_checked
    if program.has_undo:
        begin_log(run)
    return _execute(run, partial(run.scope.enter, program.main))


async def call_module(
    run: RunState, site: Site, arguments: dict[str, Any], *, call_id: str, key: str, delivery: Delivery
) -> Any:
    """Make one call as the whole of a run, which gives it its checks, layers, limits and resources.

    `key` is what the module gets as `ctx.call_id`.
    """
    assert site.operation
    call = Call(call_id, site.operation, arguments, ExecutionContext(run.scope, key), site, run.scope, delivery)

    async def make() -> None:
        try:
            checked = call.with_arguments(arguments)
        except Exception as error:
            raise failure_of(call, error) from error
        run.result = await through_layers(checked)

    await _execute(run, make)
    return run.result


async def _execute(run: RunState, work: Callable[[], Awaitable[object]]) -> ExecutionContext:
    tracer = run.tracer
    layers = run.settings.layers
    if run.review:
        layers = [run.review, *(layers or ())]
    if tracer:
        layers = [tracer.layer, *(layers or ())]
    if run.scope.undo:
        layers = [log_call, *(layers or ())]
    run.layers = stacked(layers) if layers else None
    token = current.set(run.meter)
    ending = None
    if tracer:
        tracer.started(run.id, run.plan.title)
    try:
        await _until_the_end(run, work)
    except GeneratorExit:
        raise  # The run was dropped, as on a Temporal worker that has stopped, and can await nothing more.
    except BaseException as error:
        ending = ended_by(run, error)
    try:
        if run.futures or run.tasks or run.resources.are_in_use:
            ending = await _clean_up(run, ending)
    finally:
        run.meter.end()
        run.call_timers.close()
        current.reset(token)
        if tracer:
            await tracer.ended(run.status, ending, run.limits.timeout)
    if ending:
        raise ending
    return ExecutionContext(run.scope)


async def _until_the_end(run: RunState, work: Callable[[], Awaitable[object]]) -> None:
    if run.is_aborted:
        raise asyncio.CancelledError
    try:
        async with asyncio.timeout(run.meter.timeout):
            run.meter.check_time()
            status = await (undoing_on_error(run.scope, _finish(run, work)) if run.scope.undo else _finish(run, work))
            if run.tracer:
                await run.tracer.delivered()
            if run.is_aborted:
                raise asyncio.CancelledError
            run.status = status
    except PlanWaiting:
        await let_end(run.futures)
        raise
    except TimeoutError as error:
        raise located(error.__cause__ or error, run.meter.out_of_time()) from None


async def _finish(run: RunState, work: Callable[[], Awaitable[object]]) -> str:
    """Do the work and wait for its futures. Gives the run's status."""
    status = "completed"
    try:
        if run.tracer:
            await run.tracer.settle()
        await work()
    except Ending as ending:
        status = ending.status
        run.result = ending.result
        if type(checking := run.meter.compute(_check_result, run)) is CoroutineType:
            await checking
    if status == "completed" and run.futures:
        await finish(run.futures)
    return status


def _check_result(run: RunState) -> None:
    measure(run.result)
    if run.has_futures:
        plain_copy(run.result)  # which refuses a future


async def _clean_up(run: RunState, ending: BaseException | None) -> BaseException | None:
    """End the run's tasks and leave its resources, however often it is cancelled. Gives what the run raises."""
    try:
        await wind_up([*run.futures, *run.tasks])
    except asyncio.CancelledError as cancellation:
        ending = _cancelled(run, ending, cancellation)
    try:
        # A run that waits for a person has not failed, and its resume will not make its finished calls again.
        error = await run.resources.close(None if isinstance(ending, PlanWaiting) else ending)
    except asyncio.CancelledError as cancellation:
        return _cancelled(run, ending, cancellation)
    if error and (ending is None or isinstance(ending, PlanWaiting)):
        failure = PlanFailed(f"a module's resource failed to close: {type(error).__name__}: {error}")
        failure.__cause__ = error
        return ended_by(run, failure)
    return ending


def _cancelled(run: RunState, ending: BaseException | None, cancellation: asyncio.CancelledError) -> BaseException:
    """A cancellation goes before any other ending. Of two, the first does, unless only the second has a message."""
    is_first = isinstance(ending, asyncio.CancelledError) and len(ending.args) >= len(cancellation.args)
    return ending if ending and is_first else ended_by(run, cancellation)


def ended_by(run: RunState, error: BaseException) -> BaseException:
    """Set the status of a run that this error ends. Gives what the run raises, with its `ctx`."""
    run.status = "waiting" if isinstance(error, PlanWaiting) else "failed"
    if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
        error = PlanAborted("the run was aborted") if run.is_aborted else error
    elif isinstance(error, MemoryError):
        error = located(error, run.meter.out_of_memory())
    elif isinstance(error, FAILURES):
        error = _without_credentials(located(error), run).with_traceback(None)
    if isinstance(error, asyncio.CancelledError | KeyboardInterrupt | PlanAborted):
        run.status = "aborted"
    if isinstance(error, PlanFailed | PlanAborted | PlanWaiting):
        error.ctx = ExecutionContext(run.scope)
    return error


def _without_credentials(failure: PlanFailed, run: RunState) -> PlanFailed:
    """Hide in its message the params and variables whose names mark them as credentials."""
    from ..policy.credentials import Credentials, credentials_in

    variables = {name: run.scope.value(slots.variable(name)) for name in run.plan.variables}
    credentials = Credentials([*credentials_in(dict(run.settings.params)), *credentials_in(variables)])
    message = credentials.in_text(failure.message)
    if message != failure.message:
        failure.reword(message)
    return failure
