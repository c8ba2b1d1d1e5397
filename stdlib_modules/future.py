"""A future of a fixed value."""

from typing import Any

from qplan import ExecutionContext, ModuleError, action

from ._waiting import wait

_NOT_GIVEN: Any = object()


@action(
    waits=True,
    inside_run=True,
    trusted=True,
    idempotent=True,
    borrows=True,
    usage="future delay=10 value=7 -> f\njoin futures=[f] -> values",
    exclude_in_prompt=True,
)
async def future(ctx: ExecutionContext, delay: float = 500, task: str = "unknown", value: Any = _NOT_GIVEN) -> Any:
    """Gives a future at once. It has `value`, or "done:<task>", after `delay` milliseconds."""
    if delay < 0:
        raise ModuleError(f"'delay' cannot be {delay}: write a number of milliseconds, 0 or more", retry=False)

    async def later() -> Any:
        await wait(ctx, delay, "delay")
        return f"done:{task}" if value is _NOT_GIVEN else value

    return {"__future": later()}


MODULE = future
