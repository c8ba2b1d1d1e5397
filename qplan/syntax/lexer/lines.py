"""Comments and line breaks: whether a statement ends at one, or goes on."""

from __future__ import annotations

import re

from .. import tokens as t
from ..tokens import VALUE_ENDS, Comment
from .state import HEADERS, TAKE_ARGUMENTS, Lexer

#: A line that ends with one of these goes on.
_UNFINISHED = {*t.SYMBOLS.values(), "ARGUMENT", "IN", "ELSE", "USING"}
#: Two words in a row, neither of which is an operator. No expression starts so, but a statement does.
_NO_OPERATOR = r"(?!(?:for|if|else|and|or|not|in)\b)"
_STATEMENT = rf"(?i){_NO_OPERATOR}{t.WORD}[ \t]++{_NO_OPERATOR}[\w\"']"


def read_comment(lexer: Lexer, found: re.Match[str], start: int) -> int:
    comment = found["comment"]
    lexer.comments.append(Comment(start, comment, lexer.last in VALUE_ENDS and not lexer.has_arrow))
    return read_newline(lexer, found, start) if "\n" in comment else found.end()


def read_newline(lexer: Lexer, found: re.Match[str], start: int) -> int:
    """Read line breaks, or a comment that holds one."""
    if not lexer.head:
        return found.end()
    if lexer.brackets and _statement_follows(lexer, start):
        lexer.unclosed_bracket()
        lexer.end_statement(start)
        return found.end()
    if not lexer.brackets and not _goes_on(lexer, start):
        lexer.end_statement(start)
        return found.end()
    # Skip to the next token at once, so that many blank lines are looked through once and not once a line.
    end = lexer.skip_blank(found.end())
    lexer.keep_comments(found.end(), end)
    return end


def _statement_follows(lexer: Lexer, line_break: int) -> bool:
    """Inside brackets, this shows that one was left open."""
    return lexer.last in VALUE_ENDS and bool(re.compile(_STATEMENT).match(lexer.text, lexer.skip_blank(line_break)))


def _goes_on(lexer: Lexer, line_break: int) -> bool:
    """Whether the present statement continues after a line break that is outside any bracket."""
    head = lexer.head
    last = lexer.last
    if last == "COLON" and head in HEADERS:
        return False
    # Commas between arguments are optional, so one at the end of a line does not take in the next statement.
    is_optional_comma = last == "COMMA" and head == "MODULE" and lexer.using_start < lexer.head_start
    if last in _UNFINISHED and not is_optional_comma:
        return True
    if head not in HEADERS and head not in ("MODULE", "RETURN"):
        return False
    text = lexer.text
    following = lexer.skip_blank(line_break)
    if head in HEADERS and text.startswith("{", following):
        return True
    if lexer.has_arrow or head not in TAKE_ARGUMENTS:
        return False
    if named := t.NAMED.match(text, following):
        # An unindented `x = 1` is more likely an assignment that lacks its `set`.
        is_spaced = bool(named[1])
        return last == "COMMA" or not is_spaced or _indent(text, following) > _indent(text, lexer.head_start)
    return text.startswith("->", following)


def _indent(text: str, offset: int) -> int:
    line_start = text.rfind("\n", 0, offset) + 1
    line = text[line_start:offset][:200].expandtabs(4)
    return len(line) - len(line.lstrip())
