"""What a step's `onError`, `backoff` and `timeout` do, and what a jump costs."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Iterator
from typing import TYPE_CHECKING, Any

from ..compile.program import Policy, Site, Unit
from ..errors import PlanFailed
from ..values.plain import plain_copy
from .failures import located
from .meter import JUMP_COST
from .scope import Scope
from .threads import runs_on
from .waiting import Late, limited

if TYPE_CHECKING:
    from .dispatch import Call
    from .parallel import Ended, Fan, Strand

_LONGEST_BACKOFF = 24 * 3600
#: A module that asks for a longer wait, in seconds, gets no retry.
_LONGEST_RETRY_AFTER = 300
_REPEAT_HINT = "to make finished changes again, add repeat=true to the step"


class Clock:
    """What timing decides in a run, calls aside. A durable run puts its own in, which remembers how each ended."""

    async def sleep(self, scope: Scope, step: Policy, seconds: float) -> None:
        """The back-off before a retry."""
        await asyncio.sleep(seconds)

    async def wait(self, seconds: float) -> None:
        """A module's `ctx.sleep`."""
        await asyncio.sleep(seconds)

    async def may_retry(self, scope: Scope, step: Policy, failure: PlanFailed) -> bool:
        return await _threads_end(scope, step)

    def repeats_as_stored(self, scope: Scope, call_id: str | None = None) -> bool:
        """Whether the scope is replaying a run of stored format 1, whose retries made every call again."""
        return False

    async def sending(self, call: Call) -> None:
        """A call has passed every layer and queue, and its module is about to get it."""

    def fan(self, fan: Fan, strands: Iterator[Strand], ended: Ended) -> Coroutine[Any, Any, None]:
        return fan.race(strands, ended)

    async def take(self, scope: Scope, early: Scope, site: Site) -> None:
        """The plan takes the outcome of a call that was started early, in the scope `early`."""

    async def within(self, scope: Scope, step: Policy, seconds: float, unit: Unit) -> Any:
        """The value of the unit. Raises `Late` if it had to be cancelled."""
        started, work = asyncio.get_running_loop().time(), scope.enter(unit)
        try:
            awaited = work.send(None)
        except StopIteration as done:
            return done.value
        return await limited(work, awaited, started + seconds - asyncio.get_running_loop().time())


async def within(scope: Scope, step: Policy, limit: float, unit: Unit) -> Any:
    try:
        return await scope.run.clock.within(scope, step, limit, unit)
    except Late as late:
        error = PlanFailed(f"the step took longer than its timeout of {limit * 1000:g} ms")
        vars(error).update(vars(late), code="timeout")  # with whatever the clock has noted on it
        raise error from None


async def retry(scope: Scope, step: Policy, error: Exception, attempt: int, backoff: float) -> bool:
    """Whether to try again, after any wait."""
    failure = located(error)
    tries = scope.tries if step.has_changes else None
    if scope.early:
        await scope.early.drop(step.id)
    if not failure.recoverable:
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
    if tries:
        tries.start_again(failure)
    if scope.run.tracer:
        await scope.run.tracer.retrying(scope, step, attempt, failure)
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


async def _threads_end(scope: Scope, step: Policy) -> bool:
    """A thread cannot be stopped, and a second try beside the first could do the same thing twice."""
    abandoned = scope.run.abandoned

    def is_running() -> bool:
        abandoned[:] = [each for each in abandoned if each[0].is_running]
        return any(step.id in place.steps and scope in owner.lineage() for _, owner, place in abandoned)

    return not await runs_on(is_running)


async def handle(scope: Scope, step: Policy, error: Exception) -> dict[str, Any]:
    """The value of `id.error`. An error that no policy may handle is raised again."""
    failure = located(error)
    if not failure.recoverable:
        raise failure
    if scope.early:
        await scope.early.drop(step.id)
    if scope.run.tracer:
        scope.run.tracer.failed(scope, failure)
    code = failure.code if type(failure.code) in (type(None), int, str) else plain_copy(str(failure.code))
    return {"message": failure.message, "code": code, "module": failure.module, "line": failure.line}


async def jump(scope: Scope, step: str | None, target: str) -> None:
    if scope.run.tracer:
        scope.run.tracer.jumped(scope, step, target)
    if scope.meter.charge(JUMP_COST):
        await scope.meter.refuel()
