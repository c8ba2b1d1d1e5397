"""Numbers, strings, the keys after a dot, and `@` lines."""

from __future__ import annotations

import re

from ...values.numbers import parse_number
from .. import tokens as t
from ..tokens import VALUE_ENDS
from .state import NO_STATEMENT, TAKE_ARGUMENTS, Lexer
from .words import argument, stray

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", '"': '"', "'": "'", "${": "${"}
#: Text up to its closing quote or its next hole, by the kind of quote.
_TEXT = {quote: re.compile(rf"((?:[^{quote}\\$]++|\\.|\$(?!\{{))*+)({quote}|\$\{{)", re.DOTALL) for quote in t.QUOTES}
#: A key of more digits than this is text, and no index.
_LONGEST_INDEX = 18

# Not every plan needs these patterns, so they are compiled on first use.
_ESCAPE = r"""\\(?:u([0-9a-fA-F]{4})|([ntr\\"']|\$\{))"""
_QUOTED_LIST = rf"(?:{t.QUOTED})(?:[ \t]*+,[ \t]*+(?:{t.QUOTED}))*+"
_HEADER_LINE = rf"@(?P<name>{t.WORD})?[ \t]*+[:=]?[ \t]*+(?:(?P<quoted>{_QUOTED_LIST})|(?P<bare>[^\n]*+))"


def read_number(lexer: Lexer, found: re.Match[str], start: int) -> int:
    return _number(lexer, found["number"], start)


def _number(lexer: Lexer, digits: str, start: int) -> int:
    text = lexer.text
    end = start + len(digits)
    following = text[end : end + 1]
    if following == "-" and (date := re.compile(r"\d{4}-\d\d-\d\d\b").match(text, start)):
        return lexer.bad(start, date.end(), f"{date[0]} would be a subtraction", f'a date is text: write "{date[0]}"')
    if following.isalnum() or following in (".", "_"):
        end = t.matched(re.compile(r"[\w.]*"), text, end).end()
        hint = "write digits only (times are in milliseconds), or quote it"
        return lexer.bad(start, end, f"{text[start:end][:40]} is not a number", hint)
    value = parse_number(digits)
    if value is None:
        message = "this number is beyond the range of a double (about 1.8e308)"
        return lexer.bad(start, end, message, "quote it to keep it as text")
    lexer.add_operand("CONSTANT", value, start, end)
    return end


def read_field(lexer: Lexer, found: re.Match[str], start: int) -> int:
    """`.name`, `?.name` or `.0`. Where no value stands before it, `.5` is a number."""
    word = found["field"].lstrip("?")[1:]
    end = found.end()
    if word.isdigit() and lexer.last not in VALUE_ENDS and lexer.text[start] == ".":
        return _number(lexer, f".{word}", start)
    word_start = end - len(word)
    if character := t.stray_character(word):
        return stray(lexer, character, word_start + word.index(character), end)
    is_index = word.isascii() and word.isdigit() and len(word) <= _LONGEST_INDEX and str(int(word)) == word
    key = int(word) if is_index else t.identifier(word)
    if not lexer.head:
        lexer.begin_statement(NO_STATEMENT, start)
    lexer.add("FIELD", (key, word_start), start, end)
    return end


def read_quote(lexer: Lexer, found: re.Match[str], start: int) -> int:
    quote = found["quote"]
    if not lexer.text.startswith(quote * 3, start):
        return string_piece(lexer, quote, start, is_first=True)
    lexer.bad(start, start + 3, "there are no triple quotes", "a string in single quotes, \" or ', may span lines")
    close = lexer.text.find(quote * 3, start + 3)
    return close + 3 if close > 0 else lexer.line_end(start)


def string_piece(lexer: Lexer, quote: str, start: int, is_first: bool) -> int:
    """Read from a quote, or from the `}` of a hole, to the closing quote or the next hole."""
    found = _TEXT[quote].match(lexer.text, start + 1)
    if found is None:
        return _unclosed_string(lexer, quote, start)
    end = found.end()
    try:
        piece = _unescape(found[1])
    except UnicodeError:
        hint = "write both halves, or the character itself"
        lexer.bad(start, end, "this string holds half of a \\u surrogate pair", hint)
        piece = ""
    if found[2] != quote:
        if is_first:
            lexer.add_operand("TEXT_HEAD", piece, start, end)
        else:
            lexer.add("TEXT_MIDDLE", piece, start, end)
        return lexer.open_bracket(quote, found.start(2)) + 1
    if not is_first:
        lexer.add("TEXT_TAIL", piece, start, end)
    elif lexer.head in TAKE_ARGUMENTS and not lexer.brackets and (equals := t.EQUALS.match(lexer.text, end)):
        return argument(lexer, piece, start, end, equals.end())
    else:
        lexer.add_operand("STRING", piece, start, end)
    return end


def _unclosed_string(lexer: Lexer, quote: str, start: int) -> int:
    """Inside a hole, the likely mistake is a missing `}`: this quote was meant to close the outer string."""
    end = lexer.line_end(start)
    if any(opener in t.QUOTES for opener, _ in lexer.brackets):
        lexer.unclosed_bracket()
    else:
        lexer.bad(start, end, "this string is never closed", f"add the closing {quote}", "unclosed")
    lexer.brackets.clear()
    return end


def _unescape(text: str) -> str:
    """Raises `UnicodeError` for half of a surrogate pair."""
    if "\\" not in text:
        return text
    text = re.sub(_ESCAPE, lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPES[found[2]], text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16")


def header_line(lexer: Lexer, start: int) -> int:
    """`@name value`, where the value is in quotes or is the rest of the line."""
    found = t.matched(re.compile(_HEADER_LINE), lexer.text, start)
    name = (found["name"] or "").lower()
    if found["quoted"]:
        try:
            value = _unescape(found["quoted"][1:-1])
        except UnicodeError:
            value = found["quoted"][1:-1]
    elif name == "params":
        value = re.split(r"#|//", found["bare"])[0].strip()
    else:
        value = found["bare"].strip()
    lexer.begin_statement("HEADER_LINE", start)
    lexer.add("HEADER_LINE", (name, value), start, start + len(found[0].rstrip()))
    lexer.end_statement(found.end())
    return found.end()
