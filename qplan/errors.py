"""What can go wrong with a plan: diagnostics before a run, exceptions during one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .diagnostics import Diagnostic as Diagnostic

#: The attributes of an error that refer to its run.
_LIVE = ("ctx", "rejected")


class QPlanError(Exception):
    """The base of every error that qplan raises. Pickling one, as a process pool does, leaves out its `ctx`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, {name: value for name, value in vars(self).items() if name not in _LIVE}


class PlanInvalid(QPlanError):
    """The plan was refused and nothing has run. `diagnostics` holds every error and warning."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n".join(str(found) for found in self.diagnostics if found.severity == "error")


class PlanFailed(QPlanError):
    """The run ended in an error that no step handled.

    `line` and `step` say where, `module` and `code` what failed, and `ctx` is the `ExecutionContext` as it stood.
    A module's own exception is the `__cause__`.
    """

    line: int | None = None
    step: str | None = None
    #: Where `line` is inside a function: its name and the line of its call, and so on outward.
    calls: Sequence[Sequence[Any]] = ()
    module: str | None = None
    code: Any = None
    ctx: Any = None
    retry: bool = True
    #: The least wait before the next try, in seconds.
    retry_after: float | None = None
    #: True if the call that failed may have had its effect all the same.
    in_doubt: bool = False
    #: The ids of the steps that were undone because of it, once for each time, and the errors of `undo`s that failed.
    undone: Sequence[str] = ()
    undo_errors: Sequence[PlanFailed] = ()
    #: For the plan's own `fail` inside a retry: the change whose result it rejects.
    rejected: object = None
    #: In a durable run: the journal's entries that a resume opens again, if this error ends the run.
    causes: Sequence[str] = ()
    #: False for the errors that pass through `onError` and `ignoreErrors`.
    recoverable: bool = True

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message

    def reword(self, message: str) -> None:
        """Replace the message. The cause goes too, or a traceback would show what was taken out."""
        self.args = tuple(message if each == self.message else each for each in self.args)
        self.message = message
        self.__cause__ = None
        self.__context__ = None

    def __str__(self) -> str:
        places = (("line", self.line), ("step", self.step), ("module", self.module))
        where = ", ".join(f"{kind} {name}" for kind, name in places if name is not None)
        calls = "; ".join(f"in {function}, called on line {line}" for function, line in self.calls)
        undone = f"undone: {', '.join(dict.fromkeys(self.undone))}" if self.undone else ""
        return (
            (f"{where}: " if where else "") + self.message + "".join(f" ({note})" for note in (calls, undone) if note)
        )


class LimitExceeded(PlanFailed):
    """The run went past one of its `Limits`; `limit` is the name of that limit."""

    recoverable = False

    def __init__(self, limit: str, what: str) -> None:
        super().__init__(f"{what}, which is past the {limit} limit (raise it with --limit {limit}=N or Limits)")
        self.args = (limit, what)
        self.limit = self.code = limit


class PermissionDenied(PlanFailed):
    """The plan tried to reach a file, host or tool that it may not."""

    recoverable = False


class PlanAborted(QPlanError):
    """`Run.abort()` ended the run. `ctx` is the `ExecutionContext` as it stood."""

    ctx: Any = None


class PlanWaiting(QPlanError):
    """A durable run waits for a person and holds no process. `ctx` is the `ExecutionContext` as it stood."""

    ctx: Any = None


class ModuleError(QPlanError):
    """An error for a module to raise. A plan reads `code` as `step.error.code`; `retry=False` skips further tries.

    `in_doubt=True` says that the call may have had its effect, so no retry, resume or new plan makes it again.
    `retry_after` is the least wait, in seconds, before the next try.
    """

    def __init__(
        self,
        message: str,
        *,
        code: int | str | None = None,
        retry: bool = True,
        in_doubt: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.retry = retry
        self.in_doubt = in_doubt
        self.retry_after = retry_after


def may_have_acted(error: BaseException) -> bool:
    """Whether a module's exception says that it sent something and had no answer.

    Each client library has classes of its own for that, so they are known by their names.
    """
    if isinstance(error, ModuleError | PlanFailed):
        return error.in_doubt
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & {"ConnectTimeout", "ConnectTimeoutError", "ConnectionTimeoutError", "PoolTimeout"}:
        return False  # Nothing was sent.
    is_cut_off = names & {"ConnectionResetError", "ReadError", "RemoteProtocolError", "ServerDisconnectedError"}
    return bool(is_cut_off) or any("Timeout" in name for name in names)
