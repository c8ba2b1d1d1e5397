"""Checking only some columns of a host's table, and reading the rest of it later."""

from __future__ import annotations

import gc
from collections.abc import Collection, Iterable
from itertools import repeat
from operator import itemgetter
from typing import Any

from .budget import checkpoint, current
from .paths import MISSING, lookup
from .plain import BATCH, is_plain_batch, kinds_of, plain_copy
from .shapes import KIND_OF

#: The keys that lead from a row to one of its cells, such as `("customer", "tier")`.
Column = tuple[str, ...]


def column_kinds(rows: list[Any], columns: Collection[Column]) -> dict[Column, int] | None:
    """The kinds of value in each column that every row has. None unless the rows are objects, and these cells plain."""
    steps = sorted({column[:length] for column in columns for length in range(1, len(column) + 1)})
    leading = {step[:-1] for step in steps}
    found = dict.fromkeys(columns, 0)
    with_gaps = set()
    room = [current.get().value_size]
    checkpoint(len(rows) * (1 + len(steps)) // 2)
    for start in range(0, len(rows), BATCH):
        checkpoint()
        cells: dict[Column, list[Any]] = {(): rows[start : start + BATCH]}
        if kinds_of(cells[()]) != {dict}:
            return None
        for step in steps:
            holders = cells[step[:-1]]
            try:
                cells[step] = list(map(itemgetter(step[-1]), holders))
            except KeyError:
                # A plan that misses a field looks at the names of the others.
                if not _have_text_keys(holders):
                    return None
                cells[step] = list(map(dict.get, holders, repeat(step[-1])))
                with_gaps.add(step)
            types = kinds_of(cells[step])
            if step in leading and types != {dict}:
                return None
            if step in found:
                if not is_plain_batch(cells[step], types, len(step) + 2, room):
                    return None
                for each in types:
                    found[step] |= KIND_OF[each]
    return {column: kinds for column, kinds in found.items() if column not in with_gaps}


def _have_text_keys(objects: list[dict[Any, Any]]) -> bool:
    """CPython lists a dict's keys beside its values, unless they are all text."""
    return len(gc.get_referents(*objects)) == sum(map(len, objects))


def lookup_converting(value: Any, keys: Iterable[Any]) -> Any:
    """`lookup` in a table or a row, whose unchecked parts may still need converting."""
    for key in keys:
        if value is MISSING:
            break
        if type(value) not in KIND_OF or (type(value) is dict and not _have_text_keys([value])):
            value = plain_copy(value)
        value = lookup(value, [key])
    return value
