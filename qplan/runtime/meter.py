"""Keeps a run within its limits of iterations, time and memory, and keeps a busy loop from hogging the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from time import monotonic
from types import CellType
from typing import Any

from ..errors import LimitExceeded
from ..policy.limits import Limits
from ..values.budget import current
from .memory import BYTES_EACH, MemoryWatch, Reading, out_of_memory
from .offload import OffloadingBudget

#: A jump or a retry counts as this many iterations.
JUMP_COST = 100

#: Python keeps the integers up to 256 ready made, which makes counting down from there quick.
_LARGEST_BATCH = 255
#: For each amount of fuel, the amounts that are left after each turn.
_DESCENDING = bytes(range(_LARGEST_BATCH, -1, -1))
COUNTDOWNS = [_DESCENDING[len(_DESCENDING) - fuel :] for fuel in range(len(_DESCENDING) + 1)]
#: Seconds that a run may keep the event loop to itself.
_SLICE = 0.01
_ROOM = 1 << 18


def out_of_time(timeout: float | None) -> LimitExceeded:
    return LimitExceeded("timeout", f"the run took more than {timeout} seconds")


class Meter(OffloadingBudget):
    """Loops count down the cell `fuel` themselves, and call `refuel` when it runs out."""

    def __init__(self, limits: Limits, source_length: int, memory: MemoryWatch) -> None:
        super().__init__(limits.value_size, queue=object())
        self.limits, self.fuel = limits, CellType(0)
        #: Awaited at every turn that is given to the event loop.
        self.breathe: Callable[[], Awaitable[None]] = lambda: asyncio.sleep(0)
        self._turns = self._granted = 0
        # Literals are built with no call to the meter, so a long plan gets fewer turns between two looks.
        self._most = max(1, min(_LARGEST_BATCH, 2_000_000 // (source_length + 1)))
        self._source_length = source_length
        self._refuelled = self._breathed = monotonic()
        #: The seconds that the run has, once its preparation is taken off.
        self.timeout = limits.timeout
        self._deadline = self._breathed + (limits.timeout or float("inf"))
        self.room = self.full_room = max(1, min(limits.value_size, limits.memory // BYTES_EACH // 4, _ROOM))
        self._items = 0
        self._memory = memory
        if isinstance(caller := current.get(), Meter):  # Rows stay rows on their way into a saved plan, and out.
            self.tables = caller.tables

    def deduct(self, seconds: float) -> None:
        """Count time that was spent on the run before it began."""
        if self.timeout is not None:
            self.timeout -= seconds
            self._deadline -= seconds

    @property
    def turns(self) -> int:
        """How often the run's loops have gone round."""
        return self._turns + self._granted - self.fuel.cell_contents  # type: ignore[no-any-return]

    def charge(self, turns: int) -> bool:
        """Whether `refuel` is due."""
        self.fuel.cell_contents -= turns
        return self.fuel.cell_contents < 0  # type: ignore[no-any-return]

    def batches(self, items: Sequence[Any]) -> Iterable[Sequence[Any]]:
        """The items of a loop whose turns are quick."""
        size = self._most * 8
        if len(items) <= size:
            return (items,)
        return (items[start : start + size] for start in range(0, len(items), size))

    async def refuel(self) -> None:
        self._turns = self.turns
        left = self.limits.iterations - self._turns
        if left < 0:
            self._granted = self.fuel.cell_contents = 0
            raise LimitExceeded("iterations", f"the plan went round more than {self.limits.iterations:,} times")
        now = monotonic()
        batch = self._granted * 2 + 1 if now - self._refuelled < _SLICE / 4 else self._granted // 4
        self._granted = self.fuel.cell_contents = min(batch, self._most, left)
        self._refuelled = now
        if now - self._breathed > _SLICE:
            await self.pause()

    async def pause(self) -> None:
        """Hold the run to its time and memory, and give the event loop a turn."""
        self.check_time()
        await self._memory.check_at_rest(self._reading())
        await self.breathe()
        self.effort = 0
        self._refuelled = self._breathed = monotonic()

    def audit(self, needed_bytes: int) -> None:
        items = self.full_room - self.room
        self.room = self.full_room
        # The turns of this batch are slow ones, so the next of them refuels.
        self._turns = self.turns
        self._granted = self.fuel.cell_contents = 0
        self.account(items, needed_bytes)

    def account(self, items: int, needed_bytes: int) -> None:
        self._items += items
        self.check_time()
        self._memory.check(self._reading(), needed_bytes)

    def check_memory(self) -> None:
        """Raises if the run has passed its limit. The first error takes some time to reach every branch."""
        if self._memory.is_exceeded:
            raise self.out_of_memory()

    def check_time(self) -> None:
        if monotonic() > self._deadline:
            raise self.out_of_time()

    def end(self) -> None:
        """Work that the run left behind in a thread stops at its next audit."""
        self._deadline = 0

    def out_of_time(self) -> LimitExceeded:
        return out_of_time(self.limits.timeout)

    def out_of_memory(self) -> LimitExceeded:
        return out_of_memory(self.limits.memory)

    def _reading(self) -> Reading:
        return Reading.now(self._items, self._turns * self._source_length)
