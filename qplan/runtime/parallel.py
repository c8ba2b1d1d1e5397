"""`parallel` and `parallel each`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice, tee
from types import CellType
from typing import Any

from ..compile.program import UNSET, Unit
from ..errors import PlanFailed
from ..policy.gates import Gate
from ..policy.limits import MAX_CONCURRENCY
from ..values.budget import spend
from ..values.kinds import describe, to_integer
from .failures import FAILURES, as_value, located
from .futures import TASK_SIZE
from .state import Scope
from .undo_log import UndoLog
from .waiting import AllEnded

#: A branch or an iteration: its position, its code, the slots that it starts with, and its `Scope.place`.
Strand = tuple[int, Unit, Iterable[tuple[str, Any]], Hashable]
#: Told of each strand that ran to its end: its position, its scope, and its error if it failed.
Ended = Callable[[int, Scope, Exception | None], None]

#: New lanes are added until this many strands start in each turn of the event loop. So short waits need few lanes.
#: Thousands that started at once would hold up the loop, and spend half their time in the garbage collector.
_WAVE = 200


def refuse_lost(lanes: Iterable[asyncio.Future[None]]) -> None:
    """A lane that something else cancelled, such as a layer, has left its items undone."""
    for lane in lanes:
        if lane.cancelled() or lane.exception():
            raise PlanFailed("a parallel branch was cancelled") from None if lane.cancelled() else lane.exception()


class Fan:
    """Runs strands at once, each in a scope of its own. `yields` is the slot that they yield to, if there is one."""

    def __init__(self, scope: Scope, key: str, lanes: Any, ignoring: Any, yields: str | None) -> None:
        self.scope, self.id, self.yields = scope, scope.next_id(key), yields
        self.lanes = scope.gate.size if lanes is UNSET else to_integer(lanes, "concurrency")
        if lanes is not UNSET and not 1 <= self.lanes <= MAX_CONCURRENCY:
            raise PlanFailed(f"concurrency cannot be {self.lanes}: write a whole number from 1 to {MAX_CONCURRENCY}")
        if type(ignoring) is not bool:
            raise PlanFailed(f"ignoreErrors must be true or false, but got {describe(ignoring)}")
        self.ignoring = ignoring
        asks_for_more = self.lanes > scope.gate.size and not scope.run.limits.caps_concurrency
        self.gate = Gate(self.lanes) if asks_for_more else scope.gate
        self.wave = _WAVE
        self._taken_since_wave = 0
        self._workers: list[asyncio.Task[None]] = []
        self._ending: BaseException | None = None
        #: In a plan with an `undo`, the log of each strand that has begun.
        self._undo_logs: list[UndoLog] = []

    async def branches(self, units: Sequence[Unit]) -> None:
        """What a branch has changed is kept, in written order, unless it was cancelled."""
        ended: dict[int, Scope] = {}
        try:
            strands = ((index, unit, (), self.scope.place) for index, unit in enumerate(units))
            await self._run(strands, lambda index, branch, _: ended.__setitem__(index, branch))
        finally:
            changes = [
                (slot, cell.cell_contents)
                for index in sorted(ended)
                for slot, cell in ended[index].cells.items()
                if cell.cell_contents is not self.scope.value(slot)
            ]
            for slot, value in changes:
                if slot != self.yields:
                    self.scope.cell(slot).cell_contents = value
                elif value:
                    self.scope.value(slot).extend(value)

    async def each(
        self, unit: Unit, names: tuple[str, ...], unpacks: bool, items: Iterable[Any], failed: list[Any] | None
    ) -> list[Any]:
        """What the iterations yielded, in the order of the items. Those that failed are added to `failed`."""
        yielded: dict[int, list[Any]] = {}
        errors: dict[int, Exception] = {}
        if failed is not None:
            items, items_again = tee(items)

        def ended(index: int, turn: Scope, error: Exception | None) -> None:
            if error is None and (values := turn.value(self.yields or "")):
                yielded[index] = values
            elif error is not None and failed is not None:
                errors[index] = error

        takes_parts = unpacks or len(names) > 1
        strands = (
            (index, unit, zip(names, item if takes_parts else (item,)), self.scope.place)
            for index, item in enumerate(items)
        )
        await self._run(strands, ended)
        if failed is not None:
            for index, item in enumerate(items_again):
                if index in errors:
                    whole = list(item) if unpacks else item[0] if takes_parts else item
                    failed.append({"item": whole, "index": index, "error": as_value(located(errors[index]))})
        return [value for index in sorted(yielded) for value in yielded[index]]

    async def _run(self, strands: Iterator[Strand], ended: Ended) -> None:
        run = self.scope.run
        try:
            await run.clock.fan(self, strands, ended)
        except FAILURES:
            if run.review:
                run.review.cut_short.add(self.id)
            raise
        finally:
            if self.scope.undo:  # What a strand has completed stays undoable, however that strand ended.
                self.scope.undo.entries += [entry for log in self._undo_logs for entry in log.entries]

    def scope_of(self, strand: Strand) -> Scope:
        index, unit, start, place = strand
        scope = self.scope.fork(f"{self.id}/{index}/", unit.writes)
        scope.gate = self.gate
        scope.place = place
        if scope.undo:
            scope.undo = scope.undo.branch(self.ignoring)
            self._undo_logs.append(scope.undo)
        for slot, value in start:
            scope.cells[slot] = CellType(value)
        if self.yields:
            scope.cells[self.yields] = CellType([])
        return scope

    def reserve_lanes(self, count: int) -> None:
        self.scope.run.meter.check_memory()
        spend(TASK_SIZE * count)

    def ignores(self, error: Exception) -> bool:
        return self.ignoring and isinstance(error, FAILURES) and located(error).recoverable

    async def race(self, strands: Iterator[Strand], ended: Ended) -> None:
        """Run the strands until all have ended, or one raises and so cancels the others."""
        all_ended = AllEnded()
        self._start_wave(all_ended, strands, ended)
        if self._workers:
            await all_ended
        if self._ending:
            raise self._ending
        refuse_lost(self._workers)

    def _start_wave(self, all_ended: AllEnded, strands: Iterator[Strand], ended: Ended) -> None:
        if self._ending or all_ended.is_closed:
            return
        size = max(1, min(self.wave - self._taken_since_wave, self.lanes - len(self._workers)))
        self._taken_since_wave = 0
        try:
            wave = [*islice(strands, size)]
            self.reserve_lanes(len(wave))
        except Exception as error:
            return self._end(error)
        for strand in wave:
            worker = asyncio.create_task(self._work(strand, strands, ended))
            self._workers.append(worker)
            all_ended.add(worker)
        if len(wave) == size and len(self._workers) < self.lanes:
            asyncio.get_running_loop().call_soon(self._start_wave, all_ended, strands, ended)

    async def _work(self, strand: Strand | None, rest: Iterator[Strand], ended: Ended) -> None:
        while strand and not self._ending:
            index, unit, scope = strand[0], strand[1], self.scope_of(strand)
            try:
                await scope.enter(unit)
            except Exception as error:
                ended(index, scope, error)
                if not self.ignores(error):
                    self._end(error)
            else:
                ended(index, scope, None)
            strand = next(rest, None)
            self._taken_since_wave += 1

    def _end(self, error: Exception) -> None:
        if self._ending is None:
            self._ending = error
            for worker in self._workers:
                if worker is not asyncio.current_task():
                    worker.cancel()
