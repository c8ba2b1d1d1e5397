"""How a run ended, as plain data. A store keeps this, and gives it back with no plan and no modules."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from types import CellType
from typing import Any, NamedTuple

from ..check import slots
from ..errors import PlanFailed
from ..values.budget import Budget, current
from ..values.plain import measure
from .context import ExactContext, ExecutionContext
from .state import RunState


class Result(NamedTuple):
    status: str
    result: Any
    variables: Mapping[str, Any]
    #: The result of each step that has one, and the error of each that was entered, by the step's id.
    steps: Mapping[str, Any]
    errors: Mapping[str, Any]
    #: Each step's id, by each of its names.
    step_ids: Mapping[str, str]

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Result:
        return cls(*(data[name] for name in cls._fields))

    def restore(self, run: RunState) -> ExecutionContext:
        """Make a run that has not begun look as the one that ended like this."""
        run.status = self.status
        run.result = self.result
        run.settings = replace(run.settings, params={})
        run.plan = run.plan._replace(variables=[*self.variables], step_ids=self.step_ids)
        cells = run.scope.cells
        cells.clear()
        for slot, values in ((slots.variable, self.variables), (slots.result, self.steps), (slots.error, self.errors)):
            cells.update({slot(name): CellType(value) for name, value in values.items()})
        return ExecutionContext(run.scope)


def result_of(run: RunState) -> Result:
    """It leaves out what `ExecutionContext.to_dict` does: futures, and values that are past a limit."""
    ctx = ExactContext(run.scope)
    return Result(run.status, ctx.result, ctx.to_dict(), ctx.steps, ctx._all(slots.ERROR), dict(run.plan.step_ids))


def size_of_result(run: RunState) -> int:
    """Its characters and items, found without a copy. Many variables may share one value, which counts for each."""
    size = 0
    token = current.set(Budget(run.limits.value_size))
    for slot, cell in run.scope.cells.items():
        if slot.startswith((slots.VARIABLE, slots.RESULT)):
            with suppress(PlanFailed):
                size += measure(cell.cell_contents)
    current.reset(token)
    return size
