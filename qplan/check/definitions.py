"""The functions that a plan defines: their names, their parameters, and which argument of a call fills which."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..keywords import CONSTANTS, RESERVED, STARTERS
from ..spelling import counted, suggest
from ..syntax import nodes as n
from ..values.builtins import FUNCTIONS
from ..values.shapes import ANY, Shape
from .registered import RegisteredModules
from .report import Report

_NOT_CONSTANT = (n.Name, n.FunctionCall, n.Comprehension)


class Function:
    """One `def`. What `functions.py` finds in its body is noted here before any of its callers is walked."""

    def __init__(self, node: n.Def) -> None:
        self.node = node
        self.name = node.name.text
        self.parameters = [each.name.text for each in node.parameters]
        #: A statement that keeps it out of expressions, in its body or in a function that it calls.
        self.impure_at: n.Node | None = None
        self.has_changes = False
        #: Whether it may `fail`, which makes it worth calling for nothing else.
        self.may_refuse = False
        #: The shape of its value, from a call and the shapes of its arguments. It reports what does not fit those.
        self.result: Callable[[n.Node, list[Shape]], Shape] = lambda call, shapes: ANY

    @property
    def form(self) -> str:
        names = [each.name.text + ("?" if each.default else "") for each in self.node.parameters]
        return f"{self.name}({', '.join(names)})"


class FunctionUse(NamedTuple):
    """A call of a function, as an action or in an expression."""

    function: Function
    #: One for each parameter, with the defaults filled in.
    arguments: tuple[n.Expr, ...]


def declare_functions(nodes: Sequence[n.Def], modules: RegisteredModules, report: Report) -> dict[str, Function]:
    functions: dict[str, Function] = {}
    for node in nodes:
        name = node.name.text
        if holder := _holder_of(name, functions, modules, report):
            report.error(node.name, "def", f"'{name}' is already {holder}", "give the function another name")
        else:
            functions[name] = Function(node)
        _check_parameters(node, report)
    return functions


def _holder_of(name: str, functions: dict[str, Function], modules: RegisteredModules, report: Report) -> str | None:
    if name in functions:
        return f"the function on line {report.source.line(functions[name].node.start)}"
    if name in FUNCTIONS:
        return "a built-in function"
    if name.lower() in STARTERS or name.lower() in RESERVED or name.lower() in CONSTANTS:
        return "a word of the language"
    return "a module" if modules.has(name) else None


def _check_parameters(node: n.Def, report: Report) -> None:
    seen = set()
    for parameter in node.parameters:
        name = parameter.name.text
        if name in seen:
            report.error(parameter.name, "def", f"the parameter '{name}' is given twice", "keep one")
        elif name.lower() in RESERVED or name.lower() in CONSTANTS:
            report.error(parameter.name, "def", f"'{name}' is a reserved word", "choose another name")
        seen.add(name)
        if parameter.default and any(isinstance(part, _NOT_CONSTANT) for part in n.walk([parameter.default])):
            hint = f"write {name}=null, and in the body `set {name} = {name} ?? …`"
            report.error(parameter.default, "def", "a default must be a constant", hint)


def match_arguments(
    function: Function, call: n.Node, by_position: Sequence[n.Expr], named: Sequence[n.Argument], report: Report
) -> FunctionUse | None:
    """None after an error."""
    errors = len(report.findings)
    if len(by_position) > len(function.parameters):
        message = f"{function.name}() cannot take {counted(len(by_position), 'argument')}"
        report.error(call, "arity", message, f"write {function.form}")
    given = dict(zip(function.parameters, by_position))
    for argument in named:
        if argument.name in given:
            report.error(argument, "repeated-argument", f"the argument '{argument.name}' is given twice", "keep one")
        elif argument.name not in function.parameters:
            what = "takes no text without a name" if argument.is_implied else f"has no argument '{argument.name}'"
            hint = suggest(argument.name, function.parameters, "arguments")
            report.error(argument.name_span, "unknown-argument", f"'{function.name}' {what}", hint)
        given[argument.name] = argument.value
    if len(report.findings) > errors:
        return None
    arguments = []
    for parameter in function.node.parameters:
        name = parameter.name.text
        if value := given.get(name, parameter.default):
            arguments.append(value)
        else:
            report.error(call, "missing-argument", f"'{function.name}' needs the argument '{name}'", f"add {name}=…")
    return None if len(report.findings) > errors else FunctionUse(function, tuple(arguments))
