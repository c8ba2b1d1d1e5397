"""A finished run's `Result` as the JSON text that the SQLite store keeps."""

from __future__ import annotations

from ..errors import PlanFailed
from ..runtime.context import ExecutionContext
from ..runtime.result import Result, result_of, size_of_result
from ..runtime.state import RunState
from ..values.json_numbers import dumps_stored, loads_stored

#: Many variables may share one large value, which the text spells out for each. Past this many characters and items
#: the outcome is not stored, and a resume works it out from the journal.
_LONGEST = 50_000_000


def outcome_of(run: RunState) -> str | None:
    if size_of_result(run) > _LONGEST:
        return None
    try:
        return dumps_stored(result_of(run)._asdict())
    except PlanFailed:  # What it returned is past a limit.
        return None


async def restore(run: RunState, text: str) -> ExecutionContext:
    """End a run that has not begun as the stored one did. Listeners hear of its start and its end."""
    ctx = Result.from_data(loads_stored(text)).restore(run)
    if run.tracer:
        run.tracer.started(run.id, run.plan.title)
        await run.tracer.ended(run.status, None, None)
    return ctx
