"""What the tries of a step have changed. `retries.py` goes by this, so that a later try changes nothing twice."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ..errors import PlanFailed
from ..modules.description import Operation
from ..values.kinds import Future
from .outcomes import Outcome, may_repeat

# Before Python 3.12, reading a member from its enum takes as long as a function call.
_NOT_DONE = Outcome.NOT_DONE
_DONE = Outcome.DONE


class TriedChange:
    """One change that a plan asks for, through all the tries that ask for it."""

    __slots__ = ("call_id", "call_ids", "future", "is_wanted_again", "key", "line", "operation", "outcome", "value")

    def __init__(self, key: Hashable, operation: Operation, line: int, call_id: str | None) -> None:
        self.key = key
        self.operation = operation
        self.line = line
        #: The id of the call that made it first. An idempotent change keeps its key through its tries.
        self.call_id = call_id
        self.outcome = _NOT_DONE
        self.value: Any = None
        #: Set if the call is `async`, or gave a future. How far that has got is a matter of timing, which a replay
        #: would not repeat. So it tells `outcome` only when the plan waits for it.
        self.future: Future | None = None
        #: Whether the plan has asked for it to be made again, by `fail` or `repeat=true`.
        self.is_wanted_again = False
        #: In a plan with an `undo`: the ids of the calls that have asked for it.
        self.call_ids: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"`{self.operation.label}` on line {self.line}"


class TryLog:
    """One run of a step that has a retry or `repeat=true`."""

    __slots__ = (
        *("_asked", "_callbacks", "_earlier", "_futures", "_repeat"),
        *("has_earlier_changes", "outers", "skipped", "turns"),
    )

    def __init__(self, outer: TryLog | None, repeat: bool) -> None:
        self._repeat = repeat
        #: Those of the steps around it, from the inside out.
        self.outers: tuple[TryLog, ...] = (outer, *outer.outers) if outer else ()
        #: Whether an earlier try made a change, of this step or of one around it.
        self.has_earlier_changes: bool = outer.has_earlier_changes if outer else False
        #: The changes that the present try has asked for, in order.
        self._asked: dict[TriedChange, None] = {}
        #: The changes of earlier tries that the present one has not come to yet, by key.
        self._earlier: dict[Hashable, deque[TriedChange]] = {}
        #: The changes whose first result the present try was given.
        self.skipped: list[TriedChange] = []
        self._callbacks: list[Callable[[], None]] = []
        #: For each loop, the number of the turn that each item had.
        self.turns: dict[Hashable, dict[Hashable, int]] = outer.turns if outer else {}
        #: The changes that have a future, by its task.
        self._futures: dict[object, TriedChange] = outer._futures if outer else {}

    def before_next_try(self, callback: Callable[[], None]) -> None:
        """Call back if this step, or one around it, is tried again."""
        for tries in (self, *self.outers):
            tries._callbacks.append(callback)

    def want_all_again(self) -> None:
        for change in self._asked:
            change.is_wanted_again = True

    def in_doubt(self) -> TriedChange | None:
        """A change of the present try that may have had its effect, and so rules out another try."""
        found = [each for each in self._asked if each.outcome is Outcome.IN_DOUBT and not may_repeat(each.operation)]
        return min(found, key=lambda change: change.line, default=None)

    def note_value(self, change: TriedChange, value: Any, before: Outcome = _NOT_DONE) -> None:
        """The call has given its value. If that is a future, the outcome stays as it was `before`."""
        change.value = value
        if type(value) is Future:
            change.outcome = before
            self.note_future(change, value)
        else:
            change.outcome = _DONE

    def note_future(self, change: TriedChange, future: Future) -> None:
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
                self.has_earlier_changes = True
        self._asked = {}
        self.skipped = []
        while self._callbacks:
            self._callbacks.pop()()

    def take_earlier(self, key: Hashable) -> TriedChange | None:
        """The next change with this key that an earlier try made, of this step or of one around it."""
        for tries in (self, *self.outers):
            if changes := tries._earlier.get(key):
                return changes.popleft()
        return None

    def note_asked(self, change: TriedChange) -> None:
        self._asked[change] = None
        for tries in self.outers:
            tries._asked[change] = None

    def note_skipped(self, change: TriedChange) -> None:
        for tries in (self, *self.outers):
            tries.skipped.append(change)
