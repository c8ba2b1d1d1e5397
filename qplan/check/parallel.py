"""What the branches of a `parallel`, and the iterations of a `parallel each`, may read and set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..policy.limits import MAX_CONCURRENCY
from ..syntax import nodes as n
from ..values import shapes as s
from ..values.shapes import Shape
from . import rules, slots
from .calls import constant
from .flow import CLASH, SET, Binding, Changes, Loop, merge

if TYPE_CHECKING:
    from .statements import Walk


def _options(walk: Walk, node: n.Each | n.Parallel) -> bool:
    """Whether errors may be ignored."""
    options = walk.outline.options[id(node)]
    if lanes := options.get("concurrency"):
        walk.expressions.needs(lanes, rules.NUMERIC, "concurrency")
        if type(count := constant(lanes)) in (int, float) and (count % 1 or not 1 <= count <= MAX_CONCURRENCY):
            walk.report.error(
                lanes.at,
                "option",
                f"concurrency cannot be {count}",
                f"write a whole number from 1 to {MAX_CONCURRENCY}",
            )
    if ignore := options.get("ignoreErrors"):
        walk.expressions.needs(ignore, s.BOOL, "ignoreErrors", "write true or false, without quotes")
    return ignore is not None and constant(ignore) is not False


def parallel_each(walk: Walk, node: n.Each, names: list[tuple[n.Name, Shape]]) -> None:
    _options(walk, node)
    start, reached, written = walk.flow.position, walk.flow.reached, len(walk.written)
    outer = walk.own, walk.steps, walk.faults
    walk.own, walk.steps, walk.faults = set(), [], None
    for name, shape in names:
        walk.assign(name.name, shape)
    walk.loops.append(Loop())
    walk.block(node.body)
    walk.loops.pop()
    walk.own, walk.steps, walk.faults = outer
    del walk.written[written:]
    walk.flow.resume(start)
    walk.flow.reached = reached


def parallel(walk: Walk, node: n.Parallel) -> None:
    ignoring = _options(walk, node)
    reached, always_ends = walk.flow.reached, True
    merged: Changes = {}
    writers: dict[str, int] = {}
    risky = []
    for index, branch in enumerate(node.branches):
        start, written, reads = walk.flow.position, len(walk.written), len(walk.names.risky)
        faults = walk.handling(lambda: walk.block(branch.body), ignoring)  # noqa: B023
        walk.flow.resume(walk.flow.mark(), *faults)
        always_ends &= walk.flow.reached
        for slot in dict.fromkeys(walk.written[written:]):
            merged[slot] = _merge_branch(walk, branch, slot, merged.get(slot))
            writers[slot] = -1 if slot in writers else index
        risky += [(index, *read) for read in walk.names.risky[reads:]]
        walk.flow.resume(start)
        walk.flow.reached = reached
    for index, slot, name in risky:
        if writers.get(slot, -1) not in (-1, index):
            walk.report.findings[:] = [each for each in walk.report.findings if each.at != name.at]
            message = f"only another branch of this parallel sets '{name.name}'"
            walk.report.error(
                name.at,
                "parallel-read",
                message,
                "put the two statements in one { … } branch, or read it afterwards",
            )
            if len(risky) > 100:
                break
    for slot, binding in merged.items():
        walk.flow[slot] = binding
    walk.flow.reached = reached and always_ends


def _merge_branch(walk: Walk, branch: n.Block, slot: str, earlier: Binding | None) -> Binding:
    binding = walk.flow[slot]
    if earlier is None:
        return binding
    both = merge(earlier, binding)
    state = SET if SET in (earlier.state, binding.state) else both.state
    if not slot.startswith(slots.VARIABLE):
        return Binding(both.shape, state)
    if type(branch.body[0]) is n.Assign and not branch.body[0].binds:
        walk.report.warn(
            branch.at,
            "parallel-clash",
            f"another branch sets '{slot[1:]}' too, and only one change is kept",
            "give each branch its own variable",
        )
    return Binding(both.shape, state | CLASH)
