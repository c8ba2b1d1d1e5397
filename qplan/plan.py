"""Checking and running plans from Python."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from .check import check
from .check.effects import Effects, Reach, denials, effects_of, reaches_of
from .check.header import Meta
from .check.outline import Step
from .check.report import capped
from .errors import Diagnostic, PlanFailed, PlanInvalid
from .limits import Limits
from .modules.registry import ModuleRegistry
from .permissions import Permissions
from .program import Program
from .spelling import closest
from .syntax.parser import parse
from .syntax.tokens import identifier
from .values.budget import Budget, current
from .values.plain import adopt

if TYPE_CHECKING:
    from .runtime.context import ExecutionContext
    from .runtime.control import Run
    from .runtime.execution import Execution
    from .runtime.trace import Tracer

#: A registry keeps at most this many checked plans, of at most this many characters in all.
_MOST_KEPT, _MOST_KEPT_LENGTH = 128, 1_000_000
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
    """A source that has been checked for one registry and one set of params, and its code once that is needed."""

    def __init__(
        self, source: str, registry: ModuleRegistry, params: Collection[str], limits: Limits, quoted: bool
    ) -> None:
        with _collector_held(len(source)):
            self.checked = check(parse(source, limits), registry, params, quoted)
        self.programs: dict[bool, Program] = {}

    @cached_property
    def reaches(self) -> list[Reach]:
        return reaches_of(self.checked)

    def diagnostics(self, permissions: Permissions | None) -> list[Diagnostic]:
        denied = denials(self.checked, self.reaches, permissions) if permissions else []
        return capped(self.checked.diagnostics + denied)

    def program(self, traced: bool) -> Program:
        from .compile import compile_plan

        if traced not in self.programs:
            try:
                with _collector_held(len(self.checked.tree.source.text)):
                    self.programs[traced] = compile_plan(self.checked, traced)
            except RecursionError:
                message = "the plan nests too deeply, which is past the depth limit"
                raise PlanInvalid([Diagnostic("error", "limit", message, 1, 1, "split it with variables")]) from None
        return self.programs[traced]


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
    if not isinstance(registry, ModuleRegistry):
        raise TypeError("modules are given as registry=ModuleRegistry([…])")
    names = _names(params)
    kept, key = registry.compiled, (source, names, limits.source_bytes, limits.depth, quoted)
    prepared: _Prepared | None = kept.pop(key, None)
    if prepared is None:
        prepared = _Prepared(source, registry, names, limits, quoted)
        keys = [*kept]
        length = len(source) + sum([len(each[0]) for each in keys])
        while keys and (len(keys) >= _MOST_KEPT or length > _MOST_KEPT_LENGTH):
            length -= len(keys[0][0])
            kept.pop(keys.pop(0), None)
    kept[key] = prepared
    return prepared


def _refuse_errors(diagnostics: list[Diagnostic]) -> None:
    if any(found.severity == "error" for found in diagnostics):
        raise PlanInvalid(diagnostics)


def validate(
    source: str,
    *,
    registry: ModuleRegistry | None = None,
    params: Collection[str] | None = None,
    limits: Limits | None = None,
    permissions: Permissions | None = None,
    inject_quoted: bool = False,
) -> Validation:
    """Check a plan and run nothing. `params` names the params that it does not declare.

    >>> [str(found) for found in validate("var 1 -> total; print totl").diagnostics]
    ["line 1: 'totl' is not set at this point (did you mean 'total'?)"]
    """
    prepared = _prepare(source, registry or ModuleRegistry(), params or (), limits or _DEFAULT_LIMITS, inject_quoted)
    found = prepared.diagnostics(permissions or Permissions())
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
        registry: ModuleRegistry | None = None,
        params: Collection[str] | None = None,
        limits: Limits | None = None,
        permissions: Permissions | None = None,
        inject_quoted: bool = False,
    ) -> None:
        self.source, self.registry, self.inject_quoted = source, registry or ModuleRegistry(), inject_quoted
        self.limits, self.permissions = limits or _DEFAULT_LIMITS, permissions
        self._prepared = _prepare(source, self.registry, params or (), self.limits, inject_quoted)
        self._params = _names(params or ())
        #: The warnings.
        self.diagnostics = self._prepared.diagnostics(permissions)
        _refuse_errors(self.diagnostics)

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

        def info(step: Step) -> StepInfo:
            line = checked.tree.source.line(step.node.at)
            return StepInfo(step.id, step.desc, step.type, step.on_error, line, tuple(map(info, step.children)))

        return tuple(map(info, checked.outline.top))

    async def run(
        self, *, on_event: Callable[[Any], Any] | None = None, store: Any = None, **options: Any
    ) -> ExecutionContext:
        """Run to the end. The options are those of `run_qplan`."""
        if on_event is None:
            return await self._drive(None, None, store, options)
        from .runtime.trace import Tracer

        return await self._drive(Tracer([on_event]), None, store, options)

    def start(self, *, on_event: Callable[[Any], Any] | None = None, store: Any = None, **options: Any) -> Run:
        """Start a run in a task of its own, and give its controls. The options are those of `run_qplan`."""
        from .runtime.control import Run

        ids = [step.id for step in self._prepared.checked.outline.steps.values()]
        return Run(ids, [on_event] if on_event else [], lambda run: self._drive(run.tracer, run, store, options))

    async def _drive(
        self, tracer: Tracer | None, run: Run | None, store: Any, options: dict[str, Any]
    ) -> ExecutionContext:
        def execution(**changes: Any) -> Execution:
            made = self._execution(tracer, **options | changes)
            if run:
                run.attach(made)
            return made

        # A store adds its own options, such as a layer and a clock, and then runs the execution itself.
        return await (execution().run() if store is None else store.drive(self, options, execution))

    def _execution(
        self,
        tracer: Tracer | None,
        params: Mapping[str, Any] | None = None,
        limits: Limits | None = None,
        permissions: Permissions | None = None,
        **options: Any,
    ) -> Execution:
        from .runtime.execution import About, Execution, Options

        limits, permissions = limits or self.limits, (permissions or self.permissions or Permissions()).anchored()
        values, prepared = self._values(params or {}, limits), self._prepared
        if not values.keys() <= {*self._params, *self.meta.params, *self.meta.optional_params}:
            prepared = _prepare(self.source, self.registry, values, self.limits, self.inject_quoted)
        _refuse_errors(prepared.diagnostics(permissions))
        checked = prepared.checked
        step_ids = {name: step.id for name, step in checked.outline.by_name.items()}
        about = About(self.meta.title, len(self.source), [*values, *checked.facts.variables], step_ids)
        settings = Options(params=values, limits=limits, permissions=permissions, **options)
        return Execution(prepared.program(tracer is not None), about, settings, tracer)

    def _values(self, params: Mapping[str, Any], limits: Limits) -> dict[str, Any]:
        """The params as a plan holds them. Plain ones are shared with the host until the plan changes them."""
        if not isinstance(params, Mapping):
            raise TypeError('params are given with their values, as in params={"city": "Oslo"}')
        values, problems = dict.fromkeys(self.meta.optional_params), []
        token = current.set(Budget(limits.value_size))
        try:
            for name, value in params.items():
                values[identifier(name)] = adopt(value, f"the param {name}")
        except PlanFailed as error:
            raise PlanInvalid([Diagnostic("error", "param", error.message, 1, 1)]) from None
        finally:
            current.reset(token)
        for name in dict.fromkeys([*self.meta.params, *sorted(self._params)]):
            if name not in values:
                tree, match = self._prepared.checked.tree, closest(name, params)
                at = next((line.at for line in tree.meta if line.name == "params"), 0)
                hint = f"'{match}' was passed; is it misspelled?" if match else f"pass it with -p {name}=… or in params"
                problems.append(tree.source.diagnostic(at, "param", f"the param '{name}' is missing", hint))
        _refuse_errors(problems)
        return values


async def run_qplan(
    source: str,
    *,
    registry: ModuleRegistry | None = None,
    params: Mapping[str, Any] | None = None,
    limits: Limits | None = None,
    permissions: Permissions | None = None,
    inject_quoted: bool = False,
    **options: Any,
) -> ExecutionContext:
    """Check a plan, run it, and give its `ExecutionContext`. Raises `PlanInvalid` or `PlanFailed`.

    The further options are `env`, `metadata`, `run_id`, `on_event`, `output`, `overlap`, `store`, `layers` and
    `approver`; `docs/embedding.md` describes them.

    >>> import asyncio
    >>> asyncio.run(run_qplan("var [n * n for n in xs] -> squares", params={"xs": [1, 2, 3]})).get("squares")
    [1, 4, 9]
    """
    permissions = permissions or Permissions()
    plan = Plan(
        source, registry=registry, params=params, limits=limits, permissions=permissions, inject_quoted=inject_quoted
    )
    return await plan.run(params=params, **options)


#: The name that the TypeScript QPlan gives it.
runQplan = run_qplan


def run_qplan_sync(source: str, **options: Any) -> ExecutionContext:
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
