"""Each action against its module's description: the operation, the arguments, and the shape of the result."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from ..errors import PlanFailed
from ..keywords import STARTERS
from ..modules.arguments import fit
from ..modules.description import Module, Operation, Parameter
from ..modules.registry import ModuleRegistry
from ..modules.schemas import Schemas
from ..spelling import closest, listed, suggest
from ..syntax import nodes as n
from ..syntax.hints import function_hint, statement_hint
from ..syntax.tokens import WORD
from ..values import shapes as s
from ..values.budget import checkpoint
from ..values.paths import MISSING, spell, split_path
from ..values.shapes import ANY, Shape
from . import rules, slots
from .expressions import JOIN_FIRST, Expressions
from .facts import CallFacts, Passed

_ANYTHING = Parameter("", {}, ANY)
_AS_IT_IS = s.NULL | s.BOOL | s.INT | s.TEXT
_PATH = re.compile(rf"{WORD}(?:\.[^\s.\[]++|\[-?[0-9]++\])*+")


def constant(expr: n.Expr) -> Any:
    """The value of an expression made of literals alone, or `MISSING`."""
    expr = n.ungrouped(expr)
    if type(expr) is n.Const:
        return expr.value
    if type(expr) is n.ListOf:
        items = [constant(item) for item in expr.items]
        return MISSING if any(item is MISSING for item in items) else items
    if type(expr) is n.ObjectOf:
        keys, values = constant(n.ListOf(0, expr.keys)), constant(n.ListOf(0, expr.values))
        if keys is not MISSING and values is not MISSING and all(type(key) is str for key in keys):
            return dict(zip(keys, values))
    return MISSING


def _literal(value: Any, at: int) -> n.Expr:
    if type(value) is list:
        return n.ListOf(at, tuple(_literal(item, at) for item in value))
    if type(value) is dict:
        return n.ObjectOf(
            at, tuple(n.Const(at, key) for key in value), tuple(_literal(item, at) for item in value.values())
        )
    return n.Const(at, value)


class Calls:
    def __init__(self, expressions: Expressions, registry: ModuleRegistry, inject_quoted: bool) -> None:
        self.expressions, self.registry, self.inject_quoted = expressions, registry, inject_quoted
        self.names, self.report = expressions.names, expressions.report
        # The facts are keyed by id(), so every node that is made here must outlive the walk.
        self._made: list[Any] = []

    def result(self, node: n.Action) -> Shape:
        """Check an action, and give the shape of its value."""
        checkpoint()
        module = self.registry.describe(node.module)
        arguments = self._with_words(node, module) if module else None
        if module is None or arguments is None:
            if module is None:
                self._unknown_module(node)
            for argument in node.arguments:
                if type(argument.value) is not n.Name:  # it may be a word of an enum
                    self.expressions.shape(argument.value)
            return ANY
        operation = self._operation(node, module, arguments)
        if operation is MISSING:
            return ANY
        passed = tuple(self._arguments(node, module, operation, arguments))
        self.names.facts.calls[id(node)] = CallFacts(node, module, operation, passed)
        shape = self._output(operation, passed) if operation else ANY
        return s.list_shape(shape, s.FUTURE) if node.is_async else shape

    def _unknown_module(self, node: n.Action) -> None:
        name, ids = node.module, sorted(self.registry.ids(), key=self.registry.is_standard)
        if node.words and node.words[0].name and f"{name}.{node.words[0].name}" in self.registry:
            hint: Any = f"write {name}.{node.words[0].name}"
        elif name.rpartition(".")[0] in self.registry:
            hint = f"write `{' '.join(name.rsplit('.', 1))}`"
        elif self.names.is_variable(name.partition(".")[0]) and not closest(name, ids):
            hint = f"'{name}' is a variable: write `print {name}`, `return {name}` or `set {name} = …`"
        elif name.lower() in STARTERS:
            hint = statement_hint(name)
        else:
            hint = lambda: (not closest(name, ids) and statement_hint(name)) or suggest(name, ids, "modules")  # noqa: E731
        self.report.error(node.at, "unknown-module", f"there is no module '{name}'", hint)

    def _with_words(self, node: n.Action, module: Module) -> dict[str, n.Argument] | None:
        """The arguments by name, with the words after the module's id among them."""
        arguments: dict[str, n.Argument] = {}
        words, given = list(node.words), list(node.arguments)
        if words and module.op_key:
            word = words.pop(0)
            given.insert(0, n.Argument(word.at, module.op_key, n.Group(word.at, n.Const(word.at, word.name))))
            if not module.words and self.names.is_variable(word.name) and not node.arguments:
                message = f"'{word.name}' is passed as the operation word, not as the variable"
                self.report.warn(word.at, "operation", message, f"every argument has a name: write value={word.name}")
        if words and any("options" in each.parameters for each in module.operations.values()):
            given.append(n.Argument(words[0].at, "options", _literal([word.name for word in words], words[0].at)))
        elif words and not module.words and module.op_key and module.operations[None].extra:
            self.report.warn(
                words[0].at,
                "operation",
                f"'{module.id}' does not declare options, so it never sees this word",
                "pass it as name=value",
            )
        elif words:
            operation = module.operations.get(node.words[0].name) or next(iter(module.operations.values()))
            hint = f"every argument has a name, as in {next(iter(operation.parameters), 'name')}={words[0].name}"
            self.report.error(words[0].at, "operation", f"'{module.id}' does not take the word '{words[0].name}'", hint)
            return None
        for argument in given:
            name = module.op_key if argument.name == "op" and module.op_key else argument.name
            if name in arguments:
                hint = "keep one; to change a variable on the line below an action, write `set name = …`"
                self.report.error(argument.at, "repeated-argument", f"the argument '{name}' is given twice", hint)
            arguments[name] = argument
        self._made.append(given)
        return arguments

    def _operation(self, node: n.Action, module: Module, arguments: dict[str, n.Argument]) -> Any:
        """The operation, None if only the run can tell, or `MISSING` after an error."""
        if not module.words:
            return module.operations[None]
        given = arguments.get(module.op_key or "")
        if given is None:
            if None not in module.operations:
                self.report.error(
                    node.at,
                    "operation",
                    f"'{module.id}' needs an operation",
                    f"write one of {listed(module.words)} after it",
                )
            return module.operations.get(None, MISSING)
        value = given.value
        bare = type(value) is n.Name and value.name in module.words and not self.names.is_earlier_variable(value.name)
        word = value[1] if bare else constant(value)
        if word is MISSING or (self.inject_quoted and type(value) is n.Const and self.names.is_variable(str(word))):
            return None
        if type(word) is not str or word not in module.operations:

            def hint() -> str:
                elsewhere = (
                    not closest(str(word), module.words)
                    and all(each.traits.pure for each in module.operations.values())
                    and function_hint(str(word))
                )
                return elsewhere or suggest(str(word), module.words, "operations")

            self.report.error(value.at, "operation", f"'{module.id}' has no operation '{word}'", hint)
            return MISSING
        del arguments[module.op_key or ""]
        return module.operations[word]

    def _arguments(
        self, node: n.Action, module: Module, operation: Operation | None, given: dict[str, n.Argument]
    ) -> list[Passed]:
        passed, meant = [], set()
        for name, (at, _, value) in given.items():
            if operation and operation.extra and name not in operation.parameters:
                self._warn_if_assignment(node, given[name])
            parameter = operation.parameter(name) if operation else self._in_any(module, name)
            if parameter is None:
                known = [
                    each for op in ([operation] if operation else module.operations.values()) for each in op.parameters
                ]
                unused = [each for each in dict.fromkeys(known) if each not in given]
                meant.add(closest(name, unused) or (name == "prompt" and next(iter(unused), None)))
                label = operation.label if operation else module.id
                lone = name == "prompt" and at == value.at
                message = f"'{label}' takes no text without a name" if lone else f"'{label}' has no argument '{name}'"
                hint = (
                    f'write {unused[0]}="…"'
                    if lone and unused
                    else suggest(name, unused if closest(name, unused) else known, "arguments")
                )
                self.report.error(at, "unknown-argument", message, hint)
                if type(value) is not n.Name:
                    self.expressions.shape(value)
            elif (
                found := self._argument(
                    name, value, parameter._replace(name=name) if not parameter.name else parameter, operation
                )
            ) is not None:
                passed.append(found)
        for name, parameter in operation.parameters.items() if operation else ():
            if parameter.required and name not in given and name not in meant:
                if "default" in parameter.schema:
                    passed.append(Passed(name, _literal(parameter.schema["default"], node.at), None))
                    self.expressions.shape(passed[-1].value)
                else:
                    kinds = "any value" if parameter.shape is ANY else s.name_kinds(parameter.shape.kinds)
                    message = f"'{operation and operation.label}' needs the argument '{name}'"
                    self.report.error(node.at, "missing-argument", message, f"add {name}=… ({kinds})")
        return passed

    def _warn_if_assignment(self, node: n.Action, argument: n.Argument) -> None:
        """`n=n+1` on the line below a module that takes any arguments."""
        source, name = self.report.source, argument.name
        if node.target is None and self.names.is_variable(name) and source.line(argument.at) > source.line(node.at):
            own, first = (source.text.rfind("\n", 0, at) - at for at in (argument.at, node.at))
            if own >= first:
                message = f"this is an argument of '{node.module}', and does not change the variable '{name}'"
                self.report.warn(argument.at, "missing-set", message, f"write `set {name} = …`, or indent it")

    def _in_any(self, module: Module, name: str) -> Parameter | None:
        """A parameter of an operation that only the run can tell: as declared if all agree on it, else untyped."""
        found = [parameter for op in module.operations.values() if (parameter := op.parameter(name))]
        if name == module.op_key:
            return Parameter(name, {}, s.A_TEXT)
        if found and all(each.schema == found[0].schema for each in found):
            return found[0]._replace(required=False)
        return _ANYTHING if found else None

    def _argument(self, name: str, value: n.Expr, parameter: Parameter, operation: Operation | None) -> Passed | None:
        if type(value) is n.Name and value.name in parameter.choices and not self.names.is_earlier_variable(value.name):
            value = n.Const(value.at, value.name)
        elif type(value) is n.Const and type(value.value) is str:
            value = (
                self._future_names(value)
                if operation and name == operation.traits.futures_in
                else self._quoted(value, parameter)
            )
        self._made.append(value)
        self.names.quote_hint = self._quote_hint(value, parameter)
        shape = self.expressions.shape(value)
        self.names.quote_hint = None
        borrows = bool(operation and operation.traits.borrows)
        if (known := constant(value)) is not MISSING:
            try:
                fitted = fit(known, parameter, False)
            except PlanFailed as error:
                message, _, hint = error.message.partition(": ") if parameter.choices else (error.message, "", "")
                self.report.error(value.at, "argument-type", message, hint or None)
                return None
            if operation:
                if fitted is not MISSING and (fitted is not known or type(known) is float):
                    value = _literal(fitted, value.at)
                    self.expressions.shape(value)
                return None if fitted is MISSING else Passed(name, value, parameter if parameter.access else None)
        elif problem := _misfit(shape, parameter.shape, (name,), borrows):
            self.report.error(value.at, "argument-type", *problem)
        plain = not (parameter.choices or parameter.validate or parameter.access)
        return Passed(
            name, value, None if plain and operation and shape.only(parameter.shape.kinds & _AS_IT_IS) else parameter
        )

    def _quote_hint(self, value: n.Expr, parameter: Parameter) -> str | None:
        if type(value) is n.Name and parameter.choices:
            return suggest(value.name, map(str, parameter.choices), "choices")
        if type(value) in (n.Name, n.Path, n.Arithmetic, n.ListOf) and parameter.shape.kinds & (s.TEXT | s.LIST):
            written = re.compile(r"\[?([^\s,;{}\]]{0,60})").match(self.report.source.text, value.at)[1]  # type: ignore[index]
            return f'for text, write it in quotes: "{written}"' if written and not {*written} & {*"\"'("} else None
        return None

    def _future_names(self, text: n.Const) -> n.Expr:
        names = [name.strip() for name in text.value.split(",") if name.strip()]
        if not names:
            self.report.error(text.at, "argument-type", "join names no futures", "write futures=[f1, f2]")
        return n.ListOf(text.at, tuple(_path(text.at, name) for name in names))

    def _quoted(self, text: n.Const, parameter: Parameter) -> n.Expr:
        """A quoted argument that spells a variable is decided here, never from data at run time."""
        written, wanted = text.value, parameter.shape
        if len(written) > 200 or not _PATH.fullmatch(written):
            return text
        root, *keys = split_path(written)
        may_be_text = wanted.kinds & s.TEXT
        shape = self.names.binding(slots.variable(root)).shape
        if self.names.has_run(root) and (keys or self.inject_quoted or not may_be_text):
            shape = s.union(shape, self.names.binding(slots.result(self.names.outline.by_name[root].id)).shape)
        elif not self.names.is_variable(root):
            return text
        for key in keys:
            if may_be_text and not rules.can_hold(shape, key):
                return text
            shape = rules.member(shape, key)
        if self.inject_quoted or not may_be_text:
            return _path(text.at, written)
        if written in parameter.choices:
            return text
        texts = wanted.item is not None and not wanted.item.kinds & ~(s.TEXT | s.NULL)
        hint = f'write {written} for the variable, or ("{written}") for the text'
        if wanted.kinds & ~(s.TEXT | s.NULL | (s.LIST if texts else 0)):
            self.report.error(text.at, "quoted-name", f'"{written}" could mean the variable or the text', hint)
        else:
            self.report.warn(
                text.at, "quoted-name", f'"{written}" is passed as text, though a variable has that name', hint
            )
        return text

    def _output(self, operation: Operation, passed: tuple[Passed, ...]) -> Shape:
        for name, value, _ in passed:
            if name == operation.traits.result_schema_in and type(schema := constant(value)) is dict:
                with suppress(TypeError, AttributeError):  # the call itself says what is wrong with a schema
                    return Schemas(schema, effort=300).shape(schema)
        like = next((each.value for each in passed if each.name == operation.traits.result_like), None)
        if like is None:
            return operation.output
        shape = s.without(self.expressions.shapes[id(like)], ~operation.output.kinds)
        return shape._replace(sure=False) if shape.kinds else operation.output


def _path(at: int, written: str) -> n.Expr:
    root, *keys = split_path(written) or [written]
    return n.Path(at, n.Name(at, root), tuple(n.Const(at, key) for key in keys)) if keys else n.Name(at, root)


def _misfit(given: Shape, wanted: Shape, path: tuple[Any, ...], borrows: bool) -> tuple[str, str | None] | None:
    """A message and a hint if no value of one shape can be passed for the other."""
    found, name = given.kinds & ~s.NULL, spell(path[0], path[1:])
    if found == s.FUTURE and not (borrows and wanted is ANY):
        return f"'{name}' is a future, which has no value yet", JOIN_FIRST
    convertible = rules.NUMERIC if wanted.kinds & rules.NUMERIC else 0
    if found and not found & (wanted.kinds | convertible):
        hint = (
            "put it in a list: [x]"
            if wanted.kinds & s.LIST
            else "str(x) makes text of it"
            if wanted.kinds & s.TEXT
            else None
        )
        return f"'{name}' must be {s.name_kinds(wanted.kinds)}, but this is {s.name_kinds(found)}", hint
    if found == s.LIST and given.item and wanted.item:
        return _misfit(given.item, wanted.item, (*path, 0), borrows)
    for key, inner in given.fields.items() if found == s.OBJECT and wanted is not ANY else ():
        if wanted.closed and key not in wanted.fields:
            return f"'{name}' has no field '{key}'", suggest(key, wanted.fields, "fields")
        if key in wanted.fields and (problem := _misfit(inner, wanted.fields[key], (*path, key), borrows)):
            return problem
    return None
