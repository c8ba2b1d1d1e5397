"""Which of a table's first lines is its header.

It is the first line, unless that can be neither a header nor a row of the table: a title, a comment, or a detail such
as "Account:,1234". Where a second reading is plausible, nothing is guessed, and the plan is asked for `header=`.
"""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from qplan.values import spend
from qplan.values.numerals import is_number_like

from .cells import BOOLEANS, NO_VALUE

#: How many lines `find_header` needs, not counting the empty ones.
SAMPLE_LINES = 60
_COMPARED_LINES = 12
_YEAR = re.compile("(?:19|20)[0-9]{2}")
_DATE = re.compile(r"[0-9]{1,4}[-/.:][0-9]{1,2}(?:[-/.:][0-9]{1,4})?(?:[ T][0-9:.+Z-]+)?")
_CODE = re.compile("[0-9@]")
#: The kinds of cell that hold a value and so make a poor name. A year is the exception, and often heads a column.
_VALUES = ("number", "date", "boolean")


class Line(NamedTuple):
    """A line that is not empty. Its cells are stripped."""

    number: int
    cells: list[str]
    #: An empty line is above it.
    after_gap: bool = False
    #: A space follows each delimiter, as in a sentence.
    is_prose: bool = False

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def extent(self) -> int:
        """The position of the last cell that is filled."""
        return next((position for position in range(len(self.cells), 0, -1) if self.cells[position - 1]), 0)


class Header(NamedTuple):
    #: Its place among the lines.
    position: int
    #: The question for the plan, if there is another plausible reading.
    doubt: str | None = None


def find_header(lines: list[Line]) -> Header:
    """
    >>> find_header([Line(1, ["Sales"]), Line(3, ["region", "units"], after_gap=True), Line(4, ["North", "3"])])
    Header(position=1, doubt=None)
    """
    if len(lines) < 2:
        return Header(0)
    if all(line.after_gap for line in lines[1:]) and lines[2:]:  # In a double-spaced file a gap sets nothing off.
        lines = [line._replace(after_gap=False) for line in lines]
    position = 0
    while position + 1 < len(lines) and _is_caption(lines, position):
        position += 1
    if position and not _is_table(lines[position:]):
        position = 0
    top, *below = lines[position:]
    if position and not _is_clearly_header(lines[:position], top, below):
        return Header(position, _either(_first_of_block(lines[:position]), top))
    if not position and _is_row(top, below):
        return Header(0, f"line {top.number} looks like a row; pass header=false, or header={top.number} if it is not")
    rival = next((line for at, line in enumerate(below) if _is_rival(line, top, below[at + 1 :], at == 0)), None)
    return Header(position, rival and _either(top, rival))


def _first_of_block(lines: list[Line]) -> Line:
    """The first of the last lines that no gap parts."""
    return next((line for line in reversed(lines) if line.after_gap), lines[0])


def _either(first: Line, second: Line) -> str:
    return (
        f"line {first.number} or line {second.number} could be the header; "
        f"pass header={first.number} or header={second.number}"
    )


def _is_caption(lines: list[Line], position: int) -> bool:
    """Whether this line has the form of a title, a comment or a detail, given the lines below it."""
    line, following = lines[position : position + 2]
    first = line.cells[0]
    if line.filled < 2:
        width = _width(lines[position + 1 :])
        # ",total" is a header that leaves its index column unnamed, and one cell may head one column.
        return line.filled == 1 and width > 1 and not (line.extent == width == 2)
    if first.endswith(":") and not line.cells[1].endswith(":"):
        return True
    if line.is_prose:
        is_unlike_next = not following.is_prose or len(following.cells) != len(line.cells) or first.startswith("# ")
        return is_unlike_next and _precedes_header(lines[position + 1 :])
    if _kind(first) != "word" or not any(_kind(cell) in _VALUES for cell in line.cells):
        return False
    width = _width(lines)
    return line.extent < width and any(other.after_gap and other.extent == width for other in lines[position + 1 :])


def _width(lines: list[Line]) -> int:
    return max(line.extent for line in lines)


def _precedes_header(lines: list[Line]) -> bool:
    """Whether the first of these lines that is no title stands out from the rest, as a header does."""
    position = next((at for at, line in enumerate(lines) if line.filled > 1 and not line.is_prose), None)
    if position is None:
        return False
    top, *below = lines[position:]
    return not _is_row(top, below) and (top.after_gap or _heads(top, below) or _is_lower_case(top, below))


def _is_table(lines: list[Line]) -> bool:
    """Whether these lines are a table of their own, and not the rows of one whose header names a single column."""
    top, *below = lines
    if all(_kind(cell) in ("", "number") for cell in top.cells):
        return False
    if not below:
        return top.after_gap
    return sum(len(line.cells) > 1 for line in below) >= len(below) * (0.5 if top.after_gap else 0.75)


def _is_clearly_header(captions: list[Line], top: Line, below: list[Line]) -> bool:
    """Whether the line below the captions is the header, and not the first row below one of them."""
    if _is_row(top, below):
        return top.after_gap and all(line.filled == 1 and len(line.cells) < len(top.cells) for line in captions)
    heads = _heads(top, below)
    is_lower_case = _is_lower_case(top, below)
    if any(line.is_prose and len(line.cells) == len(top.cells) for line in captions):
        return is_lower_case or (heads and top.after_gap)  # "name, score" may be a header that was typed with a space.
    if top.after_gap:
        return True
    if any(map(_is_sentence, captions)) and not top.is_prose:
        return True
    if captions[1:] and all(line.filled == 1 and len(line.cells) == len(top.cells) for line in captions):
        return heads and top.filled > 2  # They may be a header and rows that fill one column, above rows with remarks.
    is_full = all(len(line.cells) == len(top.cells) for line in below) and _most(line.filled > 1 for line in below)
    return heads or is_lower_case or (top.filled > 2 and is_full and not top.is_prose)


def _is_sentence(line: Line) -> bool:
    text = max(line.cells, key=len)
    return line.filled == 1 and (len(text.split()) > 2 or text.startswith("#") or ": " in text)


def _most(tests: Iterable[bool]) -> bool:
    counts = Counter(tests)
    return counts[True] > counts[False]


def _is_rival(line: Line, header: Line, below: list[Line], is_next: bool) -> bool:
    """Whether a line below the header could be a header too: of a second table, or the second line of this one's."""
    names_more = line.filled > header.filled and line.filled >= line.extent - 1
    if not (names_more or line.after_gap) or line.cells == header.cells or line.filled < min(header.filled, 2):
        return False
    if names_more and line.after_gap:
        return not any(_kind(cell) in _VALUES for cell in line.cells)
    return (line.after_gap or is_next or len(line.cells) > len(header.cells)) and _heads(line, below)


def _heads(line: Line, below: list[Line]) -> bool:
    """Whether a line has a name above a column of values, and no value above its like."""
    verdicts = _verdicts(line, below)
    return "name" in verdicts and "value" not in verdicts


def _is_row(line: Line, below: list[Line]) -> bool:
    """Whether a line has a value above its like, and no name above a column of values."""
    if all(_kind(cell) in ("", "word", "code") for cell in line.cells):
        return False
    verdicts = _verdicts(line, below)
    numbers = [int(cell) for cell in line.cells if cell.isdecimal() and len(cell) < 5]
    is_numbering = len(numbers) > 1 and all(after == before + 1 for before, after in pairwise(numbers))
    return "value" in verdicts and "name" not in verdicts and not is_numbering


def _is_lower_case(line: Line, below: list[Line]) -> bool:
    """Whether a line is all in lower case, and no cell below it is."""
    return (
        bool(below)
        and all(cell.islower() for cell in line.cells if cell)
        and not any(cell.islower() for other in below[:_COMPARED_LINES] for cell in other.cells)
    )


def _verdicts(line: Line, below: list[Line]) -> set[str]:
    """Holds "name" if a cell differs in kind from the values below it, and "value" if one is just like them."""
    verdicts = set()
    below = below[:_COMPARED_LINES]
    spend(len(line.cells) * len(below) * 10)
    for position, cell in enumerate(line.cells):
        kind = _kind(cell)
        kinds = Counter(_kind(other.cells[position]) for other in below if position < len(other.cells))
        del kinds[""]
        usual = kinds.most_common(1)[0][0] if kinds and kind else "word"
        if usual == "word" or kind == usual == "code":
            continue
        is_alike = kind == usual or (kind, usual) == ("number", "year")
        if is_alike or kind in ("word", "year", "date") or usual != "code":
            verdicts.add("value" if is_alike else "name")
    return verdicts


def _kind(cell: str) -> str:
    """One of `_VALUES`, "year", "code" (such as A-17 or an email address), "word", or "" for no value."""
    lower = cell[:50].lower()
    if lower in NO_VALUE:
        return ""
    if lower in BOOLEANS:
        return "boolean"
    if not _CODE.search(lower):
        return "word"
    if _YEAR.fullmatch(cell):
        return "year"
    if is_number_like(cell):
        return "number"
    return "date" if _DATE.fullmatch(cell) else "code"
