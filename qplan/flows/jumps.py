"""What a jump decides, forward and backward."""

from __future__ import annotations

from collections import defaultdict

from ..check.flow import Mark
from ..check.outline import Route
from ..syntax import nodes as n
from .control import Control, Head, Region
from .expressions import Expressions
from .graph import Value, mix


class Jumps:
    """A jump is a way out to the innermost block that holds its target too, and bears on the rest of that block."""

    def __init__(self, routes: dict[n.Node, Route], control: Control, expressions: Expressions) -> None:
        self._routes = routes
        self._control = control
        self._expressions = expressions
        #: The position of the region that is the whole body.
        self._outermost = len(control.regions)
        self._jumps_to: dict[n.Step, list[n.Node]] = defaultdict(list)
        for node, route in self._routes.items():
            self._jumps_to[route.target.node].append(node)
        self._arrivals: dict[n.Step, list[Mark]] = defaultdict(list)
        #: For a step that is jumped back to: its head, and what decides how often it is reached.
        self._heads: dict[n.Step, tuple[Head, Value]] = {}
        #: What decides the rounds of the backward jumps so far, and the offset at which the last of them ends.
        self._rounds = mix()
        self._rounds_end = 0

    def jump(self, node: n.Jump | n.Step) -> None:
        route = self._routes[node]
        target = route.target.node
        for entered in route.entered:
            self._control.clear(entered)
        if not route.is_backward:
            self._control.leave_for(self._out_to({route.owner})[-1], self._arrivals[target])
            return
        head, repeats = self._heads[target]
        repeats.inputs.append(self._control.when)
        marks: list[Mark] = []
        self._control.leave_for(self._out_to({route.owner})[-1], marks)
        self._control.carry(head, *marks)

    def arrive(self, node: n.Step) -> None:
        """Before a step that a jump goes to, or into."""
        control = self._control
        jumps = self._jumps_to.get(node)
        if not jumps:
            return
        regions = self._out_to({self._routes[each].owner for each in jumps})
        gate = Value([each.choice for each in regions])
        gate.label = jumps[0]
        for region in regions[:-1]:
            region.choice.inputs.append(gate)
        control.slots.join(gate, control.slots.mark(), *self._arrivals.pop(node, ()))
        if backward := [each for each in jumps if self._routes[each].is_backward]:
            control.slots.reached = True
            control.when = mix(control.when)
            for region in regions[:-1]:
                region.escapes.append(control.when)
            self._heads[node] = (self._control.head(node, gate), control.when)
            self._expressions.epoch += 1
            self._rounds = mix(gate, *self.rounds_at(node))
            self._rounds_end = max(self._rounds_end, *(each.end for each in backward))

    def rounds_at(self, node: n.Node) -> list[Value]:
        """A call may give something else in each round, so the backward jumps around it pick its result."""
        return [self._rounds] if node.start < self._rounds_end else []

    def _out_to(self, owners: set[n.Node | None]) -> list[Region]:
        """The regions from the innermost to the outermost of those that have these owners. None is the body."""
        regions = self._control.regions
        first = (
            self._outermost if None in owners else next(at for at, each in enumerate(regions) if each.owner in owners)
        )
        return regions[first:][::-1]
