"""Calls of modules, and of the plan's own functions."""

from __future__ import annotations

from ..check import slots as slot_names
from ..check.effects import host_of
from ..check.facts import CallFacts
from ..syntax import nodes as n
from .frames import MOST_WALKED
from .graph import Value, mix
from .jumps import Jumps
from .records import Source
from .walk import CallSite, Walk


def action(walk: Walk, node: n.Action) -> None:
    if value := function_call(walk, node):
        walk.may_fail()
        walk.bind(node.target, value)
        return
    call = walk.checked.facts.calls[node]
    arguments = {each.name: walk.expressions.value(each.value) for each in call.arguments}
    result = Value([*arguments.values()])
    result.label = node
    when = mix(walk.control.when, walk.plan.repeats) if node.is_async else walk.control.when
    walk.calls.append(CallSite(node, arguments, when))
    if not (call.operation and call.operation.traits.pure):
        result.inputs += walk.outer_rounds + walk.jumps.rounds_at(node)
        if not all(each.traits.pure or each.traits.trusted for each in call.possible_operations):
            result.own = (_source(walk, node, call),)
            walk.sources.append(result)
    walk.may_fail(result)
    walk.bind(node.target, Value([result]))


def _source(walk: Walk, node: n.Action, call: CallFacts) -> Source:
    host = host_of(call)
    return Source(call.module.id, walk.checked.tree.source.line(node.start), None if host == "*" else host)


def function_call(walk: Walk, node: n.Action | n.FunctionCall) -> Value | None:
    """The value, if this calls a function of the plan's own."""
    use = walk.checked.resolved.calls.get(node)
    if use is None:
        return None
    function = use.function
    arguments = [walk.expressions.value(each) for each in use.arguments]
    if walk.walked < MOST_WALKED:
        walk.walked += function.node.end - function.node.start
        return _function_body(walk, node, function.name, arguments)
    # From here on, every source of the plan is taken to bear on all that a function gets, does and gives.
    everything = Value(walk.sources)
    walk.control.when = mix(walk.control.when, everything)
    walk.shown.append(everything)
    if function.name not in walk.walked_for_all:
        walk.walked_for_all.add(function.name)
        _function_body(walk, node, function.name, [everything] * len(arguments))
    walk.may_fail(everything)
    if function.impure_at:  # It may `stop`.
        walk.control.branch_to(walk.plan, walk.plan.ends)
    return mix(everything)


def _function_body(walk: Walk, call: n.Node, name: str, arguments: list[Value]) -> Value:
    expressions = walk.expressions
    walk.may_fail()
    before = walk.slots.mark()
    caller = (expressions.frame, walk.jumps, walk.outer_rounds, walk.step, walk.yields)
    walk.outer_rounds = [*walk.outer_rounds, *walk.jumps.rounds_at(call)]
    frame = expressions.frame = expressions.frame.called(call, walk.functions[name])
    walk.jumps = Jumps(walk.outline.routes, walk.control, expressions)
    walk.step = walk.yields = None
    walk.control.prefix = frame.prefix
    for symbol, value in zip(frame.checked.resolved.params, arguments):
        walk.slots[frame.prefix + symbol.slot] = value
    returned = frame.prefix + slot_names.RETURNED
    walk.slots[returned] = mix()
    region = walk.control.enter("step")
    walk.statements(frame.checked.tree.body)
    walk.control.close(region)
    value = walk.slots[returned]
    if type(call) is n.FunctionCall:  # It may be passed over, as in `a and f(b)`, and then shows nothing.
        walk.slots.join(region.choice, walk.slots.mark(), before)
    expressions.frame, walk.jumps, walk.outer_rounds, walk.step, walk.yields = caller
    walk.control.prefix = expressions.frame.prefix
    return value
