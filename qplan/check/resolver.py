"""Finds what each name, function and module id refers to, in one pass over the tree, before any shape is known.

Whether a variable is set at some point depends on the paths that lead there, so that is for `names.py` to say. It
also reports a name that nothing sets, since a module's schema may yet make a bare word one of its choices.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..keywords import STARTERS
from ..modules.description import Module
from ..spelling import closest, counted, suggest
from ..syntax import nodes as n
from ..syntax.hints import function_hint, statement_hint
from ..values.budget import checkpoint
from ..values.builtins import FUNCTIONS, Builtin
from . import slots
from .definitions import Function, FunctionUse, match_arguments
from .outline import Outline
from .registered import RegisteredModules
from .report import Report
from .step_options import StepOutline

#: Each `for` is one of the 20 nested blocks that CPython allows a function.
_MOST_CLAUSES = 16


class Symbol:
    """What a name may stand for: a variable, a step, or both."""

    __slots__ = ("is_local", "name", "slot", "step")

    def __init__(self, name: str, slot: str, step: StepOutline | None = None, is_local: bool = False) -> None:
        self.name = name
        #: Where a run keeps the variable.
        self.slot = slot
        #: The step that has this id or alias.
        self.step = step
        #: Whether it is a comprehension's own variable, which hides anything else of its name.
        self.is_local = is_local


class SymbolTable:
    """The names of one scope. A plan is one scope, and so is each of its functions."""

    def __init__(self, steps: dict[str, StepOutline]) -> None:
        self._steps = steps
        self._symbols: dict[str, Symbol] = {}
        #: The params, and then every variable that something sets, in written order.
        self.variables: dict[str, Symbol] = {}

    def lookup(self, name: str) -> Symbol:
        """Any name has a symbol, though nothing may ever set it."""
        if name not in self._symbols:
            self._symbols[name] = Symbol(name, slots.variable(name), self._steps.get(name))
        return self._symbols[name]

    def declare(self, name: str) -> Symbol:
        return self.variables.setdefault(name, self.lookup(name))

    def defines(self, name: str) -> bool:
        return name in self.variables or name in self._steps


class Resolved:
    """What the resolver found. A call that it reported as wrong has no entry."""

    def __init__(self, table: SymbolTable) -> None:
        self.table = table
        self.params: list[Symbol] = []
        self.symbols: dict[n.Name, Symbol] = {}
        self.functions: dict[n.FunctionCall, Builtin] = {}
        self.modules: dict[n.Action, Module] = {}
        #: The actions and the expressions that call a function of the plan's own.
        self.calls: dict[n.Node, FunctionUse] = {}


class Resolver:
    def __init__(
        self,
        outline: Outline,
        modules: RegisteredModules,
        report: Report,
        functions: dict[str, Function],
        outside: SymbolTable | None = None,
    ) -> None:
        self.functions = functions
        #: For a function's body: the names of the plan around it, which it cannot read.
        self.outside = outside
        self.outline = outline
        self.modules = modules
        self.report = report
        self.table = SymbolTable(outline.by_name)
        self.resolved = Resolved(self.table)
        #: The variables of the comprehensions around the present node.
        self._locals: dict[str, Symbol] = {}

    def resolve_plan(self, body: n.Body, params: Iterable[str]) -> None:
        self.resolved.params = [self.table.declare(name) for name in params]
        self.resolve(body)

    def resolve(self, nodes: Iterable[n.Node]) -> None:
        """A kind of node that has no case here is searched for names all the same."""
        symbols = self.resolved.symbols
        for node in nodes:
            if type(node) is n.Name:
                symbols[node] = self._locals.get(node.name) or self.table.lookup(node.name)
            elif type(node) is n.Target:
                symbols[node] = self.table.declare(node.name)
            elif type(node) is n.Comprehension:
                self._comprehension(node)
            elif type(node) is n.Step:
                # Its other options are labels, which are never worked out.
                step = self.outline.steps[node]
                self.resolve(filter(None, (*step.settings, *node.body, node.undo)))
            elif type(node) not in (n.Const, n.Word, n.Wrapper):
                checkpoint()
                if type(node) is n.Action:
                    self._module(node)
                elif type(node) is n.FunctionCall:
                    self._function(node)
                elif type(node) is n.Each:
                    self._require_distinct(node)
                self.resolve(n.children(node))

    def _comprehension(self, node: n.Comprehension) -> None:
        if len(node.clauses) > _MOST_CLAUSES:
            message = f"a comprehension takes at most {_MOST_CLAUSES} `for`s, which is its depth limit"
            self.report.error(node, "limit", message, "split it in two")
        outer = self._locals
        self._locals = dict(outer)
        for clause in node.clauses:
            self.resolve([clause.source])
            self._require_distinct(clause)
            for target in clause.names:
                symbol = Symbol(target.name, slots.local(target.start, target.name), is_local=True)
                self.resolved.symbols[target] = symbol
                self._locals[target.name] = symbol
            self.resolve(clause.conditions)
        self.resolve(filter(None, (node.key, node.value)))
        self._locals = outer

    def _require_distinct(self, loop: n.Each | n.Clause) -> None:
        seen = set()
        for target in loop.names:
            if target.name in seen and not loop.unpacks:
                self.report.error(target, "syntax", "a loop's two names must differ", "write (item, index)")
            elif target.name in seen and target.name != "_":
                self.report.error(target, "syntax", "a loop's names must differ", "write _ for a part that is unused")
            seen.add(target.name)

    def _function(self, node: n.FunctionCall) -> None:
        name = node.function
        builtin = FUNCTIONS.get(name)
        count = len(node.arguments)
        if name in self.functions:
            self._own_function(node, self.functions[name], node.arguments, node.named)
        elif builtin is None:
            if name in self.outline.doubtful_functions:
                return
            span = n.Span(node.start, node.start + len(name))
            message = f"there is no function '{name}'"
            self.report.error(span, "unknown-function", message, lambda: self._function_hint(name))
        elif not builtin.accepts(count):
            message = f"{name}() cannot take {counted(count, 'argument')}"
            self.report.error(node, "arity", message, f"write {builtin.form}")
        elif count > 1 and builtin.with_several:
            self.resolved.functions[node] = builtin.with_several
        else:
            self.resolved.functions[node] = builtin

    def _own_function(
        self, node: n.Node, function: Function, by_position: Sequence[n.Expr], named: Sequence[n.Argument]
    ) -> None:
        if use := match_arguments(function, node, by_position, named, self.report):
            self.resolved.calls[node] = use

    def _function_as_action(self, node: n.Action, function: Function) -> None:
        if node.words:
            hint = f"every argument has a name, as in {next(iter(function.parameters), 'name')}={node.words[0].text}"
            self.report.error(node.words[0], "operation", f"the function '{function.name}' takes no word", hint)
        elif node.is_async:
            hint = "put the calls in `parallel { … }` or `parallel each`"
            self.report.error(node, "def", "a function cannot be called with async", hint)
        else:
            self._own_function(node, function, (), node.arguments)

    def _function_hint(self, name: str) -> str:
        """A word of another language may also be a standard module's id, and is then more likely a habit."""
        habit = function_hint(name, self.modules)
        if self.modules.has(name) and not (habit and self.modules.registry.is_standard(name)):
            return f"'{name}' is a module: write `{name} name=value -> result` on its own line"
        return habit or suggest(name, [*self.functions, *FUNCTIONS], "functions")

    def _module(self, node: n.Action) -> None:
        name = node.module.text
        if name in self.functions:
            self._function_as_action(node, self.functions[name])
            return
        if module := self.modules.registry.describe(name):
            self.resolved.modules[node] = module
            return
        if name in self.outline.doubtful_functions:
            return
        is_variable = name.partition(".")[0] in self.table.variables
        message = f"there is no module '{name}'"
        self.report.error(node.module, "unknown-module", message, lambda: self._module_hint(node, is_variable))

    def _module_hint(self, node: n.Action, is_variable: bool) -> str | None:
        name = node.module.text
        if node.words and self.modules.has(dotted := f"{name}.{node.words[0].text}"):
            return f"write {dotted}"
        module_id, _, operation = name.rpartition(".")
        if self.modules.has(module_id):
            return f"write `{module_id} {operation}`"
        known = [*self.functions, *self.modules.ids]
        is_typo = closest(name, known) is not None
        if is_variable and not is_typo:
            return f"'{name}' is a variable: write `print {name}`, `return {name}` or `set {name} = …`"
        if name.lower() in STARTERS:
            return statement_hint(name)
        keyword_hint = None if is_typo else statement_hint(name)
        return keyword_hint or suggest(name, known, "modules")
