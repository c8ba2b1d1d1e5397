"""Typed functions, and classes of them, as modules."""

from __future__ import annotations

import inspect
import keyword
import types
import typing
from collections import abc
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal, LiteralString, NamedTuple, TypeVar

from ..errors import ModuleError
from .annotations import annotated_function, resolved
from .coercions import coercion, floats
from .decorators import MARK
from .description import CallContext, Operation, Runner, Schema
from .generators import listing, yields
from .schemas import ACCESS, LITERAL, TRUSTED, Schemas, properties
from .traits import Traits

T = TypeVar("T")

_SCALARS = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}
_ITERATORS = (abc.Iterator, abc.Iterable, abc.Generator, abc.AsyncIterator, abc.AsyncIterable, abc.AsyncGenerator)
#: The default of a parameter that is simply not passed.
_LEFT_OUT = object()


class Mark(NamedTuple):
    """A remark in `Annotated` that adds a keyword to a parameter's schema."""

    keyword: str
    value: str | bool

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {**handler(schema), self.keyword: self.value}


#: Annotate a parameter with one of these, and the checker and the dispatcher hold it to the run's `Permissions`.
ReadPath = Annotated[str, Mark(ACCESS, "read")]
WritePath = Annotated[str, Mark(ACCESS, "write")]
Url = Annotated[str, Mark(ACCESS, "net")]
#: `Trusted[str]` takes no value that outside data can reach, unless a person reviews the call.
Trusted = Annotated[T, Mark(TRUSTED, True)]
#: What a `LiteralString` becomes, since pydantic does not know that.
_LITERAL_TEXT = Annotated[str, Mark(LITERAL, True)]


class _NeedsPydantic(Exception):
    """The annotation is more than JSON's own types."""


def typed_operation(module: str, name: str | None, function: Any, traits: Traits) -> Operation:
    """Describe a callable that `@action` has marked."""
    options = getattr(function, MARK)
    signature = inspect.signature(function)
    fixed = _fixed_keywords(function)
    given = [_typed(module, each, function) for each in signature.parameters.values() if each.name not in fixed]
    given = [each for parameter in given for each in _unpacked(parameter)]
    context = next((each.name for each in given if _is_context(each.annotation)), None)
    rest = next((each.annotation for each in given if each.kind == each.VAR_KEYWORD), None)
    declared = {_spelled(each.name): each for each in given if each.kind != each.VAR_KEYWORD and each.name != context}
    try:
        schema, load = _plain_inputs(declared, rest, traits.borrows)
    except _NeedsPydantic:
        schema, load = _pydantic_inputs(module, declared, rest)
    schemas = Schemas(schema)
    parameters = {
        spelled: schemas.parameter(spelled, inner, spelled in schema.get("required", ()))
        for spelled, inner in properties(schema).items()
    }
    # Through `**rest`, a plan must not reach a parameter under a name that was not checked.
    closed = fixed | {each.name for each in given if each.kind != each.VAR_KEYWORD} - parameters.keys()
    run = _runner(function, load, context, set() if rest is None else closed)

    source = annotated_function(function)
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(source)
    returns = _result_type(signature, function)
    is_iterator = (typing.get_origin(returns) or returns) in _ITERATORS
    if is_iterator:
        returns = list[(*typing.get_args(returns), Any)[0]]  # type: ignore[misc]
    if is_iterator or yields(source) or (returns is Any and not is_async and not traits.pure):
        run = listing(run, is_async)
    output, dump = _outputs(returns)
    output = options.get("output_schema") or output
    return Operation(
        module=module,
        name=name,
        description=options.get("description") or inspect.getdoc(function) or "",
        parameters=parameters,
        extra=None if rest is None else schemas.parameter("", schema["additionalProperties"]),
        run=run,
        is_async=is_async,
        output=Schemas(output).shape(output),
        output_schema=output,
        dump=dump,
        takes_context=context is not None,
    )


def _runner(function: Any, load: Callable[[Any], Any] | None, context: str | None, closed: set[str]) -> Runner:
    def run_as_given(arguments: dict[str, Any], ctx: Any) -> Any:
        return function(**arguments)

    def run(arguments: dict[str, Any], ctx: Any) -> Any:
        if closed and (names := closed & arguments.keys()):
            raise ModuleError(f"it has no argument '{min(names)}'", retry=False)
        if load:
            arguments = load(arguments)
        return function(**arguments, **{context: ctx}) if context else function(**arguments)

    return run if load or context or closed else run_as_given


def _fixed_keywords(function: Any) -> set[str]:
    """The arguments that a `partial` has settled. A plan neither sees nor sets them."""
    function = inspect.unwrap(function, stop=lambda each: isinstance(each, partial))
    return {*function.keywords, *_fixed_keywords(function.func)} if isinstance(function, partial) else set()


def _typed(module: str, parameter: inspect.Parameter, function: Any) -> inspect.Parameter:
    """The parameter, with a type as its annotation."""
    if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
        raise TypeError(f"'{module}' has positional-only parameters, but a plan passes arguments by name")
    try:
        return parameter.replace(annotation=_with_literal_marked(resolved(parameter.annotation, function)))
    except NameError as error:
        # It cannot be taken to allow anything: the name may stand for a `ReadPath`, say.
        raise TypeError(
            f"the type of '{parameter.name}' in '{module}' cannot be found ({error}): define or import it in that file"
        ) from None


def _with_literal_marked(annotation: Any) -> Any:
    if annotation == LiteralString | None:
        return _LITERAL_TEXT | None
    return _LITERAL_TEXT if annotation is LiteralString else annotation


def _unpacked(parameter: inspect.Parameter) -> list[inspect.Parameter]:
    """The parameter, or those that `**options: Unpack[Options]` stands for."""
    if getattr(typing.get_origin(parameter.annotation), "_name", None) != "Unpack":
        return [parameter]
    (options,) = typing.get_args(parameter.annotation)
    parameters = []
    for name, hint in typing.get_type_hints(options, include_extras=True).items():
        is_required = name in options.__required_keys__
        if typing.get_origin(hint) in (typing.Required, typing.NotRequired):
            is_required = typing.get_origin(hint) is typing.Required
            (hint,) = typing.get_args(hint)
        default = parameter.empty if is_required else _LEFT_OUT
        parameters.append(inspect.Parameter(name, parameter.KEYWORD_ONLY, default=default, annotation=hint))
    return parameters


def result_schema(function: Any) -> Schema | None:
    """The schema of what a function is annotated to return, if that says anything."""
    return _outputs(_result_type(inspect.signature(function), function))[0] or None


def _result_type(signature: inspect.Signature, function: Any) -> Any:
    try:
        return resolved(signature.return_annotation, function)
    except NameError:
        return Any


def _is_context(annotation: Any) -> bool:
    """Whether it is `ExecutionContext`, alone or as in `ExecutionContext | None`."""
    if typing.get_origin(annotation) in (Annotated, typing.Union, types.UnionType):
        return any(map(_is_context, typing.get_args(annotation)))
    return isinstance(annotation, type) and issubclass(annotation, CallContext)


def _spelled(name: str) -> str:
    """A plan writes `from_` as `from`."""
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


def _plain_inputs(
    declared: Mapping[str, inspect.Parameter], rest: Any, borrows: bool
) -> tuple[Schema, Callable[[Any], Any] | None]:
    """The schema of arguments that have JSON's own types, and what converts them, if anything must."""
    fields = {name: _plain_schema(each.annotation) for name, each in declared.items()}
    for name, each in declared.items():
        if type(each.default).__name__ == "FieldInfo":
            raise _NeedsPydantic
        if type(each.default) in _SCALARS:
            fields[name]["default"] = each.default
    required = [name for name, each in declared.items() if each.default is each.empty]
    schema: Schema = {"type": "object", "properties": fields, "required": required}
    if rest is not None:
        schema["additionalProperties"] = _plain_schema(rest)
    coerce = None if borrows else coercion(schema, floats)
    renamed = {name: each.name for name, each in declared.items() if name != each.name}

    def load(arguments: dict[str, Any]) -> dict[str, Any]:
        return {renamed.get(key, key): value for key, value in (coerce(arguments) if coerce else arguments).items()}

    return schema, load if renamed else coerce


def _plain_schema(annotation: Any) -> Schema:
    """The schema of JSON's own types. These need no conversion, which spares most plans pydantic's slow import."""
    origin = typing.get_origin(annotation) or annotation
    inner = typing.get_args(annotation)
    if origin is Any or origin is object:
        return {}
    if isinstance(origin, type) and origin in _SCALARS:
        return {"type": _SCALARS[origin]}
    if origin is list:
        return {"type": "array", "items": _plain_schema(inner[0] if inner else Any)}
    if origin is dict and (not inner or inner[0] is str):
        return {"type": "object", "additionalProperties": _plain_schema(inner[1] if inner else Any) or True}
    if origin is Literal and all(type(value) in _SCALARS for value in inner):
        return {"enum": list(inner)}
    if origin is typing.Union or origin is types.UnionType:
        return {"anyOf": [_plain_schema(branch) for branch in inner]}
    if origin is Annotated and all(isinstance(remark, Mark) for remark in inner[1:]):
        return _plain_schema(inner[0]) | dict(inner[1:])
    raise _NeedsPydantic


def _pydantic_inputs(
    module: str, declared: Mapping[str, inspect.Parameter], rest: Any
) -> tuple[Schema, Callable[[Any], Any]]:
    from .argument_models import can_describe, modelled

    try:
        return modelled(declared, rest)
    except (TypeError, RuntimeError, NameError):  # pydantic's errors are of these
        odd = {name: each for name, each in declared.items() if not can_describe(each.annotation)}
    for each in odd.values():
        if each.default is each.empty:
            raise TypeError(
                f"no plan can write the parameter '{each}' of '{module}': "
                "give it a default, or a value with functools.partial"
            )
    rest = rest if rest is None or can_describe(rest) else Any
    return modelled({name: each for name, each in declared.items() if name not in odd}, rest)


def _outputs(annotation: Any) -> tuple[Schema, Callable[[Any], Any] | None]:
    """The schema of a result, and what dumps it, if its type says more than its value does."""
    try:
        return _plain_schema(annotation), None
    except _NeedsPydantic:
        from ..values.dumping import Dumper

    dumper = Dumper.of(annotation)
    if dumper is None:
        return {}, None  # The run decides.
    return dumper.json_schema(), dumper.dump_if_it_fits if dumper.adds_anything else None
