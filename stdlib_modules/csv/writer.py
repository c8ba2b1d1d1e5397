"""A list of objects or lists as CSV text that `csv read` reads back."""

import re
from typing import Any, NamedTuple

from qplan.values import checkpoint, measure, reserve, to_text

from .._limits import Tally
from .._tables.columns import keys_to_write, values_to_write
from .formulas import guarded
from .layout import DELIMITERS, find_layout
from .syntax import quoted

_BATCH = 1024
#: No reader mistakes a header of such names for anything else.
_PLAIN_NAME = re.compile(r"(?!(?i:true|false)$)[^\W\d][\w ()./-]*")


class Dialect(NamedTuple):
    delimiter: str = ","
    decimal: str = "."
    line_end: str = "\n"


def write_rows(rows: list[Any], dialect: Dialect, header: bool = True, columns: list[str] | None = None) -> str:
    keys = keys_to_write(rows, columns)
    names = (columns or [key for key in keys if isinstance(key, str)]) if header else []
    body = rows_as_text(rows, keys, dialect)
    if not names:
        return body
    first, *others = _escaped(guarded(names), dialect, is_only_column=len(names) == 1)
    rest = "".join(dialect.delimiter + name for name in others) + dialect.line_end + body
    if not first.startswith('"') and _may_be_misread(first + rest, names, dialect.delimiter):
        first = quoted(first)
    return first + rest


def rows_as_text(rows: list[Any], keys: list[Any], dialect: Dialect) -> str:
    checkpoint(len(rows) * len(keys) * 8)
    reserve(len(rows) * len(keys), 1)
    tally = Tally()
    pieces = []
    for start in range(0, len(rows) if keys else 0, _BATCH):
        values = values_to_write(rows[start : start + _BATCH], keys)
        columns = [_cells(column, dialect, tally, is_only_column=len(keys) == 1) for column in values]
        if all("" in column for column in columns):  # A reader drops an empty row, unless it starts with a quote.
            columns[0] = [row[0] if any(row) else '""' for row in zip(*columns)]
        pieces.append(dialect.line_end.join(map(dialect.delimiter.join, zip(*columns))) + dialect.line_end)
    reserve(sum(map(len, pieces)), 2)
    return "".join(pieces)


def _may_be_misread(text: str, names: list[str], delimiter: str) -> bool:
    if delimiter == "\t" and re.search('(?<![^\t\n])"[^"\t]*+\t', text):
        return True  # A quoted cell with a tab and a line break could pass for two rows with stray quotes.
    if all(map(_PLAIN_NAME.fullmatch, names)):
        return False
    layout = find_layout(text, None if delimiter in DELIMITERS else delimiter, True)
    return (
        layout is None or layout.line != 1 or bool(layout.doubt) or (layout.delimiter != delimiter and len(names) > 1)
    )


def _cells(values: list[Any], dialect: Dialect, tally: Tally, is_only_column: bool) -> list[str]:
    """A column of values as cells, counted in `tally`."""
    kinds = set(map(type, values))
    if kinds & {list, dict}:
        measure(values)
    if kinds <= {str}:
        cells = values
    elif kinds <= {int}:
        cells = list(map(str, values))
    else:
        cells = ["" if value is None else to_text(value) for value in values]
        if dialect.decimal != ".":
            cells = [
                cell if type(value) in (str, list, dict) else cell.replace(".", ",")
                for value, cell in zip(values, cells)
            ]
    tally.add(sum(map(len, cells)) + len(cells))
    return _escaped(guarded(cells) if str in kinds else cells, dialect, is_only_column)


def _escaped(cells: list[str], dialect: Dialect, is_only_column: bool) -> list[str]:
    """In quotes where needed. Unquoted, a cell such as a;b in a table of one column would read as two."""
    joined = "".join(cells)
    marks = '"\r\n' + dialect.delimiter + (DELIMITERS if is_only_column else "")
    has_marks = any(mark in joined for mark in marks)
    if not has_marks and list(map(str.strip, cells)) == cells:
        return cells
    has_mark = re.compile(f"[{re.escape(marks)}]").search
    return [quoted(cell) if has_mark(cell) or cell != cell.strip() else cell for cell in cells]
