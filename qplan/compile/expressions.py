"""Each kind of expression as a Python expression."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ..check import slots
from ..check.expressions import constant_key, is_entries, spelled
from ..check.facts import Facts
from ..syntax import nodes as n
from ..values import shapes as s
from ..values.operators import LEFT_FIELD, RIGHT_FIELD, RIGHT_LITERAL
from ..values.paths import LENIENT, NOT_NULL, PRESENT
from . import operators as ops
from .metering import tick
from .operators import Term, Typed
from .paths import path
from .writer import Code, Writer

#: A fourth way to read, under `??` and `EXISTS`: an unset name is null too.
GUARDED = -1

_LONGEST_NESTED_CHOICE = 8
#: The functions that take long on a large first argument, each with a test that it is small.
_MAY_TAKE_LONG = {
    **dict.fromkeys(
        ("sum", "avg", "min", "max", "sorted", "unique", "join", "zip"), "type(X) is list and len(X) < 100"
    ),
    **dict.fromkeys(("lower", "upper", "split"), "type(X) is str and len(X) < 10000"),
    "entries": "type(X) is dict and len(X) < 100",
}
#: Where the first argument is proved to be of these kinds, Python's own function gives the same.
_NATIVE = {
    "len": (s.LIST | s.TEXT | s.OBJECT, "len(X)"),
    "str": (s.INT | s.TEXT, "f'{X}'"),
    "abs": (s.NUMBER, "abs(X)"),
    "floor": (s.NUMBER, "floor(X)"),
    "ceil": (s.NUMBER, "ceil(X)"),
}


class Expressions:
    def __init__(self, w: Writer, facts: Facts) -> None:
        self.w, self.facts = w, facts
        self._locals: set[str] = set()

    def value(self, node: n.Expr, mode: int = LENIENT) -> ast.expr:
        """`mode` says what a path that leads to nothing gives, as in `values.paths.read`."""
        return _RULES[type(node)](self, node, mode)

    def typed(self, node: n.Expr, mode: int = LENIENT) -> Typed:
        shape = self.facts.shapes[id(node)]
        not_null = mode == NOT_NULL and type(n.ungrouped(node)) is n.Path
        return Typed(self.value(node, mode), s.without(shape, s.NULL) if not_null else shape)

    def const(self, node: n.Const, _: int) -> ast.expr:
        return self.w.node(ast.Constant, node.value)  # type: ignore[no-any-return]

    def group(self, node: n.Group, mode: int) -> ast.expr:
        return self.value(node.inner, mode)

    def name(self, node: n.Name, mode: int, key: Any = None) -> ast.expr:
        w = self.w
        slot, step, may_be_unset = self.facts.reads[id(node)]
        if slot in self._locals:
            return w.name(slot)
        if step is None or (slot is None and key != "error"):
            found = first = w.slot(slot or slots.result(step or ""))
        else:
            variable = w.slot(slot) if slot else ...
            result, error = w.slot(slots.result(step)), w.slot(slots.error(step))
            found, may_be_unset = w.temporary(), True
            first = w.expr("(T := resolve(V, R, E, K))", T=found, V=variable, R=result, E=error, K=key)  # type: ignore[assignment]
        if not may_be_unset:
            return found
        otherwise = None if mode == GUARDED else w.expr("unset(NAME, IS_STEP)", NAME=node.name, IS_STEP=slot is None)
        return w.expr("X if FIRST is not ... else OTHERWISE", X=found, FIRST=first, OTHERWISE=otherwise)

    def path(self, node: n.Path, mode: int) -> ast.expr:
        root, guard = node.root, min(mode, LENIENT)
        start = self.name(root, guard, constant_key(node.keys[0])) if type(root) is n.Name else self.value(root, guard)
        keys = [self.typed(key) for key in node.keys]
        return path(self.w, Typed(start, self.facts.shapes[id(root)]), keys, max(mode, LENIENT), spelled(root))

    def slice_of(self, node: n.Slice, mode: int) -> ast.expr:
        value = self.value(node.value, mode)
        start, stop = (bound and self.value(bound, PRESENT) for bound in (node.start, node.stop))
        return self.w.expr("cut(X, START, STOP)", X=value, START=start, STOP=stop)

    def template(self, node: n.Template, _: int) -> ast.expr:
        parts = [part for part in node.parts if part[1:] != ("",)] or node.parts[:1]
        pieces = [
            ops.as_text(self.w, self.typed(part, NOT_NULL), "insert(X, NAME)", NAME=spelled(part)) for part in parts
        ]
        return ops.joined(self.w, pieces)

    def list_of(self, node: n.ListOf, mode: int) -> ast.expr:
        return self.w.expr("[*ITEMS]", ITEMS=[self.value(item, _within(mode)) for item in node.items])

    def object_of(self, node: n.ObjectOf, mode: int) -> ast.expr:
        keys, values = [self.key(key) for key in node.keys], [self.value(each, _within(mode)) for each in node.values]
        return self.w.node(ast.Dict, keys, values)  # type: ignore[no-any-return]

    def key(self, node: n.Expr) -> ast.expr:
        return ops.as_text(self.w, self.typed(node, NOT_NULL), "to_key(X)")

    def items(self, names: tuple[n.Name, ...], source: n.Expr) -> ast.expr:
        """What a loop goes over. `range(…)` and `entries(…)` are not built."""
        w = self.w
        if type(source) is n.Call and (is_entries(source, names) or (source.function, len(names)) == ("range", 1)):
            arguments = [self.value(argument, NOT_NULL) for argument in source.arguments]
            return w.expr("span(*X)" if len(names) == 1 else "entries_of(*X)", X=arguments)
        items = self.typed(source, NOT_NULL)
        if len(names) == 1 and items.shape.only(s.LIST | s.TEXT):
            return items.code
        return w.expr("items_of(X)" if len(names) == 1 else "pairs_of(X)", X=items.code)

    def loop(self, targets: list[ast.Name], items: ast.expr, body: Code) -> Code:
        if len(targets) == 1:
            return self.w.code("for A in ITEMS: BODY", A=targets[0], ITEMS=items, BODY=body)
        return self.w.code("for A, B in ITEMS: BODY", A=targets[0], B=targets[1], ITEMS=items, BODY=body)

    def comprehension(self, node: n.Comprehension, mode: int) -> ast.expr:
        """A function of plain loops: Python's own comprehension could neither be metered nor hold temporaries."""
        w, hot = self.w, self.w.hot

        def loops(clauses: tuple[n.Clause, ...]) -> Code:
            if not clauses:
                if node.key is None:
                    return w.code("built.append(V)", V=self.value(node.value, _within(mode)))
                return w.code("key = K; built[key] = V", K=self.key(node.key), V=self.value(node.value, _within(mode)))
            _, names, source, conditions = clauses[0]
            items, w.hot = self.items(names, source), True
            targets = [w.name(slots.local(*name)) for name in names]
            self._locals.update(target.id for target in targets)
            tests = [self.value(condition) for condition in conditions]
            body = loops(clauses[1:])
            body = w.code("if TEST: BODY", TEST=w.all_of(tests), BODY=body) if tests else body
            return self.loop(targets, items, tick(w) + body)

        body = w.inside(lambda: w.with_hoisted(loops(node.clauses)))
        snippet = (
            "async def build(built):\n nonlocal fuel\n BODY\n return built if len(built) <= small else sized(built)"
        )
        function: Any = w.code(snippet, BODY=body)[0]
        function.name, w.hot = f"build{node.at}", hot
        w.function.hoisted.append(function)
        return w.expr("await F({})" if node.key else "await F([])", F=w.name(function.name))

    def call(self, node: n.Call, _: int) -> ast.expr:
        w, name = self.w, node.function
        first, *rest = [self.typed(argument, LENIENT if name == "str" else NOT_NULL) for argument in node.arguments]
        if name == "floor" and (whole := self.whole_division(n.ungrouped(node.arguments[0]), first.code)):
            return whole
        if name in _NATIVE and first.shape.only(_NATIVE[name][0]):
            return w.expr(_NATIVE[name][1], X=first.code)
        function = w.name(f"{name}()")
        may_be_long = name == "str" and first.may_be(s.LIST | s.OBJECT)
        if name in _MAY_TAKE_LONG and not (rest and name in ("min", "max")):
            return self.long_call(name, [each.code for each in (first, *rest)])
        if may_be_long and not w.hot:
            return ops.computed(w, "str()", first.code)
        if not (w.hot and name in _NATIVE):
            return w.expr("F(*X)", F=function, X=[each.code for each in (first, *rest)])
        kinds, native = _NATIVE[name]
        tests, (x,) = w.held([first.code])
        types = frozenset(kind for kind, bit in s.KIND_OF.items() if bit & kinds)
        tests.append(w.expr("type(X) in TYPES", X=x, TYPES=w.constant(types)))
        slow = ops.computed(w, "str()", x) if may_be_long else w.expr("F(X)", F=function, X=x)
        return w.either(tests, w.expr(native, X=x), slow)

    def long_call(self, name: str, arguments: list[ast.expr]) -> ast.expr:
        w = self.w
        if not w.hot:
            return ops.computed(w, f"{name}()", *arguments)
        tests, arguments = w.held(arguments)
        tests.append(w.expr(_MAY_TAKE_LONG[name], X=arguments[0]))
        direct = w.expr("F(*X)", F=w.name(f"{name}()"), X=arguments)
        return w.either(tests, direct, ops.computed(w, f"{name}()", *arguments))

    def whole_division(self, node: n.Expr, code: ast.expr) -> ast.expr | None:
        """`floor(a / b)` as Python's `//`, which gives the same for integers that a double holds exactly."""
        if type(node) is not n.Arithmetic or node.operators[-1] != "/" or "/" in node.operators[:-1]:
            return None
        if not all(self.facts.shapes[id(operand)].only(s.INT) for operand in node.operands):
            return None
        if isinstance(code, ast.BinOp):
            return self.w.expr("A // B", A=code.left, B=code.right)
        if len(node.operands) > 2 or not all(type(operand) in (n.Name, n.Const) for operand in node.operands):
            return None
        a, b = map(self.value, node.operands)
        return self.w.expr("A // B if A.bit_length() <= 53 else floor(X)", A=a, B=b, X=code)

    def unary(self, node: n.Unary, _: int) -> ast.expr:
        w = self.w
        if node.operator == "not":
            return w.expr("not X", X=self.value(node.operand))
        if node.operator == "-":
            zero = Typed(w.node(ast.Constant, 0), s.scalar_shape(0))
            return ops.chain(w, zero, [Term("-", self.typed(node.operand, NOT_NULL), 0)])
        return w.expr(
            "exists(X)" if node.operator == "exists" else "not exists(X)", X=self.value(node.operand, GUARDED)
        )

    def compare(self, node: n.Compare, _: int) -> ast.expr:
        w, operator = self.w, node.operator
        if operator in ("==", "!="):
            test = ops.equality(w, self.typed(node.left), self.typed(node.right))
        elif operator.endswith("in"):
            test = ops.membership(w, self.typed(node.left), self.typed(node.right, NOT_NULL))
        else:
            return ops.order(w, operator, self.typed(node.left, NOT_NULL), self.typed(node.right, NOT_NULL))
        return test if operator in ("==", "in") else w.expr("not X", X=test)

    def arithmetic(self, node: n.Arithmetic, _: int) -> ast.expr:
        return ops.chain(self.w, self.typed(node.operands[0], NOT_NULL), self.terms(node))

    def terms(self, node: n.Arithmetic) -> list[Term]:
        origins = [_origin(operand) for operand in node.operands[1:]]
        origins[0] |= LEFT_FIELD * (_origin(node.operands[0]) == RIGHT_FIELD)
        return list(map(Term, node.operators, [self.typed(each, NOT_NULL) for each in node.operands[1:]], origins))

    def logic(self, node: n.Logic, mode: int) -> ast.expr:
        w, (*leading, last) = self.w, node.operands
        if node.operator != "??":
            values = [*map(self.value, leading), self.value(last, max(mode, LENIENT))]
            return w.node(ast.BoolOp, ast.And() if node.operator == "and" else ast.Or(), values)  # type: ignore[no-any-return]
        found = w.temporary()
        tests = [w.expr("(T := V) is None", T=found, V=self.value(each, GUARDED)) for each in leading]
        return w.either(tests, self.value(last, mode), found)

    def choice(self, node: n.Choice, mode: int) -> ast.expr:
        w, tests = self.w, [self.value(condition) for condition in node.conditions]
        *values, result = [self.value(value, max(mode, LENIENT)) for value in node.values]
        if len(tests) > _LONGEST_NESTED_CHOICE:
            arms = [w.expr("TEST and [V]", TEST=test, V=value) for test, value in zip(tests, values)]
            return w.expr("ARMS[0]", ARMS=w.node(ast.BoolOp, ast.Or(), [*arms, w.expr("[V]", V=result)]))
        for test, value in zip(reversed(tests), reversed(values)):
            result = w.either([test], value, result)
        return result


def _within(mode: int) -> int:
    """How the parts of a list or object are read: a misspelling must not travel into an action in one."""
    return PRESENT if mode == PRESENT else LENIENT


def _origin(node: n.Expr) -> int:
    """Where the right side of a `+` comes from."""
    node = n.ungrouped(node)
    picks = node.operands if type(node) is n.Logic else node.values if type(node) is n.Choice else ()
    if picks:
        origins = set(map(_origin, picks))
        return RIGHT_FIELD if RIGHT_FIELD in origins else min(origins)
    if type(node) is n.Path:
        return RIGHT_FIELD
    is_text = type(node) in (n.Const, n.Template) or (type(node) is n.Call and node.function in ("str", "fixed"))
    return RIGHT_LITERAL if is_text else 0


_RULES: dict[type, Callable[[Expressions, Any, int], ast.expr]] = {
    n.Const: Expressions.const,
    n.Name: Expressions.name,
    n.Group: Expressions.group,
    n.Template: Expressions.template,
    n.ListOf: Expressions.list_of,
    n.ObjectOf: Expressions.object_of,
    n.Comprehension: Expressions.comprehension,
    n.Path: Expressions.path,
    n.Slice: Expressions.slice_of,
    n.Call: Expressions.call,
    n.Unary: Expressions.unary,
    n.Compare: Expressions.compare,
    n.Arithmetic: Expressions.arithmetic,
    n.Logic: Expressions.logic,
    n.Choice: Expressions.choice,
}
