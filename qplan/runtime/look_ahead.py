"""Finds the changes that a reviewed run is about to make, without making them.

A coroutine cannot be copied, so a look-ahead runs the plan again from its start, in a state of its own. Calls that have
ended give what they gave. Past those, a change is noted and its result is unknown (see `compile/look_ahead.py`).

It only guesses what to ask. `review.py` holds each real call to what was approved, so a wrong guess costs a question.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from types import CellType, CoroutineType
from typing import Any

from ..compile.program import Policy, Program, Unit
from ..errors import PlanFailed, PlanWaiting
from ..values.budget import current
from .call import Call
from .futures import let_end
from .invoke import invoke_inline
from .namespace import namespace_of
from .parallel import Ended, Fan, Strand
from .state import Clock, RunState, Scope
from .transcript import ReadNames, Transcript, is_recomputed, read_key
from .undo import begin_log, log_call, undoing_on_error
from .waiting import Late, all_ended, wind_up

MOST_CHANGES = 1000
#: A loop that polls an `independent` read might otherwise never end.
_MOST_READS = 10_000


# No policy handles these three, as they are kinds of `PlanWaiting`.
class _Held(PlanWaiting):
    """The call is a change that is not made here, so its result is unknown."""


class EndOfView(PlanWaiting):
    """This line of work cannot be followed any further."""


class _Cut(PlanWaiting):
    """The real run got no further here, since a timeout or another branch's error cancelled it."""


#: Python raises `NameError` for a variable whose cell is empty, and `ValueError` for the cell itself.
_UNKNOWN = (NameError, ValueError, _Held)


class _ShadowScope(Scope):
    """An unknown slot has an empty cell."""

    __slots__ = ("numbers", "order")
    #: Where it stands in the order in which the plan starts things, and the counter for that.
    order: tuple[int, ...]
    numbers: Iterator[int]

    def next_order(self) -> tuple[int, ...]:
        return (*self.order, next(self.numbers))

    def fork(self, path: str, own: Iterable[str] = ()) -> Scope:
        scope = _ShadowScope(self.run, self, path, {slot: _copied(self.cell(slot)) for slot in own})
        scope.order = self.next_order()
        scope.numbers = self.numbers
        return scope

    def value(self, slot: str) -> Any:
        """Unlike compiled code, this does not raise for an unknown slot, which reads as an empty list."""
        cell = self.cell(slot)
        return [] if _is_empty(cell) else cell.cell_contents

    def forget(self, slots: Iterable[str]) -> None:
        for slot in slots:
            del self.cell(slot).cell_contents


def _is_empty(cell: CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return True
    return False


def _copied(cell: CellType) -> CellType:
    return CellType() if _is_empty(cell) else CellType(cell.cell_contents)


class LookAhead(Clock):
    """One look-ahead, and the clock of its run.

    `is_held` says whether a call needs an approval. `read` makes a call for the real run, or gives what it kept.
    It holds up to `most_held` calls. Past `MOST_CHANGES` they are for later questions, so it reads nothing for them.
    """

    def __init__(
        self,
        real: RunState,
        transcript: Transcript,
        is_held: Callable[[Call], bool],
        read: Callable[[Call, str], Awaitable[Any]],
        most_held: int,
    ) -> None:
        self._most_held = most_held
        self._transcript = transcript
        self._is_held = is_held
        self._read = read
        self._names = ReadNames()
        self._reads = 0
        self._held: list[tuple[tuple[int, ...], Call]] = []
        #: The scopes that are inside a try or a `parallel` which the real run has cut short.
        self._in_the_past: Counter[Scope] = Counter()
        #: Those that have gone past what the real run has done.
        self._ahead: set[Scope] = set()
        self.run = RunState(replace(real.settings, output=self, layers=None), real.plan, clock=self)
        self.run.layers = self._answer
        self.run.meter.breathe = real.meter.breathe

    async def held_calls(self, program: Program) -> list[Call]:
        """The calls that need an approval and have not ended, in the plan's order. Await this in a task of its own."""
        run = self.run
        run.namespace = namespace_of(program)
        run.namespace.update(unknown=_UNKNOWN, EndOfView=EndOfView, Fan=_ShadowFan)
        scope = run.scope = _ShadowScope(run, None, "", run.scope.cells)
        scope.order = ()
        scope.numbers = count()
        if program.has_undo:
            begin_log(run)
            run.layers = partial(log_call, proceed=self._answer)
        current.set(run.meter)
        try:
            with suppress(Exception):  # However it ends, the real run will find that out in its turn.
                work = scope.enter(program.main)
                await (undoing_on_error(scope, work) if program.has_undo else work)
            await let_end(run.futures)
        finally:
            run.meter.end()
            await wind_up([*run.futures, *run.tasks])
        return [call for _, call in sorted(self._held, key=lambda held: held[0])]

    @property
    def is_full(self) -> bool:
        return len(self._held) >= self._most_held or self._reads >= _MOST_READS

    async def _answer(self, call: Call) -> Any:
        """Takes the place of all the layers and of the module."""
        scope = call.scope
        assert isinstance(scope, _ShadowScope)
        if is_recomputed(call.operation) and call.id not in self._transcript.ended:
            result = invoke_inline(scope, call.site, call.operation, call.arguments)
            return await result if type(result) is CoroutineType else result
        if in_flight := self._transcript.in_flight.get(call.id):
            await in_flight.wait()
        ended = self._transcript.ended.get(call.id)
        if ended and ended.key:
            self._names.next(ended.key)
        if ended and ended.failure:
            raise ended.failure.with_traceback(None)
        if ended and not ended.is_cut:
            return ended.value
        if any(self._in_the_past[each] for each in scope.lineage()):
            call.delivery.may_have_acted = bool(ended and ended.may_have_acted)
            raise _Cut
        if self.is_full:
            raise EndOfView
        self._ahead.update(scope.lineage())
        if self._is_held(call):
            self._held.append((scope.next_order(), call))
            raise _Held
        if ended or len(self._held) >= MOST_CHANGES or not call.operation.traits.may_run_ahead:
            raise EndOfView
        self._reads += not call.operation.traits.pure
        return await self._read(call, self._names.next(read_key(call)))

    def write(self, text: str) -> None:
        """The real run prints each line in its turn."""

    async def sleep(self, scope: Scope, step: Policy, seconds: float) -> None:
        pass

    async def may_retry(self, scope: Scope, step: Policy, failure: PlanFailed) -> bool:
        if scope in self._ahead:
            raise EndOfView  # A second try must wait for its back-off, which is for the real run to do.
        return True

    async def within(self, scope: Scope, step: Policy, seconds: float, unit: Unit) -> Any:
        if scope.next_try_id(step) not in self._transcript.cut_short:
            return await scope.enter(unit)
        with self._only_the_past(scope), suppress(_Cut):
            await scope.enter(unit)
        raise Late

    async def fan(self, fan: Fan, strands: Iterator[Strand], ended: Ended) -> None:
        if fan.id not in self._transcript.cut_short:
            return await fan.race(strands, ended)
        with self._only_the_past(fan.scope):
            return await fan.race(strands, ended)

    @contextmanager
    def _only_the_past(self, scope: Scope) -> Iterator[None]:
        self._in_the_past[scope] += 1
        try:
            yield
        finally:
            self._in_the_past[scope] -= 1


class _ShadowFan(Fan):
    """A strand that cannot be followed leaves the others to go on."""

    #: The slots that some strand has left unknown.
    _unknown: frozenset[str] = frozenset()

    async def branches(self, units: Sequence[Unit]) -> None:
        assert isinstance(self.scope, _ShadowScope)
        try:
            await super().branches(units)
        finally:
            self.scope.forget(self._unknown)

    async def each(self, *arguments: Any) -> list[Any]:
        yielded = await super().each(*arguments)
        if self.yields in self._unknown:
            raise _Held
        return yielded

    async def race(self, strands: Iterator[Strand], ended: Ended) -> None:
        look_ahead = self.scope.run.clock
        assert isinstance(look_ahead, LookAhead)
        errors: list[Exception] = []
        stops: list[Exception] = []

        async def lane() -> None:
            while not (errors or look_ahead.is_full or len(stops) > self.lanes + MOST_CHANGES) and (
                strand := next(strands, None)
            ):
                index, unit, _, _ = strand
                scope = self.scope_of(strand)
                try:
                    await scope.enter(unit)
                except (_Cut, EndOfView) as stop:
                    stops.append(stop)
                except _UNKNOWN:  # It may or may not have ended the plan.
                    stops.append(EndOfView())
                except Exception as error:
                    ended(index, self._without_unknown(scope), error)
                    if not self.ignores(error):
                        errors.append(error)
                else:
                    ended(index, self._without_unknown(scope), None)

        await all_ended([asyncio.create_task(lane()) for _ in range(self.lanes)])
        if errors or stops or look_ahead.is_full:
            raise [*errors, *stops, EndOfView()][0]

    def _without_unknown(self, scope: Scope) -> Scope:
        """The scope, with None in its unknown slots, which are noted."""
        for slot, cell in scope.cells.items():
            if _is_empty(cell):
                cell.cell_contents = None
                self._unknown |= {slot}
        return scope
