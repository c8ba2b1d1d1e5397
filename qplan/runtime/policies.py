"""What a step's `onError`, `backoff` and `timeout` do, and what a jump costs."""

from __future__ import annotations

from typing import Any

from ..compile.program import Policy, Unit
from ..errors import PlanFailed
from .failures import as_value, error_code, located
from .meter import JUMP_COST
from .state import Scope
from .undo import undo_since
from .waiting import Late

_LONGEST_BACKOFF = 24 * 3600
#: A module that asks for a longer wait, in seconds, gets no retry.
_LONGEST_RETRY_AFTER = 300
_REPEAT_HINT = "to make finished changes again, add repeat=true to the step"


async def within(scope: Scope, step: Policy, limit: float, unit: Unit) -> Any:
    review = scope.run.review
    try_id = scope.next_try_id(step) if review else ""
    try:
        return await scope.run.clock.within(scope, step, limit, unit)
    except Late as late:
        if review:
            review.cut_short.add(try_id)
        error = PlanFailed(f"the step took longer than its timeout of {limit * 1000:g} ms")
        error.code = "timeout"
        error.causes = late.causes
        raise error from None


def retry_codes(value: Any) -> set[str]:
    """The codes of `retryOn`, as text, so that 429 and "429" are the same."""
    return {str(error_code(each, "retryOn")) for each in (value if type(value) is list else [value])}


async def retry(
    scope: Scope, step: Policy, error: Exception, attempt: int, backoff: float, codes: set[str] | None, mark: int | None
) -> bool:
    """Whether to try again, after any wait. `mark` is where the step began in the log of a plan with an `undo`."""
    failure = located(error)
    tries = scope.tries if step.has_changes else None
    if scope.early:
        await scope.early.drop(step.id)
    if not failure.recoverable or (codes is not None and str(as_value(failure)["code"]) not in codes):
        return False
    if attempt > step.retries or not failure.retry:
        if tries and tries.skipped and _REPEAT_HINT not in failure.message:
            skipped = min(tries.skipped, key=lambda change: change.line)
            _explain(failure, f"the last try kept the first result of {skipped}; {_REPEAT_HINT}")
        return False
    if tries and (change := tries.in_doubt()) and not scope.run.clock.repeats_as_stored(scope):
        _explain(failure, f"not tried again, since {change} is in doubt: it may have had its effect")
        return False
    if (failure.retry_after or 0) > _LONGEST_RETRY_AFTER:
        _explain(failure, f"not tried again, since the wait would be {failure.retry_after:,.0f} seconds")
        return False
    if not await scope.run.clock.may_retry(scope, step, failure):
        return False
    if mark is not None and not await undo_since(scope, mark, failure):
        _explain(failure, "so the step was not tried again")
        return False
    if tries:
        tries.start_again(failure)
    if scope.run.tracer:
        await scope.run.tracer.retrying(scope.instance, step, attempt, failure)
    if scope.meter.charge(JUMP_COST):
        await scope.meter.refuel()
    doubled = min(backoff * 2.0 ** min(attempt - 1, 60), max(backoff, _LONGEST_BACKOFF))
    if wait := max(doubled, failure.retry_after or 0):
        await scope.run.clock.sleep(scope, step, wait)
    return True


def _explain(failure: PlanFailed, why: str) -> None:
    """Say why the retries ended, once, however many steps the error passes through."""
    if why not in failure.message:
        failure.message += f" ({why})"


async def handle(scope: Scope, step: Policy, error: Exception, mark: int | None) -> dict[str, Any]:
    """The value of `id.error`. An error that no policy may handle is raised again."""
    failure = located(error)
    if not failure.recoverable:
        raise failure
    if scope.early:
        await scope.early.drop(step.id)
    if mark is not None:
        await undo_since(scope, mark, failure)
    if scope.run.tracer:
        scope.run.tracer.failed(scope.instance, failure)
    return as_value(failure)


async def jump(scope: Scope, step: str | None, target: str) -> None:
    if scope.run.tracer:
        scope.run.tracer.jumped(step, target)
    if scope.meter.charge(JUMP_COST):
        await scope.meter.refuel()
