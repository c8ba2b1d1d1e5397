"""How code that builds or scans large values reports to the run that it works for."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from itertools import chain, islice
from threading import get_ident
from typing import Any, TypeVar

from ..errors import LimitExceeded
from ..policy.limits import Limits

T = TypeVar("T")

#: The effort that may be made on the event loop in one go. Effort is in tenths of a microsecond, so this is 25 ms.
ALLOWANCE = 250_000
_BATCH = 8192


class Interrupted(BaseException):
    """The work is to stop here: it is too long for the event loop, or nobody waits for it any more."""


class Budget:
    """Checks sizes. A run installs a subclass that also watches its time and memory."""

    def __init__(self, value_size: int) -> None:
        self.value_size = value_size
        #: Items that may be built or scanned before `audit` is due, and as many after it. Never above `value_size`.
        self.room = 0
        self.full_room = value_size
        #: The effort that the present work may still make before it is interrupted, or None if it may take any.
        self.allowance: int | None = None
        #: The effort that was taken from allowances, for the owner to reset.
        self.effort = 0
        #: The thread that the allowance is for.
        self.thread = get_ident()
        #: For `indexes.py`, by the id of a list: how often the run has searched it, and then its indexes.
        self.searches: dict[int, int] = {}
        self.indexed: dict[int, Any] = {}
        #: The columns of the tables that the run has read, by the `id` of the first: see `rows.py`.
        self.tables: dict[int, tuple[str, ...]] = {}

    def draw(self, effort: int) -> None:
        """Take effort from the allowance. Sync modules share the budget from other threads, and take none."""
        if get_ident() == self.thread and self.allowance is not None:
            self.allowance -= effort
            self.effort += effort
            if self.allowance < 0:
                raise Interrupted

    def audit(self, needed_bytes: int) -> None:
        """Called whenever `room` runs out, before `needed_bytes` are allocated."""
        self.room = self.value_size

    def too_large(self) -> LimitExceeded:
        return LimitExceeded("value_size", f"a value holds more than {self.value_size:,} characters and items")


current: ContextVar[Budget] = ContextVar("budget", default=Budget(Limits().value_size))  # noqa: B039


def reserve(size: int, bytes_each: int = 8) -> None:
    """Call before building a text, list or object of this length. Raises `LimitExceeded` if it may not be built."""
    budget = current.get()
    budget.room -= size
    if budget.room < 0:
        if size > budget.value_size:
            raise budget.too_large()
        budget.audit(size * bytes_each)


def checkpoint(effort: int = 0) -> None:
    """A place at which long work may be interrupted. `effort` is that of what follows, as `ALLOWANCE` counts it."""
    budget = current.get()
    if budget.allowance is not None and (effort or budget.allowance < 0):
        budget.draw(effort)


def paced(items: Collection[T], effort_each: int) -> Iterable[T]:
    """The items, for one pass that takes this effort for each. A long pass has a checkpoint after every batch.

    That also lets other threads run during a pass that never returns to Python, such as `list(map(…))`.
    """
    if len(items) < 100:
        return items
    checkpoint(len(items) * effort_each)
    return items if len(items) <= _BATCH else chain.from_iterable(_batches(iter(items)))


def _batches(items: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(items, _BATCH)):
        checkpoint()
        yield batch


def spend(effort: int) -> None:
    """Call before scanning this many items, so that a loop of slow turns still keeps to its time limit."""
    budget = current.get()
    budget.room -= effort
    if budget.room < 0:
        budget.audit(0)
