"""A diagnostic's line of the plan, with carets under the mistake."""

from __future__ import annotations

from unicodedata import category, east_asian_width

from ..diagnostics import Diagnostic
from ..values.text import visible


def underlined(line: str, diagnostic: Diagnostic, width: int) -> tuple[str, str]:
    """At most `width` characters of the line around the mistake, and the carets to show below them.

    A mistake that goes on over several lines is underlined to the end of its first.

    >>> underlined("print totl + 1", Diagnostic("error", "unknown-name", "", 1, 7, None, 1, 11), 80)
    ('print totl + 1', '      ^^^^')
    """
    line = line.replace("\t", " ")
    start = diagnostic.column - 1
    if diagnostic.end_column is None:
        end = start
    elif diagnostic.end_line == diagnostic.line:
        end = diagnostic.end_column - 1
    else:
        end = len(line.rstrip())
    first = max(0, diagnostic.column - width // 2) if len(line) > width else 0
    last = first + width
    indent = _columns(line[first:start])
    length = _columns(line[start : min(end, last)])
    return line[first:last], " " * indent + "^" * max(length, 1)


def _columns(text: str) -> int:
    """How wide a terminal shows the text, once its control characters are spelled out."""
    spacing = [each for each in visible(text) if category(each) not in ("Mn", "Me")]
    return sum(2 if east_asian_width(each) in ("W", "F") else 1 for each in spacing)
