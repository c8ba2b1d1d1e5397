"""What a store has to offer in order to make runs durable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

if TYPE_CHECKING:
    from .runtime.context import ExecutionContext


@runtime_checkable
class Store(Protocol):
    async def drive(self, plan: Any, options: dict[str, Any], execution: Any) -> ExecutionContext:
        """Take a run as far as it can go."""
