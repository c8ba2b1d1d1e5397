"""A call of a built-in function as Python, in the fastest way that its record allows."""

from __future__ import annotations

import ast

from ..values import shapes as s
from ..values.builtins import Builtin
from .operators import Typed, computed
from .writer import Writer

#: Tests that a value of a kind is too small for any function to take long on it.
_IS_SMALL = {
    s.LIST: "type(X) is list and len(X) < 100",
    s.TEXT: "type(X) is str and len(X) < 10000",
    s.OBJECT: "type(X) is dict and len(X) < 100",
}


def builtin_call(w: Writer, builtin: Builtin, arguments: list[Typed]) -> ast.expr:
    first = arguments[0]
    native_kinds, native = builtin.native or (0, "")
    if first.shape.only(native_kinds):
        return w.expr(native, X=first.code)
    function = f"{builtin.name}()"
    # A module's schema may be wrong about a value, so only a sure shape rules out a long call.
    may_take_long = bool(builtin.slow_on) and (first.may_be(builtin.slow_on) or not first.shape.sure)

    def direct(values: list[ast.expr]) -> ast.expr:
        return w.expr("F(*X)", F=w.name(function), X=values)

    def general(values: list[ast.expr]) -> ast.expr:
        return computed(w, function, *values) if may_take_long else direct(values)

    values = [each.code for each in arguments]
    if w.hot and native:
        tests, values = w.held(values)
        types = frozenset(kind for kind, bit in s.KIND_OF.items() if bit & native_kinds)
        tests.append(w.expr("type(X) in TYPES", X=values[0], TYPES=w.constant(types)))
        slow = general(values)
        return w.either(tests, w.expr(native, X=values[0]), slow)
    if w.hot and may_take_long and builtin.slow_on in _IS_SMALL:
        tests, values = w.held(values)
        tests.append(w.expr(_IS_SMALL[builtin.slow_on], X=values[0]))
        return w.either(tests, direct(values), general(values))
    return general(values)
