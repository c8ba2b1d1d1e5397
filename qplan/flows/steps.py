"""Steps: their policies, their results and their undo."""

from __future__ import annotations

from ..check import slots as slot_names
from ..check.step_options import StepOutline
from ..syntax import nodes as n
from .graph import ABSENT, Value, mix, record_of
from .walk import Walk


def run_step(walk: Walk, node: n.Step) -> None:
    control = walk.control
    step = walk.outline.steps[node]
    if node in walk.outline.entries:
        walk.jumps.arrive(node)
    settings = [walk.value(each) for each in step.settings]
    if not step.handles_errors:
        _step_body(walk, node, step)
        return
    outer = control.handler
    control.handler = catching = control.enter()
    catching.choice.label = node
    walk.handlers.add(catching)
    head = None
    if step.retries:
        control.repeat(catching)
        head = walk.head(step, node, catching)
    walk.may_fail(*settings)
    _step_body(walk, node, step)
    control.handler = outer
    succeeds = walk.slots.mark()
    walk.slots.join(catching.choice, *catching.ends)
    catching.ends = [succeeds]
    if head:
        walk.control.carry(head, walk.slots.mark())
    if step.then == "fail":
        walk.may_fail(catching.choice)
        walk.slots.leave()
    elif step.id in walk.expressions.frame.body.read_steps:
        walk.slots[slot_names.result(step.id)] = ABSENT
        walk.slots[slot_names.error(step.id)] = mix(catching.choice)
    if step.then == "jump":
        walk.jumps.jump(node)
    control.close(catching)


def _step_body(walk: Walk, node: n.Step, step: StepOutline) -> None:
    is_read = step.id in walk.expressions.frame.body.read_steps
    if is_read:
        walk.control.clear(step)
    outer = walk.step
    walk.step = step if is_read else None
    region = walk.control.enter("step", node)
    walk.statements(node.body)
    walk.step = outer
    if is_read and (default := walk.checked.facts.results.get(node)):
        table = walk.checked.resolved.table
        fields = {name: walk.slots[walk.expressions.frame.prefix + table.lookup(name).slot] for name in default.fields}
        unsure = [walk.slots[slot_names.bound(step.id, name)] for name, sure in default.fields.items() if not sure]
        result = record_of(fields, Value(unsure))
        if default.uses_last:
            last = walk.slots[slot_names.last(step.id)]
            result = mix(result, last) if fields else last
        walk.slots[slot_names.result(step.id)] = result
    walk.control.close(region)
    if node.undo:
        _undo(walk, node, node.undo)


def _undo(walk: Walk, step: n.Step, undo: n.Undo) -> None:
    """It reads the variables as its step leaves them. Only its error can reach the plan, in a handler around it."""
    assert walk.errors
    control = walk.control
    before = walk.slots.save()
    outer = (control.handler, control.when, walk.step)
    around = [each for each in control.regions if each in walk.handlers and each.choice.label is not step]
    control.when = mix(control.when, walk.errors)
    control.handler = catching = control.enter()
    walk.step = None
    walk.block(undo, undo.body)
    control.close(catching)
    for handler in around:
        handler.choice.inputs.append(catching.choice)
        if handler.repeats:  # An undo that fails may end the retries.
            handler.repeats.inputs.append(catching.choice)
    control.handler, control.when, walk.step = outer
    walk.slots.restore(before)


def return_(walk: Walk, node: n.Return) -> None:
    values = [walk.value(item.value if isinstance(item, n.Argument) else item) for item in node.items]
    names = [item.name for item in node.items if isinstance(item, (n.Argument, n.Name))]
    region = walk.control.nearest("step")
    if region is walk.plan:
        walk.shown += [*values, walk.control.when]
    elif values and region.owner is None:
        is_object = len(names) > 1 or type(node.items[0]) is n.Argument
        returned = walk.expressions.frame.prefix + slot_names.RETURNED
        walk.slots[returned] = record_of(dict(zip(names, values)), mix()) if is_object else values[0]
    elif values and walk.step:
        walk.slots[slot_names.result(walk.step.id)] = record_of(dict(zip(names, values)), mix()) if names else values[0]
    walk.control.leave_for(region)
