"""Whether a value is text that the plan itself made. `+` joins such text even if it looks like a number.

For most expressions the plan's text tells. Where only the run can, as for `order.total ?? "0"`, the code keeps a flag
beside the value: a local for a choice, and a slot for a variable.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ..check import slots
from ..check.facts import Checked
from ..syntax import nodes as n
from ..values import shapes as s
from .writer import Code, Writer

#: The answer, or code that gives it once the value has been worked out.
IsOwn = bool | ast.expr

# What a value may be, as flags.
_OWN = 1
_OTHER = 2
_EITHER = _OWN | _OTHER


class Origins:
    def __init__(self, w: Writer, checked: Checked) -> None:
        self.w = w
        self.checked = checked
        self.symbols = checked.resolved.symbols
        #: One test for each variable, so that a long sum need not repeat it.
        self._flags: dict[str, ast.expr] = {}
        #: The local that says what a choice chose, and for each of its alternatives that local with its answer.
        self._choices: dict[n.Expr, ast.Name] = {}
        self._alternatives: dict[n.Expr, tuple[ast.Name, IsOwn]] = {}

    def is_own(self, node: n.Expr) -> IsOwn:
        """Ask this before the node is compiled, since a choice must then note what it chooses."""
        node = n.ungrouped(node)
        origin = self._origin(node, self._variables)
        if origin != _EITHER:
            return origin == _OWN
        if type(node) is n.Name:
            slot = self.w.slot(slots.own_text(self.symbols[node].slot))
            return self._flags.setdefault(slot.id, self.w.expr("X is True", X=slot))
        if type(node) is n.Arithmetic:
            return self.any_of([self.is_own(operand) for operand in _sources(node)])
        if node not in self._choices:
            flag = self.w.name(f"own{len(self._choices)}")
            self._choices[node] = flag
            for alternative in _sources(node):
                self._alternatives[alternative] = (flag, self.is_own(alternative))
        return self._choices[node]

    def any_of(self, answers: list[IsOwn]) -> IsOwn:
        if True in answers:
            return True
        open_answers = [answer for answer in answers if isinstance(answer, ast.expr)]
        tests = list(dict.fromkeys(each for answer in open_answers for each in _disjuncts(answer)))
        if len(tests) > 1:
            return self.w.node(ast.BoolOp, ast.Or(), tests)
        return tests[0] if tests else False

    def noting(self, alternative: n.Expr, value: ast.expr) -> ast.expr:
        """The code of one alternative of a choice. The last one to be worked out is the one that is chosen."""
        if alternative not in self._alternatives:
            return value
        flag, is_own = self._alternatives[alternative]
        return self.w.expr("(V, (FLAG := IS_OWN))[0]", V=value, FLAG=flag, IS_OWN=is_own)

    def chosen(self, alternative: n.Expr) -> Code:
        """What to do where an alternative is taken without its code being run."""
        if alternative not in self._alternatives:
            return []
        flag, is_own = self._alternatives[alternative]
        return self.w.code("FLAG = IS_OWN", FLAG=flag, IS_OWN=is_own)

    def after_setting(self, target: n.Target, value: n.Expr | None = None) -> Code:
        """What must follow the setting of a variable. Ask this before the value is compiled."""
        slot = self.symbols[target].slot
        if self._variables.get(slot) != _EITHER:
            return []
        return self.w.store(slots.own_text(slot), self.is_own(value) if value else False)

    def _origin(self, node: n.Expr, variables: dict[str, int]) -> int:
        node = n.ungrouped(node)
        match node:
            case n.Name():
                return variables.get(self.symbols[node].slot, _OTHER)
            case n.Const():
                return _OWN if type(node.value) is str else _OTHER
            case n.Template():
                return _OWN
            case n.FunctionCall():
                builtin = self.checked.resolved.functions.get(node)
                return _OWN if builtin and builtin.makes_text else _OTHER
            case n.Arithmetic():
                origins = [self._origin(each, variables) for each in _sources(node)]
                own = _OWN if any(origin & _OWN for origin in origins) else 0
                return own | (_OTHER if all(origin & _OTHER for origin in origins) else 0)
            case n.Logic() | n.Choice():
                origin = 0
                for each in _sources(node):
                    origin |= self._origin(each, variables)
                return origin
            case _:
                return _OTHER

    @cached_property
    def _variables(self) -> dict[str, int]:
        """What each variable that can reach a `+` as text may be, on any path."""
        shapes = self.checked.facts.shapes
        sums = [node for node in shapes if type(node) is n.Arithmetic and "+" in node.operators]
        operands = [each for node in sums for each in node.operands]
        wanted = [slot for each in operands if not shapes[each].only(~s.TEXT) for slot in self._slots_behind(each)]
        if not wanted:
            return {}
        values, set_otherwise = self._settings()
        variables: dict[str, int] = {}
        readers: dict[str, list[tuple[str, n.Expr]]] = defaultdict(list)
        while wanted:
            slot = wanted.pop()
            if slot not in variables:
                variables[slot] = _OTHER if slot in set_otherwise or slot not in values else 0
                for value in values.get(slot, ()):
                    for source in self._slots_behind(value):
                        readers[source].append((slot, value))
                        wanted.append(source)
        pending = [(slot, value) for slot in variables for value in values.get(slot, ())]
        while pending:
            slot, value = pending.pop()
            origin = variables[slot] | self._origin(value, variables)
            if origin != variables[slot]:
                variables[slot] = origin
                pending += readers[slot]
        return variables

    def _settings(self) -> tuple[dict[str, list[n.Expr]], set[str]]:
        """The expressions that each variable is set to, and the variables that are also set in some other way."""
        values: dict[str, list[n.Expr]] = defaultdict(list)
        assigned = set()
        hold_no_statement = (n.Assign, n.Action, n.Print, n.Return, n.Argument, n.Logic, n.Compare)
        for node in n.walk(self.checked.tree.body, not_into=hold_no_statement):
            if type(node) is n.Assign:
                assigned.add(node.target)
                if not node.keys:
                    values[self.symbols[node.target].slot].append(node.value)
        others = [symbol for node, symbol in self.symbols.items() if type(node) is n.Target and node not in assigned]
        return values, {symbol.slot for symbol in (*others, *self.checked.resolved.params)}

    def _slots_behind(self, node: n.Expr) -> Iterator[str]:
        node = n.ungrouped(node)
        if type(node) is n.Name:
            yield self.symbols[node].slot
        for source in _sources(node):
            yield from self._slots_behind(source)


def _sources(node: n.Expr) -> tuple[n.Expr, ...]:
    """The parts of an expression that hand their origin on to its value."""
    if type(node) is n.Logic:
        return node.operands
    if type(node) is n.Choice:
        return node.values
    if type(node) is not n.Arithmetic:
        return ()
    others = [index for index, operator in enumerate(node.operators) if operator != "+"]
    return node.operands[others[-1] + 2 :] if others else node.operands


def _disjuncts(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) else [test]
