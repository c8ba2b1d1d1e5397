"""Operators as Python. Proved types get Python's own operator; in loops, a guard stands in front of the helper."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from ..check import rules
from ..values import shapes as s
from ..values.kinds import EXACT, parse_number
from ..values.operators import LEFT_FIELD, RIGHT_FIELD
from ..values.shapes import Shape
from .writer import Writer

_ARITHMETIC = {
    "+": ("A + B", "add(A, B, ORIGIN)"),
    "-": ("A - B", "subtract(A, B)"),
    "*": ("A * B", "multiply(A, B)"),
    "/": ("A / B", "divide(A, B)"),
    "%": ("A % B", "modulo(A, B)"),
}
_ORDER = {"<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE}
_TYPE_TESTS = {
    s.NUMBER: "type(X) is int or type(X) is float",
    s.INT: "type(X) is int",
    s.TEXT: "type(X) is str",
    s.LIST: "type(X) is list",
    s.OBJECT: "type(X) is dict",
}
#: Adding a number of this many bits cannot take any double out of range.
_NEGLIGIBLE_BITS = 900
#: A number that is negligible in that way. Python compares fastest where both sides are of one type.
_MODEST = "type(X) is int and X.bit_length() < 64 or type(X) is float and -1e270 < X < 1e270"
#: A longer chain is written flat, since CPython's compiler recurses on a nested one.
_LONGEST_NESTED = 6


class Typed(NamedTuple):
    code: ast.expr
    shape: Shape

    def may_be(self, kinds: int) -> bool:
        return bool(self.shape.kinds & kinds)

    @property
    def is_word(self) -> bool:
        """Whether it is constant text that is not numeric, and so equals and orders as Python's text does."""
        value = self.code.value if isinstance(self.code, ast.Constant) else None
        return type(value) is str and parse_number(value) is None


class Term(NamedTuple):
    """An operator with its right side. `origin` is that of `add`."""

    operator: str
    right: Typed
    origin: int


def is_a(w: Writer, value: Typed, kinds: int) -> list[ast.expr]:
    """The test, if one is needed, that a value which is cheap to read is of a kind."""
    return [] if value.shape.only(kinds) else [w.expr(_TYPE_TESTS[kinds], X=value.code)]


def held(w: Writer, *values: Typed) -> tuple[list[ast.expr], list[Typed]]:
    tests, again = w.held([value.code for value in values])
    return tests, [Typed(code, value.shape) for code, value in zip(again, values)]


def chain(w: Writer, left: Typed, terms: Sequence[Term]) -> ast.expr:
    earlier = []
    total = w.temporary() if len(terms) > _LONGEST_NESTED else None
    joins_from = 1 + max((index for index, term in enumerate(terms) if term.operator != "+"), default=-1)
    for index, (operator, right, origin) in enumerate(terms):
        if index >= joins_from and left.shape.only(s.TEXT) and not origin & LEFT_FIELD:
            left = Typed(joined(w, [left.code, *(addend(w, term.right) for term in terms[index:])]), s.A_TEXT)
            break
        left = Typed(_operate(w, operator, left, right, origin), rules.operate(operator, left.shape, right.shape))
        if total:
            earlier.append(w.expr("(T := V)", T=total, V=left.code))
            left = Typed(total, left.shape)
    return w.expr("(*EARLIER, V)[-1]", EARLIER=earlier, V=left.code) if earlier else left.code


def _operate(w: Writer, operator: str, a: Typed, b: Typed, origin: int) -> ast.expr:
    native, helper = _ARITHMETIC[operator]
    in_range = _stays_in_range(operator, a.shape, b.shape)
    if in_range and a.shape.only(s.NUMBER) and b.shape.only(s.NUMBER):
        return w.expr(native, A=a.code, B=b.code)
    joins = operator == "+" and b.shape.only(s.TEXT) and not (origin & LEFT_FIELD and origin & RIGHT_FIELD)
    guards = w.hot and (joins or (a.may_be(s.NUMBER) and b.may_be(s.NUMBER)))
    tests, (a, b) = held(w, a, b) if guards else ([], [a, b])
    slow = w.expr(helper, A=a.code, B=b.code, **({"ORIGIN": origin} if operator == "+" else {}))
    if not guards:
        return slow
    if joins:
        return w.either(tests + is_a(w, a, s.TEXT), joined(w, [a.code, b.code]), slow)
    result = w.expr(native, A=a.code, B=b.code)
    if operator in "+-" and not in_range:
        return w.either([*tests, w.expr(_MODEST, X=b.code), *is_a(w, a, s.NUMBER)], result, slow)
    tests += is_a(w, b, s.NUMBER) + is_a(w, a, s.NUMBER)
    if in_range:
        return w.either(tests, result, slow)
    kept = w.temporary()
    if operator == "*" and a.shape.only(s.INT) and b.shape.only(s.INT):
        return w.either([*tests, w.expr("(T := V).bit_length() < 1024", T=kept, V=result)], kept, slow)
    if operator == "/":
        return w.either([*tests, w.expr("L < (T := V) < H", L=-EXACT, T=kept, V=result, H=EXACT)], kept, slow)
    return w.either([*tests, w.expr("(T := V) is not ...", T=kept, V=result), w.expr(_MODEST, X=kept)], kept, slow)


def _stays_in_range(operator: str, a: Shape, b: Shape) -> bool:
    """Whether Python's operator gives the language's result for any two numbers of these shapes."""
    if operator == "/":
        return rules.bits(a) <= 53 and b.only(s.INT)
    if operator == "*":
        return rules.bits(a) + rules.bits(b) < s.UNBOUNDED
    return operator == "%" or min(rules.bits(a), rules.bits(b)) <= _NEGLIGIBLE_BITS


def computed(w: Writer, function: str, *arguments: ast.expr) -> ast.expr:
    """A call of a helper whose work on a large value goes to a thread."""
    snippet = "await T if type(T := scope.run.meter.compute(F, *X)) is coroutine else T"
    return w.expr(snippet, T=w.temporary(), F=w.name(function), X=arguments)


def addend(w: Writer, value: Typed) -> ast.expr:
    """The text that `+` puts after text that is no field."""
    return as_text(w, value, "addend('', X, 0)")


def as_text(w: Writer, value: Typed, helper: str, **holes: object) -> ast.expr:
    if value.shape.only(s.TEXT):
        return value.code
    if value.shape.only(s.INT):
        return w.expr("f'{X}'", X=value.code)
    if helper.startswith("insert") and value.may_be(s.LIST | s.OBJECT):
        tests, (x,) = w.held([value.code])
        long = computed(w, "insert", x, w.node(ast.Constant, holes["NAME"]))
        slow = w.either([w.expr("type(X) in scalars", X=x)], w.expr(helper, X=x, **holes), long)
        return w.either([*tests, w.expr("type(X) in plain_text", X=x)], w.expr("f'{X}'", X=x), slow)
    if not w.hot:
        return w.expr(helper, X=value.code, **holes)
    tests, (x,) = w.held([value.code])
    return w.either([*tests, w.expr("type(X) in plain_text", X=x)], w.expr("f'{X}'", X=x), w.expr(helper, X=x, **holes))


def joined(w: Writer, pieces: Sequence[ast.expr]) -> ast.expr:
    """Texts put together. A few are measured afterwards, which is quicker and cannot overshoot the limit by much."""
    if not w.hot or sum(not isinstance(piece, ast.Constant) for piece in pieces) > 4:
        return w.expr("concat(*PIECES)", PIECES=pieces)
    parts = [piece if isinstance(piece, ast.Constant) else w.node(ast.FormattedValue, piece, -1) for piece in pieces]
    return w.expr("T if len(T := V) <= small else sized(T)", T=w.temporary(), V=w.node(ast.JoinedStr, parts))


def equality(w: Writer, a: Typed, b: Typed) -> ast.expr:
    alike = any(a.shape.only(kinds | s.NULL) and b.shape.only(kinds | s.NULL) for kinds in (s.NUMBER, s.TEXT, s.BOOL))
    if alike or a.is_word or b.is_word or a.shape.only(s.NULL) or b.shape.only(s.NULL):
        return w.expr("A == B", A=a.code, B=b.code)
    may_be_long = a.may_be(s.LIST | s.OBJECT) and b.may_be(s.LIST | s.OBJECT)

    def slow() -> ast.expr:
        return computed(w, "equal", a.code, b.code) if may_be_long else w.expr("equal(A, B)", A=a.code, B=b.code)

    if not w.hot:
        return slow()
    tests, (a, b) = held(w, a, b)
    if a.shape.only(s.NUMBER) or b.shape.only(s.NUMBER):
        tests += is_a(w, a, s.NUMBER) + is_a(w, b, s.NUMBER)
    else:
        tests.append(w.expr("type(A) is type(B) in scalars", A=a.code, B=b.code))
    return w.either(tests, w.expr("A == B", A=a.code, B=b.code), slow())


def order(w: Writer, operator: str, a: Typed, b: Typed) -> ast.expr:
    def compared(left: ast.expr, right: ast.expr) -> ast.expr:
        return w.node(ast.Compare, left, [_ORDER[operator]()], [right])  # type: ignore[no-any-return]

    kinds = s.TEXT if a.is_word or b.is_word else s.NUMBER
    if a.shape.only(kinds) and b.shape.only(kinds):
        return compared(a.code, b.code)
    tests, (a, b) = held(w, a, b) if w.hot else ([], [a, b])
    slow = compared(w.expr("compare(A, B)", A=a.code, B=b.code), w.node(ast.Constant, 0))
    return w.either(tests + is_a(w, a, kinds) + is_a(w, b, kinds), compared(a.code, b.code), slow) if w.hot else slow


def membership(w: Writer, item: Typed, where: Typed) -> ast.expr:
    listed = where.code.elts if isinstance(where.code, ast.List) else None
    if listed and len(listed) < 100 and all(Typed(each, s.ANY).is_word for each in listed):
        return w.expr("A in B", A=item.code, B=where.code)
    if not w.hot:
        return computed(w, "contains", item.code, where.code)
    tests, (item, where) = held(w, item, where)
    is_short = w.expr("type(B) is not list or len(B) < 100", B=where.code)
    direct = w.expr("contains(A, B)", A=item.code, B=where.code)
    long = computed(w, "contains", item.code, where.code)
    if not (item.may_be(s.TEXT) and where.may_be(s.OBJECT)):
        return w.either([*tests, is_short], direct, long)
    tests += is_a(w, where, s.OBJECT) + is_a(w, item, s.TEXT)
    return w.either(tests, w.expr("A in B", A=item.code, B=where.code), w.either([is_short], direct, long))
