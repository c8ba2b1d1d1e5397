"""The state of a run and of its lines of work. The files that act on it import this one, and it imports none of them.

A `RunState` holds no code, so one also serves a run that never began, or that ended in another process.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Hashable, Iterable, Iterator
from types import CellType, CoroutineType, FunctionType
from typing import TYPE_CHECKING, Any, Protocol

from ..check import slots
from ..compile.program import UNSET, FunctionCode, Location, Policy, Site, Unit
from ..errors import PlanFailed
from ..modules.description import Operation
from ..policy.gates import Gate
from ..policy.limits import MAX_CONCURRENCY
from ..values.kinds import Future
from ..values.text import to_text
from .approvals import Approvals, Reviewer
from .call_timers import CallTimers
from .memory import MemoryWatch
from .meter import Meter
from .outcomes import Outcome
from .printing import write_line
from .resources import Resources
from .settings import PlanInfo, Settings
from .stopwatch import Stopwatch
from .threads import Job, runs_on
from .tries import TriedChange, TryLog
from .undo_log import Completion, UndoLog
from .waiting import Starter, limited

if TYPE_CHECKING:
    from .trace import Tracer  # A run with no listener loads neither it nor the events.

_NO_PLAN = PlanInfo()


class Reviewing(Protocol):
    """What the rest of the runtime uses of a run's `Review`."""

    stopwatch: Stopwatch
    cut_short: set[str]

    async def __call__(self, call: Any, proceed: Any) -> Any: ...

    async def clear(self, call: Any) -> bool: ...

    def sources_of(self, call: Any) -> Any: ...


class RunState:
    def __init__(
        self, settings: Settings, plan: PlanInfo = _NO_PLAN, tracer: Tracer | None = None, clock: Clock | None = None
    ) -> None:
        self.settings = settings
        self.plan = plan
        self.tracer = tracer
        self.clock = clock or _REAL_CLOCK
        self.id = settings.run_id
        self.limits = limits = settings.limits
        self.status = "running"
        self.result: Any = None
        self.is_aborted = False
        self.resources = Resources()
        self.review: Reviewing | None = None

        # `execution.py` sets these three when the run begins.
        #: The globals of its compiled code.
        self.namespace: dict[str, Any] = {}
        #: That of its `Program`.
        self.partly_checked: Collection[str] = ()
        #: Takes a `Call` through all the layers. None if there are none.
        self.layers: Callable[[Any], Awaitable[Any]] | None = None

        #: The plan's functions that Python can call as they are, once it has: see `functions.py`.
        self.functions: dict[FunctionCode, FunctionType] = {}

        self.has_futures = False
        #: The futures that are running or have failed.
        self.futures: dict[asyncio.Future[Any], Future] = {}
        #: Other tasks that must not outlive the run.
        self.tasks: dict[asyncio.Future[Any], None] = {}

        self.calls_left = limits.calls
        self.gate = Gate(limits.concurrency)
        #: A `parallel` that asks for more calls has a gate of its own. This one bounds them all together.
        self.all_calls = Gate(max(limits.concurrency, MAX_CONCURRENCY))
        #: Goes up when a change starts or ends, which outdates what was read early.
        self.changes = 0
        #: Sync calls that were given up on, and may still be running.
        self.abandoned: list[tuple[Job, Scope, Location]] = []
        self.starter: Starter | None = None
        self.call_timers = CallTimers()

        self.meter = self.new_meter()
        #: For measuring its memory: its code that may not have ended, and the characters printed to `output`.
        self.entered: list[Coroutine[Any, Any, Any]] = []
        self.most_entered = 64
        self.printed = 0

        cells = {slots.variable(name): CellType(value) for name, value in settings.params.items()}
        cells["most"] = CellType(limits.value_size)
        cells["small"] = CellType(min(limits.value_size, 1000))
        cells["fuel"] = self.meter.fuel
        cells[slots.JUMP] = CellType(0)
        self.scope = Scope(self, None, "", cells)

    @property
    def variable_names(self) -> list[str]:
        """The params, and then the variables in written order."""
        return [*self.settings.params, *self.plan.variables]

    def new_meter(self) -> Meter:
        meter = Meter(self.limits, self.plan.source_length, MemoryWatch(self.limits.memory, self._held, self.tasks))
        if self.tracer:
            meter.breathe = self.tracer.breathe
        return meter

    def _held(self, most: int) -> int:
        """The bytes that the run holds, or some number above `most`."""
        from .holdings import held_by

        settings = self.settings
        roots: list[Any] = [self.scope, *self.entered, *self.futures.values(), self.review, *(settings.layers or ())]
        roots += [task.get_coro() for task in [*self.futures] if isinstance(task, asyncio.Task)]
        left_out = [self, settings, settings.env, settings.metadata]
        return self.printed + held_by(roots, [*settings.params.values()], left_out, self._is_foreign, most)

    def _is_foreign(self, item: object) -> bool:
        return type(item) is Scope and item.run is not self

    def idempotency_key(self, call_id: str) -> str:
        """What a module gets as `ctx.call_id`."""
        return f"{self.id}:{call_id}"

    def forget_ended(self) -> None:
        self.entered = [each for each in self.entered if each.cr_frame]  # type: ignore[attr-defined]
        self.most_entered = 2 * len(self.entered) + 64

    async def print_values(self, *items: Any) -> Any:
        """The plan's own `print`, which may turn a large value into text in a thread."""
        texts = []
        for item in items:
            text = self.meter.compute(to_text, item)
            texts.append(await text if type(text) is CoroutineType else text)
        self.print(*texts)
        return items[-1] if items else None

    def print(self, *items: Any) -> Any:
        """Write one line, and give the last item."""
        text = write_line(self.settings.output, items)
        if self.settings.output:
            self.printed += len(text)  # It may be a buffer in memory.
        if self.tracer:
            self.tracer.printed(text)
        return items[-1] if items else None


class Scope:
    """One line of work: the run's own, a parallel branch's, or a future's.

    Slots live in cells, which compiled code uses as its own variables. A slot that is not here is the parent's.
    """

    __slots__ = (
        *("calling_steps", "outer_cells"),
        *("cells", "counts", "early", "futures_started", "gate", "instance", "is_early", "last_change"),
        *("meter", "parent", "path", "place", "run", "tries", "undo"),
    )

    def __init__(self, run: RunState, parent: Scope | None, path: str, cells: dict[str, CellType]) -> None:
        self.run = run
        self.parent = parent
        #: The start of the ids of its calls.
        self.path = path
        self.cells = cells
        #: Those of the scopes that it was forked from, from the inside out. A function has its own, and sees no others.
        self.outer_cells: tuple[dict[str, CellType], ...] = (parent.cells, *parent.outer_cells) if parent else ()
        #: The ids of the steps around the function calls that are going on.
        self.calling_steps: tuple[str, ...] = parent.calling_steps if parent else ()
        self.gate: Gate = parent.gate if parent else run.gate
        self.meter: Meter = parent.meter if parent else run.meter
        #: The number of the step that is running, if the run is traced.
        self.instance: int | None = parent.instance if parent else None
        #: What serves the calls that may start early: see `overlap.py`.
        self.early: Any = None
        #: Whether it runs a statement ahead of its turn.
        self.is_early = False
        #: The nearest step around that has a retry.
        self.tries: TryLog | None = parent.tries if parent else None
        #: The turns of the loops that are going on inside the outermost such step.
        self.place: Hashable = parent.place if parent else None
        #: None unless the plan has an `undo`.
        self.undo: UndoLog | None = parent.undo if parent else None
        #: What a `fail` here would reject.
        self.last_change: TriedChange | None = None
        self.counts: dict[str, int] = {}
        #: By this scope and by those that were forked from it.
        self.futures_started = 0

    def fork(self, path: str, own: Iterable[str] = ()) -> Scope:
        """A scope that starts with this one's values, and keeps its changes to the `own` slots to itself."""
        return Scope(self.run, self, path, {slot: CellType(self.cell(slot).cell_contents) for slot in own})

    def lineage(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def cell(self, slot: str) -> CellType:
        cells = self.cells
        if slot not in cells:
            for cells in self.outer_cells:
                if slot in cells:
                    break
            else:
                cells[slot] = CellType(UNSET)
        return cells[slot]

    def value(self, slot: str) -> Any:
        for cells in (self.cells, *self.outer_cells):
            if slot in cells:
                return cells[slot].cell_contents
        return UNSET

    def with_callers(self, place: Location) -> Location:
        """A place that is reached in this scope, with the steps around the function calls that lead there."""
        return place._replace(steps=self.calling_steps + place.steps) if self.calling_steps else place

    def enter(self, unit: Unit) -> Coroutine[Any, Any, int | None]:
        code = unit.code
        run = self.run
        function = FunctionType(code, run.namespace, None, None, tuple(map(self.cell, code.co_freevars)))
        coroutine: Coroutine[Any, Any, int | None] = function(self)
        if len(run.entered) > run.most_entered:
            run.forget_ended()
        run.entered.append(coroutine)
        return coroutine

    def next_id(self, key: str) -> str:
        """An id for what the statement with this key does now. It never depends on timing."""
        return self.id_of(key, self.next_number(key))

    def next_number(self, key: str) -> int:
        """How often the statement with this key has been reached, now included."""
        number = self.counts[key] = self.counts.get(key, 0) + 1
        return number

    def id_of(self, key: str, number: int) -> str:
        return f"{self.path}{key}#{number}"

    def next_try_id(self, step: Policy) -> str:
        """An id for a try that has a timeout."""
        return self.next_id(f"{step.id}:try")


class Clock:
    """What timing decides in a run, calls aside. A durable run puts its own in, which remembers how each ended."""

    async def sleep(self, scope: Scope, step: Policy, seconds: float) -> None:
        """The back-off before a retry."""
        await asyncio.sleep(seconds)

    async def wait(self, seconds: float) -> None:
        """A module's `ctx.sleep`."""
        await asyncio.sleep(seconds)

    async def may_retry(self, scope: Scope, step: Policy, failure: PlanFailed) -> bool:
        """A thread cannot be stopped, and a second try beside the first could do the same thing twice."""
        abandoned = scope.run.abandoned

        def is_running() -> bool:
            abandoned[:] = [each for each in abandoned if each[0].is_running]
            return any(step.id in place.steps and scope in owner.lineage() for _, owner, place in abandoned)

        return not await runs_on(is_running)

    def repeats_as_stored(self, scope: Scope, call_id: str | None = None) -> bool:
        """Whether the scope is replaying a run of stored format 1, whose retries made every call again."""
        return False

    def latest_first(self, completions: list[Completion]) -> list[Completion]:
        """The order in which to undo these steps. They come with the branches of a `parallel` in written order."""
        return sorted(completions, key=lambda each: each.number, reverse=True)

    def undone(self, path: str, call_ids: list[str], left: Outcome) -> None:
        """The `undo` whose own calls have this path has run, and has left those of its step with this outcome."""

    async def sending(self, operation: Operation) -> None:
        """A call has passed every layer and queue, and its module is about to get it."""

    async def fan(self, fan: Any, strands: Iterator[Any], ended: Callable[..., None]) -> None:
        """Run the strands of a `parallel`. `parallel.py` has the types."""
        await fan.race(strands, ended)

    async def take(self, scope: Scope, early: Scope, site: Site) -> None:
        """The plan takes the outcome of a call that was started early, in the scope `early`."""

    def approvals(self, reviewer: Reviewer | None) -> Approvals:
        """Where a reviewed run keeps what was approved. `reviewer` is None for `review=True`."""
        if reviewer is None:
            raise TypeError("review=True makes a durable run wait for its review: pass store=, or a function to ask")
        return Approvals(reviewer)

    async def take_kept(self, kept: Callable[[Any], Awaitable[Any]], call: Any) -> Any:
        """The plan takes the outcome of a `Call` that a review's look-ahead has made."""
        return await kept(call)

    async def within(self, scope: Scope, step: Policy, seconds: float, unit: Unit) -> Any:
        """The value of the unit. Raises `Late` if it had to be cancelled."""
        now = asyncio.get_running_loop().time
        deadline = now() + seconds
        work = scope.enter(unit)
        try:
            awaited = work.send(None)
        except StopIteration as done:
            return done.value
        review = scope.run.review
        return await limited(work, awaited, deadline - now(), review.stopwatch if review else None)


_REAL_CLOCK = Clock()
