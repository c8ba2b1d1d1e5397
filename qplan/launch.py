"""A run that is ready to begin, and what a store has to offer in order to take it over."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from .compile.program import Program
from .environment import Environment
from .modules.registry import ModuleRegistry
from .prepared import Prepared
from .runtime.context import ExecutionContext
from .runtime.execution import ended_by, run_program
from .runtime.settings import PlanInfo, Settings, settings_of
from .runtime.state import Clock, RunState

if TYPE_CHECKING:
    from .runtime.control import Run
    from .runtime.trace import Tracer


@dataclass(slots=True, kw_only=True)
class Launch:
    """A plan that has been checked for the params and permissions of one run."""

    source: str
    inject_quoted: bool
    registry: ModuleRegistry
    prepared: Prepared
    #: None if the plan's errors are for the store to judge, since a stored run may be past them.
    program: Program | None
    #: The options as the host gave them, and as the runtime reads them.
    options: Mapping[str, Any]
    settings: Settings
    tracer: Tracer | None
    #: The controls that `Plan.start` has given to the host.
    control: Run | None
    #: The time that checking took, which counts towards the timeout.
    seconds: float

    @property
    def origins(self) -> dict[str, Any] | None:
        """The sources that the plan starts with, for a store to keep."""
        return self.prepared.origins.to_json() if self.prepared.origins else None

    def new_run(self, clock: Clock | None = None, **changes: Any) -> RunState:
        """The state for one pass through the plan. `changes` are to its settings."""
        checked = self.prepared.checked
        plan = PlanInfo(checked.meta.title, len(self.source), checked.variables, self.prepared.step_ids)
        run = RunState(replace(self.settings, **changes) if changes else self.settings, plan, self.tracer, clock)
        run.meter.deduct(self.seconds)
        if run.settings.review:
            from .reviewing import attach_review

            attach_review(run, self.prepared)
        if self.control:
            self.control.attach(run)
        return run

    async def execute(self, run: RunState) -> ExecutionContext:
        assert self.program
        return await run_program(run, self.program)


@runtime_checkable
class Store(Protocol):
    """A back end for durable runs, which is passed as `store=`."""

    async def drive(self, launch: Launch) -> ExecutionContext:
        """Take the run as far as it can go, and end as `run_qplan` does.

        A store that runs the plan in this process makes a `new_run` with layers and a clock of its own, to `execute`.
        """

    async def judges_errors(self, run_id: str | None) -> bool:
        """Whether `drive` is to get this run though its plan has errors. It then raises those that still matter."""


def never_begun(error: BaseException, options: Mapping[str, Any], environment: Environment) -> BaseException:
    """The error of a run that ended before its first statement, with an empty `ctx`."""
    limits = options.get("limits") or environment.limits
    permissions = options.get("permissions") or environment.permissions
    return ended_by(RunState(settings_of(options, {}, limits, permissions)), error)
