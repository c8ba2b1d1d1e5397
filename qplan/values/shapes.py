"""What is known about a value before the run: its possible kinds and, for lists and objects, its parts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

from .kinds import Future
from .numbers import Exact, Written

NULL, BOOL, INT, FLOAT, TEXT, LIST, OBJECT, FUTURE = (1 << bit for bit in range(8))
NUMBER = INT | FLOAT
#: What may serve as a number.
NUMERIC = NUMBER | TEXT
#: What may serve as text, or as a key.
SCALAR = NUMBER | TEXT | BOOL
DATA = NULL | BOOL | NUMBER | TEXT | LIST | OBJECT

KIND_OF = {type(None): NULL, bool: BOOL, int: INT, float: FLOAT, str: TEXT, list: LIST, dict: OBJECT, Future: FUTURE}
KIND_OF |= {Written: FLOAT, Exact: FLOAT}

#: `bits` of a number about which nothing is known but that a double can hold it.
UNBOUNDED = 1024

_HEAVIEST = 5000


class Shape(NamedTuple):
    """A set of values. A part that is None may be anything."""

    kinds: int
    #: A number's magnitude is below 2**bits, which lets the compiler drop checks for overflow.
    bits: int = UNBOUNDED
    #: A list's items, or a future's value.
    item: Shape | None = None
    #: An object's known fields, and what its other fields hold: `NOTHING` if there are none.
    fields: Mapping[str, Shape] = {}
    rest: Shape | None = None
    #: False where only a module's schema says so. The checker goes by it all the same; compiled code must not.
    sure: bool = True
    #: Grows faster than the shape's size and depth, and is capped, so that every walk over a shape is short.
    weight: int = 1

    @property
    def closed(self) -> bool:
        """Whether an object has no fields but the known ones."""
        return self.rest is not None and not self.rest.kinds

    def only(self, kinds: int) -> bool:
        """Whether compiled code may rely on the value being of these kinds."""
        return self.sure and self.kinds != 0 and not self.kinds & ~kinds


ANY = Shape(DATA | FUTURE)
NOTHING = Shape(0, 0)
A_NULL = Shape(NULL, 0)
A_BOOL = Shape(BOOL, 0)
A_TEXT = Shape(TEXT, 0)
AN_INT = Shape(INT)
A_NUMBER = Shape(NUMBER)
#: A length or an index.
A_SIZE = Shape(INT, 40)


def list_shape(item: Shape, kinds: int = LIST) -> Shape:
    return _capped(Shape(kinds, 0, item), [item])


def object_shape(fields: Mapping[str, Shape], rest: Shape = NOTHING) -> Shape:
    return _capped(Shape(OBJECT, 0, None, fields, rest), [*fields.values(), rest])


def _capped(shape: Shape, parts: Iterable[Shape | None]) -> Shape:
    """The shape with its weight, or without its parts if it would be too heavy."""
    weight = 2 + sum([part.weight for part in parts if part]) * 5 // 4
    if weight <= _HEAVIEST:
        return Shape(shape.kinds, shape.bits, shape.item, shape.fields, shape.rest, shape.sure, weight)
    return Shape(shape.kinds, shape.bits, sure=shape.sure)


def union(a: Shape, b: Shape) -> Shape:
    """A shape that holds the values of both."""
    if a is b or not b.kinds or a == b:
        return a
    if not a.kinds:
        return b
    if a is ANY or b is ANY:
        return ANY
    kinds = a.kinds | b.kinds
    bits = max(a.bits, b.bits)
    sure = a.sure and b.sure
    if not kinds & (LIST | OBJECT | FUTURE):
        return Shape(kinds, bits, sure=sure)
    items = [side.item or ANY for side in (a, b) if side.kinds & (LIST | FUTURE)]
    objects = [side for side in (a, b) if side.kinds & OBJECT]
    names = dict.fromkeys(name for side in objects for name in side.fields)
    fields = {name: union_of([field(side, name) for side in objects]) for name in names}
    item = union_of(items) if items else None
    rest = union_of([side.rest or ANY for side in objects]) if objects else None
    both = _capped(Shape(kinds, bits, item, fields, rest, sure), [item, rest, *fields.values()])
    # Giving back the same object lets the next union with it end at once.
    if both == a:
        return a
    return b if both == b else both


def field(holder: Shape, name: str) -> Shape:
    """What an object's field reads as. One that may be missing may be null."""
    return holder.fields.get(name) or union(holder.rest or ANY, A_NULL)


def union_of(shapes: Iterable[Shape]) -> Shape:
    return reduce(union, shapes, NOTHING)


def without(shape: Shape, kinds: int) -> Shape:
    return shape._replace(kinds=shape.kinds & ~kinds) if shape.kinds & kinds else shape


def part(holder: Shape, inner: Shape) -> Shape:
    """A part of `holder`, no surer than the whole."""
    if inner is ANY:
        return ANY
    return inner if holder.sure else inner._replace(sure=False)


def scalar_shape(value: Any) -> Shape:
    kind = KIND_OF[type(value)]
    if kind & NUMBER:
        return Shape(kind, (int(abs(value)) + 1).bit_length())
    if kind == TEXT:
        return A_TEXT
    return A_BOOL if kind == BOOL else A_NULL


def name_kinds(kinds: int) -> str:
    """Kinds in words.

    >>> name_kinds(TEXT | LIST)
    'text or a list'
    """
    number = "a number" if kinds & FLOAT else "a whole number"
    words = {TEXT: "text", NUMBER: number, BOOL: "a boolean", LIST: "a list", OBJECT: "an object"}
    words |= {FUTURE: "a future", NULL: "null"}
    *others, last = [word for kind, word in words.items() if kinds & kind] or ["nothing"]
    return f"{', '.join(others)} or {last}" if others else last
