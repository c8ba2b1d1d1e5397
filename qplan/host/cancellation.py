"""The flag through which an application asks an Amplifier orchestrator to stop."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..awaiting import settled


class Cancellation:
    """`state` is "none", "graceful" (finish the calls in flight) or "immediate"."""

    def __init__(self) -> None:
        self.state = "none"
        self._running: dict[str, str] = {}
        self._callbacks: list[Callable[[], Any]] = []

    @property
    def is_cancelled(self) -> bool:
        return self.state != "none"

    @property
    def is_graceful(self) -> bool:
        return self.state == "graceful"

    @property
    def is_immediate(self) -> bool:
        return self.state == "immediate"

    @property
    def running_tool_names(self) -> list[str]:
        return list(self._running.values())

    def reset(self) -> None:
        self.state = "none"

    def register_tool_start(self, tool_call_id: str, tool_name: str) -> None:
        self._running[tool_call_id] = tool_name

    def register_tool_complete(self, tool_call_id: str) -> None:
        self._running.pop(tool_call_id, None)

    def on_cancel(self, callback: Callable[[], Any]) -> None:
        self._callbacks.append(callback)

    async def trigger_callbacks(self) -> None:
        callbacks = self._callbacks
        self._callbacks = []
        for callback in callbacks:
            await settled(callback())
