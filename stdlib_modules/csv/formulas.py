"""The apostrophe that keeps a spreadsheet from running a text cell as a formula."""

import re

from qplan.values import parse_number
from qplan.values.numerals import is_number_like

from .._tables.cells import JOINT

_FORMULA = r"(?:[\t\r]|\s*+(?:[=+@＝＋－＠]|-[^\0]))"
_STARTS_FORMULA = re.compile(_FORMULA)
_ANY_FORMULA = re.compile(JOINT + _FORMULA)


def guarded(cells: list[str]) -> list[str]:
    if not _ANY_FORMULA.search(JOINT + JOINT.join(cells)):
        return cells
    return ["'" + cell if _STARTS_FORMULA.match(cell) and not is_number_like(cell) else cell for cell in cells]


def unguarded(cells: list[str]) -> list[str]:
    """Text as it was before `guarded`."""
    if JOINT + "'" not in JOINT + JOINT.join(cells):
        return cells
    return [cell[1:] if _is_guarded(cell) else cell for cell in cells]


def _is_guarded(cell: str) -> bool:
    return cell.startswith("'") and _STARTS_FORMULA.match(cell, 1) is not None and parse_number(cell[1:]) is None
