"""What an `undo` may read and set, and the ways out of a step that would leave its changes with no `undo`."""

from __future__ import annotations

from ..syntax import nodes as n
from .flow import Mark
from .walk import OpenLoop, Walk


def check_undo(walk: Walk, step: n.Step, undo: n.Undo, completions: list[Mark]) -> None:
    """It starts from the points at which its step completes, and nothing that it sets reaches the plan."""
    flow = walk.flow
    names = walk.names
    before = flow.save()
    flow.resume(*completions)
    _warn_of_lost_sets(walk, undo)
    written = len(walk.written)
    outer = (walk.own_variables, walk.steps, walk.faults)
    targets = [node.name for node in n.walk(undo.body) if type(node) is n.Target]
    were_set = {name: names.set_so_far.get(name, False) for name in targets}
    walk.own_variables = None
    walk.steps = []
    walk.faults = None
    walk.loops.append(OpenLoop())
    walk.block(undo.body)
    walk.loops.pop()
    walk.own_variables, walk.steps, walk.faults = outer
    names.set_so_far.update(were_set)
    del walk.written[written:]
    flow.restore(before)
    _warn_of_unfinished(walk, step)


def _warn_of_lost_sets(walk: Walk, undo: n.Undo) -> None:
    """`set cancelled = true` in an `undo` is meant to be read after it."""
    for node in n.walk(undo.body):
        if type(node) is n.Assign and walk.names.is_earlier_variable(node.target.name):
            message = f"an undo has its own copy of '{node.target.name}', so the plan will not see this change"
            walk.report.warn(node.target, "undo", message, "read `id.error` of the step that handles the error")


def _warn_of_unfinished(walk: Walk, step: n.Step) -> None:
    exits = walk.outline.unfinished.get(step)
    if not exits:
        return
    first_change = min((node.start for node in n.walk(step.body) if _is_change(walk, node)), default=step.end)
    for node, what in exits:
        if node.start > first_change:
            message = f"after {what} the step has not completed, so its undo will not take back the change before this"
            walk.report.warn(node, "undo", message, "end the step with `return`, or move this after the step")


def _is_change(walk: Walk, node: n.Node) -> bool:
    if use := walk.names.resolver.resolved.calls.get(node):
        return use.function.has_changes
    call = walk.facts.calls.get(node) if type(node) is n.Action else None
    return call is not None and any(each.is_change for each in call.possible_operations)
