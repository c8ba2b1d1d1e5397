"""Checking a plan against what a conversation knows: the shapes of its variables, and hints on modules' results.

The plan's code rests on neither, so it is compiled once and a store can resume it with no conversation at hand.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..check.checker import check
from ..check.report import capped
from ..errors import Diagnostic
from ..modules.description import Operation, Schema
from ..modules.registry import ModuleRegistry
from ..plan import Plan
from ..planner.samples import shape_of
from ..values.shapes import Shape
from .hints import with_schemas
from .variables import Variable

#: The code of a warning that rests on a hint.
HINTED = "learnt-shape"


def operations_of(plan: Plan) -> list[Operation]:
    """The operations that a plan may call."""
    calls = plan._prepared.checked.facts.calls.values()
    return [*{each.label: each for call in calls for each in call.possible_operations}.values()]


def findings(plan: Plan, variables: Mapping[str, Variable], hints: Mapping[str, Schema]) -> list[Diagnostic]:
    """The plan's own warnings, what the variables' shapes reveal, and as warnings what the hints reveal."""
    found = plan.diagnostics
    shapes = {name: variable.shape for name, variable in variables.items()}
    if shapes:
        found = _check(plan, plan.registry, shapes)
    if set(found) - set(plan.diagnostics):
        # Those shapes came from a sample, which may lack what one row in a thousand has.
        shapes = {name: shape_of(variable.value, in_full=True) for name, variable in variables.items()}
        found = _check(plan, plan.registry, shapes)
    if not hints:
        return found
    called = filter(None, map(plan.registry.describe, plan.effects.modules))
    hinted = ModuleRegistry([with_schemas(module, hints) for module in called], stdlib=False)
    known = {(each.line, each.column) for each in found}
    doubts = [
        each._replace(severity="warning", code=HINTED, message=f"going by earlier results, {each.message}")
        for each in _check(plan, hinted, shapes)
        if each.severity == "error" and (each.line, each.column) not in known
    ]
    return capped([*found, *doubts])


def _check(plan: Plan, registry: ModuleRegistry, shapes: Mapping[str, Shape]) -> list[Diagnostic]:
    return check(plan._prepared.checked.tree, registry, plan._params, False, shapes).diagnostics
