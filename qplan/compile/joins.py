"""Comprehensions that look for equal values in a list, as a join does. In a loop they go through an index."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..check.resolver import Resolved
from ..syntax import nodes as n
from ..values.indexes import SHORTEST, Key, candidates
from ..values.paths import GUARDED, LENIENT
from .operators import computed
from .writer import Code, Writer

#: The nodes of a value that may be worked out once more. Calls of built-in functions may, too.
_REPEATABLE = (n.Name, n.Const, n.Path, n.Group, n.Template, n.Arithmetic, n.Logic)


class Match(NamedTuple):
    """A test that a part of each item equals a value which is the same for all of them."""

    key: Key
    wanted: n.Expr


class Joins:
    def __init__(self, w: Writer, resolved: Resolved) -> None:
        self.w = w
        self.resolved = resolved
        #: For the clause of `[p.id for p in paid]`, the match that `x in` makes of it.
        self._searched: dict[n.Clause, Match] = {}

    def note_search(self, item: n.Expr, where: n.Expr) -> None:
        """`item in where` is about to be compiled. A comprehension there need only hold what could equal the item."""
        where = n.ungrouped(where)
        if type(where) is n.Comprehension and where.key is None and len(where.clauses) == 1:
            clause = where.clauses[0]
            if not clause.conditions and (match := self._match(clause, where.value, item)):
                self._searched[clause] = match

    def narrowed(self, clause: n.Clause, items: ast.expr, value: Callable[[n.Expr], ast.expr]) -> tuple[Code, ast.expr]:
        """Code to go before the clause's loop, and the items that the loop must then go through."""
        w = self.w
        matches = [self._searched[clause]] if clause in self._searched else list(self._leading_matches(clause))
        if not matches:
            return [], items
        # If a wanted value is an error, the whole list is gone through, which meets that error in its place. So it is
        # where a durable run has put in a meter of its own: its journal names places in a loop by their turns.
        snippet = """
            SOURCE = ITEMS
            if type(SOURCE) is list and len(SOURCE) >= SHORTEST and scope.meter is scope.run.meter:
                try:
                    WANTED = (*VALUES,)
                except failures:
                    pass
                else:
                    SOURCE = CANDIDATES
        """
        source = w.temporary()
        wanted = w.temporary()
        keys = w.constant([match.key for match in matches])
        holes = {
            "VALUES": [value(match.wanted) for match in matches],
            "CANDIDATES": computed(w, w.constant(candidates).id, w.expr("scope.run.meter"), source, keys, wanted),
        }
        return w.code(snippet, SOURCE=source, WANTED=wanted, ITEMS=items, SHORTEST=SHORTEST, **holes), source

    def _leading_matches(self, clause: n.Clause) -> Iterator[Match]:
        """The equalities that the filter starts with. An item that fails one of them never gets to the rest."""
        for test in (each for condition in clause.conditions for each in _conjuncts(condition)):
            if type(test) is not n.Compare or test.operator != "==":
                return
            match = self._match(clause, test.left, test.right) or self._match(clause, test.right, test.left)
            if match is None:
                return
            yield match

    def _match(self, clause: n.Clause, part: n.Expr, wanted: n.Expr) -> Match | None:
        # Only a list that is kept somewhere can be the same one the next time.
        if len(clause.names) != 1 or type(n.ungrouped(clause.source)) not in (n.Name, n.Path):
            return None
        item = clause.names[0]
        key = self._key(part, item)
        return Match(key, wanted) if key is not None and is_independent(wanted, item, self.resolved) else None

    def _key(self, part: n.Expr, item: n.Target) -> Key | None:
        part = n.ungrouped(part)
        if type(part) is n.FunctionCall and len(part.arguments) == 1 and part in self.resolved.functions:
            inner = self._key(part.arguments[0], item)
            return None if inner is None else inner._replace(functions=(*inner.functions, part.function))
        if type(part) is n.Path and _reads(part.root, item, self.resolved):
            path = tuple(key.value for key in part.keys if type(key) is n.Const and type(key.value) in (str, int))
            return Key(path, (), GUARDED if part.is_optional else LENIENT) if len(path) == len(part.keys) else None
        return Key() if _reads(part, item, self.resolved) else None


def is_independent(value: n.Expr, variable: n.Target, resolved: Resolved) -> bool:
    """Whether a value can be worked out ahead of its place, whatever the variable holds then."""
    return all(
        (type(each) in _REPEATABLE or each in resolved.functions) and not _reads(each, variable, resolved)
        for each in n.walk([value])
    )


def _reads(node: n.Node, variable: n.Target, resolved: Resolved) -> bool:
    return type(node) is n.Name and resolved.symbols[node] is resolved.symbols[variable]


def _conjuncts(test: n.Expr) -> Iterator[n.Expr]:
    test = n.ungrouped(test)
    if type(test) is n.Logic and test.operator == "and":
        for operand in test.operands:
            yield from _conjuncts(operand)
    else:
        yield test
