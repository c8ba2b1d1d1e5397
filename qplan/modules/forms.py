"""Each form of module, turned into the one description."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import ModuleType
from typing import Any, TypeVar, overload

from ..errors import ModuleError
from ..values.text import to_text
from .description import Module, Operation, Schema
from .schemas import Schemas, properties, required_names
from .typed import COMMON_OPTIONS, MARK, refuse_unknown, typed_operation

F = TypeVar("F", bound=Callable[..., Any])
Runner = Callable[[dict[str, Any], Any], Any]

_OP_KEYS = ("op", "operation", "action")
_RESULT_FIELDS = ("success", "output", "error")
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
    if hasattr(candidate, MARK) or _action_methods(candidate):
        return True
    runs = callable(getattr(candidate, "execute", None))
    named = isinstance(getattr(candidate, "id", None), str)
    return (named and (runs or inspect.isfunction(candidate))) or (runs and hasattr(candidate, "name"))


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
        return default if found is None else found

    operations: dict[str | None, Operation]
    op_key: str | None
    if options is not None:
        name = get("id", source.__name__)
        operations = {None: _flagged(typed_operation(name, None, source), get)}
        op_key = next((key for key in _OP_KEYS if key in operations[None].parameters), None)
    elif methods := _action_methods(source):
        name, op_key = get("id") or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(source).__name__).lower(), "op"
        operations = dict(_method_operation(name, method, getattr(source, method), get) for method in methods)
    else:
        name = get("id") or get("name")
        op_key, operations = _schema_operations(name, source, get)
    if not isinstance(name, str) or not _ID.fullmatch(name):
        raise ValueError(f"a module needs an id of words joined by '-' or '.', but {source!r} has {name!r}")
    description = get("description") or inspect.cleandoc(source.__doc__ or "")
    return Module(name, description, get("usage", ""), operations, op_key, bool(get("exclude_in_prompt")), source)


def _action_methods(source: Any) -> list[str]:
    kind = source if inspect.isclass(source) else type(source)
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return [name for name, member in members.items() if hasattr(getattr(member, "__func__", member), MARK)]


def _method_operation(module: str, name: str, method: Any, get: Callable[..., Any]) -> tuple[str | None, Operation]:
    options = getattr(method, MARK)
    word = None if options.get("default") else options.get("id", name.removesuffix("_"))
    return word, _flagged(typed_operation(module, word, method), lambda flag: options.get(flag, get(flag)))


def _flagged(operation: Operation, get: Callable[[str], Any]) -> Operation:
    """A flag is true, or the set of operations for which it holds."""
    flags = {}
    for flag in ("read_only", "pure", "idempotent", "waits", "borrows"):
        value = get(flag)
        words = [value] if isinstance(value, str) else value
        flags[flag] = operation.name in words if isinstance(words, list | set | frozenset | tuple) else value is True
    flags["read_only"] |= flags["pure"]
    return replace(operation, **flags)  # type: ignore[arg-type]


def _schema_operations(name: str, source: Any, get: Callable[..., Any]) -> tuple[str | None, dict[Any, Operation]]:
    """The function, object and tool forms: one `execute`, and whatever its schema or its input names say."""
    function = getattr(source, "execute", source)
    if not callable(function):
        raise TypeError(f"{source!r} is no module: use @action, or give it an id and execute(inputs, ctx)")
    run, is_async = _runner(function, is_tool=get("id") is None)
    names = get("inputs")
    if isinstance(names, str):
        raise TypeError(f"the inputs of '{name}' must be a list of names, such as [{names!r}]")
    root = get("input_schema") or ({} if names is None else {"properties": {key: {} for key in names}})
    schemas, output = Schemas(root), get("output_schema")
    variants = schemas.variants(root)
    declared = {key for variant in variants for key in properties(variant)}
    op_key = next((key for key in _OP_KEYS if key in declared), None)
    by_word: dict[str | None, list[Schema]] = {}
    for variant in variants:
        words = [word for word in schemas.choices(properties(variant).get(op_key or "")) if isinstance(word, str)]
        for word in words if words and op_key in required_names(variant) else [*words, None]:
            by_word.setdefault(word, []).append(variant)

    def operation(word: str | None, alternatives: list[Schema]) -> Operation:
        listed = len(by_word) > 1 or word is not None
        schema, call = _either(alternatives), run
        outer = {key: inner for key, inner in properties(schema).items() if not (listed and key == op_key)}
        fields, required = outer, set(required_names(schema))
        wrapped = op_key is not None and properties(schema).keys() == {op_key, "params"}
        if wrapped:
            schema = _either([each for each in schemas.variants(outer["params"]) if each.get("type") != "null"] or [{}])
            fields = {key: inner for key, inner in outer.items() if key != "params"} | properties(schema)
            required = (required - {"params"}) | set(required_names(schema))
            call = _into_params(run, op_key or "")
        if word is not None:
            call = _with_word(call, op_key or "", word)
        more = schema.get("additionalProperties", not properties(schema) if wrapped else "properties" not in schema)
        more = more if "patternProperties" not in schema else True
        parameters = {key: schemas.parameter(key, inner, key in required) for key, inner in fields.items()}
        parameters |= {key: schemas.parameter(key, {}, True) for key in required - fields.keys() - {op_key}}
        whole = None if wrapped or listed else schemas.spanning_validator(root)
        extra = None if more is False else schemas.parameter("", more)
        shape = Schemas(output or {}).shape(output)
        described = Operation(name, word, "", parameters, extra, call, is_async, shape, output, validate=whole)
        return _flagged(described, get)

    operations = {word: operation(word, alternatives) for word, alternatives in by_word.items()}
    if op_key is None and operations[None].extra is not None:
        op_key = "op"
    return op_key, operations


def _either(alternatives: list[Schema]) -> Schema:
    """One object schema that allows what any of the alternatives does."""
    if len(alternatives) == 1:
        return alternatives[0]
    fields: dict[str, list[Any]] = {}
    for alternative in alternatives:
        for key, inner in properties(alternative).items():
            if inner not in fields.setdefault(key, []):
                fields[key].append(inner)
    return {
        "properties": {key: found[0] if len(found) == 1 else {"anyOf": found} for key, found in fields.items()},
        "required": [key for key in fields if all(key in required_names(each) for each in alternatives)],
        "additionalProperties": any(
            each.get("additionalProperties", "properties" not in each) for each in alternatives
        ),
    }


def _with_word(run: Runner, key: str, word: str) -> Runner:
    return lambda arguments, ctx: run({key: word, **arguments}, ctx)


def _into_params(run: Runner, key: str) -> Runner:
    def call(arguments: dict[str, Any], ctx: Any) -> Any:
        params = {name: value for name, value in arguments.items() if name != key}
        if isinstance(params.get("params"), dict):
            params = params.pop("params") | params
        return run(({key: arguments[key]} if key in arguments else {}) | {"params": params}, ctx)

    return call


def _runner(function: Any, is_tool: bool) -> tuple[Runner, bool]:
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    takes_context = not is_tool
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        takes_context = False
    if not is_tool:
        return (function if takes_context else lambda arguments, ctx: function(arguments)), is_async

    async def run_tool(arguments: dict[str, Any], ctx: Any) -> Any:
        return tool_output(await function(arguments))

    return (run_tool if is_async else lambda arguments, ctx: tool_output(function(arguments))), is_async


def tool_output(result: Any) -> Any:
    """The output of a tool's `success`, `output`, `error` result. A failure is raised."""
    if getattr(result, "success", None) is True:
        return getattr(result, "output", None)
    parts = result if isinstance(result, Mapping) else {name: getattr(result, name, None) for name in _RESULT_FIELDS}
    success, output, error = map(parts.get, _RESULT_FIELDS)
    if not isinstance(success, bool):
        return result
    if success:
        return result if "output" not in parts and parts.keys() - {*_RESULT_FIELDS} else output
    details = error if isinstance(error, Mapping) else {"message": error}
    message = details.get("message") or details.get("msg") or error or output or "the tool failed and gave no reason"
    raise ModuleError(to_text(message) if isinstance(message, dict | list) else str(message), code=details.get("code"))
