"""What is known of each slot along the paths through a plan.

Every change is logged, so a point of the walk is one number: the length of the log at that time. Merging paths then
costs what changed since they split, and not the number of slots. That keeps checking linear.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

from ..values.budget import checkpoint
from ..values.shapes import ANY, NOTHING, UNBOUNDED, Shape, union

K = TypeVar("K")
V = TypeVar("V")

# The flags of a binding's state. Each says what holds on at least one path.
SET = 1
UNSET = 2
#: It is unset, but the plan has tested for that, so reading it needs no warning.
TESTED = 4
#: Two parallel branches have set it.
CLASH = 8

#: A point of the walk, or None for one that no path reaches.
Mark = int | None

#: The walks after which a value that keeps growing loses first the bound on its size, and then its whole shape.
_WALKS_TO_UNBOUNDED = 3
_WALKS_TO_ANY = 6


class Binding(NamedTuple):
    shape: Shape
    state: int = SET


ABSENT = Binding(NOTHING, UNSET)
Bindings = dict[str, Binding]


def merge(a: Binding, b: Binding) -> Binding:
    shape = union(a.shape, b.shape)
    state = a.state | b.state
    return a if shape is a.shape and state == a.state else Binding(shape, state)


class SlotLog(Generic[K, V]):
    """What each slot holds along the paths. A subclass says what that is, and how two of them merge."""

    #: What a slot holds before it is set.
    absent: V

    def merge(self, a: V, b: V) -> V:
        raise NotImplementedError

    def __init__(self) -> None:
        self.bindings: dict[K, V] = {}
        #: Whether any path leads to the present point. What none reaches is checked all the same.
        self.reached = True
        #: Each change, as the slot and its binding before.
        self._log: list[tuple[K, V]] = []

    def __getitem__(self, slot: K) -> V:
        return self.bindings.get(slot, self.absent)

    def __setitem__(self, slot: K, binding: V) -> None:
        self._log.append((slot, self.bindings.get(slot, self.absent)))
        self.bindings[slot] = binding

    @property
    def position(self) -> int:
        return len(self._log)

    def save(self) -> tuple[int, bool]:
        """The present point, for `restore`."""
        return len(self._log), self.reached

    def restore(self, saved: tuple[int, bool]) -> None:
        """Undo all that has happened since a point."""
        position, reached = saved
        if position < len(self._log):
            self.resume(position)
        self.reached = reached

    def mark(self) -> Mark:
        return len(self._log) if self.reached else None

    def leave(self) -> Mark:
        """Mark the present point, from which no path goes straight on."""
        mark = self.mark()
        self.reached = False
        return mark

    def resume(self, *marks: Mark) -> None:
        """Go on from where the paths through these points meet."""
        points = _reached(marks)
        self.reached = bool(points)
        if points and points[0] < len(self._log):
            for slot, binding in self.meet(points, points[0]).items():
                if binding is not self.bindings[slot]:
                    self[slot] = binding

    def meet(self, points: list[int], since: int) -> dict[K, V]:
        """For each slot that changed after `since`, its bindings at the sorted `points`, merged."""
        checkpoint()
        merged: dict[K, V] = {}
        changed_at: dict[K, int] = {}

        def count_in(slot: K, binding: V, until: int) -> None:
            """The slot had this binding from its last change until then, which counts if a point lies between."""
            first = bisect_left(points, changed_at.get(slot, since))
            if first < len(points) and points[first] <= until:
                merged[slot] = self.merge(merged[slot], binding) if slot in merged else binding

        for position, (slot, before) in enumerate(self._log[since:], since):
            count_in(slot, before, position)
            changed_at[slot] = position + 1
        for slot in changed_at:
            count_in(slot, self.bindings[slot], len(self._log))
        return merged


class Flow(SlotLog[str, Binding]):
    absent = ABSENT

    def merge(self, a: Binding, b: Binding) -> Binding:
        return merge(a, b)


class BackEdges:
    """What loops, retries and backward jumps carry to their heads. The walk is repeated until this stops growing."""

    def __init__(self) -> None:
        self.walks = 0
        self.grew = False
        self._carried: dict[Hashable, Bindings] = {}

    def start_walk(self) -> None:
        self.walks += 1
        self.grew = False

    def enter(self, flow: Flow, head: Hashable) -> int:
        """Merge in what earlier walks carried to a head. Gives the position for `carry`."""
        if head in self._carried:
            flow.reached = True
            for slot, binding in self._carried[head].items():
                flow[slot] = merge(flow[slot], binding)
        return flow.position

    def carry(self, flow: Flow, head: Hashable, position: int, marks: Iterable[Mark]) -> None:
        """Note that paths lead from these points back to the head, which was entered at `position`."""
        points = _reached(marks)
        if not points:
            return
        if head not in self._carried:
            self._carried[head] = {}
            self.grew = True
        at_head = flow.meet([position], position)
        for slot, binding in flow.meet(points, position).items():
            merged = merge(at_head[slot], binding)
            if merged != at_head[slot]:
                self._carried[head][slot] = self._widened(merged)
                self.grew = True

    def _widened(self, binding: Binding) -> Binding:
        """Knowing less of what keeps growing makes the walks end."""
        if self.walks >= _WALKS_TO_ANY:
            return binding._replace(shape=ANY)
        if self.walks >= _WALKS_TO_UNBOUNDED:
            return binding._replace(shape=binding.shape._replace(bits=UNBOUNDED))
        return binding


def _reached(marks: Iterable[Mark]) -> list[int]:
    return sorted({mark for mark in marks if mark is not None})
