"""Typed functions, and classes of them, as modules."""

from __future__ import annotations

import inspect
import keyword
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from ..errors import ModuleError
from ..values.paths import spell
from .decorators import MARK
from .description import CallContext, Operation, Schema
from .schemas import ACCESS, Schemas, properties

_SCALARS = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}


class Access(NamedTuple):
    """Marks a parameter as a path or URL that needs a permission."""

    kind: Literal["read", "write", "net"]

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {**handler(schema), ACCESS: self.kind}


#: Annotate a parameter with one of these, and the checker and the dispatcher hold it to the run's `Permissions`.
ReadPath = Annotated[str, Access("read")]
WritePath = Annotated[str, Access("write")]
Url = Annotated[str, Access("net")]


class _NeedsPydantic(Exception):
    """The annotation is more than JSON's own types."""


def typed_operation(module: str, name: str | None, function: Any) -> Operation:
    """Describe an `@action` function or bound method."""
    options = getattr(function, MARK)
    hints = typing.get_type_hints(inspect.unwrap(function), include_extras=True)
    signature = inspect.signature(function).parameters.values()
    if any(each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) for each in signature):
        raise TypeError(f"'{module}' has positional-only parameters, but a plan passes arguments by name")
    context = next((each.name for each in signature if _is_context(hints.get(each.name))), None)
    declared = {
        _spelled(each.name): each for each in signature if each.kind != each.VAR_KEYWORD and each.name != context
    }
    annotations = {spelled: hints.get(each.name, Any) for spelled, each in declared.items()}
    defaults = {spelled: each.default for spelled, each in declared.items() if each.default is not each.empty}
    rest = next((hints.get(each.name, Any) for each in signature if each.kind == each.VAR_KEYWORD), None)
    load = None
    try:
        if any(type(default).__name__ == "FieldInfo" for default in defaults.values()):
            raise _NeedsPydantic
        schema = _plain_inputs(annotations, defaults)
    except _NeedsPydantic:
        schema, load = _pydantic_inputs(annotations, defaults)
    schemas = Schemas(schema)
    parameters = {
        spelled: schemas.parameter(spelled, inner, spelled in schema.get("required", ()))
        for spelled, inner in properties(schema).items()
    }
    output = options.get("output_schema") or _output_schema(hints.get("return", Any))
    renamed = {spelled: each.name for spelled, each in declared.items() if spelled != each.name}

    def run_as_given(arguments: dict[str, Any], ctx: Any) -> Any:
        return function(**arguments)

    def run(arguments: dict[str, Any], ctx: Any) -> Any:
        if load:
            arguments = load(arguments)
        if renamed:
            arguments = {renamed.get(key, key): value for key, value in arguments.items()}
        return function(**arguments, **{context: ctx}) if context else function(**arguments)

    return Operation(
        module=module,
        name=name,
        description=options.get("description") or inspect.getdoc(function) or "",
        parameters=parameters,
        extra=None if rest is None else schemas.parameter("", _rest_schema(rest)),
        run=run if load or renamed or context else run_as_given,
        is_async=inspect.iscoroutinefunction(function),
        output=Schemas(output).shape(output),
        output_schema=output,
        takes_context=context is not None,
    )


def _is_context(annotation: Any) -> bool:
    """Whether it is `ExecutionContext`, alone or as in `ExecutionContext | None`."""
    if typing.get_origin(annotation) in (Annotated, typing.Union, types.UnionType):
        return any(map(_is_context, typing.get_args(annotation)))
    return isinstance(annotation, type) and issubclass(annotation, CallContext)


def _spelled(name: str) -> str:
    """A plan writes `from_` as `from`."""
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


def _plain_inputs(annotations: dict[str, Any], defaults: dict[str, Any]) -> Schema:
    fields = {name: _plain_schema(annotation) for name, annotation in annotations.items()}
    for name, default in defaults.items():
        if type(default) in _SCALARS:
            fields[name]["default"] = default
    return {"type": "object", "properties": fields, "required": [name for name in fields if name not in defaults]}


def _rest_schema(annotation: Any) -> Schema:
    """For `**rest`, whose values are never converted."""
    try:
        return _plain_schema(annotation)
    except _NeedsPydantic:
        return {}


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
    if origin is Annotated and all(isinstance(remark, Access) for remark in inner[1:]):
        return _plain_schema(inner[0]) | {ACCESS: inner[1].kind}
    raise _NeedsPydantic


def _pydantic_inputs(annotations: dict[str, Any], defaults: dict[str, Any]) -> tuple[Schema, Callable[[Any], Any]]:
    """The schema of the arguments, and a function that turns plain arguments into the annotated types."""
    import pydantic
    from pydantic.json_schema import GenerateJsonSchema

    # Aliases, because pydantic reserves names such as `schema` and `_id`.
    names = {f"field{index}": name for index, name in enumerate(annotations)}
    fields: dict[str, Any] = {
        field: (Annotated[annotations[name], pydantic.Field(validation_alias=name)], defaults.get(name, ...))
        for field, name in names.items()
    }
    model = pydantic.create_model("Arguments", **fields)

    class FromPlanValues(GenerateJsonSchema):
        """Whatever an action has given fits a parameter of the same type."""

        def timedelta_schema(self, schema: Any) -> Any:
            return {"anyOf": [{"type": "number"}, super().timedelta_schema(schema)]}

        def model_schema(self, schema: Any) -> Any:
            found = super().model_schema(schema)
            for name, field in schema["cls"].model_computed_fields.items():
                found.setdefault("properties", {})[field.alias or name] = {"description": "Computed; it is ignored."}
            return found

    schema = model.model_json_schema(schema_generator=FromPlanValues)

    def load(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            loaded = vars(model.model_validate(arguments, strict=False))  # a plan has no dates or tuples
        except pydantic.ValidationError as error:
            problems = (f"{spell(str(each['loc'][0]), each['loc'][1:])}: {each['msg']}" for each in error.errors()[:5])
            raise ModuleError("; ".join(problems), retry=False) from None
        rest = {name: value for name, value in arguments.items() if name not in properties(schema)}
        return rest | {name: loaded[field] for field, name in names.items()}

    return schema, load


def _output_schema(annotation: Any) -> Schema:
    try:
        return _plain_schema(annotation)
    except _NeedsPydantic:
        import pydantic
        from pydantic.json_schema import GenerateJsonSchema

    class AsPlanValues(GenerateJsonSchema):
        def decimal_schema(self, schema: Any) -> Any:
            return {"type": "number"}

        timedelta_schema = decimal_schema

        def dataclass_args_schema(self, schema: Any) -> Any:
            """A dataclass has its aliases inside a model and not on its own, so there the run decides."""
            has_alias = any(field.get("serialization_alias") for field in schema["fields"])
            return {"type": "object"} if has_alias else super().dataclass_args_schema(schema)

    try:
        return pydantic.TypeAdapter(annotation).json_schema(mode="serialization", schema_generator=AsPlanValues)
    except pydantic.PydanticUserError:
        return {}  # a type that pydantic cannot describe: the run decides
