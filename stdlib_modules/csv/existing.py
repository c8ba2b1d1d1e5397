"""Writing to a CSV file that is already there, in its own form."""

import csv
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Any

from qplan import ModuleError

from .._tables.cells import number_column
from .._tables.columns import column_names, find_column, keys_to_write, table_error
from .._tables.decimals import decimal_marks
from .._tables.header import SAMPLE_LINES
from .formulas import unguarded
from .reader import Reading, laid_out
from .syntax import lines_from, reader
from .writer import Dialect, rows_as_text, write_rows

#: The rows that are looked at for the file's decimal mark.
_SAMPLE_ROWS = 200
#: Lines enough to hold those. They stay the same as the file grows. A line break inside quotes ends none.
_FIRST_LINES = re.compile(rf'(?:\s*+(?:[^"\n]++|"[^"]*+")++\n){{{_SAMPLE_ROWS + SAMPLE_LINES}}}')


def header_lines(text: str, source: str) -> str:
    """The text up to the end of its header."""
    try:
        plain, layout = laid_out(text, Reading(source))
        if layout is None:
            return ""
        lines = reader(plain, layout.delimiter, layout.line, strict=True, skipinitialspace=layout.spaced)
        next(lines)
    except (ModuleError, csv.Error):
        message = "there are no rows to write, and it is not clear which header to keep; pass columns=[…]"
        raise table_error(source, message) from None
    kept = "".join(islice(lines_from(plain), layout.line - 1 + lines.line_num))
    return (kept.removesuffix("\n") + "\n").replace("\n", _line_end(text))


def continuation(start: str, rows: list[Any], reading: Reading, new_dialect: Dialect) -> str:
    """What to put after a file that begins with `start`, so that it has these rows too."""
    if not rows:
        return ""
    first_lines = _FIRST_LINES.match(start) if isinstance(reading.header, bool) else None
    form = (first_lines and _remembered_form_of(first_lines[0], reading)) or _form_of(start, reading)
    if form is None:
        return write_rows(rows, new_dialect, header=reading.header is not False)
    names, dialect = form
    keys = keys_to_write(rows, None)
    if type(rows[0]) is dict and reading.header is not False:
        by_column = {find_column(key, names, reading.source): key for key in keys}
        if len(by_column) < len(keys):
            raise table_error(reading.source, "two fields differ only in letter case; spell them as the header does")
        keys = [by_column.get(name) for name in names]
    elif len(keys) > len(names):
        raise table_error(reading.source, f"a row has {len(keys)} cells, but the table has {len(names)}")
    else:
        keys += [None] * (len(names) - len(keys))
    return rows_as_text(rows, keys, dialect)


def _form_of(start: str, reading: Reading) -> tuple[list[str], Dialect] | None:
    """A file's columns and dialect, or None if it has no rows."""
    text, layout = laid_out(start, reading)
    if layout is None:
        return None
    sample: list[list[str]] = []
    with suppress(csv.Error):  # `start` may end inside a quoted cell.
        for row in islice(reader(text, layout.delimiter, layout.line, skipinitialspace=layout.spaced), _SAMPLE_ROWS):
            sample.append(row)
    names = column_names([""] * len(sample[0]) if reading.header is False else unguarded(sample.pop(0)))
    columns = dict(zip(names, map(list, zip_longest(*sample, fillvalue=""))))
    decimal = reading.decimal or _decimal_mark(columns, layout.delimiter, reading.source)
    return names, Dialect(layout.delimiter, decimal, _line_end(start))


#: For a loop of appends, whose `Reading` holds no lists.
_remembered_form_of: Callable[..., tuple[list[str], Dialect] | None] = lru_cache(maxsize=8)(_form_of)


def _decimal_mark(columns: dict[str, list[str]], delimiter: str, source: str) -> str:
    numeric = {name: found for name, cells in columns.items() if (found := number_column(cells))}
    return "," if "," in decimal_marks(columns, numeric, delimiter, None, source).values() else "."


def _line_end(text: str) -> str:
    found = re.search("\r\n|\r|\n", text)
    return found[0] if found else "\n"
