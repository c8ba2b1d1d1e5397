"""The shape of each expression, and the mistakes that shapes reveal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import assert_never

from ..spelling import closest, counted, suggest
from ..syntax import nodes as n
from ..syntax.written import constant_key, is_over_entries, spelled, spelled_path
from ..values import shape_rules as rules, shapes as s
from ..values.budget import checkpoint
from ..values.functions import TYPE_NAMES
from ..values.kinds import describe
from ..values.numbers import parse_number
from ..values.shapes import ANY, NOTHING, NULL, Shape
from ..values.text import to_text
from ..values.unpacking import is_named_like_index, unclear_pairs
from .definitions import Function, FunctionUse
from .names import Names
from .report import Hint

#: How many keys of a path under EXISTS are remembered as tested.
_MOST_TESTED_KEYS = 8


class ExpressionChecker:
    def __init__(self, names: Names) -> None:
        self.names = names
        self.report = names.report
        self.flow = names.flow
        self.shapes = names.facts.shapes
        self.modules = names.resolver.modules
        self.functions = names.resolver.resolved.functions
        #: Each holder and field that EXISTS or `in` has tested for. A later read may be behind that test.
        self._tested: set[tuple[str, str | int | None]] = set()

    def shape(self, expr: n.Expr, guarded: bool = False) -> Shape:
        """`guarded` is true under `??` and `EXISTS`, where a name may be unset and a field missing."""
        checkpoint()
        match expr:  # The most frequent come first.
            case n.Name():
                shape = self.names.read(expr, None, guarded)
            case n.Const():
                shape = s.scalar_shape(expr.value)
            case n.Path():
                shape = self._path(expr, guarded)
            case n.Compare():
                shape = self._compare(expr)
            case n.Arithmetic():
                shape = self._arithmetic(expr)
            case n.Logic():
                shape = self._fallback(expr, guarded) if expr.operator == "??" else self._logic(expr, guarded)
            case n.FunctionCall():
                shape = self._function_call(expr)
            case n.ListOf():
                shape = s.list_shape(s.union_of([self.shape(item) for item in expr.items]))
            case n.ObjectOf():
                shape = self._object(expr)
            case n.Template():
                shape = self._template(expr)
            case n.Group():
                shape = self.shape(expr.inner, guarded)
            case n.Comprehension():
                shape = self._comprehension(expr)
            case n.Unary():
                shape = self._unary(expr)
            case n.Choice():
                shape = self._choice(expr, guarded)
            case n.Slice():
                shape = self._slice(expr, guarded)
            case _:
                assert_never(expr)
        self.shapes[expr] = shape
        return shape

    def needs(self, expr: n.Expr, kinds: int, label: str, hint: Hint = None, wanted: str = "") -> Shape:
        """The shape of a value that `label` needs to be of one of these kinds. `wanted` names them for an error.

        One that can only be null is let pass, since it may stand behind a test for that.
        """
        shape = self.shape(expr)
        found = shape.kinds & ~NULL
        if found and not found & kinds:
            wanted = wanted or s.name_kinds(s.NUMBER if kinds == s.NUMERIC else kinds)
            message = f"{label} needs {wanted}, but {spelled(expr)} is {s.name_kinds(found)}"
            self.report.error(expr, "type", message, self.modules.join_hint if found == s.FUTURE else hint)
        return shape

    def value(self, expr: n.Expr, guarded: bool = False) -> Shape:
        """The shape of a value that is looked at, and so must not be a future."""
        shape = self.shape(expr, guarded)
        if shape.kinds == s.FUTURE:
            message = f"{spelled(expr)} is a future, which has no value yet"
            self.report.error(expr, "type", message, self.modules.join_hint)
        return shape

    def key(self, expr: n.Expr) -> Shape:
        return self.needs(expr, s.SCALAR, "a key or index")

    def loop(self, loop: n.Each | n.Clause) -> list[Shape]:
        """The shape of each of a loop's names."""
        names = loop.names
        source = loop.source
        if is_over_entries(loop):
            assert type(source) is n.FunctionCall
            self.shape(source)
            return [s.A_TEXT, rules.any_value(self.shapes[source.arguments[0]])]
        if loop.unpacks:
            return self._unpacked(loop)
        if len(names) == 1:
            hint = "to count, write range(n); for an object, use keys(o), or two names and entries(o)"
            return [rules.element(self.needs(source, s.LIST | s.TEXT, "a loop with one name", hint))]
        shape = self.needs(source, s.LIST | s.TEXT | s.OBJECT, "a loop", "to count, write range(n)")
        first, second = (target.name for target in names)
        if not is_named_like_index(second):
            if _lengths_of_items(source) == {2}:
                self.report.error(names[1], "pair-names", *unclear_pairs(first, second))
            elif _zipped_lists(source):
                message = f"'{first}' is each item of the zip and '{second}' its index; two names do not unpack"
                self.report.warn(names[1], "zip-names", message, "write a name for each list: `each [a, b, c] in …`")
        return rules.loop_pair(shape)

    def _unpacked(self, loop: n.Each | n.Clause) -> list[Shape]:
        count = len(loop.names)
        source = loop.source
        item = rules.element(self.needs(source, s.LIST, "a loop that unpacks", "for an object, write entries(o)"))
        if item.kinds & ~NULL and not item.kinds & s.LIST:
            message = f"only a list can be unpacked, but each item of {spelled(source)} is {s.name_kinds(item.kinds)}"
            self.report.error(source, "type", message, "write one name, or (item, index)")
        elif others := _lengths_of_items(source) - {count, None}:
            message = f"the loop unpacks {counted(count, 'name')} from a list of {others.pop()}"
            self.report.error(source, "type", message, "write a name for each part, and _ for one that is unused")
        elif lists := _zipped_lists(source):
            return [rules.element(self.shapes[each]) for each in lists]
        return [rules.element(s.without(item, ~s.LIST))] * count

    # Values that are built

    def _template(self, node: n.Template) -> Shape:
        quote_hint = self.names.quote_hint
        self.names.quote_hint = None  # A word inside `${…}` is meant as a name.
        for part in node.parts:
            self.value(part)
        self.names.quote_hint = quote_hint
        return s.A_TEXT

    def _object(self, node: n.ObjectOf) -> Shape:
        fields: dict[str, Shape] = {}
        computed = NOTHING
        for key, value in zip(node.keys, node.values):
            self.needs(key, s.SCALAR, "an object's key")
            shape = self.shape(value)
            written = constant_key(key)
            if written is None:
                computed = s.union(computed, shape)
                continue
            name = to_text(written)
            if name in fields:
                self.report.warn(key, "repeated-key", f"the key '{name}' is given twice; the last one wins", "keep one")
            fields[name] = shape
        # A computed key may turn out to be any of the written ones.
        return s.object_shape({name: s.union(shape, computed) for name, shape in fields.items()}, computed)

    def _comprehension(self, node: n.Comprehension) -> Shape:
        before = self.flow.save()
        for clause in node.clauses:
            for target, shape in zip(clause.names, self.loop(clause)):
                self.names.local_shapes[self.names.symbols[target]] = shape
            for condition in clause.conditions:
                self.value(condition)
                self.names.assume(condition, True)
        if node.key:
            self.needs(node.key, s.SCALAR, "an object's key")
        shape = self.shape(node.value)
        self.flow.restore(before)
        return s.object_shape({}, shape) if node.key else s.list_shape(shape)

    # Parts of values

    def _path(self, node: n.Path, guarded: bool) -> Shape:
        root = node.root
        if type(root) is n.Name:
            first = constant_key(node.keys[0])
            shape = self.names.read(root, "" if first is None else first, guarded)
            self.shapes[root] = shape
        else:
            shape = self.shape(root, guarded)
        guarded = guarded or node.is_optional
        for depth, key in enumerate(node.keys):
            holder = shape
            name = constant_key(key)
            if name is None:
                shape = rules.any_member(holder, self.key(key))
                continue
            self.shapes[key] = s.scalar_shape(name)
            shape = rules.member(holder, name)
            if not rules.can_hold(holder, name):
                self._no_field(spelled_path(root, node.keys[:depth]), holder, key, guarded)
                if guarded and not holder.sure:
                    shape = ANY
        return shape

    def _no_field(self, parent: str, holder: Shape, key: n.Expr, guarded: bool) -> None:
        name = constant_key(key)

        def hint() -> str | None:
            if holder.kinds & s.OBJECT:
                return _field_hint(str(name), holder)
            if holder.kinds & s.LIST:
                return f"write .length, [0].{name} for the first item, or [x.{name} for x in …] for all"
            return self.modules.join_hint() if holder.kinds & s.FUTURE else None

        if holder.kinds & s.OBJECT:
            message = f"{parent} has no field '{name}'"
        else:
            message = f"{parent} is {s.name_kinds(holder.kinds & ~NULL)}, which has no field '{name}'"
        if guarded or (parent, name) in self._tested:
            self.report.warn(key, "unknown-field", message, hint)
        else:
            self.report.error(key, "unknown-field", message, hint)

    def _slice(self, node: n.Slice, guarded: bool) -> Shape:
        shape = self.shape(node.value, True) if guarded else self.needs(node.value, s.LIST | s.TEXT, "a slice")
        for bound in (node.lower, node.upper):
            if bound:
                self.needs(bound, s.NUMERIC, "a slice")
        return s.without(shape, ~(s.LIST | s.TEXT | NULL))

    # Functions and operators

    def _function_call(self, node: n.FunctionCall) -> Shape:
        if use := self.names.resolver.resolved.calls.get(node):
            self._require_pure(node, use.function)
            return self.own_function(node, use)
        builtin = self.functions.get(node)
        if builtin is None:
            for argument in (*node.arguments, *(each.value for each in node.named)):
                self.shape(argument)
            return ANY
        first, *others = node.arguments
        hint = None if builtin.parameters == "x" else f"write {builtin.form}"
        wanted = "text" if builtin.parameters.startswith("text") else ""
        first_shape = self.needs(first, builtin.takes, f"{builtin.name}()", hint, wanted)
        return builtin.result([first_shape, *map(self.value, others)])

    def own_function(self, call: n.Node, use: FunctionUse) -> Shape:
        return use.function.result(call, [self.shape(argument) for argument in use.arguments])

    def _require_pure(self, node: n.FunctionCall, function: Function) -> None:
        if function.impure_at:
            line = self.report.source.line(function.impure_at.start)
            message = f"'{function.name}' does more than compute, on line {line}, so it cannot stand in an expression"
            arguments = "".join(f" {name}=…" for name in function.parameters)
            self.report.error(node, "def", message, f"call it on its own line: `{function.name}{arguments} -> result`")

    def _unary(self, node: n.Unary) -> Shape:
        operand = node.operand
        if node.operator == "-":
            return rules.operate("-", s.scalar_shape(0), self._number(operand, "-"))
        if node.operator == "not":
            self.value(operand)
            return s.A_BOOL
        self.shape(operand, guarded=True)
        if type(operand) is n.Path:
            for depth, key in enumerate(operand.keys[:_MOST_TESTED_KEYS]):
                self._tested.add((spelled_path(operand.root, operand.keys[:depth]), constant_key(key)))
        return s.A_BOOL

    def _number(self, expr: n.Expr, operator: str) -> Shape:
        if type(expr) is n.Const and type(expr.value) is str and parse_number(expr.value) is None:
            message = f"'{operator}' needs a number, but this is text"
            self.report.error(expr, "type", message, lambda: self._text_operand_hint(operator))
        return self.needs(expr, s.NUMERIC, f"'{operator}'")

    def _text_operand_hint(self, operator: str) -> str | None:
        if operator == "*" and (call := self.modules.call_of("pad")):
            return f"to repeat text, use `{call}`"
        return "put a comma before a negative item" if operator == "-" else None

    def _compare(self, node: n.Compare) -> Shape:
        if node.operator in ("==", "!="):
            self.value(node.left)
            self.value(node.right)
            self._check_type_names(node.left, [node.right])
            self._check_type_names(node.right, [node.left])
        elif node.operator in ("in", "not in"):
            self.value(node.left)
            self.needs(node.right, s.LIST | s.TEXT | s.OBJECT, "'in'")
            self._tested.add((spelled(node.right), constant_key(node.left)))
            self._check_type_names(node.left, node.right.items if type(node.right) is n.ListOf else [])
        else:
            for side in (node.left, node.right):
                self.needs(side, s.NUMERIC, f"'{node.operator}'", "it orders numbers or texts; len(x) is a size")
        return s.A_BOOL

    def _check_type_names(self, value: n.Expr, others: Sequence[n.Expr]) -> None:
        """`type(x) == "string"` would be false for every value."""
        if type(value) is n.FunctionCall and value.function == "type":
            for other in others:
                if type(other) is n.Const and other.value not in TYPE_NAMES:
                    hint = "it gives one of " + ", ".join(f'"{name}"' for name in TYPE_NAMES)
                    self.report.error(other, "type", f"type() never gives {describe(other.value)}", hint)

    def _arithmetic(self, node: n.Arithmetic) -> Shape:
        first, *others = node.operands
        shape = self.value(first) if node.operators[0] == "+" else self._number(first, node.operators[0])
        for operator, operand in zip(node.operators, others):
            if operator == "+":
                right = self.value(operand)
                self._check_addition(shape, right, operand)
            else:
                right = self._number(operand, operator)
            shape = rules.operate(operator, shape, right)
        return shape

    def _check_addition(self, left: Shape, right: Shape, operand: n.Expr) -> None:
        a = left.kinds & s.DATA & ~NULL
        b = right.kinds & s.DATA & ~NULL
        may_add = (a & s.NUMBER and b & s.NUMBER) or a & b & (s.LIST | s.OBJECT) or rules.may_join(a, b)
        if a and b and not may_add:
            hint = "to append an item, write `xs + [item]`" if a & s.LIST else 'to make text, write str(x) or "${x}"'
            self.report.error(operand, "type", f"cannot add {s.name_kinds(a)} and {s.name_kinds(b)}", hint)

    def _fallback(self, node: n.Logic, guarded: bool) -> Shape:
        if type(node.operands[0]) is n.Arithmetic:
            message = "arithmetic is never null, so this ?? does nothing"
            self.report.warn(node, "fallback", message, "write a + (b ?? 0)")
        for operand in node.operands[1:]:
            if type(operand) is n.Arithmetic:
                message = "arithmetic on the right of ?? needs parentheses"
                self.report.error(operand, "fallback", message, "write (a ?? 0) + 1, or a ?? (0 + 1)")
        *leading, last = node.operands
        outcomes = [s.without(self.shape(operand, guarded=True), NULL) for operand in leading]
        return s.union_of([*outcomes, self.shape(last, guarded)])

    def _logic(self, node: n.Logic, guarded: bool) -> Shape:
        """Each operand is checked in the knowledge that the earlier ones did not settle the result."""
        before = self.flow.save()
        *leading, last = node.operands
        outcomes = []
        for operand in leading:
            shape = self.value(operand, guarded)
            outcomes.append(s.without(shape, NULL) if node.operator == "or" else shape)
            self.names.assume(operand, node.operator == "and")
        outcomes.append(self.shape(last, guarded))
        self.flow.restore(before)
        return s.union_of(outcomes)

    def _choice(self, node: n.Choice, guarded: bool) -> Shape:
        before = self.flow.save()
        outcomes = []
        for condition, value in zip(node.conditions, node.values):
            self.value(condition)
            undecided = self.flow.save()
            self.names.assume(condition, True)
            outcomes.append(self.shape(value, guarded))
            self.flow.restore(undecided)
            self.names.assume(condition, False)
        outcomes.append(self.shape(node.values[-1], guarded))
        self.flow.restore(before)
        return s.union_of(outcomes)


def _zipped_lists(source: n.Expr) -> tuple[n.Expr, ...]:
    return source.arguments if type(source) is n.FunctionCall and source.function == "zip" else ()


def _lengths_of_items(source: n.Expr) -> set[int | None]:
    """Those of the lists in a list, as far as its text shows them. None stands for any other item."""
    if type(source) is n.ListOf:
        return {len(item.items) if type(item) is n.ListOf else None for item in source.items}
    return {len(_zipped_lists(source)) or None}


def _field_hint(name: str, holder: Shape) -> str:
    if name in ("length", "count", "size"):
        return f"write len(…) for an object's size; {suggest(name, holder.fields, 'fields')}"
    for outer, inner in holder.fields.items():
        if name in inner.fields and not closest(name, holder.fields):
            return f"did you mean '{outer}.{name}'?"
    return suggest(name, holder.fields, "fields")
