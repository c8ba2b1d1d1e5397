"""Timers that stand still while a run waits for its reviewer, so that a step's timeout does not count that time."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self) -> None:
        self._timers: dict[Timer, None] = {}
        self._is_stopped = False

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Timer:
        timer = Timer(self._timers, seconds, callback)
        if not self._is_stopped:
            timer.start()
        return timer

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._is_stopped = True
        for timer in self._timers:
            timer.stop()
        try:
            yield
        finally:
            self._is_stopped = False
            for timer in self._timers:
                timer.start()


class Timer:
    def __init__(self, running: dict[Timer, None], seconds: float, callback: Callable[[], None]) -> None:
        self._running = running
        self._loop = asyncio.get_running_loop()
        self._seconds_left = seconds
        self._callback = callback
        self._started = 0.0
        self._handle: asyncio.TimerHandle | None = None
        running[self] = None

    def start(self) -> None:
        self._started = self._loop.time()
        self._handle = self._loop.call_later(self._seconds_left, self._fire)

    def stop(self) -> None:
        if self._handle:
            self._handle.cancel()
            self._handle = None
            self._seconds_left = max(0, self._seconds_left - (self._loop.time() - self._started))

    def cancel(self) -> None:
        self.stop()
        self._running.pop(self, None)

    def _fire(self) -> None:
        self._handle = None
        del self._running[self]
        self._callback()
