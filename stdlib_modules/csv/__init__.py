"""Tables as CSV."""

import csv
from itertools import chain
from types import SimpleNamespace
from typing import Any, Literal

from qplan import ExecutionContext, ModuleError, ReadPath, WritePath, action
from qplan.values import checkpoint, describe, paced, reserve

from .._limits import Tally
from ..file.contents import read_text, write_text
from .cells import guarded, written
from .reader import Reading, read_rows

Rows = list[dict[str, Any]]
Decimal = Literal[".", ","] | None

_BATCH = 1024


class Csv:
    """Tables as lists of objects. Reading finds the delimiter and the header. A column of plain numbers gives numbers
    (an empty cell there is null) unless `raw`. `columns` picks and orders columns."""

    id = "csv"
    usage = 'csv write path="stock.csv" rows=[{item: "bolt", count: 12}]\ncsv read path="stock.csv" -> rows'
    borrows = resolves_paths = True

    @action(read_only=True)
    async def read(
        self,
        ctx: ExecutionContext,
        path: ReadPath,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        header: bool | int = True,
        raw: bool = False,
        columns: list[str] | None = None,
        decimal: Decimal = None,
        missing: list[str] | None = None,
    ) -> Rows:
        """`header` may be its line number. `decimal` also reads numbers with thousands marks. `missing` lists the
        texts that stand for an empty cell, such as "n/a"."""
        from asyncio import to_thread

        reading = Reading(repr(path), _delimiter(delimiter), header, raw, columns, decimal, missing)
        return await to_thread(read_rows, await read_text(ctx, path, encoding), reading)

    @action(pure=True)
    def parse(
        self,
        text: str,
        delimiter: str | None = None,
        header: bool | int = True,
        raw: bool = False,
        columns: list[str] | None = None,
        decimal: Decimal = None,
        missing: list[str] | None = None,
    ) -> Rows:
        return read_rows(text, Reading("the CSV text", _delimiter(delimiter), header, raw, columns, decimal, missing))

    @action(idempotent=True)
    async def write(
        self,
        ctx: ExecutionContext,
        path: WritePath,
        rows: list[Any],
        delimiter: str = ",",
        encoding: str = "utf-8",
        header: bool = True,
        columns: list[str] | None = None,
    ) -> str:
        """`rows` are objects, or lists of cells."""
        from asyncio import to_thread

        await write_text(ctx, path, await to_thread(self.stringify, rows, delimiter, header, columns), encoding)
        return "ok"

    @action(pure=True)
    def stringify(
        self, rows: list[Any], delimiter: str = ",", header: bool = True, columns: list[str] | None = None
    ) -> str:
        lines: list[str] = []
        # The library quotes only the line ends that are in its terminator, so it gets both and loses the \r below.
        writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=_delimiter(delimiter) or ",")
        keys = _keys(rows, columns)
        names = columns or [key for key in keys if isinstance(key, str)]
        checkpoint(len(rows) * len(keys) * 8)
        reserve(len(rows) * len(keys), 1)
        if header and names:
            writer.writerow(guarded(names))
        tally = Tally()
        for start in range(0, len(rows), _BATCH):
            batch = [row if type(row) is dict else dict(enumerate(row)) for row in rows[start : start + _BATCH]]
            writer.writerows(zip(*(written([row.get(key) for row in batch], tally) for key in keys)))
        if len(keys) == 1:  # unquoted, a cell such as a;b would read back as a table below a title
            lines = [f'"{line[:-2]}"\r\n' if line[0] != '"' and {*line} & {*",;\t|"} else line for line in lines]
        reserve(sum(map(len, lines)) - len(lines), 2)
        return "".join([line[:-2] + "\n" for line in lines])


def _delimiter(given: str | None) -> str | None:
    mark = "\t" if given in ("tab", "\\t") else given
    if mark is not None and (len(mark) != 1 or mark in '"\r\n\0'):
        raise ModuleError(f'\'delimiter\' is one character, such as ";" or "\\t", not {describe(mark)}', retry=False)
    return mark


def _keys(rows: list[Any], columns: list[str] | None) -> list[Any]:
    """What to take from each row: the fields of objects, or the positions in lists."""
    kinds = set(map(type, rows))
    if kinds != {list} and not kinds <= {dict}:
        odd = next(
            index for index, row in enumerate(rows) if type(row) is not (list if type(rows[0]) is list else dict)
        )
        raise ModuleError(
            f"'rows' must be all objects or all lists, but rows[{odd}] is {describe(rows[odd])}", retry=False
        )
    reserve(sum(map(len, rows)), 0)
    if kinds == {list}:
        width = max(map(len, rows))
        if columns and width > len(columns):
            raise ModuleError(f"a row has {width} cells, but 'columns' has {len(columns)} names", retry=False)
        return list(range(len(columns) if columns else width))
    fields = dict.fromkeys(chain.from_iterable(paced(rows, 5)))
    if rows and (absent := [name for name in columns or () if name not in fields]):
        known = ", ".join(name[:60] for name in list(fields)[:20])
        raise ModuleError(f"'columns' holds {absent[0][:60]!r}, which no row has; the fields are {known}", retry=False)
    return columns or list(fields)


MODULE = Csv()
