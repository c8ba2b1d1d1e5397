"""Starting read-only calls early.

While the plan waits for one call of a straight run, scouts run the later statements whose values are known, each in
a scope of its own. The plan still runs every statement in its turn; where a scout has made the very same call, the
plan takes that call's outcome. So a scout that guessed wrong costs a call, and never changes a value.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from types import CellType
from typing import Any

from ..errors import PlanFailed
from ..program import Forerunner, Site
from ..values.text import to_json
from .dispatch import dispatch
from .meter import Meter
from .scope import Scope
from .waiting import resumed, wind_up

#: How many statements ahead the scouts go.
_HORIZON = 400


class _TooEarly(BaseException):
    """A module reads the plan's variables, which are right only in its turn."""


def is_early(scope: Scope) -> bool:
    """Whether the scope runs a statement ahead of its turn."""
    return type(scope.early) is _Scout


class Early:
    """The scouts of one straight run."""

    def __init__(self, scope: Scope, statements: Sequence[Forerunner]) -> None:
        self.scope, self.statements = scope, statements
        self.scouts: dict[int, _Scout] = {}
        self.tasks: list[asyncio.Task[None]] = []
        self.meter: Meter | None = None

    async def __aenter__(self) -> None:
        self._outer, self.scope.early = self.scope.early, self

    async def __aexit__(self, *_: object) -> None:
        self.scope.early = self._outer
        await wind_up(self.tasks)

    def variables_are_read(self) -> None:
        pass

    async def call(self, position: int, site: Site, arguments: dict[str, Any]) -> Any:
        """The plan has come to a call."""
        scout = self.scouts.pop(position, None)
        if scout and scout.has_called(arguments):
            if not scout.task.done():
                self._send_out(position, scout)
                await scout.task
            if scout.outcome:
                # A call that was refused before it got an id takes none, just as in its turn.
                self.scope.counts[site.key] = scout.scope.counts[site.key]
                await self.scope.run.clock.take(self.scope, scout.scope, site)
                value, error = scout.outcome
                if error:
                    raise error
                return value
        elif scout:
            await wind_up([scout.task])
        work = dispatch(self.scope, site, arguments)
        try:
            awaited = work.send(None)
        except StopIteration as done:
            return done.value
        self._send_out(position, None)
        return await resumed(work, awaited)

    def _send_out(self, position: int, present: _Scout | None) -> None:
        run = self.scope.run
        ahead = self.statements[position + 1 : position + _HORIZON]
        # Near the limit on calls, an early one could take the place of one that is written before it.
        if not run.overlap or run.calls_left < sum(each.unit is not None for each in ahead):
            return
        self.scouts = {at: scout for at, scout in self.scouts.items() if at > position}
        known = self.scouts | ({position: present} if present else {})
        for at, statement in enumerate(ahead, position + 1):
            if statement.unit and at not in known and all(each < position or each in known for each in statement.after):
                self.meter = self.meter or run.new_meter()
                earlier = {each: known[each] for each in statement.after if each >= position}
                self.scouts[at] = known[at] = scout = _Scout(self, at, earlier, self.meter)
                self.tasks.append(scout.task)


class _Scout:
    """One statement, run ahead of its turn."""

    def __init__(self, early: Early, position: int, earlier: dict[int, _Scout], meter: Meter) -> None:
        self.arguments: dict[str, Any] | None = None
        self.outcome: tuple[Any, Exception | None] | None = None
        self.has_succeeded, self.has_ended = False, asyncio.Event()
        self.scope = early.scope.fork(early.scope.path, early.statements[position].sources)
        self.scope.early, self.scope.meter, self.scope.cells["fuel"] = self, meter, meter.fuel
        self.task = asyncio.create_task(self._run(early, position, earlier))
        self.task.add_done_callback(lambda _: self.has_ended.set())

    async def _run(self, early: Early, position: int, earlier: dict[int, _Scout]) -> None:
        unit, sources, _ = early.statements[position]
        for scout in earlier.values():
            await scout.has_ended.wait()
            if not scout.has_succeeded:
                if early.scouts.get(position) is self:
                    del early.scouts[position]  # to be sent out again once the plan has settled that statement
                return
        for slot, source in sources.items():
            if source in earlier:
                self.scope.cells[slot] = CellType(earlier[source].scope.value(slot))
        try:
            await self.scope.enter(unit)  # type: ignore[arg-type]
            self.has_succeeded = True
        except (Exception, _TooEarly):
            pass  # the plan meets the same error in its turn

    def variables_are_read(self) -> None:
        raise _TooEarly

    async def call(self, position: int, site: Site, arguments: dict[str, Any]) -> Any:
        self.arguments = dict(arguments)
        self.scope.counts[site.key] = self.scope.parent.counts.get(site.key, 0)  # type: ignore[union-attr]
        try:
            self.outcome = await dispatch(self.scope, site, arguments), None
        except Exception as error:
            self.outcome = None, error
            raise
        return self.outcome[0]

    def has_called(self, arguments: dict[str, Any]) -> bool:
        made = self.arguments
        try:
            return made is not None and all(
                a is made[key] or to_json(a) == to_json(made[key]) for key, a in arguments.items()
            )
        except PlanFailed:
            return False
