"""A coordinator for a module's own tests."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, Unpack

from ..awaiting import settled
from ..options import SourceOptions
from .coordinator import Coordinator
from .wiring import run_on

if TYPE_CHECKING:
    from ..runtime.context import ExecutionContext


class TestCoordinator(Coordinator):
    """The real coordinator, with no bundle around it. In `async with`, it runs the cleanups at the end.

    >>> import asyncio
    >>> from qplan import action
    >>> async def mount(coordinator, config):
    ...     await coordinator.mount("tools", action(id="greet")(lambda: config["greeting"]))
    >>> async def test():
    ...     async with TestCoordinator() as coordinator:
    ...         await coordinator.add(mount, {"greeting": "Hello"})
    ...         return (await coordinator.run("greet -> text")).get("text")
    >>> asyncio.run(test())
    'Hello'
    """

    __test__ = False  # pytest would collect it for its name

    async def add(self, mount: Callable[[Any, dict[str, Any]], Any], config: dict[str, Any] | None = None) -> None:
        """Call a module's `mount`, and keep the cleanup that it returns."""
        if callable(cleanup := await settled(mount(self, config or {}))):
            self.register_cleanup(cleanup)

    async def run(self, source: str, **options: Unpack[SourceOptions]) -> ExecutionContext:
        """Run a plan against the mounted tools and hooks."""
        return await run_on(self, source, options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cleanup()
