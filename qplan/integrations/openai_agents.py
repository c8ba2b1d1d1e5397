"""Plans for an agent of the OpenAI Agents SDK: `Agent(name=…, tools=plan_tools(tools))`.

In this SDK only an agent that is used as a tool can pause. So `run_plan` is one, and its model is the plan.
"""

from __future__ import annotations

import asyncio
import json
import re
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Unpack

from agents import (
    Agent,
    AgentHooks,
    AgentsException,
    FunctionTool,
    RunConfig,
    RunHooks,
    RunItem,
    Runner,
    Tool,
    ToolApprovalItem,
    function_tool,
)
from agents.agent_tool_state import get_agent_tool_resume_state, get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.tool_context import ToolContext
from openai.types.responses import ResponseOutputMessage, ResponseOutputText
from pydantic import BaseModel

from ..errors import QPlanError
from ..modules.agent_tools.openai_agents import (
    Scripted,
    agent_tool,
    caller_of,
    function_call,
    marking_outcomes,
    value_of,
)
from ..options import HostOptions
from .notes import ID_PREFIX, ToolCall, calls_of, new_id
from .plans import (
    FIND_DESCRIPTION,
    FIND_MODULES,
    RUN_PLAN,
    Escape,
    HandOver,
    Plans,
    Results,
    Selection,
    note_paused_changes,
)

#: The context of the `run_plan` call that is going on.
_caller: ContextVar[ToolContext[Any]] = ContextVar("caller")
#: How an answer begins. The id lets a later run of the same conversation find its variables.
_ANSWER = re.compile(rf'\{{"id":"({ID_PREFIX}\w+)",')
#: A plan's own limit on calls ends it first.
_MOST_TURNS = 10**9
#: The SDK's time to approve the calls of a nested agent grows with the cube of their number: 40 take a minute.
_MOST_ASKED_AT_ONCE = 5


@dataclass
class _Progress:
    """How far a `run_plan` call has come, since a cancellation brings no items of the run with it."""

    #: As `_paused_in` gives it. There is no note during a pass, which tells of its changes itself.
    #: None until the first pass, and so during the approved calls with which a run is resumed.
    paused: tuple[Mapping[str, Any] | None, Results] | None = None


_progress: ContextVar[_Progress] = ContextVar("progress")


class _Arguments(BaseModel):
    plan: str


def plan_tools(
    agent_tools: Iterable[Tool],
    /,
    *,
    tools: Selection | None = None,
    read_only: Selection = (),
    hooks: RunHooks[Any] | None = None,
    **options: Unpack[HostOptions],
) -> list[Tool]:
    """The agent's tools, with `run_plan` in place of those that go into plans. See `docs/frameworks.md`.

    `tools` chooses those, and `read_only` names those that change nothing. `hooks` hears of a plan's calls, as the
    agent's own hooks do. `options` are run options.
    """
    given = [*agent_tools]
    plans = Plans(agent_tool, tools, read_only, **options)
    # A tool that is enabled for some runs only cannot be in a description that all runs share.
    functions = [each for each in given if isinstance(each, FunctionTool) and each.is_enabled is True]
    functions = [each for each in functions if plans.takes(each.name) and each.qualified_name == each.name]
    model = _PlanModel(plans, functions, hooks)
    kept = [each for each in given if not any(each is folded for folded in model.originals.values())]
    return [*kept, _run_plan(model), *([_find_modules(model)] if model.offer.blank.needs_find else [])]


def _run_plan(model: _PlanModel) -> FunctionTool:
    agent: Agent[Any] = Agent(name=RUN_PLAN, model=model, tools=[*model.tools.values()], hooks=model.hooks)
    tool = agent.as_tool(
        RUN_PLAN,
        model.offer.blank.description,
        parameters=_Arguments,
        input_builder=lambda given: given["params"]["plan"],
        max_turns=_MOST_TURNS,
        failure_error_function=_only_for_bad_arguments,
    )
    invoke = tool.on_invoke_tool

    async def invoke_as_caller(context: ToolContext[Any], arguments: str) -> Any:
        inner = copy(context)
        inner.run_config = _for_tools_alone(context.run_config)
        token = _caller.set(inner)
        progress = _Progress()
        progress_token = _progress.set(progress)
        try:
            return await invoke(inner, arguments)
        except asyncio.CancelledError as error:
            _note_changes(error, *progress.paused or _paused_in(_inputs(_resumed_items(context))))
            raise
        finally:
            _progress.reset(progress_token)
            _caller.reset(token)

    tool.on_invoke_tool = invoke_as_caller
    return tool


def _only_for_bad_arguments(context: Any, error: Exception) -> str:
    """Any other error, such as a guardrail's tripwire, ends the agent's run, as it would with no plan."""
    if "Invalid JSON input for tool " + RUN_PLAN in str(error):
        return f'{RUN_PLAN} takes one argument: {{"plan": "the text of a plan"}}'
    if isinstance(error, AgentsException) and error.run_data and error.run_data.last_agent.name == RUN_PLAN:
        _note_changes(error, *_paused_in(_inputs(error.run_data.new_items)))
    raise error


def _note_changes(error: BaseException, note: Mapping[str, Any] | None, results: Results) -> None:
    if note and calls_of(note):
        note_paused_changes(error, note, results)


def _resumed_items(context: ToolContext[Any]) -> list[RunItem]:
    """The items with which the plan's own agent was resumed. The SDK shows them to no hook."""
    scope_id = get_agent_tool_state_scope(context)
    pending = peek_agent_tool_run_result(context.tool_call, scope_id=scope_id) if context.tool_call else None
    state = get_agent_tool_resume_state(pending)
    return state._generated_items if state else []


def _inputs(items: list[RunItem]) -> list[Any]:
    return [item.to_input_item() for item in items if not isinstance(item, ToolApprovalItem)]


def _paused_in(items: list[Any]) -> tuple[dict[str, Any] | None, Results]:
    """The last note among the items of the plan's own agent, and the results of its calls so far."""
    said = [item for item in items if item.get("role") == "assistant"]
    if not said:
        return None, {}
    note = json.loads(said[-1]["content"][0]["text"])
    outputs = {item["call_id"]: item["output"] for item in items if item.get("type") == "function_call_output"}
    return note, {
        each.id: partial(value_of, each.name, outputs[each.id]) for each in calls_of(note) if each.id in outputs
    }


def _for_tools_alone(config: RunConfig | None) -> RunConfig:
    """The run's settings, without those that are meant for a language model and what it reads and writes."""
    return replace(
        config or RunConfig(),
        model=None,
        model_settings=None,
        input_guardrails=None,
        output_guardrails=None,
        call_model_input_filter=None,
        input_queue=None,
    )


def _find_modules(model: _PlanModel) -> FunctionTool:
    async def find(context: ToolContext[Any], query: str) -> str:
        return model.plans.find(model.offer, model.last_note(context), query)

    return function_tool(find, name_override=FIND_MODULES, description_override=FIND_DESCRIPTION)


class _PlanModel(Scripted):
    """Its input is a plan. It ends with the answer, or makes the calls that the plan hands over, and says its note."""

    def __init__(self, plans: Plans[FunctionTool], tools: list[FunctionTool], hooks: RunHooks[Any] | None) -> None:
        self.plans = plans
        self.offer = plans.offer(tools)
        self.originals = {tool.name: tool for tool in tools if tool.name in self.offer.tools}
        self.tools = {name: marking_outcomes(tool) for name, tool in self.originals.items()}
        self.hooks = _Hooks(self.originals, hooks)
        #: The last note of each run, by the identity of its usage, which is all that the run's tool calls share.
        self._notes: dict[int, Mapping[str, Any]] = {}
        #: The SDK makes the calls of one turn at once, but each plan must start from the note of the one before it.
        self._one_at_a_time: weakref.WeakValueDictionary[int, asyncio.Lock] = weakref.WeakValueDictionary()

    def last_note(self, context: ToolContext[Any]) -> Mapping[str, Any] | None:
        if note := self._notes.get(id(context.usage)):
            return note
        outputs = (item.get("output") for item in reversed(context.turn_input))
        found = next(filter(None, (_ANSWER.match(each) for each in outputs if isinstance(each, str))), None)
        return {"id": found[1]} if found else None

    async def respond(self, items: list[Any]) -> Sequence[Any]:
        context = _caller.get()
        async with self._one_at_a_time.setdefault(id(context.usage), asyncio.Lock()):
            return await self._make_pass(context, items)

    async def _make_pass(self, context: ToolContext[Any], items: list[Any]) -> Sequence[Any]:
        note, results = _paused_in(items)
        progress = _progress.get()
        progress.paused = None, {}
        if note is None:
            turn = await self.plans.run(self.offer, self.last_note(context), items[0]["content"], self._dispatch)
        elif calls := self._next_calls(note, results):
            progress.paused = note, results
            return calls
        else:
            turn = await self.plans.resume(note, results, self._dispatch)
        if turn.note is None:
            assert turn.answer
            return [_message(turn.answer.to_json())]
        if id(context.usage) not in self._notes:
            weakref.finalize(context.usage, self._notes.pop, id(context.usage), None)
        self._notes[id(context.usage)] = turn.note
        if turn.answer is None:
            progress.paused = turn.note, {}
            return [_message(json.dumps(turn.note)), *self._next_calls(turn.note, {})]
        return [_message(f'{{"id":"{turn.note["id"]}",{turn.answer.to_json()[1:]}')]

    def _next_calls(self, note: Mapping[str, Any], results: Results) -> list[Any]:
        calls = [call for call in calls_of(note) if call.id not in results][:_MOST_ASKED_AT_ONCE]
        return [function_call(self.tools[call.name], call.id, call.arguments) for call in calls]

    async def _dispatch(self, call: ToolCall) -> Any:
        tool = self.tools[call.name]
        # An agent that is a tool may pause after it has done part of its work, so it is not tried first.
        if tool.needs_approval is True or tool._is_agent_tool:
            raise HandOver
        context = _caller.get()
        agent = caller_of(tool, call.id, call.arguments, hooks=self.hooks)
        try:
            result = await Runner.run(agent, "", context=context.context, run_config=context.run_config)
        except Exception as error:
            # The tool's own errors are its output, unless it was set to end the run with them.
            raise Escape(in_doubt=True) from error
        if result.interruptions:
            raise HandOver
        return value_of(call.name, result.final_output)


def _message(text: str) -> ResponseOutputMessage:
    content = ResponseOutputText(type="output_text", text=text, annotations=[])
    return ResponseOutputMessage(type="message", id=new_id(), role="assistant", status="completed", content=[content])


class _Hooks(AgentHooks[Any]):
    """Tells the hooks of the calling agent about a plan's calls, as if that agent had made them."""

    def __init__(self, originals: dict[str, FunctionTool], run_hooks: RunHooks[Any] | None) -> None:
        self._originals = originals
        self._run_hooks = run_hooks

    def _listeners(self) -> list[Any]:
        agent_hooks = getattr(_caller.get().agent, "hooks", None)
        return [each for each in (self._run_hooks, agent_hooks) if each]

    async def on_tool_start(self, context: Any, agent: Any, tool: Tool) -> None:
        for listener in self._listeners():
            await listener.on_tool_start(context, _caller.get().agent, self._originals[tool.name])

    async def on_tool_end(self, context: Any, agent: Any, tool: Tool, result: Any) -> None:
        for listener in self._listeners():
            try:
                output = value_of(tool.name, result)
            except QPlanError as error:
                output = str(error)
            await listener.on_tool_end(context, _caller.get().agent, self._originals[tool.name], output)
