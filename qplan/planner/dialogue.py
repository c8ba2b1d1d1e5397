"""One task's exchange with a model: what it has been told, what its looks have set, and its next checked plan."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..environment import Environment
from ..errors import Diagnostic, PlanFailed, PlanInvalid, QPlanError
from ..params import PartlyPlain
from ..plan import Plan, check_plan
from ..runtime.context import ExactContext, ExecutionContext
from ..runtime.preparation import Preparation
from ..syntax.tokens import identifier
from ..values import plain_copy
from .chat import Message, ProviderError
from .conversation import Shown
from .errors import RepairsExhausted
from .feedback import AGAIN, look_report, repair_request, replan_request
from .instructions import as_message, is_look, looks_text, no_plan_in, reply_rules, with_look_mark
from .listing import listing_of
from .prompt import instructions, module_listing, shown_modules
from .replies import plan_in, without_reasoning
from .saving import declaring, standalone, undeclared
from .summaries import variables_text
from .variables import KEEP, Variable, Variables, check_with, names_in

if TYPE_CHECKING:
    from .output_type import OutputType


class Terms(NamedTuple):
    """What a planner asks of its model, and lets it see."""

    max_repairs: int
    max_looks: int
    show_values: bool
    language: str | None
    budget: int
    output_type: OutputType | None = None
    #: Whether the plans will run with no reviewer, so that one with an untrusted flow is refused.
    is_unreviewed: bool = False


class _Look(NamedTuple):
    plan: Plan
    has_failed: bool
    #: The variables of earlier looks that it was given, and those that it set.
    used: set[Variable]
    made: set[Variable]


class Dialogue:
    """`reply_to` gives the model's answer to some messages."""

    def __init__(
        self,
        reply_to: Callable[[Sequence[Message]], Awaitable[str]],
        environment: Environment,
        terms: Terms,
        task: str,
        params: Mapping[str, Any],
        history: Sequence[Message],
    ) -> None:
        if not task.strip():
            raise QPlanError("the task is empty: say what the plan should do")
        self._reply_to = reply_to
        self._environment = environment
        self._terms = terms
        self._params = {identifier(name): value for name, value in params.items()}
        self._variables = Variables(KEEP)
        self._variables.show(each for turn in history if isinstance(turn, Shown) for each in turn.sources)
        self._looks: list[_Look] = []
        self.looks_left = terms.max_looks
        self._listing = module_listing(environment.registry, task=task, budget=terms.budget)
        rules = reply_rules(terms.max_looks, terms.show_values)
        parts = [f"# Task\n{task}"]
        if params:
            listed = variables_text(plain_copy(params), terms.show_values, with_formats=False)
            parts.append(f"These variables are already set:\n{listed}")
        if terms.output_type:
            parts.append(terms.output_type.instruction)
        system = Message("system", f"{instructions(self._listing, terms.language)}\n\n{rules}")
        self._messages = [system, *history, Message("user", "\n\n".join(parts))]

    async def next_plan(self) -> Plan:
        """A checked look or plan. Raises `NeedsInput`, `CannotPlan`, `RepairsExhausted` or `ProviderError`."""
        registry = self._environment.registry
        messages = self._messages
        repairs = 0
        while True:
            reply = without_reasoning(await self._reply_to(messages), registry)
            is_last = repairs == self._terms.max_repairs
            try:
                source = plan_in(reply, registry)
            except ProviderError as error:
                if said := no_plan_in(reply, None):
                    raise said from None
                if is_last:
                    raise
                answer = Message("assistant", reply or "(nothing)")
                request = f"Not usable: {error}\n{AGAIN}"
            else:
                if said := no_plan_in(reply, source):
                    raise said
                source = with_look_mark(source, reply)
                try:
                    return await self._checked(source)
                except PlanInvalid as invalid:
                    if is_last:
                        raise RepairsExhausted(invalid.diagnostics, source, repairs) from None
                    answer = as_message(source)
                    request = repair_request(source, invalid.diagnostics) + self._unlisted(source)
            messages = [*messages, answer, Message("user", request)]
            repairs += 1

    def params_for(self, plan: Plan) -> dict[str, Any]:
        """The params of a plan's run: the host's, and the kept variables that it names."""
        kept = {name: variable.value for name, variable in self._kept_for(plan.source).items()}
        params = PartlyPlain(kept | self._params)
        params.plain = kept.keys() - self._params.keys()
        return params

    def tell_of_failure(self, plan: Plan, error: PlanFailed, changes: Sequence[str]) -> None:
        """Describe a failed run to the model, with the `changes` that it has made."""
        self._variables.show(plan.flows.sources)  # Even without `show_values`, an error may quote a value.
        self._tell(plan, replan_request(plan.source, error, changes, self._terms.show_values))

    async def tell_of_look(self, look: Plan, ctx: ExecutionContext, printed: str, error: PlanFailed | None) -> None:
        """Keep the variables of a look that has ended, and describe them to the model."""
        given = self._kept_for(look.source)
        values = {name: value for name, value in ctx._held_variables().items() if name not in self._params}
        new = self._variables.update(values, given)
        self._variables.follow(look, values, error is not None)
        if error:
            self._variables.show(look.flows.sources)
        elif self._terms.show_values:
            self._variables.show(look.flows.shown)
            self._variables.show(source for name in new for source in self._variables.sources.get(name, ()))
        self._looks.append(_Look(look, error is not None, {*given.values()}, {*new.values()}))
        self.looks_left -= 1
        changed = {name: variable.value for name, variable in new.items()}
        about = (look.source, changed, ExactContext.of(ctx).result, printed, error, self._terms.show_values)
        report = await Preparation("", None).do(look_report, *about)
        self._tell(look, f"{report}\n\nYou have {looks_text(self.looks_left)} left. {AGAIN}")

    def standalone_source(self, plan: Plan) -> str:
        kept = self._kept_for(plan.source)
        needed = {*kept.values()}
        looks: list[tuple[Plan, bool]] = []
        for look in reversed(self._looks):
            if look.made & needed:
                needed |= look.used
                looks.insert(0, (look.plan, look.has_failed))
        return standalone(plan, looks, kept)

    def _tell(self, plan: Plan, text: str) -> None:
        self._messages = [*self._messages, as_message(plan.source), Message("user", text)]

    def _kept_for(self, source: str) -> dict[str, Variable]:
        return self._variables.among(names_in(source))

    async def _checked(self, source: str) -> Plan:
        """The plan, with the params that it reads declared. Raises `PlanInvalid`."""
        kept = self._kept_for(source)
        names = dict.fromkeys([*kept, *self._params])
        check = partial(check_plan, environment=self._environment, params=names, origins=self._variables.origins(kept))
        plan = await check(source)
        found = await Preparation(source, None).do(self._findings, plan, kept)
        if any(each.severity == "error" for each in found):
            raise PlanInvalid(found)
        declared = declaring(source, undeclared(plan, self._params))
        return plan if declared == source else await check(declared)

    def _findings(self, plan: Plan, kept: Mapping[str, Variable]) -> list[Diagnostic]:
        checked = check_with(plan, kept)
        error = checked.tree.source.diagnostic
        found = [*checked.diagnostics, *(plan.untrusted if self._terms.is_unreviewed else ())]
        for name in plan.meta.params:
            if name not in self._params:
                found.append(error(None, "param", f"no param '{name}' is given", "remove it from @params"))
        if not is_look(plan):
            found += self._terms.output_type.diagnostics(checked) if self._terms.output_type else ()
        elif not self.looks_left:
            found.append(error(None, "look", "there is no look left", "remove @look, and do the task"))
        elif plan.effects.changes:
            message = f"a look may only read, but this one calls {', '.join(plan.effects.changes)}"
            found.append(error(None, "look", message, "leave the changes to your next plan"))
        return found

    def _unlisted(self, source: str) -> str:
        """The entries of the modules that a plan uses, but that the prompt had room to name only."""
        named = shown_modules(self._environment.registry)
        used = [named[word] for word in dict.fromkeys(source.split()) if word in named]
        unlisted = listing_of([module for module in used if f"## {module.id}\n" not in self._listing])
        return f"\n\n{unlisted}" if unlisted else ""
