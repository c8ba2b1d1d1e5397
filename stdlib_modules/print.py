"""`print` as a module. A plan's `print` is a statement; this stands for it in listings and serves `async print`."""

from typing import Any

from qplan import ExecutionContext, action


@action(id="print", inside_run=True, trusted=True, usage='print "total:", 3', exclude_in_prompt=True)
async def print_(ctx: ExecutionContext, **items: Any) -> Any:
    """Writes one line, its items separated by spaces, and gives the last item."""
    return ctx.print(*({name: value} for name, value in items.items()))


MODULE = print_
