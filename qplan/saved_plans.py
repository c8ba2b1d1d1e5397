"""A plan as a module of other plans. Each call is a run of its own, inside the caller's permissions and limits."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from .changes import Change
from .check.effects import touched_by
from .check.facts import Checked
from .errors import LimitExceeded, PermissionDenied, PlanFailed, PlanInvalid, PlanWaiting
from .flows.records import Origins, Source, Sources, in_order
from .modules.description import Module, Operation, Parameter
from .modules.forms import require_id
from .modules.schemas import TRUSTED
from .modules.traits import Traits
from .params import PartlyPlain
from .values.json_numbers import dumps_stored
from .values.shapes import ANY

if TYPE_CHECKING:  # Checking a plan loads no part of the runtime.
    from .flows.analysis import PlanFlows
    from .runtime.call import Call, Proceed
    from .runtime.callers_review import CallersReview
    from .runtime.context import ExecutionContext

#: `Plan.run`
Runner = Callable[..., Awaitable["ExecutionContext"]]
#: The line of a source that stands for a param.
_PARAM_LINE = 0


def saved_plan_module(
    source: Any, checked: Checked, flows: PlanFlows, runner_with: Callable[[Origins], Runner], default_id: str | None
) -> Module:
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

    @cache
    def with_outside(params: frozenset[str]) -> Runner:
        return runner_with(Origins({param: [Source(param, _PARAM_LINE)] for param in params}))

    # Callers may pass outside data in these, so an `in` that makes one trusted must be strict.
    open_params = frozenset(parameters.keys() - flows.trusted_params)

    has_flows = any(any(flow.arguments.values()) for flow in flows.by_site.values())
    calls_plans = any(each.runs_plan for call in checked.facts.calls.values() for each in call.possible_operations)

    async def call(arguments: dict[str, Any], ctx: ExecutionContext) -> Any:
        from .runtime.callers_review import callers_review

        review = callers_review.get()
        was_seen_whole = operation.is_change and not (has_flows or calls_plans or flows.untrusted)
        if review is None or review.call.ctx is not ctx or was_seen_whole:
            return await _NestedRun(name, ctx).result(with_outside(open_params), arguments, None)
        outside = frozenset(param for param, sources in review.sources.items() if sources)
        return await _NestedRun(name, ctx).result(with_outside(outside), arguments, _InnerReviewer(review))

    returned = checked.facts.returned
    output = returned._replace(sure=False) if returned.kinds and returned is not ANY else ANY
    touched = touched_by(checked)
    operation = Operation(
        name,
        None,
        description,
        parameters,
        None,
        call,
        True,
        output,
        traits=_traits(checked, flows, has_hosts=bool(touched.hosts)),
        touches={"read": touched.reads, "write": touched.writes, "net": touched.hosts},
        runs_plan=True,
    )
    return Module(name, description, "", {None: operation}, None, False, source)


def _parameter(name: str, required: bool, trusted: bool) -> Parameter:
    return Parameter(name, {TRUSTED: True} if trusted else {}, ANY, required, trusted=trusted)


def _traits(checked: Checked, flows: PlanFlows, has_hosts: bool) -> Traits:
    """It is never idempotent: each of its changes may be, yet be given other arguments by what it reads first."""
    operations = [each for call in checked.facts.calls.values() for each in call.possible_operations]
    return Traits(
        read_only=all(each.read_only for each in operations),
        # A call with a URL may need a review, which cannot be asked for ahead of its turn.
        independent=not has_hosts and all(each.traits.independent or each.traits.pure for each in operations),
        harmless=not any(each.is_change for each in operations),
        asks_person=any(each.traits.asks_person for each in operations),
        in_turn=any(each.traits.in_turn for each in operations),
        trusted=not flows.sources,  # Its error could quote anything that it has read.
        waits=True,  # Each call inside it has a timeout of its own.
        borrows=True,  # A run never changes its params.
    )


class _InnerReviewer:
    """Passes on to the caller's reviewer the calls with outside data that it has not seen in the plan's arguments."""

    def __init__(self, review: CallersReview) -> None:
        self._review = review
        self._asked: Counter[str] = Counter()

    async def __call__(self, changes: list[Change]) -> bool:
        review = self._review
        if unseen := [change for change in changes if self._is_unseen(change)]:
            await review.clear(review.call, [*map(self._for_the_caller, unseen)], [*map(self._key, unseen)])
        return True

    def _is_unseen(self, change: Change) -> bool:
        has_approved_params = self._review.call.operation.is_change
        sources = (source for each in change.sources.values() for source in each)
        return any(source.line != _PARAM_LINE or not has_approved_params for source in sources)

    def _for_the_caller(self, change: Change) -> Change:
        """The caller's plan has only the line of its call for all that happens inside."""
        sources = {name: self._callers_sources(each) for name, each in change.sources.items()}
        return change._replace(line=self._review.call.line, sources=sources)

    def _callers_sources(self, sources: Iterable[Source]) -> Sources:
        found: list[Source] = []
        for source in sources:
            if source.line == _PARAM_LINE:
                found += self._review.sources[source.module]
            else:
                found.append(source._replace(line=self._review.call.line))
        return in_order(found)

    def _key(self, change: Change) -> str:
        """Each of several equal changes has a key of its own."""
        text = dumps_stored([change.label, change.line, change.arguments], sort_keys=True)
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        self._asked[digest] += 1
        return f"{digest}.{self._asked[digest]}"


class _NestedRun:
    def __init__(self, name: str, ctx: ExecutionContext) -> None:
        self.name = name
        self.ctx = ctx
        #: Whether any change may have had its effect. The caller must then not start the plan again.
        self.has_acted = False

    async def result(self, run: Runner, arguments: dict[str, Any], review: _InnerReviewer | None) -> Any:
        ctx = self.ctx
        caller = ctx._scope.run
        params = PartlyPlain(arguments)
        if not (caller.has_futures or caller.settings.layers):  # Nothing else can put in what a plan cannot hold.
            params.plain = arguments.keys()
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
                review=review,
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
            failure = PlanFailed(f"{message}: move its `approve` to the top, or make it a function of its caller")
            failure.in_doubt = True
            raise failure from None
        except PlanFailed as error:
            raise self._as_its_own(error) from error.__cause__
        return ended._scope.run.result

    def _as_its_own(self, error: PlanFailed) -> PlanFailed:
        """The error as the module's, so that it gets the line of the call."""
        undone = error.undone
        error.undone = ()  # These are told after the message, and so must not be in it too.
        error.message = str(error) if error.line is None else f"in the plan '{self.name}', {error}"
        error.undone = undone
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
