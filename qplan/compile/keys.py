"""An expression of one item and of constants, such as `lower(b.name ?? "")`, as the key of an index."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..check.resolver import Resolved
from ..syntax import nodes as n
from ..syntax.written import constant_key
from ..values import operators
from ..values.indexes import Key
from ..values.paths import GUARDED, LENIENT, NOT_NULL, read, slice_of
from ..values.shapes import NULL

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": lambda a, b: operators.add(a, b, False),
    "-": operators.subtract,
    "*": operators.multiply,
    "/": operators.divide,
    "%": operators.modulo,
}


def key_of(part: n.Expr, item: n.Target, resolved: Resolved, mode: int = LENIENT) -> Key | None:
    """None if it is no such expression. The key must be an error wherever the expression is one.

    Its constants are texts and whole numbers, since keys are compared, and Python takes `true` and 1.0 for 1.
    """
    function: Callable[..., Any]
    others: tuple[n.Expr | None, ...]
    match n.ungrouped(part):
        case n.Name() as name:
            return Key() if reads(name, item, resolved) else None
        case n.Path(root=root, keys=keys, is_optional=is_optional):
            key = key_of(root, item, resolved, min(mode, LENIENT))
            path = tuple(map(constant_key, keys))
            mode = GUARDED if is_optional and mode != NOT_NULL else mode
            return None if key is None or None in path else key.then(read, path, mode)
        case n.Logic(operator="??", operands=(inner, default)):
            function, others, mode = _or_default, (default,), GUARDED
        case n.Slice(value=inner, lower=lower, upper=upper):
            function, others = slice_of, (lower, upper)
        case n.FunctionCall(arguments=(inner, *rest)) as call if call in resolved.functions:
            builtin = resolved.functions[call]
            function, others, mode = builtin.run, tuple(rest), LENIENT if builtin.takes & NULL else NOT_NULL
        case n.Arithmetic(operands=(n.Path() as inner, n.Const() as number), operators=(operator,)):
            if type(number.value) is not int or number.value == 0:
                return None
            function, others, mode = _ARITHMETIC[operator], (number,), NOT_NULL
        case _:
            return None
    key = key_of(inner, item, resolved, mode)
    if key is None or any(other and constant_key(other) is None for other in others):
        return None
    return key.then(function, *(other and constant_key(other) for other in others))


def reads(node: n.Node, variable: n.Target, resolved: Resolved) -> bool:
    return type(node) is n.Name and resolved.symbols[node] is resolved.symbols[variable]


def _or_default(value: Any, default: Any) -> Any:
    return default if value is None else value
