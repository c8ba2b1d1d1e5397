"""Bounds on the calls in flight: those of one run, and those of one module across all runs."""

from __future__ import annotations

import asyncio
import threading
from collections import OrderedDict

from ..errors import LimitExceeded

#: How long the thread of a sync call that was given up on gets to end, before it counts as hung.
GRACE_SECONDS = 5
#: A timer fires about this late. Making up for no more than that keeps a high rate without allowing a burst.
_TIMER_SLACK = 0.002


class Gate:
    """A semaphore that runs in several threads can share. `free` can be read, so a call that never waits skips it."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.free = size
        self._lock = threading.Lock()
        #: Each is given True with a place, or False once there is no hope of one.
        self._waiting: OrderedDict[asyncio.Future[bool], None] = OrderedDict()
        #: The places that are held by the threads of calls that were given up on.
        self._abandoned = 0
        self._watchdog: threading.Timer | None = None
        self._is_stuck = False

    def take(self) -> None:
        """Take a place that is known to be free."""
        with self._lock:
            self.free -= 1

    async def enter(self) -> None:
        """Take a place, after waiting for one if need be."""
        with self._lock:
            if self.free > 0:
                self.free -= 1
                return
            if self._is_stuck:
                raise self._stuck_error()
            turn = asyncio.get_running_loop().create_future()
            self._waiting[turn] = None
        try:
            has_place = await turn
        except asyncio.CancelledError:
            with self._lock:
                was_handed_a_place = self._waiting.pop(turn, True)
            if was_handed_a_place:
                self.leave()
            raise
        if not has_place:
            with self._lock:
                was_handed_a_place = self._waiting.pop(turn, True)
            if not was_handed_a_place:
                raise self._stuck_error()

    def leave(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self.free += 1
                    return
                turn, _ = self._waiting.popitem(last=False)
            if _wake(turn, True):
                return

    def abandon(self) -> None:
        """A place stays with the thread of a call that was given up on, until `reclaim`."""
        with self._lock:
            self._abandoned += 1
            if self._abandoned == self.size:
                self._watchdog = threading.Timer(GRACE_SECONDS, self._give_up)
                self._watchdog.daemon = True
                self._watchdog.start()

    def reclaim(self) -> None:
        with self._lock:
            self._abandoned -= 1
            self._is_stuck = False
            if self._watchdog:
                self._watchdog.cancel()
        self.leave()

    def _give_up(self) -> None:
        with self._lock:
            self._is_stuck = self._abandoned == self.size
            hopeless = [*self._waiting] if self._is_stuck else []
        for turn in hopeless:
            _wake(turn, False)

    def _stuck_error(self) -> LimitExceeded:
        what = f"a call found all {self.size:,} places held by sync calls that timed out and have not ended"
        return LimitExceeded("concurrency", what)


def _wake(turn: asyncio.Future[bool], has_place: bool) -> bool:
    """Wake a waiting call from any thread. Gives false if its event loop has closed."""

    def wake() -> None:
        if not turn.done():
            turn.set_result(has_place)

    if turn.get_loop() is asyncio._get_running_loop():
        wake()
        return True
    try:
        turn.get_loop().call_soon_threadsafe(wake)
    except RuntimeError:
        return False
    return True


class Throttle:
    """A module's `max_concurrent` and `per_second`."""

    def __init__(self, max_concurrent: int | None, per_second: float | None) -> None:
        if max_concurrent is not None and (type(max_concurrent) is not int or max_concurrent < 1):
            raise ValueError(f"max_concurrent must be a whole number above 0, not {max_concurrent!r}")
        if per_second is not None and (type(per_second) not in (int, float) or not per_second > 0):
            raise ValueError(f"per_second must be a number above 0, not {per_second!r}")
        self.gate = Gate(max_concurrent) if max_concurrent else None
        self._interval = 1 / per_second if per_second else 0
        self._next_start = float("-inf")
        #: Only the first call in the queue watches the clock, so one that is cancelled uses up no time.
        self._first_in_queue = Gate(1)

    async def pace(self) -> None:
        """Wait until the next call may start."""
        if not self._interval:
            return
        now = asyncio.get_running_loop().time
        await self._first_in_queue.enter()
        try:
            if self._next_start > now():
                await asyncio.sleep(self._next_start - now())
            self._next_start = max(self._next_start, now() - _TIMER_SLACK) + self._interval
        finally:
            self._first_in_queue.leave()
