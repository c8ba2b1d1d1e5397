"""Waiting."""

from qplan import action
from qplan.values import to_text

from ._waiting import wait


@action(waits=True, idempotent=True, usage="sleep ms=10")
async def sleep(ms: float = 0) -> str:
    """Waits this many milliseconds."""
    await wait(ms, "ms")
    return f"slept {to_text(ms)}ms"


MODULE = sleep
