"""Calling a function that the plan defines.

The call goes on in its caller's line of work, with other variables for the while. So the calls inside it get their ids,
and are timed, journalled and reviewed, as if they were written in a loop.
"""

from __future__ import annotations

from contextlib import suppress
from types import CellType, FunctionType
from typing import Any

from ..check import slots
from ..compile.program import METERED, FunctionCode, Location
from ..errors import PlanFailed
from ..values.kinds import Future
from ..values.plain import measure
from .state import Scope


async def call_function(scope: Scope, function: FunctionCode, offset: int, place: Location, *arguments: Any) -> Any:
    """`offset` and `place` are those of the call."""
    caller = (scope.cells, scope.outer_cells, scope.place, scope.calling_steps)
    cells = dict(zip(function.parameters, map(CellType, arguments)))
    for slot in METERED:
        cells[slot] = scope.cell(slot)
    cells[slots.JUMP] = CellType(0)
    scope.cells = cells
    scope.outer_cells = ()
    scope.place = (scope.place, offset)  # For a retry, each call of the function is a place of its own.
    scope.calling_steps += place.steps
    futures_before = scope.futures_started
    try:
        value = await scope.enter(function.unit)
    except PlanFailed as failure:
        _hide_credentials(failure, cells)
        raise
    finally:
        scope.cells, scope.outer_cells, scope.place, scope.calling_steps = caller
    if scope.futures_started > futures_before and measure(value) and _holds_future(value):
        raise PlanFailed("a future cannot leave its function: join it there, and return its value")
    return value


def bind_function(scope: Scope, function: FunctionCode) -> FunctionType:
    """A function that `keeps_locals`, as Python calls it. It shares only the meter's cells, so one serves the run."""
    run = scope.run
    code = function.unit.code
    bound = FunctionType(code, run.namespace, None, None, tuple(map(scope.cell, code.co_freevars)))
    run.functions[function] = bound
    return bound


def _hide_credentials(failure: PlanFailed, cells: dict[str, CellType]) -> None:
    """The function's variables end here, so nothing later could tell that one of them was named like a credential."""
    from ..policy.credentials import Credentials, credentials_in

    variables = {}
    for slot, cell in cells.items():
        with suppress(ValueError):  # In a look-ahead, a cell may be empty.
            if slot.startswith(slots.VARIABLE):
                variables[slot.removeprefix(slots.VARIABLE)] = cell.cell_contents
    message = Credentials(credentials_in(variables)).in_text(failure.message)
    if message != failure.message:
        failure.reword(message)


def _holds_future(value: Any) -> bool:
    if type(value) is dict:
        return any(map(_holds_future, value.values()))
    return any(map(_holds_future, value)) if type(value) is list else type(value) is Future
