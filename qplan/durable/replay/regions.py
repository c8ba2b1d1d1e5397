"""The parts of a run that can be cut short: a try that has a timeout, and a `parallel`.

Cancelling a task stops it wherever it happens to be, which no replay could repeat. So a region is cut short only at
places that have a name: a call or wait that has no outcome yet, or a certain turn of a busy loop. Work that comes to
such a place raises `Held`. What a region did then follows from the journal alone, whatever order things ended in.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CellType
from typing import Any

from ...runtime.state import Scope
from ..sqlite.database import Entry
from ..sqlite.journal import Held

#: Work that only computes gets this long to end by itself once its region is cut short.
_GRACE_SECONDS = 0.02
#: The turns between two looks at a loop, and at one over quick items. Stored runs have stopped at multiples of these.
_TURNS, _BATCH = 64, 1024


class Region:
    def __init__(self, name: str, parent: Region | None, entry: Entry | None = None) -> None:
        self.id = name
        self.lineage: list[Region] = [self, *parent.lineage] if parent else [self]
        #: Whether the journal says that it was cut short. It then gets only the outcomes that it got at the time.
        self.is_decided = self.is_cut = entry is not None and entry.state == "cut"
        #: The turn at which each busy loop in it was stopped.
        self.stops: dict[str, int] = entry.facts["stops"] if entry and self.is_decided else {}
        self.activities: dict[Activity, None] = {}
        self.deadline: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._cut_at = 0.0

    @property
    def is_over(self) -> bool:
        for region in self.lineage:  # noqa: SIM110 (twice a call, and a generator would cost more than the rest)
            if region.is_cut:
                return True
        return False

    def cut(self) -> None:
        if not self.is_cut:
            self.is_cut, self._cut_at = True, time.monotonic()
            for activity in [*self.activities]:
                activity.cut()

    def cut_at(self, deadline: float) -> None:
        """Cut it short at this time of day, unless it has an earlier deadline."""
        if self.deadline is None or deadline < self.deadline:
            self.leave()
            self.deadline = deadline
            self._timer = asyncio.get_running_loop().call_later(deadline - time.time(), self.cut)

    def leave(self) -> None:
        if self._timer:
            self._timer.cancel()

    def deadlines(self) -> dict[str, float]:
        return {each.id: each.deadline for each in self.lineage if each.deadline is not None}

    def keep(self, deadlines: dict[str, float], until: float) -> None:
        """A try starts its time afresh in a new process, except against a wait that outlasts its first deadline."""
        for region in self.lineage:
            if (deadline := deadlines.get(region.id, until)) < until:
                if deadline <= time.time():
                    region.cut()
                region.cut_at(deadline)
        if self.is_over:
            raise Held

    def check_loop(self, name: str, turns: int) -> None:
        if decided := [each for each in self.lineage if each.is_decided]:
            if not any(turns >= each.stops.get(name, turns + 1) for each in decided):
                return
        elif not any(each.is_cut and time.monotonic() > each._cut_at + _GRACE_SECONDS for each in self.lineage):
            return
        for region in self.lineage:
            region.stops[name] = turns
        raise Held


class Activity:
    """A call or a wait of a region, as a `with` block that raises `Held` if the region is cut short."""

    def __init__(self, region: Region) -> None:
        self.region, self.is_cut, self._is_cancelled = region, False, False

    def __enter__(self) -> None:
        if self.region.is_over:
            raise Held
        task: Any = asyncio.current_task()
        self._task, self._cancellations = task, task.cancelling()
        for region in self.region.lineage:
            region.activities[self] = None

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        for region in self.region.lineage:
            del region.activities[self]
        if not self.is_cut or isinstance(error, GeneratorExit):  # A run that was dropped must not go on.
            return
        if self._is_cancelled:
            self._task.uncancel()
        if self._task.cancelling() <= self._cancellations:
            raise Held
        # The whole run is being cancelled too.
        if not isinstance(error, asyncio.CancelledError):
            raise asyncio.CancelledError

    def cut(self) -> None:
        if not self.is_cut and self._task is not asyncio.current_task():
            self._is_cancelled = self._task.cancel()
        self.is_cut = True


class TurnCounter:
    """Stands in for a scope's meter and counts that scope's turns alone, so that a turn's number names a place."""

    def __init__(self, scope: Scope, check: Callable[[int], Awaitable[None] | None]) -> None:
        self.fuel, self._scope, self._check, self._turns = CellType(_TURNS), scope, check, 0

    @contextmanager
    def in_place(self) -> Iterator[None]:
        scope: Any = self._scope
        meter, fuel = scope.meter, scope.cells.get("fuel")
        scope.meter, scope.cells["fuel"] = self, self.fuel
        try:
            yield
        finally:
            self._pass_on()
            scope.meter, scope.cells["fuel"] = meter, fuel
            if fuel is None:
                del scope.cells["fuel"]

    def charge(self, turns: int) -> bool:
        self.fuel.cell_contents -= turns
        return self.fuel.cell_contents < 0  # type: ignore[no-any-return]

    def batches(self, items: Sequence[Any]) -> Iterator[Sequence[Any]]:
        return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))

    async def refuel(self) -> None:
        await self.settle()
        if waiting := self._check(self._turns):
            await waiting

    async def settle(self) -> None:
        """Hold the turns so far to the run's limits."""
        if self._pass_on():
            await self._scope.run.meter.refuel()

    def _pass_on(self) -> bool:
        used, self.fuel.cell_contents = _TURNS - self.fuel.cell_contents, _TURNS
        self._turns += used
        return self._scope.run.meter.charge(used)
