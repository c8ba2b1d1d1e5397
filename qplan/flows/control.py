"""What decides the path that a run takes: whether a point is reached, and which value arrives where paths meet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Literal

from ..check import slots as slot_names
from ..check.flow import Mark, SlotLog
from ..check.step_options import StepOutline
from ..syntax import nodes as n
from .graph import ABSENT, Record, Value, as_record, merge, mix

#: The fields of a slot that change round a loop, or None if it changes as a whole.
_Changed = frozenset[str] | None
#: That for each slot, by loop.
Changing = dict[Hashable, dict[Hashable, _Changed]]


class Slots(SlotLog[Hashable, Value]):
    """The value of each slot along the paths through a plan."""

    absent = ABSENT
    gate: Value | None = None

    def merge(self, a: Value, b: Value) -> Value:
        return merge(a, b, self.gate)

    def held_at(self, position: int) -> dict[Hashable, Value]:
        """What each slot that has changed since a point held there."""
        return dict(reversed(self._log[position:]))

    def restore(self, saved: tuple[int, bool]) -> None:
        """As `SlotLog` does it, but with no merging, which most of this walk's time would go to."""
        position, self.reached = saved
        for slot, value in self.held_at(position).items():
            if value is not self.bindings[slot]:
                self[slot] = value

    def join(self, gate: Value, *marks: Mark) -> None:
        """Go on from where the paths through these points meet."""
        self.gate = gate
        self.resume(*marks)


class PooledSlots(Slots):
    """For jumps too tangled to follow: a slot may, at any point, hold whatever is put in it anywhere."""

    def __init__(self, control: Control) -> None:
        super().__init__()
        self._control = control
        self._pools: dict[Hashable, Value] = defaultdict(mix)

    def __getitem__(self, slot: Hashable) -> Value:
        return mix(self._pools[slot])

    def __setitem__(self, slot: Hashable, value: Value) -> None:
        self._pools[slot].inputs += (value, self._control.when)


class Region:
    """A statement or block that the present point is inside."""

    __slots__ = ("choice", "ends", "entry", "escapes", "kind", "owner", "repeats", "when_before")

    def __init__(self, kind: Literal["block", "step", "loop", "turn"], owner: n.Node | None, when: Value) -> None:
        self.kind = kind
        self.owner = owner
        self.when_before = when
        #: What decides the path through it, given that it is entered. It gains inputs as the walk goes on.
        self.choice = Value([])
        #: The points from which a path goes straight to its end.
        self.ends: list[Mark] = []
        #: The `when` of each way out that leads past its end, and so decides whether what follows is reached.
        self.escapes: list[Value] = []
        #: In a loop, a way out also decides how often the statements before it run. So this is part of their `when`.
        self.repeats: Value | None = None
        #: For a loop, the point before it.
        self.entry: Mark = None


class Control:
    def __init__(self, when: Value, changing: Changing | None) -> None:
        """`changing` is what the earlier walks have learnt, and this one adds to it. Without it, slots are pooled."""
        self.slots = PooledSlots(self) if changing is None else Slots()
        self._changing: Changing = defaultdict(dict) if changing is None else changing
        #: Whether this walk has learnt more, so that another must follow.
        self.has_learnt = False
        #: What decides whether, and how often, the present point is reached.
        self.when = when
        self.regions: list[Region] = []
        #: That of the present `Frame`, since a loop in a function has other slots in each call.
        self.prefix = ""
        #: The region that takes an error from the present point.
        self.handler: Region | None = None

    def enter(self, kind: Literal["block", "step", "loop", "turn"] = "block", owner: n.Node | None = None) -> Region:
        region = Region(kind, owner, self.when)
        self.regions.append(region)
        return region

    def repeat(self, region: Region) -> None:
        """Note that the statements of the region may run several times, or side by side."""
        self.when = region.repeats = Value([self.when])

    def decide(self, region: Region, condition: Value) -> None:
        region.choice.inputs.append(condition)
        self.when = Value([self.when, condition])

    def head(self, key: Hashable, gate: Value, variables: Iterable[str] = ()) -> Head:
        """`variables` are the slots that plainly change round it, which spares most plans a second walk."""
        changing = self._changing[self.prefix, key]
        for slot in variables:
            changing[self.prefix + slot] = None
        return Head(self.slots, changing, gate)

    def carry(self, head: Head, *marks: Mark) -> None:
        self.has_learnt |= head.carry(marks)

    def clear(self, step: StepOutline) -> None:
        """A step that is entered has no result and no error."""
        self.slots[slot_names.result(step.id)] = ABSENT
        self.slots[slot_names.error(step.id)] = mix()

    def close(self, region: Region) -> None:
        """Go on after the innermost region."""
        self.regions.pop()
        if region.ends:
            self.slots.join(region.choice, self.slots.mark(), *region.ends)
        self.when = Value(region.escapes) if region.escapes else region.when_before

    def nearest(self, *kinds: str) -> Region:
        """The innermost region of these kinds, or else the outermost of all."""
        return next((each for each in reversed(self.regions) if each.kind in kinds), self.regions[0])

    def branch_to(self, target: Region, arrivals: list[Mark]) -> None:
        """Note a path from the present point that leaves every region inside `target`."""
        for region in reversed(self.regions):
            if region.repeats:
                region.repeats.inputs.append(self.when)
            if region is target:
                break
            target.choice.inputs.append(region.choice)
            region.escapes.append(self.when)
            if region.entry is not None:
                # One node stands for a value in every turn. Meeting the state before the loop makes whatever the
                # loop has set take the gate, which decides in which turn it was left.
                arrivals.append(region.entry)
        arrivals.append(self.slots.mark())

    def leave_for(self, target: Region, arrivals: list[Mark] | None = None) -> None:
        self.branch_to(target, target.ends if arrivals is None else arrivals)
        self.slots.leave()

    def may_fail(self, causes: list[Value]) -> None:
        """An error here, which these values may bring about, matters only if something handles it."""
        if self.handler is not None:
            self.handler.choice.inputs += causes
            if causes:
                self.when = Value([self.when, *causes])
            self.branch_to(self.handler, self.handler.ends)


class Head:
    """The start of a loop, a retried step, or a step that is jumped back to, in one walk."""

    def __init__(self, slots: Slots, changing: dict[Hashable, _Changed], gate: Value) -> None:
        """Each slot that an earlier walk saw change gets a node, for `carry` to add the value that comes round."""
        self._slots = slots
        self._changing = changing.copy()
        self._next_walk = changing
        self._gate = gate
        for slot, names in changing.items():
            before = slots[slot]
            if names is None:
                slots[slot] = Value([before, gate])
            else:
                record = as_record(before)
                opened = {name: mix(record.fields.get(name, record.rest), gate) for name in sorted(names)}
                slots[slot] = Record(record.fields | opened, record.rest, record.over)
        self._position = slots.position

    def carry(self, marks: Iterable[Mark]) -> bool:
        """Note that paths lead back here from these points. Gives whether the plan must be walked again."""
        points = sorted({mark for mark in marks if mark is not None})
        if not points:
            return False
        self._slots.gate = self._gate
        at_head = self._slots.held_at(self._position)
        has_grown = False
        for slot, value in self._slots.meet(points, self._position).items():
            # A slot that is not named by text holds what an `in` has shown, which a further turn cannot undo.
            if value is not at_head[slot] and type(slot) is str and not self._feed(slot, at_head[slot], value):
                has_grown = True
        return has_grown

    def _feed(self, slot: str, at_head: Value, value: Value) -> bool:
        """Gives whether the head had nodes for all that has changed."""
        known = self._changing.get(slot, frozenset())
        if known is None:
            at_head.inputs.append(value)
            return True
        before = as_record(at_head)
        if type(value) is not Record or value.rest is not before.rest or value.over is not before.over:
            self._next_walk[slot] = None
            return False
        names = before.fields | value.fields
        changed = {name for name in names if before.fields.get(name) is not value.fields.get(name)}
        if not changed <= known:
            self._next_walk[slot] = None if self._next_walk.get(slot, known) is None else known | changed
            return False
        for name in changed:
            before.fields[name].inputs.append(value.fields.get(name, value))
        return True
