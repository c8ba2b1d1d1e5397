"""Paths as Python: in loops, guards for the usual kinds in front of `values.paths.read`."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import NamedTuple

from ..values import shape_rules as rules, shapes as s
from ..values.budget import current
from ..values.paths import GUARDED, LENIENT, unlike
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
    constant = key.constant
    is_written = type(constant) in (str, int)
    shape = rules.member(holder.shape, constant) if is_written else rules.any_member(holder.shape, key.shape)
    may_be_field = holder.may_be(s.OBJECT) and key.may_be(s.TEXT)
    if holder.may_be(s.LIST) and key.may_be(s.INT) and not may_be_field:
        bounds = "-len(H) <= K" if type(constant) is int and constant < 0 else "0 <= K < len(H)"
        tests = [*is_a(w, holder, s.LIST), *is_a(w, key, s.INT), w.expr(bounds, H=holder.code, K=key.code)]
        return Access(tests, holder.code, key.code, False, shape)
    if key.shape.only(s.INT):
        return Access(is_a(w, holder, s.OBJECT), holder.code, w.expr("f'{K}'", K=key.code), True, shape)
    return Access(is_a(w, holder, s.OBJECT) + is_a(w, key, s.TEXT), holder.code, key.code, True, shape)


def can_inline(w: Writer, root: Typed, keys: Sequence[Typed]) -> bool:
    if not w.hot or len(keys) > _MOST_INLINE_KEYS or isinstance(root.code, ast.Constant):
        return False
    return all(key.may_be(s.INT | s.TEXT) for key in keys)


def path(w: Writer, root: Typed, keys: Sequence[Typed], mode: int, name: str) -> ast.expr:
    """`mode` and `name` are those of `read`."""
    if len(keys) == 1 and keys[0].constant in rules.SIZE_FIELDS and root.shape.only(s.LIST | s.TEXT):
        return w.expr("len(X)", X=root.code)
    if not can_inline(w, root, keys):
        return _read(w, root, keys, mode, name)
    tests, (holder, *keys) = held(w, root, *keys)
    slow = _read(w, holder, keys, mode, name)
    part = w.temporary()
    for depth, key in enumerate(keys, 1):
        is_last = depth == len(keys)
        if is_last and key.constant == "length" and holder.may_be(s.LIST):
            return w.either(tests + is_a(w, holder, s.LIST), w.expr("len(X)", X=holder.code), slow)
        step = access(w, holder, key)
        tests += step.tests
        if is_last and mode == LENIENT and step.in_object:
            return w.either(tests, _field(w, step, key, name, slow if depth > 1 else None), slow)
        if is_last and mode in (GUARDED, LENIENT):
            return w.either(tests, step.part(w), slow)
        tests.append(w.expr("(T := V) is not None", T=part, V=step.part(w)))
        holder = Typed(part, s.without(step.shape, s.NULL))
    return w.either(tests, part, slow)


def _field(w: Writer, step: Access, key: Typed, name: str, slow: ast.expr | None) -> ast.expr:
    """A field that may be missing. A path of one key needs no `slow` way to say whether that is a mistake."""
    holes = {"H": step.holder, "K": step.key}
    otherwise = slow or w.expr("absent(H, K, NAME, IS_COMPUTED)", **holes, NAME=name, IS_COMPUTED=key.constant is None)
    is_harmless = [w.expr("not BUDGET().tables", BUDGET=w.constant(current.get))]  # Then it is no row.
    if type(key.constant) is str:
        is_harmless.append(
            w.expr("ARE_UNLIKE(H)", ARE_UNLIKE=w.constant(unlike(key.constant).issuperset), H=step.holder)
        )
    otherwise = w.either(is_harmless, w.literal(None), otherwise)
    return w.expr("H[K] if K in H else OTHERWISE", **holes, OTHERWISE=otherwise)


def _read(w: Writer, root: Typed, keys: Sequence[Typed], mode: int, name: str) -> ast.expr:
    computed = sum(1 << depth for depth, key in enumerate(keys) if key.constant is None)
    holes = {"X": root.code, "KEYS": [key.code for key in keys], "MODE": mode, "NAME": name, "COMPUTED": computed}
    return w.expr("read(X, (*KEYS,), MODE, NAME, COMPUTED)", **holes)
