"""Tells a run's listeners what happens, and holds the run while it is paused."""

from __future__ import annotations

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from inspect import isawaitable
from itertools import count
from operator import length_hint
from typing import Any, Protocol

from .. import events
from ..check import slots
from ..compile.program import UNSET, Policy
from ..errors import LimitExceeded, PlanFailed
from .failures import FAILURES, Ending, located

Listener = Callable[[events.Event], Any]


class TracedScope(Protocol):
    """What a tracer uses of a `Scope`."""

    instance: int | None

    def value(self, slot: str) -> Any: ...


class Tracer:
    """A listener's exception is logged and does not end the run. Steps and calls wait for an async listener."""

    def __init__(self, listeners: Sequence[Listener], run_id: str = "") -> None:
        self.listeners = listeners
        self.run_id = run_id
        self.unpaused = asyncio.Event()
        self.unpaused.set()
        #: The latest outermost `each` of each step, or of None for the plan: its length and its iterator.
        self.loops: dict[str | None, tuple[int, Iterator[Any]]] = {}
        self.instances = count(1)
        #: The steps that are running, by instance.
        self.running: dict[int | None, TracedStep] = {}
        self._pending: deque[Awaitable[Any]] = deque()
        self._delivery: asyncio.Task[None] | None = None

    def emit(self, event: events.Event) -> None:
        for listener in self.listeners:
            try:
                if (answer := listener(event)) is not None and isawaitable(answer):
                    self._pending.append(answer)
                    self._delivery = self._delivery or asyncio.create_task(self._deliver())
            except Exception:
                logging.getLogger("qplan").exception("an event listener failed")

    async def _deliver(self) -> None:
        try:
            while self._pending:
                try:
                    await self._pending.popleft()
                except Exception:
                    logging.getLogger("qplan").exception("an event listener failed")
        finally:
            self._delivery = None

    async def delivered(self) -> None:
        if self._delivery:
            await asyncio.shield(self._delivery)

    @property
    def is_paused(self) -> bool:
        return not self.unpaused.is_set()

    async def settle(self) -> None:
        """Wait until the listeners have caught up and the run is not paused."""
        if self._delivery:
            await self.delivered()
        while not self.unpaused.is_set():
            await self.unpaused.wait()

    async def breathe(self) -> None:
        await asyncio.sleep(0)
        await self.settle()

    def started(self, run_id: str, title: str | None) -> None:
        self.run_id = run_id
        self.emit(events.PlanStart(run_id, title))

    async def ended(self, status: str, error: BaseException | None, timeout: float | None) -> None:
        if isinstance(error, LimitExceeded) and error.limit == "timeout":
            self.emit(events.Timeout(self.run_id, timeout or 0))
        self.emit(events.PlanEnd(self.run_id, status, error))
        await self.delivered()

    def printed(self, text: str) -> None:
        self.emit(events.Print(self.run_id, text))

    def jumped(self, step: str | None, target: str) -> None:
        self.emit(events.StepJump(self.run_id, step, target))

    def step(self, scope: TracedScope, step: Policy) -> TracedStep:
        return TracedStep(self, scope, step)

    async def layer(self, call: Any, proceed: Callable[[Any], Awaitable[Any]]) -> Any:
        """The outermost layer around each `Call`."""
        await self.settle()
        about = (self.run_id, call.id, call.operation.module, call.operation.name, call.line, call.step)
        self.emit(events.CallStart(*about, dict(call.arguments), call.scope.instance))
        try:
            await self.settle()
            result = await proceed(call)
        except BaseException as error:
            self.emit(events.CallEnd(*about, None, error))
            raise
        self.emit(events.CallEnd(*about, result, None))
        return result

    async def retrying(self, instance: int | None, step: Policy, attempt: int, failure: PlanFailed) -> None:
        self.emit(events.StepRetry(self.run_id, step.id, instance or 0, attempt, failure))
        await self.settle()

    def failed(self, instance: int | None, failure: PlanFailed) -> None:
        traced = self.running[instance]
        if not traced.has_failed:
            traced.has_failed = True
            self.emit(events.StepError(self.run_id, traced.step.id, traced.instance, failure))

    def counted(self, scope: TracedScope, items: Iterable[Any]) -> Iterator[Any]:
        """The items of a loop. Their iterator knows how many are left, so progress costs nothing a turn."""
        iterator, traced = iter(items), self.running.get(scope.instance)
        if (total := length_hint(items, -1)) >= 0:
            self.loops[traced.step.id if traced else None] = total, iterator
        return iterator

    def progress(self, step: str | None) -> tuple[int, int] | None:
        if step not in self.loops:
            return None
        total, iterator = self.loops[step]
        return total - length_hint(iterator), total


class TracedStep:
    """One run of a step, from its start event to its end event."""

    def __init__(self, tracer: Tracer, scope: TracedScope, step: Policy) -> None:
        self.tracer = tracer
        self.scope = scope
        self.step = step
        self.parent = scope.instance
        self.has_failed = False

    async def __aenter__(self) -> None:
        scope, step, tracer = self.scope, self.step, self.tracer
        await tracer.settle()
        scope.instance = self.instance = next(tracer.instances)
        tracer.running[self.instance] = self
        tracer.emit(events.StepStart(tracer.run_id, step.id, self.instance, step.desc, step.place.line, self.parent))
        try:
            await tracer.settle()
        except BaseException as error:
            await self.__aexit__(None, error, None)
            raise

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        scope, tracer = self.scope, self.tracer
        if isinstance(error, FAILURES):
            tracer.failed(scope.instance, located(error))
        status = "failed" if self.has_failed else "completed" if isinstance(error, Ending | None) else "cancelled"
        result = scope.value(slots.result(self.step.id)) if status == "completed" else UNSET
        scope.instance = self.parent
        del tracer.running[self.instance]
        tracer.emit(
            events.StepEnd(tracer.run_id, self.step.id, self.instance, status, None if result is UNSET else result)
        )
