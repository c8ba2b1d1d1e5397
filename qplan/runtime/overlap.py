"""Starting read-only calls early.

While the plan waits for one call of a straight run, the later statements whose values are known are prefetched, each
in a scope of its own. The plan still runs every statement in its turn. Where a prefetch has made the very same call,
the plan takes that call's outcome. So a wrong guess costs a call, and never changes a value.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from itertools import takewhile
from types import CellType
from typing import Any, NoReturn

from ..compile.program import EarlyStatement, Site
from ..errors import PlanFailed
from ..values.kinds import Future
from ..values.text import to_json
from .dispatch import dispatch
from .meter import Meter
from .retries import note_last_call
from .state import Scope
from .waiting import all_ended, resumed, wind_up

#: How many statements ahead the prefetches go.
_HORIZON = 400


class _TooEarly(BaseException):
    """A call needs its turn: its module reads the plan's variables, prints, or asks a person."""


class EarlyStarts:
    """The prefetches of one straight run."""

    def __init__(self, scope: Scope, statements: Sequence[EarlyStatement]) -> None:
        self.scope, self.statements = scope, statements
        self.prefetches: dict[int, _Prefetch] = {}
        self.tasks: list[asyncio.Task[None]] = []
        self.meter: Meter | None = None

    async def __aenter__(self) -> None:
        self._outer, self.scope.early = self.scope.early, self

    async def __aexit__(self, *_: object) -> None:
        self.scope.early = self._outer
        await wind_up(self.tasks)
        await self._discard([*self.prefetches.values()])

    def variables_are_read(self) -> None:
        pass

    async def drop(self, step: str) -> None:
        """A try of this step has failed. What was read early for it belongs to that try."""
        inside = [position for position in self.prefetches if step in self.statements[position].steps]
        await self._discard([self.prefetches.pop(position) for position in inside])

    async def _discard(self, prefetches: list[_Prefetch]) -> None:
        await wind_up([prefetch.task for prefetch in prefetches])
        # A call that the plan does not take is not the plan's, and must not bring it to its limit any sooner.
        self.scope.run.calls_left += sum(prefetch.arguments is not None for prefetch in prefetches)

    async def call(self, position: int, site: Site, arguments: dict[str, Any]) -> Any:
        """The plan has come to a call."""
        prefetch = self.prefetches.pop(position, None)
        if prefetch and prefetch.has_called(arguments) and prefetch.changes == self.scope.run.changes:
            if not prefetch.task.done():
                self._start_ahead(position, prefetch)
                await all_ended([prefetch.task])
            if prefetch.outcome:
                return await self._take(prefetch, site, *prefetch.outcome)
        if prefetch:
            await self._discard([prefetch])
        work = dispatch(self.scope, site, arguments)
        try:
            awaited = work.send(None)
        except StopIteration as done:
            return done.value
        self._start_ahead(position, None)
        return await resumed(work, awaited)

    async def _take(self, prefetch: _Prefetch, site: Site, value: Any, error: Exception | None) -> Any:
        scope = self.scope
        # A call that was refused before it got an id takes none, just as in its turn.
        scope.counts[site.key] = prefetch.scope.counts[site.key]
        if scope.tries and not (site.operation and site.operation.traits.pure):
            note_last_call(scope, None)
        await scope.run.clock.take(scope, prefetch.scope, site)
        if error:
            raise error
        return value

    def _start_ahead(self, position: int, present: _Prefetch | None) -> None:
        run = self.scope.run
        ahead = self._may_start(position)
        # Near the limit on calls, an early one could take the place of one that is written before it.
        if not ahead or run.calls_left < sum(each.unit is not None for each in ahead):
            return
        known = {at: prefetch for at, prefetch in self.prefetches.items() if at > position}
        if present:
            known[position] = present
        for at, statement in enumerate(ahead, position + 1):
            if statement.unit and at not in known and all(each < position or each in known for each in statement.after):
                self.meter = self.meter or run.new_meter()
                earlier = {each: known[each] for each in statement.after if each >= position}
                self.prefetches[at] = known[at] = prefetch = _Prefetch(self, at, earlier, self.meter)
                self.tasks.append(prefetch.task)

    def _may_start(self, position: int) -> Sequence[EarlyStatement]:
        """The statements that may start while the plan waits at this one."""
        overlap = self.scope.run.settings.overlap
        if overlap is None:
            statements = (self.statements[at] for at in range(position, min(position + _HORIZON, len(self.statements))))
            return [*takewhile(lambda each: each.is_independent, statements)][1:]
        return self.statements[position + 1 : position + _HORIZON] if overlap else ()


class _Prefetch:
    """One statement, run ahead of its turn."""

    def __init__(self, early: EarlyStarts, position: int, earlier: dict[int, _Prefetch], meter: Meter) -> None:
        self.arguments: dict[str, Any] | None = None
        self.outcome: tuple[Any, Exception | None] | None = None
        self.has_succeeded, self.has_ended = False, asyncio.Event()
        self.scope = early.scope.fork(early.scope.path, early.statements[position].sources)
        self.scope.early, self.scope.meter, self.scope.cells["fuel"] = self, meter, meter.fuel
        self.scope.is_early = True
        self.scope.tries = None
        #: `Execution.changes` when its call was made.
        self.changes = 0
        self._needs_turn = False
        self.task = asyncio.create_task(self._run(early, position, earlier))
        self.task.add_done_callback(lambda _: self.has_ended.set())

    async def _run(self, early: EarlyStarts, position: int, earlier: dict[int, _Prefetch]) -> None:
        statement = early.statements[position]
        for prefetch in earlier.values():
            await prefetch.has_ended.wait()
            if not prefetch.has_succeeded:
                if early.prefetches.get(position) is self:
                    del early.prefetches[position]  # to be started again once the plan has settled that statement
                return
        for slot, source in statement.sources.items():
            if source in earlier:
                self.scope.cells[slot] = CellType(earlier[source].scope.value(slot))
        try:
            await self.scope.enter(statement.unit)  # type: ignore[arg-type]
            self.has_succeeded = True
        except (Exception, _TooEarly):
            pass  # the plan meets the same error in its turn

    def leave_to_its_turn(self) -> NoReturn:
        """End the call. The plan makes it again when it comes to it."""
        self._needs_turn = True
        raise _TooEarly

    variables_are_read = leave_to_its_turn

    async def call(self, position: int, site: Site, arguments: dict[str, Any]) -> Any:
        self.arguments = dict(arguments)
        self.changes = self.scope.run.changes
        self.scope.counts[site.key] = self.scope.parent.counts.get(site.key, 0)  # type: ignore[union-attr]
        try:
            value = await dispatch(self.scope, site, arguments)
        except Exception as error:
            self.outcome = None if self._needs_turn else (None, error)
            raise
        if type(value) is Future:  # Its work would go on, and could fail the run, though the plan never took it.
            self.scope.run.futures.pop(value.task, None)
            await wind_up([value.task])
            self._needs_turn = True
        if self._needs_turn:
            raise _TooEarly
        self.outcome = value, None
        return value

    def has_called(self, arguments: dict[str, Any]) -> bool:
        made = self.arguments
        try:
            return made is not None and all(
                a is made[key] or to_json(a) == to_json(made[key]) for key, a in arguments.items()
            )
        except PlanFailed:
            return False
