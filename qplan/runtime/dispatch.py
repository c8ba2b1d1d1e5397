"""The one way out of a plan: arguments, permissions, the count of calls, and then the run's layers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import CoroutineType
from typing import Any

from ..errors import LimitExceeded, PlanWaiting
from ..modules.arguments import call_targets, fit, fit_all, select
from ..modules.description import Operation
from ..program import Site
from ..values.kinds import Future
from ..values.paths import MISSING
from .context import ExecutionContext
from .failures import of_call
from .futures import spawn
from .invoke import invoke
from .scope import Scope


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

    @property
    def line(self) -> int:
        return self.site.place.line

    @property
    def step(self) -> str | None:
        return self.site.place.step

    def with_arguments(self, arguments: dict[str, Any]) -> Call:
        """The call with other arguments, which are checked as the plan's own were."""
        return replace(self, arguments=_guard(self.scope, self.operation, fit_all(self.operation, arguments)))


Proceed = Callable[[Call], Awaitable[Any]]
#: `async def layer(call, proceed)` gives the call's value, as a rule by `await proceed(call)`.
Layer = Callable[[Call, Proceed], Awaitable[Any]]


async def dispatch(scope: Scope, site: Site, arguments: dict[str, Any]) -> Any:
    run, operation = scope.run, site.operation
    try:
        if operation is None:
            operation = select(site.module, arguments.pop(site.module.op_key or ""))
            arguments = fit_all(operation, arguments)
        elif site.checks:
            for name, as_they_are, parameter in site.checks:
                if type(arguments[name]) not in as_they_are:
                    arguments[name] = fit(arguments[name], parameter, operation.borrows)
                    if arguments[name] is MISSING:
                        del arguments[name]
        if site.guarded:
            _guard(scope, operation, arguments)
        run.calls_left -= 1
        if run.calls_left < 0:
            raise LimitExceeded("calls", f"the plan made more than {run.limits.calls:,} calls")
        if run.layers is None:
            result = invoke(scope, site, operation, arguments, scope.ctx)
            return await result if type(result) is CoroutineType else result
        call_id = scope.next_id(site.key)
        return await run.layers(Call(call_id, operation, arguments, ExecutionContext(scope, call_id), site, scope))
    except (PlanWaiting, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        failure = of_call(error, site.module.id, site.place)
    raise failure


def start(scope: Scope, site: Site, arguments: dict[str, Any]) -> Future:
    """`async module …`"""
    return spawn(scope, dispatch(scope.fork(scope.next_id(site.key) + "/"), site, arguments))


def _guard(scope: Scope, operation: Operation, arguments: dict[str, Any]) -> dict[str, Any]:
    if operation.validate:
        operation.validate(arguments)
    for access, target in call_targets(operation, arguments):
        scope.run.permissions.check(access, target)
    return arguments


def stacked(layers: Sequence[Layer]) -> Proceed:
    """The layers as one, the first outermost."""
    proceed: Proceed = _innermost
    for layer in reversed(layers):
        proceed = partial(_through, layer, proceed)
    return proceed


def _through(layer: Layer, proceed: Proceed, call: Call) -> Awaitable[Any]:
    return layer(call, proceed)


async def _innermost(call: Call) -> Any:
    try:
        result = invoke(call.scope, call.site, call.operation, call.arguments, call.ctx)
        return await result if type(result) is CoroutineType else result
    except (PlanWaiting, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        failure = of_call(error, call.operation.module, call.site.place)
    raise failure
