"""A call as the layers see it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from ..compile.program import Location, Site
from ..errors import PlanFailed
from ..modules.arguments import call_targets, fit_all
from ..modules.description import Operation
from .context import ExecutionContext
from .failures import of_call
from .outcomes import Delivery, Outcome
from .state import Scope


@dataclass(slots=True)
class Call:
    """A call as a layer sees it. Its arguments may be the plan's own values: copy them before any change."""

    #: From the call's place in the plan and how often that place was reached, never from timing.
    id: str
    operation: Operation
    arguments: dict[str, Any]
    ctx: ExecutionContext
    site: Site
    scope: Scope
    delivery: Delivery
    #: If a retry is making an idempotent change again: the id of the call that made it first.
    first_id: str | None = None

    @property
    def line(self) -> int:
        return self.site.place.line

    @property
    def step(self) -> str | None:
        return self.place.step

    @property
    def place(self) -> Location:
        """Inside a function, its steps include those around the function's call."""
        return self.scope.with_callers(self.site.place)

    def with_arguments(self, arguments: dict[str, Any]) -> Call:
        """The call with other arguments, which are checked as the plan's own were."""
        return replace(self, arguments=guard(self.scope, self.operation, fit_all(self.operation, arguments)))


Proceed = Callable[[Call], Awaitable[Any]]
#: `async def layer(call, proceed)` gives the call's value, as a rule by `await proceed(call)`.
Layer = Callable[[Call, Proceed], Awaitable[Any]]


def guard(scope: Scope, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments, if they keep the rules that span several of them, and the run may reach their paths and URLs."""
    if operation.validate:
        operation.validate(arguments)
    for access, target in call_targets(operation, arguments):
        scope.run.settings.permissions.check(access, target)
    return arguments


def failure_of(call: Call, error: BaseException) -> PlanFailed:
    """What a call, with the layers around it, raised."""
    failure = of_call(error, call.operation.module, call.site.place)
    failure.in_doubt = call.delivery.outcome(failure) is Outcome.IN_DOUBT
    return failure
