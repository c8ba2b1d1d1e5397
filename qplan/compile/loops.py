"""`while`, `each` and the two forms of `parallel` as Python."""

from __future__ import annotations

import ast
from functools import partial

from ..check import slots
from ..check.outline import Outline
from ..syntax import nodes as n
from ..syntax.written import takes_whole_items
from ..values.paths import NOT_NULL
from . import undo
from .compilation import Compilation
from .metering import is_quick, quick_each, quick_while, tick
from .writer import Code


def _body(c: Compilation, node: n.While | n.Each) -> Code:
    """The body of a loop. Its frame is left open, for the caller to close after the loop."""
    outer_loop = c.loop
    was_hot = c.w.hot
    c.loop = c.exits.open()
    c.w.hot = True
    names = node.names if type(node) is n.Each else ()
    body = [line for name in names for line in c.expressions.origins.after_setting(name)]
    body += c.blocks.block(node.body, node, 2)
    c.loop = outer_loop
    c.w.hot = was_hot
    return body


def while_(c: Compilation, node: n.While) -> Code:
    w = c.w
    was_hot = w.hot
    w.hot = True
    c.expressions.invariants.open(node)
    test = c.expressions.value(node.condition)
    w.hot = was_hot
    body = _body(c, node)
    if is_quick((node.condition, *node.body), c.checked, exits=("break", "continue")):
        code = quick_while(w, test, body)
    else:
        # CPython 3.11 speeds up a function only after a jump back that has no condition.
        code = w.code("while True:\n if not TEST: break\n BODY", TEST=test, BODY=tick(w) + body)
    return c.expressions.invariants.close(code) + c.exits.close()


def each(c: Compilation, node: n.Each) -> Code:
    w = c.w
    items = c.expressions.items(node)
    if not (c.is_retried and c.has_changes(node)) or _can_end_early(node, c.outline):
        if node.is_parallel or not w.hot:
            return _each_over(c, node, items)
        narrowing, items = c.expressions.joins.narrowed(node, items, c.expressions.value)
        return narrowing + _each_over(c, node, items)
    # A retry must know which item each change was made for, since it may find the items in another order.
    taken = w.name(f"turns{node.start}")
    w.function.depth += 1
    body = _each_over(c, node, taken)
    w.function.depth -= 1
    snippet = "with turns(scope, KEY, ITEMS, ARE_PAIRS) as TAKEN: BODY\nTAKEN = None"
    are_pairs = len(node.names) > 1 and not node.unpacks
    return w.code(snippet, KEY=c.key(node), ITEMS=items, ARE_PAIRS=are_pairs, TAKEN=taken, BODY=body)


def _each_over(c: Compilation, node: n.Each, items: ast.expr) -> Code:
    w = c.w
    reports_progress = c.traced and not w.hot
    if reports_progress:
        items = w.expr("scope.run.tracer.counted(scope, ITEMS)", ITEMS=items)
    outer_yields = c.yields
    slot = slots.yields(node.start)
    c.yields = slot
    invariants = c.expressions.invariants
    invariants.open(node)
    if node.is_parallel:
        code = invariants.close(_parallel_each(c, node, items, slot))
    else:
        targets = [w.target(c.slot(name)) for name in node.names]
        code = w.store(slot, w.expr("[]")) if node.target else []
        if not reports_progress and takes_whole_items(node) and is_quick(node.body, c.checked, exits=("continue",)):
            code += quick_each(w, targets[0], items, _body(c, node))
        else:
            code += c.expressions.loop(node, targets, items, tick(w) + _body(c, node))
        code = invariants.close(code) + c.exits.close()
    c.yields = outer_yields
    if node.target:
        code += c.bind(node.target, w.expr("sized(X)", X=w.slot(slot)))
        code += w.store(slot, None)  # Else the list would look shared.
    return code


def _can_end_early(loop: n.Each, outline: Outline) -> bool:
    """Whether it can be left as a loop that polls is. A later try may then make its change in another turn."""
    inside = set(n.walk(loop.body))
    routes = [outline.routes[node] for node in inside if node in outline.routes]
    jumps_out = any(route.target.node not in inside for route in routes)
    outside_inner_loops = n.walk(loop.body, not_into=(n.Each, n.While))
    outside_inner_steps = n.walk(loop.body, not_into=(n.Step,))
    return (
        jumps_out
        or any(_is_exit(node, "break") for node in outside_inner_loops)
        or any(_is_exit(node, "skip") or type(node) is n.Return for node in outside_inner_steps)
    )


def _is_exit(node: n.Node, word: str) -> bool:
    return type(node) is n.Exit and node.word == word


# Concurrency


def _fan(c: Compilation, node: n.Each | n.Parallel) -> ast.expr:
    options = c.outline.parallel_options[node]
    concurrency = options.get("concurrency")
    ignore = options.get("ignoreErrors")
    return c.w.expr(
        "Fan(scope, KEY, CONCURRENCY, IGNORE, YIELDS)",
        KEY=c.key(node),
        CONCURRENCY=c.expressions.value(concurrency, NOT_NULL) if concurrency else ...,
        IGNORE=c.expressions.value(ignore) if ignore else False,
        YIELDS=c.yields,
    )


def _parallel_each(c: Compilation, node: n.Each, items: ast.expr, slot: str) -> Code:
    w = c.w
    fan = _fan(c, node)

    def iteration() -> Code:
        """A loop of one turn, so that `continue` ends it."""
        return w.code("for turn in (0,): BODY", BODY=tick(w) + _body(c, node)) + c.exits.close()

    written = len(w.written)
    outer_step = c.step
    c.step = None
    unit, _ = c.blocks.unit(partial(undo.branch, c, iteration))
    c.step = outer_step
    del w.written[written:]  # What an iteration sets stays inside it.
    names = tuple(map(c.slot, node.names))
    failed = w.name(f"failed{node.start}") if node.errors else None
    snippet = "await FAN.each(UNIT, NAMES, UNPACKS, ITEMS, FAILED)"
    call = w.expr(
        snippet, FAN=fan, UNIT=w.constant(unit), NAMES=names, UNPACKS=node.unpacks, ITEMS=items, FAILED=failed
    )
    if failed is None:
        return w.store(slot, call)
    code = w.code("FAILED = []", FAILED=failed) + w.store(slot, call)
    return code + c.bind(node.errors, w.expr("sized(X)", X=failed)) + w.code("FAILED = None", FAILED=failed)


def parallel(c: Compilation, node: n.Parallel) -> Code:
    fan = _fan(c, node)
    units = []
    for branch in node.branches:
        unit, _ = c.blocks.unit(partial(undo.branch, c, partial(c.blocks.block, branch.body, branch)))
        units.append(unit)
    return c.w.code("await FAN.branches(UNITS)", FAN=fan, UNITS=c.w.constant(units))
