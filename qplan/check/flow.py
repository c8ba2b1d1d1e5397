"""What is known of each name along the paths through a plan.

Every change is logged, so a point of the walk is one number, and merging paths costs what changed since they split
and not the number of names. That keeps checking linear.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

from ..values.budget import checkpoint
from ..values.shapes import ANY, NOTHING, UNBOUNDED, Shape, union

#: What may be so of a name: it is set; it is unset; it is unset, but the plan tested for that; two branches set it.
SET, UNSET, EXCUSED, CLASH = 1, 2, 4, 8

#: A point of the walk, or None for one that no path reaches.
Mark = int | None


class Binding(NamedTuple):
    shape: Shape
    state: int = SET


ABSENT = Binding(NOTHING, UNSET)
Changes = dict[str, Binding]


def merge(a: Binding, b: Binding) -> Binding:
    shape, state = union(a.shape, b.shape), a.state | b.state
    return a if shape is a.shape and state == a.state else Binding(shape, state)


class Loop:
    """The points from which a loop is left, and from which it goes round."""

    def __init__(self) -> None:
        self.breaks: list[Mark] = []
        self.continues: list[Mark] = []


class Flow:
    def __init__(self) -> None:
        self.names: Changes = {}
        self.reached = True
        self._log: list[tuple[str, Binding]] = []

    def __getitem__(self, name: str) -> Binding:
        return self.names.get(name, ABSENT)

    def __setitem__(self, name: str, binding: Binding) -> None:
        self._log.append((name, self.names.get(name, ABSENT)))
        self.names[name] = binding

    @property
    def position(self) -> int:
        return len(self._log)

    def mark(self) -> Mark:
        return len(self._log) if self.reached else None

    def leave(self) -> Mark:
        """Mark the present point, from which no path goes straight on."""
        mark, self.reached = self.mark(), False
        return mark

    def resume(self, *marks: Mark) -> None:
        """Go on from where the paths through these points meet."""
        points = sorted({mark for mark in marks if mark is not None})
        self.reached = bool(points)
        if points and points[0] < len(self._log):
            for name, binding in self.meet(points, points[0]).items():
                if binding is not self.names[name]:
                    self[name] = binding

    def meet(self, points: list[int], since: int) -> Changes:
        """For each name that changed after `since`, its bindings at the sorted `points`, merged."""
        checkpoint()
        merged: Changes = {}
        changed_at: dict[str, int] = {}

        def held(name: str, binding: Binding, until: int) -> None:
            first = bisect_left(points, changed_at.get(name, since))
            if first < len(points) and points[first] <= until:
                merged[name] = merge(merged[name], binding) if name in merged else binding

        for position, (name, old) in enumerate(self._log[since:], since):
            held(name, old, position)
            changed_at[name] = position + 1
        for name in changed_at:
            held(name, self.names[name], len(self._log))
        return merged


class BackEdges:
    """What loops, retries and backward jumps carry to their heads. The walk is repeated until this stops growing."""

    def __init__(self) -> None:
        self.walks = 0
        self.grew = False
        self._carried: dict[object, Changes] = {}

    def enter(self, flow: Flow, head: object) -> int:
        """Merge in what earlier walks carried to a head. Gives the position for `carry`."""
        if head in self._carried:
            flow.reached = True
            for name, binding in self._carried[head].items():
                flow[name] = merge(flow[name], binding)
        return flow.position

    def carry(self, flow: Flow, head: object, since: int, marks: Iterable[Mark]) -> None:
        points = sorted({mark for mark in marks if mark is not None})
        if not points:
            return
        self.grew |= head not in self._carried
        carried, at_head = self._carried.setdefault(head, {}), flow.meet([since], since)
        for name, binding in flow.meet(points, since).items():
            merged = merge(at_head[name], binding)
            if merged != at_head[name]:
                carried[name] = self._widened(merged)
                self.grew = True

    def _widened(self, binding: Binding) -> Binding:
        """Knowing less of what keeps growing makes the walks end."""
        if self.walks >= 6:
            return binding._replace(shape=ANY)
        return binding._replace(shape=binding.shape._replace(bits=UNBOUNDED)) if self.walks >= 3 else binding
