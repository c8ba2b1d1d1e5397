"""Indexes of the lists that a run searches again and again, so that `in` and joins take linear time.

An index only narrows a list to its candidates, in their order, and the plan's own test is still made of each. It
leaves out no item that could equal the wanted value, or whose comparison with it could be an error.

An index holds its list, which so looks shared and is copied before any change. Only appending goes on in place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from sys import getrefcount
from threading import Lock
from typing import Any, NamedTuple

from ..errors import LimitExceeded, PlanFailed
from . import shapes as s
from .budget import Budget, paced, reserve
from .kinds import Future
from .numbers import NUMBER_TYPES, parse_number
from .numerals import is_marked_number
from .operators import contains, fingerprint, spells_boolean

#: A shorter list is as quick to go through.
SHORTEST = 32
#: The searches of a list that take about as long as making its index: by `in`, and by a comprehension's filter.
_SEARCHES = 32
_FILTERS = 4
_MOST_LISTS = 64
_MOST_COUNTS = 4096
_BYTES_EACH = 200
_MOST_PARTS = 100


class Key(NamedTuple):
    """What is compared of each item: the item, passed through functions in turn, each with its further arguments."""

    steps: tuple[tuple[Callable[..., Any], tuple[Any, ...]], ...] = ()

    def then(self, function: Callable[..., Any], *arguments: Any) -> Key:
        return Key((*self.steps, (function, arguments)))

    def of(self, item: Any) -> Any:
        for function, arguments in self.steps:
            item = function(item, *arguments)
        return item


_WHOLE_ITEM = Key()


class Test(NamedTuple):
    """One test of a filter: a comparison of each item's key with one value, or "not" for whether something is true.

    With no key, that is the value itself.
    """

    key: Key | None
    operator: str


#: The kind of each innermost part of a list or object, with the keys that lead to it.
_Layout = list[tuple[tuple[Any, ...], int]]


def _layout(value: Any) -> _Layout | None:
    """None if the value is too large to be given a bucket."""
    found = []
    parts: list[tuple[tuple[Any, ...], Any]] = [((), value)]
    for path, part in parts:
        if type(part) is not list and type(part) is not dict:
            found.append((path, s.KIND_OF[type(part)]))
        elif len(parts) + len(part) > _MOST_PARTS:
            return None
        else:
            parts += [((*path, key), inner) for key, inner in (part.items() if type(part) is dict else enumerate(part))]
    return found


def _bucket(value: Any) -> Hashable:
    """The same for two values that are equal, or whose comparison is an error, such as "007" and 7."""
    kind = type(value)
    if kind is bool or (kind is str and spells_boolean(value)):
        return (bool,)
    if kind is str:
        number = parse_number(value)
        return fingerprint(number) if number is not None else value
    return (kind,) if (kind is list or kind is dict) and _layout(value) is None else fingerprint(value)


class _Index:
    """The items of one list, by one key."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._length = 0
        self._lock = Lock()  # A long list is indexed in a thread.
        self.buckets: defaultdict[Hashable, list[Any]] = defaultdict(list)
        #: The kinds of all the values of the key.
        self.kinds = 0
        #: Whether any of them is text such as "$5".
        self._has_marked_numbers = False
        #: The kinds at each place inside those that are lists or objects. None once one of them is too large.
        self._kinds_inside: defaultdict[tuple[Any, ...], int] | None = defaultdict(int)
        #: False once an item has been found whose key is an error.
        self.is_usable = True

    def catch_up(self, items: list[Any]) -> None:
        """Take in the items that were appended. It may be interrupted, but only before it has changed anything."""
        start = self._length
        if start == len(items) or not self.is_usable:
            return
        added = items[start:]
        reserve(len(added), _BYTES_EACH)
        try:
            values = list(map(self._key.of, paced(added, 5)))
            layouts = [_layout(each) for each in paced([each for each in values if type(each) in (list, dict)], 300)]
            buckets = list(map(_bucket, paced(values, 8)))
            has_marked_numbers = any(is_marked_number(each) for each in paced(buckets, 5) if type(each) is str)
        except LimitExceeded:
            raise
        except PlanFailed:
            self.is_usable = False
            return
        with self._lock:
            if self._length == start:
                for bucket, item in zip(buckets, added):
                    self.buckets[bucket].append(item)
                for kind in set(map(type, values)):
                    self.kinds |= s.KIND_OF[kind]
                self._note_layouts(layouts)
                self._has_marked_numbers |= has_marked_numbers
                self._length += len(added)

    def _note_layouts(self, layouts: list[_Layout | None]) -> None:
        if None in layouts or self._kinds_inside is None:
            self._kinds_inside = None
            return
        for path, kind in {part for layout in layouts for part in layout or ()}:
            self._kinds_inside[path] |= kind

    def _may_differ_in_kind(self, wanted: Any) -> bool:
        """Whether a list or object may have text where an item has a number or a boolean, which could be an error."""
        layout = _layout(wanted)
        if layout is None or self._kinds_inside is None:
            return True
        return not all(_are_comparable(kind | self._kinds_inside.get(path, 0)) for path, kind in layout)

    def narrowed(self, items: list[Any], wanted: Any) -> list[Any]:
        """The candidates. "1,200" may mean either of two numbers, and so has no one bucket among numbers."""
        if type(wanted) is str:
            may_be_in_doubt = bool(self.kinds & s.NUMBER) and is_marked_number(wanted)
        elif type(wanted) in (list, dict):
            may_be_in_doubt = self._may_differ_in_kind(wanted)
        else:
            may_be_in_doubt = self._has_marked_numbers and type(wanted) in NUMBER_TYPES
        return items if may_be_in_doubt else self.buckets.get(_bucket(wanted), [])

    def cannot_fail(self, operator: str, wanted: Any) -> bool:
        """Whether this test is an error for no item."""
        kinds = self.kinds | s.KIND_OF[type(wanted)]
        if operator in ("==", "!="):
            return _are_comparable(kinds)
        return operator == "not" or not kinds & ~s.NUMBER


def _are_comparable(kinds: int) -> bool:
    """Whether `==` is an error for no two values of these kinds, because all are of one simple kind."""
    return any(not kinds & ~(kind | s.NULL) for kind in (s.TEXT, s.NUMBER, s.BOOL))


class _IndexedList:
    def __init__(self, items: list[Any]) -> None:
        self.items = items
        self.indexes: dict[Key, _Index] = {}

    def holders(self) -> int:
        return getrefcount(self.items)


_NO_OTHER_HOLDER = _IndexedList([]).holders()


def _index(budget: Budget, items: list[Any], key: Key, worth_it_after: int) -> _Index | None:
    """The list's index, or None while the list has been searched too seldom, or if it cannot have one."""
    indexed = budget.indexed.get(id(items))
    if indexed is None:
        if len(budget.searches) > _MOST_COUNTS:
            budget.searches.clear()
        # A count may be that of an earlier list with the same id, which at worst makes a needless index.
        count = budget.searches[id(items)] = budget.searches.get(id(items), 0) + 1
        if count < worth_it_after:
            return None
        budget.searches.pop(id(items), None)
        for identity, other in budget.indexed.copy().items():
            if other.holders() <= _NO_OTHER_HOLDER:
                budget.indexed.pop(identity, None)
        if len(budget.indexed) >= _MOST_LISTS:
            return None
        indexed = budget.indexed.setdefault(id(items), _IndexedList(items))
    index: _Index = indexed.indexes.get(key) or indexed.indexes.setdefault(key, _Index(key))
    index.catch_up(items)
    return index if index.is_usable else None


def contains_indexed(budget: Budget, item: Any, items: list[Any]) -> bool:
    """`item in items`, for a long list in a loop."""
    return contains(item, possible_matches(budget, item, items))


def possible_matches(budget: Budget, item: Any, items: list[Any]) -> list[Any]:
    """The items that a search for this one must look at."""
    index = None if type(item) is Future else _index(budget, items, _WHOLE_ITEM, _SEARCHES)
    return items if index is None else index.narrowed(items, item)


def candidates(
    budget: Budget, items: list[Any], tests: Sequence[Test], wanted: Sequence[Any], ends_with_last: bool
) -> list[Any]:
    """The items that a filter must look at, which starts by making these tests in turn, each with its wanted value."""
    fewest = items
    for (key, operator), value in zip(tests, wanted):
        if type(value) is Future:
            break
        if key is None:
            continue
        index = _index(budget, items, key, _FILTERS)
        if index is None:
            break
        if operator == "==":
            fewest = min(fewest, index.narrowed(items, value), key=len)
        if not index.cannot_fail(operator, value):  # A later test might leave out an item whose error comes first.
            break
    if ends_with_last and fewest is not items:
        # A loop leaves its variable at the last item. It gets a copy, since its body may append to the list.
        return [*fewest] if fewest and fewest[-1] is items[-1] else [*fewest, items[-1]]
    return fewest
