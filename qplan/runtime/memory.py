"""The `memory` limit: a cheap estimate, and a measurement of the run itself whenever the estimate is past the limit."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, NoReturn

from ..errors import LimitExceeded
from ..policy.limits import Limits
from .offload import OffloadingBudget, has_threads

#: No item of a value, and no character of a literal, takes more bytes.
BYTES_EACH = 200


def out_of_memory(limit: int) -> LimitExceeded:
    return LimitExceeded("memory", f"the run holds more than {limit:,} bytes")


@cache
def _process(pid: int) -> Any:
    import psutil

    return psutil.Process(pid)


class Reading(NamedTuple):
    #: The memory of the whole process.
    resident: int
    #: The items that the run has built or scanned so far, and the characters of literals that its loops may have.
    items: int
    literals: int

    @classmethod
    def now(cls, items: int, literals: int) -> Reading:
        return cls(_process(os.getpid()).memory_info().rss, items, literals)

    def growth_since(self, earlier: Reading) -> int:
        """The growth of the process, but no more than the run can have built."""
        built = self.items - earlier.items + self.literals - earlier.literals
        return min(self.resident - earlier.resident, built * BYTES_EACH)


class _Turn(NamedTuple):
    """The run's present turn of the event loop, as of its latest check."""

    growth: int
    reading: Reading
    needed_bytes: int


class MemoryWatch:
    """The estimate is what was last measured, and the growth since. Other runs count in that, so it ends no run.

    A measurement takes time in proportion to what the run holds. The next is due only after the process has grown by
    an eighth of the limit or more, so measuring costs no more than a fixed multiple of building.
    """

    def __init__(self, limit: int, measure: Callable[[int], int], tasks: dict[asyncio.Future[Any], None]) -> None:
        """`measure` gives the bytes that the run holds, or some number above its argument. `tasks` end with the run."""
        self._limit = limit
        self._step = limit // 8
        self._measure = measure
        self._held = 0
        self._tasks = tasks
        #: The reading at the last measurement.
        self._base: Reading | None = None
        self._turn: _Turn | None = None
        #: The estimate at which a measurement was put off until the run waits, if one was.
        self._put_off_at: int | None = None
        self._measuring: asyncio.Task[None] | None = None
        self.is_exceeded = False

    def check(self, now: Reading, needed_bytes: int) -> None:
        """For code that cannot wait, and is about to allocate `needed_bytes`."""
        if needed_bytes + self._growth_in_this_turn(now, needed_bytes) > self._limit:
            self._refuse()
        estimate = self._estimate(now) + needed_bytes
        if not self._is_suspect(estimate):
            return
        if self._put_off_at is None:
            self._put_off_at = estimate - needed_bytes
        if estimate - self._put_off_at > self._step:
            self._judge(self._measure(self._limit), now, needed_bytes)
            # That could not see everything, so the run is measured again when it next waits.
            self._put_off_at = self._limit - self._step

    async def check_at_rest(self, now: Reading) -> None:
        """While the run waits, all that it holds can be seen, and can be measured off the event loop."""
        if not (self._is_suspect(self._estimate(now)) or self._put_off_at is not None):
            return
        if not has_threads():
            self._judge(self._measure(self._limit), now)
            return
        # Each branch of the run waits here for the same measurement.
        if self._measuring is None:
            self._measuring = asyncio.create_task(self._measure_in_thread(now))
            self._measuring.add_done_callback(self._forget)
            self._tasks[self._measuring] = None
        await asyncio.shield(self._measuring)

    def _forget(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task]
        if not task.cancelled():
            task.exception()  # or asyncio would log it, if no branch waits any more

    async def _measure_in_thread(self, now: Reading) -> None:
        self._judge(await OffloadingBudget(Limits.value_size, self).in_thread(self._measure, self._limit), now)
        self._measuring = None

    def _judge(self, held: int, now: Reading, needed_bytes: int = 0) -> None:
        if held + needed_bytes > self._limit:
            self._refuse()
        self._held = held
        self._base = now
        self._put_off_at = None

    def _refuse(self) -> NoReturn:
        self.is_exceeded = True
        raise out_of_memory(self._limit)

    def _estimate(self, now: Reading) -> int:
        if self._base is None:
            self._base = Reading(now.resident, 0, 0)
        elif now.resident < self._base.resident:
            # What another run has freed must not hide what this one goes on to build.
            self._base = self._base._replace(resident=now.resident)
        return self._held + now.growth_since(self._base)

    def _is_suspect(self, estimate: int) -> bool:
        return estimate > max(self._limit, self._held + self._step)

    def _growth_in_this_turn(self, now: Reading, needed_bytes: int) -> int:
        """No other task has run meanwhile, so this is the run's own, even if no measurement could see it."""
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return 0  # A thread has no turns.
        growth = 0
        if self._turn is None:
            loop.call_soon(setattr, self, "_turn", None)
        else:
            growth, last, last_needed = self._turn
            # Other threads may have run. Between two checks, small values take at most a quarter of the limit.
            most = last_needed + 2 * (now.items - last.items) + self._limit // 4
            growth = max(0, growth + min(now.resident - last.resident, most))
        self._turn = _Turn(growth, now, needed_bytes)
        return growth
