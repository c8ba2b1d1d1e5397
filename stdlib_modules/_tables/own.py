"""The tables that a run wrote itself. When it reads one back, it is asked nothing about it."""

from contextlib import nullcontext

from qplan import ExecutionContext


async def own_tables(ctx: ExecutionContext) -> dict[int, str]:
    """The decimal mark of each, by the hash of its content."""
    return await ctx.resource("own tables", lambda: nullcontext({}))
