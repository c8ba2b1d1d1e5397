"""Follows the statements of a checked plan, and builds the graph of its values."""

from __future__ import annotations

from collections import defaultdict
from typing import assert_never

from ..check.facts import Checked
from ..syntax import nodes as n
from .branches import each_, exit_, if_, parallel, while_, yield_
from .calls import action, function_call
from .control import Changing
from .expressions import field_names
from .graph import mix, with_field
from .records import Origins
from .steps import return_, run_step
from .walk import Rules, Walk

#: After this many walks, or if the loops need more nodes than this, one last walk pools the values of each slot.
_MOST_WALKS = 6
_NODES_PER_CHARACTER = 2


def graph_of(checked: Checked, origins: Origins) -> Walk:
    """A walk may learn of more slots that change round a loop, and the next gives them nodes. Most plans take one."""
    rules = Rules(_statement, function_call)
    changing: Changing = defaultdict(dict)
    for _ in range(_MOST_WALKS):
        walk = Walk(checked, origins, changing, rules)
        if not walk.control.has_learnt:
            return walk
        if sum(map(len, changing.values())) > _NODES_PER_CHARACTER * len(checked.tree.source.text):
            break
    return Walk(checked, origins, None, rules)


def _statement(walk: Walk, node: n.Statement) -> None:
    match node:
        case n.Assign():
            _assign(walk, node)
        case n.Action():
            action(walk, node)
        case n.If():
            if_(walk, node)
        case n.Step():
            run_step(walk, node)
        case n.Each():
            each_(walk, node)
        case n.While():
            while_(walk, node)
        case n.Print():
            items = [walk.value(item) for item in node.items]
            walk.shown += [*items, walk.control.when]
            walk.bind(node.target, items[-1] if items else mix())
        case n.Return():
            return_(walk, node)
        case n.Yield():
            yield_(walk, node)
        case n.Exit():
            exit_(walk, node)
        case n.Fail():
            for part in filter(None, (node.message, node.code)):
                walk.value(part)
            walk.control.leave_for(walk.control.handler or walk.plan, [])
        case n.Block():
            walk.block(node, node.body)
        case n.Parallel():
            parallel(walk, node)
        case n.Jump():
            walk.jumps.jump(node)
        case n.Invalid():
            pass
        case _:
            assert_never(node)


def _assign(walk: Walk, node: n.Assign) -> None:
    value = walk.expressions.value(node.value)
    if node.keys:
        holder = walk.slots[walk.expressions.frame.slot(node.target)]
        keys = walk.expressions.mixed(node.keys)
        names = field_names(node.keys)
        walk.expressions.read.append(holder)
        value = mix(holder, keys, value) if names is None else with_field(holder, names, value)
    walk.may_fail()
    if node.binds:
        walk.bind(node.target, value)
    else:
        walk.store(node.target, value)
