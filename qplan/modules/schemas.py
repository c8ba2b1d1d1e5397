"""JSON Schema, as servers really send it, read into shapes and parameters."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import chain, repeat
from typing import Any

from ..errors import PlanFailed
from ..values import shapes
from ..values.paths import spell
from ..values.shapes import ANY, NOTHING, Shape
from .description import Parameter, Schema

#: The schema keyword that says which permission an argument needs.
ACCESS = "x-qplan-access"
#: The schema keyword of an argument that takes no outside data.
TRUSTED = "x-trusted"
#: The schema keyword of an argument that the plan must write as literal text.
LITERAL = "x-qplan-literal"
#: At the root of a schema of arguments: the operation gets numbers with all their digits, and converts them itself.
TAKES_DECIMALS = "x-qplan-decimals"

_KINDS = {
    "null": shapes.NULL,
    "boolean": shapes.BOOL,
    "integer": shapes.INT,
    "number": shapes.NUMBER,
    "string": shapes.TEXT,
    "array": shapes.LIST,
    "object": shapes.OBJECT,
}
#: The keywords that ask nothing of a value.
_ANNOTATIONS = {
    *("title", "description", "default", "examples", "format", "nullable", "deprecated", "$comment"),
    *(ACCESS, LITERAL, TRUSTED),
}
#: The keywords that make a rule under a condition, and all those that make one of several arguments together.
_CONDITIONAL = {"if", "dependentRequired", "dependentSchemas", "dependencies"}
_SPANNING = {"anyOf", "oneOf", "allOf", "not", "minProperties", *_CONDITIONAL}
#: Where `flatten` puts the fields that only a condition names.
_OPTIONAL = "x-qplan-conditional"
#: Where it lists those that are trusted under a condition. They count as trusted always.
_GUARDED = "x-qplan-conditionally-trusted"
_DEEPEST = 8
#: The keywords that are read as lists. `type` may be one name too.
_LISTS = {"type", "enum", "allOf", "anyOf", "oneOf", "prefixItems"}
#: The keywords that hold values, in which nothing is a keyword.
_VALUES = ("enum", "const", "default", "examples")
#: The keywords that hold schemas by name.
_MAPS = ("properties", "patternProperties", "$defs", "definitions")

#: The shapes of the `$ref`s that were read, by reference and depth.
ShapesByReference = dict[tuple[str | None, int], Shape]


class OddSchema(TypeError):
    """A module's schema has a keyword whose value JSON Schema does not allow."""


class Schemas:
    """Reads the parts of one schema document, whose `$ref`s all start at `root`.

    A short schema can stand for billions of parts, so those after the first `effort` are taken to allow anything.
    A keyword that cannot be read is ignored, and `problem` then says what was wrong with it.
    Documents in which each `$ref` means the same can share their `known_shapes`.
    """

    def __init__(self, root: Schema, effort: float = 200_000, known_shapes: ShapesByReference | None = None) -> None:
        self.root = root
        self._effort = effort
        self.problem: str | None = None
        self._shapes = {} if known_shapes is None else known_shapes

    def flatten(self, schema: Any, depth: int = 0) -> Schema:
        """A schema with its own `$ref` and `allOf` folded in."""
        self._effort -= 1
        if not isinstance(schema, dict) or depth > _DEEPEST or self._effort < 0:
            return {}
        readable = self._with_conditional_fields(self._readable(schema), depth)
        if "$ref" not in readable and "allOf" not in readable:
            return readable
        merged: Schema = {}
        own = {key: value for key, value in readable.items() if key not in ("$ref", "allOf")}
        for other in (self._resolve(readable.get("$ref")), *readable.get("allOf", ()), own):
            merged = merge(merged, self.flatten(other, depth + 1))
        return merged

    def _with_conditional_fields(self, schema: Schema, depth: int) -> Schema:
        """The schema, with the fields that it declares or requires only under a condition as optional ones."""
        if not schema.keys() & _CONDITIONAL:
            return schema
        branches = [schema.get("then"), schema.get("else")]
        for keyword in ("dependentSchemas", "dependentRequired", "dependencies"):
            rules = schema.get(keyword)
            for rule in rules.values() if isinstance(rules, dict) else ():
                branches.append({"required": rule} if isinstance(rule, list) else rule)
        found: dict[str, list[Any]] = {}
        for branch in branches:
            for variant in self.variants(branch, depth + 1):
                for name in [*properties(variant), *required_names(variant)]:
                    found.setdefault(name, []).append(properties(variant).get(name, {}))
        optional = {name: {"anyOf": each} if each[1:] else each[0] for name, each in found.items()}
        return schema | {_OPTIONAL: optional, _GUARDED: [name for name in found if self.has_trusted(found[name])]}

    def _readable(self, schema: Schema) -> Schema:
        for key in _LISTS & schema.keys():
            if not _is_readable(key, schema[key]):
                self.problem = f"its '{key}' is {json.dumps(schema[key], default=str)[:60]}"
                schema = {other: value for other, value in schema.items() if other != key}
        return schema

    def _resolve(self, reference: Any) -> Any:
        """What a `$ref` inside the document points to. Any other is never fetched, and allows anything."""
        pointer = self._pointer(reference)
        if pointer is None:
            return {}
        from urllib.parse import unquote

        node: Any = self.root
        for token in unquote(pointer).split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            node = node.get(key) if isinstance(node, dict) else None
        return node

    def _pointer(self, reference: Any) -> str | None:
        """The JSON pointer for a `$ref` inside the document, which may give one or name an anchor."""
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        return reference[1:] if reference == "#" or reference.startswith("#/") else self._anchors.get(reference)

    @cached_property
    def _anchors(self) -> dict[str, str]:
        return dict(_anchors_in(self.root, ""))

    def variants(self, schema: Any, depth: int = 0) -> list[Schema]:
        """The alternatives that a schema allows: itself, or each branch of its `anyOf` or `oneOf`."""
        schema = self.flatten(schema, depth)
        branches = schema.get("anyOf") or schema.get("oneOf")
        if not branches or depth > 3:
            return [schema]
        shared = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
        return [merge(shared, variant) for branch in branches for variant in self.variants(branch, depth + 1)]

    def shape(self, schema: Any, depth: int = 0) -> Shape:
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return ANY
        reference = _only_reference(schema)
        if (reference, depth) in self._shapes:
            return self._shapes[reference, depth]
        shape = shapes.union_of([self._variant_shape(variant, depth) for variant in self.variants(schema)])
        if reference is not None and self._effort >= 0:
            self._shapes[reference, depth] = shape
        return shape

    def _variant_shape(self, schema: Schema, depth: int) -> Shape:
        kinds = kinds_of(schema)
        if kinds == shapes.DATA:
            return ANY
        shape = Shape(kinds & ~(shapes.LIST | shapes.OBJECT))
        if kinds & shapes.LIST:
            item = ANY if "prefixItems" in schema else self.shape(schema.get("items"), depth + 1)
            shape = shapes.union(shape, shapes.list_shape(item))
        if kinds & shapes.OBJECT:
            fields = {name: self.shape(inner, depth + 1) for name, inner in properties(schema).items()}
            more = schema.get("additionalProperties", not fields)
            if "patternProperties" in schema:
                rest = ANY
            elif more is False:
                rest = NOTHING
            else:
                rest = self.shape(more, depth + 1)
            shape = shapes.union(shape, shapes.object_shape(fields, rest))
        return shape._replace(sure=False)

    def choices(self, schema: Any) -> tuple[Any, ...]:
        """The values that a schema lists, if it allows no others but null."""
        lists = [listed_values(variant) for variant in self.variants(schema) if kinds_of(variant) != shapes.NULL]
        return tuple(value for values in lists for value in values) if all(lists) else ()

    def parameter(self, name: str, schema: Any, required: bool = False) -> Parameter:
        marks = frozenset(self._marks(schema, set()))
        return Parameter(
            name=name,
            schema=self.flatten(schema),
            shape=self.shape(schema),
            required=required,
            choices=self.choices(schema),
            access=marks - {TRUSTED},
            trusted=TRUSTED in marks,
            validate=None if self._shape_is_enough(schema) else self.validator(schema, name),
            root=self.root,
        )

    def has_trusted(self, schema: Any) -> bool:
        return TRUSTED in self._marks(schema, set())

    def _marks(self, schema: Any, followed: set[str]) -> Iterator[str]:
        """The permissions that a schema names at any depth, and `TRUSTED` if it has that."""
        if isinstance(schema, dict):
            if schema.get(ACCESS) in ("read", "write", "net"):
                yield schema[ACCESS]
            if schema.get(TRUSTED) is True:
                yield TRUSTED
            if isinstance(reference := schema.get("$ref"), str) and reference not in followed:
                followed.add(reference)
                yield from self._marks(self._resolve(reference), followed)
            schema = list(schema.values())
        for inner in schema if isinstance(schema, list) else ():
            yield from self._marks(inner, followed)

    def with_targets(self, schema: Any, value: Any, change: Callable[[str, str], str]) -> Any:
        """The value with each path and URL in it, at any depth, replaced by `change(permission, target)`."""
        variants = self.variants(schema) if isinstance(schema, dict) else []
        for variant in variants:
            if type(value) is str and ACCESS in variant:
                value = change(variant[ACCESS], value)
            elif type(value) is list:
                items = zip(chain(variant.get("prefixItems") or (), repeat(variant.get("items"))), value)
                value = [self.with_targets(inner, item, change) for inner, item in items]
            elif type(value) is dict:
                fields = properties(variant)
                rest = variant.get("additionalProperties")
                keys = [self.with_targets(variant.get("propertyNames"), key, change) for key in value]
                value = dict(zip(keys, [self.with_targets(fields.get(k, rest), value[k], change) for k in value]))
        return value

    def _shape_is_enough(self, schema: Any, depth: int = 0) -> bool:
        """Whether a value that fits the schema's shape and choices fits the schema."""
        for variant in self.variants(schema):
            asks = variant.keys() - _ANNOTATIONS - {"type", "items"}
            if depth == 0 and self.choices(schema):
                asks -= {"enum", "const"}
            if variant.get("additionalProperties") is True:
                asks.discard("additionalProperties")
            if asks or depth > 3 or ("items" in variant and not self._shape_is_enough(variant["items"], depth + 1)):
                return False
        return True

    def spanning_validator(self, schema: Schema) -> Callable[[Any], None] | None:
        """A check of all the arguments together, if the schema has rules that span them."""
        return self.validator(schema, "arguments") if schema.keys() & _SPANNING else None

    def validator(self, schema: Any, name: str) -> Callable[[Any], None]:
        @cache
        def compiled() -> Any:
            import jsonschema_rs

            try:
                root, part = _in_2020_dialect([self.root, schema], self._pointer)
                document = {"$defs": {"root": root}, "allOf": [part]}
                return jsonschema_rs.Draft202012Validator(document, validate_formats=False, offline=True)
            except (ValueError, TypeError, RecursionError, jsonschema_rs.ReferencingError):
                return None  # a schema that the library cannot read leaves the judgement to its tool

        def validate(value: Any) -> None:
            library = compiled()
            if library is not None and not library.is_valid(value):
                error = next(library.iter_errors(value))
                raise PlanFailed(f"{spell(name, error.instance_path)}: {error.message[:300]}")

        return validate


def _only_reference(schema: Schema) -> str | None:
    """The `$ref` of a schema that says nothing else."""
    reference = schema.get("$ref")
    says_more = schema.get("nullable") or schema.keys() - _ANNOTATIONS - {"$ref"}
    return reference if isinstance(reference, str) and not says_more else None


def _is_readable(keyword: str, value: Any) -> bool:
    if keyword == "type":
        return isinstance(value, str) or (isinstance(value, list | tuple) and all(type(each) is str for each in value))
    return isinstance(value, list | tuple | set) or (value is None and keyword not in ("enum", "allOf"))


def _anchors_in(node: Any, pointer: str, is_schema: bool = True) -> Iterator[tuple[str, str]]:
    """Each anchor as a `$ref` names it, with its JSON pointer. Older drafts write one as `"$id": "#name"`."""
    from urllib.parse import quote

    if isinstance(node, list):
        for index, inner in enumerate(node):
            yield from _anchors_in(inner, f"{pointer}/{index}")
    for key, inner in node.items() if isinstance(node, dict) else ():
        if is_schema and key in ("$anchor", "$dynamicAnchor", "$id") and isinstance(inner, str):
            yield (inner if key == "$id" else f"#{inner}"), pointer
        elif not (is_schema and key in _VALUES):
            token = quote(str(key).replace("~", "~0").replace("/", "~1"))
            yield from _anchors_in(inner, f"{pointer}/{token}", not (is_schema and key in _MAPS))


def _in_2020_dialect(schema: Any, pointer_of: Callable[[Any], str | None], is_schema: bool = True) -> Any:
    """A schema in the 2020-12 dialect, with its `$ref`s pointing into `#/$defs/root`."""
    if isinstance(schema, list):
        return [_in_2020_dialect(inner, pointer_of) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    if not is_schema:
        return {name: _in_2020_dialect(inner, pointer_of) for name, inner in schema.items()}
    dropped = ("$schema", "$id", "$anchor", "$ref", "examples")
    result = {
        key: value if key in _VALUES else _in_2020_dialect(value, pointer_of, key not in _MAPS)
        for key, value in schema.items()
        if key not in dropped and not (key == "required" and isinstance(value, bool))
    }
    if (pointer := pointer_of(schema.get("$ref"))) is not None:
        result["$ref"] = "#/$defs/root" + pointer
    if isinstance(result.get("items"), list):
        result["prefixItems"] = result["items"]
        result["items"] = result.pop("additionalItems", True)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(result.get(exclusive), bool) and result.pop(exclusive) and bound in result:
            result[exclusive] = result.pop(bound)
    return _or_null(result) if result.get("nullable") is True else result


def _or_null(schema: Schema) -> Schema:
    """What OpenAPI 3.0 means by `nullable`."""
    if not _types(schema):
        return {"anyOf": [{"type": "null"}, schema]}
    widened = {**schema, "type": ["null", *_types(schema)]}
    if "enum" in schema:
        widened["enum"] = [*schema["enum"], None]
    return widened


def merge(a: Schema, b: Schema) -> Schema:
    """Two schemas that both hold, as one."""
    merged = a | b
    if "properties" in a and "properties" in b:
        first = _own_properties(a)
        second = _own_properties(b)
        merged["properties"] = (
            first | second | {name: {"allOf": [first[name], second[name]]} for name in first if name in second}
        )
    if _OPTIONAL in a and _OPTIONAL in b:
        both = a[_OPTIONAL].keys() & b[_OPTIONAL].keys()
        either = {name: {"anyOf": [a[_OPTIONAL][name], b[_OPTIONAL][name]]} for name in both}
        merged[_OPTIONAL] = a[_OPTIONAL] | b[_OPTIONAL] | either
        merged[_GUARDED] = [*a[_GUARDED], *b[_GUARDED]]
    if "required" in a and "required" in b:
        merged["required"] = [*required_names(a), *required_names(b)]
    return merged


def properties(schema: Schema) -> dict[str, Any]:
    """The fields of an object. One that lists none of its own takes any, whatever its conditions name."""
    own = _own_properties(schema)
    if _OPTIONAL not in schema:
        return own
    optional = {name: inner for name, inner in schema[_OPTIONAL].items() if own and name not in own}
    fields = own | optional
    return fields | {name: {"allOf": [fields.get(name, {})], TRUSTED: True} for name in schema[_GUARDED]}


def _own_properties(schema: Schema) -> dict[str, Any]:
    found = schema.get("properties")
    return found if isinstance(found, dict) else {}


def required_names(schema: Schema) -> list[str]:
    found = schema.get("required")
    return [name for name in found if isinstance(name, str)] if isinstance(found, list) else []


def listed_values(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", ()))


def _types(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else list(declared)


def kinds_of(schema: Schema) -> int:
    """The kinds that one alternative allows."""
    kinds = 0
    for name in _types(schema):
        kinds |= _KINDS.get(name, shapes.DATA)
    if not kinds:
        for value in listed_values(schema):
            kinds |= shapes.KIND_OF.get(type(value), shapes.DATA)
    if not kinds and "properties" in schema:
        kinds = shapes.OBJECT
    elif not kinds:
        kinds = shapes.LIST if "items" in schema else shapes.DATA
    return kinds | (shapes.NULL if schema.get("nullable") is True else 0)
