"""Loops and comprehensions that look for equal values in a list, as a join does. In a loop they go through an index."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..check.resolver import Resolved
from ..syntax import nodes as n
from ..syntax.written import takes_whole_items
from ..values.indexes import SHORTEST, Test, candidates
from .invariants import Invariants, Loop, free_symbols
from .keys import key_of, reads
from .operators import computed
from .writer import Code, Writer

#: The nodes of a value that may be worked out once more. Calls of built-in functions may, too.
_REPEATABLE = (n.Name, n.Const, n.Path, n.Group, n.Template, n.Arithmetic, n.Logic, n.Compare, n.Unary, n.ListOf)


class Match(NamedTuple):
    """One test of a filter, and the value that it compares each item with, which is the same for all of them."""

    test: Test
    wanted: n.Expr | None


class Joins:
    def __init__(self, w: Writer, resolved: Resolved, invariants: Invariants) -> None:
        self.w = w
        self.resolved = resolved
        self.invariants = invariants
        #: For the clause of `[p.id for p in paid]`, the match that `x in` makes of it.
        self._searched: dict[n.Clause, Match] = {}

    def note_search(self, item: n.Expr, where: n.Expr) -> None:
        """`item in where` is about to be compiled. A comprehension there need only hold what could equal the item."""
        where = n.ungrouped(where)
        if type(where) is n.Comprehension and where.key is None and len(where.clauses) == 1:
            clause = where.clauses[0]
            if not clause.conditions and (match := self._comparison(clause, "==", where.value, item)):
                self._searched[clause] = match

    def narrowed(
        self, loop: n.Clause | n.Each, items: ast.expr, value: Callable[[n.Expr], ast.expr]
    ) -> tuple[Code, ast.expr]:
        """Code to go before the loop, and the items that it must then go through."""
        w = self.w
        matches = self._matches(loop)
        # Only a list that is kept somewhere can be the same one the next time.
        source = n.ungrouped(loop.source)
        is_worked_out_once = type(source) in (n.Comprehension, n.FunctionCall) and self.invariants.is_invariant(source)
        if not matches or not (type(source) in (n.Name, n.Path) or is_worked_out_once):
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
        kept = w.temporary()
        wanted = w.temporary()
        tests = w.constant([match.test for match in matches])
        ends_with_last = w.literal(type(loop) is n.Each)  # Its variable outlives it.
        meter = w.expr("scope.run.meter")
        holes = {
            "VALUES": [value(match.wanted) if match.wanted else w.literal(None) for match in matches],
            "CANDIDATES": computed(w, w.constant(candidates).id, meter, kept, tests, wanted, ends_with_last),
        }
        return w.code(snippet, SOURCE=kept, WANTED=wanted, ITEMS=items, SHORTEST=SHORTEST, **holes), kept

    def _matches(self, loop: n.Clause | n.Each) -> list[Match]:
        """The tests that the filter starts with, up to its last equality. An item that fails one gets no further."""
        if not takes_whole_items(loop):
            return []
        if type(loop) is n.Clause:
            found = [self._searched[loop]] if loop in self._searched else [*self._leading(loop, loop.conditions)]
        else:
            assert type(loop) is n.Each
            found = [*self._leading(loop, _filter_of(loop))]
        while found and found[-1].test.operator != "==":
            found.pop()
        return found

    def _leading(self, loop: n.Clause | n.Each, conditions: Iterable[n.Expr]) -> Iterator[Match]:
        for test in (each for condition in conditions for each in _conjuncts(condition)):
            match = self._match(loop, test)
            if match is None:
                return
            yield match

    def _match(self, loop: n.Clause | n.Each, test: n.Expr) -> Match | None:
        if type(test) is n.Compare and test.operator not in ("in", "not in"):
            found = self._comparison(loop, test.operator, test.left, test.right)
            if found := found or self._comparison(loop, test.operator, test.right, test.left):
                return found
        if self._is_same_for_all(loop, test):
            return Match(Test(None, "not"), test)
        tested = test.operand if type(test) is n.Unary and test.operator == "not" else test
        key = key_of(tested, loop.names[0], self.resolved)
        return None if key is None else Match(Test(key, "not"), None)

    def _comparison(self, loop: n.Clause | n.Each, operator: str, part: n.Expr, wanted: n.Expr) -> Match | None:
        key = key_of(part, loop.names[0], self.resolved)
        return Match(Test(key, operator), wanted) if key is not None and self._is_same_for_all(loop, wanted) else None

    def _is_same_for_all(self, loop: n.Clause | n.Each, value: n.Expr) -> bool:
        if not is_independent(value, loop.names[0], self.resolved):
            return False
        if type(loop) is n.Clause:  # Nothing in a comprehension sets a variable.
            return True
        return not any(map(Loop(loop, self.resolved).changes, free_symbols(value, self.resolved) or ()))


def _filter_of(loop: n.Each) -> tuple[n.Expr, ...]:
    """The condition without which a turn of the loop does nothing, if it has one."""
    match loop.body:
        case (n.If(arms=(n.Arm(condition=n.Compare(operator="!=") as test, body=(n.Exit(word="continue"),)),)), *_):
            return (replace(test, operator="=="),)
        case (n.If(arms=(n.Arm(condition=condition),)),) if condition:
            return (condition,)
    return ()


def is_independent(value: n.Expr, variable: n.Target, resolved: Resolved) -> bool:
    """Whether a value can be worked out ahead of its place, whatever the variable holds then."""
    return all(
        (type(each) in _REPEATABLE or each in resolved.functions) and not reads(each, variable, resolved)
        for each in n.walk([value])
    )


def _conjuncts(test: n.Expr) -> Iterator[n.Expr]:
    test = n.ungrouped(test)
    if type(test) is n.Logic and test.operator == "and":
        for operand in test.operands:
            yield from _conjuncts(operand)
    else:
        yield test
