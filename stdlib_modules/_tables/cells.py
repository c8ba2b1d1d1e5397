"""What a column of text cells means: booleans, numbers or text. The whole column decides, never one cell."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from qplan.values import paced, spend
from qplan.values.numbers import SAFE_DIGITS, Number, Written, parse_written
from qplan.values.numerals import Numeral, numeral

#: In lower case: what stands for null in a column that is otherwise numbers or booleans.
NO_VALUE = frozenset({"", "n/a", "na", "#n/a", "null", "-"})
BOOLEANS = {"true": True, "false": False}
#: A column is joined by this, which no cell holds, so that one call of C takes all its cells.
JOINT = "\0"

_TO_NINES = bytes.maketrans(b"12345678", b"99999999")
_INNER_ZERO = re.compile(r"(?<=[09])0|(?<=[09][^\0])0")
_EXPONENT = re.compile(r"(?<=[09])[eE][-+][09]{1,3}$")
#: These mark a code and not a number: 007, 12E3, and the ordinal "3.".
_CODE = re.compile(r"^[^09.,]*0[09]|[09][eE]|\.$")
#: A plus, no digit before the decimal mark, or a fraction so small that it may be printed with an exponent.
_UNUSUAL = re.compile(r"[+]|^[^09]*[.,]|0[.,]9{7}")
_BATCH = 16_384


class NumberColumn(NamedTuple):
    """How the numbers of one column are written."""

    #: The decimal marks with which every cell can be read: ".", "," or both.
    marks: str
    #: The two marks give different numbers, as they do for 1,200.
    is_ambiguous: bool
    #: Its currency sign, or "".
    currency: str
    #: Every character of its numbers that is not a digit.
    symbols: frozenset[str]
    #: The cells that stand for null, as they are written.
    nulls: frozenset[str]
    #: Its numbers have few digits and no exponent, plus or spaces around them, so Python's own parsing suits them.
    is_short: bool


def booleans(cells: list[str]) -> list[bool | None] | None:
    """The column as booleans and nulls, or None if it is not such."""
    if _first_value(cells).lower() not in BOOLEANS:
        return None
    spellings = {cell: cell.strip().lower() for cell in set(cells)}
    if not set(spellings.values()) <= NO_VALUE | BOOLEANS.keys():
        return None
    values = {cell: BOOLEANS.get(word) for cell, word in spellings.items()}
    return list(map(values.__getitem__, cells))


def number_column(cells: list[str]) -> NumberColumn | None:
    """How the column is written, or None unless every filled cell is a number."""
    if not re.search("[0-9]", _first_value(cells)[:8]):
        return None
    readings: dict[str, Numeral] = {}
    nulls = set()
    is_short = True
    for pattern in _patterns(cells):
        if pattern.strip().lower() in NO_VALUE:
            nulls.add(pattern)
            continue
        spend(50)
        mantissa = _EXPONENT.sub("", pattern.strip())
        reading = None if _CODE.search(mantissa) else numeral(mantissa)
        if reading is None:
            return None
        readings[mantissa] = reading
        is_short = is_short and mantissa == pattern and len(pattern) <= SAFE_DIGITS and not _UNUSUAL.search(pattern)
    symbols = frozenset("".join(readings)) - {"0", "9"}
    units = {reading.unit for reading in readings.values()} - {""}
    marks = "".join(mark for mark in ".," if all(reading.plain(mark) for reading in readings.values()))
    if not marks or len(units) > 1 or units == {"%"} or (not units and _may_be_codes(symbols)):
        return None
    if any(pattern.count(".") == 3 for pattern in readings) and _has_ip_address(cells):
        return None
    differ = any(reading.with_dot != reading.with_comma for reading in readings.values())
    return NumberColumn(marks, len(marks) == 2 and differ, "".join(units), symbols, frozenset(nulls), is_short)


def numbers(cells: list[str], column: NumberColumn, decimal: str) -> list[Any] | None:
    """The column as numbers and nulls, or None if one is beyond the range of a number."""
    if column.nulls - {""}:
        cells = ["" if cell in column.nulls else cell for cell in cells]
    changes = dict.fromkeys(column.symbols - {"-", "+"}, "") | {"(": "-", "\u2212": "-", decimal: "."}
    changes = {old: new for old, new in changes.items() if old in column.symbols and old != new}
    if changes:
        joined = JOINT.join(cells)
        # The decimal mark comes last, so that the dot which it becomes is not taken for a thousands mark.
        for old in sorted(changes, key=decimal.__eq__):
            joined = joined.replace(old, changes[old])
        cells = joined.split(JOINT)
    if column.is_short and decimal not in column.symbols:
        if not column.nulls:
            return list(map(int, paced(cells, 1)))
        return [int(cell) if cell else None for cell in paced(cells, 1)]
    if column.is_short:
        kept = lru_cache(_BATCH)(_short_number)  # Amounts repeat, and one that keeps its digits is costly to make.
        return [kept(cell) if cell[-1:] in "0" or "." not in cell else float(cell) for cell in paced(cells, 2)]
    values = list(map(_any_number, paced(cells, 10)))
    return values if values.count(None) == cells.count("") else None


def _short_number(cell: str) -> Number | None:
    """`parse_written`, quicker, for a cell of a column that `is_short`."""
    if "." not in cell:
        return int(cell) if cell else None
    number = Written(float(cell) + 0.0)  # which turns -0.0 into 0.0
    number.text = cell
    return number


def _any_number(cell: str) -> Number | None:
    """`parse_written`, quicker for a fraction that a program printed from a double."""
    if "." in cell and "e" not in cell and repr(double := float(cell)) == cell and not double.is_integer():
        return double
    return parse_written(cell)


def _first_value(cells: list[str]) -> str:
    return next((cell for cell in map(str.strip, cells) if cell[:5].lower() not in NO_VALUE), "")


def _patterns(cells: list[str]) -> set[str]:
    """The distinct forms of the cells, with a 9 for every digit but a leading zero: "-0.50" gives "-0.99".

    A long column has only a few, so each can be looked at closely.
    """
    forms: set[bytes] = set()
    for start in range(0, len(cells), _BATCH):
        batch = cells[start : start + _BATCH]
        spend(len(batch))
        forms.update(JOINT.join(batch).encode(errors="replace").translate(_TO_NINES).split(b"\0"))
    return set(_INNER_ZERO.sub("9", b"\0".join(forms).decode()).split(JOINT))


def _may_be_codes(symbols: frozenset[str]) -> bool:
    """A plus marks a phone number, unless the column also has a minus. Brackets mark an area code or a footnote."""
    return "(" in symbols or ("+" in symbols and not symbols & {"-", "\u2212"})


def _has_ip_address(cells: list[str]) -> bool:
    return any(cell.count(".") == 3 and numeral(cell) is None for cell in paced(cells, 50))
