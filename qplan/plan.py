"""Checking and running plans from Python."""

from __future__ import annotations

import gc
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from .check.checker import check
from .check.effects import Effects, denials, effects_of, reaches_of
from .check.header import Meta
from .check.registered import RegisteredModules
from .check.report import capped
from .check.step_options import StepOutline
from .compile.program import Program
from .environment import Environment
from .errors import Diagnostic, LimitExceeded, PlanAborted, PlanFailed, PlanInvalid
from .modules.registry import ModuleRegistry
from .options import AllOptions, CheckOptions, EnvironmentOptions, RunOptions, check_options, environment_of
from .policy.limits import Limits
from .policy.permissions import Permissions
from .spelling import closest
from .syntax.parser import Tree, parse
from .syntax.tokens import identifier
from .values.budget import checkpoint, current
from .values.plain import adopt

if TYPE_CHECKING:
    from .runtime.context import ExecutionContext
    from .runtime.control import Run
    from .runtime.trace import Tracer

#: A registry keeps at most this many checked plans, of at most this many characters in all.
_MOST_KEPT, _MOST_KEPT_LENGTH = 128, 1_000_000
#: Large plans are checked in threads, which share the kept plans.
_keeping = threading.Lock()
#: The effort, as `checkpoint` counts it, to check or compile one character of a plan, and to judge one path or URL.
_CHARACTER_EFFORT, _REACH_EFFORT = 70, 1000
_DEFAULT_LIMITS = Limits()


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


class _Prepared:
    """A source that has been checked for one registry and one set of params, and its code once that is needed.

    A `tree` takes the place of the one that the source parses to.
    """

    def __init__(
        self,
        source: str,
        registry: ModuleRegistry,
        params: Collection[str],
        limits: Limits,
        quoted: bool,
        tree: Tree | None = None,
    ) -> None:
        checkpoint(len(source) * _CHARACTER_EFFORT)
        with _collector_held(len(source)):
            self.checked = check(tree or parse(source, limits, RegisteredModules(registry)), registry, params, quoted)
            self.reaches = reaches_of(self.checked)
        self.step_ids = {name: step.id for name, step in self.checked.outline.by_name.items()}
        self.programs: dict[bool, Program] = {}

    def diagnostics(self, permissions: Permissions | None) -> list[Diagnostic]:
        denied: list[Diagnostic] = []
        if permissions and self.reaches:
            checkpoint(len(self.reaches) * _REACH_EFFORT)
            for reach in self.reaches:
                checkpoint()
                denied += denials(self.checked, [reach], permissions)
        return capped(self.checked.diagnostics + denied)

    def program(self, permissions: Permissions, traced: bool) -> Program:
        """Raises `PlanInvalid` if the plan has errors."""
        from .compile.compiler import compile_plan

        _refuse_errors(self.diagnostics(permissions))
        if traced not in self.programs:
            length = len(self.checked.tree.source.text)
            checkpoint(length * _CHARACTER_EFFORT)
            try:
                with _collector_held(length):
                    self.programs[traced] = compile_plan(self.checked, traced)
            except RecursionError:
                message = "the plan nests too deeply, which is past the depth limit"
                raise PlanInvalid([Diagnostic("error", "limit", message, 1, 1, "split it with variables")]) from None
        return self.programs[traced]


class _Ready(NamedTuple):
    """A plan that has been checked and compiled for the params and permissions of one run."""

    prepared: _Prepared
    program: Program
    #: The params as the plan holds them.
    values: dict[str, Any]
    variables: list[str]


@contextmanager
def _collector_held(length: int) -> Iterator[None]:
    """A large plan makes millions of objects and no garbage. Searching them again and again would double its time."""
    holds = length > 20_000 and gc.isenabled()
    if holds:
        gc.disable()
    try:
        yield
    finally:
        if holds:
            gc.enable()


def _names(params: Collection[str]) -> frozenset[str]:
    if not all(isinstance(name, str) for name in params):
        raise TypeError('params are given by name, as in params={"city": "Oslo"}')
    return frozenset(map(identifier, [params] if isinstance(params, str) else params))


def _prepare(source: str, registry: ModuleRegistry, params: Collection[str], limits: Limits, quoted: bool) -> _Prepared:
    if not isinstance(source, str):
        raise TypeError(f"a plan is given as its text, not as {type(source).__name__}")
    names = _names(params)
    kept, key = registry.compiled, (source, names, limits.source_bytes, limits.depth, quoted)
    with _keeping:
        if key in kept:
            kept[key] = kept.pop(key)  # The one that was used longest ago stands first.
            return kept[key]  # type: ignore[no-any-return]
    prepared = _Prepared(source, registry, names, limits, quoted)
    with _keeping:
        keys = [*kept]
        length = len(source) + sum([len(each[0]) for each in keys])
        while keys and (len(keys) >= _MOST_KEPT or length > _MOST_KEPT_LENGTH):
            length -= len(keys[0][0])
            del kept[keys.pop(0)]
        kept[key] = prepared
    return prepared


def _has_permissions(options: EnvironmentOptions) -> bool:
    return bool(options.get("permissions") or options.get("environment"))


def _refuse_errors(diagnostics: list[Diagnostic]) -> None:
    if any(found.severity == "error" for found in diagnostics):
        raise PlanInvalid(diagnostics)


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
    prepared = _prepare(source, environment.registry, params or (), environment.limits, inject_quoted)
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

    def __init__(
        self,
        source: str,
        *,
        params: Collection[str] | None = None,
        **options: Unpack[CheckOptions],
    ) -> None:
        check_options(options, CheckOptions)
        self.source = source
        self.inject_quoted = inject_quoted = bool(options.get("inject_quoted"))
        self.environment: Environment = environment_of(options)
        self.registry = self.environment.registry
        self.limits = self.environment.limits
        self.permissions = permissions = self.environment.permissions if _has_permissions(options) else None
        self._prepared = _prepare(source, self.registry, params or (), self.limits, inject_quoted)
        self._params = _names(params or ())
        #: The seconds that `check_plan` took, which count towards the timeout of the first run.
        self._check_seconds = 0.0
        #: The warnings.
        found = self._prepared.diagnostics(permissions)
        self.diagnostics = [each for each in found if each.severity != "error"]
        if not isinstance(self, StoredPlan):
            _refuse_errors(found)

    @property
    def meta(self) -> Meta:
        return self._prepared.checked.meta

    @cached_property
    def effects(self) -> Effects:
        """The modules, files and hosts that it may touch."""
        return effects_of(self._prepared.checked)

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
        return await self._run(**options)

    async def _run(self, *, on_event: Any = None, store: Any = None, **options: Any) -> ExecutionContext:
        if on_event is None:
            return await self._drive(None, None, store, options)
        from .runtime.trace import Tracer

        return await self._drive(Tracer([on_event]), None, store, options)

    def start(self, **options: Unpack[RunOptions]) -> Run:
        """Start a run in a task of its own, and give its controls. The options are those of `run_qplan`."""
        from .runtime.control import Run

        check_options(options, RunOptions)
        on_event = options.pop("on_event", None)
        store = options.pop("store", None)
        ids = [step.id for step in self._prepared.checked.outline.steps.values()]
        return Run(ids, [on_event] if on_event else [], lambda run: self._drive(run.tracer, run, store, {**options}))

    async def _drive(
        self, tracer: Tracer | None, run: Run | None, store: Any, options: dict[str, Any]
    ) -> ExecutionContext:
        from .runtime.execution import About, Execution, Options
        from .runtime.preparation import Preparation

        limits = options.get("limits") or self.limits
        permissions = (options.get("permissions") or self.permissions or Permissions()).anchored()
        seconds, self._check_seconds = self._check_seconds, 0
        if store is None:
            preparation = Preparation(self.source, limits.timeout, seconds, lambda: bool(run and run._is_aborted))
        else:
            # A store must record how its run ends, so a timeout or an abort has to wait for the execution.
            preparation = Preparation(self.source, None, seconds)
        try:
            ready = await preparation.do(self._ready, options.get("params") or {}, limits, permissions, bool(tracer))
        except (LimitExceeded, PlanAborted) as error:
            error.ctx = _empty_context(error, options)
            raise

        settings: dict[str, Any] = {**options, "params": ready.values, "limits": limits, "permissions": permissions}
        about = About(self.meta.title, len(self.source), ready.variables, ready.prepared.step_ids)

        def execution(program: Program = ready.program, **changes: Any) -> Execution:
            made = Execution(program, about, Options(**settings | changes), tracer)
            made.meter.deduct(preparation.seconds)
            if run:
                run.attach(made)
            return made

        # A store adds its own options, such as a layer and a clock, and then runs the execution itself.
        return await (execution().run() if store is None else store.drive(self, options, execution))

    def _ready(self, params: Mapping[str, Any], limits: Limits, permissions: Permissions, traced: bool) -> _Ready:
        values = self._values(params, limits)
        prepared = self._prepared_for(values)
        program = _empty_program() if isinstance(self, StoredPlan) else prepared.program(permissions, traced)
        return _Ready(prepared, program, values, [*values, *prepared.checked.variables])

    def _prepared_for(self, params: Collection[str]) -> _Prepared:
        if _names(params) <= {*self._params, *self.meta.params, *self.meta.optional_params}:
            return self._prepared
        return _prepare(self.source, self.registry, params, self.limits, self.inject_quoted)

    def _values(self, params: Mapping[str, Any], limits: Limits) -> dict[str, Any]:
        """The params as a plan holds them. Plain ones are shared with the host until the plan changes them."""
        if not isinstance(params, Mapping):
            raise TypeError('params are given with their values, as in params={"city": "Oslo"}')
        values, problems = dict.fromkeys(self.meta.optional_params), []
        # The budget is the preparation's own. Checking keeps to the usual size, since other runs reuse its outcome.
        budget = current.get()
        usual_size, budget.value_size = budget.value_size, limits.value_size
        try:
            for name, value in params.items():
                values[identifier(name)] = adopt(value, f"the param {name}")
        except PlanFailed as error:
            raise PlanInvalid([Diagnostic("error", "param", error.message, 1, 1)]) from None
        finally:
            budget.value_size = usual_size
        for name in dict.fromkeys([*self.meta.params, *sorted(self._params)]):
            if name not in values:
                tree, match = self._prepared.checked.tree, closest(name, params)
                declared = next((line for line in tree.header if line.name == "params"), None)
                hint = f"'{match}' was passed; is it misspelled?" if match else f"pass it with -p {name}=… or in params"
                problems.append(tree.source.diagnostic(declared, "param", f"the param '{name}' is missing", hint))
        _refuse_errors(problems)
        return values


class StoredPlan(Plan):
    """The plan of a run that a store resumes. Its errors may concern only calls that have finished, so it is the store
    that raises them, or else compiles the plan and gives each execution its program.
    """


@cache
def _empty_program() -> Program:
    from .compile.compiler import compile_plan

    return compile_plan(check(parse(""), ModuleRegistry(stdlib=False), (), False), False)


def _empty_context(error: LimitExceeded | PlanAborted, options: Mapping[str, Any]) -> ExecutionContext:
    """The `ctx` of a run that ended before its first statement."""
    from .runtime.execution import About, Execution, Options

    given: dict[str, Any] = {name: options.get(name) for name in ("run_id", "env", "metadata")}
    limits = options.get("limits") or _DEFAULT_LIMITS
    settings = Options(params={}, limits=limits, permissions=options.get("permissions") or Permissions(), **given)
    execution = Execution(_empty_program(), About(None, 0, (), {}), settings, None)
    execution.status = "aborted" if isinstance(error, PlanAborted) else "failed"
    return execution.scope.ctx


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
    given: dict[str, Any] = {name: options.get(name) for name in ("params", "inject_quoted")}
    given |= {"environment": environment} if _has_permissions(options) else vars(environment) | {"permissions": None}
    preparation = Preparation(source, environment.limits.timeout)
    try:
        plan = await preparation.do(lambda: Plan(source, **given))
    except LimitExceeded as error:
        error.ctx = _empty_context(error, {**options, "limits": environment.limits})
        raise
    except PlanInvalid:
        store: Any = options.get("store")
        if not (hasattr(store, "has_run") and await store.has_run(options.get("run_id"))):
            raise
        plan = StoredPlan(source, **given)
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
        options["permissions"] = Permissions()
    plan = await check_plan(source, **options)
    for name in ("environment", "registry", "inject_quoted"):
        options.pop(name, None)  # type: ignore[misc]
    return await plan._run(**options)


#: The name that the TypeScript QPlan gives it.
runQplan = run_qplan


def run_qplan_sync(source: str, **options: Unpack[AllOptions]) -> ExecutionContext:
    """`run_qplan` for scripts and notebooks. Where an event loop is running, it uses another in a thread.

    >>> run_qplan_sync('print "Hello"').status
    Hello
    'completed'
    """
    import asyncio
    import contextvars
    from concurrent.futures import ThreadPoolExecutor

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        is_nested = False
    else:
        is_nested = True
    if not is_nested:
        return asyncio.run(run_qplan(source, **options))
    interrupted = threading.Event()

    async def watched() -> ExecutionContext:
        task = asyncio.ensure_future(run_qplan(source, **options))
        while not task.done() and not interrupted.is_set():
            await asyncio.wait([task], timeout=0.05)
        task.cancel()
        return await task

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(contextvars.copy_context().run, asyncio.run, watched()).result()
        finally:
            interrupted.set()
