"""Keeps long computations off the event loop, and short ones out of threads.

Work is first tried on the event loop, with an allowance of effort. It declares its effort before it makes it
(`spend`, `checkpoint`), so large work is interrupted almost at once, and is then started afresh in a thread.
It must therefore change nothing.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from threading import get_ident
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ..values.budget import Budget, Interrupted, current
from .threads import Job

T = TypeVar("T")

#: The effort that may be made on the event loop in one go: some 25 ms.
ALLOWANCE = 250_000
#: What `try_inline` gives for work that needs a thread.
TOO_LONG: Any = object()

_queues: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


def try_inline(budget: Budget, function: Callable[..., T], *arguments: Any) -> T:
    """The function's value, or `TOO_LONG`. `budget` must be the current one."""
    budget.allowance = ALLOWANCE
    try:
        return function(*arguments)
    except Interrupted:
        pass
    finally:
        budget.allowance = None
    return TOO_LONG if _has_threads(asyncio.get_running_loop()) else function(*arguments)


async def run_in_thread(budget: Budget, queue: Hashable, function: Callable[..., T], *arguments: Any) -> T:
    """The function's value. If the wait is cancelled, the function is interrupted at its next checkpoint.

    Work with the same `queue` runs one at a time: Python computes in one thread at a time anyway, and each further
    thread makes the event loop wait longer for its turn.
    """
    own = Budget(budget.value_size)  # so that this work alone is interrupted
    async with _queues.setdefault((asyncio.get_running_loop(), queue), asyncio.Lock()):
        try:
            value, error = await Job(_run_with, own, function, *arguments).outcome
        finally:
            own.allowance = -1
    if error is not None:
        raise error
    return value  # type: ignore[no-any-return]


def _has_threads(loop: asyncio.AbstractEventLoop) -> bool:
    """No thread can wake a deterministic event loop, such as that of a Temporal workflow."""
    return type(loop).call_soon_threadsafe is not asyncio.AbstractEventLoop.call_soon_threadsafe


def _run_with(budget: Budget, function: Callable[..., T], *arguments: Any) -> T:
    budget.thread = get_ident()
    current.set(budget)
    return function(*arguments)
