"""The graph of what each value of a plan is made from.

It is in static single assignment form: a node stands for one value at one point, so two variables that hold the same
node are equal. Whatever may differ gets a node of its own. Where paths that hold different nodes meet, the new node
also takes the *gate*: what decides which of the paths was taken.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..syntax import nodes as n
from .records import Sources

#: An object with more fields than this, or nested deeper, is followed as a whole. That keeps the analysis linear.
MOST_FIELDS = 64
_DEEPEST = 4


class Value:
    """A node. Its sources are its own, and those of its inputs."""

    __slots__ = ("inputs", "label", "own")

    def __init__(self, inputs: list[Value], own: Sources = ()) -> None:
        self.inputs = inputs
        self.own = own
        #: The variable, call or condition that it is, for telling the way that data takes.
        self.label: n.Node | None = None


def mix(*inputs: Value | None) -> Value:
    return Value([*filter(None, inputs)])


class Record(Value):
    """An object with some fields that are followed apart. `rest` holds the others, and `over` bears on all."""

    __slots__ = ("fields", "over", "rest")

    def __init__(self, fields: dict[str, Value], rest: Value | None, over: Value | None) -> None:
        super().__init__([*fields.values(), *filter(None, (rest, over))])
        self.fields = fields
        self.rest = rest
        self.over = over


class Items(Value):
    """A list. `item` stands for any of its items, and `extent` decides which it has, and in what order."""

    __slots__ = ("extent", "item")

    def __init__(self, item: Value | None, extent: Value) -> None:
        super().__init__([extent] if item is None else [item, extent])
        self.item = item
        self.extent = extent


class Allowed(Value):
    """The right side of an `x in xs` that has held. Where paths meet, it has no `test`, and several as its inputs."""

    __slots__ = ("test", "tested")

    def __init__(self, inputs: list[Value], test: n.Compare | None = None, tested: Value | None = None) -> None:
        super().__init__(inputs)
        self.test = test
        self.tested = tested


class Vetted(Value):
    """A value that is among the `allowed` ones. It has the sources of its inputs only if those have any too."""

    __slots__ = ("allowed",)

    def __init__(self, inputs: list[Value], allowed: Allowed) -> None:
        super().__init__(inputs)
        self.allowed = allowed


#: What a slot holds before it is set.
ABSENT = Record({}, None, None)


def picked(value: Value, by: Value | None) -> Value:
    """A new node for a part of something, where `by` decides which part. Picking among allowed values adds nothing."""
    if type(value) is Vetted:
        return Vetted([value] if by is None else [value, by], value.allowed)
    if type(value) is Record:
        return Record(value.fields, value.rest, mix(value.over, by))
    if type(value) is Items:
        return Items(value.item, mix(value.extent, by))
    return mix(value, by)


def field(value: Value, name: str) -> Value:
    if type(value) is Record and name in value.fields:
        return picked(value.fields[name], value.over)
    if type(value) is Record and name not in ("length", "count"):
        return mix(value.rest, value.over)
    return mix(value)


def element(value: Value) -> Value:
    """Any one item of a list, or any part of something else."""
    return picked(value.item, value.extent) if type(value) is Items and value.item is not None else mix(value)


def extent(value: Value) -> Value:
    """What decides how often a loop over the value goes round."""
    return value.extent if type(value) is Items else value


def as_record(value: Value) -> Record:
    return value if type(value) is Record else Record({}, value, None)


def with_field(holder: Value, names: tuple[str, ...], value: Value) -> Value:
    """The object with the field at this path replaced."""
    if not names:
        return value
    record = as_record(holder)
    if len(record.fields) >= MOST_FIELDS or len(names) > _DEEPEST:
        return mix(holder, value)
    inner = record.fields.get(names[0]) or mix(record.rest)
    return Record(record.fields | {names[0]: with_field(inner, names[1:], value)}, record.rest, record.over)


def merge(a: Value, b: Value, gate: Value | None, depth: int = 0) -> Value:
    """One value or the other, as the gate decides."""
    if a is b:
        return a
    kinds = (type(a), type(b))
    if kinds == (Value, Value):
        return mix(a, b, gate)
    if Allowed in kinds:
        return Allowed([a, b]) if kinds[0] is kinds[1] else ABSENT
    if a is ABSENT or b is ABSENT:
        held = b if a is ABSENT else a
        return picked(held, gate) if type(held) is Items else _set_or_not(held, gate)
    if type(a) is Vetted and type(b) is Vetted and gate is None:
        return Vetted([a, b], Allowed([a.allowed, b.allowed]))
    if depth < _DEEPEST and Items in kinds:
        if type(a) is Items and type(b) is Items:
            item = merge(a.item, b.item, None, depth + 1) if a.item and b.item else a.item or b.item
            return Items(item, mix(a.extent, b.extent, gate))
    elif depth < _DEEPEST and Record in kinds:
        return _merge_records(as_record(a), as_record(b), gate, depth) or mix(a, b, gate)
    return mix(a, b, gate)


def _set_or_not(value: Value, gate: Value | None) -> Value:
    if type(value) is not Record:
        return mix(value, gate)
    # Each field takes the gate itself, since one that is vetted would not take it from the object.
    return Record({name: mix(each, gate) for name, each in value.fields.items()}, value.rest, mix(value.over, gate))


def _merge_records(a: Record, b: Record, gate: Value | None, depth: int) -> Value | None:
    """Field by field, so that a field which is the same on both sides does not take the gate."""
    names = [*(a.fields | b.fields)]
    if not 0 < len(names) <= MOST_FIELDS or (a.fields == b.fields and [*a.fields] != [*b.fields]):
        return None
    fields = {}
    for name in names:
        if name in a.fields and name in b.fields:
            fields[name] = merge(a.fields[name], b.fields[name], gate, depth + 1)
        else:
            having, lacking = (a, b) if name in a.fields else (b, a)
            fields[name] = mix(having.fields[name], lacking.rest, gate)
    rest = a.rest if a.rest is b.rest else mix(a.rest, b.rest, gate)
    return Record(fields, rest, a.over if a.over is b.over else mix(a.over, b.over, gate))


def listed(items: Iterable[Value], extent: Value) -> Items:
    item = None
    for each in items:
        item = each if item is None else merge(item, each, None)
    return Items(item, extent)


def record_of(fields: dict[str, Value], over: Value) -> Value:
    return Record(fields, None, over) if len(fields) <= MOST_FIELDS else mix(*fields.values(), over)
