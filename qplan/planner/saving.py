"""A model's plan as a text that runs again by itself: with its `@params`, and with the looks that it goes on from."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..check import slots
from ..errors import PlanInvalid
from ..plan import Plan
from ..syntax import nodes as n


def undeclared(plan: Plan, given: Collection[str]) -> list[str]:
    """Those of the given variables that the plan reads, and that its `@params` do not name."""
    read = {each.slot for each in plan._prepared.checked.facts.reads.values()}
    declared = {*plan.meta.params, *plan.meta.optional_params}
    return [name for name in given if slots.variable(name) in read and name not in declared]


def declaring(source: str, names: Collection[str]) -> str:
    return f'@params "{", ".join(names)}"\n{source}' if names else source


def standalone(plan: Plan, looks: Sequence[tuple[Plan, bool]], kept: Collection[str]) -> str:
    """The plan behind the looks that set its `kept` variables, each given with whether it failed.

    Where the two cannot be joined, as when both have a step of one id, those variables become params.
    """
    if not looks or _is_valid(plan.source, plan):
        return plan.source
    tree = plan._prepared.checked.tree
    text = tree.source.text
    params = dict.fromkeys(name for look, _ in looks for name in look.meta.params if name not in plan.meta.params)
    header = [text[line.start : line.end] for line in tree.header]
    steps = [_as_step(look, f"look{number}", has_failed) for number, (look, has_failed) in enumerate(looks, 1)]
    body = text[tree.header[-1].end if tree.header else 0 :].lstrip("\n")
    joined = declaring("\n".join([*header, *steps, body]), params)
    stops = any(_stops(look) for look, _ in looks)
    return joined if not stops and _is_valid(joined, plan) else declaring(plan.source, undeclared(plan, kept))


def _as_step(look: Plan, step_id: str, has_failed: bool) -> str:
    """In a step, a look's `return` does not end the plan. What it printed was for the model alone."""
    tree = look._prepared.checked.tree
    nodes = [node for node in tree.body if not isinstance(node, n.Print) or node.target]
    if nodes and isinstance(nodes[-1], n.Return):
        nodes.pop()
    lines = "".join(f"  {tree.source.text[node.start : node.end]}\n" for node in nodes)
    policy = ' onError="continue"' if has_failed else ""
    functions = "".join(f"{tree.source.text[node.start : node.end]}\n" for node in tree.functions)
    return f'{functions}step id="{step_id}"{policy} {{\n{lines}}}'


def _stops(look: Plan) -> bool:
    return any(isinstance(node, n.Exit) and node.word == "stop" for node in look._prepared.checked.tree.walk())


def _is_valid(source: str, like: Plan) -> bool:
    try:
        Plan(source, environment=like.environment)
    except PlanInvalid:
        return False
    return True
