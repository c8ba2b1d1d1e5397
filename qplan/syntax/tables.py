"""Lark's parser for the grammar. Its tables are slow to build, so they are kept in the user's cache folder.

This reaches into Lark, because its public way (`cache=` and `parse_interactive`) costs too much. With Lark 1.3, that
takes 16 ms to load where this takes 3, in every command, and then a quarter longer to parse. `pyproject.toml` keeps
to one major version of Lark, and the cache is made again whenever its version changes.
"""

from __future__ import annotations

import io
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import lark
from lark.grammar import NonTerminal
from lark.parsers.lalr_analysis import Reduce, Shift
from lark.parsers.lalr_parser_state import ParserState

from ..files import replace_file
from ..folders import cache_folder
from . import builder


def new_parser() -> Any:
    """Lark's parser at its start, to be fed tokens. It calls the builder as it reduces."""
    no_lexer: Any = None
    return ParserState(_tables(), no_lexer)


@cache
def _tables() -> Any:
    # A checkout holds the grammar beside the package, and a wheel inside it.
    (folder,) = import_module("qplan.grammar").__path__
    rules = _read(os.path.join(folder, "qplan.lark"))
    made_from = lark.__version__.encode() + rules + _read(builder.__file__) + _read(__file__)
    path = _cache_file()
    if path:
        with suppress(Exception), open(path, "rb") as file:  # a damaged pickle may raise anything
            if file.read(len(made_from)) == made_from:
                return _Reader(file).load()
    tables = _build(rules.decode())
    if path:
        _store(path, made_from, tables)
    return tables


def _store(path: str, made_from: bytes, tables: Any) -> None:
    pickled = io.BytesIO()
    _Writer(pickled).dump(tables)
    with suppress(OSError):  # A cache that cannot be written is no error.
        replace_file(path, made_from + pickled.getvalue())


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _build(rules: str) -> Any:
    options = {"parser": "lalr", "lexer": _NoLexer, "keep_all_tokens": True, "maybe_placeholders": False}
    parser = lark.Lark(rules, transformer=builder.Builder(), **options)
    tables: Any = parser.parse_interactive("").parser_state.parse_conf
    slim_rules = {rule: _Rule(rule) for rule in tables.callbacks}
    tables.callbacks = {slim_rules[rule]: callback for rule, callback in tables.callbacks.items()}
    # Few of the entries differ, and a pickle holds an object once however often it is used.
    entries = {entry for state in tables.states.values() for entry in state.values()}
    shared = {(action, to): (action, slim_rules.get(to, to)) for action, to in entries}
    for number, state in tables.states.items():
        tables.states[number] = {str(symbol): shared[entry] for symbol, entry in state.items()}
    return tables


class _Rule:
    """What Lark's parser reads of a rule. Lark's own is hashed and compared in Python, on every reduction."""

    __slots__ = ("expansion", "origin")

    def __init__(self, rule: Any) -> None:
        self.expansion = rule.expansion
        self.origin = NonTerminal(str(rule.origin.name))


class _NoLexer(lark.lexer.Lexer):
    """Keeps Lark from building a lexer of its own."""

    def __init__(self, _: Any) -> None:
        pass

    def lex(self, *_: Any) -> Any:
        return iter(())


class _Writer(pickle.Pickler):
    """Lark tells its two actions apart by identity, so they are stored by name."""

    def persistent_id(self, value: Any) -> str | None:
        return value.name if value is Shift or value is Reduce else None


class _Reader(pickle.Unpickler):
    def persistent_load(self, name: Any) -> Any:
        return Shift if name == Shift.name else Reduce


def _cache_file() -> str | None:
    try:
        return os.path.join(cache_folder(), f"tables-{sys.implementation.cache_tag}.pickle")
    except OSError:
        return None
