"""Words: keywords, names, module ids, operations and the names of arguments."""

from __future__ import annotations

import re

from ...keywords import CONSTANTS, RESERVED, STARTERS
from ...values.builtins import FUNCTIONS
from .. import tokens as t
from ..tokens import VALUE_ENDS, identifier
from .state import HEADERS, ITEM_LISTS, TAKE_ARGUMENTS, Lexer

#: The options whose text needs no quotes.
_BARE_OPTIONS = {"id", "to", "type", "desc", "onerror"}
_STRING_PREFIXES = ("f", "r", "b", "rf", "fr")
_STRAY_HINTS = {
    "$": 'write the name without $; inside a string, write "${name}"',
    "`": 'use "…${x}…" for text; a code fence must be the first and the last line of the plan',
    "&": "write `and`",
    "|": "write `or`; there are no pipes: bind a result with -> and pass it on",
    "\\": "a statement goes on after an operator or comma, or inside brackets, without a backslash",
}

# Few plans need these patterns, so they are compiled on first use.
_DECLARATION = rf"[ \t]++{t.WORD}[ \t]*+=(?!=)"
_LOOP = rf"(?i)[ \t(\[]++{t.WORD}(?:[ \t]*+,[ \t]*+{t.WORD})*+[ \t)\]]++in\b"
_DEFINITION = rf"[ \t]++{t.WORD}[ \t]*+\("
_AFTER_NOT = r"(?i)\s++(?:in|(exists))\b"
_POLICY_PART = r"""(?:[ \t]*+=[ \t]*+(?:"[^"\n]*+"|[\w-]++))?"""
_POLICY = rf"(?i)\w++{_POLICY_PART}(?:[ \t]*+,[ \t]*+(?:retry|continue|jump|fail)\b{_POLICY_PART})*+"


def read_word(lexer: Lexer, found: re.Match[str], start: int) -> int:
    if not lexer.head:
        return _first_word(lexer, start)
    word = found["word"]
    lower = word.lower()
    end = start + len(word)
    last = lexer.last
    if not word.isascii() and (character := t.stray_character(word)):
        return stray(lexer, character, start + word.index(character), end)
    if lexer.brackets:
        if last in ("LBRACE", "COMMA") and _is_object_key(lexer, end):
            lexer.add_operand("NAME", identifier(word), start, end)
            return end
        if found["equals"] and last in ("FUNCTION", "LPAR", "COMMA") and _takes_names(lexer):
            lexer.add("ARGUMENT", identifier(word), start, end)
            return found.end()
        if lower == "for" and last in VALUE_ENDS:
            lexer.add("FOR", word, start, end)
            return end
    elif found["equals"] and lexer.head in TAKE_ARGUMENTS and last != "ARROW":
        return argument(lexer, identifier(word), start, end, found.end())
    elif last == "MODULE" or (last == "WORD" and lower != "using" and not _is_next_keyword(lexer, lower)):
        return _joined_word(lexer, "WORD", start)
    elif last == "PARALLEL" and lower in ("each", "for"):
        lexer.head = "EACH"
        lexer.add("EACH", word, start, end)
        return end
    elif last == "ASYNC":
        lexer.head = "MODULE"
        return _joined_word(lexer, "MODULE", start)
    elif last in VALUE_ENDS or last in ("WORD", "EXIT"):
        follows_object = last == "RBRACE" and lexer.head == "SET" and lower not in RESERVED
        if follows_object or _is_next_keyword(lexer, lower):
            lexer.end_statement(start)
            return _first_word(lexer, start)
        if lower == "using" and lexer.head == "MODULE":
            lexer.add("USING", word, start, end)
            lexer.using_start = start
            return end
    return _word_in_expression(lexer, word, lower, start, end)


def _is_object_key(lexer: Lexer, end: int) -> bool:
    """Whether the word that ends here is a key, which may be a reserved word too."""
    opener, _ = lexer.brackets[-1]
    return opener == "{" and lexer.text[end : end + 9].lstrip(" ").startswith(":")


def _takes_names(lexer: Lexer) -> bool:
    """Whether the innermost bracket holds the parameters or the arguments of a function that the plan defines."""
    _, start = lexer.brackets[-1]
    return start in lexer.take_names or (lexer.head == "DEF" and len(lexer.brackets) == 1)


def _is_next_keyword(lexer: Lexer, lower: str) -> bool:
    """Whether this word, in the middle of a line, begins the next statement."""
    if lower == "end":
        return lexer.in_colon_block()
    return lower in STARTERS and lower != "if" and lexer.head not in ITEM_LISTS and lexer.head not in HEADERS


def _word_in_expression(lexer: Lexer, word: str, lower: str, start: int, end: int) -> int:
    following = lexer.text[end : end + 1]
    if lower == "not":
        return _not(lexer, start, end)
    if lower in RESERVED:
        lexer.add(RESERVED[lower], lower, start, end)
    elif lower in CONSTANTS or word == "None":
        lexer.add_operand("CONSTANT", CONSTANTS.get(lower), start, end)
    elif following == "(" and lexer.last != "ARROW":
        lexer.add_operand("FUNCTION", identifier(word), start, end)
        if word not in FUNCTIONS:
            lexer.take_names.add(end)
        return lexer.open_bracket("(", end)
    elif following in t.QUOTES and lower in _STRING_PREFIXES:
        hint = 'write "total: ${x}"; a backslash such as \\d stays as typed'
        lexer.bad(start, end, f"a string takes no {word} prefix", hint)
    elif lexer.last == "ARROW" and lexer.head not in HEADERS:
        lexer.add("NAME", identifier(word), start, end)
        if following not in (".", "[", "-"):  # Those would make a path of it, which the parser explains.
            lexer.end_statement(end)
    else:
        lexer.add_operand("NAME", identifier(word), start, end)
    return end


def _not(lexer: Lexer, start: int, end: int) -> int:
    """`not in` and `not exists` are one token each."""
    pair = re.compile(_AFTER_NOT).match(lexer.text, end) if lexer.last in VALUE_ENDS else None
    if pair is None:
        lexer.add_operand("NOT", "not", start, end)
        return end
    if pair[1]:
        lexer.add("EXISTS", "not_exists", start, pair.end())
    else:
        lexer.add("COMPARISON", "not in", start, pair.end())
    return pair.end()


def _first_word(lexer: Lexer, start: int) -> int:
    """A statement starts with a keyword, or else with a module's id."""
    word = t.matched(t.JOINED, lexer.text, start)[0]
    lower = word.lower()
    end = start + len(word)
    if lower == "end" and lexer.in_colon_block():
        return lexer.close_block(start, end)
    if lower == "print" and (module_id := _own_print_module(lexer, end)):
        lexer.begin_statement("MODULE", start)
        lexer.add("MODULE", module_id, start, end)
        return end
    kind = _keyword_terminal(lexer, lower, end)
    if kind is None:
        lexer.begin_statement("MODULE", start)
        return _joined_word(lexer, "MODULE", start)
    lexer.begin_statement(kind, start)
    lexer.add(kind, lower, start, end)
    return end


def _keyword_terminal(lexer: Lexer, lower: str, end: int) -> str | None:
    """The terminal of a statement's first word, or None if it is no keyword here."""
    text = lexer.text
    if lower in ("var", "let", "const") and re.compile(_DECLARATION).match(text, end):
        return "SET"
    if starter := STARTERS.get(lower):
        is_call = starter.may_name_module and lower != "print" and t.NAMED.match(text, end)
        return None if is_call else starter.terminal
    if lower == "for" and re.compile(_LOOP).match(text, end):
        return "EACH"
    if lower in ("def", "function") and re.compile(_DEFINITION).match(text, end):
        return "DEF"
    if lower == "plan" and text.startswith("{", lexer.skip_blank(end)):
        return "PLAN"
    return RESERVED.get(lower)


def _own_print_module(lexer: Lexer, end: int) -> str | None:
    """The id of the host's own `print` module, if the `print` that ends here reads as a call of it.

    The statement takes `name=value` too, so the text alone cannot tell. It stays the statement if a value follows.
    """
    module = lexer.modules.named_like("print")
    if module is None:
        return None
    module_id, operations = module
    text = lexer.text
    following = lexer.skip_blank(end)
    is_alone = following >= lexer.line_end(end) or text.startswith((";", "}", "->"), following)
    word = t.JOINED.match(text, following)
    is_operation = word is not None and identifier(word[0]) in operations
    return module_id if is_alone or is_operation or t.NAMED.match(text, following) else None


def _joined_word(lexer: Lexer, kind: str, start: int) -> int:
    """A module's id or an operation. An `and` between two words is passed over."""
    word = t.matched(t.JOINED, lexer.text, start)[0]
    end = start + len(word)
    if character := t.stray_character(word):
        return stray(lexer, character, start + word.index(character), end)
    if lexer.last != "WORD" or word.lower() != "and":
        lexer.add(kind, identifier(word), start, end)
    return end


def argument(lexer: Lexer, name: str, start: int, name_end: int, end: int) -> int:
    """`name=`, and the value too if it is an option's text without quotes."""
    text = lexer.text
    if lexer.head == "PRINT" and lexer.modules.named_like("print"):
        message = "this could be the print statement, or a call of the module 'print'"
        hint = "name every argument to call the module, or write {name: value} to print an object"
        lexer.bad(start, name_end, message, hint)
        return end
    lexer.add_operand("ARGUMENT", name, start, name_end)
    if lexer.head in ("STEP", "JUMP") and name.lower() in _BARE_OPTIONS and not text.startswith('"', end):
        pattern = re.compile(_POLICY) if name.lower() == "onerror" else t.JOINED
        if bare := pattern.match(text, lexer.skip_blank(end)):
            lexer.keep_comments(end, bare.start())
            lexer.add("STRING", bare[0], *bare.span())
            return bare.end()
    return end


def stray(lexer: Lexer, character: str, start: int, end: int) -> int:
    """Report a character that has no place in a plan. It stands at `start`, in a word or symbol that goes to `end`."""
    if character in "“”‘’„«»":
        lexer.bad(start, start + 1, f"{character} is a curly quote", "use straight quotes: \" or '")
        return lexer.line_end(start)
    hint = _STRAY_HINTS.get(character, "put text in quotes")
    lexer.bad(start, start + 1, f"unexpected character {character!r}", hint)
    return lexer.line_end(start) if character == "`" else end
