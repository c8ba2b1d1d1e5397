"""Python `ast` nodes from snippets of Python with holes.

A snippet is always a literal of the compiler. What comes from a plan only ever fills a hole as a finished node, so
nothing in a plan can become code.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cache
from textwrap import dedent
from typing import Any

#: What the source that `_construction` writes may name.
_NAMES: dict[str, Any] = {
    **vars(ast),
    "PASS": ast.Pass(lineno=1, col_offset=0),
    "STORE": ast.Store(),
}
_LEAVES = (ast.Name, ast.Constant, ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop)
_POSITION = "lineno=line, col_offset=0"


@cache
def builder(snippet: str, mode: str) -> Callable[..., Any]:
    """A function from a line number and the holes, by name, to the snippet's nodes.

    A name in capitals is a hole. It takes a node or a constant; as a whole statement or after `*`, a list of nodes.

    >>> ast.unparse(builder("f(A) + 1", "eval")(1, A="text"))
    "f('text') + 1"
    """
    tree: Any = ast.parse(dedent(snippet).strip(), mode=mode)
    holes = {hole for node in ast.walk(tree) if (hole := _hole(node))}
    built: Callable[..., Any] = eval(f"lambda line, {', '.join(holes)}: {_construction(tree.body)}", _NAMES)
    return built


def _hole(node: object) -> str | None:
    return node.id if isinstance(node, ast.Name) and node.id.isupper() else None


def _construction(node: Any) -> str:
    """Python source that builds a copy of the node."""
    if isinstance(node, list):
        return f"[{', '.join(map(_construction, node))}]"
    if isinstance(node, ast.Expr | ast.Starred) and (hole := _hole(node.value)):
        return f"*{hole}"
    if hole := _hole(node):
        if isinstance(node.ctx, ast.Store):
            return f"Name({hole}.id, STORE, {_POSITION})"
        return f"({hole} if isinstance({hole}, AST) else Constant({hole}, {_POSITION}))"
    if not isinstance(node, ast.AST):
        return "..." if node is ... else repr(node)
    if isinstance(node, _LEAVES):
        return _shared(node)
    fields = []
    for name, value in ast.iter_fields(node):
        is_block = name == "body" and isinstance(value, list)
        fields.append(f"{_construction(value)} or [PASS]" if is_block else _construction(value))
    if "lineno" in node._attributes:
        fields.append(_POSITION)
    return f"{type(node).__name__}({', '.join(fields)})"


def _shared(leaf: ast.AST) -> str:
    """A name for a node that all copies share. It can raise no error, and so needs no line of its own."""
    name = f"leaf{id(leaf)}"
    _NAMES[name] = leaf
    return name
