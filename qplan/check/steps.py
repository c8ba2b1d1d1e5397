"""The paths into, round and out of a step, and the shape of its result."""

from __future__ import annotations

from ..errors import PlanFailed
from ..syntax import nodes as n
from ..syntax.written import constant
from ..values import shapes as s
from ..values.kinds import seconds
from ..values.numbers import NUMBER_TYPES
from . import slots
from .facts import DefaultResult
from .flow import ABSENT, CLASH, SET, Binding, Mark, merge
from .names import STEP_ERROR
from .step_options import StepOutline
from .undo import check_undo
from .walk import OpenStep, Walk


def step(walk: Walk, node: n.Step) -> None:
    flow = walk.flow
    outline = walk.outline.steps[node]
    if node in walk.outline.entries:
        flow.resume(flow.mark(), *walk.arrivals.pop(node, ()))
        walk.heads[node] = walk.edges.enter(flow, node)
    if outline.timeout:
        _check_milliseconds(walk, outline.timeout, "timeout")
    if outline.backoff:
        _check_milliseconds(walk, outline.backoff, "backoff")
    if outline.retry_on:
        walk.expressions.needs(outline.retry_on, s.LIST | s.NUMERIC, "retryOn", 'write retryOn=[429, "timeout"]')
    # A jump comes back to the node, and a retry, which does not work out the options again, to the outline.
    retry_head = walk.edges.enter(flow, outline)
    _clear(walk, outline)
    opened = OpenStep(outline.id)
    walk.steps.append(opened)
    faults: list[Mark] = []
    if outline.handles_errors:
        faults = walk.handled_block(node.body)
    else:
        walk.block(node.body)
    walk.steps.pop()
    _store_default_result(walk, outline, opened)
    opened.completions.append(flow.mark())
    opened.ends.append(flow.mark())
    if outline.retries:
        walk.edges.carry(flow, outline, retry_head, faults)
    if outline.then != "fail":
        flow.resume(*faults)
        walk.store(slots.result(outline.id), ABSENT)
        walk.store(slots.error(outline.id), Binding(STEP_ERROR))
        if outline.then == "jump":
            jump(walk, node)
        opened.ends.append(flow.mark())
    if node.undo:
        check_undo(walk, node, node.undo, opened.completions)
    flow.resume(*opened.ends)
    _forget_own_slots(walk, opened)


def _check_milliseconds(walk: Walk, option: n.Expr, name: str) -> None:
    walk.expressions.needs(option, s.NUMERIC, name, "write a number of milliseconds")
    known = constant(option)
    if type(known) in NUMBER_TYPES | {str}:
        try:
            seconds(known, name)
        except PlanFailed as error:
            walk.report.error(option, "option", error.message, "write milliseconds, such as 5000")


def _clear(walk: Walk, outline: StepOutline) -> None:
    walk.store(slots.result(outline.id), ABSENT)
    walk.store(slots.error(outline.id), Binding(s.A_NULL))


def _forget_own_slots(walk: Walk, opened: OpenStep) -> None:
    """Else a loop around the step would carry them into its next turn."""
    own = [slots.last(opened.id), *(slots.bound(opened.id, name) for name in opened.bound)]
    for slot in own:
        if slot in walk.flow.bindings:
            walk.flow[slot] = ABSENT


def _store_default_result(walk: Walk, outline: StepOutline, opened: OpenStep) -> None:
    """The result of a step that reaches its `}`: the variables that it bound, or else the value of its last action."""
    names = walk.names
    if not walk.flow.reached and not names.unfollowed:
        return
    # A jump to a step inside this one may pass over any `->`.
    is_jumped_into = walk.outline.entries.get(outline.node, 0) > outline.number
    is_sure = {}
    fields = {}
    for name in opened.bound:
        is_sure[name] = not is_jumped_into and names.binding(slots.bound(opened.id, name)).state == SET
        shape = names.binding(names.symbol(name).slot).shape
        fields[name] = shape if is_sure[name] else s.union(shape, s.A_NULL)
    last = names.binding(slots.last(opened.id))
    has_sure_field = any(is_sure.values())
    result = Binding(s.object_shape(fields)) if fields else last
    if fields and not has_sure_field:
        result = merge(result, last)
    uses_last = not has_sure_field and bool(last.state & SET)
    clashes = tuple(name for name in fields if names.binding(names.symbol(name).slot).state & CLASH)
    walk.facts.results[outline.node] = DefaultResult(is_sure, uses_last, clashes)
    walk.store(slots.result(opened.id), result)


def return_(walk: Walk, node: n.Return) -> None:
    fields = {}
    shape = s.A_NULL
    for item in node.items:
        shape = walk.expressions.shape(item.value if isinstance(item, n.Argument) else item)
        if isinstance(item, (n.Argument, n.Name)):
            if item.name in fields:
                walk.report.error(item, "repeated-argument", f"'{item.name}' is returned twice", "keep one")
            fields[item.name] = shape
        elif len(node.items) > 1:
            hint = "write `return a=… b=…`, or one list"
            walk.report.error(item, "return", "a value among several needs a name", hint)
    if not walk.steps:
        is_one_name = len(node.items) == 1 and type(node.items[0]) is n.Name
        _leave_the_plan(walk, node, s.object_shape(fields) if fields and not is_one_name else shape)
        return
    opened = walk.steps[-1]
    if node.items:
        walk.store(slots.result(opened.id), Binding(s.object_shape(fields) if fields else shape))
    opened.completions.append(walk.flow.mark())
    opened.ends.append(walk.flow.leave())


def _leave_the_plan(walk: Walk, node: n.Return, value: s.Shape) -> None:
    """Or the function, in the body of one."""
    if walk.outline.function and _holds_future(value):
        walk.report.error(node, "def", "a future cannot leave its function", walk.expressions.modules.join_hint)
    walk.facts.returned = s.union(walk.facts.returned, value)
    walk.flow.leave()


def _holds_future(shape: s.Shape) -> bool:
    parts = filter(None, (shape.item, shape.rest, *shape.fields.values()))
    return shape.kinds & ~s.NULL == s.FUTURE or any(map(_holds_future, parts))


def jump(walk: Walk, node: n.Jump | n.Step) -> None:
    """A `jump`, or that of a step's policy."""
    route = walk.outline.routes.get(node)
    if route is None:
        return
    for entered in route.entered:
        _clear(walk, entered)
    target = route.target.node
    mark = walk.flow.leave()
    if route.is_backward:
        walk.edges.carry(walk.flow, target, walk.heads[target], [mark])
    else:
        walk.arrivals.setdefault(target, []).append(mark)
