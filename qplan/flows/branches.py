"""Conditions, loops and concurrency."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from ..syntax import nodes as n
from ..syntax.written import constant
from .control import Head, Region
from .expressions import loop_values
from .graph import Value, extent, listed, mix
from .walk import Walk


def _condition(walk: Walk, region: Region, condition: n.Expr) -> None:
    value = Value([walk.value(condition)])
    value.label = condition
    walk.control.decide(region, value)


def if_(walk: Walk, node: n.If) -> None:
    slots = walk.slots
    region = walk.control.enter()
    for arm in node.arms:
        if arm.condition is None:
            walk.block(arm, arm.body)
            break
        _condition(walk, region, arm.condition)
        undecided = slots.save()
        walk.expressions.assume(arm.condition, True)
        walk.block(arm, arm.body)
        region.ends.append(slots.leave())
        slots.restore(undecided)
        walk.expressions.assume(arm.condition, False)
    walk.control.close(region)


def _enter_loop(walk: Walk, node: n.While | n.Each) -> Region:
    loop = walk.control.enter("loop")
    loop.choice.label = node
    loop.entry = walk.slots.mark()
    walk.control.repeat(loop)
    return loop


def _turn(walk: Walk, node: n.While | n.Each, loop: Region, head: Head) -> None:
    turn = walk.control.enter("turn", node)
    walk.statements(node.body)
    walk.control.close(turn)
    walk.control.carry(head, walk.slots.mark())


def while_(walk: Walk, node: n.While) -> None:
    loop = _enter_loop(walk, node)
    head = walk.head(node, node, loop)
    _condition(walk, loop, node.condition)
    condition_fails = walk.slots.mark()
    walk.expressions.assume(node.condition, True)
    _turn(walk, node, loop, head)
    if loop.ends:
        loop.ends += (loop.entry, condition_fails)
    else:
        # It ends only at its head, where all that it changes has the gate already.
        walk.slots.resume(condition_fails)
        walk.expressions.assume(node.condition, False)
    walk.control.close(loop)


def each_(walk: Walk, node: n.Each) -> None:
    source = walk.value(node.source)
    loop = _enter_loop(walk, node)
    walk.control.decide(loop, extent(source))
    outer = walk.yields
    yielded: list[Value] = []
    chosen = mix(loop.choice)
    walk.yields = (loop, yielded, chosen)
    head = None if node.is_parallel else walk.head(node, node, loop)
    before = walk.slots.save()
    for target, value in zip(node.names, loop_values(node.names, source)):
        walk.store(target, value)
    if head:
        _turn(walk, node, loop, head)
        loop.ends.append(loop.entry)
    else:
        step = walk.step
        walk.step = None
        _strand(walk, node, node, loop, chosen)
        walk.step = step
        walk.slots.restore(before)
    walk.yields = outer
    walk.control.close(loop)
    if node.errors:
        walk.bind(node.errors, mix(source, chosen))
    if node.target:
        walk.bind(node.target, listed(yielded, chosen))


def yield_(walk: Walk, node: n.Yield) -> None:
    assert walk.yields
    loop, yielded, chosen = walk.yields
    yielded.append(walk.value(node.value))
    regions = walk.control.regions
    chosen.inputs += [each.choice for each in regions[regions.index(loop) :]]


def exit_(walk: Walk, node: n.Exit) -> None:
    kind = {"break": "loop", "continue": "turn", "skip": "step", "stop": "plan"}[node.word]
    walk.control.leave_for(walk.control.nearest(kind))


def _strand(walk: Walk, node: n.Each | n.Parallel, owner: n.Each | n.Block, around: Region, kept: Value) -> None:
    """One branch, or one item of a `parallel each`. `kept` is told what decides whether its yields are kept."""
    control = walk.control
    options = walk.outline.parallel_options[node]
    settings = walk.expressions.mixed([*options.values()])
    walk.may_fail()
    control.decide(around, settings)
    outer = control.handler
    catching = control.enter()
    ignoring = constant(options["ignoreErrors"]) if "ignoreErrors" in options else False
    if ignoring is not False:
        control.handler = catching
        walk.handlers.add(catching)
        catching.choice.inputs.append(settings)
    body = control.enter("turn" if owner is node else "block", owner)
    walk.statements(owner.body)
    control.close(body)
    control.handler = outer
    if ignoring is not True:
        walk.may_fail(catching.choice)
    kept.inputs.append(catching.choice)
    control.close(catching)


def parallel(walk: Walk, node: n.Parallel) -> None:
    slots = walk.slots
    region = walk.control.enter()
    walk.control.repeat(region)  # A way out of one branch cancels the others, the earlier ones too.
    changed: dict[Hashable, list[Value]] = defaultdict(list)
    for branch in node.branches:
        before = slots.save()
        _strand(walk, node, branch, region, mix())
        for slot, value in slots.meet([before[0]], before[0]).items():
            if slots[slot] is not value and type(slot) is str:
                changed[slot].append(slots[slot])
        slots.restore(before)
    for slot, values in changed.items():
        slots[slot] = values[0] if len(values) == 1 else Value(values)
    walk.control.close(region)
