"""A request's messages in one form, whichever of Amplifier's or OpenAI's forms they came in."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..chat import ProviderError, ToolCall, excerpt, field, text_of

#: Blocks that are read, or that only the provider which wrote them has a use for.
_KNOWN_BLOCKS = (None, "text", "tool_call", "tool_result", "thinking", "redacted_thinking", "reasoning")
_ROLES = {"system": "system", "developer": "system", "assistant": "assistant"}


class Turn(NamedTuple):
    #: "system", "user", "assistant" or "tool".
    role: str
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    #: For a tool's result, the id of its call.
    tool_call_id: str | None = None
    #: The `metadata` of the response that this turn was.
    metadata: Any = None


def turns_of(request: Any) -> list[Turn]:
    """The turns, with each tool's result right after its call. The APIs refuse a hook's message between the two."""
    turns: list[Turn] = []
    after_calls = 0
    for message in field(request, "messages"):
        for turn in _turns_in(message):
            if turn.role == "tool" and after_calls:
                turns.insert(after_calls, turn)
                after_calls += 1
                continue
            turns.append(turn)
            if turn.tool_calls:
                after_calls = len(turns)
    return turns


def tool_call(call_id: Any, name: Any, arguments: Any) -> ToolCall:
    """A call whose arguments may be an object, the JSON text of one, or missing."""
    try:
        parsed = json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments or {}
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(name, str) or not isinstance(parsed, dict):
        problem = f"the model's call of a tool is malformed: {excerpt(f'{name} {arguments}')}"
        raise ProviderError(problem, code="bad-reply")
    return ToolCall(str(call_id), name, parsed)


def _turns_in(message: Any) -> Iterator[Turn]:
    content = field(message, "content")
    blocks = content if isinstance(content, list | tuple) else ()
    results = []
    calls = list(field(message, "tool_calls") or ())
    for block in blocks:
        kind = field(block, "type")
        if kind not in _KNOWN_BLOCKS:
            raise ProviderError(f"this provider sends only text and tool calls, not '{kind}' content", retry=False)
        if kind == "tool_result":
            results.append(_result(field(block, "tool_call_id"), field(block, "output")))
        elif kind == "tool_call" and not field(message, "tool_calls"):
            calls.append(block)
    yield from results
    text = text_of(content)
    if results and not text:
        return
    if call_id := field(message, "tool_call_id"):
        yield _result(call_id, text)
    else:
        role = _ROLES.get(field(message, "role"), "user")
        yield Turn(role, text, tuple(map(_earlier_call, calls)), metadata=field(message, "metadata"))


def _result(call_id: str, output: Any) -> Turn:
    return Turn("tool", output if isinstance(output, str) else json.dumps(output, default=str), tool_call_id=call_id)


def _earlier_call(call: Any) -> ToolCall:
    function = field(call, "function") or call
    name = field(function, "name") or field(function, "tool")
    return tool_call(field(call, "id"), name, field(function, "arguments") or field(function, "input"))
