"""Finding the delimiter and the header in the first rows of CSV text."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from qplan.values import spend

from .._limits import BoundExceeded

#: A tie goes to the earlier one: commas are common inside cells, tabs are not.
_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 60
_WIDEST = 100_000
_BLOCK = 65_536
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,:/ -]*")


class Row(NamedTuple):
    line: int
    cells: list[str]
    after_gap: bool
    #: A space follows each delimiter, as in a sentence.
    is_prose: bool = False

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def extent(self) -> int:
        """The position of the last cell that is filled."""
        return max(index for index, cell in enumerate(self.cells, 1) if cell)

    @property
    def numbers(self) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in self.cells)


class Layout(NamedTuple):
    delimiter: str
    #: Where the header starts, or the first row if there is no header.
    line: int
    #: Cells are set off by spaces, as in a file that was typed.
    spaced: bool


def reader(text: str, delimiter: str, line: int = 1, **options: Any) -> Any:
    """The library's reader, from a line on. `text` has only \\n line ends."""
    if csv.field_size_limit() < len(text):
        csv.field_size_limit(len(text))  # the library has only this process-wide setting, so it is never lowered
    return csv.reader(islice(chain.from_iterable(_blocks(text)), line - 1, None), delimiter=delimiter, **options)


def _blocks(text: str) -> Iterator[Iterator[str]]:
    """Lines, a block at a time: one StringIO of the whole text would take four bytes a character."""
    from io import StringIO

    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        yield StringIO(text[start:end])
        start = end


def find_layout(text: str, delimiter: str | None, header: bool | int) -> Layout | None:
    """None if there are no rows. `header` is whether there is one, or its line."""
    first = 1 if isinstance(header, bool) else header
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's
        delimiter = delimiter or hint[1]
        first = max(first, 2)
    tables = {}
    for mark in delimiter or _DELIMITERS:
        rows = _sample(text, mark, first)
        tables[mark] = rows[_header_index(rows) :] if header is True else rows
    mark = max(tables, key=lambda mark: _fit(tables[mark]))
    if not any(_fit(tables[mark])):
        mark = delimiter or ","
    if not tables[mark]:
        return None
    line = tables[mark][0].line
    names = next(reader(text, mark, line))[1:]
    return Layout(mark, line, mark != " " and any(names) and all(name.startswith(" ") for name in names if name))


def _sample(text: str, delimiter: str, first: int) -> list[Row]:
    """The first rows that are not empty."""
    rows: list[Row] = []
    source = reader(text, delimiter, first, strict=True, skipinitialspace=delimiter != " ")
    line = first
    gap = False
    lines = text[:4096].split("\n")
    try:
        for cells in source:
            spend(16 + len(cells))
            if len(cells) > _WIDEST:
                raise BoundExceeded("columns", f"line {line} is past the limit of {_WIDEST:,} cells in a row of CSV")
            if "".join(cells).strip():
                written = "".join(lines[line - 1 : line])
                is_prose = written.count(f"{delimiter} ") == len(cells) - 1 > 0 and '"' not in written
                rows.append(Row(line, [cell.strip() for cell in cells], gap, is_prose))
                if len(rows) == _SAMPLE_ROWS:
                    break
            line, gap = first + source.line_num, not rows or rows[-1].line != line
    except csv.Error:
        # The wrong delimiter, or broken quoting. If it is the latter, reading from this row on reports it.
        return rows or [Row(line, ['"'], gap)]
    return rows


def _fit(rows: list[Row]) -> tuple[int, int, int]:
    """How well rows make a table under their first. All zeros for a single column."""
    width = len(rows[0].cells) if rows else 0
    if width < 2:
        return 0, 0, 0
    lengths = [len(row.cells) for row in rows]
    return sum(length > 1 for length in lengths), lengths.count(width), width


def _header_index(rows: list[Row]) -> int:
    """The first row, unless the rows show that it is a title. In doubt, a row that is too long gets its own error."""
    if not rows:
        return 0
    if rows[2:] and _is_sentence_above(*rows[:5]):
        return 1 + _header_index(rows[1:])
    widest = max(row.extent for row in rows)
    # ",total" is a header that leaves its index column unnamed; any other lone cell is a title.
    start = next((i for i, row in enumerate(rows) if row.filled > 1 or row.extent == widest == 2), 0)
    if start and not _heads_table(rows[start:], padded=len(rows[0].cells) > 1):
        start = 0
    # Lines such as "Account:,1234" have several cells, but fewer than the header.
    wide = next(index for index, row in enumerate(rows) if row.extent == widest)
    top = rows[wide]
    below = rows[wide + 1 :]
    if start < wide and top.filled >= widest - 1 and not top.numbers and below:
        set_off = top.after_gap and not all(row.after_gap for row in below)
        full = sum(len(row.cells) >= widest for row in below) * 2 > len(below)
        if full and (set_off or all(row.numbers for row in below[:3])):
            return wide
    return start


def _is_sentence_above(first: Row, second: Row, *below: Row) -> bool:
    """Whether the first row is a title such as "Sales, March 2026", which may have as many cells as the header."""
    is_header = second.filled == len(second.cells) >= len(first.cells) > 1 and not (second.is_prose or second.numbers)
    set_off = second.after_gap and not below[0].after_gap
    return first.is_prose and is_header and (set_off or all(row.numbers for row in below))


def _heads_table(rows: list[Row], padded: bool) -> bool:
    """Whether these rows are a table of their own, not the cells of a single column that hold the delimiter."""
    top = rows[0]
    below = rows[1:]
    set_off = padded or top.after_gap
    if top.numbers == top.filled:
        return False
    return sum(len(row.cells) > 1 for row in below) >= len(below) * (0.5 if set_off else 0.75) if below else set_off
