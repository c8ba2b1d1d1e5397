"""What a module's `mount` is handed: the place for its tools, hooks, capabilities and cleanups."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from ..awaiting import settled
from ..modules.forms import describe_module
from ..policy.redaction import Redactor, secrets_in
from ..spelling import suggest
from .approvals import ask, ask_system, asking_for
from .cancellation import Cancellation
from .errors import MountError
from .hooks import HookRegistry
from .protocols import HookResult

logger = logging.getLogger("qplan.host")

_NAMED = ("providers", "tools")


class Coordinator:
    """The modules of one session. It has the surface of amplifier-core's coordinator that modules use.

    >>> from qplan import action
    >>> @action
    ... def ping() -> str:
    ...     return "pong"
    >>> coordinator = Coordinator()
    >>> asyncio.run(coordinator.mount("tools", ping))
    >>> coordinator.get("tools", "ping")()
    'pong'
    """

    def __init__(
        self,
        config: dict[str, Any] | None = None,
        *,
        session_id: str | None = None,
        parent_id: str | None = None,
        approval_system: Any = None,
        display_system: Any = None,
    ) -> None:
        self.config = config or {}
        self.session_id = session_id or str(uuid4())
        self.parent_id = parent_id
        self.approval_system = approval_system
        self.display_system = display_system
        #: The `Session` and the `Loader`, once a session owns this coordinator.
        self.session: Any = None
        self.loader: Any = None
        self.session_state: dict[str, Any] = {}
        self.cancellation = Cancellation()
        self.hooks = HookRegistry()
        self.hooks.set_default_fields(session_id=self.session_id, parent_id=parent_id)
        self.mount_points: dict[str, Any] = {
            "orchestrator": None,
            "context": None,
            "providers": {},
            "tools": {},
            "hooks": self.hooks,
            "module-source-resolver": None,
        }
        self._capabilities: dict[str, Any] = {}
        self._contributors: dict[str, list[tuple[str, Callable[[], Any]]]] = {}
        self._cleanups: list[Callable[[], Any]] = []

    async def mount(self, mount_point: str, module: Any, name: str | None = None) -> None:
        """Mount a tool or a provider under a name that is still free, or the one orchestrator or context."""
        mounted = self.get(mount_point)
        if mount_point == "hooks":
            raise ValueError("hooks are not mounted: call coordinator.hooks.register(event, hook)")
        if mount_point not in _NAMED:
            self.mount_points[mount_point] = module
            return
        name = name or getattr(module, "name", None) or (describe_module(module).id if mount_point == "tools" else None)
        if not name:
            raise ValueError("a provider needs a name: give it a `name`, or pass name= to mount")
        if mounted.setdefault(name, module) is not module:
            raise MountError(f"two {mount_point} are named '{name}': rename one, or leave one out")

    async def unmount(self, mount_point: str, name: str | None = None) -> None:
        mounted = self.get(mount_point)
        if mount_point == "hooks" or (mount_point in _NAMED and name is None):
            raise ValueError(f"{mount_point} are removed one at a time, by name")
        if mount_point in _NAMED:
            mounted.pop(name, None)
        else:
            self.mount_points[mount_point] = None

    def get(self, mount_point: str, name: str | None = None) -> Any:
        """What is mounted there, or None. Without a name, tools and providers come as a dict."""
        if mount_point not in self.mount_points:
            hint = suggest(mount_point, self.mount_points, "mount points")
            raise ValueError(f"there is no mount point '{mount_point}': {hint}")
        mounted = self.mount_points[mount_point]
        return mounted.get(name) if name is not None and mount_point in _NAMED else mounted

    def register_capability(self, name: str, value: Any) -> None:
        """Offer a value to other modules and to the application."""
        self._capabilities[name] = value

    def get_capability(self, name: str) -> Any:
        return self._capabilities.get(name)

    def register_contributor(self, channel: str, name: str, callback: Callable[[], Any]) -> None:
        self._contributors.setdefault(channel, []).append((name, callback))

    async def collect_contributions(self, channel: str) -> list[Any]:
        """What each contributor to a channel gives, leaving out None and those that fail."""
        collected = []
        for name, callback in self._contributors.get(channel, ()):
            try:
                collected.append(await settled(callback()))
            except Exception as error:
                self._warn(f"the contributor '{name}' to {channel} failed", error)
        return [each for each in collected if each is not None]

    def register_cleanup(self, cleanup_fn: Callable[[], Any]) -> None:
        self._cleanups.append(cleanup_fn)

    async def cleanup(self) -> None:
        """Run each cleanup once, the last first. Neither an error nor a cancellation skips the rest."""
        cancelled = None
        while self._cleanups:
            try:
                await settled(self._cleanups.pop()())
            except asyncio.CancelledError as error:
                cancelled = error
            except Exception as error:
                self._warn("a module's cleanup failed", error)
        if cancelled:
            raise cancelled

    async def request_cancel(self, immediate: bool = False) -> None:
        """Set `cancellation`, for an orchestrator that watches it."""
        self.cancellation.state = "immediate" if immediate or self.cancellation.is_immediate else "graceful"
        await self.cancellation.trigger_callbacks()

    async def process_hook_result(self, result: Any, event: str, hook_name: str = "unknown") -> Any:
        """Act on a verdict for an orchestrator: show its message, add its text to the context, ask its question."""
        if result.user_message and self.display_system:
            source = result.user_message_source or hook_name
            self.display_system.show_message(result.user_message, result.user_message_level, source)
        elif result.user_message:
            level = logging.getLevelNamesMapping().get(result.user_message_level.upper(), logging.INFO)
            logger.log(level, "%s", result.user_message)
        if result.context_injection and not result.ephemeral and (context := self.get("context")) is not None:
            await context.add_message({"role": result.context_injection_role, "content": result.context_injection})
        if result.action != "ask_user":
            return result
        prompt = result.approval_prompt or f"Allow {event}?"
        with asking_for(result):
            if self.approval_system is not None:
                allowed = await ask_system(self.approval_system, prompt)
            else:
                allowed = await ask(self, prompt, (result.data or {}).get("tool_input"))
        return HookResult(data=result.data) if allowed else HookResult("deny", reason=f"not approved: {prompt}")

    def _warn(self, what: str, error: Exception) -> None:
        logger.warning("%s: %s: %s", what, type(error).__name__, Redactor(secrets_in(self.config)).text(str(error)))
