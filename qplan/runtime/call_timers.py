"""The timers of a run's calls, on one timer of the event loop.

A timer of asyncio's for each call would cost as much as the rest of a short wait, and slow down every other timer.
"""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from collections.abc import Callable
from itertools import takewhile


class CallTimers:
    """All must run equally long, so that they are due in the order in which they were set."""

    def __init__(self) -> None:
        self._running: OrderedDict[_Timer, None] = OrderedDict()
        #: For the earliest timer, which may have been cancelled since.
        self._handle: asyncio.TimerHandle | None = None

    def call_later(self, seconds: float, callback: Callable[[], None]) -> _Timer:
        loop = asyncio.get_running_loop()
        timer = _Timer(self._running, loop.time() + seconds, callback)
        if self._handle is None:
            self._wait_for(timer)
        return timer

    def close(self) -> None:
        if self._handle:
            self._handle.cancel()

    def _wait_for(self, timer: _Timer) -> None:
        loop = asyncio.get_running_loop()
        self._handle = loop.call_later(max(0, timer.due - loop.time()), self._fire, timer.due)

    def _fire(self, due: float) -> None:
        now = max(due, asyncio.get_running_loop().time())
        for timer in [*takewhile(lambda each: each.due <= now, self._running)]:
            timer.cancel()
            timer.callback()
        self._handle = None
        if self._running:
            self._wait_for(next(iter(self._running)))


class _Timer:
    __slots__ = ("_running", "callback", "due")

    def __init__(self, running: dict[_Timer, None], due: float, callback: Callable[[], None]) -> None:
        self._running = running
        self.due = due
        self.callback = callback
        running[self] = None

    def cancel(self) -> None:
        self._running.pop(self, None)
