"""The state of one walk through the statements, which the rule for each kind of statement reads and changes."""

from __future__ import annotations

from collections.abc import Callable

from ..syntax import nodes as n
from ..values import shapes as s
from ..values.shapes import NOTHING, Shape
from . import slots
from .actions import ActionChecker
from .expressions import ExpressionChecker
from .flow import BackEdges, Binding, Mark
from .names import Names


class OpenLoop:
    """The points from which a loop is left, and those from which it goes round."""

    def __init__(self) -> None:
        self.breaks: list[Mark] = []
        self.continues: list[Mark] = []


class OpenStep:
    def __init__(self, step_id: str) -> None:
        self.id = step_id
        #: The points from which the plan goes on after the step.
        self.ends: list[Mark] = []
        #: Those of them at which it has completed.
        self.completions: list[Mark] = []
        #: The variables that its `->` bind, in order.
        self.bound: dict[str, None] = {}


class Walk:
    def __init__(
        self, names: Names, edges: BackEdges, inject_quoted: bool, statement: Callable[[Walk, n.Statement], None]
    ) -> None:
        self.names = names
        self.edges = edges
        self.flow = names.flow
        self.facts = names.facts
        self.outline = names.outline
        self.report = names.report
        self.expressions = ExpressionChecker(names)
        self.actions = ActionChecker(self.expressions, inject_quoted)
        self._statement = statement
        #: What stands around the present point. The first loop and yield take the statements that are misplaced.
        self.loops = [OpenLoop()]
        self.yields: list[Shape] = [NOTHING]
        self.steps: list[OpenStep] = []
        #: The points from which an error could reach a handler, or None outside every handler.
        self.faults: list[Mark] | None = None
        #: Every slot that has been stored to, in order.
        self.written: list[str] = []
        #: Inside a `parallel each`, the variables that its iteration has made its own so far, each with what
        #: `set_so_far` said of it before.
        self.own_variables: dict[str, bool] | None = None
        #: For a step that is jumped to: the forward jumps that are on their way, and its position for backward ones.
        self.arrivals: dict[n.Step, list[Mark]] = {}
        self.heads: dict[n.Step, int] = {}

    def block(self, body: n.Body) -> None:
        for node in body:
            self.may_fail()
            self._statement(self, node)

    def handled_block(self, body: n.Body) -> list[Mark]:
        """Walk a block whose errors are handled, and give the points from which one could come."""
        outer = self.faults
        faults = [] if outer is None else outer
        first = len(faults)
        self.faults = faults
        self.may_fail()
        self.block(body)
        self.may_fail()
        self.faults = outer
        return faults[first:]

    def may_fail(self) -> None:
        if self.faults is not None:
            self.faults.append(self.flow.mark())

    def store(self, slot: str, binding: Binding) -> None:
        self.flow[slot] = binding
        self.written.append(slot)

    def assign(self, name: str, shape: Shape) -> None:
        if self.own_variables is not None:
            self.own_variables.setdefault(name, self.names.set_so_far.get(name, False))
        self.names.set_so_far[name] = True
        self.store(self.names.symbol(name).slot, Binding(shape))

    def bind(self, target: n.Target | None, shape: Shape) -> None:
        """`-> target`, or an action without one. Either may become the result of the step around it."""
        if target:
            self.assign(target.name, shape)
        if not self.steps:
            return
        step = self.steps[-1]
        if target:
            step.bound[target.name] = None
            self.store(slots.bound(step.id, target.name), Binding(s.A_BOOL))
        else:
            self.store(slots.last(step.id), Binding(shape))
