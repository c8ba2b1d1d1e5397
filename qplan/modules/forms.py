"""Each form of module, turned into the one description."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, overload

from .arguments import from_the_root
from .description import Module, Operation
from .traits import read_traits
from .typed import COMMON_OPTIONS, MARK, refuse_unknown, typed_operation
from .untyped import OP_KEYS, schema_operations

if TYPE_CHECKING:
    from ..policy.gates import Throttle

F = TypeVar("F", bound=Callable[..., Any])

_ID = re.compile(r"(?!\d)[^\s\x00-/:-@\[-^`{-\x7f]+(?:[-.][^\s\x00-/:-@\[-^`{-\x7f]+)*")


@overload
def action_module(function: F, /, **attributes: Any) -> F: ...
@overload
def action_module(**attributes: Any) -> Callable[[F], F]: ...
def action_module(function: F | None = None, /, **attributes: Any) -> Any:
    """Make a module of `fn(inputs, ctx)` or `fn(inputs)` by setting its attributes. `id` defaults to its name.

    >>> from qplan import ModuleRegistry, run_qplan_sync
    >>> @action_module(description="Greet someone.", inputs=["name"])
    ... def greet(inputs):
    ...     return "Hello, " + inputs["name"]
    >>> run_qplan_sync('greet name="Ada" -> x', registry=ModuleRegistry([greet])).get("x")
    'Hello, Ada'
    """
    refuse_unknown("@action_module", attributes, {*COMMON_OPTIONS, "inputs", "input_schema"})

    def mark(target: F) -> F:
        vars(target).update({"id": target.__name__, "description": inspect.getdoc(target) or ""} | attributes)
        return target

    return mark if function is None else mark(function)


def is_module(candidate: Any) -> bool:
    """Whether an object, or an instance of a class, has one of the forms."""
    try:
        if isinstance(getattr(candidate, MARK, None), dict) or _action_methods(candidate):
            return True
        runs = callable(getattr(candidate, "execute", None))
        named = isinstance(getattr(candidate, "id", None), str)
        return (named and (runs or inspect.isfunction(candidate))) or (runs and hasattr(candidate, "name"))
    except Exception:  # a proxy, such as a web framework's `request`, raises at any look
        return False


def modules_in(imported: ModuleType) -> list[Any]:
    """The modules that a Python file defines or imports. A class counts only if the file has no instance of it."""
    found = {id(each): each for name, each in vars(imported).items() if not name.startswith("_") and is_module(each)}
    instantiated = {base for each in found.values() for base in type(each).__mro__}
    inherited = {base for each in found.values() if isinstance(each, type) for base in each.__mro__[1:]}
    return [each for each in found.values() if not (isinstance(each, type) and each in instantiated | inherited)]


def describe_module(source: Any) -> Module:
    """Raises `ValueError` for a missing or unusable id, and `TypeError` for something that is no module."""
    if inspect.isclass(source):
        source = source()
    options = getattr(source, MARK, None)

    def get(name: str, default: Any = None) -> Any:
        found = (options or {}).get(name, getattr(source, name, None))
        return default if found is None or hasattr(found, MARK) else found  # a method may be called `usage`

    operations: dict[str | None, Operation]
    op_key: str | None
    if options is not None:
        name = get("id", source.__name__)
        operations = {None: _with_traits(typed_operation(name, None, source), get)}
        op_key = next((key for key in OP_KEYS if key in operations[None].parameters), None)
    elif methods := _action_methods(source):
        name, op_key = get("id") or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(source).__name__).lower(), "op"
        operations = dict(_method_operation(name, method, getattr(source, method), get) for method in methods)
    else:
        name = get("id") or get("name")
        op_key, operations = schema_operations(name, source, get)
        operations = {word: _with_traits(each, get) for word, each in operations.items()}
    if name is None:
        raise ValueError(f"{source!r} has no id: give it one, or mark a typed function with @action")
    if not isinstance(name, str) or not _ID.fullmatch(name):
        raise ValueError(f"a module needs an id of words joined by '-' or '.', but {source!r} has {name!r}")
    if throttle := _throttle(get):
        operations = {word: replace(each, throttle=each.throttle or throttle) for word, each in operations.items()}
    description = get("description") or inspect.cleandoc(source.__doc__ or "")
    return Module(name, description, get("usage", ""), operations, op_key, bool(get("exclude_in_prompt")), source)


def _action_methods(source: Any) -> list[str]:
    kind = source if inspect.isclass(source) else type(source)
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return [name for name, member in members.items() if hasattr(getattr(member, "__func__", member), MARK)]


def _method_operation(module: str, name: str, method: Any, get: Callable[..., Any]) -> tuple[str | None, Operation]:
    options = getattr(method, MARK)
    word = None if options.get("default") else options.get("id", name.removesuffix("_"))
    operation = _with_traits(typed_operation(module, word, method), lambda flag: options.get(flag, get(flag)))
    return word, replace(operation, throttle=_throttle(options.get))


def _throttle(get: Callable[[str], Any]) -> Throttle | None:
    most = get("max_concurrent")
    rate = get("per_second")
    if most is None and rate is None:
        return None
    from ..policy.gates import Throttle  # It needs asyncio, which checking a plan does without.

    return Throttle(most, rate)


def _with_traits(operation: Operation, declared: Callable[[str], Any]) -> Operation:
    traits = read_traits(declared, operation.name)
    if operation.needs_access and not traits.resolves_paths:
        operation = replace(operation, run=from_the_root(operation))
    return replace(operation, traits=traits)
