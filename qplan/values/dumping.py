"""A host's typed values, dumped by pydantic as their JSON schemas describe them. Importing this imports pydantic.

pydantic's JSON mode runs every serialiser, but makes text of a `Decimal` and null of NaN. Its Python mode keeps such
values, but skips the serialisers that are for JSON alone. So a type that may have those is dumped in both modes, and
the two are merged.
"""

from __future__ import annotations

import dataclasses
import datetime
import typing
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any

from pydantic import BaseModel, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError, to_jsonable_python

from .budget import checkpoint, current
from .typed_dicts import admit_typed_dicts

#: The types that a plan holds otherwise than JSON mode writes them.
_KEPT = (Decimal, Fraction, float, datetime.datetime, datetime.time, datetime.timedelta)
#: The kinds of core schema that Python mode leaves as objects which a plan takes as they are, or goes into.
_AS_IN_PYTHON = {
    *("none", "bool", "int", "float", "decimal", "str", "literal", "enum", "uuid"),
    *("date", "time", "datetime", "timedelta", "list", "tuple", "set", "frozenset", "dict"),
    *("nullable", "default", "union", "tagged-union", "definitions", "definition-ref"),
    *("model", "model-fields", "model-field", "computed-field", "typed-dict", "typed-dict-field"),
    *("dataclass", "dataclass-args", "dataclass-field", "function-before", "function-after", "function-wrap"),
}
#: The keys of a core schema under which there are no further schemas.
_NOT_SCHEMAS = {"metadata", "default", "expected", "members", "function", "config", "serialization"}
#: The items of a list that are dumped in one call, during which no other thread runs.
_BATCH = 2048


@dataclasses.dataclass
class _Never:
    """A type that no result has."""


class Dumper:
    """Dumps the values of one type."""

    def __init__(self, annotation: Any) -> None:
        self._adapter: TypeAdapter[Any] = TypeAdapter(annotation)
        #: In a union, pydantic checks at every depth that a value has the type before it dumps it as that type.
        self._checking: TypeAdapter[Any] = TypeAdapter(typing.Union[annotation, _Never])  # noqa: UP007
        self._is_list = typing.get_origin(annotation) is list
        parts = list(_parts(self._adapter.core_schema))
        self._to_python = self._adapter.serializer.to_python
        # A model has validated its fields, and a flat dataclass has none that could lose anything.
        is_flat = sum(part["type"] in ("model", "dataclass", "typed-dict") for part in parts) == 1
        self._sure_to_fit = annotation if is_flat or hasattr(annotation, "model_fields") else None
        configs = [part.get("config", {}) for part in parts]
        #: Aliases are used, unless a model says no. Then each model's own setting holds.
        self._by_alias = None if any(config.get("serialize_by_alias") is False for config in configs) else True
        self._has_serializers = any("serialization" in part for part in parts) or any(
            setting.startswith("ser_json") for config in configs for setting in config
        )
        self._needs_json_mode = (
            self._has_serializers
            or any(part["type"] not in _AS_IN_PYTHON for part in parts)
            or any(config.get("extra_fields_behavior") == "allow" for config in configs)
        )
        #: The fields whose author has said how they are written in JSON. None stands for the whole value.
        self._spelled_out = set(_fields_with_json_serializers(self._adapter.core_schema, parts))
        #: Whether the type says anything that its values do not. `BaseModel` itself would dump any model as `{}`.
        self.adds_anything = not any(part.get("cls") is BaseModel for part in parts) and any(
            part["type"] in ("model", "dataclass", "bytes") or any(key.startswith("serialization") for key in part)
            for part in parts
        )

    @classmethod
    def of(cls, annotation: Any) -> Dumper | None:
        """None for a type that pydantic does not know."""
        try:
            admit_typed_dicts(annotation)
            return cls(annotation)
        except (PydanticUserError, PydanticUndefinedAnnotation, NameError):
            return None

    def json_schema(self) -> dict[str, Any]:
        generator = _AsPlanValues if self._by_alias else _WithOwnAliases
        return self._adapter.json_schema(
            mode="serialization", by_alias=bool(self._by_alias), schema_generator=generator
        )

    def dump(self, value: Any) -> Any:
        """The value as lists and dicts, whose items may still be dates, decimals and the like."""
        try:
            python = self._to_python(value, by_alias=self._by_alias, warnings=False)
        except TypeError:  # Python mode cannot put the dicts that it makes of models back into their set.
            return self._to_python(value, mode="json", by_alias=self._by_alias, warnings=False)
        return self._with_json_mode(value, python) if self._needs_json_mode else python

    def dump_if_it_fits(self, value: Any) -> Any:
        """Like `dump`, but a value of another type is given back as it is, since pydantic would drop its fields."""
        if type(value) is self._sure_to_fit:
            return self.dump(value)
        if self._is_list and type(value) is list:
            checkpoint(20 * len(value))
            if len(value) > _BATCH:
                batches = (value[start : start + _BATCH] for start in range(0, len(value), _BATCH))
                return list(chain.from_iterable(map(self.dump_if_it_fits, batches)))
        try:
            dumped = self._checking.serializer.to_python(value, by_alias=self._by_alias, warnings="error")
        except (PydanticSerializationError, TypeError):
            self.dump(value)  # If it was a serialiser that failed, this raises its error.
            return value
        return self._with_json_mode(value, dumped) if self._needs_json_mode else dumped

    def _with_json_mode(self, value: Any, python: Any) -> Any:
        try:
            json = self._to_python(value, mode="json", by_alias=self._by_alias, warnings=False, fallback=_unknown)
        except (TypeError, ValueError):
            if self._has_serializers:
                raise
            return python  # JSON mode stumbles over some values, such as pandas' NaT.
        return self._merged(python, json, None in self._spelled_out)

    def _merged(self, python: Any, json: Any, is_spelled_out: bool) -> Any:
        """What JSON mode gave, but with Python mode's value wherever no serialiser has had a say."""
        kind = type(json)
        if kind is type(python) and json == python:
            return json
        if kind is dict and type(python) is dict:
            if len(json) == len(python) and not all(type(key) is str for key in python):
                python = dict(zip(json, python.values()))
            return {
                key: self._merged(python.get(key, item), item, is_spelled_out or key in self._spelled_out)
                for key, item in json.items()
            }
        if kind is list and isinstance(python, Iterator):
            # JSON mode has used it up, so this work must not be interrupted and started again.
            current.get().allowance = None
            return json
        if kind is list and isinstance(python, set | frozenset):
            as_written = to_jsonable_python(python, fallback=_unknown)
            return python if sorted(map(str, as_written)) == sorted(map(str, json)) else json
        if kind is list and isinstance(python, list | tuple) and len(python) == len(json):
            return [self._merged(*pair, is_spelled_out) for pair in zip(python, json)]
        if json == _UNKNOWN or (json is None and isinstance(python, float) and not is_spelled_out):
            return python
        is_kept = isinstance(python, _KEPT) and not is_spelled_out
        return python if is_kept and json == to_jsonable_python(python) else json


#: What JSON mode writes for an object that pydantic does not know, such as one of numpy's.
_UNKNOWN = "\0unknown"


def _unknown(value: Any) -> str:
    return _UNKNOWN


def _parts(schema: Any) -> Iterator[dict[str, Any]]:
    """A core schema, and all the schemas and fields in it."""
    if isinstance(schema, list | tuple):
        inner = list(schema)
    elif not isinstance(schema, typing.Mapping):
        return
    elif isinstance(schema.get("type"), str):
        yield dict(schema)
        inner = [each for key, each in schema.items() if key not in _NOT_SCHEMAS]
    else:
        inner = list(schema.values())
    for each in inner:
        yield from _parts(each)


def _fields_with_json_serializers(root: Any, parts: list[dict[str, Any]]) -> Iterator[str | None]:
    if _has_json_serializer(root):
        yield None
    for part in parts:
        fields = {} if part["type"] == "dataclass" else part.get("fields", {})
        for name, field in fields.items() if isinstance(fields, dict) else [(each["name"], each) for each in fields]:
            if _has_json_serializer(field["schema"]):
                yield from (name, field.get("serialization_alias", name))


def _has_json_serializer(schema: Any) -> bool:
    """Whether a value, or each of its items, has a serialiser for JSON alone."""
    if schema.get("serialization", {}).get("when_used") in ("json", "json-unless-none"):
        return bool(schema["type"] != "model")
    inner = schema.get("schema") or schema.get("items_schema") or schema.get("values_schema")
    return isinstance(inner, dict) and _has_json_serializer(inner)


class _AsPlanValues(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def decimal_schema(self, schema: Any) -> Any:
        return {"type": "number"}

    def timedelta_schema(self, schema: Any) -> Any:
        return {"type": "number"}

    def fraction_schema(self, schema: Any) -> Any:
        return {"type": "number"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Any:
        """A part that pydantic cannot describe is left to the run."""
        return {}


class _WithOwnAliases(_AsPlanValues):
    """Has aliases only in the models that ask for them."""

    def generate_inner(self, schema: Any) -> Any:
        outer = self.by_alias
        if "config" in schema:
            self.by_alias = schema["config"].get("serialize_by_alias", False)
        found = super().generate_inner(schema)
        self.by_alias = outer
        return found
