"""Operators as Python. Proved types get Python's own operator; in loops, a guard stands in front of the helper."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from ..values import shape_rules as rules, shapes as s
from ..values.arithmetic import ROUNDER
from ..values.indexes import contains_indexed
from ..values.numbers import ratio
from ..values.operators import is_word
from ..values.ordering import DATE_WORDS, is_words, quick_test_against
from ..values.shapes import Shape
from .origins import IsOwn
from .writer import Writer

#: Tests, and the code that gives an operator's result if they all hold.
_ShortCut = tuple[list[ast.expr], ast.expr]


class _Ways(NamedTuple):
    """The ways to write an arithmetic operator, from the fastest to the one that takes any values."""

    for_integers: str
    for_numbers: str
    for_any: str


_ARITHMETIC = {
    "+": _Ways("A + B", "plus(A, B)", "add(A, B, JOINS)"),
    "-": _Ways("A - B", "minus(A, B)", "subtract(A, B)"),
    "*": _Ways("A * B", "times(A, B)", "multiply(A, B)"),
    "/": _Ways("A // B", "quotient(A, B)", "divide(A, B)"),
    "%": _Ways("A % B", "remainder(A, B)", "modulo(A, B)"),
}
_ORDER = {
    "<": ("A < B", "compare(A, B) < 0"),
    "<=": ("A <= B", "compare(A, B) <= 0"),
    ">": ("A > B", "compare(A, B) > 0"),
    ">=": ("A >= B", "compare(A, B) >= 0"),
}
_TYPE_TESTS = {
    s.NUMBER: "type(X) is int or type(X) is float",
    s.INT: "type(X) is int",
    s.TEXT: "type(X) is str",
    s.LIST: "type(X) is list",
    s.OBJECT: "type(X) is dict",
}
#: Adding an integer of this many bits cannot take any number out of range.
_NEGLIGIBLE_BITS = 900
#: A longer chain is written flat, since CPython's compiler recurses on a nested one.
_LONGEST_NESTED = 6
_MOST_UNMEASURED_PIECES = 4


class Typed(NamedTuple):
    """Code, with what is known of its value."""

    code: ast.expr
    shape: Shape

    def may_be(self, kinds: int) -> bool:
        return bool(self.shape.kinds & kinds)

    @property
    def constant(self) -> object:
        """Its value if it is a constant, else None."""
        return self.code.value if type(self.code) is ast.Constant else None

    @property
    def is_word(self) -> bool:
        """Whether it is constant text that spells no number or boolean, and so equals as Python's text does."""
        text = self.constant
        return type(text) is str and is_word(text)


class Term(NamedTuple):
    """An operator with its right side. `joins` is that of `add`."""

    operator: str
    right: Typed
    joins: IsOwn = False


def is_a(w: Writer, value: Typed, kinds: int) -> list[ast.expr]:
    """The test, if one is needed, that a value which is cheap to read is of a kind."""
    return [] if value.shape.only(kinds) else [w.expr(_TYPE_TESTS[kinds], X=value.code)]


def held(w: Writer, *values: Typed) -> tuple[list[ast.expr], list[Typed]]:
    """`Writer.held` for values with shapes."""
    tests, again = w.held([value.code for value in values])
    return tests, [Typed(code, value.shape) for code, value in zip(again, values)]


def computed(w: Writer, function: str, *arguments: ast.expr) -> ast.expr:
    """A call of a helper whose work on a large value goes to a thread."""
    snippet = "await T if type(T := scope.run.meter.compute(F, *X)) is coroutine else T"
    return w.expr(snippet, T=w.temporary(), F=w.name(function), X=arguments)


# Arithmetic


def chain(w: Writer, left: Typed, terms: Sequence[Term]) -> ast.expr:
    """A flat chain of arithmetic. Once the value so far is text and only `+` is left, the rest is joined at once."""
    earlier = []
    total = w.temporary() if len(terms) > _LONGEST_NESTED else None
    only_plus_from = 1 + max([index for index, term in enumerate(terms) if term.operator != "+"], default=-1)
    for index, term in enumerate(terms):
        if index >= only_plus_from and left.shape.only(s.TEXT) and term.joins is True:
            left = Typed(joined(w, [left.code, *(addend(w, later.right) for later in terms[index:])]), s.A_TEXT)
            break
        left = Typed(_operate(w, left, term), rules.operate(term.operator, left.shape, term.right.shape))
        if total:
            earlier.append(w.expr("(T := V)", T=total, V=left.code))
            left = Typed(total, left.shape)
    return w.expr("(*EARLIER, V)[-1]", EARLIER=earlier, V=left.code) if earlier else left.code


def _operate(w: Writer, a: Typed, term: Term) -> ast.expr:
    operator = term.operator
    b = term.right
    ways = _ARITHMETIC[operator]
    if a.shape.only(s.INT) and b.shape.only(s.INT) and _needs_no_test(operator, a.shape, b.shape):
        return w.expr(ways.for_integers, A=a.code, B=b.code)

    def by_helper(a: Typed, b: Typed) -> ast.expr:
        if a.shape.only(s.NUMBER) and b.shape.only(s.NUMBER):
            return w.expr(ways.for_numbers, A=a.code, B=b.code)
        holes = {"JOINS": term.joins} if operator == "+" else {}
        return w.expr(ways.for_any, A=a.code, B=b.code, **holes)

    if not w.hot:
        return by_helper(a, b)
    tests, (left, right) = held(w, a, b)
    short_cuts = _short_cuts(w, left, term._replace(right=right))
    if not short_cuts:
        return by_helper(a, b)
    code = by_helper(left, right)
    for guards, result in reversed(short_cuts[1:]):
        code = w.either(guards, result, code)
    guards, result = short_cuts[0]
    return w.either(tests + guards, result, code)


def _short_cuts(w: Writer, a: Typed, term: Term) -> list[_ShortCut]:
    b = term.right
    if term.joins is True and b.shape.only(s.TEXT):
        return [(is_a(w, a, s.TEXT), joined(w, [a.code, b.code]))]
    found = [_on_integers(w, term.operator, a, b)] if a.may_be(s.INT) and b.may_be(s.INT) else []
    if term.operator == "*":
        found += _times_constant(w, a, b.constant) or _times_constant(w, b, a.constant)
    return found


def _times_constant(w: Writer, value: Typed, factor: object) -> list[_ShortCut]:
    """The short cut of `arithmetic.times`, with the work on a constant such as 1.19 done beforehand."""
    if not (type(factor) is int or type(factor) is float) or value.constant is not None:
        return []
    digits, scale = ratio(factor)
    if not 0 < abs(digits) < 10**6 or scale > 10**8:
        return []
    x = value.code
    bound = 10**15 // abs(digits)
    found = []
    if type(factor) is float and value.may_be(s.INT):
        is_small = w.expr("L < X < H", L=-bound, X=x, H=bound)
        found.append(([*is_a(w, value, s.INT), is_small], w.expr("X * N / D", X=x, N=digits, D=scale)))
    if value.may_be(s.FLOAT):
        whole = w.temporary()
        has_few_digits = "type(X) is float and (T := X * 1e4 + R - R) / 1e4 == X and L < T < H"
        test = w.expr(has_few_digits, X=x, T=whole, R=ROUNDER, L=-float(bound), H=float(bound))
        found.append(([test], w.expr("T * N / D", T=whole, N=float(digits), D=scale * 1e4)))
    return found


def _on_integers(w: Writer, operator: str, a: Typed, b: Typed) -> _ShortCut:
    result = w.expr(_ARITHMETIC[operator].for_integers, A=a.code, B=b.code)
    tests = is_a(w, b, s.INT) + is_a(w, a, s.INT)
    if _needs_no_test(operator, a.shape, b.shape):
        return tests, result
    if operator == "/":
        return [*tests, w.expr("not A % B", A=a.code, B=b.code)], result
    if operator == "*":
        kept = w.temporary()
        return [*tests, w.expr("(T := V).bit_length() < 1024", T=kept, V=result)], kept
    return [*tests, w.expr("B.bit_length() <= N", B=b.code, N=_NEGLIGIBLE_BITS)], result


def _needs_no_test(operator: str, a: Shape, b: Shape) -> bool:
    """Whether Python's operator gives the language's result for any two integers of these shapes."""
    if operator == "*":
        return rules.bits(a) + rules.bits(b) < s.UNBOUNDED
    if operator in ("+", "-"):
        return min(rules.bits(a), rules.bits(b)) <= _NEGLIGIBLE_BITS
    return operator == "%"


def floor_of_quotient(w: Writer, first: Typed, terms: Sequence[Term]) -> ast.expr:
    """`floor(…)` of a chain that ends in a division. For two integers that is Python's `//`."""
    *leading, last = terms
    shape = first.shape
    for term in leading:
        shape = rules.operate(term.operator, shape, term.right.shape)
    a = Typed(chain(w, first, leading), shape)
    b = last.right
    if a.shape.only(s.INT) and b.shape.only(s.INT):
        return w.expr("A // B", A=a.code, B=b.code)
    tests, (a, b) = held(w, a, b)
    tests += is_a(w, a, s.INT) + is_a(w, b, s.INT)
    return w.either(tests, w.expr("A // B", A=a.code, B=b.code), w.expr("floor(divide(A, B))", A=a.code, B=b.code))


# Text


def addend(w: Writer, value: Typed) -> ast.expr:
    """The text that `+` puts after text, where it is sure to join."""
    return as_text(w, value, "addend('', X, True)")


def as_text(w: Writer, value: Typed, helper: str, **holes: object) -> ast.expr:
    """Text and integers need no helper. For any other value it is `helper`, a snippet with the hole `X`."""
    if value.shape.only(s.TEXT):
        return value.code
    if value.shape.only(s.INT):
        return w.expr("f'{X}'", X=value.code)
    if not w.hot:
        return w.expr(helper, X=value.code, **holes)
    tests, (x,) = w.held([value.code])
    return _plain_text_or(w, tests, x, w.expr(helper, X=x, **holes))


def inserted(w: Writer, value: Typed, name: str) -> ast.expr:
    """The text for `${name}`. That of a list or object may take long to write."""
    if not value.may_be(s.LIST | s.OBJECT):
        return as_text(w, value, "insert(X, NAME)", NAME=name)
    tests, (x,) = w.held([value.code])
    long = computed(w, "insert", x, w.literal(name))
    other = w.either([w.expr("type(X) in scalars", X=x)], w.expr("insert(X, NAME)", X=x, NAME=name), long)
    return _plain_text_or(w, tests, x, other)


def _plain_text_or(w: Writer, tests: list[ast.expr], x: ast.expr, other: ast.expr) -> ast.expr:
    return w.either([*tests, w.expr("type(X) in plain_text", X=x)], w.expr("f'{X}'", X=x), other)


def joined(w: Writer, pieces: Sequence[ast.expr]) -> ast.expr:
    """Texts put together. A few are measured afterwards, which is quicker and cannot overshoot the limit by much."""
    if not w.hot or sum(not isinstance(piece, ast.Constant) for piece in pieces) > _MOST_UNMEASURED_PIECES:
        return w.expr("concat(*PIECES)", PIECES=pieces)
    parts = [piece if isinstance(piece, ast.Constant) else w.node(ast.FormattedValue, piece, -1) for piece in pieces]
    return w.expr("T if len(T := V) <= small else sized(T)", T=w.temporary(), V=w.node(ast.JoinedStr, parts))


# Comparisons


def equality(w: Writer, a: Typed, b: Typed) -> ast.expr:
    scalar_kinds = (s.NUMBER | s.NULL, s.TEXT | s.NULL, s.BOOL | s.NULL)
    are_alike = any(a.shape.only(kinds) and b.shape.only(kinds) for kinds in scalar_kinds)
    # Two constants are no data, so there is no doubt of what `"true" == true` is meant to give.
    is_with_boolean = {type(a.constant), type(b.constant)} == {str, bool}
    if are_alike or is_with_boolean or a.is_word or b.is_word or a.shape.only(s.NULL) or b.shape.only(s.NULL):
        return w.expr("A == B", A=a.code, B=b.code)
    if not w.hot:
        return _equal_by_helper(w, a, b)
    tests, (a, b) = held(w, a, b)
    if a.shape.only(s.NUMBER) or b.shape.only(s.NUMBER):
        tests += is_a(w, a, s.NUMBER) + is_a(w, b, s.NUMBER)
    else:
        tests.append(w.expr("type(A) is type(B) in scalars", A=a.code, B=b.code))
    return w.either(tests, w.expr("A == B", A=a.code, B=b.code), _equal_by_helper(w, a, b))


def _equal_by_helper(w: Writer, a: Typed, b: Typed) -> ast.expr:
    if a.may_be(s.LIST | s.OBJECT) and b.may_be(s.LIST | s.OBJECT):
        return computed(w, "equal", a.code, b.code)
    return w.expr("equal(A, B)", A=a.code, B=b.code)


def order(w: Writer, operator: str, a: Typed, b: Typed) -> ast.expr:
    native, by_helper = _ORDER[operator]
    if a.shape.only(s.NUMBER) and b.shape.only(s.NUMBER):
        return w.expr(native, A=a.code, B=b.code)
    bound = a.constant if type(a.constant) is str else b.constant
    if w.hot and type(bound) is str and (quick_test := quick_test_against(bound)):
        tests, (a, b) = held(w, a, b)
        other = b if bound is a.constant else a
        test = w.expr("TEST(X)", TEST=w.constant(quick_test), X=other.code)
        if quick_test is is_words:
            starts_with_a_word = "(T := X[:3]).isalpha() and T not in DATES or TEST"
            test = w.expr(starts_with_a_word, T=w.temporary(), X=other.code, DATES=w.constant(DATE_WORDS), TEST=test)
        tests += [*is_a(w, other, s.TEXT), test]
        return w.either(tests, w.expr(native, A=a.code, B=b.code), w.expr(by_helper, A=a.code, B=b.code))
    if not (w.hot and a.may_be(s.NUMBER) and b.may_be(s.NUMBER)):
        return w.expr(by_helper, A=a.code, B=b.code)
    tests, (a, b) = held(w, a, b)
    tests += is_a(w, a, s.NUMBER) + is_a(w, b, s.NUMBER)
    return w.either(tests, w.expr(native, A=a.code, B=b.code), w.expr(by_helper, A=a.code, B=b.code))


def membership(w: Writer, item: Typed, where: Typed) -> ast.expr:
    listed = where.code.elts if isinstance(where.code, ast.List) else []
    if 0 < len(listed) < 100 and all(Typed(each, s.ANY).is_word for each in listed):
        return w.expr("A in B", A=item.code, B=where.code)
    if not w.hot:
        return computed(w, "contains", item.code, where.code)
    tests, (item, where) = held(w, item, where)
    is_short = w.expr("type(B) is not list or len(B) < 100", B=where.code)
    direct = w.expr("contains(A, B)", A=item.code, B=where.code)
    long = computed(w, w.constant(contains_indexed).id, w.expr("scope.run.meter"), item.code, where.code)
    if not (item.may_be(s.TEXT) and where.may_be(s.OBJECT)):
        return w.either([*tests, is_short], direct, long)
    tests += is_a(w, where, s.OBJECT) + is_a(w, item, s.TEXT)
    return w.either(tests, w.expr("A in B", A=item.code, B=where.code), w.either([is_short], direct, long))
