"""A JSON Schema in the form that the APIs ask of structured output."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from ..chat import field


def schema_of(request: Any) -> dict[str, Any] | None:
    """The schema that the reply is to fit, if any, with no further fields allowed in an object that lists its own.

    The APIs demand that. It only narrows the schema, so whatever fits this one fits the original.

    >>> schema_of({"response_format": {"type": "json_schema", "json_schema": {"properties": {"a": {}}}}})
    {'properties': {'a': {}}, 'additionalProperties': False}
    """
    given = field(field(request, "response_format"), "json_schema")
    if given is None:
        return None
    schema = deepcopy(dict(given))
    for part in _parts(schema):
        listed = part.get("properties", {}).keys()
        if listed and listed >= set(part.get("required", ())) and not _is_composed(part):
            part.setdefault("additionalProperties", False)
    return schema


def is_strict(schema: dict[str, Any]) -> bool:
    """Whether OpenAI's strict mode can take it: every object is closed, and all its fields are required."""
    objects = [part for part in _parts(schema) if part.get("type") == "object"]
    return all(
        part.get("additionalProperties") is False and part.get("properties", {}).keys() == set(part.get("required", ()))
        for part in objects
    )


def needs_wrapping(schema: dict[str, Any] | None) -> bool:
    """OpenAI takes only an object at the top, so a list or a scalar is asked for as the one field of an object."""
    return schema is not None and schema.get("type") in ("array", "string", "number", "integer", "boolean")


def wrapped(schema: dict[str, Any]) -> dict[str, Any]:
    inner = {key: value for key, value in schema.items() if key != "$defs"}
    outer = {"type": "object", "properties": {"value": inner}, "required": ["value"], "additionalProperties": False}
    return outer | {key: schema[key] for key in schema.keys() - inner.keys()}


def unwrapped(text: str) -> str:
    """The JSON of the value in a reply to a `wrapped` schema. Any other reply stays as it is."""
    with suppress(ValueError):
        if type(reply := json.loads(text)) is dict and reply.keys() == {"value"}:
            return json.dumps(reply["value"], ensure_ascii=False)
    return text


def _is_composed(schema: dict[str, Any]) -> bool:
    """Such a schema may list further fields elsewhere."""
    return not schema.keys().isdisjoint(("allOf", "anyOf", "oneOf", "$ref", "if"))


def _parts(schema: Any) -> Iterator[dict[str, Any]]:
    """The schema and those inside it, each of which describes a whole value."""
    if not isinstance(schema, dict):
        return
    yield schema
    if "allOf" in schema:
        return
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), schema.get("items")]
    alternatives = () if "properties" in schema else schema.get("anyOf", ())
    for each in (*inner, *alternatives):
        yield from _parts(each)
