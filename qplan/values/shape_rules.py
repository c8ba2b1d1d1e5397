"""The shape of what each operator and path gives. An empty shape means that it can only fail.

The compiler trusts a shape that is `sure`, so a rule must claim no more than is certain.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from . import shapes as s
from .numbers import NUMBER_TYPES, parse_number
from .shapes import ANY, NOTHING, UNBOUNDED, Shape, union, union_of
from .text import to_text

#: An object with more fields than this is known only to be an object, which keeps checking linear.
_MOST_FIELDS = 200
_MOST_KEYS = 8
#: The fields that give the length of a list or text.
SIZE_FIELDS = ("length", "count")


def bits(shape: Shape) -> int:
    """A bound on a number's magnitude that compiled code may rely on."""
    return shape.bits if shape.only(s.NUMBER) else UNBOUNDED


def operate(operator: str, a: Shape, b: Shape) -> Shape:
    """`a + b`, or any other arithmetic."""
    if operator == "+" and a is ANY and b is ANY:
        return _sum_of_unknowns()
    a = s.without(a, s.NULL)
    b = s.without(b, s.NULL)
    if operator == "+" and not (a.only(s.NUMBER) and b.only(s.NUMBER)):
        return _plus(a, b)
    if a.sure and b.sure and not (a.kinds and b.kinds):
        return NOTHING
    if operator == "/":
        return Shape(s.NUMBER, bits(a) if b.only(s.INT) else UNBOUNDED)
    if operator == "*":
        size = bits(a) + bits(b)
    elif operator == "%":
        size = bits(b)
    else:
        size = max(bits(a), bits(b)) + 1
    kinds = s.INT if a.only(s.INT) and b.only(s.INT) else s.NUMBER
    return Shape(kinds, min(size, UNBOUNDED))


def may_join(a: int, b: int) -> bool:
    """Whether `+` can make text of values of these kinds."""
    return bool((a & s.TEXT and b & s.SCALAR) or (b & s.TEXT and a & s.SCALAR))


def _plus(a: Shape, b: Shape) -> Shape:
    if a.only(s.TEXT) or b.only(s.TEXT):
        return s.A_TEXT
    outcomes = []
    if a.kinds & s.NUMBER and b.kinds & s.NUMBER:
        outcomes.append(s.A_NUMBER)
    if may_join(a.kinds, b.kinds):
        outcomes.append(s.A_TEXT)
    if a.kinds & b.kinds & s.LIST:
        outcomes.append(s.list_shape(union(a.item or ANY, b.item or ANY)))
    if a.kinds & b.kinds & s.OBJECT:
        outcomes.append(_merged(a, b))
    result = union_of(outcomes)
    if a.sure and b.sure:
        return result
    return result._replace(sure=False) if result.kinds else ANY


@cache
def _sum_of_unknowns() -> Shape:
    """It is common, and the slowest sum to work out."""
    unknown = s.without(ANY, s.NULL)
    return _plus(unknown, unknown)


def _merged(a: Shape, b: Shape) -> Shape:
    """The sum of two objects, in which the fields of `b` win."""
    if len(a.fields) + len(b.fields) > _MOST_FIELDS:
        return s.object_shape({}, ANY)
    fields = {}
    for name in {**a.fields, **b.fields}:
        if name not in b.fields:
            fields[name] = union(s.field(a, name), b.rest or ANY)
        elif b.fields[name].kinds & s.NULL:  # It may be missing.
            fields[name] = union(s.field(a, name), b.fields[name])
        else:
            fields[name] = b.fields[name]
    return s.object_shape(fields, union(a.rest or ANY, b.rest or ANY))


def _is_index(key: Any) -> bool:
    return type(key) in NUMBER_TYPES or (type(key) is str and parse_number(key) is not None)


def can_hold(holder: Shape, key: Any) -> bool:
    """Whether a value of this shape may have a part at a constant key. Any key of null reads as null."""
    if holder.kinds & s.OBJECT and (not holder.closed or to_text(key) in holder.fields):
        return True
    if holder.kinds & (s.LIST | s.TEXT) and (_is_index(key) or key in SIZE_FIELDS):
        return True
    return not holder.kinds & ~s.NULL


def member(holder: Shape, key: Any) -> Shape:
    """What a constant key reads as."""
    if holder is ANY:
        return ANY
    outcomes = []
    if holder.kinds & ~(s.LIST | s.TEXT | s.OBJECT):
        outcomes.append(s.A_NULL)
    if holder.kinds & s.OBJECT:
        outcomes.append(s.field(holder, to_text(key)))
    if holder.kinds & (s.LIST | s.TEXT):
        if key in SIZE_FIELDS:
            outcomes.append(s.A_SIZE)
        elif _is_index(key):
            outcomes.append(union(element(holder), s.A_NULL))
        else:
            outcomes.append(s.A_NULL)
    return s.part(holder, union_of(outcomes))


def any_member(holder: Shape, key: Shape) -> Shape:
    """What a computed key reads as."""
    if holder is ANY:
        return ANY
    size = s.A_SIZE if holder.kinds & (s.LIST | s.TEXT) and not key.only(s.NUMBER) else NOTHING
    return s.part(holder, union_of([s.A_NULL, size, element(holder), any_value(holder)]))


def element(holder: Shape) -> Shape:
    """An item of a list, or a character of text."""
    item = (holder.item or ANY) if holder.kinds & s.LIST else NOTHING
    character = s.A_TEXT if holder.kinds & s.TEXT else NOTHING
    return s.part(holder, union(item, character))


def any_value(holder: Shape) -> Shape:
    """The value of any field of an object."""
    if not holder.kinds & s.OBJECT:
        return s.part(holder, NOTHING)
    if len(holder.fields) > _MOST_FIELDS:
        return ANY
    return s.part(holder, union_of([*holder.fields.values(), holder.rest or ANY]))


def loop_pair(source: Shape) -> list[Shape]:
    """The shapes of a loop's two names: item and index, or key and value."""
    key = s.A_TEXT if source.kinds & s.OBJECT else NOTHING
    index = s.A_SIZE if source.kinds & (s.LIST | s.TEXT) else NOTHING
    return [union(element(source), key), union(any_value(source), index)]


def updated(holder: Shape, keys: Sequence[Any], value: Shape) -> Shape:
    """The shape after `set holder.keys = value`. A computed key is None."""
    if not keys:
        return value
    if holder is ANY or len(keys) > _MOST_KEYS:
        return ANY
    key, *inner_keys = keys
    outcomes = []
    if holder.kinds & s.LIST:
        item = holder.item or ANY
        outcomes.append(s.list_shape(union(item, updated(item, inner_keys, value))))
    if holder.kinds & s.OBJECT:
        rest = holder.rest or ANY
        if len(holder.fields) >= _MOST_FIELDS:
            outcomes.append(Shape(s.OBJECT, 0))
        elif key is None:
            fields = {name: union(old, updated(old, inner_keys, value)) for name, old in holder.fields.items()}
            outcomes.append(s.object_shape(fields, union(rest, updated(rest, inner_keys, value))))
        else:
            name = to_text(key)
            changed = updated(s.field(holder, name), inner_keys, value)
            outcomes.append(s.object_shape({**holder.fields, name: changed}, rest))
    return s.part(holder, union_of(outcomes))
