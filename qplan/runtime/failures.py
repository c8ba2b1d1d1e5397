"""Every error of a run as a `PlanFailed` that knows its line and step."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NoReturn

from ..compile.program import Location
from ..errors import ModuleError, PlanFailed, may_have_acted
from ..values.kinds import describe, to_integer
from ..values.numbers import NUMBER_TYPES
from ..values.plain import plain_copy
from ..values.text import to_text

#: What a policy may get. Compiled code divides with Python's own operator.
FAILURES = (PlanFailed, ZeroDivisionError)
#: The name under which a program's places stand in its namespace.
PLACES = "the places"


class Ending(Exception):
    """`stop`, or a `return` outside any step. No policy sees it."""

    def __init__(self, status: str, result: Any) -> None:
        self.status, self.result = status, result


def fail(message: Any, code: Any, rejected: object) -> NoReturn:
    """The plan's own `fail`. `rejected` is the change that its branch made last, if no read came after it."""
    failure = PlanFailed(to_text(message))
    failure.code = None if code is None else error_code(code, "code")
    failure.rejected = rejected
    raise failure


def error_code(value: Any, option: str) -> int | str:
    if type(value) is str:
        return value
    if type(value) not in NUMBER_TYPES:
        raise PlanFailed(f"{option} takes a word or a whole number, but got {describe(value)}")
    return to_integer(value, option)


def as_value(failure: PlanFailed) -> dict[str, Any]:
    """An error as a plan reads it."""
    code = failure.code if type(failure.code) in (type(None), int, str) else plain_copy(str(failure.code))
    return {"message": failure.message, "code": code, "module": failure.module, "line": failure.line}


def located(error: BaseException, failure: PlanFailed | None = None) -> PlanFailed:
    """The error with the place of the statement that raised it, which its traceback tells."""
    if failure is None:
        failure = error if isinstance(error, PlanFailed) else PlanFailed("division by zero")
    places = _places_of(error)
    if failure.line is None and places:
        failure.line = places[-1].line
        failure.step = places[-1].step
    calls = [
        (inner.function, outer) for outer, inner in pairwise(places) if inner.function not in (None, outer.function)
    ]
    if len(calls) > len(failure.calls):
        failure.calls = [(str(function), place.line) for function, place in reversed(calls)]
        failure.step = failure.step or next((place.step for _, place in reversed(calls) if place.step), None)
    return failure


def _places_of(error: BaseException) -> list[Location]:
    """The statements that an error has passed through, from the outermost in."""
    found = []
    frames = error.__traceback__
    while frames:
        if places := frames.tb_frame.f_globals.get(PLACES):
            found.append(places[frames.tb_lineno or 0])
        frames = frames.tb_next
    return found


def of_call(error: BaseException, module: str, place: Location) -> PlanFailed:
    """What a module, or the work around its call, raised."""
    if isinstance(error, PlanFailed) and error.ctx is None:
        failure = _copy(error)
    else:
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        is_terse = isinstance(error, KeyError | SystemExit) or not str(error)
        failure = PlanFailed(f"{type(error).__name__}: {error}".rstrip(": ") if is_terse else str(error))
        failure.__cause__ = error
        failure.in_doubt = may_have_acted(error)
        if isinstance(error, ModuleError):
            failure.code = error.code
            failure.retry = error.retry
            failure.retry_after = None if error.retry_after is None else float(error.retry_after)
    failure.line, failure.step, failure.module = place.line, place.step, failure.module or module
    return failure


def in_doubt(failure: PlanFailed) -> PlanFailed:
    """Mark an error that is not the module's own, and so does not say that the call had no effect."""
    failure.in_doubt = True
    return failure


def _copy(failure: PlanFailed) -> PlanFailed:
    """One error may be raised in several places, as a future's is at each join."""
    fresh = type(failure).__new__(type(failure), *failure.args)
    vars(fresh).update(vars(failure))
    fresh.__cause__ = failure.__cause__
    return fresh
