"""What a line of work has done that an `undo` may take back. `undo.py` goes by this. Other plans keep no such log."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from itertools import count
from types import CellType
from typing import NamedTuple

from ..compile.program import UndoBlock
from ..errors import PlanFailed
from ..modules.description import Operation
from ..values.kinds import Future
from .meter import Meter
from .outcomes import Outcome
from .tries import TriedChange


class MadeCall:
    """A call that is not pure."""

    __slots__ = ("future", "id", "operation", "outcome", "watchers")

    def __init__(self, call_id: str, operation: Operation) -> None:
        self.id = call_id
        self.operation = operation
        self.outcome = Outcome.IN_DOUBT
        #: If it gave one, its outcome is that of this future.
        self.future: Future | None = None
        #: Each is told the call's new outcome, if an `undo` changes that.
        self.watchers: list[Callable[[Outcome], None]] = []


class StartedCall(NamedTuple):
    """An `async` call. When it is made is a matter of timing, so it has a log of its own."""

    future: Future
    log: UndoLog


#: A `TriedChange` stands for the calls that made it, in whichever try.
Record = MadeCall | StartedCall | TriedChange


class Completion(NamedTuple):
    """One time that a step with an `undo` has completed."""

    block: UndoBlock
    #: The start of the ids of the block's calls, and its slots as they were.
    path: str
    cells: dict[str, CellType]
    records: list[Record]
    #: Its position in time among the run's completions.
    number: int


class Undone(NamedTuple):
    """An `undo` that has run."""

    step: str
    #: The start of the ids of its calls.
    path: str
    failure: PlanFailed | None


class Unwinding(NamedTuple):
    """`undo` blocks that are running. They go on if what waits for them is cancelled, and then stay in its log."""

    task: asyncio.Future[list[Undone]]


class RunWide:
    """What the logs of one run share."""

    def __init__(self, meter: Meter, fuel: CellType) -> None:
        #: The run's own. A durable run gives a branch or a timed try another, which stops when that is cut short.
        self.meter = meter
        self.fuel = fuel
        self.calls: dict[str, MadeCall] = {}
        self.numbers = count()


class UndoLog:
    """That of the run, of one branch of a `parallel`, of a future or of an `undo`."""

    __slots__ = ("entries", "ignores_errors", "is_undoing", "run_wide")

    def __init__(self, run_wide: RunWide, is_undoing: bool = False, ignores_errors: bool = False) -> None:
        self.run_wide = run_wide
        #: In the plan's order. Compiled code notes the length where a step starts, as the step's `mark`.
        self.entries: list[Record | Completion | Unwinding] = []
        #: Whether its calls are those of an `undo`, which are never skipped as repeats.
        self.is_undoing = is_undoing
        self.ignores_errors = ignores_errors

    def branch(self, ignores_errors: bool = False) -> UndoLog:
        return UndoLog(self.run_wide, self.is_undoing, ignores_errors)

    def watch(self, call_id: str, watcher: Callable[[Outcome], None]) -> None:
        """For a layer that keeps a record of the call which it is handling."""
        if made := self.run_wide.calls.get(call_id):  # A read that a review makes ahead of its turn is not logged.
            made.watchers.append(watcher)
