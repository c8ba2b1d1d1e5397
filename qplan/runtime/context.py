"""What modules and the host see of a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, NamedTuple, TypeVar

from ..awaiting import settled
from ..check import slots
from ..compile.program import UNSET
from ..errors import PlanFailed
from ..modules.description import CallContext
from ..policy.limits import Limits
from ..policy.permissions import Permissions
from ..values.budget import Budget, current
from ..values.columns import lookup_converting
from ..values.kinds import Future
from ..values.paths import MISSING, lookup, split_path
from ..values.plain import measure, plain_copy, python_copy
from .names import resolve
from .state import Scope

T = TypeVar("T")


class Approval(NamedTuple):
    """A question for a person. The run's `approver` gets it and gives true or false."""

    message: str
    data: Any = None
    call_id: str | None = None


class ExecutionContext(CallContext):
    """A run's variables and step results, read-only. Every value that it gives is a copy.

    >>> from qplan import run_qplan_sync
    >>> ctx = run_qplan_sync('step id="a" { var [1, 2] -> xs }')
    >>> ctx.get("a.xs.1"), ctx.has("ys"), ctx.to_dict(), ctx.status
    (2, False, {'xs': [1, 2]}, 'completed')
    """

    __slots__ = ("_output", "_scope", "call_id")

    def __init__(self, scope: Scope, call_id: str | None = None) -> None:
        self._scope = scope
        #: For a module: an idempotency key. It is the same when a resume or a retry repeats an idempotent call.
        self.call_id = call_id

    def get(self, path: str, default: Any = None) -> Any:
        """The value at a dotted path, which reaches step results and errors as a plan would."""
        found = self._find(path)
        found = MISSING if found is MISSING else self._export(found)
        return default if found is MISSING else found

    def has(self, path: str) -> bool:
        return self._find(path) is not MISSING

    def to_dict(self) -> dict[str, Any]:
        """The variables, apart from futures and any that is past a limit."""
        return self._all(slots.VARIABLE)

    @property
    def steps(self) -> dict[str, Any]:
        """The results of the steps that have one, by id."""
        return self._all(slots.RESULT)

    @property
    def status(self) -> str:
        """ "running", and in the end "completed", "stopped", "failed", "aborted" or "waiting"."""
        return self._scope.run.status

    @property
    def result(self) -> Any:
        """What a `return` outside any step gave."""
        found = self._export(self._scope.run.result)
        return None if found is MISSING else found

    @property
    def output(self) -> Any:
        """The result: as an instance of the `output_type`, if a planner was given one."""
        return self._output if hasattr(self, "_output") else self.result

    @output.setter
    def output(self, value: Any) -> None:
        self._output = value

    @property
    def run_id(self) -> str:
        return self._scope.run.id

    @property
    def env(self) -> Mapping[str, Any]:
        return self._scope.run.settings.env or {}

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self._scope.run.settings.metadata or {}

    @property
    def limits(self) -> Limits:
        return self._scope.run.limits

    @property
    def permissions(self) -> Permissions:
        """For a module to hold its own paths and URLs to."""
        return self._scope.run.settings.permissions

    def print(self, *items: Any) -> Any:
        """Write one line where the plan's `print` writes, and give the last item."""
        self._need_turn()
        return self._scope.run.print(*items)

    async def resource(self, key: str, factory: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        """Something that the calls of this run share, such as a client. It is entered once, and left at the end.

        It is left with the run's exception, if there is one, so a transaction rolls back.
        """
        return await self._scope.run.resources.get(key, factory)  # type: ignore[no-any-return]

    async def sleep(self, seconds: float) -> None:
        """Wait. In a durable run the wait keeps its deadline when the call is made again after a crash."""
        await self._scope.run.clock.wait(seconds)

    async def approve(self, message: str, data: Any = None) -> bool:
        """Ask the run's `approver`."""
        self._need_turn()
        approver = self._scope.run.settings.approver
        if approver is None:
            error = PlanFailed(
                "this needs a person's approval: run it in a terminal or with --durable, or pass approver="
            )
            error.retry = error.recoverable = False
            raise error
        return await settled(approver(Approval(message, data, self.call_id))) is True

    def _need_turn(self) -> None:
        if self._scope.is_early:
            self._scope.early.leave_to_its_turn()

    def _readable(self) -> Scope:
        for scope in self._scope.lineage():
            if scope.early is not None:
                scope.early.variables_are_read()
        return self._scope

    def _find(self, path: str) -> Any:
        scope, (name, *keys) = self._readable(), split_path(path) or [path]
        value = scope.value(slots.variable(name))
        if step := scope.run.plan.step_ids.get(name):
            error = scope.value(slots.error(step))
            if error is not UNSET:
                value = resolve(value, scope.value(slots.result(step)), error, keys[0] if keys else None)
        try:
            look_up = lookup_converting if name in scope.run.partly_checked else lookup
            return MISSING if value is UNSET else look_up(value, keys)
        except PlanFailed:
            return MISSING

    def _held_variables(self) -> dict[str, Any]:
        """`to_dict()` without the copies, for a run that has ended. Only another plan may be given these values."""
        if self._scope.run.has_futures:
            return ExactContext.of(self).to_dict()
        held = {name: self._scope.value(slots.variable(name)) for name in self._scope.run.variable_names}
        return {name: value for name, value in held.items() if value is not UNSET}

    def _all(self, prefix: str) -> dict[str, Any]:
        found = {}
        scope = self._readable()
        for cells in reversed((scope.cells, *scope.outer_cells)):
            for slot, cell in [*cells.items()]:
                if slot.startswith(prefix) and cell.cell_contents is not UNSET:
                    with suppress(PlanFailed):
                        found[slot[1:]] = self._export(cell.cell_contents)
        if prefix == slots.VARIABLE:
            found = {name: found[name] for name in self._scope.run.variable_names if name in found}
        return {name: value for name, value in found.items() if value is not MISSING}

    def _export(self, value: Any) -> Any:
        token = current.set(Budget(self.limits.value_size))
        try:
            if self._scope.run.has_futures:
                measure(value)
                value = _without_futures(value)
            return value if value is MISSING else self._copy(value)
        finally:
            current.reset(token)

    def _copy(self, value: Any) -> Any:
        return python_copy(value)

    def __repr__(self) -> str:
        return f"<ExecutionContext {self.run_id} {self.status}>"


class UnlayeredContext(ExecutionContext):
    """The context of a call that no layer sees. Few modules ask for its id, so that is made only on request."""

    __slots__ = ("_key", "_number")

    def __init__(self, scope: Scope, key: str) -> None:
        self._scope = scope
        self._key = key
        self._number = scope.next_number(key)

    @property
    def call_id(self) -> str:  # type: ignore[override]
        return self._scope.run.idempotency_key(self._scope.id_of(self._key, self._number))


class ExactContext(ExecutionContext):
    """For qplan's own output and records: it gives numbers as the plan holds them, with all their digits."""

    __slots__ = ()

    @classmethod
    def of(cls, ctx: ExecutionContext) -> ExactContext:
        return cls(ctx._scope)

    def _copy(self, value: Any) -> Any:
        return plain_copy(value)


def _without_futures(value: Any) -> Any:
    """`MISSING` for a future or a list with one in it. An object loses the fields that are such."""
    if type(value) is dict:
        return {key: kept for key, item in value.items() if (kept := _without_futures(item)) is not MISSING}
    if type(value) is list:
        items = [_without_futures(item) for item in value]
        return MISSING if any(item is MISSING for item in items) else items
    return MISSING if type(value) is Future else value
