"""Functions and objects that take a dict of inputs, and tools, as operations."""

from __future__ import annotations

import dis
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..errors import ModuleError
from ..values import shapes
from ..values.text import to_text
from .description import Operation, Runner, Schema
from .generators import listing, yields
from .schemas import OddSchema, Schemas, kinds_of, properties, required_names

#: The arguments that an operation word may fill.
OP_KEYS = ("op", "operation", "action")
_ANY_KIND = shapes.DATA & ~shapes.NULL
#: The names by which a function can get at a variable without naming it.
_SEE_ALL_LOCALS = frozenset({"locals", "vars", "eval", "exec", "f_locals"})
_RESULT_FIELDS = ("success", "output", "error")


def schema_operations(
    name: str, source: Any, declared: Callable[[str], Any]
) -> tuple[str | None, dict[str | None, Operation]]:
    """The argument that the operation word fills, and the operations by word.

    This serves the function, object and tool forms. Each has one `execute`, and a schema or the names of its inputs.
    """
    function = getattr(source, "execute", source)
    if not callable(function):
        raise TypeError(f"{source!r} is no module: use @action, or give it an id and execute(inputs, ctx)")
    is_tool = declared("id") is None
    accepts_context = not is_tool and _takes_two_arguments(function)
    run, is_async = _runner(function, is_tool, accepts_context)
    takes_context = accepts_context and _may_read_context(function)
    if yields(function):
        is_async = inspect.isasyncgenfunction(function)
        run = listing(run, is_async)
    output = _declared_schema(name, "output", declared)
    outputs = Schemas(output or {})
    shared = Operation(
        name, None, "", {}, None, run, is_async, outputs.shape(output), output, takes_context=takes_context
    )

    inputs = Schemas(_declared_schema(name, "input", declared) or _schema_of_names(name, declared("inputs")))
    variants = inputs.variants(inputs.root)
    op_key = next((key for key in OP_KEYS if any(key in properties(each) for each in variants)), None)
    by_word = _variants_by_word(inputs, variants, op_key)
    has_words = by_word.keys() != {None}
    operations = {
        word: _operation(replace(shared, name=word), inputs, either_object(alternatives), op_key, has_words)
        for word, alternatives in by_word.items()
    }
    for side, schemas in (("input", inputs), ("output", outputs)):
        if schemas.problem:
            raise OddSchema(f"the {side} schema of '{name}' is not JSON Schema: {schemas.problem}")
    if op_key is None and operations[None].extra is not None:
        op_key = "op"
    return op_key, operations


def _declared_schema(module: str, side: str, declared: Callable[[str], Any]) -> Schema | None:
    schema = declared(f"{side}_schema")
    if schema is None or schema is True:
        return None
    if not isinstance(schema, Mapping):
        raise OddSchema(f"the {side} schema of '{module}' is not JSON Schema: it is {schema!r:.60}, and not a dict")
    return schema if isinstance(schema, dict) else dict(schema)


def _schema_of_names(module: str, names: Any) -> Schema:
    if isinstance(names, str):
        raise TypeError(f"the inputs of '{module}' must be a list of names, such as [{names!r}]")
    return {} if names is None else {"properties": {name: {} for name in names}}


def _variants_by_word(inputs: Schemas, variants: list[Schema], op_key: str | None) -> dict[str | None, list[Schema]]:
    """For each operation word, the alternatives of the schema that allow it. None stands for a call with no word."""
    by_word: dict[str | None, list[Schema]] = {}
    for variant in variants:
        choices = inputs.choices(properties(variant).get(op_key or ""))
        words: list[str | None] = [word for word in choices if isinstance(word, str)]
        if not words or op_key not in required_names(variant):
            words.append(None)
        for word in words:
            by_word.setdefault(word, []).append(variant)
    return by_word


def _operation(base: Operation, inputs: Schemas, schema: Schema, op_key: str | None, has_words: bool) -> Operation:
    """`base` with the arguments that `schema` describes."""
    fields = {key: inner for key, inner in properties(schema).items() if not (has_words and key == op_key)}
    required = set(required_names(schema))
    takes_more_by_default = "properties" not in schema
    run = base.run
    has_params = op_key is not None and properties(schema).keys() == {op_key, "params"}
    wraps_params = has_params and _holds_arguments(inputs, fields["params"])
    if wraps_params:
        variants = inputs.variants(fields.pop("params"))
        schema = either_object([each for each in variants if each.get("type") != "null"] or [{}])
        fields |= properties(schema)
        required = (required - {"params"}) | set(required_names(schema))
        takes_more_by_default = not properties(schema)
        run = _into_params(run, op_key or "", any(kinds_of(each) == shapes.DATA for each in variants))
    if base.name is not None:
        run = _with_word(run, op_key or "", base.name)
    parameters = {key: inputs.parameter(key, inner, key in required) for key, inner in fields.items()}
    parameters |= {key: inputs.parameter(key, {}, True) for key in required - fields.keys() - {op_key}}
    more = True if "patternProperties" in schema else schema.get("additionalProperties", takes_more_by_default)
    return replace(
        base,
        parameters=parameters,
        extra=None if more is False else inputs.parameter("", more),
        run=run,
        validate=None if wraps_params else _spanning_validator(inputs, {op_key or "": base.name} if base.name else {}),
        wraps_params=wraps_params,
    )


def _spanning_validator(inputs: Schemas, word: dict[str, str]) -> Callable[[Any], None] | None:
    """A check of the arguments together, as the tool will get them: with its operation word."""
    validate = inputs.spanning_validator(inputs.root)
    return validate if validate is None or not word else lambda arguments: validate(word | arguments)


def _holds_arguments(inputs: Schemas, params: Any) -> bool:
    """Whether a tool's `params` is an object of arguments, and not one argument that happens to have the name."""
    kinds = [kinds_of(each) & ~shapes.NULL for each in inputs.variants(params)]
    return any(each & shapes.OBJECT for each in kinds) and all(each in (0, shapes.OBJECT, _ANY_KIND) for each in kinds)


def either_object(alternatives: list[Schema]) -> Schema:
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


def _into_params(run: Runner, key: str, is_untyped: bool) -> Runner:
    def call(arguments: dict[str, Any], ctx: Any) -> Any:
        params = {name: value for name, value in arguments.items() if name != key}
        if isinstance(params.get("params"), dict):
            params = params.pop("params") | params
        elif is_untyped and params.keys() == {"params"}:
            params = params["params"]
        return run(({key: arguments[key]} if key in arguments else {}) | {"params": params}, ctx)

    return call


def _runner(function: Any, is_tool: bool, accepts_context: bool) -> tuple[Runner, bool]:
    """The function as an operation's `run`, and whether that is async."""
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    if not is_tool:
        run = function if accepts_context else lambda arguments, ctx: function(arguments)
        return run, is_async

    def run_tool(arguments: dict[str, Any], ctx: Any) -> Any:
        return tool_output(function(arguments))

    async def await_tool(arguments: dict[str, Any], ctx: Any) -> Any:
        return tool_output(await function(arguments))

    return (await_tool if is_async else run_tool), is_async


def _may_read_context(function: Any) -> bool:
    """Most `execute(inputs, ctx)` never name `ctx`, and making one is a third of the time of a quick call."""
    position = 2 if inspect.ismethod(function) else 1
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function) or function.__code__.co_argcount <= position:
        return True
    code = function.__code__
    named = set(code.co_cellvars)
    for instruction in dis.get_instructions(code):
        if instruction.opcode in dis.haslocal:
            # Since Python 3.13, one instruction may name two variables.
            named.update(instruction.argval if type(instruction.argval) is tuple else [instruction.argval])
    return code.co_varnames[position] in named or not _SEE_ALL_LOCALS.isdisjoint(code.co_names)


def _takes_two_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    return True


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
    raise ModuleError(
        text,
        code=details.get("code"),
        retry=details.get("retry") is not False,
        in_doubt=details.get("in_doubt") is True,
        retry_after=_seconds(details.get("retry_after")),
    )


def _seconds(value: Any) -> float | None:
    """A tool's `retry_after`, if it is a length of time. Anything else must not hide the failure that it came with."""
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return value if is_number and 0 <= value <= sys.float_info.max else None
