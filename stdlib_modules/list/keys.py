"""The keys by which items are sorted, grouped and matched."""

from contextlib import suppress
from itertools import repeat
from operator import contains, itemgetter
from types import NoneType
from typing import Any

from qplan import ModuleError
from qplan.values import MISSING, functions, lookup, measure, paced, reserve, split_path
from qplan.values.numbers import EXACT
from qplan.values.paths import missing


def paths_of(by: str | list[str]) -> list[str]:
    return [by] if isinstance(by, str) else by or [""]


def column_of(items: list[Any], path: str, name: str = "items") -> list[Any]:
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


def columns_of(items: list[Any], paths: list[str], name: str = "items") -> list[list[Any]]:
    columns = [column_of(items, path, name) for path in paths]
    measure(columns)
    return columns


def keys_of(columns: list[list[Any]], for_dict: bool) -> list[Any]:
    """For each item, the value by which it is compared. One of several parts is a list, or `for_dict` a tuple."""
    if len(columns) == 1:
        return columns[0]
    if not for_dict:
        return functions.zipped(*columns)
    reserve(len(columns[0]), 64 + 8 * len(columns))
    return list(zip(paced(columns[0], 2), *columns[1:]))


def equal_as_dict_keys(keys: list[Any]) -> bool:
    """Whether a dict tells these apart just as `==` does. Large integers can be chosen so that their hashes collide."""
    kinds = set(map(type, keys)) - {NoneType}
    return kinds <= {str} or (kinds == {int} and max(map(abs, filter(None, keys)), default=0) < EXACT)


def is_blank(key: Any, is_compound: bool) -> bool:
    """A key that is null or "", or has such a part, says nothing about which item this is."""
    return (None in key or "" in key) if is_compound else key is None or key == ""
