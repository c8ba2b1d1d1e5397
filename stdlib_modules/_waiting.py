"""The wait that `sleep`, `timeout` and `future` share."""

from collections.abc import Coroutine
from typing import Any

from qplan import ExecutionContext, ModuleError


def wait(ctx: ExecutionContext, milliseconds: float, name: str) -> Coroutine[Any, Any, None]:
    if milliseconds < 0:
        raise ModuleError(f"'{name}' cannot be {milliseconds}: write a number of milliseconds, 0 or more", retry=False)
    return ctx.sleep(milliseconds / 1000)
