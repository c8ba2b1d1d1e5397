"""CSV text, as people and spreadsheets save it, into a list of objects."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, islice, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from qplan.files import BYTE_ORDER_MARK, with_plain_line_ends
from qplan.values import checkpoint, spend

from .._limits import Tally
from .._tables.cells import JOINT, booleans, number_column, numbers
from .._tables.columns import (
    NO_HEADER_THERE,
    Columns,
    Rows,
    check_header_argument,
    named_columns,
    rows_of,
    table_error,
    without_repeated_header,
)
from .._tables.decimals import decimal_marks
from .._tables.totals import without_totals
from .formulas import unguarded
from .layout import Layout, find_layout
from .syntax import is_marked_row, lines_from, quoted, quoted_cells, reader, with_stray_quotes_quoted

_BATCH = 128
_SPACE_AT_EDGE = re.compile(r"\0(?:\s|(?<=\s\0))")


class Reading(NamedTuple):
    """The arguments of one `csv read` or `csv parse`. `source` names the text in errors."""

    source: str
    delimiter: str | None = None
    header: bool | int = True
    raw: bool = False
    columns: list[str] | None = None
    decimal: str | None = None
    missing: list[str] | None = None
    totals: bool | None = None
    #: The decimal mark that the text is known to be written with. It settles a doubt, and changes nothing else.
    written_with: str | None = None


def read_rows(text: str, reading: Reading) -> Rows:
    checkpoint(len(text) * 2)
    text, layout = laid_out(text, reading)
    if layout is None:
        return []
    header, cells = _split(text, layout, reading)
    cells = without_totals(cells, reading.totals, reading.source)
    columns = named_columns(header, cells, reading.columns, reading.source)
    del cells  # so that the text of each column of numbers is freed as it is converted
    if missing := {mark.casefold() for mark in reading.missing or ()}:
        for name, column in columns.items():
            columns[name] = ["" if cell.strip().casefold() in missing else cell for cell in column]
    if not reading.raw:
        _convert(columns, text, layout, reading)
    return rows_of(columns)


def laid_out(text: str, reading: Reading) -> tuple[str, Layout | None]:
    """The text as plain CSV, with its lines where they were, and its layout if it has any rows."""
    check_header_argument(reading.header)
    text = with_plain_line_ends(text.removeprefix(BYTE_ORDER_MARK))
    if "\0" in text:
        message = 'a NUL character is not CSV; if the file is "Unicode" text, pass encoding="utf-16"'
        raise table_error(reading.source, message, text.count("\n", 0, text.index("\0")) + 1)
    if fence := re.fullmatch(r"(\s*+)```\w*+ *+(\n.*\n)```\s*+", text, re.DOTALL):  # as a model gives it
        text = fence[1] + fence[2]
    layout = find_layout(text, reading.delimiter, reading.header, fallback=";" if reading.decimal == "," else ",")
    if layout is None:
        if type(reading.header) is int and text.strip():
            raise table_error(reading.source, NO_HEADER_THERE, reading.header)
        return text, None
    if layout.doubt:
        raise table_error(reading.source, layout.doubt)
    return with_stray_quotes_quoted(text) if layout.delimiter == "\t" else text, layout


def _split(text: str, layout: Layout, reading: Reading) -> tuple[list[str] | None, list[list[str]]]:
    """The header, if there is one, and the cells of each column."""
    batches = _batches(text, layout, reading)
    header = None if reading.header is False else next(batches)[1][0]
    width = len(header or reading.columns or ()) or max(map(len, reader(text, layout.delimiter, layout.line)))
    line_as_written = _line_finder(text, layout.line)
    cells: list[str] = []  # One flat list, since a list for each row would double the memory.
    tally = Tally()
    for line, rows in batches:
        if set(map(len, rows)) == {width} and all(map(str.strip, map(itemgetter(0), rows))):
            tally.add(len(rows) * width)
            cells += chain.from_iterable(rows)
            continue
        for row in rows:
            joined = "".join(row)
            last_line = line + joined.count("\n")
            if joined.strip() or (row and is_marked_row(line_as_written(line), layout.delimiter)):
                if len(row) < width and not line_as_written(last_line).endswith("\n"):
                    _check_last_line(row, header or cells[:width], line, reading)
                tally.add(width)
                cells += row if len(row) == width else _fitted(row, width, line, layout, reading)
            line = last_line + 1
    columns = [cells[index::width] for index in range(width)]
    return (None, columns) if header is None else (unguarded(header), without_repeated_header(header, columns))


def _batches(text: str, layout: Layout, reading: Reading) -> Iterator[tuple[int, list[list[str]]]]:
    """Runs of rows, each with the line that it starts on. The first has one row."""
    source = reader(text, layout.delimiter, layout.line, strict=True, skipinitialspace=layout.spaced)
    for size in chain([1], repeat(_BATCH)):
        line = layout.line + source.line_num
        rows: list[list[str]] = []
        try:
            rows += islice(source, size)
        except csv.Error:
            message = 'a quoted cell does not end with its closing quote; a quote inside such a cell is written ""'
            line += sum("".join(row).count("\n") + 1 for row in rows)
            raise table_error(reading.source, message, line) from None
        if not rows:
            return
        spend(16 * len(rows))
        yield line, rows


def _line_finder(text: str, first: int) -> Callable[[int], str]:
    """A function that gives a line by its number. The numbers must not go down."""
    lines = enumerate(lines_from(text, first), first)
    latest = (0, "")

    def find(number: int) -> str:
        nonlocal latest
        while latest[0] < number:
            latest = next(lines)
        return latest[1]

    return find


def _check_last_line(row: list[str], first_line: list[str], line: int, reading: Reading) -> None:
    if "".join(first_line[len(row) :]).strip():
        message = (
            f"the last line has {len(row)} of {len(first_line)} cells and no line end, so the file may be cut short; "
            "get it again, or end the line if it is whole"
        )
        raise table_error(reading.source, message, line)


def _fitted(row: list[str], width: int, line: int, layout: Layout, reading: Reading) -> list[str]:
    if "".join(row[width:]).strip():
        if reading.header is False and reading.columns:
            message = f"the row has {len(row)} cells, but 'columns' names only {width}; give a name for each cell"
            raise table_error(reading.source, message, line)
        message = (
            f"the row has {len(row)} cells, but the table that starts on line {layout.line} has {width}; "
            f"quote any cell that holds {layout.delimiter!r}, or pass delimiter= or header=LINE"
        )
        raise table_error(reading.source, message, line)
    return row[:width] + [""] * (width - len(row))


def _convert(columns: Columns, text: str, layout: Layout, reading: Reading) -> None:
    """Turns each column into numbers, booleans or clean text."""
    numeric = {name: found for name, cells in columns.items() if (found := number_column(cells))}
    marks = decimal_marks(columns, numeric, layout.delimiter, reading.decimal, reading.source, reading.written_with)
    in_quotes = cache(lambda: quoted_cells(text, layout.delimiter))
    for name, cells in columns.items():
        spend(len(cells))
        values: list[Any] | None = numbers(cells, numeric[name], marks[name]) if name in marks else booleans(cells)
        columns[name] = values or _texts(cells, in_quotes)


def _texts(cells: list[str], in_quotes: Callable[[], set[str]]) -> list[str]:
    """Without the formula guard, and without the spaces around a cell unless they are inside its quotes."""
    joined = JOINT.join(["", *cells, ""])
    if _SPACE_AT_EDGE.search(joined):
        cells = [cell if (short := cell.strip()) != cell and quoted(cell) in in_quotes() else short for cell in cells]
    return unguarded(cells) if "'" in joined else cells
