"""Follows every path through the statements, with the shape of each name along it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from ..errors import PlanFailed
from ..modules.registry import ModuleRegistry
from ..syntax import nodes as n
from ..syntax.parser import Tree
from ..values import shapes as s
from ..values.kinds import seconds
from ..values.shapes import ANY, NOTHING, Shape
from . import rules, slots
from .calls import Calls, constant
from .expressions import Expressions, constant_key
from .facts import DefaultResult, Facts
from .flow import ABSENT, SET, BackEdges, Binding, Loop, Mark, merge
from .names import STEP_ERROR, Names
from .outline import Outline, Route, Step
from .parallel import parallel, parallel_each
from .report import Report

_MOST_WALKS = 9
#: No run adds to a variable 2**40 times, so a running total stays within this many bits of its addends.
_ADDITIONS = 40


def analyse(
    tree: Tree, outline: Outline, registry: ModuleRegistry, params: Collection[str], inject_quoted: bool, report: Report
) -> Facts:
    """Walk the plan until its loops teach nothing new. Only the last walk's findings count."""
    edges, found_before = BackEdges(), len(report.findings)
    everywhere: set[str] = set()
    while True:
        del report.findings[found_before:]
        names = Names(outline, report, registry, everywhere)  # type: ignore[arg-type]
        walk = Walk(names, Calls(Expressions(names), registry, inject_quoted), edges)
        for name in params:
            walk.assign(name, ANY)
        edges.walks, edges.grew = edges.walks + 1, False
        walk.block(tree.body)
        if not edges.grew or everywhere:
            return names.facts
        if edges.walks == _MOST_WALKS:
            everywhere = set(names.flow.names)


class _OpenStep:
    def __init__(self, step: Step) -> None:
        self.id = step.id
        self.ends: list[Mark] = []
        self.bound: dict[str, None] = {}


class Walk:
    def __init__(self, names: Names, calls: Calls, edges: BackEdges) -> None:
        self.names, self.calls, self.edges, self.expressions = names, calls, edges, calls.expressions
        self.flow, self.facts, self.outline, self.report = names.flow, names.facts, names.outline, names.report
        self.loops, self.steps = [Loop()], list[_OpenStep]()
        self.yields: list[Shape] = [NOTHING]
        #: The points at which an error could reach a handler, or None outside every handler.
        self.faults: list[Mark] | None = None
        self.written: list[str] = []
        #: Inside a `parallel each`: the variables that its iteration has made its own so far.
        self.own: set[str] | None = None
        self.arrivals: dict[int, list[Mark]] = {}
        self.heads: dict[int, int] = {}

    def block(self, body: tuple[n.Statement, ...]) -> None:
        for node in body:
            self.may_fail()
            if rule := _RULES.get(type(node)):
                rule(self, node)

    def may_fail(self) -> None:
        if self.faults is not None:
            self.faults.append(self.flow.mark())

    def store(self, slot: str, binding: Binding) -> None:
        self.flow[slot] = binding
        self.written.append(slot)

    def assign(self, name: str, shape: Shape) -> None:
        self.facts.variables[name] = None
        self.store(slots.variable(name), Binding(shape))
        if self.own is not None:
            self.own.add(name)

    def bind(self, target: n.Name | None, shape: Shape) -> None:
        """`-> target`, or an action without one."""
        if target:
            self.assign(target.name, shape)
        if self.steps and target:
            self.steps[-1].bound[target.name] = None
            self.store(slots.bound(self.steps[-1].id, target.name), Binding(s.A_BOOL))
        elif self.steps:
            self.store(slots.last(self.steps[-1].id), Binding(shape))

    # Simple statements

    def is_outer(self, name: str) -> bool:
        return self.own is not None and name not in self.own and self.names.is_earlier_variable(name)

    def warn_if_total(self, target: n.Name | None, sources: tuple[Any, ...]) -> None:
        """`math add a=total b=x -> total` cannot add up across the iterations of a parallel each."""
        if target and self.is_outer(target.name) and any(n.alike(part, target) for part in n.walk(sources)):
            message = f"each iteration binds a '{target.name}' of its own; the one outside the loop does not change"
            self.report.warn(target.at, "parallel-set", message, "`yield` a value, or bind another name")

    def action(self, node: n.Action) -> None:
        self.warn_if_total(node.target, node.arguments)
        self.bind(node.target, self.calls.result(node))

    def print_(self, node: n.Print) -> None:
        self.bind(node.target, [s.A_NULL, *map(self.expressions.value, node.items)][-1])

    def assignment(self, node: n.Assign) -> None:
        if type(node.target) is not n.Name:
            message = "only a variable, or a field or item of one, can be set"
            return self.report.error(node.target.at, "syntax", message, "write `set name.field[index] = value`")
        name, value = node.target.name, node.value
        shape = self.expressions.shape(value)
        if shape.only(s.NUMBER) and not node.keys:
            shape = self.running_total(node, shape)
        if node.binds:
            self.warn_if_total(node.target, (value,))
            return self.bind(node.target, shape)
        if self.is_outer(name):
            message = f"the iterations of a parallel each cannot set '{name}', which is outside the loop"
            self.report.error(
                node.at, "parallel-set", message, "`yield` a value, and combine the results after the loop"
            )
            return None
        if not self.names.is_variable(name) and self.names.has_run(name):
            if node.keys:
                message = f"the result of the step '{name}' cannot be changed"
                return self.report.error(node.at, "type", message, f"copy it first: set copy = {name}")
        elif not self.names.is_variable(name) and (node.keys or _changes_itself(node)):
            # It can only fail, so it must not count as what sets the name for a loop's next turn.
            if node.keys:
                self.expressions.shape(node.target)
            self.facts.variables[name] = None
            return self.names.given_up.add(name)
        if node.keys:
            target = n.Name(*node.target)
            self.facts.shapes[id(node)] = whole = self.expressions.needs(target, s.LIST | s.OBJECT, "setting a part")
            self.facts.reads[id(node)] = self.facts.reads.pop(id(target))
            for key in node.keys:
                self.expressions.needs(key, rules.NUMERIC | s.BOOL, "a key or index")
            shape = rules.updated(whole, [constant_key(key) for key in node.keys], shape)
        return self.assign(name, shape)

    def running_total(self, node: n.Assign, shape: Shape) -> Shape:
        """`set n = n + small` does not grow by a bit a turn, as adding two numbers in general does."""
        value: Any = node.value
        if not _changes_itself(node) or value.operators[0] not in "+-":
            return shape
        total, *addends = (rules.bits(self.facts.shapes[id(operand)]) for operand in value.operands)
        return shape._replace(bits=min(max(total, max(addends) + _ADDITIONS), s.UNBOUNDED))

    def fail(self, node: n.Fail) -> None:
        self.expressions.value(node.message)
        self.flow.leave()

    def yield_(self, node: n.Yield) -> None:
        self.yields[-1] = s.union(self.yields[-1], self.expressions.shape(node.value))

    def exit(self, node: n.Exit) -> None:
        mark = self.flow.leave()
        if node.word == "skip" and self.steps:
            self.steps[-1].ends.append(mark)
        elif node.word in ("break", "continue"):
            (self.loops[-1].breaks if node.word == "break" else self.loops[-1].continues).append(mark)

    def return_(self, node: n.Return) -> None:
        fields = {}
        for item in node.items:
            shape = self.expressions.shape(item.value if type(item) is n.Argument else item)  # type: ignore[arg-type]
            if isinstance(item, n.Argument | n.Name):
                if item.name in fields:
                    self.report.error(item.at, "repeated-argument", f"'{item.name}' is returned twice", "keep one")
                fields[item.name] = shape
            elif len(node.items) > 1:
                self.report.error(
                    item.at, "return", "a value among several needs a name", "write `return a=… b=…`, or one list"
                )
        if self.steps and node.items:
            self.store(slots.result(self.steps[-1].id), Binding(s.object_shape(fields) if fields else shape))
        mark = self.flow.leave()
        if self.steps:
            self.steps[-1].ends.append(mark)

    # Branches and loops

    def bare_block(self, node: n.Block) -> None:
        self.block(node.body)

    def if_(self, node: n.If) -> None:
        ends = []
        for _, condition, body in node.arms:
            if condition:
                self.expressions.value(condition)
            start, reached = self.flow.position, self.flow.reached
            if condition:
                self.names.assume(condition, True)
            self.block(body)
            ends.append(self.flow.leave())
            if condition:
                self.flow.resume(start)
                self.flow.reached = reached
                self.names.assume(condition, False)
        self.flow.resume(self.flow.mark(), *ends)

    def while_(self, node: n.While) -> None:
        head = self.edges.enter(self.flow, id(node))
        self.may_fail()
        self.expressions.value(node.condition)
        start = self.flow.mark()
        self.names.assume(node.condition, True)
        breaks = self.loop_body(node, head)
        self.flow.resume(None if constant(node.condition) is True else start)
        self.names.assume(node.condition, False)
        self.flow.resume(self.flow.mark(), *breaks)

    def loop_body(self, node: n.While | n.Each, head: int) -> list[Mark]:
        self.loops.append(Loop())
        self.block(node.body)
        loop = self.loops.pop()
        loop.continues.append(self.flow.mark())
        self.edges.carry(self.flow, id(node), head, loop.continues)
        # A loop over a list that is written out runs at least once, so it ends where a turn does.
        return loop.breaks + (loop.continues if type(node) is n.Each else [])

    def each(self, node: n.Each) -> None:
        names = self.expressions.loop(node.names, node.source)
        self.yields.append(NOTHING)
        if node.parallel:
            parallel_each(self, node, names)
        else:
            head = self.edges.enter(self.flow, id(node))
            never = None if type(node.source) is n.ListOf and node.source.items else self.flow.mark()
            for name, shape in names:
                self.assign(name.name, shape)
            self.flow.resume(never, *self.loop_body(node, head))
        items = self.yields.pop()
        if node.target:
            self.bind(node.target, s.list_shape(items))

    def handling(self, walk: Callable[[], None], handles: bool) -> list[Mark]:
        """Do a walk, and give the points in it from which an error could come, if they are handled."""
        if not handles:
            walk()
            return []
        outer = self.faults
        faults = self.faults = [] if outer is None else outer
        first = len(faults)
        self.may_fail()
        walk()
        self.may_fail()
        self.faults = outer
        return faults[first:]

    # Steps and jumps

    def step(self, node: n.Step) -> None:
        step = self.outline.steps[id(node)]
        if id(node) in self.outline.entries:
            self.flow.resume(self.flow.mark(), *self.arrivals.pop(id(node), ()))
            self.heads[id(node)] = self.edges.enter(self.flow, id(node))
        for option, name in ((step.timeout, "timeout"), (step.backoff, "backoff")):
            if option:
                self.milliseconds(option, name)
        head = self.edges.enter(self.flow, (id(node), "retry"))
        self.clear(step)
        self.steps.append(opened := _OpenStep(step))
        faults = self.handling(lambda: self.block(node.body), bool(step.retries) or step.then != "fail")
        self.steps.pop()
        self.default_result(node, opened)
        opened.ends.append(self.flow.mark())
        if step.retries:
            self.edges.carry(self.flow, (id(node), "retry"), head, faults)
        if step.then != "fail":
            self.flow.resume(*faults)
            self.store(slots.result(step.id), ABSENT)
            self.store(slots.error(step.id), Binding(STEP_ERROR))
            if step.then == "jump":
                self.jump(node)
            opened.ends.append(self.flow.mark())
        self.flow.resume(*opened.ends)
        for slot in (slots.last(step.id), *(slots.bound(step.id, name) for name in opened.bound)):
            if slot in self.flow.names:
                self.flow[slot] = ABSENT

    def milliseconds(self, option: n.Expr, name: str) -> None:
        self.expressions.needs(option, rules.NUMERIC, name, "write a number of milliseconds")
        if type(known := constant(option)) in (int, float, str):
            try:
                seconds(known, name)
            except PlanFailed as error:
                self.report.error(option.at, "option", error.message, "write milliseconds, such as 5000")

    def clear(self, step: Step) -> None:
        self.store(slots.result(step.id), ABSENT)
        self.store(slots.error(step.id), Binding(s.A_NULL))

    def default_result(self, node: n.Step, step: _OpenStep) -> None:
        if not self.flow.reached and not self.names.everywhere:
            return
        binding = self.names.binding
        fields = {name: binding(slots.bound(step.id, name)).state == SET for name in step.bound}
        if id(node) in self.outline.entries and self.outline.entries[id(node)] > self.outline.steps[id(node)].number:
            fields = dict.fromkeys(fields, False)
        shapes = {name: binding(slots.variable(name)).shape for name in fields}
        last = binding(slots.last(step.id))
        self.facts.results[id(node)] = DefaultResult(fields, not any(fields.values()) and bool(last.state & SET))
        result = Binding(
            s.object_shape(
                {name: shape if fields[name] else s.union(shape, s.A_NULL) for name, shape in shapes.items()}
            )
        )
        if not any(fields.values()):
            result = merge(result, last) if fields else last
        self.store(slots.result(step.id), result)

    def jump(self, node: n.Jump | n.Step) -> None:
        route: Route | None = self.outline.routes.get(id(node))
        if route is None:
            return
        for step in route.entered:
            self.clear(step)
        target, mark = id(route.target.node), self.flow.leave()
        if route.backward:
            self.edges.carry(self.flow, target, self.heads[target], [mark])
        else:
            self.arrivals.setdefault(target, []).append(mark)


def _changes_itself(node: n.Assign) -> bool:
    return type(node.value) is n.Arithmetic and n.alike(node.value.operands[0], node.target)


_RULES: dict[type, Callable[[Walk, Any], None]] = {
    n.Action: Walk.action,
    n.Assign: Walk.assignment,
    n.Print: Walk.print_,
    n.Block: Walk.bare_block,
    n.If: Walk.if_,
    n.While: Walk.while_,
    n.Each: Walk.each,
    n.Parallel: parallel,
    n.Step: Walk.step,
    n.Return: Walk.return_,
    n.Jump: Walk.jump,
    n.Exit: Walk.exit,
    n.Fail: Walk.fail,
    n.Yield: Walk.yield_,
}
