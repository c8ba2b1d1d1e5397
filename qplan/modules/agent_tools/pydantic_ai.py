"""A pydantic-ai `Tool`, called through that framework's `ToolManager`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, cast

from pydantic_ai import FunctionToolset, RunContext, RunUsage, Tool, ToolDefinition, ToolDenied
from pydantic_ai.exceptions import ApprovalRequired, ModelRetry, RunCancelled
from pydantic_ai.messages import ToolCallPart, ToolReturn
from pydantic_ai.tool_manager import ToolManager

from ...errors import ModuleError, may_have_acted
from .tool import AgentTool, refusal, require_approval


def agent_tool(tool: Tool[Any]) -> AgentTool:
    return replace(of_definition(tool.tool_def), execute=partial(_execute, FunctionToolset([tool]), tool.name))


def of_definition(definition: ToolDefinition) -> AgentTool:
    marks = definition.annotations
    return AgentTool(
        name=definition.name,
        description=definition.description or "",
        input_schema=definition.parameters_json_schema,
        output_schema=definition.return_schema or None,
        read_only=bool(marks and marks.read_only),
        idempotent=bool(marks and marks.idempotent),
    )


async def call_tool(manager: ToolManager[Any], call: ToolCallPart, approved: bool = False) -> Any:
    """What the tool returned. Its errors are raised as they are, and cost none of the agent's retries."""
    try:
        result = await manager.handle_call(call, approved=approved, wrap_validation_errors=False)
    except (ModelRetry, RunCancelled) as error:
        raise tool_error(error) from error
    if isinstance(result, ToolDenied):
        raise refusal(call.tool_name, result.message)
    return result


def tool_error(error: ModelRetry | RunCancelled) -> ModuleError:
    """The error of a tool that asks the model to try again, or whose own agent was cancelled."""
    if isinstance(error, RunCancelled):
        return ModuleError(str(error), in_doubt=True)
    # The framework reports its own timeout in this way too, and leaves the `TimeoutError` as the context.
    cause = error.__cause__ or error.__context__
    return ModuleError(error.message, in_doubt=cause is not None and may_have_acted(cause))


async def _execute(toolset: FunctionToolset[Any], name: str, arguments: dict[str, Any], ctx: Any) -> Any:
    # There is no agent, and so no model.
    context = RunContext(deps=ctx.metadata.get("deps"), model=cast(Any, None), usage=RunUsage())
    manager = await ToolManager(toolset).for_run_step(context)
    call = ToolCallPart(name, arguments, ctx.call_id)
    try:
        result = await call_tool(manager, call)
    except ApprovalRequired:
        await require_approval(name, arguments, ctx)
        result = await call_tool(manager, call, approved=True)
    return result.return_value if isinstance(result, ToolReturn) else result
