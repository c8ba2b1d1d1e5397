"""What can be told of an expression from its text alone."""

from __future__ import annotations

from typing import Any

from ..values.paths import MISSING, spell
from . import nodes as n


def constant(expr: n.Expr) -> Any:
    """The value of an expression made of literals alone, or `MISSING`."""
    expr = n.ungrouped(expr)
    if type(expr) is n.Const:
        return expr.value
    if type(expr) is n.ListOf:
        return _constants(expr.items)
    if type(expr) is n.ObjectOf:
        keys = _constants(expr.keys)
        values = _constants(expr.values)
        if keys is not MISSING and values is not MISSING and all(type(key) is str for key in keys):
            return dict(zip(keys, values))
    return MISSING


def _constants(exprs: tuple[n.Expr, ...]) -> Any:
    values = [constant(expr) for expr in exprs]
    return MISSING if any(value is MISSING for value in values) else values


def literal(value: Any, span: n.Span) -> n.Expr:
    """An expression that has this value, as if it were written at `span`."""
    if type(value) is list:
        return n.ListOf(span.start, span.end, tuple(literal(item, span) for item in value))
    if type(value) is dict:
        keys = tuple(literal(key, span) for key in value)
        return n.ObjectOf(span.start, span.end, keys, tuple(literal(item, span) for item in value.values()))
    return n.Const(span.start, span.end, value)


def constant_key(key: n.Expr) -> str | int | None:
    """The text or integer that a key is written as, or None."""
    return key.value if type(key) is n.Const and type(key.value) in (str, int) else None


def spelled(expr: n.Expr) -> str:
    """A short name for a value, for messages."""
    if isinstance(expr, n.Name):
        return expr.name
    if isinstance(expr, n.Path):
        return spelled_path(expr.root, expr.keys)
    return f"{expr.function}(…)" if isinstance(expr, n.FunctionCall) else "the value"


def spelled_path(root: n.Expr, keys: tuple[n.Expr, ...]) -> str:
    written = [constant_key(key) for key in keys]
    return f"{spelled(root)}[…]" if None in written else spell(spelled(root), written)


def takes_whole_items(loop: n.Each | n.Clause) -> bool:
    """Whether a loop has one name, which holds each item as it is."""
    return len(loop.names) == 1 and not loop.unpacks


def is_over_entries(loop: n.Each | n.Clause) -> bool:
    """Whether a loop has two names directly over `entries(…)`, which are then key and value."""
    source = loop.source
    is_entries = type(source) is n.FunctionCall and source.function == "entries" and len(source.arguments) == 1
    return is_entries and len(loop.names) == 2
