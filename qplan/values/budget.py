"""How code that builds or scans large values reports to the run that it works for."""

from __future__ import annotations

from contextvars import ContextVar
from threading import get_ident

from ..errors import LimitExceeded
from ..limits import Limits


class Interrupted(BaseException):
    """The work is to stop here: it is too long for the event loop, or nobody waits for it any more."""


class Budget:
    """Checks sizes. A run installs a subclass that also watches its time and memory."""

    def __init__(self, value_size: int) -> None:
        self.value_size = value_size
        #: Items that may be built or scanned before `audit` is due. Never above `value_size`.
        self.room = 0
        #: The effort that the present work may still make before it is interrupted, or None if it may take any.
        self.allowance: int | None = None
        #: The thread that the allowance is for.
        self.thread = get_ident()

    def draw(self, effort: int) -> None:
        """Take effort from the allowance. Sync modules share the budget from other threads, and take none."""
        if get_ident() == self.thread and self.allowance is not None:
            self.allowance -= effort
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
    """A place at which long work may be interrupted. `effort` is that of what follows, in tenths of a microsecond."""
    budget = current.get()
    if budget.allowance is not None:
        budget.draw(effort)


def spend(effort: int) -> None:
    """Call before scanning this many items, so that a loop of slow turns still keeps to its time limit."""
    budget = current.get()
    budget.room -= effort
    if budget.room < 0:
        budget.audit(0)
