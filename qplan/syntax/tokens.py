"""The pieces that a plan's text is made of: tokens, comments, and the patterns that match them."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass
from typing import Any, NamedTuple

from .nodes import Span


@dataclass(slots=True, eq=False)
class Token(Span):
    """A terminal of the grammar. One that the lexer adds, such as an END at a line break, is empty.

    The `value` is the name, constant or symbol. For a FIELD it is the key and the key's offset, for a HEADER_LINE
    the name and the text, and for a BAD token a `Problem`. An ARGUMENT and a FUNCTION end where their name does.
    """

    type: str
    value: Any


class Problem(NamedTuple):
    """What is wrong with some text."""

    code: str
    message: str
    hint: str | None


class Comment(NamedTuple):
    start: int
    text: str
    #: Whether it stands straight after a value, where `//` may have been meant as a division.
    follows_value: bool


# Any character outside ASCII counts here, because \w leaves out combining marks. `stray_character` checks those.
_LETTER = r"[^\s\x00-/:-@\[-^`{-\x7f]"
WORD = rf"(?!\d){_LETTER}++"
QUOTED = r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
COMMENT = r"(?:#|//)[^\n]*+|/\*(?s:.*?)\*/"

TOKEN = re.compile(
    rf"""[^\S\n]*+(?:
      (?P<word>{WORD})(?P<equals>[ \t]*+=(?![=>]))?
    | (?P<newline>\n\s*+)
    | (?P<number>[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)
    | (?P<quote>["'])
    | (?P<comment>{COMMENT.replace("#", "[#]")})
    | (?P<field>\??\.{_LETTER}++)
    | (?P<symbol>->|[=!]==|[-+*/=!<>]=|\?\?|&&|\|\||/\*|\*\*|=>|\S)
    )""",
    re.VERBOSE,
)
#: Words joined by `-` or `.`, as in a module's id.
JOINED = re.compile(rf"{WORD}(?:[-.]{_LETTER}++)*+")
BLANK = re.compile(rf"(?:\s++|{COMMENT})*+")
EQUALS = re.compile(r"[ \t]*+=(?![=>])")
#: The start of a named argument. The group is the space before its `=`.
NAMED = re.compile(rf"[ \t]*+(?:{WORD}|{QUOTED})([ \t]*+)=(?![=>])")
QUOTES = ('"', "'")

SYMBOLS = {
    "->": "ARROW",
    "??": "FALLBACK",
    "&&": "AND",
    "||": "OR",
    "!": "NOT",
    "+": "PLUS",
    "-": "MINUS",
    ",": "COMMA",
    ":": "COLON",
    "?": "QMARK",
    **dict.fromkeys(("*", "/", "%"), "TIMES"),
    **dict.fromkeys(("=", "+=", "-=", "*=", "/="), "ASSIGN"),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "===", "!=="), "COMPARISON"),
}
#: A value can end with one of these terminals.
VALUE_ENDS = {"NAME", "CONSTANT", "STRING", "TEXT_TAIL", "FIELD", "RPAR", "RSQB", "RBRACE", "EXISTS"}


def matched(pattern: re.Pattern[str], text: str, start: int) -> re.Match[str]:
    """The match of a pattern that cannot fail at this offset."""
    found = pattern.match(text, start)
    assert found
    return found


def identifier(word: str) -> str:
    """A name in the form in which names are compared."""
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def stray_character(word: str) -> str | None:
    """The first character that keeps a word from being a name, if there is one."""
    if word.isascii():
        return None
    return next((each for each in word if each not in "-." and not f"a{each}".isidentifier()), None)
