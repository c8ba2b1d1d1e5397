"""Checking only some columns of a host's table, and reading the rest of it later."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from operator import itemgetter
from typing import Any

from .budget import checkpoint, current
from .paths import MISSING, lookup
from .plain import BATCH, is_plain_batch, kinds_of, plain_copy
from .shapes import KIND_OF

#: The keys that lead from a row to one of its cells, such as `("customer", "tier")`.
Column = tuple[str, ...]


def column_kinds(rows: list[Any], columns: Collection[Column]) -> dict[Column, int] | None:
    """The kinds of value in each column. None unless all rows are objects that have them, and all their values are plain."""
    steps = sorted({column[:length] for column in columns for length in range(1, len(column) + 1)})
    holders = {step[:-1] for step in steps}
    found = dict.fromkeys(columns, 0)
    room = [current.get().value_size]
    checkpoint(len(rows) * (1 + len(steps)) // 2)
    for start in range(0, len(rows), BATCH):
        checkpoint()
        cells: dict[Column, list[Any]] = {(): rows[start : start + BATCH]}
        if kinds_of(cells[()]) != {dict}:
            return None
        for step in steps:
            try:
                values = cells[step] = list(map(itemgetter(step[-1]), cells[step[:-1]]))
            except KeyError:
                return None
            types = kinds_of(values)
            if step in holders and types != {dict}:
                return None
            if step in found:
                if not is_plain_batch(values, types, len(step) + 2, room):
                    return None
                for each in types:
                    found[step] |= KIND_OF[each]
    return found


def lookup_converting(value: Any, keys: Iterable[Any]) -> Any:
    """`lookup` in a table or a row, whose unchecked parts may still need converting."""
    for key in keys:
        if value is MISSING:
            break
        if type(value) not in KIND_OF or (type(value) is dict and {*map(type, value)} - {str}):
            value = plain_copy(value)
        value = lookup(value, [key])
    return value
