"""Counting the turns of a loop. One whose turns are sure to be quick is counted a batch at a time."""

from __future__ import annotations

import ast
from typing import Any

from ..check.facts import Facts
from ..syntax import nodes as n
from ..values import shapes as s
from .writer import Code, Writer

_QUICK_FUNCTIONS = {"len", "abs", "floor", "ceil", "round", "number"}
_ALWAYS_QUICK = (n.Const, n.Name, n.Group, n.Path, n.Unary, n.Logic, n.Choice, n.If, n.Arm)


def tick(w: Writer) -> Code:
    """Count one turn."""
    return w.code("if (fuel := fuel - 1) < 0: await scope.meter.refuel()")


def is_quick(parts: tuple[Any, ...], facts: Facts, exits: tuple[str, ...]) -> bool:
    """Whether these nodes take a time that no value's size can change, and are left early only by these words."""

    def quick(node: Any) -> bool:
        match node:
            case n.Arithmetic():
                return "+" not in node.operators or facts.shapes[id(node)].only(s.NUMBER)
            case n.Compare(operator="==" | "!="):
                return any(facts.shapes[id(side)].only(s.NUMBER | s.BOOL | s.NULL) for side in (node.left, node.right))
            case n.Compare():
                return not node.operator.endswith("in")
            case n.Call():
                return node.function in _QUICK_FUNCTIONS or (
                    node.function in ("min", "max") and len(node.arguments) > 1
                )
            case n.Assign():
                return not node.keys
            case n.Exit():
                return node.word in exits
        return isinstance(node, _ALWAYS_QUICK)

    return all(map(quick, n.walk(parts)))


def quick_while(w: Writer, test: ast.expr, body: Code) -> Code:
    """Python's own `for` counts the fuel down."""
    snippet = """
        while True:
            for fuel in countdowns[fuel]:
                if not TEST:
                    fuel += 1
                    break
                BODY
            else:
                if TEST:
                    fuel -= 1
                    await scope.meter.refuel()
                    fuel += 1
                    continue
            break
    """
    return w.code(snippet, TEST=test, BODY=body)


def quick_each(w: Writer, target: ast.Name, items: ast.expr, body: Code) -> Code:
    snippet = """
        for batch in (batch,) if len(batch := ITEMS) <= fuel else scope.meter.batches(batch):
            if (fuel := fuel - len(batch)) < 0:
                await scope.meter.refuel()
            for X in batch:
                BODY
        batch = None
    """
    return w.code(snippet, ITEMS=items, X=target, BODY=body)
