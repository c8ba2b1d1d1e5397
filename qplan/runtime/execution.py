"""One run of a compiled plan, from its params to its outcome."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from types import CellType, CoroutineType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from ..check import slots
from ..compile.program import Location, Program
from ..errors import PlanAborted, PlanFailed, PlanWaiting
from ..policy.gates import Gate
from ..policy.limits import MAX_CONCURRENCY, Limits
from ..policy.permissions import Permissions
from ..values.budget import current, spend
from ..values.kinds import Future
from ..values.plain import measure, plain_copy
from ..values.text import to_text, visible
from .context import Approval, ExecutionContext
from .dispatch import Layer, stacked
from .failures import FAILURES, Ending, located
from .futures import finish, let_end
from .memory import MemoryWatch
from .meter import Meter
from .namespace import namespace_of
from .policies import Clock
from .resources import Resources
from .scope import Scope
from .threads import Job
from .waiting import Starter, wind_up

if TYPE_CHECKING:
    from .trace import Tracer  # A run with no listener loads neither it nor the events.


class Output(Protocol):
    """Where `print` writes: a text stream."""

    def write(self, text: str, /) -> object: ...


@dataclass(kw_only=True)
class Options:
    """How to run a plan. `docs/embedding.md` describes each."""

    params: Mapping[str, Any]
    limits: Limits
    permissions: Permissions
    env: Mapping[str, Any] | None = None
    metadata: Mapping[str, Any] | None = None
    run_id: str | None = None
    output: Output | None = None
    overlap: bool | None = None
    layers: Sequence[Layer] | None = None
    approver: Callable[[Approval], bool | Awaitable[bool]] | None = None
    clock: Clock | None = None


class About(NamedTuple):
    """What a run needs to know of its plan, besides the code."""

    title: str | None
    source_length: int
    #: The variables in written order, and each step's id by its names.
    variables: Sequence[str]
    step_ids: Mapping[str, str]


class Execution:
    def __init__(self, program: Program, about: About, options: Options, tracer: Tracer | None) -> None:
        self.program, self.about, self.tracer = program, about, tracer
        self.namespace, self.variables, self.step_ids = namespace_of(program), about.variables, about.step_ids
        self.id = options.run_id or os.urandom(6).hex()
        self.limits, self.permissions = options.limits, options.permissions
        self.env, self.metadata = options.env or {}, options.metadata or {}
        self.output, self.overlap, self.approver = options.output, options.overlap, options.approver
        self.clock = options.clock or Clock()
        layers = [tracer.layer, *(options.layers or ())] if tracer else options.layers
        self.layers = stacked(layers) if layers else None
        self.status, self.result = "running", None
        self.is_aborted = self.has_futures = False
        #: The futures that are running or have failed, and other tasks that must not outlive the run.
        self.futures: dict[asyncio.Future[Any], Future] = {}
        self.tasks: dict[asyncio.Future[Any], None] = {}
        self.calls_left, self.gate, self.meter = self.limits.calls, Gate(self.limits.concurrency), self.new_meter()
        #: A `parallel` that asks for more calls has a gate of its own. This one bounds them all together.
        self.all_calls = Gate(max(self.limits.concurrency, MAX_CONCURRENCY))
        #: Goes up when a change starts or ends, which outdates what was read early.
        self.changes = 0
        #: Sync calls that were given up on, and may still be running.
        self.abandoned: list[tuple[Job, Scope, Location]] = []
        self.starter: Starter | None = None
        self.resources = Resources()
        #: For measuring the run: its options, its code that may not have ended, and what it has printed to `output`.
        self.given = options
        self.entered: list[Coroutine[Any, Any, Any]] = []
        self.most_entered = 64
        self.printed = 0
        cells = {slots.variable(name): CellType(value) for name, value in options.params.items()}
        most = self.limits.value_size
        sizes = {"most": CellType(most), "small": CellType(min(most, 1000))}
        self.scope = Scope(self, None, "", cells | sizes | {"fuel": self.meter.fuel, slots.JUMP: CellType(0)})

    def new_meter(self) -> Meter:
        meter = Meter(self.limits, self.about.source_length, MemoryWatch(self.limits.memory, self._held, self.tasks))
        if self.tracer:
            meter.breathe = self.tracer.breathe
        return meter

    def _held(self, most: int) -> int:
        from .holdings import held_by

        return held_by(self, most)

    def forget_ended(self) -> None:
        self.entered = [each for each in self.entered if each.cr_frame]  # type: ignore[attr-defined]
        self.most_entered = 2 * len(self.entered) + 64

    async def run(self) -> ExecutionContext:
        token, ending = current.set(self.meter), None
        if self.tracer:
            self.tracer.started(self)
        try:
            await self._until_the_end()
        except GeneratorExit:
            raise  # The run was dropped, as on a Temporal worker that has stopped, and can await nothing more.
        except BaseException as error:
            ending = self._outcome(error)
        try:
            ending = await self._clean_up(ending)
        finally:
            self.meter.end()
            current.reset(token)
            if self.tracer:
                await self.tracer.ended(self, ending)
        if ending:
            raise ending
        return self.scope.ctx

    async def _clean_up(self, ending: BaseException | None) -> BaseException | None:
        """End the run's tasks and leave its resources, however often it is cancelled. Gives what the run raises."""
        try:
            await wind_up([*self.futures, *self.tasks])
        except asyncio.CancelledError as cancellation:
            ending = self._cancelled(ending, cancellation)
        try:
            # A run that waits for a person has not failed, and its resume will not make its finished calls again.
            error = await self.resources.close(None if isinstance(ending, PlanWaiting) else ending)
        except asyncio.CancelledError as cancellation:
            return self._cancelled(ending, cancellation)
        if error and (ending is None or isinstance(ending, PlanWaiting)):
            failure = PlanFailed(f"a module's resource failed to close: {type(error).__name__}: {error}")
            failure.__cause__ = error
            return self._outcome(failure)
        return ending

    def _cancelled(self, ending: BaseException | None, cancellation: asyncio.CancelledError) -> BaseException:
        """A cancellation goes before any other ending. Of two, the first does, unless only the second has a message."""
        is_first = isinstance(ending, asyncio.CancelledError) and len(ending.args) >= len(cancellation.args)
        return ending if ending and is_first else self._outcome(cancellation)

    async def _until_the_end(self) -> None:
        if self.is_aborted:
            raise asyncio.CancelledError
        try:
            async with asyncio.timeout(self.meter.timeout):
                self.meter.check_time()
                status = "completed"
                try:
                    if self.tracer:
                        await self.tracer.settle()
                    await self.scope.enter(self.program.main)
                except Ending as ending:
                    status, self.result = ending.status, ending.result
                    if type(checking := self.meter.compute(self._check_result)) is CoroutineType:
                        await checking
                if status == "completed":
                    await finish(self.futures)
                if self.tracer:
                    await self.tracer.delivered()
                if self.is_aborted:
                    raise asyncio.CancelledError
                self.status = status
        except PlanWaiting:
            await let_end(self.futures)
            raise
        except TimeoutError as error:
            raise located(error.__cause__ or error, self.meter.out_of_time()) from None

    def _check_result(self) -> None:
        measure(self.result)
        if self.has_futures:
            plain_copy(self.result)  # which refuses one

    def _outcome(self, error: BaseException) -> BaseException:
        """What the run raises."""
        self.status = "waiting" if isinstance(error, PlanWaiting) else "failed"
        if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
            self.status = "aborted"
            error = PlanAborted("the run was aborted") if self.is_aborted else error
        elif isinstance(error, MemoryError):
            error = located(error, self.meter.out_of_memory())
        elif isinstance(error, FAILURES):
            error = located(error).with_traceback(None)
        if isinstance(error, PlanFailed | PlanAborted | PlanWaiting):
            error.ctx = self.scope.ctx
        return error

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
        output, text = self.output or sys.stdout, " ".join(map(_counted_text, items))
        is_terminal = hasattr(output, "isatty") and output.isatty()
        try:
            output.write((visible(text) if is_terminal else text) + "\n")
        except UnicodeEncodeError as error:
            output.write(visible(text).encode(error.encoding, "backslashreplace").decode(error.encoding) + "\n")
        if self.output:
            self.printed += len(text)  # It may be a buffer in memory.
        if self.tracer:
            self.tracer.printed(self, text)
        return items[-1] if items else None


def _counted_text(value: Any) -> str:
    text = to_text(value)
    spend(len(text))
    return text
