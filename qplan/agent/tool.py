"""One conversation's view of a registry, with no framework in it."""

from __future__ import annotations

import copy
import io
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Unpack, cast

from ..errors import Diagnostic, PlanAborted, PlanInvalid, PlanWaiting, QPlanError
from ..flows.records import Origins
from ..modules.description import Operation, Schema
from ..modules.registry import ModuleRegistry
from ..options import RunOptions, check_options
from ..params import PartlyPlain
from ..plan import Plan, check_plan
from ..planner.ledger import Entry, Ledger
from ..planner.signatures import prose
from ..planner.variables import KEEP, Variable, Variables, measure_all, names_in
from ..runtime.preparation import Preparation
from ..syntax.tokens import identifier
from . import state
from .answer import Answer, Change, Status
from .catalogue import Catalogue, catalogue_of
from .checking import HINTED, findings, operations_of
from .hints import Hints, told_schemas

_MOST_CHECKED = 16
_MOST_WAITING = 100
#: The options that the outcome of a check rests on.
_CHECK_OPTIONS = ("limits", "permissions", "store", "run_id")


class ToolLayer(partial[Any]):
    """A layer of the tool's own. These come first in a run's `layers`, and a store may put them outside its journal."""

    @property
    def only_watches(self) -> bool:
        return getattr(self.func, "only_watches", True)

    def answered_changes(self) -> Iterable[str]:
        return getattr(self.func, "answered_changes", tuple)()


class _Checked(NamedTuple):
    """A plan that may run, for as long as its `premises` stay the same."""

    plan: Plan
    words: frozenset[str]
    operations: list[Operation]
    warnings: list[Diagnostic]
    premises: tuple[Any, ...]


class PlanTool:
    """Runs the plans that a model writes in one conversation. `docs/agents.md` describes it.

    `options` are the run options of every plan. `schemas` and `examples` say what modules with no output schema give.
    `keep` bounds the variables that are kept, in characters and items.

    >>> import asyncio
    >>> tool = PlanTool(ModuleRegistry(stdlib="pure"))
    >>> asyncio.run(tool.run("set xs = [1, 2, 3]")).variables
    {'xs': {'shape': '[int]', 'size': 3}}
    >>> asyncio.run(tool.run("return sum(xs)")).result
    6
    """

    def __init__(
        self,
        registry: ModuleRegistry,
        *,
        schemas: Mapping[str, Schema] | None = None,
        examples: Mapping[str, Any] | None = None,
        keep: int = KEEP,
        **options: Unpack[RunOptions],
    ) -> None:
        if not isinstance(registry, ModuleRegistry):
            raise TypeError(f'give a ModuleRegistry(modules, stdlib="pure"), not {type(registry).__name__}')
        check_options(options, RunOptions)
        if options.get("run_id"):
            raise TypeError("each plan is a run of its own, so give run_id to run() and not to PlanTool()")
        if type(keep) is not int or keep < 0:
            raise ValueError(f"keep must be a whole number of characters and items, not {keep!r}")
        self.registry = registry
        self._options = options
        self._told = told_schemas(registry, schemas or {}, examples or {})
        self._hints = Hints(registry, self._told, {})
        self._variables = Variables(keep)
        #: The calls of the plans that did not complete, which the next plan must not repeat.
        self._unfinished: list[Entry] = []
        #: What each waiting run started with. Its plan was written before the model saw whatever it has seen since.
        self._waiting: dict[str, Origins] = {}
        self._checked: dict[str, _Checked] = {}

    @property
    def description(self) -> str:
        """How to write a plan, and the modules. It is under 8,000 characters, and nothing that runs changes it."""
        return self._catalogue.description

    @property
    def needs_find(self) -> bool:
        """Whether `description` leaves modules out, and tells the model to call `find_modules`."""
        return len(self._catalogue.listed) < len(self._catalogue.modules)

    def find(self, query: str) -> str:
        """The few modules that best fit some words, in full."""
        names = self._catalogue.find(query)
        return self._entries(names) or f"No module fits '{prose(query, 100)}'. Try other words for the thing itself."

    def listing(self) -> str:
        """Every module in full, with the shapes that have been learnt."""
        return self._entries([*self._catalogue.modules])

    async def check(self, plan: str, *, from_model: Collection[str] = (), **options: Unpack[RunOptions]) -> Answer:
        """Check a plan and run nothing. The status is "valid", with `effects`, or "invalid"."""
        try:
            checked, _ = await self._check(plan, self._merged(options), from_model)
        except QPlanError as error:
            return self._refusal(plan, error)
        answer = Answer("valid", effects=checked.plan.effects)
        return self._with_diagnostics(answer, plan, checked.warnings)

    async def run(
        self, plan: str, *, read_only: bool = False, from_model: Collection[str] = (), **options: Unpack[RunOptions]
    ) -> Answer:
        """Check a plan and run it. A bad or failed plan is an answer, and never an exception.

        `options` take the place of the tool's own for this plan, except that `layers` go inside the tool's, and
        `params`, `env` and `metadata` are added to. With `read_only`, a plan that could make a change is refused.
        `from_model` names the params that the model wrote, which are trusted no more than its literals.
        """
        merged = self._merged(options)
        try:
            checked, variables = await self._check(plan, merged, from_model)
            if read_only and checked.plan.effects.changes:
                message = f"this plan must be read-only, but calls {', '.join(checked.plan.effects.changes)}"
                raise PlanInvalid([Diagnostic("error", "permission", message, 1, 1, "send it to run_plan")])
        except QPlanError as error:
            return self._refusal(plan, error)
        answer = await self._run(checked, variables, merged)
        if answer.status == "invalid":
            return answer
        return self._with_diagnostics(answer, plan, checked.warnings)

    def copy(self, registry: ModuleRegistry | None = None) -> PlanTool:
        """The conversation as it is now, to go on by itself, and on other modules if `registry` is given."""
        other = copy.copy(self)
        other.registry = registry or self.registry
        other._hints = Hints(other.registry, self._told, self._hints.learnt)
        other._waiting = self._waiting.copy()
        other._variables = self._variables.copy()
        other._unfinished = [replace(entry) for entry in self._unfinished]
        other._checked = self._checked.copy() if other.registry is self.registry else {}
        return other

    def save(self, *, keep: int | None = None, for_plan: str = "") -> str:
        """The conversation's state as JSON text: its variables, the changes not to repeat, and the learnt shapes.

        With `keep`, it holds only as many of the variables as fit in that many characters and items, newest first,
        and those that `for_plan` names.
        """
        variables = self._variables.fitting(keep)
        if for_plan:
            variables = self._variables.among(names_in(for_plan).union(variables))
        origins = self._variables.origins(variables) or Origins()
        return state.dumps(state.State(variables, self._unfinished, self._hints.learnt, origins, self._waiting))

    def restore(self, saved: str) -> PlanTool:
        """Take up the state that `save` gave, in place of this one's own. Raises `ValueError` if it is no such text."""
        restored = state.loads(saved)
        self._variables.by_name = restored.variables
        self._variables.sources = dict(restored.origins.variables)
        self._variables.seen = restored.origins.literals
        self._waiting = restored.waiting
        self._unfinished = restored.calls
        self._hints.learnt = restored.shapes
        return self

    # Checking

    @property
    def _catalogue(self) -> Catalogue:
        return catalogue_of(self.registry, self._told)

    def _entries(self, names: Sequence[str]) -> str:
        return self._catalogue.entries(names, self._hints.learnt)

    def _merged(self, options: RunOptions) -> dict[str, Any]:
        check_options(options, RunOptions)
        merged: dict[str, Any] = {**self._options}
        for name, value in options.items():
            if value is None:
                continue
            if name == "layers":
                value = [*(merged.get(name) or ()), *cast(Any, value)]
            elif name in ("params", "env", "metadata") and merged.get(name):
                value = {**merged[name], **cast(Any, value)}
            merged[name] = value
        return merged

    async def _check(
        self, source: str, options: Mapping[str, Any], from_model: Collection[str]
    ) -> tuple[_Checked, dict[str, Variable]]:
        """The checked plan and the kept variables that it names. Raises `PlanInvalid`."""
        if not isinstance(source, str):
            message = f"a plan is given as its text, not as {type(source).__name__}"
            raise PlanInvalid([Diagnostic("error", "syntax", message, 1, 1)])
        known = self._checked.get(source)
        words = known.words if known else names_in(source)
        params = options.get("params") or {}
        variables = self._variables.among(words - set(map(identifier, params)) if params else words)
        given = {name: options.get(name) for name in _CHECK_OPTIONS}
        origins = self._waiting.get(options.get("run_id") or "")
        given["origins"] = self._origins(variables, from_model) if origins is None else origins or None
        shapes = {name: variable.shape for name, variable in variables.items()}
        context = (self.registry.revision, given, [*params], shapes)
        if known and known.premises == (*context, self._hints.about(known.operations)):
            return known, variables

        plan = await check_plan(source, registry=self.registry, params=dict.fromkeys([*variables, *params]), **given)
        operations = operations_of(plan)
        hints = self._hints.about(operations)
        found = await Preparation(source, None).do(findings, plan, variables, hints)
        if any(each.severity == "error" for each in found):
            raise PlanInvalid(found)
        if any(each.code == HINTED for each in found):
            self._hints.doubt(operations)
        if len(self._checked) >= _MOST_CHECKED:
            del self._checked[next(iter(self._checked))]
        checked = self._checked[source] = _Checked(plan, words, operations, found, (*context, hints))
        return checked, variables

    def _origins(self, variables: Collection[str], from_model: Collection[str]) -> Origins | None:
        origins = self._variables.origins(variables)
        if origins is None or not from_model:
            return origins
        written = dict.fromkeys(map(identifier, from_model), origins.literals)
        return Origins(origins.variables | written, origins.literals)

    def _refusal(self, source: str, error: QPlanError) -> Answer:
        if isinstance(error, PlanInvalid):
            return self._with_diagnostics(Answer("invalid", error=error), source, error.diagnostics)
        return Answer("failed", error=error)

    def _with_diagnostics(self, answer: Answer, source: str, diagnostics: Sequence[Diagnostic]) -> Answer:
        answer.diagnostics = diagnostics
        if diagnostics and isinstance(source, str):
            catalogue = self._catalogue
            learnt = {label.partition(" ")[0] for label in self._hints.learnt}
            names = catalogue.concerned(source, diagnostics)
            answer.signatures = self._entries(
                [each for each in names if each in learnt or each not in catalogue.listed][:5]
            )
        return answer

    # Running

    async def _run(self, checked: _Checked, variables: dict[str, Variable], options: dict[str, Any]) -> Answer:
        plan = checked.plan
        params = options.get("params") or {}
        stream = options.get("output")
        output = io.StringIO()
        # A store answers for the calls that the run which it resumes has made.
        resumed = (f"{options['run_id']}:",) if options.get("store") and options.get("run_id") else ()
        earlier = [entry for entry in self._unfinished if not entry.call_id.startswith(resumed)]
        before = set(self._unfinished)
        ledger = Ledger(earlier)
        # A plan that only reads is how a model looks at what a failed one did, so it gets no recorded answers.
        layers = [ledger.layer(plan)] if plan.effects.changes else []
        first_new = len(ledger.entries)
        if self._hints.wants(checked.operations):
            layers.append(self._hints.layer)
        options["layers"] = [*map(ToolLayer, layers), *(options.get("layers") or ())]
        options["params"] = PartlyPlain({name: variable.value for name, variable in variables.items()}, **params)
        options["params"].plain = variables
        options["output"] = output

        answer = Answer("failed", effects=plan.effects)
        try:
            answer.ctx = await plan.run(**options)
            answer.status = cast(Status, answer.ctx.status)
            answer.result = answer.ctx.result
        except PlanInvalid as invalid:
            return self._refusal(plan.source, invalid)
        except QPlanError as error:
            answer.status = "waiting" if isinstance(error, PlanWaiting) else "failed"
            answer.status = "aborted" if isinstance(error, PlanAborted) else answer.status
            answer.error = error
            answer.ctx = getattr(error, "ctx", None)
        finally:
            # This is reached when the run is cancelled too, and its changes stand all the same.
            made = ledger.entries[first_new:]
            if plan.effects.changes:
                self._settle(before, made, answer.status in ("completed", "stopped"))
        answer.changes = [Change.of(entry, is_earlier=True) for entry in ledger.skipped]
        answer.changes += [Change.of(entry, is_earlier=False) for entry in made if entry.had_effect]
        answer.output = output.getvalue()
        if stream and answer.output:
            stream.write(answer.output)
        self._note_shown(plan, answer)
        # A plan that waits will be run again from its start, and must find the variables as it did.
        if answer.ctx and answer.status != "waiting":
            await self._keep(plan, answer, answer.ctx._held_variables(), variables, params)
        return answer

    def _note_shown(self, plan: Plan, answer: Answer) -> None:
        if answer.error:  # It and the arguments of the changes may quote any value.
            self._variables.show(plan.flows.sources)
        elif answer.result is not None or answer.output:
            self._variables.show(plan.flows.shown)
        if answer.ctx and answer.status == "waiting":
            self._waiting[answer.ctx.run_id] = plan.origins or Origins()
            if len(self._waiting) > _MOST_WAITING:
                del self._waiting[next(iter(self._waiting))]
        elif answer.ctx and self._waiting:
            self._waiting.pop(answer.ctx.run_id, None)

    def _settle(self, before: set[Entry], made: list[Entry], is_complete: bool) -> None:
        """Note the calls that the next plan must not repeat. Another plan may have failed while this one ran."""
        if is_complete:
            self._unfinished = [each for each in self._unfinished if each not in before]
            return
        # A resumed run comes to some of its calls a second time.
        self._unfinished = [*{each.call_id: each for each in [*self._unfinished, *made]}.values()]
        while self._unfinished and not self._unfinished[-1].had_effect:
            self._unfinished.pop()  # No change rests on a read after the last one.

    async def _keep(
        self,
        plan: Plan,
        answer: Answer,
        values: dict[str, Any],
        given: Mapping[str, Variable],
        params: Mapping[str, Any],
    ) -> None:
        for name in params:  # They are the host's, and may be secrets that must not be saved.
            values.pop(identifier(name), None)
        new = self._variables.update(values, given)
        self._variables.follow(plan, values, answer.error is not None)
        # What a plan has just set is within that run's limits. It is measured only if it outlasts the next plan.
        fresh = set(new.values())
        if older := [variable for variable in self._variables.unmeasured() if variable not in fresh]:
            await Preparation("", None).do(measure_all, older)
        answer.forgotten = self._variables.trim()
        answer.variables = {name: each.summary() for name, each in new.items() if name not in answer.forgotten}
