"""Each form of module, turned into the one description."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from .agent_tools import as_agent_tool, framework_of
from .arguments import with_paths_from_root
from .decorators import MARK
from .description import Module, Operation
from .traits import Traits, read_traits
from .typed import typed_operation
from .untyped import OP_KEYS, schema_operations

if TYPE_CHECKING:
    from ..policy.gates import Throttle

#: Gives what a module declares under a name, or None.
Declared = Callable[[str], Any]

#: Letters, digits, `_`, and any character outside ASCII that is not a space.
_WORD = r"[^\s\x00-/:-@\[-^`{-\x7f]+"
_ID = re.compile(rf"(?!\d){_WORD}(?:[-.]{_WORD})*")


def is_module(candidate: Any) -> bool:
    """Whether an object, or an instance of a class, has one of the forms."""
    try:
        if framework_of(candidate):
            return True
        if isinstance(getattr(candidate, MARK, None), dict) or _action_methods(candidate):
            return True
        runs = callable(getattr(candidate, "execute", None))
        named = isinstance(getattr(candidate, "id", None), str)
        return (named and (runs or isinstance(candidate, FunctionType | partial))) or (
            runs and hasattr(candidate, "name")
        )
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
    if as_module := getattr(type(source), "_as_module", None):  # a `Plan`
        return as_module(source)  # type: ignore[no-any-return]
    if framework := framework_of(source):
        return describe_module(as_agent_tool(framework, source))._replace(source=source)
    options = getattr(source, MARK, None)

    def declared(name: str) -> Any:
        found = (options or {}).get(name, getattr(source, name, None))
        return None if hasattr(found, MARK) else found  # An operation may be called `usage`.

    operations: dict[str | None, Operation] = {}
    op_key: str | None
    if options is not None:
        name = declared("id") or declared("__name__")
        operations[None] = _typed(name, None, source, declared)
        op_key = next((key for key in OP_KEYS if key in operations[None].parameters), None)
    elif methods := _action_methods(source):
        name = declared("id") or _snake_case(type(source).__name__)
        op_key = "op"
        for method in methods:
            operation = _method_operation(name, method, getattr(source, method), declared)
            operations[operation.name] = operation
    else:
        name = declared("id") or declared("name")
        op_key, found = schema_operations(name, source, declared)
        operations = {word: _with_traits(each, declared) for word, each in found.items()}
    if name is None:
        raise ValueError(f"{source!r} has no id: give it one, or mark a typed function with @action")
    require_id(name, source)
    return Module(
        id=name,
        description=declared("description") or _docstring(source),
        usage=declared("usage") or "",
        operations=_with_throttles(operations, read_traits(declared, None)),
        op_key=op_key,
        exclude_in_prompt=bool(declared("exclude_in_prompt")),
        source=source,
    )


def require_id(name: object, source: Any) -> None:
    if not isinstance(name, str) or not _ID.fullmatch(name):
        raise ValueError(f"a module needs an id of words joined by '-' or '.', but {source!r} has {name!r}")


def _docstring(source: Any) -> str:
    """A dataclass with no docstring gets its signature as one, which describes nothing."""
    text = inspect.cleandoc(source.__doc__ or "")
    return "" if text.startswith(f"{type(source).__name__}(") else text


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def _action_methods(source: Any) -> list[str]:
    kind = source if inspect.isclass(source) else type(source)
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return [name for name, member in members.items() if hasattr(getattr(member, "__func__", member), MARK)]


def _method_operation(module: str, name: str, method: Any, of_class: Declared) -> Operation:
    """A method's own options come before the attributes of its class."""
    options = getattr(method, MARK)
    word = None if options.get("default") else options.get("id") or name.removesuffix("_")
    return _typed(module, word, method, lambda trait: options.get(trait, of_class(trait)))


def _typed(module: str, word: str | None, function: Any, declared: Declared) -> Operation:
    return _with_traits(typed_operation(module, word, function, read_traits(declared, word)), declared)


def _with_traits(operation: Operation, declared: Declared) -> Operation:
    traits = read_traits(declared, operation.name)
    takes_paths = operation.needs("read") or operation.needs("write")
    if takes_paths and not traits.resolves_paths:
        return replace(operation, run=with_paths_from_root(operation), takes_context=True, traits=traits)
    return replace(operation, traits=traits)


def _with_throttles(operations: dict[str | None, Operation], of_module: Traits) -> dict[str | None, Operation]:
    """The operations share the module's throttle. One that declares other bounds gets a throttle of its own."""
    shared = _throttle(of_module)
    throttled = {}
    for word, operation in operations.items():
        throttle = shared if _bounds(operation.traits) == _bounds(of_module) else _throttle(operation.traits)
        throttled[word] = replace(operation, throttle=throttle) if throttle else operation
    return throttled


def _bounds(traits: Traits) -> tuple[int | None, float | None]:
    return traits.max_concurrent, traits.per_second


def _throttle(traits: Traits) -> Throttle | None:
    if _bounds(traits) == (None, None):
        return None
    from ..policy.gates import Throttle  # It imports asyncio, which checking a plan does not need.

    return Throttle(*_bounds(traits))
