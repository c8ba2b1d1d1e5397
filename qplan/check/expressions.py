"""The shape of each expression, and the mistakes that shapes reveal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..spelling import closest, suggest
from ..syntax import nodes as n
from ..syntax.hints import function_hint
from ..values import shapes as s
from ..values.budget import checkpoint
from ..values.functions import FUNCTIONS
from ..values.kinds import parse_number
from ..values.paths import spell
from ..values.shapes import ANY, NOTHING, NULL, Shape
from ..values.text import to_text
from . import rules, slots
from .names import Names

JOIN_FIRST = "join it first: `join futures=[f] -> results`"
_MOST_CLAUSES = 16


def constant_key(key: n.Expr) -> Any:
    """The text or number that a key is written as, or None."""
    return key.value if type(key) is n.Const and type(key.value) in (str, int) else None


def is_entries(source: n.Expr, names: tuple[n.Name, ...]) -> bool:
    """Two names directly over `entries(…)` are key and value."""
    return len(names) == 2 and type(source) is n.Call and source.function == "entries" and len(source.arguments) == 1


def spelled(expr: n.Expr) -> str:
    """A short name for a value, for messages."""
    if type(expr) is n.Path:
        keys = [constant_key(key) for key in expr.keys]
        return spell(spelled(expr.root), keys) if None not in keys else f"{spelled(expr.root)}[…]"
    return expr.name if type(expr) is n.Name else f"{expr.function}(…)" if type(expr) is n.Call else "the value"


class Expressions:
    def __init__(self, names: Names) -> None:
        self.names, self.report, self.flow, self.shapes = names, names.report, names.flow, names.facts.shapes
        #: The fields that EXISTS or `in` has tested for, each after its holder. A later read may be behind that test.
        self._tested: set[tuple[str, Any]] = set()

    def shape(self, expr: n.Expr, guarded: bool = False) -> Shape:
        """`guarded` is true under `??` and `EXISTS`, where a name may be unset and a field missing."""
        checkpoint()
        shape = self.shapes[id(expr)] = _RULES[type(expr)](self, expr, guarded)
        return shape

    def needs(self, expr: n.Expr, kinds: int, user: str, hint: str | None = None) -> Shape:
        """The shape of a value that must be of one of these kinds. One that can only be null may be dead code."""
        shape = self.shape(expr)
        found = shape.kinds & ~NULL
        if found and not found & kinds:
            hint = JOIN_FIRST if found == s.FUTURE else hint
            message = f"{user} needs {s.name_kinds(kinds & ~s.TEXT if kinds == rules.NUMERIC else kinds)}"
            self.report.error(expr.at, "type", f"{message}, but {spelled(expr)} is {s.name_kinds(found)}", hint)
        return shape

    def value(self, expr: n.Expr) -> Shape:
        """The shape of a value that is looked at, and so must not be a future."""
        shape = self.shape(expr)
        if shape.kinds == s.FUTURE:
            message = f"{spelled(expr)} is a future, which has no value yet"
            self.report.error(expr.at, "type", message, JOIN_FIRST)
        return shape

    def const(self, node: n.Const, _: bool) -> Shape:
        return s.scalar_shape(node.value)

    def name(self, node: n.Name, guarded: bool) -> Shape:
        return self.names.read(node, None, guarded)

    def group(self, node: n.Group, guarded: bool) -> Shape:
        return self.shape(node.inner, guarded)

    def template(self, node: n.Template, _: bool) -> Shape:
        hint, self.names.quote_hint = self.names.quote_hint, None
        for part in node.parts:
            self.value(part)
        self.names.quote_hint = hint
        return s.A_TEXT

    def list_of(self, node: n.ListOf, _: bool) -> Shape:
        return s.list_shape(s.union_of([self.shape(item) for item in node.items]))

    def object_of(self, node: n.ObjectOf, _: bool) -> Shape:
        fields: dict[str, Shape] = {}
        rest = NOTHING
        for key, value in zip(node.keys, node.values):
            self.needs(key, rules.NUMERIC | s.BOOL, "an object's key")
            shape, name = self.shape(value), constant_key(key)
            if name is None:
                rest = s.union(rest, shape)
                continue
            if to_text(name) in fields:
                self.report.warn(
                    key.at, "repeated-key", f"the key '{name}' is given twice; the last one wins", "keep one"
                )
            fields[to_text(name)] = shape
        return s.object_shape({name: s.union(shape, rest) for name, shape in fields.items()}, rest)

    def comprehension(self, node: n.Comprehension, _: bool) -> Shape:
        outer, start, reached = self.names.local, self.flow.position, self.flow.reached
        if len(node.clauses) > _MOST_CLAUSES:
            message = f"a comprehension takes at most {_MOST_CLAUSES} `for`s, which is its depth limit"
            self.report.error(node.at, "limit", message, "split it in two")
        for clause in node.clauses[: _MOST_CLAUSES + 1]:
            found = self.loop(clause.names, clause.source)
            self.names.local = self.names.local | {name.name: (slots.local(*name), shape) for name, shape in found}
            for condition in clause.conditions:
                self.value(condition)
                self.names.assume(condition, True)
        if node.key:
            self.needs(node.key, rules.NUMERIC | s.BOOL, "an object's key")
        shape = self.shape(node.value)
        self.names.local = outer
        self.forget(start, reached)
        return s.object_shape({}, shape) if node.key else s.list_shape(shape)

    def forget(self, start: int, reached: bool) -> None:
        """Drop what was assumed inside an expression."""
        if self.flow.position != start:
            self.flow.resume(start)
            self.flow.reached = reached

    def loop(self, names: tuple[n.Name, ...], source: n.Expr) -> list[tuple[n.Name, Shape]]:
        """Each of a loop's names with its shape."""
        if len(names) == 1:
            hint = "to count, write range(n); for an object, use keys(o), or two names and entries(o)"
            return [(names[0], rules.element(self.needs(source, s.LIST | s.TEXT, "a loop with one name", hint)))]
        shape = self.needs(source, s.LIST | s.TEXT | s.OBJECT, "a loop", "to count, write range(n)")
        if names[0].name == names[1].name:
            self.report.error(names[1].at, "syntax", "a loop's two names must differ", "write (item, index)")
        if type(source) is n.Call and source.function == "zip":
            message = f"'{names[0].name}' is each pair and '{names[1].name}' its index; two names do not unpack a zip"
            self.report.warn(names[1].at, "zip-names", message, "write one name, and read pair[0] and pair[1]")
        if is_entries(source, names):
            return list(zip(names, (s.A_TEXT, rules.any_value(self.shapes[id(source.arguments[0])]))))  # type: ignore[union-attr]
        return list(zip(names, rules.loop_names(shape)))

    def path(self, node: n.Path, guarded: bool) -> Shape:
        root = node.root
        if type(root) is n.Name:
            first = constant_key(node.keys[0])
            shape = self.shapes[id(root)] = self.names.read(root, "" if first is None else first, guarded)
        else:
            shape = self.shape(root, guarded)
        for depth, key in enumerate(node.keys):
            name, holder = constant_key(key), shape
            if name is None:
                shape = rules.any_member(holder, self.needs(key, rules.NUMERIC | s.BOOL, "a key or index"))
                continue
            self.shapes[id(key)] = s.scalar_shape(name)
            shape = rules.member(holder, name)
            if not rules.can_hold(holder, name):
                self.no_field(n.Path(node.at, root, node.keys[:depth]), key.at, name, holder, guarded)
                shape = ANY if guarded and not holder.sure else shape
        return shape

    def no_field(self, parent: n.Path, at: int, name: Any, holder: Shape, guarded: bool) -> None:
        hint: Any
        if holder.kinds & s.OBJECT:
            message, hint = f"{spelled(parent)} has no field '{name}'", lambda: _field_hint(str(name), holder)
        else:
            message = f"{spelled(parent)} is {s.name_kinds(holder.kinds & ~NULL)}, which has no field '{name}'"
            hint = JOIN_FIRST if holder.kinds & s.FUTURE else None
            if holder.kinds & s.LIST:
                hint = f"write .length, [0].{name} for the first item, or [x.{name} for x in …] for all"
        is_tested = guarded or (spelled(parent), name) in self._tested
        (self.report.warn if is_tested else self.report.error)(at, "unknown-field", message, hint)

    def slice_of(self, node: n.Slice, guarded: bool) -> Shape:
        shape = self.shape(node.value, True) if guarded else self.needs(node.value, s.LIST | s.TEXT, "a slice")
        for bound in filter(None, (node.start, node.stop)):
            self.needs(bound, rules.NUMERIC, "a slice")
        return s.without(shape, ~(s.LIST | s.TEXT | NULL))

    def call(self, node: n.Call, _: bool) -> Shape:
        name, given = node.function, node.arguments
        if name not in FUNCTIONS:
            module = f"'{name}' is a module: write `{name} name=value -> result` on its own line"
            hint = module if name in self.names.modules and name != "list" else function_hint(name)
            self.report.error(
                node.at,
                "unknown-function",
                f"there is no function '{name}'",
                hint or (lambda: suggest(name, FUNCTIONS, "functions")),
            )
        elif not FUNCTIONS[name].arity[0] <= len(given) <= FUNCTIONS[name].arity[1]:
            message = f"{name}() cannot take {len(given)} argument{'s' * (len(given) != 1)}"
            self.report.error(node.at, "arity", message, f"write {name}({FUNCTIONS[name].parameters})")
        else:
            kinds, result = rules.SIGNATURES[name]
            if name in ("min", "max"):
                kinds = s.LIST if len(given) == 1 else rules.NUMERIC
            form = f"write {name}({FUNCTIONS[name].parameters})" if FUNCTIONS[name].parameters != "x" else None
            first = self.needs(given[0], kinds & ~s.FUTURE, f"{name}()", form)
            return result([first, *map(self.value, given[1:])])
        for argument in given:
            self.shape(argument)
        return ANY

    def unary(self, node: n.Unary, _: bool) -> Shape:
        if node.operator == "-":
            return rules.operate("-", s.scalar_shape(0), self.number(node.operand, "'-'"))
        if node.operator == "not":
            self.value(node.operand)
        else:
            self.shape(path := node.operand, True)
            if type(path) is n.Path:
                for depth, key in enumerate(path.keys[:8]):
                    self._tested.add((spelled(path._replace(keys=path.keys[:depth])), constant_key(key)))
        return s.A_BOOL

    def number(self, expr: n.Expr, user: str) -> Shape:
        if type(expr) is n.Const and type(expr.value) is str and parse_number(expr.value) is None:
            hint = {"'*'": "to repeat text, use `string pad`", "'-'": "put a comma before a negative item"}.get(user)
            self.report.error(expr.at, "type", f"{user} needs a number, but this is text", hint)
        return self.needs(expr, rules.NUMERIC, user)

    def compare(self, node: n.Compare, _: bool) -> Shape:
        if node.operator in ("==", "!="):
            self.value(node.left), self.value(node.right)
        elif node.operator.endswith("in"):
            self.value(node.left), self.needs(node.right, s.LIST | s.TEXT | s.OBJECT, "'in'")
            self._tested.add((spelled(node.right), constant_key(node.left)))
        else:
            for side in (node.left, node.right):
                self.needs(side, rules.NUMERIC, f"'{node.operator}'", "it orders numbers or texts; len(x) is a size")
        return s.A_BOOL

    def arithmetic(self, node: n.Arithmetic, _: bool) -> Shape:
        first = node.operators[0]
        shape = self.value(node.operands[0]) if first == "+" else self.number(node.operands[0], f"'{first}'")
        for operator, operand in zip(node.operators, node.operands[1:]):
            right = self.value(operand) if operator == "+" else self.number(operand, f"'{operator}'")
            if operator == "+":
                self.check_addition(shape, right, operand.at)
            shape = rules.operate(operator, shape, right)
        return shape

    def check_addition(self, left: Shape, right: Shape, at: int) -> None:
        a, b = left.kinds & s.DATA & ~NULL, right.kinds & s.DATA & ~NULL
        joins = (a & s.TEXT and b & (rules.NUMERIC | s.BOOL)) or (b & s.TEXT and a & (rules.NUMERIC | s.BOOL))
        if a and b and not (joins or a & b & (s.LIST | s.OBJECT) or (a & s.NUMBER and b & s.NUMBER)):
            hint = "to append an item, write `xs + [item]`" if a & s.LIST else 'to make text, write str(x) or "${x}"'
            self.report.error(at, "type", f"cannot add {s.name_kinds(a)} and {s.name_kinds(b)}", hint)

    def logic(self, node: n.Logic, guarded: bool) -> Shape:
        *leading, last = node.operands
        if node.operator == "??":
            for operand in node.operands[1:]:
                if type(operand) is n.Arithmetic:
                    message = "arithmetic on the right of ?? needs parentheses"
                    self.report.error(operand.at, "fallback", message, "write (a ?? 0) + 1, or a ?? (0 + 1)")
            if type(leading[0]) is n.Arithmetic:
                self.report.warn(
                    node.at, "fallback", "arithmetic is never null, so this ?? does nothing", "write a + (b ?? 0)"
                )
            return s.union_of(
                [*(s.without(self.shape(each, True), NULL) for each in leading), self.shape(last, guarded)]
            )
        start, reached, outcomes = self.flow.position, self.flow.reached, []
        for operand in leading:
            outcomes.append(s.without(self.value(operand), NULL if node.operator == "or" else 0))
            self.names.assume(operand, node.operator == "and")
        outcomes.append(self.shape(last))
        self.forget(start, reached)
        return s.union_of(outcomes)

    def choice(self, node: n.Choice, guarded: bool) -> Shape:
        start, reached, outcomes = self.flow.position, self.flow.reached, []
        for condition, value in zip(node.conditions, node.values):
            self.value(condition)
            before = self.flow.position
            self.names.assume(condition, True)
            outcomes.append(self.shape(value))
            self.forget(before, reached)
            self.names.assume(condition, False)
        outcomes.append(self.shape(node.values[-1]))
        self.forget(start, reached)
        return s.union_of(outcomes)


def _field_hint(name: str, holder: Shape) -> str:
    if name in ("length", "count", "size"):
        return f"write len(…) for an object's size; {suggest(name, holder.fields, 'fields')}"
    for outer, inner in holder.fields.items():
        if name in inner.fields and not closest(name, holder.fields):
            return f"did you mean '{outer}.{name}'?"
    return suggest(name, holder.fields, "fields")


_RULES: dict[type, Callable[[Expressions, Any, bool], Shape]] = {
    n.Const: Expressions.const,
    n.Name: Expressions.name,
    n.Group: Expressions.group,
    n.Template: Expressions.template,
    n.ListOf: Expressions.list_of,
    n.ObjectOf: Expressions.object_of,
    n.Comprehension: Expressions.comprehension,
    n.Path: Expressions.path,
    n.Slice: Expressions.slice_of,
    n.Call: Expressions.call,
    n.Unary: Expressions.unary,
    n.Compare: Expressions.compare,
    n.Arithmetic: Expressions.arithmetic,
    n.Logic: Expressions.logic,
    n.Choice: Expressions.choice,
}
