"""CSV text, as people and spreadsheets save it, into a list of objects."""

import csv
import re
from array import array
from collections import Counter
from itertools import islice, repeat
from typing import Any, NamedTuple

from qplan import ModuleError
from qplan.values import checkpoint, reserve, spend

from .._limits import Tally
from .cells import doubtful_dot, grouped_numbers, numbers, unguarded
from .layout import Layout, find_layout, reader

_BATCH = 2048


class Reading(NamedTuple):
    """The arguments of one `csv read` or `csv parse`. `source` names the text in errors."""

    source: str
    delimiter: str | None
    header: bool | int
    raw: bool
    columns: list[str] | None
    decimal: str | None
    missing: list[str] | None

    def error(self, line: int, message: str) -> ModuleError:
        return ModuleError(f"{self.source}, line {line}: {message}", retry=False)


class Table(NamedTuple):
    header: list[str]
    columns: list[list[str]]
    #: The line on which each row ends.
    lines: "array[int]"


def read_rows(text: str, reading: Reading) -> list[dict[str, Any]]:
    if reading.header is not False and reading.header < 1:
        raise ModuleError("'header' is true, false, or the header's line counted from 1", retry=False)
    checkpoint(len(text) * 2)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise reading.error(line, 'a NUL character is not CSV; if the file is "Unicode" text, pass encoding="utf-16"')
    if fence := re.fullmatch(r"(\s*+)```\w*+ *+(\n.*\n)```\s*+", text, re.DOTALL):  # as a model gives it
        text = fence[1] + fence[2]
    layout = find_layout(text, reading.delimiter, reading.header)
    if layout is None and type(reading.header) is int and text.strip():
        raise reading.error(reading.header, "there is no row from here on, so no header; lower 'header'")
    if layout is None:
        return []
    table = _table(text, layout, reading)
    named = _named(table, layout, reading)
    table.columns.clear()  # so that the text of each column of numbers is freed as it is converted
    if missing := {mark.casefold() for mark in reading.missing or ()}:
        for name, cells in named.items():
            named[name] = ["" if cell.strip().casefold() in missing else cell for cell in cells]
    if not reading.raw:
        _convert(named, table, layout, reading)
    rows: list[dict[str, Any]] = []
    names = list(named)
    records = zip(*named.values())
    while batch := list(islice(records, _BATCH)):
        reserve(len(batch) * len(names), 50)
        rows += map(dict, map(zip, repeat(names), batch))
    return rows


def _table(text: str, layout: Layout, reading: Reading) -> Table:
    """Cells go into one flat list, since a list for each row would double the memory."""
    source = reader(text, layout.delimiter, layout.line, strict=True, skipinitialspace=layout.spaced)
    before = layout.line - 1
    done = 0
    cells: list[str] = []
    lines = array("q")
    tally = Tally()
    try:
        header = (
            []
            if reading.header is False
            else unguarded([" ".join(name.split("\n")).strip() for name in next(source, [])])
        )
        width = len(header) or len(reading.columns or ()) or max(map(len, reader(text, layout.delimiter)))
        done = source.line_num
        due = 0
        for row in source:
            start = done
            done = source.line_num
            if len(row) != width or not row[0].strip():
                spend(16)
                if not "".join(row).strip():
                    continue
                if "".join(row[width:]).strip():
                    raise reading.error(
                        before + start + 1,
                        f"the row has {len(row)} cells, but the table that starts on line {layout.line} has {width}; "
                        f"quote any cell that holds {layout.delimiter!r}, or pass delimiter= or header=LINE",
                    )
                row = row[:width] + [""] * (width - len(row))
            cells += row
            lines.append(done)
            if len(cells) > due:
                tally.add(len(cells) - tally.size)
                due = len(cells) + 32 * _BATCH
    except csv.Error:
        problem = 'a quoted cell does not end with its closing quote; a quote inside such a cell is written ""'
        raise reading.error(before + done + 1, problem) from None
    return Table(header or [""] * width, [cells[index::width] for index in range(width)], lines)


def _named(table: Table, layout: Layout, reading: Reading) -> dict[str, list[str]]:
    """The columns by name. `columns` picks them if the header has all its names, and otherwise renames them."""
    found = [
        (name or f"column{position}", column)
        for position, (name, column) in enumerate(zip(table.header, table.columns), 1)
        if name or reading.header is False or "".join(column).strip()
    ]
    if wanted := reading.columns:
        if twice := _repeated(wanted):
            raise ModuleError(f"'columns' holds {twice!r} twice", retry=False)
        counts = Counter(name.casefold() for name, _ in found)
        if all(counts[name.casefold()] == 1 for name in wanted):
            folded = {name.casefold(): column for name, column in found}
            return {name: folded[name.casefold()] for name in wanted}
        is_moved = any(
            counts[new.casefold()] and new.casefold() != old.casefold() for new, (old, _) in zip(wanted, found)
        )
        if len(wanted) != len(found) or is_moved:
            names = ", ".join(name[:60] for name, _ in found[:20])
            fix = f"'columns' must pick from these, or rename all {len(found)} in this order"
            raise reading.error(layout.line, f"the header is {names}; {fix}")
        return {name: column for name, (_, column) in zip(wanted, found)}
    if twice := _repeated([name for name, _ in found]):
        fix = f"pass columns=[…] with {len(found)} different names, or header=false if there is no header"
        raise reading.error(layout.line, f"the header has {twice[:60]!r} more than once; {fix}")
    return dict(found)


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _convert(named: dict[str, list[Any]], table: Table, layout: Layout, reading: Reading) -> None:
    """Turns each column into numbers or into clean text."""
    european = layout.delimiter == ";" and not reading.decimal
    doubt = None
    dots_are_decimal = False
    for name, cells in named.items():
        spend(len(cells))
        values = numbers(cells, reading.decimal or ".", grouped=bool(reading.decimal))
        if european and values is None:
            values = numbers(cells, ",", grouped=False)
        elif european and (index := doubtful_dot(cells)) is not None:
            doubt = doubt or (layout.line - 1 + table.lines[index], cells[index].strip())
        elif european:
            dots_are_decimal |= "." in "".join(cells)
        values = values or (None if reading.decimal else grouped_numbers(cells))
        named[name] = values or unguarded([cell.strip() for cell in cells] if layout.spaced else cells)
    if doubt and not dots_are_decimal:
        line, cell = doubt
        raise reading.error(
            line, f'{cell} could be a fraction (pass decimal=".") or {cell.replace(".", "")} (pass decimal=",")'
        )
