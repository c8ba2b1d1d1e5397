"""What the tries of a step have changed, so that a later try changes nothing twice.

A change is known by its place and its arguments. The place is its statement and the turns of the `each` loops around
it. Equal calls at one place, as in a `while` loop, are matched in order.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Awaitable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from operator import length_hint
from typing import TYPE_CHECKING, Any

from ..errors import PlanFailed
from ..values.kinds import Future
from ..values.plain import measure, shown
from .outcomes import Outcome, may_repeat, signature

if TYPE_CHECKING:
    from .dispatch import Call, Proceed
    from .scope import Scope


class Change:
    """One change that a plan asks for, through all the tries that ask for it."""

    def __init__(self, key: Hashable, call: Call) -> None:
        self.key = key
        self.operation = call.operation
        self.line = call.line
        self.call_id = call.ctx.call_id
        self.outcome = Outcome.NOT_DONE
        self.value: Any = None
        #: Set if the call is `async`, or gave a future. How far that has got is a matter of timing, which a replay
        #: would not repeat. So it tells `outcome` only when the plan waits for it.
        self.future: Future | None = None
        #: Whether the plan has asked for it to be made again, by `fail` or `repeat=true`.
        self.is_wanted_again = False

    def __str__(self) -> str:
        return f"`{self.operation.label}` on line {self.line}"


class Tries:
    """One run of a step that has a retry or `repeat=true`. Compiled code wraps all its tries in `with Tries(…)`."""

    def __init__(self, scope: Scope, has_retry: bool, repeat: bool) -> None:
        self._scope = scope
        self._outer = scope.tries
        self._has_retry = has_retry
        self._repeat = repeat
        #: This and those of the steps around it, from the inside out.
        self._lineage: list[Tries] = [self, *self._outer._lineage] if self._outer else [self]
        #: The changes that the present try has asked for, in order.
        self._asked: dict[Change, None] = {}
        #: The changes of earlier tries that the present one has not come to yet, by key.
        self._earlier: dict[Hashable, deque[Change]] = {}
        #: The changes whose first result the present try was given.
        self.skipped: list[Change] = []
        #: For each loop, the number of the turn that each item had.
        self.turns: dict[Hashable, dict[Hashable, int]] = self._outer.turns if self._outer else {}
        #: The changes that have a future, by its task.
        self._futures: dict[object, Change] = self._outer._futures if self._outer else {}

    def __enter__(self) -> None:
        self._scope.tries = self

    def __exit__(self, *_: object) -> None:
        self._scope.tries = self._outer
        if self._repeat and not self._has_retry:
            # With no retry of its own, the step speaks of the retries around it.
            for change in self._asked:
                change.is_wanted_again = True
        if self._outer is None:
            self._scope.last_change = None

    def in_doubt(self) -> Change | None:
        """A change of the present try that may have had its effect, and so rules out another try."""
        found = [each for each in self._asked if each.outcome is Outcome.IN_DOUBT and not may_repeat(each.operation)]
        return min(found, key=lambda change: change.line, default=None)

    def note_future(self, change: Change, future: Future) -> None:
        change.future = future
        self._futures[future.task] = change

    async def note_failed_join(self, futures: Iterable[Future]) -> None:
        """A `join` has raised the error of the first of these that failed. In a replay they may not have ended yet."""
        for future in futures:
            try:
                await future.value()
            except PlanFailed as error:
                change = self._futures.get(future.task)
                if change and change.future is future:
                    if error.in_doubt:
                        change.outcome = Outcome.IN_DOUBT
                    else:
                        change.future = None
                return

    def start_again(self, failure: PlanFailed) -> None:
        """The present try has failed, and another follows."""
        for change in reversed(self._asked):
            change.is_wanted_again |= self._repeat or change is failure.rejected
            if change.future is not None or change.outcome is not Outcome.NOT_DONE:
                self._earlier.setdefault(change.key, deque()).appendleft(change)
        self._asked = {}
        self.skipped = []

    def claim(self, scope: Scope, call: Call) -> Change | None:
        """Note a call of the present try. Gives the change that it is, if it is one: an earlier try's, or a new one."""
        change = None
        if call.operation.is_change:
            arguments = (
                shown(call.arguments) if call.operation.traits.borrows else call.arguments
            )  # It may hold a future.
            key = (scope.place, call.site.key, signature(call.operation, arguments))
            change = self._take_earlier(key)
            if change is None:
                change = Change(key, call)
            elif scope.run.clock.repeats_as_stored(scope, call.id):
                change.outcome = Outcome.NOT_DONE
                change.future = None
                change.call_id = call.ctx.call_id
            for tries in self._lineage:
                tries._asked[change] = None
        if not (call.operation.traits.pure or call.operation.traits.harmless):
            note_last_call(scope, change)
        return change

    def _take_earlier(self, key: Hashable) -> Change | None:
        for tries in self._lineage:
            if changes := tries._earlier.get(key):
                return changes.popleft()
        return None

    async def make(self, change: Change, call: Call, proceed: Proceed) -> Any:
        """The value of a change that the plan waits for: its earlier result, or that of making it now."""
        if change.future is not None:
            # An idempotent change is made again at once. Any other is in doubt until its future says otherwise.
            change.outcome = Outcome.IN_DOUBT
            if not change.operation.traits.idempotent:
                change.outcome = await _outcome_of_future(change.future)
        if _is_done_for_good(change):
            for tries in self._lineage:
                tries.skipped.append(change)
            return change.value
        if not (change.is_wanted_again or may_repeat(change.operation, change.outcome)):
            raise PlanFailed(f"{change} was not made again, as it may have had its effect")
        call.ctx.call_id = change.call_id if change.operation.traits.idempotent else call.ctx.call_id
        # An idempotent change that fails now may still have had its effect before, and so keeps its id.
        before = change.outcome if change.operation.traits.idempotent else Outcome.NOT_DONE
        change.is_wanted_again = False
        change.future = None
        try:
            change.value = await proceed(call)
        except BaseException as error:
            outcome = call.delivery.outcome(error)
            change.outcome = before if outcome is Outcome.NOT_DONE else outcome
            raise
        if type(change.value) is Future:
            change.outcome = before
            self.note_future(change, change.value)
        else:
            change.outcome = Outcome.DONE
        return change.value


def make_later(change: Change, call: Call, proceed: Proceed) -> Awaitable[Any]:
    """The work of an `async` change. The caller gives its future to `note_future`."""
    earlier = change.future
    is_wanted_again = change.is_wanted_again
    change.is_wanted_again = False

    async def after(future: Future) -> Any:
        if await _outcome_of_future(future) is Outcome.DONE and not is_wanted_again:
            return await future.value()
        return await proceed(call)

    if change.operation.traits.idempotent:
        call.ctx.call_id = change.call_id
        if earlier is not None:
            change.outcome = Outcome.IN_DOUBT  # It keeps its id, even if it fails this time.
    elif earlier is not None:
        return after(earlier)
    return proceed(call)


async def _outcome_of_future(future: Future) -> Outcome:
    """Wait for an earlier try's change. If it ends in doubt, its error is this try's too."""
    try:
        await future.value()
    except PlanFailed as error:
        if error.in_doubt or not error.recoverable:
            raise
        return Outcome.NOT_DONE
    return Outcome.DONE


def _is_done_for_good(change: Change) -> bool:
    return change.outcome is Outcome.DONE and not (change.is_wanted_again or may_repeat(change.operation))


def note_last_call(scope: Scope, change: Change | None) -> None:
    """A read (None) or a change is now what a `fail` in this branch would reject."""
    for each in scope.lineage():
        each.last_change = None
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
