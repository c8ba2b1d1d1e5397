"""From a task in words to a checked plan: ask, check, repair, and plan again after a failed run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Unpack

from ..awaiting import settled
from ..environment import Environment
from ..errors import Diagnostic, PermissionDenied, PlanFailed, PlanInvalid, QPlanError
from ..modules.registry import ModuleRegistry
from ..options import EnvironmentOptions, RunOptions, check_options, environment_of
from ..plan import Plan, check_plan
from ..policy.limits import Limits
from ..policy.permissions import Permissions
from ..runtime.context import ExecutionContext
from ..syntax import nodes
from ..syntax.parser import parse
from ..values import plain_copy, visible
from .chat import ChatRequest, Message, Provider, ProviderError, Usage, ask
from .decoding import decoding_grammar
from .ebnf import Syntax
from .feedback import AGAIN, findings, repair_request, replan_request, variables_text
from .ledger import Ledger
from .prompt import BUDGET, instructions, module_entries, module_listing
from .replies import plan_in


class RepairsExhausted(PlanInvalid):
    """The model's last plan, `source`, still has errors. It has not run."""

    def __init__(self, diagnostics: Sequence[Diagnostic], source: str = "", repairs: int = 0) -> None:
        super().__init__(diagnostics)
        self.source = source
        self.repairs = repairs

    def __str__(self) -> str:
        start = f"the model's plan has errors after {self.repairs} repair{'s' * (self.repairs != 1)}, and has not run"
        return f"{start}:\n\n{visible(self.source)}\n{findings(self.source, self.diagnostics)}"


class NotApproved(PermissionDenied):
    """`plan` makes changes and was not approved. It has not run."""

    plan: Plan

    @classmethod
    def of(cls, plan: Plan, hint: str = "") -> NotApproved:
        message = f"the plan was not approved to call {', '.join(plan.effects.changes)}, and has not run"
        error = cls(f"{message}: {hint}" if hint else message)
        error.plan = plan
        return error


class Planner:
    """Has a model write plans. The model sees the modules and the task, and never a result.

    `grammar` sends a decoding grammar with each request: "gbnf" for llama.cpp, "lark" for vLLM. `show_values` lets a
    model see the values of params and, when it replans, of variables. `usage` adds up the tokens of every request.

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
        if type(max_repairs) is not int or max_repairs < 0:
            raise QPlanError(f"max_repairs must be 0 or more, not {max_repairs!r}")
        self.provider = provider
        self.environment = environment_of(given)
        self.registry = self.environment.registry
        self.max_repairs = max_repairs
        self.language = language
        self.grammar = grammar
        self.show_values = show_values
        self.budget = budget
        self.usage = Usage()

    async def plan(
        self, task: str, *, params: Mapping[str, Any] | None = None, history: Sequence[Message] = ()
    ) -> Plan:
        """A checked plan; nothing has run. It may read `params`, which its run must then be given.

        Raises `RepairsExhausted` if the last plan has errors, and `ProviderError` if there was none.
        """
        return await self._write_plan(task, params or {}, history, [])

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
        request = replan_request(plan.source, error, ledger.changes(), self.show_values)
        return await self._write_plan(task, params or {}, history, [as_message(plan.source), Message("user", request)])

    async def run(
        self,
        task: str,
        *,
        approve: Callable[[Plan], bool | Awaitable[bool]] | None = None,
        on_plan: Callable[[Plan, PlanFailed | None], Any] | None = None,
        runner: Callable[..., Awaitable[ExecutionContext]] = Plan.run,
        max_replans: int = 1,
        history: Sequence[Message] = (),
        **options: Unpack[RunOptions],
    ) -> ExecutionContext:
        """Plan, run, and plan again if the run fails. `options` are for `runner`, which is `Plan.run`.

        `on_plan` hears of each plan, and of the error that it is an answer to. A plan that makes changes runs only if
        `approve` says so; otherwise this raises `NotApproved`.
        """
        check_options(options, RunOptions)
        ledger = Ledger()
        params = options.get("params")
        layers = options.get("layers") or ()
        failure: PlanFailed | None = None
        plan = await self.plan(task, params=params, history=history)
        while True:
            if on_plan:
                await settled(on_plan(plan, failure))
            if plan.effects.changes and not (approve and await settled(approve(plan)) is True):
                raise NotApproved.of(plan, "" if approve else "pass approve=") from failure
            try:
                recorded = [ledger.layer(plan)] if max_replans > 0 or failure else []
                options["layers"] = [*recorded, *layers]
                return await runner(plan, **options)
            except PlanFailed as error:
                if max_replans <= 0 or _is_final(plan, error):
                    raise
                failure = error
                max_replans -= 1
            try:
                plan = await self.replan(task, plan, failure, ledger, params=params, history=history)
            except (ProviderError, RepairsExhausted) as error:
                failure.message += f"\nPlanning again did not help: {error}"
                raise failure from failure.__cause__

    async def _write_plan(
        self, task: str, params: Mapping[str, Any], history: Sequence[Message], attempt: Sequence[Message]
    ) -> Plan:
        if not task.strip():
            raise QPlanError("the task is empty: say what the plan should do")
        listing = module_listing(self.registry, task=task, budget=self.budget)
        if params:
            task += f"\n\nThese variables are already set:\n{variables_text(plain_copy(params), self.show_values)}"
        system = Message("system", instructions(listing, self.language))
        messages = [system, *history, Message("user", f"# Task\n{task}"), *attempt]
        grammar = (self.grammar, decoding_grammar(self.registry, self.grammar)) if self.grammar else None
        repairs = 0
        while True:
            reply = await ask(self.provider, ChatRequest(messages), grammar)
            self.usage = self.usage.plus(reply.usage)
            text = reply.finished_text()
            is_last = repairs == self.max_repairs
            try:
                source = plan_in(text, self.registry)
            except ProviderError as error:
                if is_last:
                    raise
                answer = Message("assistant", text.strip() or "(nothing)")
                request = f"Not usable: {error}\n{AGAIN}"
            else:
                checked = await self._checked(source, params)
                if isinstance(checked, Plan):
                    return checked
                if is_last:
                    raise RepairsExhausted(checked, source, repairs)
                answer = as_message(source)
                request = repair_request(source, checked) + self._unlisted(source, listing)
            messages = [*messages, answer, Message("user", request)]
            repairs += 1

    async def _checked(self, source: str, params: Mapping[str, Any]) -> Plan | list[Diagnostic]:
        try:
            plan = await check_plan(source, environment=self.environment, params=params)
        except PlanInvalid as invalid:
            return invalid.diagnostics
        missing = [name for name in plan.meta.params if name not in params]
        hint = "remove it from @params"
        return [Diagnostic("error", "param", f"no param '{name}' is given", 1, 1, hint) for name in missing] or plan

    def _unlisted(self, source: str, listing: str) -> str:
        """The entries of the modules that a plan uses, but that the prompt had room to name only."""
        words = set(source.split())
        entries = [entry for name, entry in module_entries(self.registry).items() if name in words]
        return "".join(f"\n\n{entry}" for entry in entries if entry not in listing)


def _is_final(plan: Plan, error: PlanFailed) -> bool:
    """A limit, a denial, a person's no and the plan's own `fail` are not things to plan a way around."""
    tree = parse(plan.source, plan.limits)
    fails = {tree.source.line(node.start) for node in nodes.walk(tree.body) if type(node) is nodes.Fail}
    module = plan.registry.describe(error.module or "")
    is_refusal = module is not None and any(each.traits.asks_person for each in module.operations.values())
    return not error.recoverable or is_refusal or (error.module is None and error.line in fails)


def as_message(source: str) -> Message:
    """A plan as the model's own turn of a conversation."""
    return Message("assistant", f"```qplan\n{source}```")
