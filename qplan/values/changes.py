"""Changing a variable without changing any other: copy on write.

Reads share lists and objects freely. Before a change, CPython's reference count says whether anything else (another
variable, a loop, a step's result, the host) still holds the part; only then is it copied, one level deep. So a loop
that builds a value is linear, and a count that is too high costs a copy but never a wrong result.
"""

from __future__ import annotations

from collections.abc import Sequence
from sys import getrefcount
from types import CellType
from typing import Any

from ..errors import PlanFailed
from .budget import current, reserve, spend
from .kinds import describe, to_integer
from .numerals import LONGEST_NUMERAL
from .operators import add, addend, to_key
from .paths import spell


def _counts_when_unshared() -> tuple[int, int]:
    """What `getrefcount` gives for a value with one holder, which is for each version of CPython to decide.

    A value is read out of a list, an object, a cell or a variable. If those differ, the least count is safe.
    """
    items: list[Any] = [[]]
    fields: dict[str, Any] = {"key": []}
    cell = CellType([])
    variable: list[Any] = []

    def count_variable() -> int:
        return getrefcount(variable)  # a free variable, as a plan's are in compiled code

    plain = min(getrefcount(items[0]), getrefcount(fields["key"]), getrefcount(cell.cell_contents), count_variable())
    return plain, getrefcount(_temporary := items[0])


#: The count of a value that nothing else holds, and that of one which a temporary has just been set to as well.
SOLE, SOLE_WITH_TEMPORARY = _counts_when_unshared()

#: The right sides of one or more `+`, each with the `joins` of `add`.
Addends = Sequence[tuple[Any, bool]]


def put(cell: CellType, keys: Sequence[Any], value: Any, name: str) -> None:
    """`set name.keys = value`, where `cell` holds the variable."""
    holder, key = _locate(_owned(cell), keys, name)
    if type(holder) is dict and key not in holder:
        _grew(len(holder) + 1, 1)
    holder[key] = value


def extend(cell: CellType, keys: Sequence[Any], addends: Addends, name: str) -> None:
    """`set name.keys = name.keys + …`, where that part is a list, text or an object.

    An error leaves the value as it was.
    """
    if keys:
        _grow(*_locate(_owned(cell), keys, name), addends)
        return
    box = [cell.cell_contents]
    cell.cell_contents = None
    try:
        _grow(box, 0, addends)
    finally:
        cell.cell_contents = box[0]


def append_to_field(cell: CellType, holder: CellType, key: Any, item: Any) -> bool:
    """`set xs += [item]` where `set holder[key] = xs` comes next. If that field alone shares the list, it is about to
    get the longer one anyway, so the list grows in place. Gives whether it did.
    """
    if getrefcount(cell.cell_contents) != SOLE + 1 or getrefcount(holder.cell_contents) != SOLE:
        return False
    items: Any = cell.cell_contents
    fields = holder.cell_contents
    if type(items) is not list or type(fields) is not dict or type(key) not in (str, int):
        return False
    if id(fields.get(str(key))) != id(items):
        return False
    _grew(len(items) + 1, 1)
    items.append(item)
    return True


def _owned(cell: CellType) -> Any:
    """The variable's value, copied first if anything else holds it."""
    if getrefcount(cell.cell_contents) > SOLE:
        cell.cell_contents = _unshared(cell.cell_contents)
    return cell.cell_contents


def _unshared(value: Any) -> Any:
    if type(value) is list or type(value) is dict:
        reserve(len(value))
        return value.copy()
    return value


def _grow(holder: Any, key: Any, addends: Addends) -> None:
    """Add each of `addends` to `holder[key]`, in place if nothing else holds it."""
    # An index holds its list too, and catches up with what is appended.
    sole = getrefcount(holder[key]) == SOLE + (id(holder[key]) in current.get().indexed)
    value = holder[key]
    kind = type(value)
    _, first_joins = addends[0]
    # Short text may come to look like a number halfway through, so it is added to piece by piece.
    if sole and kind is str and (first_joins or len(value) > LONGEST_NUMERAL):
        # CPython appends in place only to text that one plain local holds. A comprehension that named `value` would
        # turn it into a cell.
        pieces = [addend(holder[key], other, True) for other, _ in addends]
        more = sum(map(len, pieces))
        _grew(len(value) + more, more)
        holder[key] = None
        value += "".join(pieces)
    elif sole and kind is not str and all(type(other) is kind for other, _ in addends):
        more = sum(len(other) for other, _ in addends)
        _grew(len(value) + more, more)
        add_all = value.extend if kind is list else value.update
        for other, _ in addends:
            add_all(other)
    else:
        for other, joins in addends:
            value = add(value, other, joins)
    holder[key] = value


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
            holder[key] = _unshared(holder[key])
        holder = holder[key]
    return holder, key
