"""The one kind of comment that is a mistake: `total // 50` is `total` and a comment, and was meant as a division."""

from __future__ import annotations

import re

from ..syntax.nodes import Span
from ..syntax.tokens import WORD, Comment
from ..values.builtins import FUNCTIONS
from .report import Report
from .resolver import SymbolTable

_LONGEST = 200
_INDEX = r"(?<=\w)\[[^\]]*+\]"
_OPERAND = rf"[-(\s]*+(?:{WORD}\()*+(?:[0-9.]++|{WORD}(?:\.\w++)*+)[)\s]*+"
_OPERATOR = r"//|[-+*%]|/(?!\*)|,(?=[^()]*+\))"
_REST_OF_STATEMENT = r"(?:[,\]{}\s]*+|->\s*\w+\s*|\w+=\S.*)(?:;\s*|(?:#|/\*).*)?"
_DIVISION = rf"//(?P<divisor>{_OPERAND}(?:(?:{_OPERATOR}){_OPERAND})*+){_REST_OF_STATEMENT}"


def check_comments(comments: list[Comment], tables: list[SymbolTable], report: Report) -> None:
    for comment in comments:
        if comment.follows_value and _reads_as_division(comment.text, tables):
            span = Span(comment.start, comment.start + len(comment.text.rstrip()))
            hint = "write floor(a / b), or use # for a comment"
            report.error(span, "floor-division", "// starts a comment and does not divide", hint)


def _reads_as_division(comment: str, tables: list[SymbolTable]) -> bool:
    """Whether the comment is arithmetic in which every word is a function or a name of the plan."""
    if not comment.startswith("//") or len(comment) >= _LONGEST:
        return False
    found = re.fullmatch(_DIVISION, re.sub(_INDEX, "", comment))
    if found is None:
        return False
    words = re.findall(rf"(?<![.\w])({WORD})(\()?", found["divisor"])
    return all(
        word in FUNCTIONS if parenthesis else any(table.defines(word) for table in tables)
        for word, parenthesis in words
    )
