"""Follows Lark's tables from token to token, and calls the builder as each rule is complete."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from .builder import Builder, Parts
from .tables import State, load_tables
from .tokens import Token


class Repeats(list[Any]):
    """What a `*` or `+` in the grammar has matched so far."""

    __slots__ = ()


class Automaton:
    """A shift-reduce parser. `values` holds the tokens and nodes that are not yet part of a rule's node."""

    def __init__(self) -> None:
        self._table, self._rules, first, self._last = _loaded()
        self._states = [first]
        self.values: list[Any] = []

    def feed(self, token: Token) -> bool:
        """Take the next token, and tell whether it fits. After `$END`, the one value is the plan's body."""
        table = self._table
        states = self._states
        values = self.values
        terminal = token.type
        state = states[-1]
        while (action := table[state].get(terminal)) is not None:
            if action >= 0:
                states.append(action)
                values.append(token)
                return True
            symbol, size, make, repeats = self._rules[~action]
            if size == 1:  # The most common by far, and quicker without slices.
                parts = [values.pop()]
                states.pop()
            else:
                first = len(values) - size
                parts = values[first:]
                del values[first:], states[first + 1 :]
            if repeats:
                parts = _spliced(parts, repeats)
            values.append(make(parts))
            state = table[states[-1]][symbol]
            states.append(state)
            if state == self._last:
                return True
        return False

    def pop(self) -> None:
        """Forget the last of `values`."""
        self._states.pop()
        self.values.pop()


def _spliced(parts: Parts, repeats: tuple[int, ...]) -> Parts:
    """The parts, with the matches of each `Repeats` in its place."""
    for at in reversed(repeats):
        if at == 0:
            # A long repetition gains one match at a time, so it is extended and not copied.
            parts[0] += parts[1:]
            return parts[0]  # type: ignore[no-any-return]
        parts[at : at + 1] = parts[at]
    return parts


def _as_repeats(parts: Parts) -> Repeats:
    return parts if type(parts) is Repeats else Repeats(parts)


@cache
def _loaded() -> tuple[list[State], list[tuple[str, int, Callable[[Parts], Any], tuple[int, ...]]], int, int]:
    """The tables, with each rule's method in the place of its name."""
    states, rules, first, last = load_tables()
    builder = Builder()
    with_methods = [
        (symbol, size, getattr(builder, method) if method else _as_repeats, repeats)
        for symbol, size, method, repeats in rules
    ]
    return states, with_methods, first, last
