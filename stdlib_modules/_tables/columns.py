"""Between a table's columns and a plan's list of objects, in both directions."""

import unicodedata
from itertools import chain, repeat
from typing import Any

from qplan import ModuleError
from qplan.values import describe, paced, reserve

from .._limits import BoundExceeded

Rows = list[dict[str, Any]]
Columns = dict[str, list[Any]]

NO_HEADER_THERE = "there is no row from here on, so no header; lower 'header'"

_WIDEST = 100_000
_BATCH = 512


def table_error(source: str, message: str, line: int | None = None) -> ModuleError:
    """`source` names the file or text."""
    return ModuleError(f"{source}, line {line}: {message}" if line else f"{source}: {message}", retry=False)


def check_header_argument(header: bool | int) -> None:
    if header is not False and header < 1:
        raise ModuleError("'header' is true, false, or the header's line counted from 1", retry=False)


def check_width(cells: int, line: int) -> None:
    if cells > _WIDEST:
        raise BoundExceeded("columns", f"line {line} is past the limit of {_WIDEST:,} cells in a row")


def column_names(header: list[str]) -> list[str]:
    """A different name for each column, as a plan would type it.

    >>> column_names([" phone", "", "phone"])
    ['phone', 'column2', 'phone_2']
    """
    typed = [unicodedata.normalize("NFC", cell).replace("\n", " ").replace("\u00a0", " ").strip() for cell in header]
    taken = set(typed)
    repeats: dict[str, int] = {}
    names = []
    for position, written in enumerate(typed, 1):
        name = stem = written or f"column{position}"
        is_own = bool(written) and stem not in repeats
        repeats.setdefault(stem, 1)
        while not is_own and name in taken:
            repeats[stem] += 1
            name = f"{stem}_{repeats[stem]}"
        taken.add(name)
        names.append(name)
    return names


def named_columns(header: list[str] | None, columns: list[list[Any]], wanted: list[str] | None, source: str) -> Columns:
    """The columns by name, less those with neither a name nor a filled cell.

    `wanted` picks and orders them, in any letter case. Without a header it names them.
    """
    if wanted and len(set(wanted)) < len(wanted):
        twice = next(name for name in wanted if wanted.count(name) > 1)
        raise ModuleError(f"'columns' holds {twice[:60]!r} twice", retry=False)
    if header is None:
        return dict(zip(wanted or column_names([""] * len(columns)), columns))
    found = {
        name: cells
        for name, written, cells in zip(column_names(header), header, columns)
        if written.strip() or any(str(cell).strip() for cell in cells)
    }
    return {name: found[find_column(name, list(found), source)] for name in wanted} if wanted else found


def find_column(name: str, names: list[str], source: str) -> str:
    """The column that `name` stands for: itself, or else the only one that differs just in letter case."""
    alike = [name] if name in names else [other for other in names if other.casefold() == name.casefold()]
    if len(alike) != 1:
        raise table_error(source, f"there is no column {name[:60]!r}; the header is {listed(names)}")
    return alike[0]


def without_repeated_header(header: list[str], columns: list[list[Any]]) -> list[list[Any]]:
    """Files that were joined end to end repeat their header, which is no row. A number in the first row shows that."""
    if len(header) < 2 or header[-1] not in columns[-1] or header[0] not in columns[0]:
        return columns
    rows = list(zip(*columns))
    if not any(str(cell)[-1:].isdigit() and not name[-1:].isdigit() for name, cell in zip(header, rows[0])):
        return columns
    repeated = tuple(header)
    return [list(column) for column in zip(*(row for row in rows if row != repeated))]


def rows_of(columns: Columns) -> Rows:
    """Filling copies of one empty row, a column at a time, is quicker than building each row from pairs."""
    empty = dict.fromkeys(columns)
    count = min(map(len, columns.values()), default=0)
    rows: Rows = []
    for start in range(0, count, _BATCH):
        size = min(_BATCH, count - start)
        reserve(size * len(columns), 50)
        batch = list(map(dict.copy, repeat(empty, size)))
        for name, cells in columns.items():
            for row, cell in zip(batch, cells[start : start + size]):
                row[name] = cell
        rows += batch
    return rows


def keys_to_write(rows: list[Any], columns: list[str] | None) -> list[Any]:
    """What to take from each row: the fields of objects, or the positions in lists."""
    kinds = set(map(type, rows))
    if kinds != {list} and not kinds <= {dict}:
        wanted = list if type(rows[0]) is list else dict
        odd = next(index for index, row in enumerate(rows) if type(row) is not wanted)
        message = f"'rows' must be all objects or all lists, but rows[{odd}] is {describe(rows[odd])}"
        raise ModuleError(message, retry=False)
    reserve(sum(map(len, rows)), 0)
    if kinds == {list}:
        width = max(map(len, rows))
        if columns and width > len(columns):
            raise ModuleError(f"a row has {width} cells, but 'columns' has {len(columns)} names", retry=False)
        return list(range(len(columns) if columns else width))
    fields = dict.fromkeys(chain.from_iterable(paced(rows, 5)))
    if rows and (absent := [name for name in columns or () if name not in fields]):
        message = f"'columns' holds {absent[0][:60]!r}, which no row has; the fields are {listed(list(fields))}"
        raise ModuleError(message, retry=False)
    return columns or list(fields)


def values_to_write(rows: list[Any], keys: list[Any]) -> list[list[Any]]:
    """A list for each key, with null where a row lacks it."""
    objects = [row if type(row) is dict else dict(enumerate(row)) for row in rows]
    return [[row.get(key) for row in objects] for key in keys]


def listed(names: list[str]) -> str:
    return ", ".join(name[:60] for name in names[:20])
