"""Values that are the same in every turn of a loop, such as `sum(xs)` or `keys(prices)`, are worked out once.

That happens where the plan first comes to one, so errors keep their place. A list that is kept so can get an index.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property

from ..check import slots
from ..check.resolver import Resolved, Symbol
from ..syntax import nodes as n
from .writer import Code, Writer


class Loop:
    """A `while`, an `each` or a comprehension."""

    def __init__(self, node: n.Node, resolved: Resolved) -> None:
        self.node = node
        self._resolved = resolved
        #: The names of its boxes. Each is a list that is empty until its value has been worked out.
        self.boxes: list[str] = []

    @cached_property
    def _nodes(self) -> set[n.Node]:
        return {*n.walk([self.node])}

    @cached_property
    def _set_inside(self) -> set[Symbol]:
        return {self._resolved.symbols[node] for node in self._nodes if type(node) is n.Target}

    def changes(self, symbol: Symbol) -> bool:
        return symbol in self._set_inside or (symbol.step is not None and symbol.step.node in self._nodes)


class Invariants:
    def __init__(self, w: Writer, resolved: Resolved) -> None:
        self.w = w
        self.resolved = resolved
        #: Those around the present point, from the outermost in.
        self._loops: list[Loop] = []

    def open(self, loop: n.Node) -> None:
        """The code from here to `close` runs in each turn of this loop."""
        self._loops.append(Loop(loop, self.resolved))

    def close(self, code: Code) -> Code:
        """The code of the whole loop, with its boxes."""
        w = self.w
        loop = self._loops.pop()
        if type(loop.node) is n.Comprehension:
            return [line for box in loop.boxes for line in w.code("BOX = []", BOX=w.name(box))] + code
        before = [line for box in loop.boxes for line in w.store(box, w.expr("[]"))]
        return before + code + [line for box in loop.boxes for line in w.store(box, None)]

    def is_invariant(self, value: n.Expr) -> bool:
        """Whether it is the same in every turn of the nearest loop."""
        return self._outermost(value) < len(self._loops)

    def once(self, value: n.Expr, write: Callable[[], ast.expr]) -> ast.expr:
        """The code for a value, which is kept through the turns of as many loops as it can be."""
        w = self.w
        loops = self._loops
        depth = self._outermost(value)
        if depth == len(loops):
            return write()
        self._loops = loops[:depth]
        code = write()
        self._loops = loops
        loop = loops[depth]
        loop.boxes.append(slots.invariant(loop.node.start, len(loop.boxes)))
        box = (w.name if type(loop.node) is n.Comprehension else w.slot)(loop.boxes[-1])
        return w.expr("BOX[0] if BOX else keep(scope, BOX, V)", BOX=box, V=code)

    def _outermost(self, value: n.Expr) -> int:
        """The position of the outermost loop that does not change the value, or else the number of loops."""
        depth = len(self._loops)
        read = free_symbols(value, self.resolved) if depth else None
        while read is not None and depth and not any(map(self._loops[depth - 1].changes, read)):
            depth -= 1
        return depth


def free_symbols(value: n.Expr, resolved: Resolved) -> set[Symbol] | None:
    """The variables and steps that a value reads. None if it calls a function of the plan's, which may act."""
    read = set()
    own = set()
    for node in n.walk([value]):
        if node in resolved.calls:
            return None
        if type(node) is n.Name:
            read.add(resolved.symbols[node])
        elif type(node) is n.Target:
            own.add(resolved.symbols[node])
    return read - own
