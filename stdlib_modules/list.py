"""Sorting, grouping and joining lists. Filtering and mapping are comprehensions."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from operator import contains, itemgetter
from types import NoneType
from typing import Any, Literal

from qplan import ModuleError, action
from qplan.values import (
    MISSING,
    checkpoint,
    describe,
    functions,
    lookup,
    measure,
    paced,
    reserve,
    same,
    spend,
    split_path,
    to_text,
)
from qplan.values.numbers import EXACT
from qplan.values.operators import fingerprint, to_key
from qplan.values.ordering import sort_key
from qplan.values.paths import missing, slice_of
from qplan.values.text import text_of

from ._limits import Tally


class List:
    """Reshape lists. `by` and `on` name a field or a path in each item; without `by`, the item itself is used."""

    id = "list"
    usage = (
        'var [{team: "a", score: 3}, {team: "b", score: 5}, {team: "a", score: 9}] -> games\n'
        'list sort items=games by=["team", "score"] desc=[false, true] -> ranked\n'
        'list group items=ranked by="team" -> teams'
    )
    pure = borrows = True

    @action(result_like="items")
    def sort(
        self,
        items: list[Any],
        by: str | list[str] = "",
        desc: bool | list[bool] = False,
        as_: Literal["text"] | None = None,
    ) -> list[Any]:
        """Stable, with null and "" last. as="text" orders by code point, even what looks like numbers or dates."""
        paths = _paths(by)
        directions = desc if isinstance(desc, list) else [desc] * len(paths)
        if len(directions) != len(paths):
            message = f"'desc' has {len(directions)} items and 'by' has {len(paths)}; give one for each, or one for all"
            raise ModuleError(message, retry=False)
        reserve(len(items), 100)
        order = list(range(len(items)))
        for path, descending in reversed(list(zip(paths, directions))):
            keys = _sort_keys(_column(items, path), path, as_ == "text")
            nulls = [index for index in paced(order, 8) if keys[index] is None]
            filled = [index for index in order if keys[index] is not None] if nulls else order
            filled.sort(key=keys.__getitem__, reverse=descending)
            order = filled + nulls
        return [items[index] for index in order]

    @action(result_like="items")
    def unique(self, items: list[Any], by: str | list[str] = "") -> list[Any]:
        """The first of each set of equal items."""
        marks = _marks(items, by)
        if not _equal_as_keys(marks):
            return functions.unique(items, marks)
        reserve(len(items), 100)
        first: dict[Hashable, Any] = {}
        for mark, item in zip(paced(marks, 2), items):
            first.setdefault(mark, item)
        return list(first.values())

    @action
    def group(self, items: list[Any], by: str = "") -> dict[str, list[Any]]:
        """An object of lists, in order of first appearance."""
        groups = defaultdict(list)
        for key, item in zip(_group_keys(items, by), paced(items, 2)):
            groups[key].append(item)
        return dict(groups)

    @action
    def count(self, items: list[Any], by: str = "") -> dict[str, int]:
        """An object of counts, in order of first appearance."""
        return dict(Counter(paced(_group_keys(items, by), 2)))

    @action(result_like="items")
    def slice(self, items: list[Any], start: int = 0, end: int | None = None) -> list[Any]:
        return slice_of(items, start, end)  # type: ignore[no-any-return]

    @action(result_like="items")
    def reverse(self, items: list[Any]) -> list[Any]:
        reserve(len(items))
        return items[::-1]

    @action
    def flatten(self, items: list[Any]) -> list[Any]:
        """Removes one level of nesting."""
        reserve(sum(len(item) if type(item) is list else 1 for item in paced(items, 2)))
        return list(chain.from_iterable(item if type(item) is list else (item,) for item in items))

    @action
    def chunk(self, items: list[Any], size: int) -> list[list[Any]]:
        if size < 1:
            raise ModuleError(f"'size' must be 1 or more, not {size}", retry=False)
        reserve(len(items), 8 + 64 // size)
        return [items[start : start + size] for start in paced(range(0, len(items), size), 4)]

    @action
    def join(
        self,
        left: list[dict[str, Any]],
        right: list[dict[str, Any]],
        on: str | list[str],
        rightOn: str | list[str] = "",
        how: Literal["inner", "left"] = "inner",
    ) -> list[dict[str, Any]]:
        """A merged row for each matching pair; left wins a clash. how=left keeps unmatched left rows as they are."""
        on, other = _paths(on), _paths(rightOn or on)
        if len(on) != len(other):
            raise ModuleError(f"'on' has {len(on)} paths, but 'rightOn' has {len(other)}", retry=False)
        theirs = _marks(right, other, "right")
        marks = _marks(left, on, "left")
        exact = _equal_as_keys(theirs + marks)
        index: dict[Hashable, list[int]] = {}
        for position, mark in enumerate(paced(theirs, 10)):
            if not (mark is None or (len(on) > 1 and None in mark)):
                index.setdefault(mark if exact else fingerprint(mark), []).append(position)
        candidates = [index.get(mark if exact else fingerprint(mark), ()) for mark in paced(marks, 10)]
        fields = sum(len(row) * len(found) for row, found in zip(left, candidates))
        checkpoint(3 * fields)
        reserve(fields, 100)
        joined: list[dict[str, Any]] = []
        tally = Tally()
        for mark, row, found in zip(marks, left, candidates):
            before = len(joined)
            for position in found:
                partner = right[position]
                tally.add(len(row) + len(partner))
                if exact or same(mark, theirs[position]):
                    joined.append({**row, **partner, **row})  # the left row's fields come first, and win
            if how == "left" and len(joined) == before:
                joined.append(row)
        return joined


def _paths(by: str | list[str]) -> list[str]:
    return [by] if isinstance(by, str) else by or [""]


def _column(items: list[Any], path: str, name: str = "items") -> list[Any]:
    """The value at `path` in each item, null where an item lacks it. A path that every item lacks is an error."""
    reserve(len(items))
    if not path:
        return items
    try:
        return list(map(itemgetter(path), paced(items, 1)))
    except (KeyError, TypeError):
        keys = split_path(path)
    # A column may be called "No." or "price.net", so a whole key comes before a path.
    with suppress(KeyError, TypeError):
        column = items
        for key in keys:
            column = list(map(itemgetter(key), paced(column, 1)))
        if keys and not any(map(contains, items, repeat(path))):
            return column
    found = [item[path] if type(item) is dict and path in item else lookup(item, keys) for item in paced(items, 5)]
    if all(value is MISSING for value in found):
        depth = next(depth for depth in range(len(keys)) if lookup(items[0], keys[: depth + 1]) is MISSING)
        error = missing(lookup(items[0], keys[:depth]), [0, *keys[: depth + 1]], name)
        raise ModuleError(f"no item has {path[:60]!r}: {error.message.rpartition(' (`??')[0] or error}", retry=False)
    return [None if value is MISSING else value for value in found]


def _marks(items: list[Any], by: str | list[str], name: str = "items") -> list[Any]:
    """For each item, the value by which it is compared."""
    columns = [_column(items, path, name) for path in _paths(by)]
    marks = columns[0] if len(columns) == 1 else functions.zipped(*columns)
    measure(marks)
    return marks


def _equal_as_keys(marks: list[Any]) -> bool:
    """Whether a dict tells these apart just as `==` does. Large integers can be chosen so that their hashes collide."""
    kinds = set(map(type, marks)) - {NoneType}
    return kinds <= {str} or (kinds == {int} and max(map(abs, filter(None, marks)), default=0) < EXACT)


def _sort_keys(column: list[Any], path: str, as_text: bool) -> list[Any]:
    """Null for an item that goes last."""
    label = f"list sort by {path[:60]!r}" if path else "list sort without 'by'"
    if "" in column:
        column = [None if value == "" else value for value in column]
    filled = [value for value in column if value is not None]
    if set(map(type, filled)) == {bool}:
        return column
    key = partial(text_of, label=label) if as_text else sort_key(filled, label)
    return column if key is None else [None if value is None else key(value) for value in paced(column, 8)]


def _group_keys(items: list[Any], path: str) -> list[str]:
    column = _column(items, path)
    reserve(len(items), 100)
    kinds = set(map(type, column))
    if kinds <= {str}:
        return column
    if kinds & {list, dict}:
        odd = next(value for value in column if type(value) in (list, dict))
        raise ModuleError(f"{describe(odd)} cannot name a group: give 'by' a field of text or numbers", retry=False)
    spend(len(items))
    if kinds == {int}:
        return list(map(str, paced(column, 2)))
    return [to_text(None) if value is None else to_key(value) for value in paced(column, 8)]


MODULE = List()
