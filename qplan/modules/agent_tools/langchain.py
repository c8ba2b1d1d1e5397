"""A LangChain `BaseTool`.

LangChain turns a result into the text of a message, where the text "12" and the number 12 look the same, and a model
object is its `repr`. So plans call a copy of the tool, whose message says which it holds.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from ...errors import ModuleError, PlanFailed
from ...values import from_json, to_json
from ...values.maybe_json import structure_or_text
from ...values.plain import plain_copy
from ..typed import result_schema
from .tool import AgentTool

#: The key in a message's `response_metadata` of what the tool wrote: "text" or "json", its length and its checksum.
_WRITTEN = "qplan_written"


def agent_tool(tool: BaseTool) -> AgentTool:
    marks = tool.metadata or {}
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    is_plain = tool.response_format == "content" and not _gives_message(function)
    return AgentTool(
        name=tool.name,
        description=tool.description,
        input_schema=convert_to_openai_tool(tool)["function"].get("parameters", {}),
        output_schema=result_schema(function) if is_plain else None,
        # LangChain's MCP tools keep their annotations here.
        read_only=marks.get("readOnlyHint") is True,
        idempotent=marks.get("idempotentHint") is True,
        execute=partial(_execute, tool),
    )


def _gives_message(function: Any) -> bool:
    annotation = str(getattr(function, "__annotations__", {}).get("return"))
    return "Command" in annotation or "ToolMessage" in annotation


def keeping_types(tool: BaseTool, call_id: str) -> BaseTool:
    """A copy of the tool for one call, whose message `value_of` reads exactly."""
    if tool.response_format != "content":
        return tool

    def message(result: Any) -> Any:
        if isinstance(result, ToolOutputMixin):
            return result
        form = "text" if isinstance(result, str) else "json"
        try:
            content = result if form == "text" else to_json(plain_copy(result, "the result"))
        except Exception as error:
            raise ModuleError(str(error), in_doubt=True) from error
        written = {_WRITTEN: [form, len(content), _checksum(content)]}
        return ToolMessage(content, tool_call_id=call_id, name=tool.name, response_metadata=written)

    # LangChain reads the signatures of these two, which `wraps` keeps.
    @wraps(tool._run)
    def run(*arguments: Any, **named: Any) -> Any:
        return message(tool._run(*arguments, **named))

    @wraps(tool._arun)
    async def arun(*arguments: Any, **named: Any) -> Any:
        return message(await tool._arun(*arguments, **named))

    return with_methods(tool, _run=run, _arun=arun)


def with_methods(tool: BaseTool, **methods: Callable[..., Any]) -> BaseTool:
    copy = tool.model_copy()
    vars(copy).update(methods)
    return copy


def value_of(message: ToolMessage) -> Any:
    """The result in a tool's message, as any middleware has left it."""
    if message.status == "error":
        raise ModuleError(str(message.text))
    content = message.content
    if not isinstance(content, str):
        values = [_value_of_block(block) for block in content]
        return values[0] if len(values) == 1 else values
    if _WRITTEN not in message.response_metadata:
        return structure_or_text(content)
    form, length, checksum = message.response_metadata[_WRITTEN]
    # When a person has edited a call, a remark to the model stands before its result.
    ending = content[len(content) - length :]
    if _checksum(ending) == checksum:
        content = ending
    try:
        return content if form == "text" else from_json(content)
    except PlanFailed:
        raise ModuleError("middleware changed the result into text that is not JSON", in_doubt=True) from None


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))


def _value_of_block(block: str | dict[str, Any]) -> Any:
    if isinstance(block, dict) and block.get("type") != "text":
        return block
    return structure_or_text(block if isinstance(block, str) else block["text"])


async def _execute(tool: BaseTool, arguments: dict[str, Any], ctx: Any) -> Any:
    call = {"type": "tool_call", "name": tool.name, "args": arguments, "id": ctx.call_id}
    result = await keeping_types(tool, ctx.call_id).ainvoke(call)
    if not isinstance(result, ToolMessage):
        raise ModuleError(f"{tool.name} steers a graph, so it needs an agent with PlanMiddleware", in_doubt=True)
    return value_of(result)
