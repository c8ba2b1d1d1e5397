"""Finding the delimiter and the header in the first lines of CSV text."""

import csv
import re
from itertools import islice
from typing import NamedTuple

from qplan.values import spend

from .._tables.columns import check_width
from .._tables.header import SAMPLE_LINES, Header, Line, find_header
from .syntax import is_marked_row, lines_from, reader, starts_with_quoted_cell, with_stray_quotes_quoted

#: A tie goes to the earlier one: commas are common inside cells, tabs are not.
DELIMITERS = "\t;,|"


class Layout(NamedTuple):
    delimiter: str
    #: Where the header starts, or the first row if there is no header.
    line: int
    #: Cells are set off by spaces, as in a file that was typed.
    spaced: bool
    #: The question for the plan, if another line could be the header.
    doubt: str | None


def find_layout(text: str, delimiter: str | None, header: bool | int, fallback: str = ",") -> Layout | None:
    """None if there are no rows. `header` is whether there is one, or its line. One column gets `fallback`."""
    first = 1 if isinstance(header, bool) else header
    if hint := re.match(r'"?sep=(.)"?\n', text):  # Excel's
        delimiter = delimiter or hint[1]
        first = max(first, 2)
    start = "".join(islice(lines_from(text, first), 4 * SAMPLE_LINES))
    samples = {mark: _sample(text, mark, first) for mark in delimiter or DELIMITERS if mark in start}
    headers = {mark: _header(text, lines, header) for mark, lines in samples.items()}
    fits = {mark: _fit(lines, headers[mark].position) for mark, lines in samples.items()}
    mark = max(fits, key=fits.__getitem__) if any(map(any, fits.values())) else delimiter or fallback
    lines = samples.get(mark) or _sample(text, mark, first)
    position, doubt = headers.get(mark) or _header(text, lines, header)
    if not lines:
        return None
    names = next(reader(text, mark, lines[position].number))[1:]
    spaced = mark != " " and any(names) and all(name.startswith(" ") for name in names if name)
    return Layout(mark, lines[position].number, spaced, doubt)


def _header(text: str, lines: list[Line], header: bool | int) -> Header:
    if header is not True or (_is_even(lines) and all(lines[0].cells[1:]) and starts_with_quoted_cell(text)):
        return Header(0)
    return find_header(lines)


def _is_even(lines: list[Line]) -> bool:
    return len({len(line.cells) for line in lines}) == 1 and not any(line.after_gap for line in lines[1:])


def _sample(text: str, delimiter: str, first: int) -> list[Line]:
    """The first lines that are not empty."""
    if delimiter == "\t":
        text = with_stray_quotes_quoted(text)
    lines: list[Line] = []
    source = reader(text, delimiter, first, strict=True, skipinitialspace=delimiter != " ")
    as_written = dict(enumerate(islice(lines_from(text, first), 4 * SAMPLE_LINES), first))
    number = first
    after_gap = False
    try:
        for cells in source:
            spend(16 + len(cells))
            check_width(len(cells), number)
            written = as_written.get(number, "")
            is_row = bool("".join(cells).strip()) or is_marked_row(written, delimiter)
            if is_row:
                is_prose = written.count(f"{delimiter} ") == len(cells) - 1 > 0 and '"' not in written
                lines.append(Line(number, [cell.strip() for cell in cells], after_gap, is_prose))
                if len(lines) == SAMPLE_LINES:
                    break
            after_gap = not is_row
            number = first + source.line_num
    except csv.Error:
        # The wrong delimiter, or broken quoting. If it is the latter, reading from this row on reports it.
        return lines or [Line(number, ['"'])]
    return lines


def _fit(lines: list[Line], header_position: int) -> tuple[int, ...]:
    """How well lines make a table under their header. All zeros for a single column."""
    lengths = [len(line.cells) for line in lines[header_position:]]
    if not lengths or lengths[0] < 2:
        return (0,)
    is_whole_table = len(lines) > 1 and _is_even(lines)
    return is_whole_table, sum(length > 1 for length in lengths), lengths.count(lengths[0]), lengths[0]
