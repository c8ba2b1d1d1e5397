"""Functions and objects that take a dict of inputs, and tools, as operations."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import ModuleError
from ..values.text import to_text
from .description import Operation, Schema
from .schemas import OddSchema, Schemas, properties, required_names

Runner = Callable[[dict[str, Any], Any], Any]

#: The arguments that an operation word may fill.
OP_KEYS = ("op", "operation", "action")
_RESULT_FIELDS = ("success", "output", "error")


def schema_operations(name: str, source: Any, get: Callable[..., Any]) -> tuple[str | None, dict[Any, Operation]]:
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
    results = Schemas(output or {})
    shape = results.shape(output)
    variants = schemas.variants(root)
    declared = {key for variant in variants for key in properties(variant)}
    op_key = next((key for key in OP_KEYS if key in declared), None)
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
        return Operation(
            name, word, "", parameters, extra, call, is_async, shape, output, validate=whole, wraps_params=wrapped
        )

    operations = {word: operation(word, alternatives) for word, alternatives in by_word.items()}
    for side, read in (("input", schemas), ("output", results)):
        if read.oddity:
            raise OddSchema(f"the {side} schema of '{name}' is not JSON Schema: {read.oddity}")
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
    text = to_text(message) if isinstance(message, dict | list) else str(message)
    retry, in_doubt = details.get("retry") is not False, details.get("in_doubt") is True
    wait = _seconds(details.get("retry_after"))
    raise ModuleError(text, code=details.get("code"), retry=retry, in_doubt=in_doubt, retry_after=wait)


def _seconds(value: Any) -> float | None:
    """A tool's `retry_after`, if it is a length of time. Anything else must not hide the failure that it came with."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return value if is_number and 0 <= value <= sys.float_info.max else None
