"""What the value of an expression is made from, and what an `x in xs` shows about `x`."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from itertools import islice

from ..check import slots as slot_names
from ..check.resolver import Symbol
from ..syntax import nodes as n
from ..values import shapes
from .control import Slots
from .frames import Frame
from .graph import (
    ABSENT,
    MOST_FIELDS,
    Allowed,
    Record,
    Value,
    Vetted,
    element,
    extent,
    field,
    listed,
    merge,
    mix,
    picked,
    with_field,
)

#: The nodes that a name reads. They are new once it is set again, so nothing need be forgotten then.
_Root = tuple[Hashable, ...]
#: The keys of a path: constants, and the roots of names.
_Keys = tuple[Hashable, ...]
#: A whole object keeps what is known of this many of its paths.
_MOST_PATHS = 16


class Expressions:
    def __init__(
        self, frame: Frame, slots: Slots, literal: Value, call: Callable[[n.FunctionCall], Value | None]
    ) -> None:
        self.frame = frame
        self._slots = slots
        #: An input of every literal.
        self.literal = literal
        self._call = call
        self._locals: dict[Symbol, Value] = {}
        #: What the present statement has read so far. Any of it may make the statement fail.
        self.read: list[Value] = []
        #: The tests that something rests on, and each test as it was last worked out.
        self.guards: list[Allowed] = []
        self._tests: dict[n.Compare, Allowed] = {}
        #: The paths that were tested anywhere. Whether a test holds at the present point is in the slots.
        self._tested: dict[_Root, dict[_Keys, None]] = {}
        #: Goes up wherever a jump may come back to, from a point at which the tests so far do not hold.
        self.epoch = 0

    def value(self, node: n.Expr) -> Value:
        match node:
            case n.Name():
                found = self._path(node, ())
            case n.Path():
                found = self._path(node.root, node.keys)
            case n.Const():
                return Value([self.literal])
            case n.Compare():
                left = self.value(node.left)
                right = self.value(node.right)
                if node.operator in ("in", "not in"):
                    self._tests[node] = Allowed([right], node, left)
                return Value([left, right])
            case n.Arithmetic() | n.Logic():
                return self.mixed(node.operands)
            case n.Group():
                return self.value(node.inner)
            case n.ListOf():
                return listed(map(self.value, node.items), mix(self.literal))
            case n.ObjectOf():
                return self._object(node)
            case n.Comprehension():
                return self._comprehension(node)
            case n.Choice():
                gate = self.mixed(node.conditions)
                found, *others = map(self.value, node.values)
                for other in others:
                    found = merge(found, other, gate)
                return found
            case n.FunctionCall() if result := self._call(node):
                return result
            case _:
                return self.mixed(n.children(node))  # type: ignore[arg-type]
        self.read.append(found)
        return found

    def mixed(self, nodes: list[n.Expr] | tuple[n.Expr, ...]) -> Value:
        return Value([self.literal if type(each) is n.Const else self.value(each) for each in nodes])

    def _object(self, node: n.ObjectOf) -> Value:
        names = field_names(node.keys)
        if names is None or len(names) > MOST_FIELDS:
            return self.mixed((*node.keys, *node.values))
        return Record(dict(zip(names, map(self.value, node.values))), None, mix(self.literal))

    def _comprehension(self, node: n.Comprehension) -> Value:
        before = self._slots.save()
        deciding: list[Value] = []
        for clause in node.clauses:
            source = self.value(clause.source)
            deciding.append(extent(source))
            for target, value in zip(clause.names, loop_values(clause.names, source)):
                self._locals[self.frame.checked.resolved.symbols[target]] = value
            for condition in clause.conditions:
                deciding.append(self.value(condition))
                self.assume(condition, True)
        item = self.value(node.value)
        found = listed([item], Value(deciding)) if node.key is None else mix(self.value(node.key), item, *deciding)
        self._slots.restore(before)
        return found

    # Names and paths

    def _held(self, name: n.Name) -> tuple[Value, ...]:
        """What a name may read: a variable, or that and a step's result and error."""
        frame = self.frame
        symbol = frame.checked.resolved.symbols[name]
        if symbol.is_local:
            return (self._locals[symbol],)
        read = frame.checked.facts.reads[name]
        variable = self._slots[frame.prefix + read.slot] if read.slot else ABSENT
        if read.step is None:
            return (variable,)
        return variable, self._slots[slot_names.result(read.step)], self._slots[slot_names.error(read.step)]

    def _path(self, root: n.Expr, keys: tuple[n.Expr, ...]) -> Value:
        if not isinstance(root, n.Name):
            return self._follow(self.value(root), keys)
        held = self._held(root)
        start = held[0] if len(held) == 1 else _of_step(held, keys[0] if keys else None)
        if not self._tested or (paths := self._tested.get(known_as := (self.epoch, *held))) is None:
            return self._follow(start, keys) if keys else start
        wanted = self._keys(keys)
        allowed = self._slots[known_as, wanted]
        if type(allowed) is Allowed:
            return Vetted([self._follow(start, keys)], allowed)
        one_field = wanted[:1] if wanted and type(wanted[0]) is str else None
        for path in islice(paths, _MOST_PATHS):
            if one_field and path and path[:1] != one_field:  # A test of another field shows nothing about this one.
                continue
            allowed = self._slots[known_as, path]
            names = tuple(each for each in path if type(each) is str)
            if type(allowed) is Allowed and names == path:
                part = start
                for name in names:
                    part = field(part, name)
                start = with_field(start, names, Vetted([part], allowed))
        return self._follow(start, keys)

    def _follow(self, value: Value, keys: tuple[n.Expr, ...]) -> Value:
        for key in keys:
            if type(key) is not n.Const or type(key.value) is not str:
                value = picked(element(value), self.value(key))
            elif self.literal.own and self.frame.checked.tree.source.text[key.start] in "\"'":
                value = picked(field(value, key.value), self.literal)
            else:
                value = field(value, key.value)
        return value

    def _keys(self, keys: tuple[n.Expr, ...]) -> _Keys | None:
        """None if a key is more than a constant or a name."""
        found: list[Hashable] = []
        for key in keys:
            if type(key) is n.Const and type(key.value) in (str, int):
                found.append(key.value)
            elif type(key) is n.Name:
                found.append(self._held(key))
            else:
                return None
        return tuple(found)

    # Conditions

    def assume(self, condition: n.Expr, holds: bool) -> None:
        """Take note of each `x in xs` that has held if this condition, just worked out, holds or does not."""
        node = n.ungrouped(condition)
        if type(node) is n.Compare and node.operator == ("in" if holds else "not in"):
            self._passed(node)
        elif type(node) is n.Logic and node.operator == ("and" if holds else "or"):
            for operand in node.operands:
                self.assume(operand, holds)
        elif type(node) is n.Unary and node.operator == "not":
            self.assume(node.operand, not holds)

    def _passed(self, test: n.Compare) -> None:
        left = n.ungrouped(test.left)
        root, keys = (left.root, left.keys) if type(left) is n.Path else (left, ())
        may_be_listed = self.frame.checked.facts.shapes[test.right].kinds & (shapes.LIST | shapes.OBJECT)
        if type(root) is not n.Name or not may_be_listed or (path := self._keys(keys)) is None:
            return
        known_as = (self.epoch, *self._held(root))
        self._tested.setdefault(known_as, {})[path] = None
        allowed = self._tests[test]
        self.guards.append(allowed)
        earlier = self._slots[known_as, path]
        self._slots[known_as, path] = allowed if earlier is ABSENT else _both(earlier, allowed)


def _both(earlier: Value, later: Allowed) -> Allowed:
    """For a value that has passed two tests. It is enough if one of the lists has no source."""
    return Allowed([Vetted([earlier], later)])


def _of_step(held: tuple[Value, ...], key: n.Expr | None) -> Value:
    """Where a path starts whose name is a step's, and perhaps a variable's too."""
    variable, result, error = held
    start = result if variable is ABSENT else merge(variable, result, None)
    may_be_error = key is not None and (type(key) is not n.Const or key.value == "error")
    return with_field(start, ("error",), mix(error, field(start, "error"))) if may_be_error else start


def field_names(keys: tuple[n.Expr, ...]) -> tuple[str, ...] | None:
    """The keys, if all are written as text."""
    names = tuple(key.value for key in keys if type(key) is n.Const and type(key.value) is str)
    return names if len(names) == len(keys) else None


def loop_values(names: tuple[n.Target, ...], source: Value) -> list[Value]:
    """A value for each of a loop's names. After the first may come an index, an object's value, or a pair's part."""
    return [element(source), *(mix(source) for _ in names[1:])]
