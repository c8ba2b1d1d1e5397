"""Waiting for a person."""

from typing import Any

from qplan import ExecutionContext, ModuleError, action


@action(
    waits=True,
    inside_run=True,
    trusted=True,
    asks_person=True,
    idempotent=True,
    usage='approve message="Send the reminders?" data={count: 3}',
)
async def approve(ctx: ExecutionContext, message: str, data: Any = None) -> bool:
    """Waits for a person, who is shown `message` and `data`. A refusal is an error."""
    if not await ctx.approve(message, data):
        raise ModuleError(f"not approved: {message}", code="rejected", retry=False)
    return True


MODULE = approve
