"""Operators and brackets, and whether a brace belongs to a block or to an object."""

from __future__ import annotations

import re

from .. import tokens as t
from ..tokens import VALUE_ENDS
from .literals import header_line, string_piece
from .state import HEADERS, NO_STATEMENT, Lexer
from .words import stray

_OPENING = {"(": "LPAR", "[": "LSQB", "{": "LBRACE"}
_CLOSING = {")": "RPAR", "]": "RSQB", "}": "RBRACE"}
_OPENER_OF = {")": "(", "]": "[", "}": "{"}
#: A block may follow these words at once, whereas a brace straight after `if` opens an object.
_BARE_HEADERS = HEADERS - {"IF", "WHILE"}


def read_symbol(lexer: Lexer, found: re.Match[str], start: int) -> int:
    symbol = found["symbol"]
    end = found.end()
    kind = t.SYMBOLS.get(symbol)
    if kind is None:
        if symbol in _OPENING:
            return _opening(lexer, symbol, start)
        if symbol in _CLOSING:
            return _closing(lexer, symbol, start)
        return _other(lexer, symbol, start, end)
    if kind == "COLON" and not lexer.brackets and lexer.head == "PARALLEL":
        return lexer.open_block(":", start)
    if kind == "ARROW":
        if lexer.brackets:
            lexer.unclosed_bracket()
        lexer.has_arrow = True
    if kind == "NOT" or not lexer.head:
        lexer.add_operand(kind, symbol, start, end)
    else:
        lexer.add(kind, symbol[:2], start, end)  # `===` is `==`
    return end


def _other(lexer: Lexer, symbol: str, start: int, end: int) -> int:
    if symbol == ";" and not lexer.brackets:
        lexer.end_statement(start)
        return end
    if symbol == ";":
        hint = "separate items with commas; to count, write `each i in range(n) {`"
        return lexer.bad(start, end, "; cannot stand inside brackets", hint)
    if symbol == "@" and not lexer.head:
        return header_line(lexer, start)
    if symbol == "/*":
        lexer.bad(start, end, "this comment is never closed", "add */", "unclosed")
        return len(lexer.text)
    if symbol == "**":
        call = lexer.modules.call_of("pow")
        return lexer.bad(start, end, "there is no ** operator", f"write `{call}`" if call else "write x * x")
    if symbol == "=>":
        hint = "write `[e for x in xs if c]`; a result is bound with ->"
        return lexer.bad(start, end, "there are no arrow functions", hint)
    return stray(lexer, symbol, start, end)


def _opening(lexer: Lexer, symbol: str, start: int) -> int:
    if symbol == "{":
        ends_header = _ends_header(lexer)
        if ends_header and lexer.brackets:
            lexer.unclosed_bracket()
        if ends_header or lexer.head in ("", NO_STATEMENT) or lexer.last in ("MODULE", "WORD"):
            return lexer.open_block("{", start)
    touches_value = lexer.last in VALUE_ENDS and not lexer.text[start - 1].isspace()
    if symbol == "[" and touches_value:
        lexer.add("INDEX", symbol, start, start + 1)
    elif symbol == "(" and touches_value:
        lexer.add("LPAR", symbol, start, start + 1)  # a method call, which `print` must not take for a second item
    else:
        lexer.add_operand(_OPENING[symbol], symbol, start, start + 1)
    return lexer.open_bracket(symbol, start)


def _ends_header(lexer: Lexer) -> bool:
    """Whether a `{` here opens the block of the present statement."""
    if lexer.head not in HEADERS:
        return False
    if lexer.last == "ELSE" and len(lexer.tokens) > 1 and lexer.tokens[-2].type in VALUE_ENDS:
        return False  # the `else` of a choice, as in `each x in keys(a if a else {}) {`
    return lexer.last in VALUE_ENDS or lexer.last in _BARE_HEADERS


def _closing(lexer: Lexer, symbol: str, start: int) -> int:
    end = start + 1
    if lexer.brackets:
        return _close_bracket(lexer, symbol, start)
    if symbol != "}" or not lexer.blocks:
        return lexer.bad(start, end, f"this {symbol} closes nothing", "remove it")
    if lexer.in_colon_block():
        lexer.unclosed_block(lexer.blocks[-1])
        return lexer.close_block(start, start)  # The brace is read again, for the block around this one.
    return lexer.close_block(start, end)


def _close_bracket(lexer: Lexer, symbol: str, start: int) -> int:
    opener, _ = lexer.brackets[-1]
    if opener == _OPENER_OF[symbol]:
        lexer.brackets.pop()
        lexer.add(_CLOSING[symbol], symbol, start, start + 1)
        return start + 1
    if symbol == "}" and opener in t.QUOTES:
        lexer.brackets.pop()
        return string_piece(lexer, opener, start, is_first=False)
    closes_block = symbol == "}" and all(outer in "([" for outer, _ in lexer.brackets)
    lexer.unclosed_bracket()
    return start if closes_block else start + 1
