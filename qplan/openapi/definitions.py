"""A document's schemas as JSON Schemas that stand alone, so that checking one call never reads the whole document."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

from ..modules.description import Schema
from ..modules.schemas import TRUSTED, Schemas, ShapesByReference
from .document import Document, list_at, object_at

_DEEPEST = 60
#: The keywords that hold a schema or a list of them, and those that hold schemas by name.
_NESTING = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "contains", "additionalProperties", "propertyNames"),
}
_MAPS = {"properties", "patternProperties", "dependentSchemas"}
#: The keywords that are copied as they are. Any other, such as `example` or another extension, is dropped.
_KEPT = {
    *("type", "enum", "const", "default", "description", "format", "nullable", "readOnly", "contentMediaType"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern"),
    *("minItems", "maxItems", "uniqueItems", "required", "dependentRequired", "minProperties", "maxProperties"),
    TRUSTED,
}


class Definitions:
    def __init__(self, document: Document) -> None:
        self._document = document
        #: By `$ref`: its name under `$defs`, the schema that it points to, converted, and the `$ref`s in that.
        self._converted: dict[str, tuple[str, Any, list[str]]] = {}
        self._shapes: ShapesByReference = {}

    def reader(self, standalone: Schema) -> Schemas:
        """Many operations refer to the same schemas, whose shapes are worked out once for all."""
        return Schemas(standalone, known_shapes=self._shapes)

    def standalone(self, schema: Mapping[str, Any]) -> Schema:
        """The schema, with all that it refers to under its own `$defs`."""
        references: list[str] = []
        result: Schema = self._convert(schema, references, 0)
        definitions = {}
        while references:
            name, definition, further = self._definition(references.pop())
            if name not in definitions:
                definitions[name] = definition
                references += further
        return result | {"$defs": definitions} if definitions else result

    def _definition(self, reference: str) -> tuple[str, Any, list[str]]:
        if reference not in self._converted:
            references: list[str] = []
            definition = self._convert(self._document.target(reference), references, 0)
            self._converted[reference] = _name_of(reference), definition, references
        return self._converted[reference]

    def _convert(self, schema: Any, references: list[str], depth: int) -> Any:
        """Adds the `$ref`s that it meets to `references`. What cannot be read allows anything."""
        if isinstance(schema, list) and depth < _DEEPEST:
            return [self._convert(inner, references, depth + 1) for inner in schema]
        if not isinstance(schema, Mapping) or depth >= _DEEPEST:
            return schema if isinstance(schema, bool) else {}
        result = {}
        for key, value in schema.items():
            if key in _KEPT:
                result[key] = value
            elif key in _NESTING:
                result[key] = self._convert(value, references, depth + 1)
            elif key in _MAPS and isinstance(value, Mapping):
                result[key] = {name: self._convert(inner, references, depth + 1) for name, inner in value.items()}
            elif key == "$ref" and isinstance(value, str):
                references.append(value)
                result[key] = "#/$defs/" + quote(_name_of(value).replace("~", "~0").replace("/", "~1"))
        return self._as_servers_read_it(result, schema)

    def _as_servers_read_it(self, result: Schema, schema: Mapping[str, Any]) -> Schema:
        if "oneOf" in result and "anyOf" not in result:
            # Alternatives often overlap, and a server takes a value that fits several.
            result["anyOf"] = result.pop("oneOf")
        if "discriminator" in schema and "anyOf" not in result:
            result.setdefault("additionalProperties", True)  # It stands for its subtypes, which have more fields.
        if required := list_at(schema, "required"):
            fields = object_at(schema, "properties")
            result["required"] = [name for name in required if not self._is_read_only(object_at(fields, str(name)))]
        return result

    def _is_read_only(self, field: Mapping[str, Any]) -> bool:
        """Only replies have such a field."""
        target = self._document.target(field.get("$ref"))
        return any(isinstance(each, Mapping) and each.get("readOnly") is True for each in (field, target))


def _name_of(reference: str) -> str:
    return unquote(reference).removeprefix("#/components/schemas/")
