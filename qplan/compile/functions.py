"""A plan's own function as Python. It is compiled once, for any arguments."""

from __future__ import annotations

import ast
from collections.abc import Callable

from ..check import slots
from ..check.facts import Checked
from ..syntax import nodes as n
from .compilation import Compilation
from .metering import tick
from .program import UNSET, FunctionCode
from .writer import Code, unit_of


def compile_functions(checked: Checked, compilation_of: Callable[[Checked], Compilation]) -> None:
    has_retries = any(step.retries for step in checked.all_steps)
    for name, body in checked.functions.items():
        c = compilation_of(body)
        c.is_retried = has_retries  # Any of its callers may be.
        c.w.defined[name] = _function(c)


def _function(c: Compilation) -> FunctionCode:
    w = c.w
    assert c.function
    node = c.function.node
    parameters = tuple(symbol.slot for symbol in c.checked.resolved.params)
    used = len(w.used)
    written = len(w.written)
    c.move_to(node)
    w.hot = True
    body = w.inside(lambda: _body(c, node))
    w.hot = False
    own_slots = [slot for slot in dict.fromkeys(w.used[used:]) if slot not in parameters]
    del w.used[used:]
    del w.written[written:]
    if c.function.impure_at or c.outline.steps or c.outline.parallel_options or _reaches_for_slots(body):
        return FunctionCode(unit_of(body, [*parameters, *own_slots], ()), parameters, keeps_locals=False)
    c.move_to(node)
    start = [line for slot in own_slots for line in w.code("X = V", X=w.name(slot), V=UNSET)]
    return FunctionCode(unit_of(start + body, (), (), parameters), parameters, keeps_locals=True)


def _body(c: Compilation, node: n.Def) -> Code:
    """A call counts as a turn of a loop, since functions that call each other twice can take any time."""
    w = c.w
    code = tick(w) + w.store(slots.RETURNED, None)
    c.function_frame = c.exits.open()
    code += c.exits.close_region(c.blocks.block(node.body, None, 1))
    return code + w.code("return X", X=w.slot(slots.RETURNED))


def _reaches_for_slots(body: Code) -> bool:
    """Whether the code gets at its variables through the scope, as a change in place and a split-off block do."""
    parts = (part for statement in body for part in ast.walk(statement))
    return any(type(part) is ast.Attribute and part.attr in ("cell", "enter") for part in parts)
