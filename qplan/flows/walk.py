"""The state of one walk through a plan, which the rule for each kind of statement reads and changes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

from ..check import slots as slot_names
from ..check.facts import Checked
from ..check.outline import Outline
from ..check.step_options import StepOutline
from ..syntax import nodes as n
from ..values.budget import checkpoint
from .control import Changing, Control, Head, Region
from .expressions import Expressions
from .frames import Body, Frame
from .graph import ABSENT, Value, mix
from .jumps import Jumps
from .records import Origins


class CallSite(NamedTuple):
    node: n.Action
    arguments: dict[str, Value]
    when: Value


class Rules(NamedTuple):
    statement: Callable[[Walk, n.Statement], None]
    #: The value of a call, if it is one of a function of the plan's own.
    function_call: Callable[[Walk, n.FunctionCall], Value | None]


class Walk:
    def __init__(self, checked: Checked, origins: Origins, changing: Changing | None, rules: Rules) -> None:
        self._statement = rules.statement
        self.functions = {name: Body(each) for name, each in checked.functions.items()}
        #: How much of them has been walked, and those that were walked once for all the calls past `MOST_WALKED`.
        self.walked = 0
        self.walked_for_all: set[str] = set()
        #: What picks the round of a backward jump around the calls that lead here.
        self.outer_rounds: list[Value] = []
        literal = Value([], origins.literals)
        self.control = Control(literal, changing)
        self.slots = self.control.slots
        self.expressions = Expressions(Frame(Body(checked)), self.slots, literal, partial(rules.function_call, self))
        self.calls: list[CallSite] = []
        #: What the plan prints and returns, with what decides whether it does.
        self.shown: list[Value] = []
        #: Each node that has a source of its own.
        self.sources = [literal]
        #: Every value that a variable is given.
        self.assigned: dict[str, list[Value]] = defaultdict(list)
        self.params: dict[str, Value] = {}
        #: The step that a `->` belongs to, if its result is read.
        self.step: StepOutline | None = None
        #: The nearest `each`, its yields, and what decides which it has.
        self.yields: tuple[Region, list[Value], Value] | None = None
        self.jumps = Jumps(self.outline.routes, self.control, self.expressions)
        #: In a plan with an `undo`: all that may bring about an error, and so decides whether one runs.
        self.errors = Value([]) if checked.has_undo else None
        #: The regions that handle errors.
        self.handlers: set[Region] = set()

        for symbol in checked.resolved.params:
            param = self.params[symbol.name] = Value([], origins.variables.get(symbol.name, ()))
            param.label = n.Target(0, 0, symbol.name)
            self.sources.append(param)
            self.slots[symbol.slot] = param
            self.assigned[symbol.slot].append(param)
        self.plan = self.control.enter()
        #: What decides whether the plan ends early, and so cancels its futures.
        self.plan.repeats = Value([])
        self.statements(checked.tree.body)
        self.control.close(self.plan)

    @property
    def checked(self) -> Checked:
        return self.expressions.frame.checked

    @property
    def outline(self) -> Outline:
        return self.checked.outline

    def block(self, owner: n.Node, body: n.Body) -> None:
        region = self.control.enter("block", owner)
        self.statements(body)
        self.control.close(region)

    def statements(self, body: n.Body) -> None:
        checkpoint()
        for node in body:
            self._statement(self, node)

    def value(self, node: n.Expr) -> Value:
        value = self.expressions.value(node)
        self.may_fail()
        return value

    def may_fail(self, *causes: Value) -> None:
        """The present statement may fail here, for what it has read or for these."""
        read = self.expressions.read
        if self.errors:
            self.errors.inputs += [*read, *causes, self.control.when]
        if self.control.handler:
            self.control.may_fail([*read, *causes])
        read.clear()

    def store(self, target: n.Target, value: Value) -> None:
        slot = self.expressions.frame.slot(target)
        if value.label is None and value is not ABSENT:
            value.label = target
        self.slots[slot] = value
        self.assigned[slot].append(value)

    def bind(self, target: n.Target | None, value: Value) -> None:
        """`-> target`, or an action without one. Either may become the result of the step around it."""
        if target:
            self.store(target, value)
        if self.step and target:
            self.slots[slot_names.bound(self.step.id, target.name)] = mix()
        elif self.step:
            self.slots[slot_names.last(self.step.id)] = value

    def head(self, key: Hashable, node: n.Statement, region: Region) -> Head:
        return self.control.head(key, region.choice, self.expressions.frame.body.set_in(node))
