"""What the cells of a CSV column mean: numbers, or text that a spreadsheet must not run."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from qplan.values import measure, paced, parse_number, spend, to_text

from .._limits import Tally

#: A column is joined by this, which no cell holds, so that one scan judges all its cells.
_JOINT = "\0"
_FORMULA = r"'*+(?:[\t\r]|\s*+(?:[=+@＝＋－＠]|-[^\0]))"
_RISKY = re.compile(_FORMULA)
_ANY_RISKY = re.compile(_JOINT + _FORMULA)
_GROUPED_BY_DOTS = re.compile(r"\s*-?[1-9][0-9]{0,2}\.[0-9]{3}\s*")
_NUMBER_LIKE = re.compile(r"[-+\u2212\s0-9.,'’]+")
_THOUSANDS = {".": ",' \u00a0\u202f’", ",": ".' \u00a0\u202f’"}


def numbers(cells: list[str], decimal: str, grouped: bool) -> list[Any] | None:
    """The column as numbers and nulls, or None unless every filled cell is a number with this decimal mark."""
    spend(len(cells))
    joined = _JOINT.join(cells) + _JOINT
    if typeset := "\u2212" in joined:
        joined = joined.replace("\u2212", "-")
    # A plus marks a phone number, unless the column also has a minus; an unsigned exponent (12E3) marks a code.
    sign = "[-+]" if "-" in joined else "-"
    whole = "0|[1-9][0-9]{0,299}+"
    if grouped:
        whole = f"[1-9][0-9]{{0,2}}(?:[{_THOUSANDS[decimal]}][0-9]{{3}}){{1,99}}|{whole}"
    fraction = f"[{decimal}][0-9]++"
    number = f"{sign}?(?:(?:{whole})(?:{fraction})?|{fraction})(?:[eE][-+][0-9]{{1,3}})?"
    column = re.compile(rf"(?:\s*+(?:{number}\s*+)?\0)*+")
    if not all(column.fullmatch(joined, *part) for part in _parts(joined)) or not re.search("[0-9]", joined):
        return None
    if grouped or typeset or decimal == ",":
        joined = joined.translate({ord(decimal): "."} | dict.fromkeys(map(ord, _THOUSANDS[decimal])))
        cells = joined.split(_JOINT)[:-1]
    convert: Callable[[str], Any] = float if "." in joined else int
    if "e" in joined or "E" in joined or (convert is float and max(map(len, cells)) > 15):
        values = list(map(parse_number, cells))  # long integers stay exact, and 1e+999 is no number
        return values if all(value is not None or not cell.strip() for value, cell in zip(values, cells)) else None
    try:
        return list(map(convert, paced(cells, 1)))
    except ValueError:
        return [convert(cell.strip()) if cell.strip() else None for cell in cells]


def _parts(joined: str) -> Iterator[tuple[int, int]]:
    """The bounds of runs of whole cells. No other thread can run during one scan by `re`, so each is kept short."""
    start = 0
    while start < len(joined):
        end = joined.find(_JOINT, start + 100_000) + 1 or len(joined)
        yield start, end
        start = end


def grouped_numbers(cells: list[str]) -> list[Any] | None:
    """The column as numbers, if a cell such as 1,200.50 or 1.200,50 shows which mark is which."""
    sample = next((cell for cell in cells if cell.strip()), "")
    if not _NUMBER_LIKE.fullmatch(sample):
        return None
    joined = _JOINT.join(cells)
    for decimal, marks in _THOUSANDS.items():
        if re.search(f"[0-9][{marks}][0-9]{{3}}[{decimal}][0-9]", joined):
            return numbers(cells, decimal, grouped=True)
    return None


def doubtful_dot(cells: list[str]) -> int | None:
    """The index of a cell such as 1.250, if no dot in this column of numbers is surely a decimal mark."""
    dotted = [index for index, cell in enumerate(cells) if "." in cell]
    return dotted[0] if dotted and all(_GROUPED_BY_DOTS.fullmatch(cells[index]) for index in dotted) else None


def unguarded(cells: list[str]) -> list[str]:
    """Text as it was before `guarded`."""
    if _JOINT + "'" not in _JOINT + _JOINT.join(cells):
        return cells
    return [cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell for cell in cells]


def guarded(cells: list[str]) -> list[str]:
    """Text with an apostrophe before whatever a spreadsheet would run."""
    if not _ANY_RISKY.search(_JOINT + _JOINT.join(cells)):
        return cells
    return ["'" + cell if _is_formula(cell) else cell for cell in cells]


def _is_formula(cell: str) -> bool:
    return _RISKY.match(cell) is not None and parse_number(cell) is None


def written(values: list[Any], tally: Tally) -> list[str]:
    """A column of values as cells, counted in `tally`."""
    kinds = set(map(type, values))
    if kinds & {list, dict}:
        measure(values)
    if kinds <= {str}:
        cells = values
    else:
        cells = list(map(str, values)) if kinds <= {int} else ["" if each is None else to_text(each) for each in values]
    tally.add(sum(map(len, cells)) + len(cells))
    return guarded(cells) if str in kinds else cells
