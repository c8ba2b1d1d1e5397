"""Tables in Excel workbooks. The libraries are the extra `xlsx`, and are imported by the first call."""

from importlib.util import find_spec
from typing import Any

from qplan import ExecutionContext, ModuleError, ReadPath, WritePath, action

from .._tables.columns import Rows, rows_of, table_error
from .._tables.own import own_tables
from ..file.contents import is_readable_file, read_bytes, write_bytes

Sheets = dict[str, list[Any]]


class Xlsx:
    """Excel workbooks, with tables as in `csv`. Dates read as ISO text."""

    id = "xlsx"
    usage = 'xlsx write path="stock.xlsx" rows=[{item: "bolt", count: 12}]\nxlsx read path="stock.xlsx" -> rows'
    borrows = resolves_paths = True

    @action(read_only=True, gives_rows=True)
    async def read(
        self,
        ctx: ExecutionContext,
        path: ReadPath,
        sheet: str | int | None = None,
        header: bool | int = True,
        columns: list[str] | None = None,
        totals: bool | None = None,
    ) -> Rows:
        _need_libraries()
        from asyncio import to_thread

        from .reader import read_columns

        data = await read_bytes(ctx, path)
        if hash(data) in await own_tables(ctx):
            header = 1 if header is True else header
            sheet = 1 if sheet is None else sheet
            totals = totals is not False
        return await to_thread(lambda: rows_of(read_columns(data, repr(path), sheet, header, columns, totals)))

    @action(idempotent=True)
    async def write(
        self,
        ctx: ExecutionContext,
        path: WritePath,
        rows: list[Any] | Sheets,
        sheet: str | None = None,
        header: bool = True,
        columns: list[str] | None = None,
    ) -> str:
        """Replaces the file. For several sheets, `rows` is an object of lists."""
        _need_libraries()
        from asyncio import to_thread

        if isinstance(rows, dict) and (sheet or not rows):
            raise ModuleError("give 'rows' a list, or an object with a list for each sheet and no 'sheet'", retry=False)
        old = await read_bytes(ctx, path) if is_readable_file(ctx, path) else b""
        data = await to_thread(_replacement, old, repr(path), rows, sheet, header, columns)
        await write_bytes(ctx, path, data)
        (await own_tables(ctx))[hash(data)] = "."
        return "ok"


def _replacement(
    old: bytes, source: str, rows: list[Any] | Sheets, sheet: str | None, header: bool, columns: list[str] | None
) -> bytes:
    """The workbook that takes the place of `old`. It must have all its sheets. One with no rows keeps its header."""
    from .archive import sheet_names
    from .reader import read_columns
    from .writer import Sheet, write_workbook

    old_names = sheet_names(old)
    tables = rows if isinstance(rows, dict) else {sheet or next(iter(old_names), "Sheet1"): rows}
    if lost := [name for name in old_names if name not in tables]:
        message = (
            f"writing would lose its sheet {lost[0]!r}; use a new path, or give every sheet: rows={{NAME: rows, …}}"
        )
        raise table_error(source, message)
    sheets = []
    for name, table in tables.items():
        keeps_header = header and not table and not columns and name in old_names
        sheets.append(
            Sheet(name, table, list(read_columns(old, source, name, totals=True)) if keeps_header else columns)
        )
    return write_workbook(sheets, header)


def _need_libraries() -> None:
    if not (find_spec("python_calamine") and find_spec("xlsxwriter")):
        raise ModuleError('workbooks need an extra: pip install "qplan[xlsx]"', retry=False)


MODULE = Xlsx()
