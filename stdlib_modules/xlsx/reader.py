"""One sheet of a workbook as named columns."""

from bisect import bisect_left
from datetime import date, datetime, time, timedelta
from io import BytesIO
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from qplan.values import paced, reserve, spend, to_text
from qplan.values.numbers import SAFE_DIGITS, from_float

from .._tables.cells import NO_VALUE
from .._tables.columns import (
    NO_HEADER_THERE,
    Columns,
    check_header_argument,
    listed,
    named_columns,
    table_error,
    without_repeated_header,
)
from .._tables.header import SAMPLE_LINES, Line, find_header
from .._tables.totals import without_totals
from .archive import DAMAGE, Archive


def read_columns(
    data: bytes,
    source: str,
    sheet: str | int | None,
    header: bool | int = True,
    wanted: list[str] | None = None,
    totals: bool | None = None,
) -> Columns:
    check_header_argument(header)
    try:
        found = _open_sheet(data, source, sheet)
    except (*DAMAGE, CalamineError):
        message = "this is not a whole .xlsx workbook; save it as one with no password, or use `csv read` for text"
        raise table_error(source, message) from None
    source = f"{source}, sheet {found.name!r}"
    numbered = _filled_rows(found)
    if not numbered:
        return {}
    names, columns = _split(numbered, header, source)
    if names is None and wanted:
        if len(wanted) < len(columns):
            raise table_error(source, f"the rows have {len(columns)} cells, but 'columns' has {len(wanted)} names")
        columns += [[""] * len(numbered) for _ in wanted[len(columns) :]]
    named = named_columns(names, without_totals(columns, totals, source), wanted, source)
    return {name: _values(cells) for name, cells in named.items()}


def _split(numbered: dict[int, list[Any]], header: bool | int, source: str) -> tuple[list[str] | None, list[list[Any]]]:
    """The header, if there is one, and the cells of each column."""
    rows = list(numbered.values())
    if header is False:
        return None, list(map(list, zip(*rows)))
    position, doubt = find_header(_lines(numbered)) if header is True else (bisect_left(list(numbered), header), None)
    if doubt:
        raise table_error(source, doubt)
    if position == len(rows):
        raise table_error(source, NO_HEADER_THERE, header)
    names = list(map(_text, rows[position]))
    return names, without_repeated_header(names, [list(column[1:]) for column in zip(*rows[position:])])


def _open_sheet(data: bytes, source: str, sheet: str | int | None) -> CalamineSheet:
    archive = Archive(data, source)
    workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    worksheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    visible = [each.name for each in worksheets if each.visible == SheetVisibleEnum.Visible]
    name = _sheet_name(sheet, [each.name for each in worksheets], visible, source)
    if address := archive.uncalculated_cell(archive.checked_sheet(name)):
        message = f"the formula in {name}!{address} was never calculated; open the file in a spreadsheet and save it"
        raise table_error(source, message)
    found = workbook.get_sheet_by_name(name, load_merged_cells=True)
    if sheet is None and _may_be_notes(found):
        for other in visible[1:]:
            archive.checked_sheet(other)
            if workbook.get_sheet_by_name(other, load_merged_cells=False).width > found.width:
                raise table_error(source, f'the first sheet may be only notes; pass sheet="{other}" or sheet="{name}"')
    return found


def _may_be_notes(sheet: CalamineSheet) -> bool:
    """Whether it is empty, or a single column with some sentence in it."""
    rows = sheet.to_python(nrows=SAMPLE_LINES) if sheet.width == 1 else []
    return not sheet.width or any(" " in str(cell) for (cell,) in rows if type(cell) is str)


def _sheet_name(sheet: str | int | None, names: list[str], visible: list[str], source: str) -> str:
    """By its name in any letter case, or by its place among the visible sheets, counted from 1."""
    place = 1 if sheet is None else sheet
    if name := next((name for name in names if sheet is not None and name.casefold() == str(sheet).casefold()), None):
        return name
    if type(place) is int and 1 <= place <= len(visible):
        return visible[place - 1]
    raise table_error(
        source, f"there is no sheet {place!r}; give a name or a number from 1: the sheets are {listed(names)}"
    )


def _filled_rows(sheet: CalamineSheet) -> dict[int, list[Any]]:
    """The rows that are not empty, by their number."""
    if sheet.start is None:
        return {}
    reserve(sheet.height * sheet.width, 50)
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    top, left = sheet.start
    filled = {
        top + index + 1: row
        for index, row in enumerate(paced(rows, 5))
        if any(type(cell) is not str or cell.strip() for cell in row)
    }
    # A label that is merged over several rows holds for each of them. An amount does not, or it would be added twice.
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if first + 1 in filled and left <= column < left + sheet.width:
            label = filled[first + 1][column - left]
            covered = rows[first - top + 1 : last - top + 1]
            spend(len(covered))
            for row in covered if type(label) not in (int, float) else ():
                row[column - left] = label
    return filled


def _lines(numbered: dict[int, list[Any]]) -> list[Line]:
    return [
        Line(number, [_text(cell).strip() for cell in row], after_gap=number > 1 and number - 1 not in numbered)
        for number, row in islice(numbered.items(), SAMPLE_LINES)
    ]


def _values(cells: list[Any]) -> list[Any]:
    """A column's cells as a plan's values. Text stays text, but for what stands for null among numbers or booleans."""
    spend(len(cells))
    kinds = set(map(type, cells))
    if kinds <= {str}:
        return cells
    if datetime in kinds:  # Calamine gives a time at midnight as a plain date.
        cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
    values = list(map(_value, paced(cells, 5)))
    texts = {value for value in values if type(value) is str} if kinds - {float, int, bool} else ()
    if not kinds & {float, int, bool}:
        return values
    has_other_text = any(text.strip().lower() not in NO_VALUE for text in texts)
    nulls = {""} if has_other_text else texts
    return [None if type(value) is str and value in nulls else value for value in values] if texts else values


def _value(cell: Any) -> Any:
    kind = type(cell)
    if kind is float:
        # A spreadsheet counts to 15 digits. The rest is the noise of its binary arithmetic: 0.30000000000000004.
        return (
            from_float(cell if cell.is_integer() else float(f"{cell:.{SAFE_DIGITS}g}")) if cell - cell == 0 else "#NUM!"
        )
    if kind is timedelta:
        minutes, seconds = divmod(round(abs(cell).total_seconds()), 60)
        return f"{'-' if cell.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if kind is CellError:
        return cell.value
    return cell.isoformat() if kind in (date, datetime, time) else cell


def _text(cell: Any) -> str:
    return to_text(_value(cell))
