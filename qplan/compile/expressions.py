"""Each kind of expression as a Python expression."""

from __future__ import annotations

import ast
from functools import cached_property, reduce
from itertools import pairwise
from typing import assert_never

from ..check import slots
from ..check.definitions import FunctionUse
from ..check.facts import Checked
from ..syntax import nodes as n
from ..syntax.written import constant_key, is_over_entries, spelled, takes_whole_items
from ..values import shapes as s
from ..values.builtins import FUNCTIONS
from ..values.paths import GUARDED, LENIENT, NOT_NULL, PRESENT
from ..values.unpacking import is_named_like_index
from . import operators as ops
from .builtins import builtin_call
from .invariants import Invariants
from .joins import Joins
from .metering import tick
from .operators import Term, Typed
from .origins import Origins
from .paths import path
from .program import UNSET
from .writer import Code, Writer

#: A longer choice is written flat, since CPython's compiler recurses on a nested one.
_LONGEST_NESTED_CHOICE = 8


class ExpressionCompiler:
    def __init__(self, w: Writer, checked: Checked) -> None:
        self.w = w
        self.facts = checked.facts
        self.symbols = checked.resolved.symbols
        self.functions = checked.resolved.functions
        self.resolved = checked.resolved
        self._body = checked.tree.body
        self.invariants = Invariants(w, checked.resolved)
        self.joins = Joins(w, checked.resolved, self.invariants)
        self.function_uses = checked.resolved.calls
        self.origins = Origins(w, checked)

    @cached_property
    def following(self) -> dict[n.Statement, n.Statement]:
        """For each statement in a block, the next one."""
        blocks = [getattr(node, "body", ()) for node in n.walk(self._body, not_into=(n.Assign, n.Action))]
        return {statement: next_one for body in blocks for statement, next_one in pairwise(body)}

    def value(self, node: n.Expr, mode: int = LENIENT) -> ast.expr:
        """`mode` says what a path that leads to nothing gives, as in `values.paths.read`.

        Under `GUARDED`, an unset name is null too.
        """
        match node:  # The most frequent come first.
            case n.Name():
                return self._name(node, mode)
            case n.Const():
                return self.w.literal(node.value)
            case n.Path():
                return self._path(node, mode)
            case n.Compare():
                return self._compare(node)
            case n.Arithmetic():
                return ops.chain(self.w, *self.terms(node))
            case n.Logic():
                return self._fallback(node, mode) if node.operator == "??" else self._logic(node, mode)
            case n.FunctionCall():
                return self._function_call(node)
            case n.ListOf():
                return self.w.expr("[*ITEMS]", ITEMS=[self.value(item, _for_parts(mode)) for item in node.items])
            case n.ObjectOf():
                keys = [self._key(key) for key in node.keys]
                return self.w.node(ast.Dict, keys, [self.value(each, _for_parts(mode)) for each in node.values])
            case n.Template():
                return self.text(node.parts)
            case n.Group():
                return self.value(node.inner, mode)
            case n.Comprehension():
                return self.invariants.once(node, lambda: self._comprehension(node, mode))
            case n.Unary():
                return self._unary(node)
            case n.Choice():
                return self._choice(node, mode)
            case n.Slice():
                return self._slice(node, mode)
            case _:
                assert_never(node)

    def typed(self, node: n.Expr, mode: int = LENIENT) -> Typed:
        shape = self.facts.shapes[node]
        if mode == NOT_NULL and type(n.ungrouped(node)) is n.Path:
            shape = s.without(shape, s.NULL)
        return Typed(self.value(node, mode), shape)

    # Names and their parts

    def _name(self, node: n.Name, mode: int, first_key: str | int | None = None) -> ast.expr:
        w = self.w
        symbol = self.symbols[node]
        if symbol.is_local:
            return w.name(symbol.slot)
        read = self.facts.reads[node]
        if read.step is None or (read.slot is None and first_key != "error"):
            found = w.slot(symbol.slot if read.step is None else slots.result(read.step))
            if not read.may_be_unset:
                return found
            first_use: ast.expr = found
        else:  # Only the run can tell the variable, the step's result and its error apart.
            variable = w.slot(read.slot) if read.slot else UNSET
            result = w.slot(slots.result(read.step))
            error = w.slot(slots.error(read.step))
            found = w.temporary()
            first_use = w.expr("(T := resolve(V, R, E, K))", T=found, V=variable, R=result, E=error, K=first_key)
        otherwise = None
        if mode != GUARDED:
            otherwise = w.expr("unset(NAME, IS_STEP)", NAME=node.name, IS_STEP=read.slot is None)
        return w.expr("X if FIRST is not ... else OTHERWISE", X=found, FIRST=first_use, OTHERWISE=otherwise)

    def _path(self, node: n.Path, mode: int) -> ast.expr:
        root = node.root
        root_mode = GUARDED if mode == GUARDED else LENIENT
        if node.is_optional and mode != NOT_NULL:
            mode = GUARDED
        if type(root) is n.Name:
            start = self._name(root, root_mode, constant_key(node.keys[0]))
        else:
            start = self.value(root, root_mode)
        keys = [self.typed(key) for key in node.keys]
        if node in self.facts.cells and not (mode == NOT_NULL and self.facts.shapes[node].kinds & s.NULL):
            return reduce(lambda holder, key: self.w.expr("H[K]", H=holder, K=key.code), keys, start)
        return path(self.w, Typed(start, self.facts.shapes[root]), keys, mode, spelled(root))

    def _slice(self, node: n.Slice, mode: int) -> ast.expr:
        value = self.value(node.value, mode)
        lower = self.value(node.lower, PRESENT) if node.lower else None
        upper = self.value(node.upper, PRESENT) if node.upper else None
        return self.w.expr("slice_of(X, LOWER, UPPER)", X=value, LOWER=lower, UPPER=upper)

    # Values that are built

    def text(self, parts: tuple[n.Expr, ...]) -> ast.expr:
        """The parts of a template, put together."""
        filled = [part for part in parts if not is_empty_text(part)] or [parts[0]]
        return ops.joined(self.w, [ops.inserted(self.w, self.typed(part, NOT_NULL), spelled(part)) for part in filled])

    def _key(self, node: n.Expr) -> ast.expr:
        return ops.as_text(self.w, self.typed(node, NOT_NULL), "to_key(X)")

    def items(self, loop: n.Each | n.Clause) -> ast.expr:
        """What a loop goes over. `range(…)` and `entries(…)` are not built."""
        w = self.w
        source = loop.source
        names = tuple(target.name for target in loop.names)
        if type(source) is n.FunctionCall:
            is_over_range = source.function == "range" and takes_whole_items(loop)
            if is_over_range or is_over_entries(loop):
                arguments = [self.value(argument, NOT_NULL) for argument in source.arguments]
                return w.expr("lazy_range(*X)" if is_over_range else "entries_of(*X)", X=arguments)
        items = self.typed(source, NOT_NULL)
        if loop.unpacks:
            return w.expr("unpacked(X, NAMES)", X=items.code, NAMES=names)
        if len(names) > 1 and not is_named_like_index(names[1]):
            return w.expr("pairs_of(unless_pairs(scope, X, NAMES))", X=items.code, NAMES=names)
        if len(names) > 1:
            return w.expr("pairs_of(X)", X=items.code)
        return items.code if items.shape.only(s.LIST | s.TEXT) else w.expr("items_of(X)", X=items.code)

    def loop(self, loop: n.Each | n.Clause, targets: list[ast.Name], items: ast.expr, body: Code) -> Code:
        w = self.w
        stores = [w.node(ast.Name, each.id, ast.Store()) for each in targets]
        target = stores[0] if takes_whole_items(loop) else w.node(ast.Tuple, stores, ast.Store())
        return [w.node(ast.For, target, items, body, [])]

    def _comprehension(self, node: n.Comprehension, mode: int) -> ast.expr:
        """A function of plain loops: Python's own comprehension could neither be metered nor hold temporaries."""
        w = self.w
        was_hot = w.hot
        body = w.inside(lambda: w.with_hoisted(self._clauses(node, node.clauses, mode)))
        w.hot = was_hot
        snippet = """
            async def build(built):
                nonlocal fuel
                BODY
                return built if len(built) <= small else sized(built)
        """
        (function,) = w.code(snippet, BODY=body)
        assert isinstance(function, ast.AsyncFunctionDef)
        function.name = f"build{node.start}"
        w.function.hoisted.append(function)
        return w.expr("await F({})" if node.key else "await F([])", F=w.name(function.name))

    def _clauses(self, node: n.Comprehension, clauses: tuple[n.Clause, ...], mode: int) -> Code:
        """The loops of these clauses, each inside the one before, around the code that adds one item."""
        w = self.w
        if not clauses:
            if node.key is None:
                return w.code("built.append(V)", V=self.value(node.value, _for_parts(mode)))
            return w.code("key = K; built[key] = V", K=self._key(node.key), V=self.value(node.value, _for_parts(mode)))
        clause = clauses[0]
        items = self.items(clause)
        narrowing, items = self.joins.narrowed(clause, items, self.value) if w.hot else ([], items)
        w.hot = True
        if clause is node.clauses[0]:
            self.invariants.open(node)
        targets = [w.name(self.symbols[name].slot) for name in clause.names]
        tests = [self.value(condition) for condition in clause.conditions]
        body = self._clauses(node, clauses[1:], mode)
        if tests:
            body = w.code("if TEST: BODY", TEST=w.all_of(tests), BODY=body)
        code = narrowing + self.loop(clause, targets, items, tick(w) + body)
        return self.invariants.close(code) if clause is node.clauses[0] else code

    # Functions and operators

    def _function_call(self, node: n.FunctionCall) -> ast.expr:
        if use := self.function_uses.get(node):
            return self.own_function(node, use, LENIENT)
        builtin = self.functions[node]
        first = n.ungrouped(node.arguments[0])
        if builtin.name == "floor" and type(first) is n.Arithmetic and first.operators[-1] == "/":
            return ops.floor_of_quotient(self.w, *self.terms(first))
        mode = LENIENT if builtin.takes & s.NULL else NOT_NULL

        def call() -> ast.expr:
            return builtin_call(self.w, builtin, [self.typed(argument, mode) for argument in node.arguments])

        return call() if builtin.is_quick else self.invariants.once(node, call)

    def own_function(self, call: n.Node, use: FunctionUse, mode: int) -> ast.expr:
        w = self.w
        function = w.defined[use.function.name]
        holes = {"F": w.constant(function), "X": [self.value(argument, mode) for argument in use.arguments]}
        if function.keeps_locals:
            return w.expr("await (scope.run.functions.get(F) or bind_function(scope, F))(scope, *X)", **holes)
        return w.expr(
            "await call_function(scope, F, AT, PLACE, *X)", AT=call.start, PLACE=w.constant(w.location), **holes
        )

    def _unary(self, node: n.Unary) -> ast.expr:
        w = self.w
        match node.operator:
            case "not":
                return w.expr("not X", X=self.value(node.operand))
            case "-":
                zero = Typed(w.literal(0), s.scalar_shape(0))
                return ops.chain(w, zero, [Term("-", self.typed(node.operand, NOT_NULL))])
            case "exists":
                return w.expr("exists(X)", X=self.value(node.operand, GUARDED))
            case "not_exists":
                return w.expr("not exists(X)", X=self.value(node.operand, GUARDED))
            case _:
                assert_never(node.operator)

    def _compare(self, node: n.Compare) -> ast.expr:
        w = self.w
        match node.operator:
            case "<" | ">" | "<=" | ">=":
                return ops.order(w, node.operator, self.typed(node.left, NOT_NULL), self.typed(node.right, NOT_NULL))
            case "==" | "!=":
                test = ops.equality(w, self.typed(node.left), self.typed(node.right))
            case "in" | "not in" if node in self.facts.exact_tests:
                test = ops.computed(w, "is_allowed", self.typed(node.left).code, self.typed(node.right, NOT_NULL).code)
            case "in" | "not in":
                test = self._membership(node.left, node.right)
            case _:
                assert_never(node.operator)
        return test if node.operator in ("==", "in") else w.expr("not X", X=test)

    def _membership(self, item: n.Expr, where: n.Expr) -> ast.expr:
        w = self.w
        inner = n.ungrouped(where)
        if not self.invariants.is_invariant(where):
            self.joins.note_search(item, where)
            if w.hot and type(inner) is n.FunctionCall and self.functions.get(inner) is FUNCTIONS["keys"]:
                return self._among_keys(self.typed(item), self.typed(inner.arguments[0], NOT_NULL))
        elif type(inner) in (n.Arithmetic, n.Slice):
            left = self.typed(item)
            kept = self.invariants.once(where, lambda: self.value(where, NOT_NULL))
            return ops.membership(w, left, Typed(kept, self.facts.shapes[where]))
        return ops.membership(w, self.typed(item), self.typed(where, NOT_NULL))

    def _among_keys(self, item: Typed, fields: Typed) -> ast.expr:
        """`item in keys(fields)`. For text that needs no list."""
        w = self.w
        tests, (item, fields) = ops.held(w, item, fields)
        tests += ops.is_a(w, fields, s.OBJECT) + ops.is_a(w, item, s.TEXT)
        keys = Typed(builtin_call(w, FUNCTIONS["keys"], [fields]), s.list_shape(s.A_TEXT))
        return w.either(tests, w.expr("A in B", A=item.code, B=fields.code), ops.membership(w, item, keys))

    def terms(self, node: n.Arithmetic) -> tuple[Typed, list[Term]]:
        """The first operand, and each operator with its right side. Once a `+` joins, so do those that follow it."""
        first, *others = node.operands
        may_join = "+" in node.operators
        joins = may_join and self.origins.is_own(first)
        left = self.typed(first, NOT_NULL)
        terms = []
        for operator, operand in zip(node.operators, others):
            joins = may_join and operator == "+" and self.origins.any_of([joins, self.origins.is_own(operand)])
            terms.append(Term(operator, self.typed(operand, NOT_NULL), joins))
        return left, terms

    def _alternative(self, node: n.Expr, mode: int) -> ast.expr:
        return self.origins.noting(node, self.value(node, mode))

    def _logic(self, node: n.Logic, mode: int) -> ast.expr:
        *leading, last = node.operands
        values = [*(self._alternative(each, min(mode, LENIENT)) for each in leading), self._alternative(last, mode)]
        return self.w.node(ast.BoolOp, ast.And() if node.operator == "and" else ast.Or(), values)

    def _fallback(self, node: n.Logic, mode: int) -> ast.expr:
        w = self.w
        *leading, last = node.operands
        found = w.temporary()
        are_null = [w.expr("(T := V) is None", T=found, V=self._alternative(each, GUARDED)) for each in leading]
        return w.either(are_null, self._alternative(last, mode), found)

    def _choice(self, node: n.Choice, mode: int) -> ast.expr:
        w = self.w
        tests = [self.value(condition) for condition in node.conditions]
        *values, result = [self._alternative(value, mode) for value in node.values]
        if len(tests) > _LONGEST_NESTED_CHOICE:
            # A list of one value is true whatever the value, so `or` stops at the first test that holds.
            arms = [w.expr("TEST and [V]", TEST=test, V=value) for test, value in zip(tests, values)]
            return w.expr("ARMS[0]", ARMS=w.node(ast.BoolOp, ast.Or(), [*arms, w.expr("[V]", V=result)]))
        for test, value in zip(reversed(tests), reversed(values)):
            result = w.either([test], value, result)
        return result


def is_empty_text(node: n.Expr) -> bool:
    return type(node) is n.Const and node.value == ""


def _for_parts(mode: int) -> int:
    """How the parts of a list or object are read: a misspelling must not travel into an action in one."""
    return PRESENT if mode == PRESENT else LENIENT
