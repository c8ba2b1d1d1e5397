"""Sorting, grouping and joining lists. Filtering and mapping are comprehensions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from itertools import chain
from typing import Any, Literal

from qplan import ModuleError, action
from qplan.values import describe, functions, paced, reserve, spend, to_text
from qplan.values.operators import to_key
from qplan.values.ordering import sort_key
from qplan.values.paths import slice_of
from qplan.values.text import text_of

from .joins import join_rows
from .keys import column_of, columns_of, equal_as_dict_keys, is_blank, keys_of, paths_of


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
        paths = paths_of(by)
        directions = desc if isinstance(desc, list) else [desc] * len(paths)
        if len(directions) != len(paths):
            message = f"'desc' has {len(directions)} items and 'by' has {len(paths)}; give one for each, or one for all"
            raise ModuleError(message, retry=False)
        reserve(len(items), 100)
        order = list(range(len(items)))
        for path, descending in reversed(list(zip(paths, directions))):
            keys = _sort_keys(column_of(items, path), path, "list sort", as_ == "text")
            nulls = [index for index in paced(order, 8) if keys[index] is None]
            filled = [index for index in order if keys[index] is not None] if nulls else order
            filled.sort(key=keys.__getitem__, reverse=descending)
            order = filled + nulls
        return [items[index] for index in order]

    @action(result_like="items")
    def unique(self, items: list[Any], by: str | list[str] = "") -> list[Any]:
        """The first of each set of equal items. An item whose `by` is null or "" is always kept."""
        paths = paths_of(by)
        columns = columns_of(items, paths)
        is_exact = all(map(equal_as_dict_keys, columns))
        reserve(len(items), 100)
        if is_exact and not any(None in column or "" in column for column in columns):
            first: dict[Hashable, Any] = {}
            for key, item in zip(paced(keys_of(columns, for_dict=True), 2), items):
                first.setdefault(key, item)
            return list(first.values())
        keys = keys_of(columns, for_dict=False)
        if paths != [""]:
            # A blank key gives way to one that no other item has.
            keys = [{"blank at": at} if is_blank(key, len(paths) > 1) else key for at, key in enumerate(paced(keys, 3))]
        return functions.unique(items, keys)

    @action
    def min_(self, items: list[Any], by: str = "") -> Any:
        """The item, not its `by`."""
        return _extreme(min, items, by)

    @action
    def max_(self, items: list[Any], by: str = "") -> Any:
        """The item, not its `by`."""
        return _extreme(max, items, by)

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
        how: Literal["inner", "left", "outer", "anti"] = "inner",
    ) -> list[dict[str, Any]]:
        """Merges matching rows. A right field that differs is `name_right`. anti gives the unmatched left rows."""
        return join_rows(left, right, paths_of(on), paths_of(rightOn or on), how)


def _extreme(pick: Callable[..., int], items: list[Any], path: str) -> Any:
    """The first of the items with the least or the greatest key. Null and "" are passed over."""
    name = f"list {pick.__name__}"
    keys = _sort_keys(column_of(items, path), path, name)
    filled = [index for index, key in enumerate(paced(keys, 2)) if key is not None]
    if not filled:
        raise ModuleError(f"{name} needs an item with a value; test the list with `if` first", retry=False)
    return items[pick(filled, key=keys.__getitem__)]


def _sort_keys(column: list[Any], path: str, operation: str, as_text: bool = False) -> list[Any]:
    """Null for an item that goes last."""
    label = f"{operation} by {path[:60]!r}" if path else f"{operation} without 'by'"
    if "" in column:
        column = [None if value == "" else value for value in column]
    filled = [value for value in column if value is not None]
    if set(map(type, filled)) == {bool}:
        return column
    key = partial(text_of, label=label) if as_text else sort_key(filled, label)
    return column if key is None else [None if value is None else key(value) for value in paced(column, 8)]


def _group_keys(items: list[Any], path: str) -> list[str]:
    column = column_of(items, path)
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
    if str in kinds:
        for value in (None, True, False):
            name = to_text(value)
            if type(value) in kinds and name in column and any(each is value for each in paced(column, 2)):
                message = f'{name} and the text "{name}" would be one group: make them alike, or rename one, first'
                raise ModuleError(message, retry=False)
    return [to_text(None) if value is None else to_key(value) for value in paced(column, 8)]


MODULE = List()
