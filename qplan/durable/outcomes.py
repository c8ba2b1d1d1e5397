"""A finished run's outcome as JSON text, from which its `ExecutionContext` is made again without plan or modules."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TYPE_CHECKING

from ..check import slots
from ..compile.program import UNSET
from ..errors import PlanFailed
from ..values.paths import MISSING

if TYPE_CHECKING:
    from ..runtime.context import ExecutionContext
    from ..runtime.execution import Execution

#: Many variables may share one large value, which the text spells out for each. Past this many characters the outcome
#: is not stored, and a resume works it out from the journal.
_LONGEST = 100_000_000
_GROUPS = {slots.VARIABLE: "variables", slots.RESULT: "steps", slots.ERROR: "errors"}


def outcome_of(execution: Execution) -> str | None:
    """It leaves out what `ExecutionContext.to_dict` does: futures, and values that are past a limit."""
    ctx = execution.scope.ctx
    groups: dict[str, list[str]] = {name: [] for name in _GROUPS.values()}
    length = 0
    for slot, cell in execution.scope.cells.items():
        if slot[0] in _GROUPS and cell.cell_contents is not UNSET:
            with suppress(PlanFailed):
                value = ctx._export(cell.cell_contents)
                if value is not MISSING:
                    field = f"{json.dumps(slot[1:])}: {json.dumps(value)}"
                    groups[_GROUPS[slot[0]]].append(field)
                    length += len(field)
            if length > _LONGEST:
                return None
    try:
        result = ctx.result
    except PlanFailed:
        return None
    head = {
        "status": execution.status,
        "result": result,
        "variable_order": [*execution.variables],
        "step_ids": dict(execution.step_ids),
    }
    fields = [f'"{name}": {json.dumps(value)}' for name, value in head.items()]
    fields += [f'"{name}": {{{", ".join(group)}}}' for name, group in groups.items()]
    return f"{{{', '.join(fields)}}}"


async def restore(execution: Execution, text: str) -> ExecutionContext:
    """End an execution that has not started as the stored run did. Listeners hear of its start and its end."""
    outcome = json.loads(text)
    execution.status = outcome["status"]
    execution.result = outcome["result"]
    execution.variables = outcome["variable_order"]
    execution.step_ids = outcome["step_ids"]
    execution.scope.cells.clear()
    for prefix, name in _GROUPS.items():
        for key, value in outcome[name].items():
            execution.scope.cell(prefix + key).cell_contents = value
    if execution.tracer:
        execution.tracer.started(execution)
        await execution.tracer.ended(execution, None)
    return execution.scope.ctx
