"""An operation's arguments and result in the listing's notation, and what their schemas say of them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..modules.description import Operation, Parameter, Schema
from ..modules.schemas import TRUSTED, Schemas, kinds_of, listed_values, properties, required_names
from ..values import shapes, visible
from ..values.shapes import ANY, Shape
from .terms import words_of

LEGEND = "A line is `module operation argument=type -> result`. `name?=type(default)` is optional; [t] is a list of t."

_DEEPEST = 5
_MOST_CHOICES = 40
#: Past this many characters, a type is written with one level less.
_LONGEST_TYPE = 1500
_LONGEST_PROSE = 1000
_LONGEST_EXAMPLE = 200
_SCALARS = {shapes.TEXT: "text", shapes.BOOL: "bool", shapes.NULL: "null"}
#: A link in Markdown, which a model cannot follow.
_LINK = re.compile(r"\[([^][]{1,200})\]\(https?://[^\s()]{1,500}\)")
#: Words with which a description says no more than a name and its type do.
_FILLERS = frozenset({"the", "a", "an", "of", "s", "for", "this", "its", "optional", "required"})


class ObjectType(NamedTuple):
    #: A word to name it by: its schema's title, or the field that holds it.
    title: str
    notes: list[str]


class Signature(NamedTuple):
    #: `name=type … -> type`
    text: str
    about: str
    #: The note on each argument, which may be empty.
    arguments: dict[str, str]
    #: The note with an example of the result, which may be empty.
    example: str
    #: The object types in `text`, by their own text.
    objects: dict[str, ObjectType]


def signature_of(operation: Operation) -> Signature:
    objects: dict[str, ObjectType] = {}
    words = [_argument(parameter, objects) for parameter in operation.parameters.values()]
    if operation.extra is not None:
        words.append("(any other arguments)" if words else "(any arguments)")
    output = operation.output_schema or {}
    if operation.traits.result_like:
        result = f"like {operation.traits.result_like}"
    else:
        result = _TypeWriter(output, with_examples=True).write(output, ANY, "result", objects)
    notes = {name: _argument_note(name, each) for name, each in operation.parameters.items()}
    example = _example(output)
    text = " ".join([*words, "->", result])
    return Signature(text, prose(operation.description), notes, example and f"-> {example}", objects)


def prose(text: Any, longest: int = _LONGEST_PROSE) -> str:
    """A description on one line of bounded length, so that a tool's own words cannot pose as a part of the prompt."""
    line = re.sub(r"^(?:#|```)[#` ]*", "", visible(" ".join(str(text or "").split())))
    line = _LINK.sub(r"\1", line)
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


def _argument_note(name: str, parameter: Parameter) -> str:
    note = _note(name, parameter.schema, with_example=False)
    if not parameter.trusted:
        return note
    what = "Trusted" if parameter.schema.get(TRUSTED) is True else "Has trusted parts"
    return f"{note or spell_name(name) + ':'} ({what}: no outside data, unless it passed `x in allowed`)"


def _note(name: str, schema: Any, with_example: bool, holder: str = "") -> str:
    """What a schema says of an argument or field, such as its unit. Empty if its name and its `holder`'s say as much.

    >>> [_note("order_id", {"description": text}, False) for text in ("The ID of the order.", "As on the invoice.")]
    ['', 'order_id: As on the invoice.']
    """
    if not isinstance(schema, dict):
        return ""
    said = prose(schema.get("description"))
    if re.fullmatch(r"[\w .'’-]{0,100}", said) and set(words_of(said)) - _FILLERS <= set(words_of(f"{name} {holder}")):
        said = ""
    said = " ".join(filter(None, [said, _example(schema) if with_example else ""]))
    return said and f"{spell_name(name)}: {said}"


def _example(schema: Schema) -> str:
    examples = schema.get("examples")
    return f"e.g. {prose(spell_value(examples[0]), _LONGEST_EXAMPLE)}" if examples and type(examples) is list else ""


def _argument(parameter: Parameter, objects: dict[str, ObjectType]) -> str:
    kind = _choices(parameter.choices)
    if not kind:
        writer = _TypeWriter(parameter.root, with_examples=False)
        kind = writer.write(parameter.schema, parameter.shape, parameter.name, objects)
    if parameter.required:
        return f"{spell_name(parameter.name)}={kind}"
    default = parameter.schema.get("default")
    shown = "" if default in (None, "") else f"({spell_value(default)})"
    return f"{spell_name(parameter.name)}?={kind.removesuffix('|null')}{shown}"


class _TypeWriter:
    """Writes the schemas of one document as types."""

    def __init__(self, root: Schema, with_examples: bool) -> None:
        self._schemas = Schemas(root)
        self._with_examples = with_examples
        #: Each object type of the present try, with its schema and a word for it.
        self._objects: list[tuple[str, Schema, str]] = []
        self._is_cut = False

    def write(self, schema: Any, shape: Shape, label: str, objects: dict[str, ObjectType]) -> str:
        """The type with as many levels as fit. Adds the object types in it to `objects`."""
        text = ""
        found: list[tuple[str, Schema, str]] = []
        for depth in range(1, _DEEPEST + 1):
            self._objects = []
            self._is_cut = False
            deeper = self._type(schema, shape, label, depth)
            if text and len(deeper) > _LONGEST_TYPE:
                break
            text = deeper
            found = self._objects
            if not self._is_cut:
                break
        for written, inner, title in reversed(found):  # The outermost comes first.
            notes = [_note(name, field, self._with_examples, title) for name, field in properties(inner).items()]
            known = objects.setdefault(written, ObjectType(title, []))
            known.notes.extend([f".{note}" for note in notes if note and f".{note}" not in known.notes])
        return text

    def _type(self, schema: Any, shape: Shape, label: str, depth: int) -> str:
        """Where a `$ref` leads to a document that is not at hand, `shape` says what it held."""
        parts: list[str] = []
        for variant in self._schemas.variants(schema):
            kinds = kinds_of(variant)
            self._is_cut |= not depth and bool(kinds & (shapes.LIST | shapes.OBJECT))
            if kinds == shapes.DATA:
                self._is_cut |= shape is not ANY
                return shape_type(shape, depth)
            if listed_values(variant):
                parts.append(_choices(listed_values(variant)))
                continue
            if kinds & shapes.LIST:
                item = self._type(variant.get("items"), shape.item or ANY, label, depth - 1) if depth else "any"
                parts.append(_list_type(item))
            if kinds & shapes.OBJECT:
                reference = str(schema.get("$ref", "")).rpartition("/")[2].lstrip("#")
                title = str(variant.get("title") or reference or label)
                parts.append(self._object(variant, shape, title, depth - 1) if depth else "object")
            dated = f"<{variant['format']}>" if variant.get("format") in ("date", "date-time") else ""
            parts += [each + dated if each == "text" else each for each in _scalar_types(kinds)]
        return "|".join(sorted(dict.fromkeys(parts), key=lambda part: part == "null"))

    def _object(self, schema: Schema, shape: Shape, title: str, depth: int) -> str:
        optional = properties(schema).keys() - required_names(schema) if "required" in schema else ()
        fields = [
            f"{spell_name(name)}{'?' * (name in optional)}: "
            + self._type(inner, shape.fields.get(name, ANY), name, depth)
            for name, inner in properties(schema).items()
        ]
        rest = "any" if fields else self._type(schema.get("additionalProperties"), shape.rest or ANY, title, depth)
        text = _object_type(fields, rest)
        if fields:
            self._objects.append((text, schema, title))
        return text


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
    """The values of an enum, without those that only spell another in a different case.

    >>> print(_choices(["GET", "get", "m", "M"]))
    "GET"|"m"|"M"
    """
    distinct: dict[str, str] = {}
    for value in values:
        text = spell_value(value)
        # In a short code, such as a unit, the case may be the meaning.
        distinct.setdefault(text.lower() if type(value) is str and len(value) > 2 else text, text)
    spelled = [*distinct.values()]
    return "|".join(spelled[:_MOST_CHOICES] + ["…"] * (len(spelled) > _MOST_CHOICES))
