"""Amplifier's five kinds of module, and what tools and hooks give back. Implement them; there is nothing to inherit."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, get_args, runtime_checkable

from ..modules.tool_result import ToolResult
from ..planner.chat import Provider

__all__ = ["Context", "Hook", "HookResult", "Message", "Orchestrator", "Provider", "Tool", "ToolResult"]

Message = dict[str, Any]
Action = Literal["continue", "deny", "modify", "inject_context", "ask_user"]
_ACTIONS = get_args(Action)


@dataclass
class HookResult:
    """A hook's verdict on an event. Giving None is the same as `continue`.

    >>> HookResult(action="deny", reason="outside office hours").action
    'deny'
    """

    action: Action = "continue"
    #: For `modify`: the fields of the payload to replace.
    data: dict[str, Any] | None = None
    reason: str | None = None
    context_injection: str | None = None
    context_injection_role: str = "system"
    ephemeral: bool = False
    append_to_last_tool_result: bool = False
    approval_prompt: str | None = None
    approval_options: list[str] | None = None
    approval_timeout: float = 300
    approval_default: str = "deny"
    #: Accepted for Amplifier's hooks. What a hook prints is never part of a plan's output or of an answer anyway.
    suppress_output: bool = False
    user_message: str | None = None
    user_message_level: str = "info"
    user_message_source: str | None = None

    def __post_init__(self) -> None:
        if self.action not in _ACTIONS:
            raise ValueError(f"a hook's action is one of {', '.join(_ACTIONS)}, not {self.action!r}")
        if self.action == "modify" and not isinstance(self.data, Mapping):
            raise ValueError("a hook that modifies must give the new payload as `data`")

    def model_dump(self, **_: Any) -> dict[str, Any]:
        """The fields by name, which is how amplifier-core reads a result that is not its own."""
        return dict(vars(self))


@runtime_checkable
class Tool(Protocol):
    """Something that a plan can call. It may also have `input_schema`, `output_schema`, `read_only`, `idempotent`."""

    @property
    def name(self) -> str: ...
    @property
    def description(self) -> str: ...
    async def execute(self, input: dict[str, Any]) -> ToolResult | Any: ...


@runtime_checkable
class Context(Protocol):
    """A session's conversation."""

    async def add_message(self, message: Message) -> None: ...
    async def get_messages_for_request(
        self, token_budget: int | None = None, provider: Any = None
    ) -> list[Message]: ...
    async def get_messages(self) -> list[Message]: ...
    async def set_messages(self, messages: list[Message]) -> None: ...
    async def clear(self) -> None: ...


@runtime_checkable
class Orchestrator(Protocol):
    """Turns a prompt into an answer. It is called by keyword, with `coordinator` among the rest."""

    async def execute(
        self,
        prompt: str,
        context: Any,
        providers: dict[str, Provider],
        tools: Mapping[str, Any],
        hooks: Any,
        **kwargs: Any,
    ) -> str: ...


@runtime_checkable
class Hook(Protocol):
    """Sees an event, and may change or deny it."""

    def __call__(self, event: str, data: dict[str, Any], /) -> Awaitable[HookResult | None] | HookResult | None: ...
