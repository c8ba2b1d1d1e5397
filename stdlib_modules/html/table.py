"""An HTML table as rows, by the rules that all tables share."""

import re
from itertools import pairwise, takewhile, zip_longest
from typing import Any, NamedTuple

from qplan import ModuleError
from qplan.values import spend

from .._limits import Tally
from .._tables.cells import booleans, number_column, numbers
from .._tables.columns import Columns, check_header_argument, named_columns, table_error
from .._tables.decimals import decimal_marks
from .._tables.header import SAMPLE_LINES, Line, find_header
from .page import attribute, remove_hidden, select
from .text import CELLS, text_of

_SOURCE = "the HTML table"
#: Browsers go no further.
_WIDEST_SPAN = 1000
_SPAN = re.compile(r"\s*\+?([0-9]{1,9})")


class _Row(NamedTuple):
    #: Counted from 1.
    number: int
    #: A cell that spans columns or rows stands in each of its places.
    cells: list[str]
    #: It is in the `<thead>`, or all its filled cells are `<th>`.
    is_heading: bool
    #: Only one of its own cells is filled.
    is_single: bool


def find_table(page: Any, selector: str | None, index: int | None) -> Any:
    """The table that the selector matches, or that an element which it matches holds."""
    matches = select(page, selector or "table")
    if not any(node.tag == "table" for node in matches):
        matches = _outermost([table for node in _outermost(matches) for table in node.css("table")])
    tables = _outermost([node for node in matches if node.tag == "table"])
    removed = remove_hidden(page)
    tables = [table for table in tables if table.mem_id not in removed] or tables
    where = f"{selector[:60]!r} finds" if selector else "the page has"
    if not tables:
        raise ModuleError(f"{where} no table", retry=False)
    if (index is None and len(tables) > 1) or not -len(tables) <= (index or 0) < len(tables):
        message = f'{where} {len(tables)} tables; pick one with selector="#id", or with index=0 to {len(tables) - 1}'
        raise ModuleError(message, retry=False)
    return tables[index or 0]


def _outermost(nodes: list[Any]) -> list[Any]:
    ids = {node.mem_id for node in nodes}
    found = []
    for node in nodes:
        above = node.parent
        while above is not None and above.mem_id not in ids:
            spend(16)
            above = above.parent
        if above is None:
            found.append(node)
    return found


def columns_of(table: Any, header: bool | int) -> Columns:
    """The text of the cells, by the name of their column."""
    check_header_argument(header)
    rows = _rows(table)
    if not rows:
        return {}
    width = max(len(row.cells) for row in rows)
    Tally().add(width * len(rows))
    heading, body = ([], rows) if header is False else _split(rows, header)
    repeats = [row.cells for row in heading]
    cells = [
        row.cells + [""] * (width - len(row.cells)) for row in body if not (row.is_heading and row.cells in repeats)
    ]
    columns = [list(column) for column in zip(*cells)] or [[] for _ in range(width)]
    return named_columns(_names(heading, width) if heading else None, columns, None, _SOURCE)


def with_types(columns: Columns, decimal: str | None) -> Columns:
    """A column that either decimal mark could read, as they can 1,200, stays text unless `decimal` says which."""
    found = {name: number_column(cells) for name, cells in columns.items()}
    numeric = {name: column for name, column in found.items() if column and (decimal or not column.is_ambiguous)}
    marks = decimal_marks(columns, numeric, "\t", decimal, _SOURCE)
    return {
        name: (numbers(cells, numeric[name], marks[name]) if name in marks else booleans(cells)) or cells
        for name, cells in columns.items()
    }


def _rows(table: Any) -> list[_Row]:
    """The rows that are not empty, with those of the `<tfoot>` last. A table inside a cell is that cell's text."""
    places = {"thead": 0, "tbody": 1, "tfoot": 2}
    groups = sorted((group for group in table.iter() if group.tag in places), key=lambda group: places[group.tag])
    rows: list[_Row] = []
    size = Tally()
    for group in groups:
        #: By column, the text that reaches down from a row above, and for how many more rows.
        reaching: dict[int, tuple[str, float]] = {}
        for element in group.iter():
            if element.tag == "tr":
                rows.append(_row(element, len(rows) + 1, group.tag == "thead", reaching, size))
    return [row for row in rows if any(row.cells)]


def _row(element: Any, number: int, is_in_head: bool, reaching: dict[int, tuple[str, float]], size: Tally) -> _Row:
    texts = {column: text for column, (text, _) in reaching.items()}
    for column, (text, rows_left) in list(reaching.items()):
        if rows_left > 1:
            reaching[column] = (text, rows_left - 1)
        else:
            del reaching[column]
    filled_tags = []
    column = 0
    for cell in element.iter():
        if cell.tag not in CELLS:
            continue
        while column in texts:
            column += 1
        text = text_of(cell)
        if text:
            filled_tags.append(cell.tag)
        width, height = _spans(cell)
        size.add(width * (len(text) + 1))
        for place in range(column, column + width):
            texts.setdefault(place, text)
            if height > 1:
                reaching[place] = (text, height - 1)
        column += width
    cells = [texts.get(column, "") for column in range(max(texts, default=-1) + 1)]
    size.add(len(cells))
    spend(16 * len(cells))
    return _Row(number, cells, is_in_head or set(filled_tags) == {"th"}, len(filled_tags) == 1)


def _spans(cell: Any) -> tuple[int, float]:
    """The columns and the rows that a cell takes. `rowspan="0"` is all the rest of its group."""
    if not cell.attributes:
        return 1, 1
    found = [_SPAN.match(attribute(cell, name) or "") for name in ("colspan", "rowspan")]
    width, height = (int(each[1]) if each else 1 for each in found)
    return min(width or 1, _WIDEST_SPAN), height or float("inf")


def _split(rows: list[_Row], header: bool | int) -> tuple[list[_Row], list[_Row]]:
    """The rows of the header, and those below it."""
    if header is not True:
        start = next((at for at, row in enumerate(rows) if row.number >= header), None)
        if start is None:
            raise table_error(_SOURCE, f"it has only {rows[-1].number} rows; lower 'header'")
        return [rows[start]], rows[start + 1 :]
    has_title = len(rows) > 1 and _is_banner(rows[0]) and rows[1].is_heading and not _is_banner(rows[1])
    rows = rows[has_title:]
    if rows[0].is_heading:
        count = 1 + len(list(takewhile(_continues_header, pairwise(rows))))
        return rows[:count], rows[count:]
    return _unmarked_header(rows)


def _is_banner(row: _Row) -> bool:
    """One text across several columns: a title, or the start of a section."""
    return row.is_single and len(row.cells) > 1 and len(set(row.cells)) == 1


def _continues_header(pair: tuple[_Row, _Row]) -> bool:
    """A header goes on in the next row only to tell apart columns that so far have the same name, or none."""
    above, row = pair
    is_unfinished = len(set(above.cells)) < len(above.cells)
    return row.is_heading and is_unfinished and not _is_banner(row)


def _unmarked_header(rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
    """With no `<th>` to go by, it is found as in a CSV file."""
    lines = [Line(row.number, row.cells[:1] if _is_banner(row) else row.cells) for row in rows[:SAMPLE_LINES]]
    found = find_header(lines)
    if found.doubt:
        raise table_error(_SOURCE, found.doubt.replace("line ", "row "))
    return [rows[found.position]], rows[found.position + 1 :]


def _names(heading: list[_Row], width: int) -> list[str]:
    """The texts above each column, top down: "Price" over "net" gives "Price net"."""
    above = zip_longest(*(row.cells for row in heading), [""] * width, fillvalue="")
    return [" ".join(filter(None, dict.fromkeys(texts))) for texts in above]
