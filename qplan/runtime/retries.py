"""Making the calls of a step that is tried again, so that a later try changes nothing twice.

A change is known by its place and its arguments. The place is its statement and the turns of the `each` loops around
it. Equal calls at one place, as in a `while` loop, are matched in order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from operator import length_hint
from typing import Any

from ..compile.program import Site
from ..errors import PlanFailed, PlanWaiting
from ..modules.description import Operation
from ..values.kinds import Future
from ..values.plain import measure, shown
from .call import Call, Proceed
from .failures import of_call
from .outcomes import Outcome, may_repeat, outcome_of, signature
from .state import Scope
from .tries import TriedChange, TryLog

_LONGEST_IN_KEY = 200


def end_tries(scope: Scope, only_repeats: bool) -> None:
    """Compiled code gives a `TryLog` to a step that makes changes and has a retry or `repeat=true`, and ends it so."""
    tries: Any = scope.tries
    if only_repeats:  # With no retry of its own, the step speaks of the retries around it.
        tries.want_all_again()
    if tries.outers:
        scope.tries = tries.outers[0]
    else:
        scope.tries = None
        scope.last_change = None


def signature_of(call: Call) -> str:
    return signature(call.operation, _comparable(call.operation, call.arguments))


def _comparable(operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a module that borrows may hold a future."""
    return shown(arguments) if operation.traits.borrows else arguments


def _key_of(scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any]) -> Hashable:
    """What a change is known by. Numbers and short texts stand for themselves, as a signature is slow to make."""
    for value in arguments.values():
        kind = type(value)
        if not (kind is int or (kind is str and len(value) <= _LONGEST_IN_KEY) or kind is float or value is None):
            return scope.place, site.key, signature(operation, _comparable(operation, arguments))
    return scope.place, site.key, operation.name, *arguments.items()


def claim(tries: TryLog, scope: Scope, call: Call) -> TriedChange | None:
    """Note a call of the present try. Gives the change that it is, if it is one: an earlier try's, or a new one."""
    operation = call.operation
    change = None
    if operation.is_change:
        key = _key_of(scope, call.site, operation, call.arguments)
        change = tries.take_earlier(key)
        if change is None:
            change = TriedChange(key, operation, call.line, call.id)
        elif scope.run.clock.repeats_as_stored(scope, call.id):
            change.outcome = Outcome.NOT_DONE
            change.future = None
            change.call_id = call.id
        tries.note_asked(change)
        if scope.undo:
            change.call_ids += (call.id,)
            scope.undo.entries.append(change)
    _note_call(scope, operation, change)
    return change


def claim_new(
    tries: TryLog, scope: Scope, site: Site, operation: Operation, arguments: dict[str, Any]
) -> TriedChange | None:
    """`claim`, where no earlier try has made a change and the run has no layers, and so no `undo`."""
    change = None
    if operation.is_change:
        has_key = operation.takes_context and operation.traits.idempotent
        # Its context is made next, and takes this number.
        call_id = scope.id_of(site.key, scope.counts.get(site.key, 0) + 1) if has_key else None
        change = TriedChange(_key_of(scope, site, operation, arguments), operation, site.place.line, call_id)
        tries.note_asked(change)
    _note_call(scope, operation, change)
    return change


def _note_call(scope: Scope, operation: Operation, change: TriedChange | None) -> None:
    if change or not (operation.traits.pure or operation.traits.harmless):
        note_last_call(scope, change)


def note_error(tries: TryLog, change: TriedChange | None, site: Site, error: BaseException) -> None:
    """A change that went straight to its module has ended in this error."""
    if change is None:  # Its site `ends_try`. It is either not done or rules out a retry, and so needs no key.
        assert site.operation
        change = TriedChange(None, site.operation, site.place.line, None)
        tries.note_asked(change)
    is_failure = isinstance(error, Exception | SystemExit) and not isinstance(error, PlanWaiting | MemoryError)
    change.outcome = outcome_of(of_call(error, site.module.id, site.place) if is_failure else error)


async def make(tries: TryLog, change: TriedChange, call: Call, proceed: Proceed) -> Any:
    """The value of a change that the plan waits for: its earlier result, or that of making it now."""
    if change.future is not None:
        # An idempotent change is made again at once. Any other is in doubt until its future says otherwise.
        change.outcome = Outcome.IN_DOUBT
        if not change.operation.traits.idempotent:
            change.outcome = await _outcome_of_future(change.future)
    if _is_done_for_good(change):
        tries.note_skipped(change)
        return change.value
    if not (change.is_wanted_again or may_repeat(change.operation, change.outcome)):
        raise PlanFailed(f"{change} was not made again, as it may have had its effect")
    _keep_idempotency_key(change, call)
    # An idempotent change that fails now may still have had its effect before, and so keeps its id.
    before = change.outcome if change.operation.traits.idempotent else Outcome.NOT_DONE
    change.is_wanted_again = False
    change.future = None
    try:
        value = await proceed(call)
    except BaseException as error:
        outcome = call.delivery.outcome(error)
        change.outcome = before if outcome is Outcome.NOT_DONE else outcome
        raise
    tries.note_value(change, value, before)
    return value


def make_later(change: TriedChange, call: Call, proceed: Proceed) -> Awaitable[Any]:
    """The work of an `async` change. The caller gives its future to `note_future`."""
    earlier = change.future
    is_wanted_again = change.is_wanted_again
    change.is_wanted_again = False

    async def after(future: Future) -> Any:
        if await _outcome_of_future(future) is Outcome.DONE and not is_wanted_again:
            return await future.value()
        return await proceed(call)

    _keep_idempotency_key(change, call)
    if change.operation.traits.idempotent:
        if earlier is not None:
            change.outcome = Outcome.IN_DOUBT  # It keeps its id, even if it fails this time.
    elif earlier is not None:
        return after(earlier)
    return proceed(call)


def _keep_idempotency_key(change: TriedChange, call: Call) -> None:
    if change.operation.traits.idempotent and change.call_id not in (None, call.id):
        call.first_id = change.call_id
        call.ctx.call_id = call.scope.run.idempotency_key(change.call_id)


async def _outcome_of_future(future: Future) -> Outcome:
    """Wait for an earlier try's change. If it ends in doubt, its error is this try's too."""
    try:
        await future.value()
    except PlanFailed as error:
        if error.in_doubt or not error.recoverable:
            raise
        return Outcome.NOT_DONE
    return Outcome.DONE


def _is_done_for_good(change: TriedChange) -> bool:
    return change.outcome is Outcome.DONE and not (change.is_wanted_again or may_repeat(change.operation))


def note_last_call(scope: Scope, change: TriedChange | None) -> None:
    """A read (None) or a change is now what a `fail` in this branch would reject."""
    outer = scope.parent
    while outer:
        outer.last_change = None
        outer = outer.parent
    scope.last_change = change


@contextmanager
def turns(scope: Scope, key: str, items: Iterable[Any], are_pairs: bool) -> Iterator[Iterator[Any]]:
    """The items of a loop that makes changes inside a retry. Taking one makes its turn the scope's place.

    A later try may read the list afresh, and find its items in another order. So an item keeps the turn that it had,
    and an item that is new, perhaps because a field of it has changed, takes the first turn that is free.
    """
    outer = scope.place
    if type(items) is range:
        numbers: Sequence[int] = items
    else:
        items = list(items)
        known = scope.tries.turns.setdefault((outer, key), {}) if scope.tries else {}
        numbers = _turn_numbers([pair[0] for pair in items] if are_pairs else items, known)
    try:
        yield _Turns(scope, key, items, numbers)
    finally:
        scope.place = outer


class _Turns:
    def __init__(self, scope: Scope, key: str, items: Iterable[Any], numbers: Sequence[int]) -> None:
        self._scope = scope
        self._loop = (scope.place, key)
        self._items = iter(items)
        self._numbers = iter(numbers)

    def __iter__(self) -> _Turns:
        return self

    def __next__(self) -> Any:
        item = next(self._items)
        self._scope.place = (self._loop, next(self._numbers))
        return item

    def __length_hint__(self) -> int:
        """The loop's progress is read from this."""
        return length_hint(self._items)


def _turn_numbers(items: list[Any], known: dict[Hashable, int]) -> list[int]:
    """The number of each item's turn. `known` has those of earlier tries, and gets the new ones."""
    measure(items)
    seen: Counter[int] = Counter()
    marks = []
    for item in items:
        content = hash(repr(item))
        seen[content] += 1
        marks.append((content, seen[content]))  # Equal items are told apart by their order.
    taken = {known[mark] for mark in marks if mark in known}
    free = (number for number in count() if number not in taken)
    for mark in marks:
        if mark not in known:
            known[mark] = next(free)
    return [known[mark] for mark in marks]
