"""Statements whose work nothing uses. Their author expected a change in place, and would go on with the old value."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping

from ..syntax import nodes as n
from .definitions import FunctionUse
from .facts import Facts
from .report import Report

#: The codes of these findings, and of `each (a, b)` over pairs. They make no difference to what a plan has done, so a
#: stored run may go on in spite of them.
LOST_WORK_CODES = ("unused-result", "lost-change", "pair-names")

_HOLD_NO_STATEMENT = (n.Assign, n.Action, n.Print, n.Return, n.Yield)


def check_lost_work(body: n.Body, facts: Facts, uses: Mapping[n.Node, FunctionUse], report: Report) -> None:
    if any(each.severity == "error" for each in report.findings):
        return  # What is known of a wrong plan is too little to go by.
    if unbound := _unbound_pure_calls(facts, uses):
        _check_calls(body, False, False, unbound, facts, report)
    if any(type(name) is n.Target for name in facts.reads):  # A target is read only where a part of it is set.
        _check_changes(body, facts, report)


# Pure calls


def _unbound_pure_calls(facts: Facts, uses: Mapping[n.Node, FunctionUse]) -> set[n.Node]:
    calls = [
        node
        for node, call in facts.calls.items()
        if not node.target and all(each.traits.pure and not each.traits.for_show for each in call.possible_operations)
    ]
    of_functions = [node for node, use in uses.items() if not (use.function.impure_at or use.function.may_refuse)]
    return {*calls, *(node for node in of_functions if type(node) is n.Action and not node.target)}


def _check_calls(
    body: n.Body, in_step: bool, may_be_result: bool, unbound: set[n.Node], facts: Facts, report: Report
) -> None:
    """`may_be_result` says whether the value of this block's last action may become its step's result."""
    is_last = may_be_result
    for node in reversed(body):
        if type(node) is n.Action and not is_last and node in unbound:
            _report_call(node, in_step, report)
        if type(node) in (n.Action, n.Print):
            is_last = False
        elif type(node) is n.Step:
            result = facts.results.get(node)
            _check_calls(node.body, True, result is not None and result.uses_last, unbound, facts, report)
            _check_calls(node.undo.body if node.undo else (), False, False, unbound, facts, report)
        else:
            for block in _blocks(node):
                is_apart = type(node) is n.Each and node.is_parallel
                _check_calls(block, in_step, is_last and not is_apart, unbound, facts, report)
        if may_be_result and not is_last and type(node) not in _HOLD_NO_STATEMENT:
            # A way out may pass over the actions that follow.
            is_last = any(type(inner) in (n.Exit, n.Jump) for inner in n.walk([node], _HOLD_NO_STATEMENT))


def _report_call(node: n.Action, in_step: bool, report: Report) -> None:
    label = " ".join(word.text for word in (node.module, *node.words[:1]))
    message = f"'{label}' changes nothing in place, and its result is not used"
    hint = "add `-> name`, and use that name afterwards"
    # With no arguments there is no value to change. Nor is there with constants, in a step, where a `->` is optional.
    if not node.arguments or (in_step and all(type(argument.value) is n.Const for argument in node.arguments)):
        report.warn(node, "unused-result", message, hint)
    else:
        report.error(node, "unused-result", message, hint)


def _blocks(node: n.Node) -> list[n.Body]:
    if isinstance(node, n.If):
        return [arm.body for arm in node.arms]
    if isinstance(node, n.Parallel):
        return [branch.body for branch in node.branches]
    return [node.body] if isinstance(node, n.Block | n.While | n.Each | n.Step) else []


# Parts of a loop's variable


def _check_changes(body: n.Body, facts: Facts, report: Report) -> None:
    statements = list(n.walk(body, _HOLD_NO_STATEMENT))
    changes = [node for node in statements if type(node) is n.Assign and node.keys]
    changed = {node.target.name for node in changes}
    loops = [node for node in statements if type(node) is n.Each and any(each.name in changed for each in node.names)]
    if not loops:
        return
    # `set row.n = row.n + 1` reads the row only to change it.
    in_changes = {name for node in changes for name in n.walk([node]) if _is_named(name, node.target.name)}
    reads: dict[str, list[n.Name]] = defaultdict(list)
    for name in sorted(facts.reads, key=lambda name: name.start):
        if name.name in changed and name not in in_changes:
            reads[name.name].append(name)
    in_loops = {
        name for loop in loops for name in n.walk(loop.body) if any(_is_named(name, t.name) for t in loop.names)
    }
    last_outside = {name.name: name.start for names in reads.values() for name in names if name not in in_loops}
    for loop in loops:
        for target in loop.names:
            if target.name in changed and last_outside.get(target.name, -1) < loop.end:
                _check_loop(loop, target.name, reads[target.name], report)


def _check_loop(loop: n.Each, name: str, reads: list[n.Name], report: Report) -> None:
    inside = list(n.walk(loop.body))
    changes = [node for node in inside if type(node) is n.Assign and node.keys and node.target.name == name]
    is_set_anew = sum(type(node) is n.Target and node.name == name for node in inside) > len(changes)
    if is_set_anew or any(type(node) is n.Jump for node in inside):
        return
    count = bisect_right(reads, loop.end, key=lambda read: read.start)
    last_read = reads[count - 1].start if count else -1
    # An inner loop comes round to what stands before the change.
    repeated = [node for node in inside if _repeats(node, last_read)]
    read_until = max([last_read, *(node.end for node in repeated)])
    for change in changes:
        if change.start > read_until:
            message = f"'{name}' is a copy of the item, so this changes nothing in the list, and nothing reads it"
            hint = f"write `-> changed` before the loop's {{, end it with `yield {name}`, and use `changed`"
            report.error(change, "lost-change", message, hint)


def _repeats(node: n.Node, offset: int) -> bool:
    if type(node) is n.Each:
        return node.source.end <= offset < node.end
    return type(node) is n.While and node.start <= offset < node.end


def _is_named(node: n.Node, name: str) -> bool:
    return isinstance(node, n.Name) and node.name == name
