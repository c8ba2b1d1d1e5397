"""The hooks of each event, and how their verdicts add up."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any

from ..awaiting import settled
from ..policy.redaction import Redactor
from .protocols import Hook, HookResult

logger = logging.getLogger("qplan.hooks")

CALL_EVENTS = ("tool:pre", "tool:post", "tool:error")
_FIELDS = [field.name for field in fields(HookResult)]


class CallData(dict[str, Any]):
    """The payload of an event about a call. Amplifier's approval hook looks up `tool_obj` in it.

    That key gives the tool itself. It is not among the items, since other hooks write the whole payload as JSON.
    """

    def __init__(self, data: Mapping[str, Any], tool: Any) -> None:
        super().__init__(data)
        self.tool = tool

    def __missing__(self, key: str) -> Any:
        if key != "tool_obj":
            raise KeyError(key)
        return self.tool

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(key, self.tool if key == "tool_obj" else default)


@dataclass(eq=False)
class _Handler:
    hook: Hook
    priority: int
    name: str


class HookRegistry:
    """A coordinator's hooks, by event.

    >>> hooks = HookRegistry()
    >>> remove = hooks.register("tool:pre", lambda event, data: HookResult("deny", reason="closed"))
    >>> asyncio.run(hooks.emit("tool:pre", {"tool_name": "email"})).reason
    'closed'
    """

    def __init__(self) -> None:
        self._handlers: dict[str, list[_Handler]] = {}
        self._defaults: dict[str, Any] = {}
        #: Completes what an orchestrator says about a call. A session sets it.
        self.complete_call_data: Callable[[Mapping[str, Any]], Mapping[str, Any]] = lambda data: data

    def register(self, event: str, handler: Hook, priority: int = 0, name: str | None = None) -> Callable[[], None]:
        """Add a hook; lower priorities run first. Gives a function that removes it."""
        if event.startswith("tool:") and event not in CALL_EVENTS:
            logger.warning("no plan emits %s: the events of a call are %s", event, ", ".join(CALL_EVENTS))
        added = _Handler(handler, priority, name or str(getattr(handler, "__name__", type(handler).__name__)))
        self._handlers[event] = sorted([*self._handlers.get(event, ()), added], key=lambda each: each.priority)
        return lambda: self._remove(lambda each: each is added)

    on = register

    def unregister(self, name: str) -> None:
        self._remove(lambda each: each.name == name)

    def _remove(self, matches: Callable[[_Handler], bool]) -> None:
        for event, handlers in self._handlers.items():
            self._handlers[event] = [handler for handler in handlers if not matches(handler)]

    def list_handlers(self, event: str | None = None) -> dict[str, list[str]]:
        """The names of the hooks of one event, or of all."""
        events = self._handlers if event is None else [event]
        return {each: [handler.name for handler in self._handlers.get(each, ())] for each in events}

    def set_default_fields(self, **defaults: Any) -> None:
        """Fields for every payload."""
        self._defaults = defaults

    async def emit(self, event: str, data: Mapping[str, Any]) -> HookResult:
        """Run an event's hooks. `deny` ends the chain; else `ask_user` wins, then `inject_context`.

        As in Amplifier, `modify` is reported only through `data`, which holds the payload as the hooks left it.
        """
        if event in CALL_EVENTS and not isinstance(data, CallData):
            data = self.complete_call_data(data)
        payload = self._payload(data)
        verdicts = []
        for handler in self._handlers.get(event, ()):
            own_copy = CallData(payload, data.tool) if isinstance(data, CallData) else dict(payload)
            verdict = await _verdict(handler, event, own_copy)
            if verdict.action == "deny":
                return replace(verdict, reason=verdict.reason or f"the hook '{handler.name}' gave no reason")
            if verdict.action == "modify":
                payload = {**payload, **(verdict.data or {})}
            if verdict.action in ("ask_user", "inject_context") or verdict.user_message:
                verdicts.append(verdict)
        return _combined(verdicts, payload) if verdicts else HookResult(data=payload)

    async def emit_and_collect(self, event: str, data: Mapping[str, Any], timeout: float | None = None) -> list[Any]:
        """The `data` of each hook that answers within `timeout` seconds."""
        collected = []
        for handler in self._handlers.get(event, ()):
            try:
                verdict = await asyncio.wait_for(_verdict(handler, event, self._payload(data)), timeout)
            except TimeoutError:
                logger.warning("the hook '%s' did not answer %s in time", handler.name, event)
                continue
            if verdict.data is not None:
                collected.append(verdict.data)
        return collected

    def _payload(self, data: Mapping[str, Any]) -> dict[str, Any]:
        return {**self._defaults, "timestamp": datetime.now(UTC).isoformat(), **data}


async def _verdict(handler: _Handler, event: str, payload: dict[str, Any]) -> HookResult:
    try:
        return _as_result(await settled(handler.hook(event, payload)))
    except Exception as error:
        reason = Redactor().text(f"the hook '{handler.name}' failed on {event}: {type(error).__name__}: {error}")
        if event == "tool:pre":  # a broken guard must not let the call through
            return HookResult("deny", reason=reason)
        logger.warning("%s", reason)
        return HookResult()


def _as_result(given: Any) -> HookResult:
    """Our own result from None, a dict or any object with the same fields, such as amplifier-core's."""
    if given is None or isinstance(given, HookResult):
        return given or HookResult()
    if isinstance(given, Mapping):
        return HookResult(**given)
    if not hasattr(given, "action"):
        raise TypeError(f"it gave a {type(given).__name__}, where a HookResult or None is needed")
    return HookResult(**{name: getattr(given, name) for name in _FIELDS if hasattr(given, name)})


def _combined(verdicts: list[HookResult], payload: dict[str, Any]) -> HookResult:
    """One verdict that holds every question, every text for the conversation and every message to the user."""
    asking = [each for each in verdicts if each.action == "ask_user"]
    injecting = [each for each in verdicts if each.action == "inject_context"]
    messaging = [replace(each, action="continue") for each in verdicts if each.user_message]
    return replace(
        (asking or injecting or messaging)[0],
        data=payload,
        approval_default="allow" if asking and all(each.approval_default == "allow" for each in asking) else "deny",
        approval_prompt="\n".join(each.approval_prompt or "" for each in asking).strip() or None,
        context_injection="\n\n".join(each.context_injection or "" for each in injecting) or None,
        user_message="\n".join(each.user_message or "" for each in messaging) or None,
    )
