"""What the branches of a `parallel`, and the iterations of a `parallel each`, may read and set."""

from __future__ import annotations

from collections.abc import Iterable

from ..policy.limits import MAX_CONCURRENCY
from ..syntax import nodes as n
from ..syntax.written import constant
from ..values import shapes as s
from ..values.numbers import NUMBER_TYPES, is_whole
from ..values.shapes import Shape
from . import slots
from .flow import CLASH, SET, Binding, Bindings, merge
from .names import STEP_ERROR
from .walk import OpenLoop, Walk

#: With more reads than this of what may be unset, only one is explained, since each takes a pass over the findings.
_MOST_RISKY_READS = 100


def _check_options(walk: Walk, node: n.Each | n.Parallel) -> bool:
    """Gives whether errors may be ignored."""
    options = walk.outline.parallel_options[node]
    if concurrency := options.get("concurrency"):
        walk.expressions.needs(concurrency, s.NUMERIC, "concurrency")
        count = constant(concurrency)
        if type(count) in NUMBER_TYPES and (not is_whole(count) or not 1 <= count <= MAX_CONCURRENCY):
            hint = f"write a whole number from 1 to {MAX_CONCURRENCY}"
            walk.report.error(concurrency, "option", f"concurrency cannot be {count}", hint)
    if ignore := options.get("ignoreErrors"):
        walk.expressions.needs(ignore, s.BOOL, "ignoreErrors", "write true or false, without quotes")
    return ignore is not None and constant(ignore) is not False


# parallel each


def iterations(walk: Walk, node: n.Each, shapes: list[Shape]) -> None:
    """An iteration is a world of its own: nothing that it sets, and no way out of it, reaches the plan around it."""
    _check_options(walk, node)
    before = walk.flow.save()
    written = len(walk.written)
    outer = (walk.own_variables, walk.steps, walk.faults)
    walk.own_variables = {}
    walk.steps = []
    walk.faults = None
    for target, shape in zip(node.names, shapes):
        walk.assign(target.name, shape)
    walk.loops.append(OpenLoop())
    walk.block(node.body)
    walk.loops.pop()
    walk.names.set_so_far.update(walk.own_variables)
    walk.own_variables, walk.steps, walk.faults = outer
    del walk.written[written:]
    walk.flow.restore(before)


def failed_items(node: n.Each, shapes: list[Shape]) -> Shape:
    """The shape of what `errors=` binds, given those of the loop's names."""
    item = s.list_shape(s.union_of(shapes)) if node.unpacks else shapes[0]
    return s.list_shape(s.object_shape({"item": item, "index": s.A_SIZE, "error": STEP_ERROR}))


def is_outer(walk: Walk, name: str) -> bool:
    """Whether the present point is inside a `parallel each`, and the variable outside it."""
    own = walk.own_variables
    return own is not None and name not in own and walk.names.is_earlier_variable(name)


def warn_if_total(walk: Walk, target: n.Target | None, sources: Iterable[n.Node]) -> None:
    """`var total + x -> total` cannot add up across the iterations."""
    if target is None or not is_outer(walk, target.name):
        return
    if any(isinstance(part, n.Name) and part.name == target.name for part in n.walk(sources)):
        message = f"each iteration binds a '{target.name}' of its own; the one outside the loop does not change"
        walk.report.warn(target, "parallel-set", message, "`yield` a value, or bind another name")


# parallel


def branches(walk: Walk, node: n.Parallel) -> None:
    """Each branch starts from the same point. What they set is merged once all have been walked."""
    flow = walk.flow
    ignores_errors = _check_options(walk, node)
    all_end = flow.reached
    merged: Bindings = {}
    setters: dict[str, list[n.Block]] = {}
    risky_reads: list[tuple[n.Block, str, n.Name]] = []
    for branch in node.branches:
        before = flow.save()
        written = len(walk.written)
        reads = len(walk.names.risky_reads)
        if ignores_errors:
            faults = walk.handled_block(branch.body)
            flow.resume(flow.mark(), *faults)
        else:
            walk.block(branch.body)
        all_end = all_end and flow.reached
        for slot in dict.fromkeys(walk.written[written:]):
            merged[slot] = _merge_branch(walk, branch, slot, merged[slot]) if slot in merged else flow[slot]
            setters.setdefault(slot, []).append(branch)
        risky_reads += [(branch, slot, name) for slot, name in walk.names.risky_reads[reads:]]
        flow.restore(before)
    _report_reads_across(walk, risky_reads, setters)
    for slot, binding in merged.items():
        flow[slot] = binding
    flow.reached = all_end


def _merge_branch(walk: Walk, branch: n.Block, slot: str, earlier: Binding) -> Binding:
    """The binding of a slot that an earlier branch has set too."""
    binding = walk.flow[slot]
    both = merge(earlier, binding)
    state = SET if SET in (earlier.state, binding.state) else both.state
    if not slot.startswith(slots.VARIABLE):
        return Binding(both.shape, state)
    (statement,) = branch.body
    if isinstance(statement, n.Assign) and not statement.binds:
        message = f"another branch sets '{statement.target.name}' too, and only one change is kept"
        walk.report.warn(branch, "parallel-clash", message, "give each branch its own variable")
    return Binding(both.shape, state | CLASH)


def _report_reads_across(
    walk: Walk, risky_reads: list[tuple[n.Block, str, n.Name]], setters: dict[str, list[n.Block]]
) -> None:
    for branch, slot, name in risky_reads:
        if len(setters.get(slot, ())) == 1 and setters[slot] != [branch]:
            walk.report.withdraw(name)
            message = f"only another branch of this parallel sets '{name.name}'"
            hint = "put the two statements in one { … } branch, or read it afterwards"
            walk.report.error(name, "parallel-read", message, hint)
            if len(risky_reads) > _MOST_RISKY_READS:
                return
