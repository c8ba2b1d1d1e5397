"""The shape of values that are at hand, with none of their content."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from itertools import chain, islice
from typing import Any

from ..values import checkpoint, shapes
from ..values.shapes import ANY, KIND_OF, LIST, NOTHING, OBJECT, Shape

_DEEPEST = 6
_MOST_FIELDS = 100
#: How many of a list's items a glance looks at.
_SAMPLE = 24
#: How many values are looked at in all, by a glance and by a full look. What lies beyond may be anything.
_GLANCE_ROOM = 5000
_FULL_ROOM = 2_000_000
#: A key can be data, so only one that looks like a field's name is taken for one.
_FIELD_NAME = re.compile(r"(?=.{1,40}$)(?!\d)[\w.()/#%$-]+(?: [\w.()/#%$-]+){0,3}")
_SCALARS = {kinds: Shape(kinds, sure=False) for kinds in range(LIST)}


def shape_of(value: Any, *, in_full: bool = False) -> Shape:
    """A value's shape, judged by a sample of each long list unless `in_full`.

    >>> from qplan.planner.signatures import shape_type
    >>> shape_type(shape_of([{"id": 1, "note": "hello"}, {"id": 2}]))
    '[{id: int, note: text|null}]'
    """
    return _SCALARS.get(KIND_OF.get(type(value), LIST)) or _Sampler(in_full).shape([value], _DEEPEST)


class _Sampler:
    """Takes all the values of one place together, such as a table's column, so that the loops are C's."""

    def __init__(self, in_full: bool) -> None:
        self._in_full = in_full
        self._room = _FULL_ROOM if in_full else _GLANCE_ROOM

    def shape(self, values: Sequence[Any], depth: int) -> Shape:
        self._room -= len(values)
        checkpoint(len(values))
        kinds = 0
        for kind in set(map(type, values)):
            kinds |= KIND_OF.get(kind, shapes.DATA)
        if kinds < LIST:
            return _SCALARS[kinds] if kinds else ANY
        if not depth or self._room < 0 or kinds & shapes.DATA == shapes.DATA:
            return Shape(kinds, sure=False)
        shape = NOTHING
        if kinds & LIST:
            shape = shapes.list_shape(self._items([each for each in values if isinstance(each, list)], depth - 1))
        if kinds & OBJECT:
            shape = shapes.union(shape, self._object([each for each in values if isinstance(each, dict)], depth - 1))
        return shape._replace(kinds=kinds, bits=shapes.UNBOUNDED, sure=False)

    def _items(self, groups: Sequence[Collection[Any]], depth: int) -> Shape:
        if self._in_full:
            fits = sum(map(len, groups)) <= self._room
            return self.shape([*chain.from_iterable(groups)], depth) if fits else ANY
        return self.shape(_spread([item for group in groups for item in _spread(group)]), depth)

    def _object(self, objects: Sequence[dict[str, Any]], depth: int) -> Shape:
        if max(map(len, objects)) <= _MOST_FIELDS:
            keys = dict.fromkeys(chain.from_iterable(objects))
            if len(keys) <= _MOST_FIELDS:
                return self._record(objects, keys, depth)
        return shapes.object_shape({}, self._items([each.values() for each in objects], depth))

    def _record(self, objects: Sequence[dict[str, Any]], keys: Collection[str], depth: int) -> Shape:
        fields = {}
        others = []
        for key in keys:
            if _FIELD_NAME.fullmatch(key):
                fields[key] = self.shape([each.get(key) for each in objects], depth)
            else:
                others.append([each[key] for each in objects if key in each])
        # An empty object is most often a map that has no entries yet.
        return shapes.object_shape(fields, self._items(others, depth) if others or not fields else NOTHING)


def _spread(items: Collection[Any]) -> list[Any]:
    """A sample that is spread over a list, or taken from the start of an object's values."""
    if not isinstance(items, list):
        return [*islice(items, _SAMPLE)]
    # An odd step meets both kinds of item where two alternate.
    return items if len(items) <= _SAMPLE else items[:: len(items) // _SAMPLE | 1]
