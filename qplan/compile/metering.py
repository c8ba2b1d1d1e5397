"""Counting the turns of a loop. One whose turns are sure to be quick is counted a batch at a time.

`fuel` is the number of turns that are left before the meter must look at the run's limits.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable

from ..check.facts import Checked
from ..syntax import nodes as n
from ..values import shapes as s
from .writer import Code, Writer


def tick(w: Writer) -> Code:
    """Count one turn."""
    return w.code("if (fuel := fuel - 1) < 0: await scope.meter.refuel()")


def is_quick(nodes: Iterable[n.Node], checked: Checked, exits: tuple[str, ...]) -> bool:
    """Whether these nodes take a time that no value's size can change, and are left early only by these words."""
    shapes = checked.facts.shapes

    def quick(node: n.Node) -> bool:
        match node:
            case n.Name() | n.Const() | n.Group() | n.Path() | n.Unary() | n.Logic() | n.Choice() | n.If() | n.Arm():
                return True
            case n.Arithmetic():
                return "+" not in node.operators or shapes[node].only(s.NUMBER)
            case n.Compare(operator="==" | "!="):
                return any(shapes[side].only(s.NUMBER | s.BOOL | s.NULL) for side in (node.left, node.right))
            case n.Compare():
                return node.operator not in ("in", "not in")
            case n.FunctionCall():
                builtin = checked.resolved.functions.get(node)
                return builtin is not None and builtin.is_quick
            case n.Assign():
                return not node.keys
            case n.Exit():
                return node.word in exits
            case _:
                return False  # which is always safe, for a new kind of node too

    return all(map(quick, n.walk(nodes)))


def quick_while(w: Writer, test: ast.expr, body: Code) -> Code:
    """Python's own `for` counts the fuel down, which is faster than a subtraction in each turn."""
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
