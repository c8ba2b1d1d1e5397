"""A plan as its tokens and comments in written order, each with its canonical spelling."""

from __future__ import annotations

import sys
from typing import NamedTuple

from ..keywords import STARTERS
from ..syntax import tokens as t
from ..syntax.lexer import Lexer
from ..syntax.source import Source

#: Each of these terminals is spelled as its name in lower case, so `&&` becomes `and` and `let` becomes `set`.
_KEYWORDS = {*(each.terminal for each in STARTERS.values()), "ELSE", "IN", "AND", "OR", "NOT", "FOR", "PLAN"} - {"EXIT"}
_FIXED = {kind: kind.lower() for kind in _KEYWORDS} | {"OPEN": "{", "CLOSE": "}", "USING": "USING"}
_CONSTANTS = {True: "true", False: "false", None: "null"}


class Piece(NamedTuple):
    #: A terminal of the grammar, or "COMMENT".
    kind: str
    text: str
    at: int
    #: The white space in front of it.
    gap: str


def pieces(source: Source) -> list[Piece]:
    """Those of a plan without syntax errors. An END has the text ";" or none."""
    text = source.text
    lexer = Lexer(text, sys.maxsize).run()
    comments = [t.Token("COMMENT", comment, at) for at, comment, _ in lexer.comments]
    tokens = sorted(lexer.tokens + comments, key=lambda token: token.at)
    found, end = [], 0
    for token, following in zip(tokens, [token.at for token in tokens[1:]] + [len(text)]):
        written = (token.value if token.type == "COMMENT" else text[token.at : following]).rstrip()
        if token.type == "END":
            found.append(Piece("END", ";" if written.startswith(";") else "", token.at, ""))
        elif written or token.type != "COMMA":  # the lexer adds the commas that `print` and `return` leave out
            found.append(Piece(token.type, _spelling(token, written), token.at, text[end : token.at]))
            end = token.at + len(written)
    return found


def _spelling(token: t.Token, written: str) -> str:
    match token.type:
        case "EXIT":
            return str(token.value.word)
        case "EXISTS":
            return str(token.value).upper()
        case "COMPARISON":
            return str(token.value)
        case "CONSTANT" if written.isalpha():
            return _CONSTANTS[token.value.value]
        case "ARGUMENT":
            return written.removesuffix("=").rstrip() + "="
        case "WORD":  # the AND that may follow it is no token
            return " ".join([written.split()[0], *written.upper().split()[1:]])
    return _FIXED.get(token.type, written)
