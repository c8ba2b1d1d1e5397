"""A `FunctionTool` of the OpenAI Agents SDK.

Only the SDK's runner applies a tool's approval, guardrails and timeout. So each call is a run of its own, with a model
that only asks for that call. The runner hands on results and errors alike as text, so plans call a copy of the tool,
whose last guardrail writes each as a marked JSON object.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Model,
    ModelResponse,
    RunConfig,
    Runner,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    Usage,
)
from agents.tool import resolve_function_tool_failure_error_function, set_function_tool_failure_error_function
from openai.types.responses import ResponseFunctionToolCall

from ...awaiting import settled
from ...errors import ModuleError, PlanFailed, may_have_acted
from ...values.json_numbers import dumps_stored, loads_stored
from ...values.plain import plain_copy
from ..description import Schema
from ..typed import result_schema
from .tool import AgentTool, refusal, require_approval

_MARK = "qplan:"


class _Failure(str):
    """An error's text. Being of this type, it cannot be forged by a result."""

    in_doubt = False


class Scripted(Model):
    """A model that is no language model, and is never streamed."""

    async def respond(self, items: list[Any]) -> Sequence[Any]:
        raise NotImplementedError

    async def get_response(self, system_instructions: str | None, input: Any, *_: Any, **__: Any) -> ModelResponse:
        return ModelResponse(output=[*await self.respond(input)], usage=Usage(), response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise NotImplementedError


class _OneCall(Scripted):
    def __init__(self, call: ResponseFunctionToolCall) -> None:
        self._call = call

    async def respond(self, items: list[Any]) -> Sequence[Any]:
        return [self._call]


def agent_tool(tool: FunctionTool) -> AgentTool:
    function = getattr(tool, "__wrapped__", None)
    return AgentTool(
        name=tool.name,
        description=tool.description,
        input_schema=_without_strictness(tool.params_json_schema),
        output_schema=tool.output_json_schema or (result_schema(function) if function else None),
        execute=partial(_execute, marking_outcomes(tool)),
    )


def _without_strictness(schema: Schema) -> Schema:
    """A strict schema requires every argument, also one that has a default."""
    fields = schema.get("properties", {})
    required = [name for name in schema.get("required", ()) if not _is_optional(fields.get(name))]
    return {**schema, "required": required}


def _is_optional(field: Any) -> bool:
    return isinstance(field, dict) and ("default" in field or {"type": "null"} in field.get("anyOf", ()))


def function_call(tool: FunctionTool, call_id: str, arguments: dict[str, Any]) -> ResponseFunctionToolCall:
    """The call as a model would send it. A strict schema does not show a default of None, so that is filled in."""
    fields = tool.params_json_schema.get("properties", {})
    required = tool.params_json_schema.get("required", ())
    nulls = {name: None for name in required if name not in arguments and "default" not in fields.get(name, {})}
    text = json.dumps(arguments | nulls, ensure_ascii=False)
    return ResponseFunctionToolCall(type="function_call", call_id=call_id, name=tool.name, arguments=text)


def marking_outcomes(tool: FunctionTool) -> FunctionTool:
    """A copy of the tool, whose output `value_of` reads."""

    async def failed(context: Any, error: Exception) -> str:
        # The tool's own setting says how much of an error a model may see.
        describe = resolve_function_tool_failure_error_function(tool)
        if describe is None:
            raise error
        failure = _Failure(await settled(describe(context, error)))
        # The SDK wraps the cancellation of a tool, which may have come after its effect, in an error of its own.
        failure.in_doubt = may_have_acted(error) or hasattr(error, "cancelled_error")
        return failure

    def timed_out(context: Any, error: Exception) -> str:
        failure = _Failure(error)
        failure.in_doubt = True
        return failure

    marking = set_function_tool_failure_error_function(copy(tool), failed)
    marking.timeout_error_function = timed_out
    marking.tool_input_guardrails = [_marking(each, in_doubt=False) for each in tool.tool_input_guardrails or ()]
    marking.tool_output_guardrails = [_marking(each, in_doubt=True) for each in tool.tool_output_guardrails or ()]
    marking.tool_output_guardrails.append(ToolOutputGuardrail(_mark_output))
    return marking


def _marking(guardrail: Any, in_doubt: bool) -> Any:
    """The guardrail, with its rejections marked as errors."""

    async def check(data: Any) -> Any:
        verdict = await guardrail.run(data)
        if verdict.behavior["type"] != "reject_content":
            return verdict
        return _replaced({"error": verdict.behavior["message"], "in_doubt": in_doubt}, verdict.output_info)

    return replace(guardrail, guardrail_function=check, name=guardrail.get_name())


def _mark_output(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    if isinstance(data.output, _Failure):
        return _replaced({"error": data.output, "in_doubt": data.output.in_doubt})
    try:
        return _replaced({"value": plain_copy(data.output, "the result")})
    except PlanFailed as error:
        return _replaced({"error": error.message, "in_doubt": True})


def _replaced(outcome: dict[str, Any], info: Any = None) -> ToolGuardrailFunctionOutput:
    return ToolGuardrailFunctionOutput.reject_content(_MARK + dumps_stored(outcome), info)


def value_of(name: str, output: Any) -> Any:
    """The result of a tool from `marking_outcomes`. Its error is raised."""
    if not (isinstance(output, str) and output.startswith(_MARK)):
        raise refusal(name, str(output))  # The runner has answered in the tool's place.
    outcome = loads_stored(output.removeprefix(_MARK))
    if "error" in outcome:
        raise ModuleError(outcome["error"], in_doubt=outcome["in_doubt"])
    return outcome["value"]


def caller_of(tool: FunctionTool, call_id: str, arguments: dict[str, Any], **settings: Any) -> Agent[Any]:
    """An agent that makes this one call, and ends with its output."""
    model = _OneCall(function_call(tool, call_id, arguments))
    return Agent(name=tool.name, model=model, tools=[tool], tool_use_behavior="stop_on_first_tool", **settings)


async def _execute(tool: FunctionTool, arguments: dict[str, Any], ctx: Any) -> Any:
    agent = caller_of(tool, ctx.call_id, arguments)
    # By default a run sends its trace to OpenAI.
    config = RunConfig(tracing_disabled=True)
    result = await Runner.run(agent, "", context=ctx.metadata.get("deps"), run_config=config)
    while result.interruptions:
        state = result.to_state()
        for asked in result.interruptions:
            await require_approval(str(asked.name), json.loads(asked.arguments or "{}"), ctx)
            state.approve(asked)
        result = await Runner.run(agent, state, run_config=config)
    return value_of(tool.name, result.final_output)
