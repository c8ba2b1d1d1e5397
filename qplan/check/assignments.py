"""What `var` and `set` do to the shape of a variable."""

from __future__ import annotations

from ..syntax import nodes as n
from ..syntax.written import constant_key
from ..values import shape_rules as rules, shapes as s
from ..values.shapes import Shape
from . import parallel
from .walk import Walk

#: No run adds to a variable 2**40 times, so a running total stays within this many bits of its addends.
_BITS_OF_ADDITIONS = 40


def assign(walk: Walk, node: n.Assign) -> None:
    target = node.target
    shape = walk.expressions.shape(node.value)
    if shape.only(s.NUMBER) and not node.keys:
        shape = _as_running_total(walk, node, shape)
    if node.binds:
        parallel.warn_if_total(walk, target, [node.value])
        walk.bind(target, shape)
    elif _may_set(walk, node):
        walk.assign(target.name, _with_part_set(walk, node, shape) if node.keys else shape)


def _may_set(walk: Walk, node: n.Assign) -> bool:
    """Reports a `set` that can only fail. That must not count as what sets the name for a loop's next turn."""
    names = walk.names
    name = node.target.name
    if parallel.is_outer(walk, name):
        message = f"the iterations of a parallel each cannot set '{name}', which is outside the loop"
        walk.report.error(node, "parallel-set", message, "`yield` a value, and combine the results after the loop")
        return False
    if names.is_variable(name):
        return True
    if names.has_run(names.symbols[node.target].step):
        if node.keys:
            message = f"the result of the step '{name}' cannot be changed"
            walk.report.error(node, "type", message, f"copy it first: set copy = {name}")
        return not node.keys
    if not node.keys and _growing_value(node) is None:
        return True
    if node.keys:
        walk.expressions.shape(node.target)  # which reports that it is not set
    names.set_so_far[name] = True
    names.reported.add(name)
    return False


def _with_part_set(walk: Walk, node: n.Assign, value: Shape) -> Shape:
    whole = walk.expressions.needs(node.target, s.LIST | s.OBJECT, "setting a part")
    for key in node.keys:
        walk.expressions.key(key)
    return rules.updated(whole, [constant_key(key) for key in node.keys], value)


def _growing_value(node: n.Assign) -> n.Arithmetic | None:
    """The value, if it is arithmetic that starts from what is being set, as in `set n += 1`."""
    value = node.value
    return value if type(value) is n.Arithmetic and node.sets(value.operands[0]) else None


def _as_running_total(walk: Walk, node: n.Assign, shape: Shape) -> Shape:
    """`set n = n + small` does not grow by a bit a turn, as the sum of two numbers in general does."""
    value = _growing_value(node)
    if value is None or value.operators[0] not in ("+", "-"):
        return shape
    total, *addends = (rules.bits(walk.facts.shapes[operand]) for operand in value.operands)
    bits = max(total, max(addends) + _BITS_OF_ADDITIONS)
    return shape._replace(bits=min(bits, s.UNBOUNDED))
