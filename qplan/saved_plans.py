"""A plan as a module of other plans. Each call is a run of its own, inside the caller's permissions and limits."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .check.facts import Checked
from .errors import LimitExceeded, PermissionDenied, PlanFailed, PlanInvalid, PlanWaiting
from .modules.description import Module, Operation, Parameter
from .modules.forms import require_id
from .modules.schemas import TRUSTED
from .modules.traits import Traits
from .values.shapes import ANY

if TYPE_CHECKING:  # Checking a plan loads no part of the runtime.
    from .flows.analysis import PlanFlows
    from .runtime.call import Call, Proceed
    from .runtime.context import ExecutionContext

#: `Plan.run`
Runner = Callable[..., Awaitable["ExecutionContext"]]


def saved_plan_module(source: Any, checked: Checked, flows: PlanFlows, run: Runner, default_id: str | None) -> Module:
    meta = checked.meta
    name = meta.id or default_id
    if name is None:
        raise ValueError('a plan needs an id to be a module: start it with a line such as @id "refund"')
    require_id(name, source)
    description = meta.title or meta.summary or ""
    parameters = {
        param: _parameter(param, param in meta.params, param in flows.trusted_params)
        for param in (*meta.params, *meta.optional_params)
    }

    async def call(arguments: dict[str, Any], ctx: ExecutionContext) -> Any:
        return await _NestedRun(name, ctx).result(run, arguments)

    returned = checked.facts.returned
    output = returned._replace(sure=False) if returned.kinds and returned is not ANY else ANY
    operation = Operation(name, None, description, parameters, None, call, True, output, traits=_traits(checked, flows))
    return Module(name, description, "", {None: operation}, None, False, source)


def _parameter(name: str, required: bool, trusted: bool) -> Parameter:
    return Parameter(name, {TRUSTED: True} if trusted else {}, ANY, required, trusted=trusted)


def _traits(checked: Checked, flows: PlanFlows) -> Traits:
    """It is never idempotent: each of its changes may be, yet be given other arguments by what it reads first."""
    operations = [each for call in checked.facts.calls.values() for each in call.possible_operations]
    return Traits(
        read_only=all(each.read_only for each in operations),
        independent=all(each.traits.independent or each.traits.pure for each in operations),
        harmless=not any(each.is_change for each in operations),
        asks_person=any(each.traits.asks_person for each in operations),
        in_turn=any(each.traits.in_turn for each in operations),
        trusted=not flows.sources,  # Its error could quote anything that it has read.
        waits=True,  # Each call inside it has a timeout of its own.
        borrows=True,  # A run never changes its params.
    )


class _NestedRun:
    def __init__(self, name: str, ctx: ExecutionContext) -> None:
        self.name = name
        self.ctx = ctx
        #: Whether any change may have had its effect. The caller must then not start the plan again.
        self.has_acted = False

    async def result(self, run: Runner, params: dict[str, Any]) -> Any:
        ctx = self.ctx
        try:
            ended = await run(
                params=params,
                permissions=ctx.permissions,
                limits=replace(ctx.limits, timeout=None),  # The caller's own timeout ends this run too.
                env=ctx.env,
                metadata=ctx.metadata,
                run_id=ctx.call_id,
                output=self,
                approver=lambda approval: ctx.approve(approval.message, approval.data),
                layers=[self._watch],
            )
        except PlanInvalid as error:
            is_denied = any(each.code == "permission" for each in error.diagnostics)
            failure = (PermissionDenied if is_denied else PlanFailed)(f"the plan '{self.name}' cannot run: {error}")
            failure.retry = False
            raise failure from None
        except PlanWaiting:
            if not self.has_acted:
                raise
            message = f"the plan '{self.name}' needs a person after it has made a change, and cannot wait halfway"
            failure = PlanFailed(f"{message}: move its `approve` to the top, or into the plan that calls it")
            failure.in_doubt = True
            raise failure from None
        except PlanFailed as error:
            raise self._as_its_own(error) from error.__cause__
        return ended._scope.run.result

    def _as_its_own(self, error: PlanFailed) -> PlanFailed:
        """The error as the module's, so that it gets the line of the call."""
        error.message = str(error) if error.line is None else f"in the plan '{self.name}', {error}"
        error.in_doubt = error.in_doubt or self.has_acted
        error.ctx = None
        error.module = None
        error.rejected = None
        error.calls = ()
        return error.with_traceback(None)

    def write(self, text: str) -> None:
        self.ctx.print(text.removesuffix("\n"))

    async def _watch(self, call: Call, proceed: Proceed) -> Any:
        """Counts each call against the caller's limit."""
        caller = self.ctx._scope.run
        caller.calls_left -= 1
        if caller.calls_left < 0:
            raise LimitExceeded("calls", f"the plan made more than {caller.limits.calls:,} calls")
        try:
            return await proceed(call)
        finally:
            self.has_acted |= call.operation.is_change and call.delivery.may_have_acted
