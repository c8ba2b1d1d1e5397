"""Checks the body of each function, before its callers.

A body is checked once for any arguments, and that is what gets compiled. It is then walked again with the shapes that
a call gives it, only to find mistakes and to learn more of the result.
"""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from ..syntax import nodes as n
from ..values import shapes as s
from ..values.shapes import ANY, Shape
from .definitions import Function
from .facts import Facts
from .outline import Outline
from .report import Finding
from .resolver import Resolver
from .statements import follow_paths

#: Each call holds a few of the frames that Python allows.
_DEEPEST_CALL = 32
#: For how many different shapes of its arguments a body is walked again. This keeps checking linear.
_MOST_VARIANTS = 8


def check_functions(plan: Resolver, inject_quoted: bool) -> list[FunctionBody]:
    """`plan` has resolved the statements outside the functions. Each body comes after those that it calls."""
    bodies = {name: FunctionBody(function, plan, inject_quoted) for name, function in plan.functions.items()}
    ordered = [bodies[name] for name in _callees_first(bodies)]
    depths: dict[Function, int] = {}
    for body in ordered:
        depths[body.function] = 1 + max([depths.get(callee, 0) for callee in body.callees], default=0)
        if depths[body.function] == _DEEPEST_CALL + 1:
            message = f"the functions call each other more than {_DEEPEST_CALL} deep, which is past the depth limit"
            plan.report.error(body.function.node.name, "limit", message, "merge some of them")
        body.check()
    return ordered


def _callees_first(bodies: dict[str, FunctionBody]) -> list[str]:
    calls = {name: [callee.name for callee in body.callees] for name, body in bodies.items()}
    try:
        return list(TopologicalSorter(calls).static_order())
    except CycleError as error:
        first, *others = reversed(error.args[1])
    body = bodies[first]
    call = next(node for node, use in body.resolver.resolved.calls.items() if use.function.name == others[0])
    through = f" through {', '.join(others[:-1])}" if others[:-1] else ""
    message = f"'{first}' calls itself{through}, and a function cannot be recursive"
    body.resolver.report.error(call, "def", message, "write a `while` loop, with a list of what is left to do")
    return list(bodies)


class FunctionBody:
    def __init__(self, function: Function, plan: Resolver, inject_quoted: bool) -> None:
        self.function = function
        self.inject_quoted = inject_quoted
        self.report = plan.report
        outline = Outline(plan.report, function.name)
        outline.doubtful_functions = plan.outline.doubtful_functions
        outline.read(function.node.body)
        self.resolver = Resolver(outline, plan.modules, plan.report, plan.functions, plan.table)
        self.resolver.resolve_plan(function.node.body, function.parameters)
        self.callees = list(dict.fromkeys(use.function for use in self.resolver.resolved.calls.values()))
        self.facts = Facts()
        #: The shapes of arguments that it has been walked with, each with its result and the mistakes that they show.
        self._variants: list[tuple[list[Shape], Shape, list[Finding]]] = []

    def check(self) -> None:
        function = self.function
        self.facts, findings = self._walk([ANY] * len(function.parameters))
        self.report.findings += findings
        for node in n.walk(function.node.body):
            self._note_effects(node)
        if not any(each.severity == "error" for each in findings):
            function.result = self._result

    def _walk(self, shapes: list[Shape]) -> tuple[Facts, list[Finding]]:
        others = self.report.findings
        self.report.findings = []
        try:
            parameters = dict(zip(self.function.parameters, shapes))
            facts = follow_paths(self.function.node.body, self.resolver, parameters, self.inject_quoted)
            return facts, self.report.findings
        finally:
            self.report.findings = others

    def _note_effects(self, node: n.Node) -> None:
        function = self.function
        if use := self.resolver.resolved.calls.get(node):
            function.impure_at = function.impure_at or use.function.impure_at
            function.has_changes |= use.function.has_changes
            function.may_refuse |= use.function.may_refuse
        elif type(node) is n.Action and (call := self.facts.calls.get(node)):
            function.has_changes |= call.operation is None or call.operation.is_change
            if node.is_async or not all(each.traits.pure for each in call.possible_operations):
                function.impure_at = function.impure_at or node
        elif type(node) in (n.Print, n.Undo) or (type(node) is n.Exit and node.word == "stop"):
            function.impure_at = function.impure_at or node
        elif type(node) is n.Fail:
            function.may_refuse = True

    def _result(self, call: n.Node, shapes: list[Shape]) -> Shape:
        general = self.facts.returned
        if all(shape is ANY for shape in shapes):
            return general
        # The size of a number shows no mistake, and would make a variant of each literal.
        shapes = [
            shape._replace(bits=s.UNBOUNDED) if shape.kinds & s.NUMBER and shape is not ANY else shape
            for shape in shapes
        ]
        variant = next((each for each in self._variants if each[0] == shapes), None)
        if variant is None:
            if len(self._variants) >= _MOST_VARIANTS:
                return general
            facts, findings = self._walk(shapes)
            variant = (shapes, facts.returned, list(self._mistakes(findings)))
            self._variants.append(variant)
        _, result, mistakes = variant
        where = f" (in {self.function.name}, called on line {self.report.source.line(call.start)})"
        self.report.findings += [each._replace(message=each.message + where) for each in mistakes]
        if mistakes or result is ANY or not result.kinds or general.only(s.SCALAR | s.NULL):
            return general
        return result._replace(sure=False)  # The compiled body is the general one.

    def _mistakes(self, findings: list[Finding]) -> Iterator[Finding]:
        """What stands behind a condition may be meant for other arguments, and so gets only a warning."""
        body = self.function.node.body
        sure_until = min((at for node in n.walk(body) if (at := _start_of_doubt(node))), default=self.function.node.end)
        for finding in findings:
            if finding.severity != "error":
                continue
            is_inside = self.function.node.start <= finding.start < self.function.node.end
            if is_inside and finding.start < sure_until:
                yield finding
            elif not is_inside and sure_until == self.function.node.end:
                yield finding  # It is in a function that this one is sure to call.
            elif finding.code == "unknown-field":
                yield finding._replace(severity="warning")


def _start_of_doubt(node: n.Node) -> int | None:
    """Where the part of a node begins that a condition may keep from running."""
    if isinstance(node, n.Arm | n.While) and node.condition:
        return node.condition.end
    if type(node) is n.Logic:
        return node.operands[0].end
    return node.start if type(node) is n.Choice else None
