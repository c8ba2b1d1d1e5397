"""The LALR tables that Lark makes of the grammar, as plain data that is kept in the user's cache folder.

Importing Lark takes a quarter of a command's time, and making the tables several times as long as the command. So Lark
is imported only when the cache has no tables for this grammar. Lark has no public way to give its tables, which is why
`pyproject.toml` keeps to one major version of it.
"""

from __future__ import annotations

import marshal
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeAlias

from ..files import replace_file
from ..folders import cache_folder

#: The symbol that a rule makes, the number of its parts, and the name of the builder's method for it. Lark makes a rule
#: with no method for each `*` and `+`. Last come the positions of the parts that are made by such rules.
Rule: TypeAlias = tuple[str, int, str | None, tuple[int, ...]]
#: What each symbol leads to: the number of the state to shift to, or `~n` to reduce by rule `n`.
State: TypeAlias = dict[str, int]
#: The states, the rules, and the numbers of the first and the last state.
Tables: TypeAlias = tuple[list[State], list[Rule], int, int]


def load_tables() -> Tables:
    # A checkout holds the grammar beside the package, and a wheel inside it.
    (folder,) = import_module("qplan.grammar").__path__
    grammar = _read(os.path.join(folder, "qplan.lark"))
    made_from = grammar + _read(__file__)
    path = _cache_file()
    if path:
        with suppress(OSError, EOFError, ValueError, TypeError), open(path, "rb") as file:
            if file.read(len(made_from)) == made_from:
                states, rules, first, last = marshal.loads(file.read())
                return states, rules, first, last
    tables = _build(grammar.decode())
    if path:
        with suppress(OSError):  # A cache that cannot be written is no error.
            replace_file(path, made_from + marshal.dumps(tables))
    return tables


def lark_parser(grammar: str, transformer: object = None) -> Any:
    """Lark's own parser at its start, to be fed tokens."""
    import lark

    class NoLexer(lark.lexer.Lexer):
        """Keeps Lark from building a lexer of its own."""

        def __init__(self, _: Any) -> None:
            pass

        def lex(self, *_: Any) -> Any:
            return iter(())

    options = {"parser": "lalr", "lexer": NoLexer, "keep_all_tokens": True, "maybe_placeholders": False}
    return lark.Lark(grammar, transformer=transformer, **options).parse_interactive("").parser_state


def _build(grammar: str) -> Tables:
    from lark.parsers.lalr_analysis import Shift

    made = lark_parser(grammar).parse_conf
    numbers = {rule: number for number, rule in enumerate(made.callbacks)}
    states = [
        {_name(symbol): to if action is Shift else ~numbers[to] for symbol, (action, to) in made.states[number].items()}
        for number in range(len(made.states))
    ]
    return states, [_rule(rule) for rule in numbers], made.start_state, made.end_state


def _rule(rule: Any) -> Rule:
    symbol = _name(rule.origin.name)
    method = None if symbol.startswith("_") else _name(rule.alias or symbol)
    repeats = [at for at, part in enumerate(rule.expansion) if not part.is_term and part.name.startswith("_")]
    return symbol, len(rule.expansion), method, tuple(repeats)


def _name(name: str) -> str:
    """Lark's names are of a subclass of `str`. Interned, each is stored once and compared by identity."""
    return sys.intern(str(name))


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _cache_file() -> str | None:
    try:
        return os.path.join(cache_folder(), f"tables-{sys.implementation.cache_tag}.marshal")
    except OSError:
        return None
