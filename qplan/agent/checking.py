"""Checking a plan against what a conversation knows: the shapes of its variables, and hints on modules' results.

The plan's code rests on neither, so it is compiled once and a store can resume it with no conversation at hand.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..check.report import capped
from ..errors import Diagnostic
from ..modules.description import Operation, Schema
from ..modules.registry import ModuleRegistry
from ..plan import Plan
from ..planner.variables import Variable, check_with
from .hints import with_schemas

#: The code of a warning that rests on a hint.
HINTED = "learnt-shape"


def operations_of(plan: Plan) -> list[Operation]:
    """The operations that a plan may call."""
    calls = plan._prepared.checked.facts.calls.values()
    return [*{each.label: each for call in calls for each in call.possible_operations}.values()]


def findings(plan: Plan, variables: Mapping[str, Variable], hints: Mapping[str, Schema]) -> list[Diagnostic]:
    """The plan's own warnings, what the variables' shapes reveal, and as warnings what the hints reveal."""
    found = check_with(plan, variables).diagnostics if variables else plan.diagnostics
    if not hints:
        return found
    called = filter(None, map(plan.registry.describe, plan.effects.modules))
    hinted = ModuleRegistry([with_schemas(module, hints) for module in called], stdlib=False)
    known = {(each.line, each.column) for each in found}
    doubts = [
        each._replace(severity="warning", code=HINTED, message=f"going by earlier results, {each.message}")
        for each in check_with(plan, variables, hinted).diagnostics
        if each.severity == "error" and (each.line, each.column) not in known
    ]
    return capped([*found, *doubts])
