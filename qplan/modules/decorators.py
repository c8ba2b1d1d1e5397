"""`@action` and `@action_module`, and their options."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from functools import partial, update_wrapper
from types import FunctionType, MethodType
from typing import Any, ParamSpec, Protocol, TypeVar, dataclass_transform, overload

from ..spelling import suggest
from .annotations import LOCALS, local_names
from .description import Schema
from .traits import Traits

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")

#: The attribute in which `@action` leaves its options.
MARK = "__qplan_action__"


@dataclass_transform(kw_only_default=True, frozen_default=True)
class _Options(Traits):
    """The traits, and the options that both decorators add to them.

    Type checkers read the subclasses as dataclasses. No instance is ever made, so start-up does not pay for real ones.
    """


class _ModuleOptions(_Options):
    id: str | None = None
    description: str | None = None
    usage: str | None = None
    exclude_in_prompt: bool = False
    output_schema: Schema | None = None


class _ActionOptions(_ModuleOptions):
    #: For a method: it serves a call that has no operation word.
    default: bool = False


class _ActionModuleOptions(_ModuleOptions):
    inputs: Sequence[str] | None = None
    input_schema: Schema | None = None
    # One function serves all the operations, so these may name those for which they hold.
    read_only: bool | Collection[str] = False  # type: ignore[assignment]
    independent: bool | Collection[str] = False  # type: ignore[assignment]
    idempotent: bool | Collection[str] = False  # type: ignore[assignment]


class Decorator(Protocol[P]):
    """A decorator that may be written bare, or with the options `P`."""

    @overload
    def __call__(self, function: F, /, *args: P.args, **options: P.kwargs) -> F: ...
    @overload
    def __call__(self, *args: P.args, **options: P.kwargs) -> Callable[[F], F]: ...


def _typed_by(options: Callable[P, object]) -> Callable[[Any], Decorator[P]]:
    """Has type checkers hold a decorator's options to the fields of a class."""
    return lambda decorator: decorator


@_typed_by(_ActionOptions)
def action(function: F | None = None, /, **options: object) -> F | Callable[[F], F]:
    """Make a module of a typed function, a bound method or a `partial`, or an operation of a method.

    `docs/writing-a-module.md` describes the options.

    >>> from qplan import ModuleRegistry, run_qplan_sync
    >>> @action(pure=True)
    ... def double(n: int) -> int:
    ...     return 2 * n
    >>> run_qplan_sync("double n=21 -> x", registry=ModuleRegistry([double])).get("x")
    42
    """
    _refuse_unknown("@action", options, _ActionOptions)

    def mark(target: F) -> F:
        if isinstance(target, staticmethod | classmethod):
            return type(target)(mark(target.__func__))  # type: ignore[arg-type]
        target = _markable(target, MARK)
        vars(target).update({MARK: options, LOCALS: local_names(target)})
        return target

    return mark if function is None else mark(function)


@_typed_by(_ActionModuleOptions)
def action_module(function: F | None = None, /, **options: object) -> F | Callable[[F], F]:
    """Make a module of `fn(inputs, ctx)` or `fn(inputs)` by setting its attributes. `id` defaults to its name.

    >>> from qplan import ModuleRegistry, run_qplan_sync
    >>> @action_module(description="Greet someone.", inputs=["name"])
    ... def greet(inputs):
    ...     return "Hello, " + inputs["name"]
    >>> run_qplan_sync('greet name="Ada" -> x', registry=ModuleRegistry([greet])).get("x")
    'Hello, Ada'
    """
    _refuse_unknown("@action_module", options, _ActionModuleOptions)

    def mark(target: F) -> F:
        target = _markable(target, "id")
        vars(target).update({"id": target.__name__, "description": inspect.getdoc(target) or ""} | options)
        return target

    return mark if function is None else mark(function)


def _markable(target: Any, mark: str) -> Any:
    """A callable on which options can be left without changing another module, or an object of someone else's."""
    if isinstance(target, FunctionType):
        if not hasattr(target, mark):
            return target
        twin = FunctionType(target.__code__, target.__globals__, None, target.__defaults__, target.__closure__)
        twin.__kwdefaults__ = target.__kwdefaults__
        return update_wrapper(twin, target)
    if hasattr(type(target), "__get__") and not isinstance(target, partial | MethodType):
        return target  # A method to be, such as one behind a cache.
    named = target if hasattr(target, "__name__") or not isinstance(target, partial) else target.func
    is_plain_call = hasattr(target, "__name__") or isinstance(target, partial)
    marked: Any = partial(target if is_plain_call else target.__call__)
    marked.__name__ = getattr(named, "__name__", type(named).__name__.lower())
    marked.__doc__ = inspect.getdoc(named) or ""
    return marked


def _refuse_unknown(decorator: str, given: Collection[str], options: type[_Options]) -> None:
    known = [name for name in dir(options) if not name.startswith("_")]
    for name in given:
        if name not in known:
            raise TypeError(f"{decorator} has no option {name!r}: {suggest(name, known, 'options')}")
