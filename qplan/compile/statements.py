"""Each kind of statement as Python. Assignments, loops and steps have files of their own."""

from __future__ import annotations

import ast
from typing import assert_never

from ..modules.arguments import types_that_fit
from ..syntax import nodes as n
from ..values.paths import PRESENT
from . import loops, steps
from .assignments import Assignment
from .compilation import Compilation
from .program import Site
from .writer import Code

#: A longer chain of `else if` is written flat, since CPython's compiler recurses on a nested one.
_LONGEST_NESTED_IF = 8


def statement(c: Compilation, node: n.Statement) -> Code:
    w = c.w
    match node:  # The most frequent come first.
        case n.Assign():
            code = Assignment(c.expressions, node).code()
            return code + c.mark_bound(node.target) if node.binds else code
        case n.Action():
            return _action(c, node)
        case n.If():
            return _if(c, node)
        case n.Step():
            return steps.step(c, node)
        case n.Return():
            return steps.return_(c, node)
        case n.Print():
            items = [c.expressions.value(item) for item in node.items]
            return c.bind(node.target, w.expr("await scope.run.print_values(*ITEMS)", ITEMS=items))
        case n.Each():
            return loops.each(c, node)
        case n.Yield():
            assert c.yields
            return w.code("ITEMS.append(X)", ITEMS=w.slot(c.yields), X=c.expressions.value(node.value))
        case n.Exit():
            return _exit(c, node)
        case n.While():
            return loops.while_(c, node)
        case n.Fail():
            message = c.expressions.value(node.message)
            error_code = c.expressions.value(node.code, PRESENT) if node.code else None
            return w.code("fail(X, CODE, scope.last_change)", X=message, CODE=error_code)
        case n.Block():
            return c.blocks.block(node.body, node)
        case n.Parallel():
            return loops.parallel(c, node)
        case n.Jump():
            return steps.jump(c, node)
        case n.Invalid():
            raise AssertionError("a plan with errors cannot be compiled")
        case _:
            assert_never(node)


def _action(c: Compilation, node: n.Action) -> Code:
    w = c.w
    if use := c.checked.resolved.calls.get(node):
        return c.bind(node.target, c.expressions.own_function(node, use, PRESENT))
    call = c.facts.calls[node]
    arguments = w.object({passed.name: c.expressions.value(passed.value, PRESENT) for passed in call.arguments})
    site = w.constant(_site(c, node))
    if c.blocks.position is not None:
        value = w.expr("await scope.early.call(N, SITE, X)", N=c.blocks.position, SITE=site, X=arguments)
    elif node.is_async:
        value = w.expr(
            "start_logged(scope, SITE, X)" if w.has_undo else "start(scope, SITE, X)", SITE=site, X=arguments
        )
    else:
        value = w.expr("await dispatch(scope, SITE, X)", SITE=site, X=arguments)
    if any(each.traits.gives_rows for each in call.possible_operations):
        value = w.expr("note_rows(X)", X=value)
    return c.bind(node.target, value)


def _site(c: Compilation, node: n.Action) -> Site:
    call = c.facts.calls[node]
    operation = call.operation
    if operation is None:
        return Site(c.key(node), c.w.location, call.module, None, (), guarded=True)
    checks = [(each.name, types_that_fit(each.parameter), each.parameter) for each in call.arguments if each.parameter]
    guarded = operation.validate is not None or operation.needs_access
    ends_try = operation.is_change and not operation.traits.idempotent and steps.ends_try(c, node)
    return Site(c.key(node), c.w.location, call.module, operation, tuple(checks), guarded, ends_try)


def _exit(c: Compilation, node: n.Exit) -> Code:
    if node.word == "stop":
        return c.w.code("raise Ending('stopped', None)")
    if node.word == "skip":
        assert c.step
        return c.exits.leave(c.step.frame, "break")
    return c.exits.leave(c.loop, node.word)


def _if(c: Compilation, node: n.If) -> Code:
    w = c.w
    flat = c.exits.open() if len(node.arms) > _LONGEST_NESTED_IF else None
    arms: list[ast.If] = []
    for arm in node.arms:
        c.move_to(arm)
        test = c.expressions.value(arm.condition) if arm.condition else w.literal(True)
        body = c.blocks.block(arm.body, arm, 1 if flat else 0)
        if flat:
            body += c.exits.leave(flat, "break")
        arms.append(w.node(ast.If, test, body or w.code("pass"), []))
    if flat:
        return c.exits.close_region([*arms])
    for earlier, later, arm in zip(arms, arms[1:], node.arms[1:]):
        earlier.orelse = [later] if arm.condition else later.body
    return [arms[0]]
