"""Follows every path through the statements, with the shape of each variable along it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import assert_never

from ..syntax import nodes as n
from ..syntax.written import constant
from ..values import shapes as s
from ..values.shapes import NOTHING
from . import assignments, parallel, steps
from .facts import Facts
from .flow import BackEdges, Mark
from .names import Names
from .resolver import Resolver
from .walk import OpenLoop, Walk

#: After this many walks, one last walk takes every slot to hold anything.
_MOST_WALKS = 9


def follow_paths(body: n.Body, resolver: Resolver, params: Mapping[str, s.Shape], inject_quoted: bool) -> Facts:
    """Walk the plan until its loops teach nothing new. Only the last walk's findings count."""
    report = resolver.report
    earlier_findings = report.findings
    edges = BackEdges()
    unfollowed: set[str] = set()
    while True:
        report.findings = [*earlier_findings]
        walk = Walk(Names(resolver, unfollowed), edges, inject_quoted, _statement)
        for name, shape in params.items():
            walk.assign(name, shape)
        edges.start_walk()
        walk.block(body)
        if walk.flow.reached or unfollowed:
            walk.facts.returned = s.union(walk.facts.returned, s.A_NULL)
        if not edges.grew or unfollowed:
            return walk.facts
        if edges.walks == _MOST_WALKS:
            unfollowed = set(walk.flow.bindings)


def _statement(walk: Walk, node: n.Statement) -> None:
    match node:  # The most frequent come first.
        case n.Assign():
            assignments.assign(walk, node)
        case n.Action():
            parallel.warn_if_total(walk, node.target, node.arguments)
            use = walk.names.resolver.resolved.calls.get(node)
            walk.bind(node.target, walk.expressions.own_function(node, use) if use else walk.actions.result(node))
        case n.If():
            _if(walk, node)
        case n.Step():
            steps.step(walk, node)
        case n.Return():
            steps.return_(walk, node)
        case n.Print():
            shapes = [walk.expressions.value(item) for item in node.items]
            walk.bind(node.target, shapes[-1] if shapes else s.A_NULL)
        case n.Each():
            _each(walk, node)
        case n.Yield():
            walk.yields[-1] = s.union(walk.yields[-1], walk.expressions.shape(node.value))
        case n.Exit():
            _exit(walk, node)
        case n.While():
            _while(walk, node)
        case n.Fail():
            walk.expressions.value(node.message)
            if node.code:
                walk.expressions.needs(node.code, s.NUMERIC, "code", wanted="text or a whole number")
            walk.flow.leave()
        case n.Block():
            walk.block(node.body)
        case n.Parallel():
            parallel.branches(walk, node)
        case n.Jump():
            steps.jump(walk, node)
        case n.Invalid():
            pass  # The parser or the outline has reported it.
        case _:
            assert_never(node)


def _exit(walk: Walk, node: n.Exit) -> None:
    mark = walk.flow.leave()
    if node.word == "break":
        walk.loops[-1].breaks.append(mark)
    elif node.word == "continue":
        walk.loops[-1].continues.append(mark)
    elif node.word == "skip" and walk.steps:
        walk.steps[-1].ends.append(mark)


def _if(walk: Walk, node: n.If) -> None:
    flow = walk.flow
    ends = []
    for arm in node.arms:
        if arm.condition is None:
            walk.block(arm.body)
            ends.append(flow.leave())
            break
        walk.expressions.value(arm.condition)
        undecided = flow.save()
        walk.names.assume(arm.condition, True)
        walk.block(arm.body)
        ends.append(flow.leave())
        flow.restore(undecided)
        walk.names.assume(arm.condition, False)
    flow.resume(flow.mark(), *ends)


def _while(walk: Walk, node: n.While) -> None:
    flow = walk.flow
    head = walk.edges.enter(flow, node)
    walk.may_fail()
    walk.expressions.value(node.condition)
    condition_fails = None if constant(node.condition) is True else flow.mark()
    walk.names.assume(node.condition, True)
    loop = _loop_body(walk, node, head)
    flow.resume(condition_fails)
    walk.names.assume(node.condition, False)
    flow.resume(flow.mark(), *loop.breaks)


def _each(walk: Walk, node: n.Each) -> None:
    flow = walk.flow
    shapes = walk.expressions.loop(node)
    walk.yields.append(NOTHING)
    if node.is_parallel:
        parallel.iterations(walk, node, shapes)
    else:
        head = walk.edges.enter(flow, node)
        has_items = type(node.source) is n.ListOf and bool(node.source.items)
        without_a_turn: Mark = None if has_items else flow.mark()
        for target, shape in zip(node.names, shapes):
            walk.assign(target.name, shape)
        loop = _loop_body(walk, node, head)
        flow.resume(without_a_turn, *loop.breaks, *loop.continues)
    yielded = walk.yields.pop()
    if node.errors:
        walk.bind(node.errors, parallel.failed_items(node, shapes))
    if node.target:
        walk.bind(node.target, s.list_shape(yielded))


def _loop_body(walk: Walk, node: n.While | n.Each, head: int) -> OpenLoop:
    loop = OpenLoop()
    walk.loops.append(loop)
    walk.block(node.body)
    walk.loops.pop()
    loop.continues.append(walk.flow.mark())
    walk.edges.carry(walk.flow, node, head, loop.continues)
    return loop
