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

_PARTS: dict[str, Any] = {
    **vars(ast),
    "PASS": ast.Pass(lineno=1, col_offset=0),
    "LOAD": ast.Load(),
    "STORE": ast.Store(),
}
_AT = "lineno=line, col_offset=0"


@cache
def builder(snippet: str, mode: str) -> Callable[..., Any]:
    """A function from a line number and the holes, by name, to the snippet's nodes.

    A name in capitals is a hole. It takes a node or a constant; as a whole statement or after `*`, a list of nodes.

    >>> ast.unparse(builder("f(A) + 1", "eval")(1, A="text"))
    "f('text') + 1"
    """
    tree: Any = ast.parse(dedent(snippet).strip(), mode=mode)
    holes = {node.id for node in ast.walk(tree) if _is_hole(node)}  # type: ignore[attr-defined]
    built: Callable[..., Any] = eval(f"lambda line, {', '.join(holes)}: {_construction(tree.body)}", _PARTS)
    return built


def _is_hole(node: Any) -> bool:
    return isinstance(node, ast.Name) and node.id.isupper()


def _construction(node: Any) -> str:
    """Python source that builds a copy of the node."""
    if isinstance(node, list):
        return f"[{', '.join(map(_construction, node))}]"
    if isinstance(node, ast.Expr | ast.Starred) and _is_hole(node.value):
        return f"*{node.value.id}"  # type: ignore[attr-defined]
    if _is_hole(node):
        if isinstance(node.ctx, ast.Store):
            return f"Name({node.id}.id, STORE, {_AT})"
        return f"({node.id} if isinstance({node.id}, AST) else Constant({node.id}, {_AT}))"
    if isinstance(node, ast.Load | ast.Store):
        return type(node).__name__.upper()
    if not isinstance(node, ast.AST):
        return "..." if node is ... else repr(node)
    fields = [
        _construction(value) + (" or [PASS]" if name == "body" and isinstance(value, list) else "")
        for name, value in ast.iter_fields(node)
    ]
    return f"{type(node).__name__}({', '.join(fields + [_AT] * ('lineno' in node._attributes))})"
