"""Loops whose names take the parts of each item, and loops that look as if they did."""

from __future__ import annotations

from typing import Any

from ..errors import PlanFailed
from ..spelling import counted
from .budget import spend
from .kinds import describe

_INDEX_NAMES = ("i", "j", "k", "n", "idx", "index")
_INDEX_ENDINGS = ("_i", "_index")


def unpacked(items: Any, names: tuple[str, ...]) -> list[Any]:
    """What `each [a, b] in items` goes over. All are looked at first, so that a loop does not do half of its work."""
    written = f"[{', '.join(names)}]"
    if type(items) is not list:
        hint = ": write entries(o)" if type(items) is dict else ""
        raise PlanFailed(f"a loop with {written} needs a list of lists, but got {describe(items)}{hint}")
    spend(len(items))
    if items and not are_lists_of(len(names), items):
        index, item = next(each for each in enumerate(items) if not are_lists_of(len(names), [each[1]]))
        found = f"a list of {len(item)}" if type(item) is list else describe(item)
        raise PlanFailed(f"{written} needs a list of {counted(len(names), 'item')}, but item {index} is {found}")
    return items


def are_lists_of(length: int, items: Any) -> bool:
    """Whether this is a list with items, and each is a list of this length."""
    if type(items) is not list or not items or type(items[0]) is not list:
        return False
    return set(map(type, items)) == {list} and set(map(len, items)) == {length}


def is_named_like_index(name: str) -> bool:
    return name.lower() in _INDEX_NAMES or name.lower().endswith(_INDEX_ENDINGS)


def unclear_pairs(first: str, second: str) -> tuple[str, str]:
    """The message and the hint for `each (first, second)` over pairs."""
    message = f"every item is a list of two, but ({first}, {second}) gives each item and its index"
    return message, f"to unpack, write `each [{first}, {second}] in …`; for the index, `each ({first}, i) in …`"
