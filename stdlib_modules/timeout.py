"""A value after a wait."""

from typing import Any

from qplan import ExecutionContext, ModuleError, action

from ._waiting import wait


@action(
    waits=True,
    inside_run=True,
    trusted=True,
    idempotent=True,
    borrows=True,
    result_like="value",
    usage='timeout ms=10 value="late" -> x',
    exclude_in_prompt=True,
)
async def timeout(ctx: ExecutionContext, ms: float, value: Any = None) -> Any:
    """Gives `value` after `ms` milliseconds. It limits nothing: a step's `timeout=` does."""
    if ms <= 0:
        raise ModuleError(f"'ms' must be above 0, not {ms}", retry=False)
    await wait(ctx, ms, "ms")
    return value


MODULE = timeout
