"""Changing a variable without changing any other: copy on write.

Reads share lists and objects freely. Before a change, CPython's reference count says whether anything else (another
variable, a loop, a step's result, the host) still holds the part; only then is it copied, one level deep. So a loop
that builds a value is linear, and a count that is too high costs a copy but never a wrong result.
"""

from __future__ import annotations

from collections.abc import Sequence
from sys import getrefcount
from typing import Any

from ..errors import PlanFailed
from .budget import current, reserve, spend
from .kinds import describe, to_integer
from .operators import LEFT_FIELD, add, addend, to_key
from .paths import missing, spell

#: `getrefcount(holder[key])` or of a cell's value, when nothing else holds it: the holder, and the argument.
SOLE = 2

Addends = Sequence[tuple[Any, int]]


def unshare(value: Any) -> Any:
    """A list or object that may be changed in place of `value`."""
    if type(value) is list or type(value) is dict:
        reserve(len(value))
        return value.copy()
    return value


def put(root: Any, keys: Sequence[Any], value: Any, name: str) -> None:
    """`set name.keys = value`, where nothing else holds `root`."""
    holder, key = _locate(root, keys, name)
    if type(holder) is dict and key not in holder:
        _grew(len(holder) + 1, 1)
    holder[key] = value


def extend(root: Any, keys: Sequence[Any], default: Any, addends: Addends, name: str) -> None:
    """`set name.keys = (name.keys ?? default) + …`, where nothing else holds `root`.

    Each addend comes with the origin of its `+`. An error leaves the value as it was.
    """
    holder, key = _locate(root, keys, name)
    if type(holder) is dict and key not in holder:
        if default is None:
            raise missing(holder, keys, name)
        _grew(len(holder) + 1, 1)
    elif holder[key] is not None:
        grow(holder, key, addends)
        return
    if default is None:
        raise PlanFailed(f"{spell(name, keys)} is null where a value is needed; `?? default` gives it one")
    box = [default]
    grow(box, 0, addends)
    holder[key] = box[0]


def grow(holder: Any, key: Any, addends: Addends) -> None:
    """Add each of `addends` to `holder[key]`, in place if nothing else holds it."""
    sole = getrefcount(holder[key]) == SOLE
    value = holder[key]
    kind = type(value)
    if kind is str:
        piece = text_addend(value, addends)
        holder[key] = None  # CPython appends in place to text that only a local holds
        value += piece
    elif sole and (kind is list or kind is dict) and all(type(other) is kind for other, _ in addends):
        more = sum(len(other) for other, _ in addends)
        _grew(len(value) + more, more)
        for other, _ in addends:
            (value.extend if kind is list else value.update)(other)
    else:
        for other, origin in addends:
            value = add(value, other, origin)
    holder[key] = value


def text_addend(text: str, addends: Addends) -> str:
    """What `addends` put after `text`."""
    pieces = [
        other if type(other) is str and not origin & LEFT_FIELD else addend(text, other, origin)
        for other, origin in addends
    ]
    more = sum(map(len, pieces))
    _grew(len(text) + more, more)
    return "".join(pieces)


def _grew(length: int, by: int) -> None:
    budget = current.get()
    if length > budget.value_size:
        raise budget.too_large()
    spend(by)


def _locate(holder: Any, keys: Sequence[Any], name: str) -> tuple[Any, Any]:
    """The list or object that holds the last key, and that key. Each part on the way is made the variable's own."""
    for depth, key in enumerate(keys, 1):
        if type(holder) is dict:
            key = key if type(key) is str else to_key(key)
            if depth < len(keys) and key not in holder:
                path = spell(name, keys[:depth])
                raise PlanFailed(
                    f"{path} is missing, and only the last key may be new: write `set {path} = {{}}` first"
                )
        elif type(holder) is list:
            key = to_integer(key, "an index")
            if not -len(holder) <= key < len(holder):
                raise PlanFailed(f"{spell(name, keys[:depth])} is past the end of the list; `+= [item]` appends")
        else:
            raise PlanFailed(f"cannot set a part of {spell(name, keys[: depth - 1])}, which is {describe(holder)}")
        if depth == len(keys):
            break
        if getrefcount(holder[key]) > SOLE:
            holder[key] = unshare(holder[key])
        holder = holder[key]
    return holder, key
