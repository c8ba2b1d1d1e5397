"""The arguments of a typed function as one pydantic model. Importing this imports pydantic."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from ..errors import ModuleError
from ..values.paths import spell
from ..values.typed_dicts import admit_typed_dicts
from .coercions import coercion, compact_dates, decimals
from .description import Schema
from .schemas import TAKES_DECIMALS

#: Turns a plan's arguments into the keyword arguments of a function.
Loader = Callable[[dict[str, Any]], dict[str, Any]]


class _FromPlanValues(GenerateJsonSchema):
    """Whatever an action has given fits a parameter of the same type."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def timedelta_schema(self, schema: Any) -> Any:
        return {"anyOf": [{"type": "number"}, super().timedelta_schema(schema)]}

    def decimal_schema(self, schema: Any) -> Any:
        described = super().decimal_schema(schema)
        described["anyOf"][0]["format"] = "decimal"
        return described

    def model_schema(self, schema: Any) -> Any:
        return _with_computed(super().model_schema(schema), schema["cls"])

    def dataclass_schema(self, schema: Any) -> Any:
        return _with_computed(super().dataclass_schema(schema), schema["cls"])


def _with_computed(schema: Schema, kind: Any) -> Schema:
    decorators = getattr(kind, "__pydantic_decorators__", None)
    for name, field in decorators.computed_fields.items() if decorators else ():
        schema.setdefault("properties", {})[field.info.alias or name] = {"description": "Computed; it is ignored."}
    return schema


def can_describe(annotation: Any) -> bool:
    """Whether a plan could write a value of this type."""
    try:
        admit_typed_dicts(annotation)
        TypeAdapter(annotation).json_schema()
    except (PydanticUserError, NameError):
        return False
    return True


def modelled(parameters: Mapping[str, inspect.Parameter], rest: Any) -> tuple[Schema, Loader]:
    """The schema of the parameters, and their loader.

    `parameters` are by the names that a plan writes. `rest` is the annotation of `**rest`, or None.
    """
    # The fields are numbered, because pydantic reserves names such as `schema` and `_id`.
    numbered = {f"field{index}": name for index, name in enumerate(parameters)}
    fields: dict[str, Any] = {field: _field(name, parameters[name]) for field, name in numbered.items()}
    base = None
    if rest is not None:
        admit_typed_dicts(rest)
        base = create_model("Rest", __config__=ConfigDict(extra="allow"), __pydantic_extra__=dict[str, rest])
    model = create_model("Arguments", __base__=base, **fields)
    schema = model.model_json_schema(schema_generator=_FromPlanValues)
    as_text = json.dumps(schema, default=str)
    coercions = []
    if '"format": "date' in as_text:
        coercions.append(coercion(schema, compact_dates))
    if '"format": "decimal"' in as_text:
        coercions.append(coercion(schema, decimals))
        schema[TAKES_DECIMALS] = True
    validate = model.__pydantic_validator__.validate_python
    keywords = {field: parameters[name].name for field, name in numbered.items()}
    # Python gives these their defaults itself. pydantic would give each call a copy, of a shared list or client too.
    defaulted = {field for field, name in numbered.items() if _has_own_default(parameters[name])}

    def load(arguments: dict[str, Any]) -> dict[str, Any]:
        for coerce in filter(None, coercions):
            arguments = coerce(arguments)
        try:
            # Not strict, since a plan has no dates or tuples.
            loaded = validate(arguments, strict=False)
        except ValidationError as error:
            problems = (f"{spell(str(each['loc'][0]), each['loc'][1:])}: {each['msg']}" for each in error.errors()[:5])
            raise ModuleError("; ".join(problems), retry=False) from None
        left_out = defaulted - loaded.__pydantic_fields_set__
        given = {keywords[field]: value for field, value in vars(loaded).items() if field not in left_out}
        return given if rest is None else loaded.__pydantic_extra__ | given

    return schema, load


def _has_own_default(parameter: inspect.Parameter) -> bool:
    return parameter.default is not parameter.empty and not isinstance(parameter.default, FieldInfo)


def _field(name: str, parameter: inspect.Parameter) -> tuple[Any, Any]:
    admit_typed_dicts(parameter.annotation)
    kind, *remarks = _split(parameter.annotation)
    # The last `Field` wins, so an alias of the author's replaces this one.
    annotation = Annotated[kind, Field(validation_alias=name), *remarks]  # type: ignore[valid-type]
    if not _has_own_default(parameter):
        return annotation, Field() if parameter.default is parameter.empty else parameter.default
    return annotation, parameter.default


def _split(annotation: Any) -> tuple[Any, ...]:
    return (annotation.__origin__, *annotation.__metadata__) if hasattr(annotation, "__metadata__") else (annotation,)
