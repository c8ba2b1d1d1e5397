"""The shape of what each operator, path and function gives. An empty shape means that it can only fail."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..values.kinds import parse_number
from ..values.shapes import (
    A_BOOL,
    A_NULL,
    A_NUMBER,
    A_SIZE,
    A_TEXT,
    ANY,
    BOOL,
    INT,
    LIST,
    NOTHING,
    NULL,
    NUMBER,
    OBJECT,
    TEXT,
    UNBOUNDED,
    Shape,
    field,
    list_shape,
    object_shape,
    part,
    union,
    union_of,
    without,
)
from ..values.text import to_text

NUMERIC = NUMBER | TEXT
_JOINABLE = NUMERIC | BOOL
_MOST_FIELDS = 200


def bits(shape: Shape) -> int:
    return shape.bits if shape.only(NUMBER) else UNBOUNDED


def operate(operator: str, a: Shape, b: Shape) -> Shape:
    a, b = without(a, NULL), without(b, NULL)
    if operator == "+" and not (a.only(NUMBER) and b.only(NUMBER)):
        return _plus(a, b)
    if a.sure and b.sure and not (a.kinds and b.kinds):
        return NOTHING
    whole = a.only(INT) and b.only(INT)
    if operator == "/":
        return Shape(NUMBER, bits(a) if b.only(INT) else UNBOUNDED)
    size = bits(a) + bits(b) if operator == "*" else bits(b) if operator == "%" else max(bits(a), bits(b)) + 1
    return Shape(INT if whole else NUMBER, min(size, UNBOUNDED))


def _plus(a: Shape, b: Shape) -> Shape:
    outcomes = []
    if a.kinds & NUMBER and b.kinds & NUMBER:
        outcomes.append(A_NUMBER)
    if (a.kinds & TEXT and b.kinds & _JOINABLE) or (b.kinds & TEXT and a.kinds & _JOINABLE):
        outcomes.append(A_TEXT)
    if a.kinds & b.kinds & LIST:
        outcomes.append(list_shape(union(a.item or ANY, b.item or ANY)))
    if a.kinds & b.kinds & OBJECT:
        names = {**a.fields, **b.fields} if len(a.fields) + len(b.fields) <= _MOST_FIELDS else None
        fields = {name: _merged_field(a, b, name) for name in names or ()}
        outcomes.append(object_shape(fields, ANY if names is None else union(a.rest or ANY, b.rest or ANY)))
    result = union_of(outcomes)
    if a.only(TEXT) or b.only(TEXT):
        return A_TEXT
    return result if a.sure and b.sure else result._replace(sure=False) if result.kinds else ANY


def _merged_field(a: Shape, b: Shape, name: str) -> Shape:
    if name not in b.fields:
        return union(field(a, name), b.rest or ANY)
    right = b.fields[name]
    return union(field(a, name), right) if right.kinds & NULL else right


def is_index(key: Any) -> bool:
    return type(key) in (int, float) or (type(key) is str and parse_number(key) is not None)


def can_hold(holder: Shape, key: Any) -> bool:
    """Whether a value of this shape may have a part at a constant key. Null, which has none, is let pass."""
    if holder.kinds & OBJECT and (not holder.closed or to_text(key) in holder.fields):
        return True
    return (
        bool(holder.kinds & (LIST | TEXT) and (is_index(key) or key in ("length", "count"))) or not holder.kinds & ~NULL
    )


def member(holder: Shape, key: Any) -> Shape:
    """What a constant key reads as."""
    if holder is ANY:
        return ANY
    outcomes = [A_NULL] if holder.kinds & ~(LIST | TEXT | OBJECT) else []
    if holder.kinds & OBJECT:
        outcomes.append(field(holder, to_text(key)))
    if holder.kinds & (LIST | TEXT):
        outcomes.append(
            A_SIZE if key in ("length", "count") else union(element(holder), A_NULL) if is_index(key) else A_NULL
        )
    return part(holder, union_of(outcomes))


def any_member(holder: Shape, key: Shape) -> Shape:
    """What a computed key reads as."""
    if holder is ANY:
        return ANY
    size = A_SIZE if holder.kinds & (LIST | TEXT) and not key.only(NUMBER) else NOTHING
    return part(holder, union_of([A_NULL, size, element(holder), any_value(holder)]))


def element(holder: Shape) -> Shape:
    """An item of a list, or a character of text."""
    item = union((holder.item or ANY) if holder.kinds & LIST else NOTHING, A_TEXT if holder.kinds & TEXT else NOTHING)
    return part(holder, item)


def any_value(holder: Shape) -> Shape:
    """The value of any field of an object."""
    if not holder.kinds & OBJECT:
        return part(holder, NOTHING)
    return part(
        holder, union_of([*holder.fields.values(), holder.rest or ANY]) if len(holder.fields) <= _MOST_FIELDS else ANY
    )


def loop_names(source: Shape) -> list[Shape]:
    """The shapes of a loop's two names."""
    is_object = source.kinds & OBJECT
    first = union(element(source), A_TEXT if is_object else NOTHING)
    return [first, union(any_value(source), A_SIZE if source.kinds & (LIST | TEXT) else NOTHING)]


def updated(holder: Shape, keys: Sequence[Any], value: Shape) -> Shape:
    """The shape after `set holder.keys = value`. A computed key is None."""
    if not keys:
        return value
    if holder is ANY or len(keys) > 8:
        return ANY
    key, outcomes = keys[0], []
    if holder.kinds & LIST:
        item = holder.item or ANY
        outcomes.append(list_shape(union(item, updated(item, keys[1:], value))))
    if holder.kinds & OBJECT:
        rest = holder.rest or ANY
        if len(holder.fields) >= _MOST_FIELDS:
            outcomes.append(Shape(OBJECT, 0))
        elif key is None:
            fields = {name: union(old, updated(old, keys[1:], value)) for name, old in holder.fields.items()}
            outcomes.append(object_shape(fields, union(rest, updated(rest, keys[1:], value))))
        else:
            changed = updated(field(holder, to_text(key)), keys[1:], value)
            outcomes.append(object_shape({**holder.fields, to_text(key): changed}, rest))
    return part(holder, union_of(outcomes))


def _list_like(arguments: Sequence[Shape]) -> Shape:
    return list_shape(element(arguments[0]))


def _extreme(arguments: Sequence[Shape]) -> Shape:
    return without(element(arguments[0]) if len(arguments) == 1 else union_of(arguments), ~NUMERIC)


def _whole(arguments: Sequence[Shape]) -> Shape:
    return Shape(INT, min(bits(without(arguments[0], NULL)) + 1, UNBOUNDED))


def _number(arguments: Sequence[Shape]) -> Shape:
    number = without(arguments[0], NULL)
    return number if number.only(NUMBER) else A_NUMBER


def _range(arguments: Sequence[Shape]) -> Shape:
    """No run gets to the 2**40th item, so the items are small if the start and the step are."""
    sizes = [bits(without(each, NULL)) for each in arguments]
    reached = max(sizes[0] if sizes[1:] else 0, sum(sizes[2:]) + A_SIZE.bits) + 1
    return list_shape(Shape(INT, min(max(sizes[:2]), reached)))


def _always(shape: Shape) -> Callable[[Sequence[Shape]], Shape]:
    return lambda _: shape


_TEXTS = list_shape(A_TEXT)
#: For each function, the kinds that its first argument may be, and the shape of its result.
SIGNATURES: dict[str, tuple[int, Callable[[Sequence[Shape]], Shape]]] = {
    "len": (LIST | TEXT | OBJECT, _always(A_SIZE)),
    "sum": (LIST, lambda given: Shape(INT if element(given[0]).only(INT) else NUMBER)),
    "avg": (LIST, _always(A_NUMBER)),
    **dict.fromkeys(("min", "max"), (LIST | NUMERIC, _extreme)),
    **dict.fromkeys(("abs", "number"), (NUMERIC, _number)),
    **dict.fromkeys(("floor", "ceil"), (NUMERIC, _whole)),
    "round": (NUMERIC, lambda given: _whole(given) if len(given) == 1 else A_NUMBER),
    "range": (NUMERIC, _range),
    "str": (ANY.kinds, _always(A_TEXT)),
    "fixed": (NUMERIC, _always(A_TEXT)),
    "keys": (OBJECT, _always(_TEXTS)),
    "values": (OBJECT, lambda given: list_shape(any_value(given[0]))),
    "entries": (OBJECT, lambda given: list_shape(list_shape(union(A_TEXT, any_value(given[0]))))),
    **dict.fromkeys(("lower", "upper", "trim", "replace"), (_JOINABLE, _always(A_TEXT))),
    "split": (_JOINABLE, _always(_TEXTS)),
    "join": (LIST, _always(A_TEXT)),
    **dict.fromkeys(("startsWith", "endsWith"), (_JOINABLE, _always(A_BOOL))),
    **dict.fromkeys(("sorted", "unique"), (LIST, _list_like)),
    **dict.fromkeys(("any", "all"), (LIST, _always(A_BOOL))),
    "zip": (LIST, lambda given: list_shape(list_shape(union_of(map(element, given))))),
}
