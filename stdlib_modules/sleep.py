"""Waiting."""

from qplan import ExecutionContext, action
from qplan.values import to_text

from ._waiting import wait


@action(waits=True, inside_run=True, trusted=True, idempotent=True, usage="sleep ms=10")
async def sleep(ctx: ExecutionContext, ms: float = 0) -> str:
    """Waits this many milliseconds."""
    await wait(ctx, ms, "ms")
    return f"slept {to_text(ms)}ms"


MODULE = sleep
