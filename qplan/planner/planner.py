"""From a task in words to a finished run: look, plan, check, repair, and plan again after a failure."""

from __future__ import annotations

import io
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack
from weakref import WeakKeyDictionary

from ..awaiting import settled
from ..environment import Environment
from ..errors import PermissionDenied, PlanFailed, QPlanError
from ..modules.registry import ModuleRegistry
from ..options import EnvironmentOptions, RunOptions, check_options, environment_of
from ..plan import Plan
from ..policy.limits import Limits
from ..policy.permissions import Permissions
from ..runtime.context import ExactContext, ExecutionContext
from ..syntax import nodes
from .chat import ChatRequest, Grammar, Message, Provider, ProviderError, Usage, ask
from .decoding import decoding_grammar
from .dialogue import Dialogue, Terms
from .ebnf import Syntax
from .errors import (
    CannotPlan as CannotPlan,
    NeedsInput as NeedsInput,
    NoPlan,
    NotApproved as NotApproved,
    RepairsExhausted as RepairsExhausted,
)
from .instructions import is_look
from .ledger import Ledger
from .prompt import BUDGET

Runner = Callable[..., Awaitable[ExecutionContext]]


class Planner:
    """Has a model write plans. The model sees the modules, the task, and the shapes of what it looks at.

    `show_values` lets it see values too. `grammar` sends a decoding grammar with each request: "gbnf" for llama.cpp,
    "lark" for vLLM. `ai` gets the provider, unless it has another, and `usage` adds up the tokens of all its requests.

    >>> import asyncio
    >>> class Scripted:
    ...     async def complete(self, request):
    ...         return {"content": "return 6 * 7"}
    >>> asyncio.run(Planner(Scripted()).run("What is six times seven?")).result
    42
    """

    def __init__(
        self,
        provider: Provider,
        registry: ModuleRegistry | None = None,
        *,
        max_repairs: int = 3,
        max_looks: int = 2,
        language: str | None = None,
        grammar: Syntax | None = None,
        show_values: bool = False,
        budget: int = BUDGET,
        limits: Limits | None = None,
        permissions: Permissions | None = None,
        environment: Environment | None = None,
    ) -> None:
        given = EnvironmentOptions(environment=environment, registry=registry, limits=limits, permissions=permissions)
        check_options(given, EnvironmentOptions)
        if grammar and grammar not in getattr(provider, "grammars", ()):
            raise QPlanError(f"this provider takes no {grammar!r} grammar: OpenAIChat takes 'gbnf' and 'lark'")
        self.provider = provider
        self.environment = environment_of(given)
        self.registry = self.environment.registry
        self.max_repairs = _count("max_repairs", max_repairs)
        self.max_looks = _count("max_looks", max_looks)
        self.language = language
        self.grammar = grammar
        self.show_values = show_values
        self.budget = budget
        self.usage = Usage()
        self._standalone: WeakKeyDictionary[Plan, str] = WeakKeyDictionary()

    async def plan(
        self,
        task: str,
        *,
        params: Mapping[str, Any] | None = None,
        history: Sequence[Message] = (),
        output_type: Any = None,
    ) -> Plan:
        """A checked plan. Nothing has run, not even a look. It may read `params`, which its run must then be given.

        Raises `NeedsInput` or `CannotPlan` if the model says so, `RepairsExhausted` if its last plan has errors, and
        `ProviderError` if there was none.
        """
        return await self._dialogue(task, params, history, self._terms(0, output_type)).next_plan()

    async def replan(
        self,
        task: str,
        plan: Plan,
        error: PlanFailed,
        ledger: Ledger,
        *,
        params: Mapping[str, Any] | None = None,
        history: Sequence[Message] = (),
    ) -> Plan:
        """A new plan for a task whose run failed. Run both with `ledger`, so that no change is made twice."""
        dialogue = self._dialogue(task, params, history, self._terms(0, None))
        dialogue.tell_of_failure(plan, error, ledger.changes())
        return await dialogue.next_plan()

    async def run(
        self,
        task: str,
        *,
        approve: Callable[[Plan], bool | Awaitable[bool]] | None = None,
        on_plan: Callable[[Plan, PlanFailed | None], Any] | None = None,
        runner: Runner = Plan.run,
        max_replans: int = 1,
        max_looks: int | None = None,
        output_type: Any = None,
        history: Sequence[Message] = (),
        **options: Unpack[RunOptions],
    ) -> ExecutionContext:
        """Look, plan, run, and plan again if the run fails. `options` are for `runner`, which is `Plan.run`.

        `on_plan` hears of each look and plan, and of the error that it is an answer to. A plan that makes changes runs
        only with a `review`, or if `approve` says so; otherwise this raises `NotApproved`. `ctx.output` is the result
        as an `output_type`.
        """
        check_options(options, RunOptions)
        terms = self._terms(self.max_looks if max_looks is None else _count("max_looks", max_looks), output_type)
        terms = terms._replace(is_unreviewed=not options.get("review"))
        dialogue = self._dialogue(task, options.get("params"), history, terms, options)
        ledger = Ledger()
        failure: PlanFailed | None = None
        replans = 0
        while True:
            plan = await _next_plan(dialogue, failure, ledger)
            if not is_look(plan):
                self._standalone[plan] = dialogue.standalone_source(plan)
            if on_plan:
                await settled(on_plan(plan, failure))
            own = options.copy()
            own["params"] = dialogue.params_for(plan)
            if is_look(plan):
                await _look(plan, dialogue, runner, own)
                continue
            is_left_to_review = approve is None and options.get("review")
            if (
                plan.effects.changes
                and not is_left_to_review
                and not (approve and await settled(approve(plan)) is True)
            ):
                raise NotApproved.of(plan, "" if approve else "pass review= or approve=") from failure
            if max_replans > 0:
                own["layers"] = [ledger.layer(plan), *(own.get("layers") or ())]
            if replans and own.get("store") and own.get("run_id"):
                own["run_id"] = f"{own['run_id']}-{replans + 1}"  # A store keeps one plan under an id.
            try:
                return _with_output(await runner(plan, **own), terms)
            except PlanFailed as error:
                if replans >= max_replans or _is_refusal(plan, error) or _is_own_fail(plan, error):
                    raise
                failure = error
            replans += 1
            if ledger.changes():
                dialogue.looks_left = 0  # It would see what has been changed, and might change that once more.
            dialogue.tell_of_failure(plan, failure, ledger.changes())

    def standalone_source(self, plan: Plan) -> str:
        """The text to save of one of this planner's plans: its source, behind the looks whose variables it reads."""
        return self._standalone.get(plan, plan.source)

    def _terms(self, max_looks: int, output_type: Any) -> Terms:
        terms = Terms(self.max_repairs, max_looks, self.show_values, self.language, self.budget)
        if output_type is None:
            return terms
        from .output_type import OutputType

        return terms._replace(output_type=OutputType(output_type))

    def _dialogue(
        self,
        task: str,
        params: Mapping[str, Any] | None,
        history: Sequence[Message],
        terms: Terms,
        options: RunOptions | None = None,
    ) -> Dialogue:
        """Its plans are checked against the limits and permissions that they will run with."""
        options = options or {}
        registry = self._registry_with_model()
        grammar = (self.grammar, decoding_grammar(registry, self.grammar)) if self.grammar else None
        environment = replace(
            self.environment,
            registry=registry,
            limits=options.get("limits") or self.environment.limits,
            permissions=options.get("permissions") or self.environment.permissions,
        )
        return Dialogue(partial(self._reply_to, grammar), environment, terms, task, params or {}, history)

    def _registry_with_model(self) -> ModuleRegistry:
        """A copy in which `ai` asks this planner's model. The host's own registry stays as it is."""
        from ..stdlib_modules.ai import Ai

        ai = self.registry.get(Ai.id)
        if type(ai) is not Ai or not (ai.provider is None or ai.provider is self.provider):
            return self.registry
        copied = ModuleRegistry(self.registry.descriptions(), stdlib=False)
        return copied.register(Ai(self.provider, on_usage=self._count_usage), replace=True)

    async def _reply_to(self, grammar: Grammar | None, messages: Sequence[Message]) -> str:
        reply = await ask(self.provider, ChatRequest(messages), grammar)
        self._count_usage(reply.usage)
        return reply.finished_text()

    def _count_usage(self, usage: Usage) -> None:
        self.usage = self.usage.plus(usage)


def _count(name: str, value: int) -> int:
    if type(value) is not int or value < 0:
        raise QPlanError(f"{name} must be 0 or more, not {value!r}")
    return value


async def _next_plan(dialogue: Dialogue, failure: PlanFailed | None, ledger: Ledger) -> Plan:
    """If no plan follows a failed one, the failure is what the caller must hear of."""
    try:
        return await dialogue.next_plan()
    except (ProviderError, RepairsExhausted, NoPlan) as error:
        # A caller answers a question by starting the task again, which is safe only if nothing has been changed.
        if failure is None or (isinstance(error, NoPlan) and not ledger.changes()):
            raise
        failure.message += f"\nPlanning again did not help: {error}"
        raise failure from failure.__cause__


async def _look(plan: Plan, dialogue: Dialogue, runner: Runner, options: RunOptions) -> None:
    """A look changes nothing, so it is not stored. What it prints is for the model alone."""
    printed = options["output"] = io.StringIO()
    options.pop("store", None)
    options.pop("run_id", None)
    if options.get("review") is True:
        options["review"] = _cannot_wait
    try:
        ctx = await runner(plan, **options)
    except PlanFailed as error:
        if error.ctx is None or _is_refusal(plan, error):
            raise
        await dialogue.tell_of_look(plan, error.ctx, printed.getvalue(), error)
    else:
        await dialogue.tell_of_look(plan, ctx, printed.getvalue(), None)


def _cannot_wait(_: object) -> bool:
    raise PermissionDenied("this look could send outside data to another host, and a look cannot wait for a review")


def _with_output(ctx: ExecutionContext, terms: Terms) -> ExecutionContext:
    if terms.output_type:
        try:
            ctx.output = terms.output_type.read(ExactContext.of(ctx).result)
        except PlanFailed as error:
            error.ctx = ctx
            raise
    return ctx


def _is_refusal(plan: Plan, error: PlanFailed) -> bool:
    """A limit, a denial and a person's no are not things to plan a way around."""
    module = plan.registry.describe(error.module or "")
    asks_person = module is not None and any(each.traits.asks_person for each in module.operations.values())
    return asks_person or not error.recoverable


def _is_own_fail(plan: Plan, error: PlanFailed) -> bool:
    tree = plan._prepared.checked.tree
    lines = {tree.source.line(node.start) for node in tree.walk() if type(node) is nodes.Fail}
    return error.module is None and error.line in lines
