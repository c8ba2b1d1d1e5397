"""Tables as CSV."""

import re
from typing import Any, Literal

from qplan import ExecutionContext, ModuleError, ReadPath, WritePath, action
from qplan.values import describe

from .._offload import computed
from .._tables.columns import Rows
from .._tables.own import own_tables
from ..file.contents import continue_text, is_readable_file, read_text, write_text
from .existing import continuation, header_lines
from .reader import Reading, read_rows
from .writer import Dialect, write_rows

DecimalMark = Literal[".", ","] | None


class Csv:
    """Tables as lists of objects. Reading finds the delimiter and header, and the columns of numbers or booleans (an
    empty cell there is null) unless `raw`. `columns` picks and orders columns."""

    id = "csv"
    usage = 'csv write path="stock.csv" rows=[{item: "bolt", count: 12}]\ncsv read path="stock.csv" -> rows'
    borrows = resolves_paths = True

    @action(read_only=True, gives_rows=True)
    async def read(
        self,
        ctx: ExecutionContext,
        path: ReadPath,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        header: bool | int = True,
        raw: bool = False,
        columns: list[str] | None = None,
        decimal: DecimalMark = None,
        missing: list[str] | None = None,
        totals: bool | None = None,
    ) -> Rows:
        """`header` may be its line number. `missing` lists texts that stand for an empty cell."""
        from asyncio import to_thread

        text = await read_text(ctx, path, encoding)
        if delimiter is None and _is_tab_file(path) and not re.match("[^\r\n]*[,;|]", text):
            delimiter = "\t"
        reading = Reading(repr(path), _delimiter(delimiter), header, raw, columns, decimal, missing, totals)
        if written_with := (await own_tables(ctx)).get(hash(text)):
            reading = reading._replace(written_with=written_with, totals=totals is not False)
        return await to_thread(read_rows, text, reading)

    @action(pure=True, gives_rows=True)
    def parse(
        self,
        text: str,
        delimiter: str | None = None,
        header: bool | int = True,
        raw: bool = False,
        columns: list[str] | None = None,
        decimal: DecimalMark = None,
        missing: list[str] | None = None,
        totals: bool | None = None,
    ) -> Rows:
        reading = Reading("the CSV text", _delimiter(delimiter), header, raw, columns, decimal, missing, totals)
        return read_rows(text, reading)

    @action(idempotent=True)
    async def write(
        self,
        ctx: ExecutionContext,
        path: WritePath,
        rows: list[Any],
        delimiter: str | None = None,
        encoding: str = "utf-8",
        header: bool = True,
        columns: list[str] | None = None,
        decimal: DecimalMark = None,
    ) -> str:
        """`rows` are objects, or lists of cells."""
        dialect = _dialect(path, delimiter, decimal)
        if header and not rows and not columns and is_readable_file(ctx, path):
            text = await computed(header_lines, await read_text(ctx, path, encoding), repr(path))
        else:
            text = await computed(write_rows, rows, dialect, header, columns)
        await write_text(ctx, path, text, encoding)
        if rows:
            (await own_tables(ctx))[hash(text)] = dialect.decimal
        return "ok"

    @action
    async def append(
        self,
        ctx: ExecutionContext,
        path: WritePath,
        rows: list[Any],
        delimiter: str | None = None,
        encoding: str = "utf-8",
        header: bool | int = True,
        decimal: DecimalMark = None,
    ) -> str:
        """In the file's own column order. Only a new file gets a header."""
        reading = Reading(repr(path), _delimiter(delimiter), header, decimal=decimal)
        dialect = _dialect(path, delimiter, decimal)
        await continue_text(ctx, path, encoding, lambda start: continuation(start, rows, reading, dialect))
        return "ok"

    @action(pure=True)
    def stringify(
        self,
        rows: list[Any],
        delimiter: str = ",",
        header: bool = True,
        columns: list[str] | None = None,
        decimal: DecimalMark = None,
    ) -> str:
        return write_rows(rows, _dialect("", delimiter, decimal), header, columns)


def _delimiter(given: str | None) -> str | None:
    mark = "\t" if given in ("tab", "\\t") else given
    if mark is not None and (len(mark) != 1 or mark in '"\r\n\0'):
        raise ModuleError(f'\'delimiter\' is one character, such as ";" or "\\t", not {describe(mark)}', retry=False)
    return mark


def _dialect(path: str, delimiter: str | None, decimal: str | None) -> Dialect:
    return Dialect(_delimiter(delimiter) or ("\t" if _is_tab_file(path) else ","), decimal or ".")


def _is_tab_file(path: str) -> bool:
    return path.lower().endswith((".tsv", ".tab"))


MODULE = Csv()
