"""Which decimal mark each column of numbers has."""

from qplan.values.numerals import numeral

from .cells import NumberColumn
from .columns import Columns, table_error


def decimal_marks(
    columns: Columns,
    numeric: dict[str, NumberColumn],
    delimiter: str,
    decimal: str | None,
    source: str,
    known: str | None = None,
) -> dict[str, str]:
    """The mark of each column that is to be read as numbers. `decimal` is the one that the plan gave.

    A column that could have either mark is an error, unless the file's mark is `known`.
    """
    if decimal:
        return {name: decimal for name, column in numeric.items() if decimal in column.marks}
    has_decimal_commas = any(column.marks == "," and "," in column.symbols for column in numeric.values())
    marks = {}
    for name, column in numeric.items():
        if column.is_ambiguous and known:
            marks[name] = known
        # Most who write euros put a dot between thousands, whatever the delimiter.
        elif column.is_ambiguous and (delimiter != "," or has_decimal_commas or column.currency == "€"):
            raise table_error(source, _question(name, columns[name]))
        elif not _may_be_text(column, delimiter):
            marks[name] = column.marks[0]
    return marks


def _may_be_text(column: NumberColumn, delimiter: str) -> bool:
    """612 345 678 may be a phone number. Where commas part the cells, "3,5" may be a list and 1.200.300 a version."""
    signs = column.symbols & {".", ",", " ", "\u00a0", "\u202f", "'", "’"}
    if column.currency or len(signs) > 1:
        return False
    return signs == {" "} or (column.marks == "," and delimiter == ",")


def _question(name: str, cells: list[str]) -> str:
    cell, found = next(
        (cell, found) for cell in cells if (found := numeral(cell)) and found.with_dot != found.with_comma
    )
    return (
        f"{cell.strip()} in the column {name[:60]!r} could be {found.with_dot} "
        f'(pass decimal=".") or {found.with_comma} (pass decimal=",")'
    )
