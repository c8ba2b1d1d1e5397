"""A bundle's modules, mounted: plans run against them, and the application shares their state."""

from __future__ import annotations

from typing import Self, Unpack

from ..errors import QPlanError
from ..modules.registry import ModuleRegistry
from ..options import RunOptions, SourceOptions
from ..runtime.context import ExecutionContext
from .coordinator import Coordinator
from .loader import Loader
from .loop_tools import LoopTools
from .mounting import mount_default
from .wiring import registry_for, run_on, run_options_for


class Session:
    """Mounted modules. Use it in `async with`, or call `cleanup`."""

    def __init__(self, coordinator: Coordinator) -> None:
        self.coordinator = coordinator
        self.session_id = coordinator.session_id
        self.config = coordinator.config
        self._is_open = True
        self._tools = LoopTools(coordinator)
        coordinator.hooks.complete_call_data = self._tools.call_data
        coordinator.session = self
        coordinator.loader = Loader()

    @property
    def registry(self) -> ModuleRegistry:
        """Every mounted tool, beside the standard modules."""
        return registry_for(self.coordinator)

    def run_options(self, **given: Unpack[RunOptions]) -> RunOptions:
        """The options for `Plan.run`, with the session's hooks, permissions, limits and approver."""
        self._require_open()
        return run_options_for(self.coordinator, **given)

    async def run(self, source: str, **options: Unpack[SourceOptions]) -> ExecutionContext:
        """Check a plan and run it. The options are those of `run_qplan`."""
        self._require_open()
        return await run_on(self.coordinator, source, options)

    async def execute(self, prompt: str) -> str:
        """The orchestrator's answer. Unless the bundle names another, it has a model write a plan and runs that."""
        self._require_open()
        coordinator = self.coordinator
        await mount_default(coordinator, "orchestrator", "loop-qplan")
        answer: str = await coordinator.get("orchestrator").execute(
            prompt=prompt,
            context=coordinator.get("context"),
            providers=coordinator.get("providers"),
            tools=self._tools,
            hooks=coordinator.hooks,
            coordinator=coordinator,
        )
        return answer

    async def cleanup(self) -> None:
        """End the MCP servers and run the modules' cleanups. A second call does nothing."""
        was_open = self._is_open
        self._is_open = False
        try:
            if was_open:
                await self.coordinator.hooks.emit("session:end", {})
        finally:
            await self.coordinator.cleanup()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.cleanup()

    def _require_open(self) -> None:
        if not self._is_open:
            raise QPlanError("this session has been cleaned up: create a new one")
