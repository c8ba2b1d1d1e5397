"""A run in the background, with its controls and its live state."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterable
from dataclasses import dataclass
from functools import wraps
from threading import get_ident
from time import monotonic
from typing import Any

from .. import events
from ..errors import PlanAborted, PlanWaiting
from .context import ExecutionContext
from .state import RunState
from .trace import Listener, Tracer

#: A stream that is opened before this many events have passed gets them all.
_REPLAYED = 1000


@dataclass
class StepState:
    """How a step is doing. One in a loop shows its latest run."""

    #: "pending", "running", "retrying", "completed", "failed" or "cancelled".
    status: str = "pending"
    runs: int = 0
    #: The retries of the latest run.
    retries: int = 0
    error: str | None = None
    #: The time that one or more runs of it were going on, up to the last that ended.
    seconds: float = 0
    #: How many runs of it are going on, and since when, by `time.monotonic()`.
    active: int = 0
    since: float = 0


def _from_any_thread(control: Callable[[Run], None]) -> Callable[[Run], None]:
    @wraps(control)
    def on_its_loop(run: Run) -> None:
        if get_ident() == run._thread:
            control(run)
        elif not run._task.done():
            run._task.get_loop().call_soon_threadsafe(control, run)

    return on_its_loop


class Run:
    """What `Plan.start` gives. Await it for the `ExecutionContext`. Any thread may pause, resume or abort it.

    >>> import asyncio, qplan
    >>> async def main():
    ...     run = qplan.Plan('step id="a" { sleep ms=1 }').start()
    ...     seen = [event.type async for event in run.events()]
    ...     return seen[:2], run.steps["a"].status, (await run).status
    >>> asyncio.run(main())
    (['plan_start', 'step_start'], 'completed', 'completed')
    """

    def __init__(
        self, step_ids: Iterable[str], listeners: list[Listener], drive: Callable[[Run], Awaitable[Any]]
    ) -> None:
        #: The live state of each step, by id.
        self.steps = {step: StepState() for step in step_ids}
        self.tracer = Tracer([self._note, *listeners])
        self._state: RunState | None = None
        self.is_aborted = False
        self._thread = get_ident()
        self._past: list[events.Event] | None = []
        self._streams: list[asyncio.Queue[events.Event | None]] = []
        self._task: asyncio.Future[ExecutionContext] = asyncio.ensure_future(drive(self))
        self._task.add_done_callback(self._close_streams)

    def __await__(self) -> Generator[Any, None, ExecutionContext]:
        return self._task.__await__()

    def attach(self, state: RunState) -> None:
        """Called once the run's task has made its state."""
        self._state = state
        state.is_aborted = self.is_aborted
        self.tracer.run_id = state.id
        if not self.tracer.unpaused.is_set():
            asyncio.get_running_loop().call_soon(self._emit, events.Pause)

    @property
    def state(self) -> str:
        """ "running" or "paused", and in the end "completed", "stopped", "failed", "aborted" or "waiting"."""
        if not self._task.done():
            return "running" if self.tracer.unpaused.is_set() else "paused"
        error = PlanAborted() if self._task.cancelled() else self._task.exception()
        if error is None:
            return self._task.result().status
        return (
            "aborted" if isinstance(error, PlanAborted) else "waiting" if isinstance(error, PlanWaiting) else "failed"
        )

    def progress(self, step: str | None = None) -> tuple[int, int] | None:
        """How many items the latest outermost `each` of a step, or of the plan, has taken up, and of how many."""
        return self.tracer.progress(step)

    @_from_any_thread
    def pause(self) -> None:
        """Start no further step or call, and hold any loop. Calls in flight go on, and so do timeouts."""
        if self.state == "running":
            self.tracer.unpaused.clear()
            self._emit(events.Pause)

    @_from_any_thread
    def resume(self) -> None:
        if self.state == "paused":
            self.tracer.unpaused.set()
            self._emit(events.Resume)

    @_from_any_thread
    def abort(self) -> None:
        """Cancel what is in flight. Awaiting the run then raises `PlanAborted`."""
        if not self.is_aborted and not self._task.done():
            self.is_aborted = True
            if self._state and self._state.status == "running":
                self._state.is_aborted = True
                self._emit(events.Abort)
                # A listener may abort from inside the run, which then holds at its next step or call, or ends first.
                self.tracer.unpaused.clear()
                self._task.get_loop().call_soon(self._cancel, self._state)

    def _cancel(self, state: RunState) -> None:
        if state.status == "running":
            self._task.cancel()

    def events(self) -> AsyncIterator[events.Event]:
        """The events until the run ends. One that is opened late in a long run starts with the next event."""
        stream: asyncio.Queue[events.Event | None] = asyncio.Queue()
        for event in [*(self._past or ()), *[None] * self._task.done()]:
            stream.put_nowait(event)
        self._streams.append(stream)

        async def read() -> AsyncIterator[events.Event]:
            try:
                while event := await stream.get():
                    yield event
            finally:
                self._streams.remove(stream)

        return read()

    def _emit(self, kind: Callable[[str], Any]) -> None:
        if self._state:
            self.tracer.emit(kind(self._state.id))

    def _close_streams(self, _: object) -> None:
        if self._streams and self._state and not self._task.cancelled():
            self._task.exception()  # `plan_end` has brought it to a reader, so asyncio need not log it
        for stream in self._streams:
            stream.put_nowait(None)

    def _note(self, event: Any) -> None:
        for stream in self._streams:
            stream.put_nowait(event)
        if self._past is not None:
            self._past.append(event)
            self._past = self._past if len(self._past) <= _REPLAYED else None
        if isinstance(event, events.StepEvent):
            _update(self.steps[event.step], event)


def _update(state: StepState, event: events.StepEvent) -> None:
    match event:
        case events.StepStart():
            state.since = state.since if state.active else monotonic()
            state.status, state.retries, state.error = "running", 0, None
            state.runs, state.active = state.runs + 1, state.active + 1
        case events.StepRetry():
            state.status, state.retries, state.error = "retrying", event.attempt, event.error.message
        case events.StepError():
            state.error = event.error.message
        case events.StepEnd():
            state.active -= 1
            if not state.active:
                state.status, state.seconds = event.status, state.seconds + monotonic() - state.since
