"""A line of totals at the foot of a table. Taken for a row, it would double every sum."""

import re
from typing import Any

from qplan.values import paced
from qplan.values.numerals import numeral

from .columns import table_error

#: Notes may follow the totals, so this many rows are looked at.
_LAST_ROWS = 4
_LABEL = re.compile(r"(?i)\s*(?:grand |overall )?(?:totals?|sum|summe|gesamt(?:summe)?|totale|totaal|suma|合计|合計)\b")
#: The totals of rounded cells may differ from their sum by this share.
_TOLERANCE = 0.001


def without_totals(columns: list[list[Any]], totals: bool | None, source: str) -> list[list[Any]]:
    """`totals` says whether such a line is a row. Without it, one that is labelled and adds up is an error."""
    count = len(columns[0])
    for index in reversed(range(max(count - _LAST_ROWS, 1), count)) if totals is not True else ():
        label = next((cell for column in columns if (cell := str(column[index]).strip())), "")
        if not _LABEL.match(label):
            continue
        if any(_adds_up(column[:index], column[index]) for column in columns):
            if totals is None and index > 1:
                fix = "pass totals=false to leave it out, or totals=true to keep it as a row"
                raise table_error(source, f"the line {label[:40]!r} adds up the rows above it; {fix}")
        elif not _LABEL.fullmatch(label.removesuffix(":")):
            continue
        if totals is False:
            return [column[:index] + column[index + 1 :] for column in columns]
    return columns


def _adds_up(cells: list[Any], last: Any) -> bool:
    total = numeral(str(last))
    if total is None:
        return False
    readings = [reading for cell in paced(cells, 50) if (reading := numeral(str(cell)))]
    for mark in ".,":
        expected = float(total.plain(mark) or 0)
        found = sum(float(reading.plain(mark) or 0) for reading in readings)
        # With subtotals among the rows, they add up to twice the total.
        if expected and any(abs(found / expected - times) < _TOLERANCE for times in (1, 2)):
            return True
    return False
