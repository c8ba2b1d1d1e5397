"""A plan as its tokens and comments in written order, each with its canonical spelling."""

from __future__ import annotations

import sys
from typing import NamedTuple

from ..keywords import STARTERS
from ..syntax import tokens as t
from ..syntax.lexer import tokenize
from ..syntax.source import Source

#: Each of these terminals is spelled as its name in lower case, so `&&` becomes `and` and `let` becomes `set`.
_KEYWORDS = {each.terminal for each in STARTERS.values()} - {"EXIT"}
_KEYWORDS |= {"ELSE", "IN", "AND", "OR", "NOT", "FOR", "PLAN", "DEF", "UNDO"}
_FIXED = {kind: kind.lower() for kind in _KEYWORDS} | {"OPEN": "{", "CLOSE": "}", "USING": "USING"}
_CONSTANTS = {True: "true", False: "false", None: "null"}


class Piece(NamedTuple):
    #: A terminal of the grammar, or "COMMENT".
    kind: str
    text: str
    start: int
    #: The white space in front of it.
    gap: str


def pieces(source: Source) -> list[Piece]:
    """Those of a plan without syntax errors. An END has the text ";" or none."""
    text = source.text
    tokens, comments = tokenize(text, sys.maxsize)
    tokens += [t.Token(each.start, each.start + len(each.text), "COMMENT", each.text) for each in comments]
    tokens.sort(key=lambda token: token.start)
    found = []
    previous_end = 0
    # A piece goes up to the next token, so it takes in what the lexer passes over, such as an argument's `=`.
    for token, following in zip(tokens, [token.start for token in tokens[1:]] + [len(text)]):
        written = (token.value if token.type == "COMMENT" else text[token.start : following]).rstrip()
        if token.type == "END":
            found.append(Piece("END", ";" if written.startswith(";") else "", token.start, ""))
        elif written or token.type != "COMMA":  # The lexer adds the commas that `print` and `return` leave out.
            found.append(Piece(token.type, _spelling(token, written), token.start, text[previous_end : token.start]))
            previous_end = token.start + len(written)
    return found


def _spelling(token: t.Token, written: str) -> str:
    match token.type:
        case "EXISTS":
            return str(token.value).upper()
        case "EXIT" | "COMPARISON":
            return str(token.value)
        case "CONSTANT" if written.isalpha():
            return _CONSTANTS[token.value]
        case "ARGUMENT":
            return written.removesuffix("=").rstrip() + "="
        case "WORD":  # An `and` that follows it is no token.
            word, *joiners = written.split()
            return " ".join([word, *map(str.upper, joiners)])
    return _FIXED.get(token.type, written)
