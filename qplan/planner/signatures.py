"""One module as a model reads it: a typed line for each operation, in the form of a call."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from ..modules.description import Module, Operation, Parameter, Schema
from ..modules.schemas import Schemas, kinds_of, listed_values, properties, required_names
from ..values import shapes, visible
from ..values.shapes import ANY, Shape

LEGEND = "A line is `module operation argument=type -> result`. `name?=type(default)` is optional; [t] is a list of t."

_DEEPEST = 5
_MOST_CHOICES = 40
#: Past this many characters, a type is written with one level less.
_LONGEST_TYPE = 1500
_LONGEST_PROSE = 1000
_SCALARS = {shapes.TEXT: "text", shapes.BOOL: "bool", shapes.NULL: "null"}


def module_entry(module: Module) -> str:
    """The module's description, its operations and its usage.

    >>> from qplan import ModuleRegistry, action
    >>> @action
    ... def repeat(text: str, times: int = 2) -> list[str]:
    ...     "Copies of a text."
    >>> print(module_entry(ModuleRegistry([repeat]).describe("repeat")))
    ## repeat
    Copies of a text.
    repeat text=text times?=int(2) -> [text]
    """
    about = prose(module.description)
    alike: dict[tuple[str, ...], list[str]] = {}
    for word, operation in module.operations.items():
        # Operations that differ in nothing but their word share a line.
        lines = _lines(operation, about)
        alike.setdefault((str(word is None), *lines), []).extend([] if word is None else [word])
    entry = [f"## {module.id}", about]
    for (_, signature, *notes), words in alike.items():
        entry += [" ".join(filter(None, [module.id, "|".join(map(spell_word, words)), signature])), *notes]
    if module.usage.strip():
        entry += ["```qplan", visible(module.usage.strip()), "```"]
    return "\n".join(filter(None, entry))


def prose(text: Any, longest: int = _LONGEST_PROSE) -> str:
    """A description on one line of bounded length, so that a tool's own words cannot pose as a part of the prompt."""
    line = re.sub(r"^(?:#|```)[#` ]*", "", visible(" ".join(str(text or "").split())))
    return line if len(line) <= longest else line[:longest] + "…"


def spell_name(name: str) -> str:
    """An argument or field name as a plan writes it."""
    return name if name.isidentifier() else spell_value(name)


def spell_word(word: str) -> str:
    """An operation as a plan writes it."""
    return word if re.fullmatch(r"[A-Za-z_]\w*(?:[-.]\w+)*", word, re.ASCII) else f"op={spell_value(word)}"


def spell_value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return (text if text.isprintable() else json.dumps(value, default=str)).replace("${", "\\${")


def shape_type(shape: Shape | None, depth: int = _DEEPEST) -> str:
    """A shape in the listing's notation."""
    if shape is None or shape.kinds & shapes.DATA == shapes.DATA or not shape.kinds:
        return "any"
    parts = []
    if shape.kinds & shapes.LIST:
        parts.append(_list_type(shape_type(shape.item, depth - 1) if depth else "any"))
    if shape.kinds & shapes.OBJECT:
        fields = [f"{spell_name(key)}: {shape_type(inner, depth - 1)}" for key, inner in shape.fields.items() if depth]
        parts.append(_object_type(fields, shape_type(shape.rest, depth - 1) if depth else "any"))
    return "|".join([*parts, *_scalar_types(shape.kinds)])


def short_type(shape: Shape) -> str:
    """A shape in the listing's notation, with fewer levels if it is long."""
    for depth in range(_DEEPEST, 0, -1):
        if len(text := shape_type(shape, depth)) <= _LONGEST_TYPE:
            return text
    return shape_type(shape, 0)


def _lines(operation: Operation, about: str) -> list[str]:
    words = [_argument(parameter) for parameter in operation.parameters.values()]
    if operation.extra is not None:
        words.append("(any other arguments)" if words else "(any arguments)")
    output = operation.output_schema or {}
    result = (
        f"like {operation.traits.result_like}" if operation.traits.result_like else _type(Schemas(output), output, ANY)
    )
    described = prose(operation.description)
    notes = [described] if described != about else []
    notes += [f"{name}: {prose(each.schema.get('description'))}" for name, each in _described(operation)]
    notes += _field_notes(Schemas(output), output)
    return [" ".join([*words, "->", result]), *(f"  {visible(note)}" for note in notes if note)]


def _described(operation: Operation) -> list[tuple[str, Parameter]]:
    return [(spell_name(name), each) for name, each in operation.parameters.items() if each.schema.get("description")]


def _field_notes(schemas: Schemas, schema: Any, depth: int = 2) -> list[str]:
    """What the result's schema says of its fields, such as their units."""
    notes = []
    for variant in schemas.variants(schema) if depth >= 0 else ():
        notes += _field_notes(schemas, variant["items"], depth - 1) if "items" in variant else []
        for name, inner in properties(variant).items():
            if isinstance(inner, dict) and inner.get("description"):
                notes.append(f".{spell_name(name)}: {prose(inner['description'])}")
            notes += _field_notes(schemas, inner, depth - 1)[:_MOST_CHOICES]
    return list(dict.fromkeys(notes))[:_MOST_CHOICES]


def _argument(parameter: Parameter) -> str:
    kind = _choices(parameter.choices) or _type(Schemas(parameter.root), parameter.schema, parameter.shape)
    if parameter.required:
        return f"{spell_name(parameter.name)}={kind}"
    default = parameter.schema.get("default")
    shown = "" if default in (None, "") else f"({spell_value(default)})"
    return f"{spell_name(parameter.name)}?={kind.removesuffix('|null')}{shown}"


def _type(schemas: Schemas, schema: Any, shape: Shape) -> str:
    text = ""
    for depth in range(1, _DEEPEST + 1):
        deeper = _schema_type(schemas, schema, shape, depth)
        if text and (deeper == text or len(deeper) > _LONGEST_TYPE):
            break
        text = deeper
    return text


def _schema_type(schemas: Schemas, schema: Any, shape: Shape, depth: int) -> str:
    """A schema's type. Where a `$ref` leads to a document that is not at hand, `shape` says what it held."""
    parts: list[str] = []
    for variant in schemas.variants(schema):
        kinds = kinds_of(variant)
        if kinds == shapes.DATA:
            return shape_type(shape, depth)
        if listed_values(variant):
            parts.append(_choices(listed_values(variant)))
            continue
        if kinds & shapes.LIST:
            item = _schema_type(schemas, variant.get("items"), shape.item or ANY, depth - 1) if depth else "any"
            parts.append(_list_type(item))
        if kinds & shapes.OBJECT:
            parts.append(_schema_object(schemas, variant, shape, depth - 1) if depth else "object")
        dated = variant.get("format") in ("date", "date-time")
        parts += [f"{each}<{variant['format']}>" if dated and each == "text" else each for each in _scalar_types(kinds)]
    return "|".join(sorted(dict.fromkeys(parts), key=lambda part: part == "null"))


def _schema_object(schemas: Schemas, schema: Schema, shape: Shape, depth: int) -> str:
    optional = properties(schema).keys() - required_names(schema) if "required" in schema else ()
    fields = [
        f"{spell_name(name)}{'?' * (name in optional)}: "
        + _schema_type(schemas, inner, shape.fields.get(name, ANY), depth)
        for name, inner in properties(schema).items()
    ]
    return _object_type(fields, _schema_type(schemas, schema.get("additionalProperties"), shape.rest or ANY, depth))


def _scalar_types(kinds: int) -> list[str]:
    number = ["number"] if kinds & shapes.FLOAT else ["int"] if kinds & shapes.INT else []
    return number + [word for kind, word in _SCALARS.items() if kinds & kind]


def _list_type(item: str) -> str:
    return "list" if item == "any" else f"[{item}]"


def _object_type(fields: list[str], rest: str) -> str:
    if fields:
        return "{" + ", ".join(fields) + "}"
    return "object" if rest == "any" else f"{{[key]: {rest}}}"


def _choices(values: Iterable[Any]) -> str:
    spelled = list(map(spell_value, values))
    return "|".join(spelled[:_MOST_CHOICES] + ["…"] * (len(spelled) > _MOST_CHOICES))
