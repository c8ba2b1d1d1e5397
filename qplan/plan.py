"""Checking and running plans from Python."""

from __future__ import annotations

from collections.abc import Collection
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from .check.header import Meta
from .check.step_options import StepOutline
from .compile.program import Program
from .environment import Environment
from .errors import Diagnostic, LimitExceeded, PlanAborted, PlanInvalid
from .flows.effects import Effects, effects_of
from .flows.records import Origins
from .modules.description import Module
from .options import AllOptions, CheckOptions, EnvironmentOptions, RunOptions, check_options, environment_of
from .params import long_lists, param_names, param_values, refuse_missing
from .policy.limits import Limits
from .policy.permissions import Permissions
from .prepared import Prepared, prepare, refuse_errors, without_lost_work

if TYPE_CHECKING:  # Checking a plan loads no part of the runtime.
    from .flows.analysis import PlanFlows
    from .launch import Launch
    from .runtime.context import ExecutionContext
    from .runtime.control import Run


class Validation(NamedTuple):
    """What `validate` found. A plan with warnings alone is `ok`."""

    ok: bool
    diagnostics: list[Diagnostic]


class StepInfo(NamedTuple):
    """A step as a user interface would show it."""

    id: str
    desc: str
    type: str
    on_error: str
    line: int
    children: tuple[StepInfo, ...]


def _has_permissions(options: EnvironmentOptions) -> bool:
    return bool(options.get("permissions") or options.get("environment"))


def _as_errors(warnings: list[Diagnostic]) -> list[Diagnostic]:
    return [each._replace(severity="error") for each in warnings]


def validate(
    source: str,
    *,
    params: Collection[str] | None = None,
    **options: Unpack[CheckOptions],
) -> Validation:
    """Check a plan and run nothing. `params` names the params that it does not declare.

    >>> [str(found) for found in validate("var 1 -> total; print totl").diagnostics]
    ["line 1: 'totl' is not set at this point (did you mean 'total'?)"]
    """
    check_options(options, CheckOptions)
    environment = environment_of(options)
    inject_quoted = bool(options.get("inject_quoted"))
    names = param_names(params or ())
    prepared = prepare(source, environment.registry, names, environment.limits, inject_quoted, options.get("origins"))
    found = prepared.diagnostics(environment.permissions)
    return Validation(all(each.severity != "error" for each in found), found)


class Plan:
    """A plan that is parsed and checked once, to run any number of times, also at once. Raises `PlanInvalid`.

    `params` names the params that it does not declare. `limits` and `permissions` are those of its runs, unless a run
    is given its own; literal paths and URLs are judged here if `permissions` is given, and before every run.

    >>> import asyncio
    >>> plan = Plan('@params "n"\\nreturn n * 2')
    >>> asyncio.run(plan.run(params={"n": 21})).result
    42
    """

    _leaves_errors_to_the_store = False
    _has_begun = False

    def __init__(
        self,
        source: str,
        *,
        params: Collection[str] | None = None,
        **options: Unpack[CheckOptions],
    ) -> None:
        check_options(options, CheckOptions)
        self._check(source, params or (), environment_of(options), options)

    def _check(self, source: str, params: Collection[str], environment: Environment, options: CheckOptions) -> None:
        self.source = source
        self.inject_quoted = bool(options.get("inject_quoted"))
        self.environment = environment
        self.registry = environment.registry
        self.limits = environment.limits
        self._params = param_names(params)
        self.origins = options.get("origins")
        self._prepared = self._prepare(self._params)
        #: The seconds that `check_plan` took, which count towards the timeout of the first run.
        self._check_seconds = 0.0
        found = self._prepared.diagnostics(environment.permissions if _has_permissions(options) else None)
        #: The warnings.
        self.diagnostics = [each for each in found if each.severity != "error"]
        if not self._leaves_errors_to_the_store:
            refuse_errors(without_lost_work(found) if self._has_begun else found)

    def _prepare(self, params: frozenset[str]) -> Prepared:
        return prepare(self.source, self.registry, params, self.limits, self.inject_quoted, self.origins)

    @property
    def meta(self) -> Meta:
        return self._prepared.checked.meta

    @cached_property
    def effects(self) -> Effects:
        """The modules, files and hosts that it may touch, and the outside data that can reach its changes."""
        prepared = self._prepared
        return effects_of(prepared.checked, lambda: prepared.flows.by_site.values())

    @property
    def flows(self) -> PlanFlows:
        """More of its flows than `effects` has: the sources of its variables and its result, for a later plan."""
        return self._prepared.flows

    @property
    def untrusted(self) -> list[Diagnostic]:
        """The errors with which a run that has no review refuses it."""
        return _as_errors(self._prepared.untrusted)

    @cached_property
    def steps(self) -> tuple[StepInfo, ...]:
        """The outermost steps, each with those inside it."""
        checked = self._prepared.checked

        def info(step: StepOutline) -> StepInfo:
            line = checked.tree.source.line(step.node.start)
            return StepInfo(step.id, step.desc, step.type, step.on_error, line, tuple(map(info, step.children)))

        return tuple(map(info, checked.outline.top))

    async def run(self, **options: Unpack[RunOptions]) -> ExecutionContext:
        """Run to the end. The options are those of `run_qplan`."""
        check_options(options, RunOptions)
        return await self._run(options, None)

    def start(self, **options: Unpack[RunOptions]) -> Run:
        """Start a run in a task of its own, and give its controls. The options are those of `run_qplan`."""
        from .runtime.control import Run

        check_options(options, RunOptions)
        on_event = options.get("on_event")
        ids = [step.id for step in self._prepared.checked.all_steps]
        return Run(ids, [on_event] if on_event else [], lambda control: self._run(options, control))

    async def _run(self, options: RunOptions, control: Run | None) -> ExecutionContext:
        launch = await self.launch(options, control)
        store = options.get("store")
        return await (store.drive(launch) if store else launch.execute(launch.new_run()))

    async def launch(self, options: RunOptions, control: Run | None = None) -> Launch:
        """For a back end: check the params and permissions of one run, and compile the plan. Nothing is run."""
        from .launch import Launch, never_begun
        from .runtime.preparation import Preparation
        from .runtime.settings import settings_of

        limits = options.get("limits") or self.limits
        permissions = (options.get("permissions") or self.environment.permissions).anchored()
        tracer = control.tracer if control else None
        if tracer is None and (on_event := options.get("on_event")):
            from .runtime.trace import Tracer

            tracer = Tracer([on_event])
        if options.get("store"):
            # A store must record how its run ends, so a timeout or an abort has to wait until the run has begun.
            preparation = Preparation(self.source, None, self._check_seconds)
        else:
            preparation = Preparation(self.source, limits.timeout, self._check_seconds, control)
        self._check_seconds = 0
        try:
            values, prepared, program = await preparation.do(
                self._ready, options, limits, permissions, tracer is not None
            )
        except (LimitExceeded, PlanAborted) as error:
            raise never_begun(error, options, self.environment) from None
        if prepared.untrusted and not options.get("review"):
            raise PlanInvalid(_as_errors(prepared.untrusted))
        return Launch(
            source=self.source,
            inject_quoted=self.inject_quoted,
            registry=self.registry,
            prepared=prepared,
            program=program,
            options=options,
            settings=settings_of(options, values, limits, permissions),
            tracer=tracer,
            control=control,
            seconds=preparation.seconds,
        )

    def _as_module(self, default_id: str | None = None) -> Module:
        """What a registry makes of it."""
        from .saved_plans import saved_plan_module

        return saved_plan_module(
            self,
            self._prepared.checked,
            self._prepared.flows,
            lambda origins: self._with_origins(origins).run,
            default_id,
        )

    def _with_origins(self, origins: Origins) -> Plan:
        other = copy(self)
        vars(other).pop("effects", None)
        other.origins = origins
        other._prepared = other._prepare(self._params)
        return other

    def _ready(
        self, options: RunOptions, limits: Limits, permissions: Permissions, traced: bool
    ) -> tuple[dict[str, Any], Prepared, Program | None]:
        """The params as the plan holds them, and the plan as it is checked and compiled for them."""
        prepared = self._prepared
        meta = prepared.checked.meta
        values = dict.fromkeys(meta.optional_params)
        params = options.get("params") or {}
        known = None
        if params or meta.params or self._params:
            names = param_names([*values, *params])
            refuse_missing(prepared.checked, self._params, names)
            if names - {*self._params, *meta.params, *meta.optional_params}:
                prepared = self._prepare(names)
            # A store keeps the params, and so needs them whole.
            known = prepared.known_columns({} if options.get("store") else long_lists(params, limits))
            values |= param_values(params, limits, known)
        program = None if self._leaves_errors_to_the_store else prepared.program(permissions, traced, known)
        return values, prepared, program


class BegunPlan(Plan):
    """The plan of a run that was let through when it began, perhaps by a release that refused less."""

    _has_begun = True


class StoredPlan(Plan):
    """The plan of a run that a store resumes. Its errors may concern only calls that have finished, so it is the store
    that raises them, or else compiles the plan.
    """

    _leaves_errors_to_the_store = True


async def check_plan(source: str, **options: Unpack[AllOptions]) -> Plan:
    """`Plan(…)` for async code, given the options of the run that is to follow. A large plan is checked in a thread.

    If `store` has the run `run_id`, errors are left for the store to judge: the run may be past what is wrong.

    The time counts towards the `timeout` of the plan's first run. If checking alone takes longer, this raises
    `LimitExceeded`.

    >>> import asyncio
    >>> asyncio.run(check_plan('@title "Hello"')).meta.title
    'Hello'
    """
    from .runtime.preparation import Preparation

    check_options(options, AllOptions)
    environment = environment_of(options)
    params = options.get("params") or ()
    plan = Plan.__new__(Plan)  # Its options have been checked.
    preparation = Preparation(source, environment.limits.timeout)
    try:
        await preparation.do(plan._check, source, params, environment, options)
    except LimitExceeded as error:
        from .launch import never_begun

        raise never_begun(error, options, environment) from None
    except PlanInvalid:
        store = options.get("store")
        if not (store and await store.judges_errors(options.get("run_id"))):
            raise
        plan = StoredPlan.__new__(StoredPlan)
        plan._check(source, params, environment, options)
    plan._check_seconds = preparation.seconds
    return plan


async def run_qplan(source: str, **options: Unpack[AllOptions]) -> ExecutionContext:
    """Check a plan, run it, and give its `ExecutionContext`. Raises `PlanInvalid` or `PlanFailed`.

    `docs/embedding.md` describes the options.

    >>> import asyncio
    >>> asyncio.run(run_qplan("var [n * n for n in xs] -> squares", params={"xs": [1, 2, 3]})).get("squares")
    [1, 4, 9]
    """
    if not _has_permissions(options):
        options["permissions"] = Environment.permissions  # So that its paths and URLs are judged with the rest.
    plan = await check_plan(source, **options)
    return await plan._run(options, None)


#: The name that the TypeScript QPlan gives it.
runQplan = run_qplan


def run_qplan_sync(source: str, **options: Unpack[AllOptions]) -> ExecutionContext:
    """`run_qplan` for scripts and notebooks. Where an event loop is running, it uses another in a thread.

    >>> run_qplan_sync('print "Hello"').status
    Hello
    'completed'
    """
    from .runtime.blocking import run_blocking

    return run_blocking(lambda: run_qplan(source, **options))
