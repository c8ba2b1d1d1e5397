"""Each action against its module's description: the operation, which arguments there are, and the result."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ..modules.description import Module, Operation, Parameter, Schema
from ..modules.schemas import Schemas
from ..spelling import closest, listed, suggest
from ..syntax import nodes as n
from ..syntax.hints import function_hint
from ..syntax.written import constant, literal
from ..values import shapes as s
from ..values.budget import checkpoint
from ..values.paths import MISSING
from ..values.shapes import ANY, Shape
from .arguments import ArgumentChecker
from .expressions import ExpressionChecker
from .facts import CallFacts, Passed

#: An action's arguments by name.
_Given = dict[str, n.Argument]
#: How much of a schema that a plan gives for a result is read, as `Schemas` counts it.
_SCHEMA_EFFORT = 300


class ActionChecker:
    def __init__(self, expressions: ExpressionChecker, inject_quoted: bool) -> None:
        self.expressions = expressions
        self.names = expressions.names
        self.report = expressions.report
        self.inject_quoted = inject_quoted
        self.values = ArgumentChecker(expressions, inject_quoted)

    def result(self, node: n.Action) -> Shape:
        """Check an action, and give the shape of its value."""
        checkpoint()
        module = self.names.resolver.resolved.modules.get(node)
        given = self._given(node, module) if module else None
        if module is None or given is None:
            for argument in node.arguments:
                self._check_alone(argument.value)
            return ANY
        if self._is_picked_by_the_run(module, given):
            operation = None
        elif (operation := self._operation(node, module, given)) is None:
            return ANY
        passed = self._passed(node, module, operation, given)
        if operation and _only_reads(operation, passed):
            operation = replace(operation, traits=replace(operation.traits, read_only=True))
        self.names.facts.calls[node] = CallFacts(module, operation, passed)
        shape = self._output(operation, passed) if operation else ANY
        return s.list_shape(shape, s.FUTURE) if node.is_async else shape

    def _check_alone(self, value: n.Expr) -> None:
        """Check a value whose parameter is unknown. A bare word may be one of its choices, and so is left alone."""
        if type(value) is not n.Name:
            self.expressions.shape(value)

    # The words after the module's id

    def _given(self, node: n.Action, module: Module) -> _Given | None:
        """The arguments, with those that the words stand for. None after an error.

        The first word is the operation, if the module takes one. Any others are the argument `options`.
        """
        arguments = list(node.arguments)
        words = node.words
        if words and module.op_key:
            arguments.insert(0, self._operation_argument(node, module, module.op_key))
            words = words[1:]
        if words and any("options" in each.parameters for each in module.operations.values()):
            span = n.Span(words[0].start, words[-1].end)
            options = literal([word.text for word in words], span)
            arguments.append(n.Argument(span.start, span.end, "options", span.start, options))
        elif words and not self._tolerates(node, module, words[0]):
            return None
        given: _Given = {}
        for argument in arguments:
            name = module.op_key if argument.name == "op" and module.op_key else argument.name
            if name in given:
                hint = "keep one; to change a variable on the line below an action, write `set name = …`"
                self.report.error(argument, "repeated-argument", f"the argument '{name}' is given twice", hint)
            given[name] = argument
        return given

    def _operation_argument(self, node: n.Action, module: Module, name: str) -> n.Argument:
        word = node.words[0]
        if not module.words and not node.arguments and self.names.is_variable(word.text):
            message = f"'{word.text}' is passed as the operation word, not as the variable"
            self.report.warn(word, "operation", message, f"every argument has a name: write value={word.text}")
        # In parentheses, text is never taken for the name of a variable.
        value = n.Group(word.start, word.end, literal(word.text, word))
        return n.Argument(word.start, word.end, name, word.start, value)

    def _tolerates(self, node: n.Action, module: Module, word: n.Word) -> bool:
        """Report a word that the module has no use for. It is only a warning if the module takes any arguments."""
        if not module.words and module.op_key and module.operations[None].extra:
            message = f"'{module.id}' does not declare options, so it never sees this word"
            self.report.warn(word, "operation", message, "pass it as name=value")
            return True
        operation = module.operations.get(node.words[0].text) or next(iter(module.operations.values()))
        example = next(iter(operation.parameters), "name")
        hint = f"every argument has a name, as in {example}={word.text}"
        self.report.error(word, "operation", f"'{module.id}' does not take the word '{word.text}'", hint)
        return False

    # The operation

    def _word(self, module: Module, value: n.Expr) -> object:
        """The operation word that a value stands for, or `MISSING` if only the run can tell."""
        if type(value) is n.Name and value.name in module.words and not self.names.is_earlier_variable(value.name):
            return value.name
        if self.inject_quoted and type(value) is n.Const and self.names.is_variable(str(value.value)):
            return MISSING
        return constant(value)

    def _is_picked_by_the_run(self, module: Module, given: _Given) -> bool:
        argument = given.get(module.op_key) if module.op_key else None
        return argument is not None and bool(module.words) and self._word(module, argument.value) is MISSING

    def _operation(self, node: n.Action, module: Module, given: _Given) -> Operation | None:
        """The operation that the plan names, whose word is taken out of `given`. None after an error."""
        if not module.words:
            return module.operations[None]
        if module.op_key is None or module.op_key not in given:
            if None not in module.operations:
                hint = f"write one of {listed(module.words)} after it"
                self.report.error(node.module, "operation", f"'{module.id}' needs an operation", hint)
            return module.operations.get(None)
        value = given.pop(module.op_key).value
        word = self._word(module, value)
        if type(word) is str and word in module.operations:
            return module.operations[word]
        message = f"'{module.id}' has no operation '{word}'"
        self.report.error(value, "operation", message, lambda: self._operation_hint(module, str(word)))
        return None

    def _operation_hint(self, module: Module, word: str) -> str:
        """What a module of pure operations lacks, the language itself may do."""
        is_pure = all(each.traits.pure for each in module.operations.values())
        if is_pure and not closest(word, module.words) and (hint := function_hint(word, self.expressions.modules)):
            return hint
        return suggest(word, module.words, "operations")

    # The arguments

    def _passed(self, node: n.Action, module: Module, operation: Operation | None, given: _Given) -> tuple[Passed, ...]:
        passed: list[Passed] = []
        #: The parameters that an unknown argument was likely meant for, which are not reported as missing too.
        meant: set[str | None] = set()
        for name, argument in given.items():
            parameter = operation.parameter(name) if operation else _parameter_of_any(module, name)
            if parameter is None:
                meant.add(self._unknown_argument(module, operation, name, given))
                self._check_alone(argument.value)
                continue
            if operation and name not in operation.parameters:
                self._warn_if_assignment(node, argument)
            if checked := self.values.check(name, argument.value, parameter, operation):
                passed.append(checked)
        if operation:
            for name, parameter in operation.parameters.items():
                if parameter.required and name not in given and name not in meant:
                    passed += self._missing_argument(node, operation, parameter)
        return tuple(passed)

    def _unknown_argument(self, module: Module, operation: Operation | None, name: str, given: _Given) -> str | None:
        """Report it, and give the parameter that was likely meant."""
        argument = given[name]
        label = operation.label if operation else module.id
        operations = [operation] if operation else module.operations.values()
        known = [each for one in operations for each in one.parameters]
        unused = [each for each in dict.fromkeys(known) if each not in given]
        match = closest(name, unused)
        message = f"'{label}' has no argument '{name}'"
        hint = f"did you mean '{match}'?" if match else suggest(name, known, "arguments")
        if name == "prompt" and argument.is_implied:
            message = f"'{label}' takes no text without a name"
            hint = f'write {unused[0]}="…"' if unused else hint
        self.report.error(argument.name_span, "unknown-argument", message, hint)
        return match or (unused[0] if name == "prompt" and unused else None)

    def _missing_argument(self, node: n.Action, operation: Operation, parameter: Parameter) -> list[Passed]:
        """A schema may require an argument and yet give it a default, which is then passed."""
        name = parameter.name
        if "default" in parameter.schema:
            default = literal(parameter.schema["default"], node)
            self.expressions.shape(default)
            return [Passed(name, default, None)]
        kinds = "any value" if parameter.shape is ANY else s.name_kinds(parameter.shape.kinds)
        message = f"'{operation.label}' needs the argument '{name}'"
        self.report.error(node, "missing-argument", message, f"add {name}=… ({kinds})")
        return []

    def _warn_if_assignment(self, node: n.Action, argument: n.Argument) -> None:
        """`n=n+1`, not indented, on the line below a module that takes any arguments."""
        name = argument.name
        if node.target or not self.names.is_variable(name):
            return
        action_line, action_column = self.report.source.position(node.start)
        line, column = self.report.source.position(argument.start)
        if line > action_line and column <= action_column:
            message = f"this is an argument of '{node.module.text}', and does not change the variable '{name}'"
            self.report.warn(argument, "missing-set", message, f"write `set {name} = …`, or indent it")

    # The result

    def _output(self, operation: Operation, passed: tuple[Passed, ...]) -> Shape:
        traits = operation.traits
        values = {each.name: each.value for each in passed} if traits.result_schema_in or traits.result_like else {}
        if traits.result_schema_in in values and (schema := self._schema_in(values[traits.result_schema_in])):
            with suppress(TypeError, AttributeError):  # The call itself says what is wrong with a schema.
                return Schemas(schema, effort=_SCHEMA_EFFORT).shape(schema)
        if traits.result_like in values:
            shape = s.without(self.expressions.shapes[values[traits.result_like]], ~operation.output.kinds)
            if shape.kinds:
                return shape._replace(sure=False)
        return operation.output

    def _schema_in(self, value: n.Expr) -> Schema | None:
        """The schema that a constant spells out, as an object or in the listing's notation."""
        written = constant(value)
        if type(written) is not str:
            return written if type(written) is dict else None
        from ..values.notation import schema_from_text

        try:
            return schema_from_text(written)
        except ValueError as error:
            hint = 'write one such as "[{name: text, rating: number}]"'
            self.report.error(value, "argument-type", f"this is no type: {error}", hint)
            return None


def _only_reads(operation: Operation, passed: tuple[Passed, ...]) -> bool:
    """Whether the arguments make this call of the operation read-only."""
    conditions = operation.traits.read_only_if
    if not conditions:
        return False
    values = {name: each.schema.get("default", MISSING) for name, each in operation.parameters.items()}
    values |= {each.name: constant(each.value) for each in passed if each.name in conditions}
    return all(values.get(name, MISSING) in list(allowed) for name, allowed in conditions.items())


def _parameter_of_any(module: Module, name: str) -> Parameter | None:
    """A parameter of an operation that only the run can tell: as declared if all agree on it, else untyped."""
    if name == module.op_key:
        return Parameter(name, {}, s.A_TEXT)
    found = [parameter for each in module.operations.values() if (parameter := each.parameter(name))]
    if not found:
        return None
    if all(each.schema == found[0].schema for each in found):
        return found[0]._replace(required=False)
    return Parameter(name, {}, ANY)
