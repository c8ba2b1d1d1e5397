"""Keeps long computations off the event loop, and short ones out of threads.

Work is first tried on the event loop, with an allowance of effort. It declares its effort before it makes it
(`checkpoint`, `paced`), so long work is interrupted almost at once, and is then started afresh in a thread.
It must therefore change nothing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from threading import get_ident
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ..values.budget import ALLOWANCE, Budget, Interrupted, current
from .threads import Job

T = TypeVar("T")

_queues: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


def has_threads() -> bool:
    """No thread can wake a deterministic event loop, such as that of a Temporal workflow."""
    return type(asyncio.get_running_loop()).call_soon_threadsafe is not asyncio.AbstractEventLoop.call_soon_threadsafe


class OffloadingBudget(Budget):
    """A budget whose long work goes to a thread.

    The work of budgets with the same `queue` takes turns. Python computes in one thread at a time anyway, and each
    further thread would add to the memory in use and make the event loop wait longer.
    """

    def __init__(self, value_size: int, queue: Hashable) -> None:
        super().__init__(value_size)
        self.queue = queue

    def compute(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The function's value, or a coroutine for it if the work is long. This must be the current budget."""
        self.allowance = ALLOWANCE
        try:
            return function(*arguments)
        except Interrupted:
            pass
        finally:
            self.allowance = None
        return self.start_again(function, *arguments)

    def start_again(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Work that was interrupted: a coroutine for its value, or the value where there are no threads."""
        return self.in_thread(function, *arguments) if has_threads() else function(*arguments)

    async def in_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        """The function's value. If the wait is cancelled, the function is interrupted at its next checkpoint."""
        own = _ThreadBudget(self)
        async with _queues.setdefault((asyncio.get_running_loop(), self.queue), asyncio.Lock()):
            try:
                value, error = await Job(own.run, function, *arguments).outcome
            finally:
                own.allowance = -1
        if error is not None:
            raise error
        return value  # type: ignore[no-any-return]

    def account(self, items: int, needed_bytes: int) -> None:
        """Told that this many more items were built or scanned, and what is about to be allocated. May raise."""


class _ThreadBudget(Budget):
    """The budget of one piece of work in a thread, so that it alone can be interrupted."""

    def __init__(self, parent: OffloadingBudget) -> None:
        super().__init__(parent.value_size)
        self._parent = parent
        self.full_room = self.room = parent.full_room

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        self.thread = get_ident()
        current.set(self)
        return function(*arguments)

    def audit(self, needed_bytes: int) -> None:
        self.draw(0)
        items = self.full_room - self.room
        self.room = self.full_room
        self._parent.account(items, needed_bytes)
