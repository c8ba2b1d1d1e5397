"""The pieces that a plan's text is made of: the patterns of its tokens, its keywords, and its strings."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

from .nodes import Name


class Token:
    """A terminal of the grammar. For names and constants, `value` is the finished node."""

    __slots__ = ("at", "type", "value")

    def __init__(self, type: str, value: Any, at: int) -> None:
        self.type, self.value, self.at = type, value, at


# Any character outside ASCII counts here, because \w leaves out combining marks. `identifier` then has the last word.
_LETTER = r"[^\s\x00-/:-@\[-^`{-\x7f]"
WORD = rf"(?!\d){_LETTER}++"
_JOINED = rf"{WORD}(?:[-.]{_LETTER}++)*+"
_QUOTED = r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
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
JOINED = re.compile(_JOINED)
BLANK = re.compile(rf"(?:\s++|{COMMENT})*+")
EQUALS = re.compile(r"[ \t]*+=(?![=>])")
NAMED = re.compile(rf"[ \t]*+(?:{WORD}|{_QUOTED})([ \t]*+)=(?![=>])")
META = re.compile(rf"@({WORD})?[ \t]*+[:=]?[ \t]*+(?:((?:{_QUOTED})(?:[ \t]*+,[ \t]*+(?:{_QUOTED}))*+)|([^\n]*+))")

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

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "${": "${"}
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|([ntr\\"']|\$\{))""")
#: Text up to its closing quote or its next hole, by the kind of quote.
TEXT = {quote: re.compile(rf"((?:[^{quote}\\$]++|\\.|\$(?!\{{))*+)({quote}|\$\{{)", re.DOTALL) for quote in "\"'"}


def unescape(text: str) -> str:
    """Raises `UnicodeError` for half of a surrogate pair."""
    if "\\" not in text:
        return text
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPES[found[2]], text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def identifier(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFC", word)


def stray_character(word: str) -> str | None:
    """The first character that keeps a word from being a name, if there is one."""
    if word.isascii():
        return None
    return next((each for each in word if each not in "-." and not f"a{each}".isidentifier()), None)


def name_token(kind: str, word: str, at: int) -> Token:
    return Token(kind, Name(at, identifier(word)), at)
