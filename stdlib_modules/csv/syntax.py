"""Lines and quotes in CSV text. All text here has only \\n line ends."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice
from typing import Any

_BLOCK = 65_536
_QUOTED = '"(?:[^"]++|"")*+"'
_UNCLOSED_IN_TAB_FILE = re.compile(r'"(?<![^\t\n]")(?!(?:[^"\n]++|"")*+"(?![^\t\n]))')
_OPENING_QUOTE_IN_TAB_FILE = re.compile(rf'(?=")(?<![^\t\n])(?:(?P<quoted>{_QUOTED})(?![^\t\n])|[^\t\n]++)')


def lines_from(text: str, line: int = 1) -> Iterator[str]:
    return islice(chain.from_iterable(_blocks(text)), line - 1, None)


def _blocks(text: str) -> Iterator[Iterator[str]]:
    """Lines, a block at a time: one StringIO of the whole text would take four bytes a character."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        yield StringIO(text[start:end])
        start = end


def reader(text: str, delimiter: str, line: int = 1, **options: Any) -> Any:
    """The library's reader, from a line on."""
    if csv.field_size_limit() < len(text):
        csv.field_size_limit(len(text))  # the library has only this process-wide setting, so it is never lowered
    return csv.reader(lines_from(text, line), delimiter=delimiter, **options)


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def quoted_cells(text: str, delimiter: str) -> set[str]:
    """Every cell that the text has in quotes, with its quotes."""
    return set(re.findall(rf"(?<![^{re.escape(delimiter)}\n ]){_QUOTED}", text))


def starts_with_quoted_cell(text: str) -> bool:
    """`csv write` quotes the first name of a header that a reader might take for something else."""
    return re.match(r'"(?:[^"\n]++|"")*+"', text) is not None


def is_marked_row(line: str, delimiter: str) -> bool:
    """Whether a line of blank cells is a row all the same: it has quotes, and not just because every cell has."""
    cells = line.removesuffix("\n").split(delimiter)
    return '"' in line and (len(cells) == 1 or set(cells) != {'""'})


def with_stray_quotes_quoted(text: str) -> str:
    """Most programs write tab files without quoting, so there a cell is quoted only if it also ends with its quote."""
    if not _UNCLOSED_IN_TAB_FILE.search(text):
        return text
    uses_quotes = starts_with_quoted_cell(text)
    pieces: list[str] = []
    done = 0
    while found := _OPENING_QUOTE_IN_TAB_FILE.search(text, done):
        cell = found[0]
        is_quoted = found["quoted"] and (uses_quotes or not _spans_whole_rows(text, found))
        if not is_quoted:
            cell = re.split("[\t\n]", cell, maxsplit=1)[0]
        pieces += text[done : found.start()], cell if is_quoted else quoted(cell)
        done = found.start() + len(cell)
    return "".join(pieces) + text[done:]


def _spans_whole_rows(text: str, found: re.Match[str]) -> bool:
    """Whether two quotes lie in different lines of the same width, as an open quote and a later inch mark would."""
    if "\n" not in found[0] or "\t" not in found[0]:
        return False
    end = text.find("\n", found.end())
    lines = text[text.rfind("\n", 0, found.start()) + 1 : len(text) if end < 0 else end].split("\n")
    return len({line.count("\t") for line in lines if line}) == 1
