"""Hooks as a layer of dispatch, and as a listener to a run's events."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields
from math import isclose
from typing import Any

from ..awaiting import settled
from ..errors import PermissionDenied, PlanFailed
from ..events import Event
from ..runtime.call import Call, Proceed
from ..runtime.futures import future_of
from ..values import Future, plain_copy
from ..values.numbers import NUMBER_TYPES
from ..values.plain import shown
from .approvals import asking_for
from .hooks import CallData

RUN_EVENTS = ("plan:start", "plan:end", "step:start", "step:end", "step:error", "step:retry", "step:jump")


def has_hooks(coordinator: Any, *names: str) -> bool:
    """Whether any hook listens to one of these events."""
    return any(coordinator.hooks.list_handlers(name).get(name) for name in names)


class HookLayer:
    """Shows each call to the hooks of a coordinator, ours or amplifier-core's, and carries out their verdicts."""

    def __init__(self, coordinator: Any) -> None:
        self.coordinator = coordinator

    async def __call__(self, call: Call, proceed: Proceed) -> Any:
        if has_hooks(self.coordinator, "tool:pre"):
            call = await self._before(call)
        try:
            result = await proceed(call)
        except PlanFailed as error:
            await self._failed(call, error)
            raise
        if type(result) is Future and has_hooks(self.coordinator, "tool:post", "tool:error"):
            result.joined = True
            return future_of(call.scope, call.site, self._after_future(call, result))
        return await self._after(call, result)

    async def _before(self, call: Call) -> Call:
        verdict, data = await self._emit("tool:pre", call)
        given = _tool_input(call)
        changed = _as_changed(given, data.get("tool_input", given))
        if changed is not given:
            call = call.with_arguments(_arguments(call, changed))
        await _ask(verdict, call, _tool_input(call))
        return call

    async def _after(self, call: Call, result: Any) -> Any:
        if not has_hooks(self.coordinator, "tool:post"):
            return result
        verdict, data = await self._emit("tool:post", call, result={"success": True, "output": shown(result)})
        if "result" in data:
            answer = data["result"]
            output = answer["output"] if isinstance(answer, dict) and "output" in answer else answer
            changed = _as_changed(result, output)
            if changed is not result:
                result = plain_copy(changed, "the hook's result")
        await _ask(verdict, call, result)
        return result

    async def _after_future(self, call: Call, future: Future) -> Any:
        try:
            result = await future.value()
        except PlanFailed as error:
            await self._failed(call, error)
            raise
        return await self._after(call, result)

    async def _failed(self, call: Call, error: PlanFailed) -> None:
        if not has_hooks(self.coordinator, "tool:error"):
            return
        verdict = await self.coordinator.hooks.emit("tool:error", _payload(call, {"error": _error(error)}))
        changed = (verdict.data or {}).get("error")
        if isinstance(changed, Mapping) and changed.get("msg", error.message) != error.message:
            error.reword(str(changed["msg"]))

    async def _emit(self, event: str, call: Call, **more: Any) -> tuple[Any, dict[str, Any]]:
        verdict = await self.coordinator.hooks.emit(event, _payload(call, more))
        if verdict.action == "deny":
            what = "denied the call" if event == "tool:pre" else "withheld the result of"
            raise PermissionDenied(f"a hook {what} '{call.operation.label}': {verdict.reason or 'no reason given'}")
        if verdict.action != "ask_user" and (verdict.context_injection or verdict.user_message):
            await self.coordinator.process_hook_result(verdict, event)
        return verdict, verdict.data or {}


class HookListener:
    """Passes plan and step events to the hooks, and every event to the run's own listener. Hooks only watch these."""

    def __init__(self, coordinator: Any, listener: Callable[[Event], Any] | None) -> None:
        self.coordinator = coordinator
        self.listener = listener

    def __call__(self, event: Event) -> Any:
        name = event.type.replace("_", ":")
        if name not in RUN_EVENTS or not has_hooks(self.coordinator, name):
            return self.listener and self.listener(event)
        values = {field.name: getattr(event, field.name) for field in fields(event)}
        data = {key: _error(each) if isinstance(each, BaseException) else shown(each) for key, each in values.items()}
        return self._emit(name, data, self.listener and self.listener(event))

    async def _emit(self, name: str, data: dict[str, Any], answer: Any) -> None:
        try:
            await self.coordinator.hooks.emit(name, data)
        finally:
            await settled(answer)


async def _ask(verdict: Any, call: Call, about: Any) -> None:
    if verdict.action == "ask_user":
        question = verdict.approval_prompt or f"Allow '{call.operation.label}'?"
        with asking_for(verdict):
            is_approved = await call.ctx.approve(question, shown(about))
        if not is_approved:
            raise PermissionDenied(f"'{call.operation.label}' was not approved")


def _payload(call: Call, more: Mapping[str, Any]) -> CallData:
    data = {
        "tool_name": call.operation.module,
        "tool_input": shown(_tool_input(call)),
        "tool_call_id": call.id,
        "parallel_group_id": None,
        "operation": call.operation.name,
        "read_only": call.operation.read_only,
        "harmless": call.operation.traits.harmless,
        "run_id": call.ctx.run_id,
        "line": call.line,
        "step": call.step,
        **more,
    }
    return CallData(data, call.site.module.source)


def _error(error: BaseException) -> dict[str, Any]:
    message = error.message if isinstance(error, PlanFailed) else str(error)
    return {"type": type(error.__cause__ or error).__name__, "msg": message, "code": getattr(error, "code", None)}


def _tool_input(call: Call) -> dict[str, Any]:
    """The arguments as the tool gets them, which is where a guard that was written for it will look."""
    module = call.site.module
    arguments = dict(call.arguments)
    word = call.operation.name or arguments.pop(module.op_key or "", None)
    outer = {module.op_key or "": word} if word is not None else {}
    if not call.operation.wraps_params:
        return outer | arguments
    inner = arguments.pop("params") if isinstance(arguments.get("params"), dict) else {}
    return outer | {"params": inner | arguments}


def _arguments(call: Call, tool_input: Any) -> dict[str, Any]:
    """The call's arguments from a `tool_input` that a hook has changed: the reverse of `_tool_input`."""
    module = call.site.module
    word = call.operation.name
    if not isinstance(tool_input, dict):
        raise PermissionDenied(f"a hook gave '{call.operation.label}' a tool_input that is not an object")
    arguments = {
        name: call.arguments[name] if name in call.arguments and value is call.arguments[name] else plain_copy(value)
        for name, value in tool_input.items()
    }
    if word is not None and arguments.pop(module.op_key or "", word) != word:
        raise PermissionDenied(f"a hook may change the arguments of '{call.operation.label}', but not its operation")
    if call.operation.wraps_params and isinstance(arguments.get("params"), dict):
        return dict(arguments.pop("params")) | arguments
    return arguments


def _as_changed(sent: Any, returned: Any) -> Any:
    """What came back from the hooks, with each part that they left alone being the very one that was sent.

    amplifier-core passes a payload through JSON, which reorders keys and rounds long numbers.
    """
    if type(sent) is dict and type(returned) is dict:
        kept = {key: _as_changed(inner, returned[key]) for key, inner in sent.items() if key in returned}
        same = len(kept) == len(sent) == len(returned) and all(kept[key] is sent[key] for key in kept)
        return sent if same else kept | {key: inner for key, inner in returned.items() if key not in kept}
    if type(sent) is list and type(returned) is list and len(sent) == len(returned):
        items = list(map(_as_changed, sent, returned))
        return sent if all(new is old for new, old in zip(items, sent)) else items
    if type(sent) is Future:
        return sent if returned is None else returned
    if type(returned) in NUMBER_TYPES and type(sent) in NUMBER_TYPES and {type(sent), type(returned)} != {int}:
        return sent if isclose(sent, returned, rel_tol=1e-15) else returned
    return sent if type(sent) is type(returned) and sent == returned else returned
