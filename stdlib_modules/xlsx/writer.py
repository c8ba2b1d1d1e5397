"""Tables as a new workbook, in which text is only ever text."""

from io import BytesIO
from typing import Any, NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.exceptions import XlsxInputError

from qplan import ModuleError
from qplan.values import measure, reserve, spend, to_text
from qplan.values.numbers import NUMBER_TYPES, SAFE_DIGITS

from .._limits import BoundExceeded
from .._tables.columns import keys_to_write, values_to_write
from .archive import MOST_CELLS

#: Excel's own limits. XlsxWriter leaves out what is past them, and raises nothing.
_MOST_ROWS = 1_048_576
_MOST_COLUMNS = 16_384
_LONGEST_TEXT = 32_767
_WIDEST_COLUMN = 60


class Sheet(NamedTuple):
    name: str
    rows: list[Any]
    columns: list[str] | None


def write_workbook(sheets: list[Sheet], header: bool) -> bytes:
    output = BytesIO()
    workbook = Workbook(output, {"in_memory": True})
    # The prefix keeps a cell text even after someone has edited it.
    text_format = workbook.add_format({"quote_prefix": True})
    header_format = workbook.add_format({"quote_prefix": True, "bold": True})
    for name, rows, columns in sheets:
        measure(rows)
        keys = keys_to_write(rows, columns)
        names = (columns or [key for key in keys if isinstance(key, str)]) if header else []
        top = 1 if names else 0
        _check_size(top + len(rows), len(keys))
        worksheet = _add_worksheet(workbook, name)
        if names:
            worksheet.freeze_panes(1, 0)
        for column, values in enumerate(values_to_write(rows, keys)):
            spend(30 * len(values))
            if names:
                _write_text(worksheet, 0, column, names[column], header_format)
            for row, value in enumerate(values, top):
                _write_value(worksheet, row, column, value, text_format)
            longest = max(map(len, map(to_text, [*names[column : column + 1], *values[:100]])), default=0)
            worksheet.set_column(column, column, min(max(longest, 8) + 2, _WIDEST_COLUMN))
    workbook.close()
    return output.getvalue()


def _check_size(height: int, width: int) -> None:
    if height > _MOST_ROWS or width > _MOST_COLUMNS or height * width > MOST_CELLS:
        limits = f"{_MOST_ROWS:,} rows, {_MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells"
        raise BoundExceeded("workbook", f"the sheet is past the limit of {limits}; use `csv write`")
    reserve(height * width, 200)


def _add_worksheet(workbook: Workbook, name: str) -> Any:
    try:
        return workbook.add_worksheet(name)
    except XlsxInputError as error:
        raise ModuleError(f"{name[:60]!r} cannot name a sheet: {error}", retry=False) from None


def _write_value(worksheet: Any, row: int, column: int, value: Any, text_format: Any) -> None:
    kind = type(value)
    if kind in NUMBER_TYPES and abs(value) < 10**SAFE_DIGITS:  # A spreadsheet would zero the end of a longer one.
        worksheet.write_number(row, column, float(value))
    elif kind is bool:
        worksheet.write_boolean(row, column, value)
    elif value is not None and value != "":
        _write_text(worksheet, row, column, to_text(value), text_format)


def _write_text(worksheet: Any, row: int, column: int, text: str, cell_format: Any) -> None:
    if len(text) > _LONGEST_TEXT:
        place = f"row {row + 1}, column {column + 1}"
        raise ModuleError(f"a cell holds at most {_LONGEST_TEXT:,} characters; shorten the one in {place}", retry=False)
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML of its own.
        worksheet.write_rich_string(row, column, text[0], text[1], text[2:], cell_format)
    else:
        worksheet.write_string(row, column, text, cell_format)
