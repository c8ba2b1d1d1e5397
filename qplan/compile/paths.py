"""Paths as Python: in loops, guards for the usual kinds in front of `values.paths.read`."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from ..check import rules
from ..values import shapes as s
from ..values.paths import LENIENT
from .operators import Typed, held, is_a
from .writer import Writer

_MOST_INLINE_KEYS = 4


class Access(NamedTuple):
    """One key of a path. If the `tests` hold, `holder[key]` is Python's way to reach the part."""

    tests: list[ast.expr]
    holder: ast.expr
    key: ast.expr
    in_object: bool
    shape: s.Shape

    def part(self, w: Writer) -> ast.expr:
        return w.expr("H.get(K)" if self.in_object else "H[K]", H=self.holder, K=self.key)


def access(w: Writer, holder: Typed, key: Typed) -> Access:
    """The likeliest reading of a key, by the shapes. Both values must be cheap to read."""
    constant = key.code.value if isinstance(key.code, ast.Constant) else None
    known = type(constant) in (str, int)
    shape = rules.member(holder.shape, constant) if known else rules.any_member(holder.shape, key.shape)
    if holder.may_be(s.LIST) and key.may_be(s.INT) and not (holder.may_be(s.OBJECT) and key.may_be(s.TEXT)):
        bounds = "-len(H) <= K" if type(constant) is int and constant < 0 else "0 <= K < len(H)"
        tests = [*is_a(w, holder, s.LIST), *is_a(w, key, s.INT), w.expr(bounds, H=holder.code, K=key.code)]
        return Access(tests, holder.code, key.code, False, shape)
    if key.shape.only(s.INT):
        return Access(is_a(w, holder, s.OBJECT), holder.code, w.expr("f'{K}'", K=key.code), True, shape)
    return Access(is_a(w, holder, s.OBJECT) + is_a(w, key, s.TEXT), holder.code, key.code, True, shape)


def can_inline(w: Writer, root: Typed, keys: Sequence[Typed]) -> bool:
    odd = (each for each in keys if not each.may_be(s.INT | s.TEXT))
    return w.hot and len(keys) <= _MOST_INLINE_KEYS and not isinstance(root.code, ast.Constant) and not any(odd)


def path(w: Writer, root: Typed, keys: Sequence[Typed], mode: int, name: str) -> ast.expr:
    is_size = isinstance(keys[-1].code, ast.Constant) and keys[-1].code.value in ("length", "count")
    if is_size and len(keys) == 1 and root.shape.only(s.LIST | s.TEXT):
        return w.expr("len(X)", X=root.code)
    inline = can_inline(w, root, keys)
    tests, (root, *keys) = held(w, root, *keys) if inline else ([], [root, *keys])
    slow = w.expr("read(X, (*KEYS,), MODE, NAME)", X=root.code, KEYS=[key.code for key in keys], MODE=mode, NAME=name)
    if not inline:
        return slow
    holder, part = root, w.temporary()
    for depth, key in enumerate(keys, 1):
        if depth == len(keys) and is_size and holder.may_be(s.LIST) and key.code.value == "length":  # type: ignore[attr-defined]
            return w.either(tests + is_a(w, holder, s.LIST), w.expr("len(X)", X=holder.code), slow)
        step = access(w, holder, key)
        tests += step.tests
        if depth == len(keys) and mode == LENIENT:
            return w.either(tests, step.part(w), slow)
        tests.append(w.expr("(T := V) is not None", T=part, V=step.part(w)))
        holder = Typed(part, s.without(step.shape, s.NULL))
    return w.either(tests, part, slow)
