"""Running the `undo` blocks of the steps that have completed, and telling each record of a change what came of it.

An `undo` that succeeds has taken back every change of its step. One that fails before it has changed anything has
left them all standing. After any other failure they are in doubt.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any, NoReturn, TypeVar

from ..compile.program import Site, UndoBlock
from ..errors import PermissionDenied, PlanFailed, PlanWaiting
from ..values.budget import spend
from ..values.kinds import Future
from .call import Call, Proceed
from .dispatch import start
from .failures import FAILURES, Ending, located
from .futures import TASK_SIZE, finish
from .outcomes import Outcome, may_repeat, outcome_of
from .state import RunState, Scope
from .tries import TriedChange
from .undo_log import Completion, MadeCall, Record, RunWide, StartedCall, UndoLog, Undone, Unwinding
from .waiting import all_ended

T = TypeVar("T")

#: An error's message spells out this many failures of `undo` blocks.
_MOST_EXPLAINED = 10


def begin_log(run: RunState) -> None:
    run.scope.undo = UndoLog(RunWide(run.scope.meter, run.scope.cell("fuel")))


def _log_of(scope: Scope) -> UndoLog:
    assert scope.undo
    return scope.undo


async def log_call(call: Call, proceed: Proceed) -> Any:
    """The outermost layer of a plan that has an `undo`."""
    if call.operation.traits.pure:
        return await proceed(call)
    log = _log_of(call.scope)
    made = log.run_wide.calls[call.id] = MadeCall(call.id, call.operation)
    log.entries.append(made)
    try:
        value = await proceed(call)
    except BaseException as error:
        made.outcome = call.delivery.outcome(error)
        raise
    if type(value) is Future:
        made.future = value
    else:
        made.outcome = Outcome.DONE
    return value


def completed(scope: Scope, block: UndoBlock, mark: int) -> None:
    """A step has completed. Its `undo` takes the place of those inside it."""
    log = _log_of(scope)
    records: list[Record] = []
    for entry in log.entries[mark:]:
        assert not isinstance(entry, Unwinding), "whatever cancels the wait for one is an error, which waits again"
        records += entry.records if isinstance(entry, Completion) else [entry]
    spend(TASK_SIZE + len(block.slots))
    cells = scope.fork("", block.slots).cells
    number = next(log.run_wide.numbers)
    log.entries[mark:] = [Completion(block, scope.next_id(block.key) + "/", cells, records, number)]


def start_logged(scope: Scope, site: Site, arguments: dict[str, Any]) -> Future:
    """`async module …`"""
    log = _log_of(scope)
    own = scope.undo = log.branch()  # The future's scope takes this over.
    try:
        future = start(scope, site, arguments)
    finally:
        scope.undo = log
    log.entries.append(StartedCall(future, own))
    return future


def reraise(failure: PlanFailed) -> NoReturn:
    raise failure


async def undoing_on_error(scope: Scope, work: Awaitable[T]) -> T:
    """The whole of a plan."""
    try:
        return await work
    except FAILURES as error:
        failure = located(error)
    await undo_since(scope, 0, failure)
    raise failure


async def undo_branch(scope: Scope, error: Exception) -> NoReturn:
    """A branch of a `parallel` has failed. Unless its error is ignored, whatever handles that does the undoing."""
    failure = located(error)
    if _log_of(scope).ignores_errors:
        await undo_since(scope, 0, failure)
    raise failure


async def undo_since(scope: Scope, mark: int, failure: PlanFailed) -> bool:
    """Undo the steps that have completed since the mark, and tell the failure how that went. True if all went well."""
    entries = _log_of(scope).entries
    pending = [entry for entry in entries[mark:] if isinstance(entry, Completion | Unwinding)]
    if not pending or not failure.recoverable:
        return True
    standing = [entry for entry in entries[mark:] if not isinstance(entry, Completion | Unwinding)]
    task = asyncio.create_task(_unwind(scope, pending, standing))
    scope.run.tasks[task] = None
    entries[mark:] = [Unwinding(task), *standing]
    try:
        undone = await asyncio.shield(task)
    except PlanFailed as final:
        if failure.message not in final.message:
            final.message += f" (this cut short the undoing after an error: {failure})"
        raise
    del scope.run.tasks[task]
    entries[mark:] = standing
    _explain(failure, undone)
    return not any(each.failure for each in undone)


def _explain(failure: PlanFailed, undone: list[Undone]) -> None:
    failed = [each for each in undone if each.failure]
    for each in failed[:_MOST_EXPLAINED]:
        failure.message += f"; the undo of the step '{each.step}' failed too ({each.failure})"
    if len(failed) > _MOST_EXPLAINED:
        failure.message += f"; so did {len(failed) - _MOST_EXPLAINED:,} more"
    failure.undone = [*failure.undone, *(each.step for each in undone if not each.failure)]
    failure.undo_errors = [*failure.undo_errors, *(each.failure for each in failed if each.failure)]
    failure.causes = [*failure.causes, *(each.path for each in undone)]
    if failed:
        failure.retry = False  # A further try could succeed, and nobody would hear of what is left over.


async def _unwind(outer: Scope, pending: list[Completion | Unwinding], standing: list[Any]) -> list[Undone]:
    """The records of the changes that an `undo` leaves standing are added to `standing`."""
    clock = outer.run.clock
    undone: list[Undone] = []
    for entry in pending:
        if isinstance(entry, Unwinding):
            undone += await entry.task
    for completion in clock.latest_first([entry for entry in pending if isinstance(entry, Completion)]):
        scope = _scope_for(completion, outer)
        calls = await _calls_of(scope, completion.records)
        left = Outcome.IN_DOUBT
        try:
            failure = await _run_block(scope, completion.block)
            left = await _what_is_left(scope, failure)
        except PermissionDenied as denial:
            left = await _what_is_left(scope, denial)
            raise
        finally:
            _tell(completion, calls, left)
        if left is Outcome.DONE:
            standing += completion.records
        clock.undone(completion.path, [call.id for call in calls if _is_covered(call)], left)
        undone.append(Undone(completion.block.step, completion.path, failure))
    return undone


def _scope_for(completion: Completion, outer: Scope) -> Scope:
    """It is part of no try, so no retry skips its calls, and no timeout or error around it cuts it short."""
    run_wide = _log_of(outer).run_wide
    scope = outer.fork(completion.path)
    scope.cells.update(completion.cells, fuel=run_wide.fuel)
    scope.meter = run_wide.meter
    scope.tries = None
    scope.place = None
    scope.undo = UndoLog(run_wide, is_undoing=True)
    return scope


async def _run_block(scope: Scope, block: UndoBlock) -> PlanFailed | None:
    """Gives the error that it ends in. A denial or a limit is raised, and ends the run."""
    try:
        await scope.enter(block.unit)
        await _finish_futures(scope)
    except FAILURES as error:
        failure = located(error)
    except Ending as ending:
        failure = located(ending, PlanFailed("a function's stop cannot leave an undo"))
    else:
        return None
    if not failure.recoverable:
        raise failure
    await undo_since(scope, 0, failure)
    return failure


async def _finish_futures(scope: Scope) -> None:
    """An `undo` waits for its futures, as a plan does."""
    records = _records_in(_log_of(scope))
    await _calls_of(scope, records)
    futures = [each.future for each in records if isinstance(each, MadeCall | StartedCall) and each.future is not None]
    await finish({each.task: scope.run.futures.pop(each.task, each) for each in futures})


def _records_in(log: UndoLog) -> list[Record]:
    groups = (entry.records if isinstance(entry, Completion) else [entry] for entry in log.entries)
    return [record for group in groups for record in group if not isinstance(record, Unwinding)]


async def _what_is_left(scope: Scope, failure: PlanFailed | None) -> Outcome:
    """The outcome that the step's changes have now."""
    own_calls = await _calls_of(scope, _records_in(_log_of(scope)))
    if failure is None:
        # They and the step's changes cancel out, so that no later plan takes either for a repeat.
        _notify(own_calls, Outcome.NOT_DONE)
        return Outcome.NOT_DONE
    has_acted = any(call.operation.is_change and call.outcome is not Outcome.NOT_DONE for call in own_calls)
    return Outcome.IN_DOUBT if has_acted else Outcome.DONE


async def _calls_of(scope: Scope, records: list[Record]) -> list[MadeCall]:
    """The calls behind these records, once all have ended. No `undo` may overtake the change that it is for."""
    known = _log_of(scope).run_wide.calls
    calls: dict[MadeCall, None] = {}
    for record in records:
        if isinstance(record, StartedCall):
            await _outcome(record.future)
            calls.update(dict.fromkeys(await _calls_of(scope, _records_in(record.log))))
        elif isinstance(record, TriedChange):
            calls.update(dict.fromkeys(known[each] for each in record.call_ids if each in known))
        else:
            calls[record] = None
    for call in calls:
        if call.future is not None:
            call.outcome = await _outcome(call.future)
    return [*calls]


async def _outcome(future: Future) -> Outcome:
    await all_ended([future.task], pass_on=False)
    if future.task.cancelled():
        return Outcome.IN_DOUBT
    error = future.task.exception()
    if isinstance(error, PlanWaiting):
        raise error
    return outcome_of(error) if error else Outcome.DONE


def _is_covered(call: MadeCall) -> bool:
    """A change in doubt stays so, since the `undo` had no result of it to go by."""
    return call.outcome is not Outcome.IN_DOUBT or may_repeat(call.operation)


def _tell(completion: Completion, calls: list[MadeCall], left: Outcome) -> None:
    """Give the step's changes their new outcome, wherever a retry or a later plan would look them up."""
    if left is Outcome.DONE:
        return
    _notify(filter(_is_covered, calls), left)
    in_doubt = {call.id for call in calls if not _is_covered(call)}
    made = {call.id for call in calls if call.outcome is not Outcome.NOT_DONE}
    for change in _tried_changes(completion.records):
        if in_doubt.isdisjoint(change.call_ids):
            change.future = None
            change.outcome = Outcome.NOT_DONE if made.isdisjoint(change.call_ids) else left


def _tried_changes(records: list[Record]) -> Iterable[TriedChange]:
    for record in records:
        if isinstance(record, StartedCall):
            yield from _tried_changes(_records_in(record.log))
        elif isinstance(record, TriedChange):
            yield record


def _notify(calls: Iterable[MadeCall], left: Outcome) -> None:
    for call in calls:
        for watcher in call.watchers:
            watcher(left)
