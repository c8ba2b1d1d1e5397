"""The state of compiling a plan or a function, which the rule for each kind of statement reads and changes."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import NamedTuple

from ..check import slots
from ..check.facts import Checked, DefaultResult
from ..check.step_options import StepOutline
from ..syntax import nodes as n
from .blocks import Blocks
from .exits import Frame
from .expressions import ExpressionCompiler
from .program import Location
from .writer import Code, Writer


class EnclosingStep(NamedTuple):
    outline: StepOutline
    #: The loop that `return` and `skip` leave, and that a retry goes round.
    frame: Frame
    result: DefaultResult


class Compilation:
    def __init__(
        self, w: Writer, checked: Checked, traced: bool, statement: Callable[[Compilation, n.Statement], Code]
    ) -> None:
        self.w = w
        self.checked = checked
        self.outline = checked.outline
        self.facts = checked.facts
        self.traced = traced
        self.expressions = ExpressionCompiler(self.w, checked)
        self.blocks = Blocks(self.w, checked, self._located)
        self.exits = self.blocks.exits
        self._statement = statement
        #: If this is a function's body: the function, and the loop that its `return` leaves.
        self.function = checked.function
        self.function_frame = Frame()
        #: The ids of the steps around the present point, from the outermost in.
        self.step_ids: tuple[str, ...] = ()
        #: The step that a `->` or `return` here belongs to.
        self.step: EnclosingStep | None = None
        #: Whether a step around the present point has a retry.
        self.is_retried = False
        #: The nearest loop.
        self.loop = Frame()
        #: The slot that the nearest `each` yields to.
        self.yields: str | None = None

    def _located(self, node: n.Statement) -> Code:
        """A statement whose errors point at its line, after the functions that its comprehensions need."""
        w = self.w
        outer_line = w.line
        outer_hoisted = w.function.hoisted
        self.move_to(node)
        w.function.hoisted = []
        code = w.with_hoisted(self._statement(self, node))
        w.line = outer_line
        w.function.hoisted = outer_hoisted
        return code

    def move_to(self, node: n.Node) -> None:
        self.w.move_to(Location(self.checked.tree.source.line(node.start), self.step_ids, self.outline.function))

    def key(self, node: n.Node) -> str:
        """A statement's line and offset. Stored runs know it by this, so it must never change."""
        return f"{self.checked.tree.source.line(node.start)}.{node.start}"

    def slot(self, target: n.Target) -> str:
        return self.checked.resolved.symbols[target].slot

    def has_changes(self, node: n.Statement) -> bool:
        """Whether any call inside the statement may change something outside the run."""
        for inner in n.walk([node]):
            if use := self.checked.resolved.calls.get(inner):
                if use.function.has_changes:
                    return True
            elif type(inner) is n.Action:
                operation = self.facts.calls[inner].operation
                if operation is None or operation.is_change:
                    return True
        return False

    def bind(self, target: n.Target | None, value: ast.expr) -> Code:
        """`-> target`, or an action without one."""
        if target:
            after = self.expressions.origins.after_setting(target)
            return self.w.store(self.slot(target), value) + after + self.mark_bound(target)
        if self.step and self.step.result.uses_last:
            return self.w.store(slots.last(self.step.outline.id), value)
        return [self.w.node(ast.Expr, value)]

    def mark_bound(self, target: n.Target) -> Code:
        """Note that the variable is a field of the step's result, where the checker could not tell that it will be."""
        if self.step is None or self.step.result.fields.get(target.name, True):
            return []
        return self.w.store(slots.bound(self.step.outline.id, target.name), True)
