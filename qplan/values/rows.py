"""Which objects are the rows of a table, and so have no fields but its columns.

A row is a plain `dict`, so that reading it costs nothing extra. It is known by its keys: the rows of one table share
the very same text objects as keys, and so does every copy of a row. An object that merely spells the same names has
other key objects. The question is asked only after a field was not found.
"""

from __future__ import annotations

from operator import is_
from typing import Any

from .budget import current
from .kinds import Future

#: A run that reads more tables than this forgets the earliest.
_MOST_TABLES = 1000


def note_rows(table: Any) -> Any:
    """Give back a list, or its future, whose objects the present run knows as rows from now on."""
    if type(table) is Future:
        table.task.add_done_callback(_note_result)
    elif type(table) is list and table and type(table[0]) is dict and table[0]:
        tables = current.get().tables
        columns = tuple(table[0])
        tables[id(columns[0])] = columns
        if len(tables) > _MOST_TABLES:
            del tables[next(iter(tables))]
    return table


def _note_result(task: Any) -> None:
    if not task.cancelled() and task.exception() is None:
        note_rows(task.result())


def is_row(fields: dict[str, Any]) -> bool:
    """Whether an object starts with the columns of a table that the present run has read."""
    tables = current.get().tables
    columns = tables.get(id(next(iter(fields), None))) if tables else None
    return columns is not None and len(fields) >= len(columns) and all(map(is_, columns, fields))


def loosened(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Equal objects that are no rows, for where a table's columns are not all known. A missing field is then null."""
    copies = {name: (name + " ")[:-1] for name in set().union(*rows)}
    return [{copies[name]: value for name, value in row.items()} for row in rows]
