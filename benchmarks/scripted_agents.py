"""The real agent of each framework, with a model that follows a script and a person who approves everything."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openai.types import responses
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from qplan.integrations.langchain import PlanMiddleware
from qplan.integrations.openai_agents import plan_tools
from qplan.integrations.pydantic_ai import PlanMode

agents.set_tracing_disabled(True)

#: The calls that the model makes in one turn: each is a tool's name and its arguments.
Turn = Sequence[tuple[str, dict[str, Any]]]
Functions = Sequence[Callable[..., Any]]
_NO_LIMIT = 10**6


class ScriptedAgent:
    """`asking` names the tools that need approval. With `plans`, the adapter's options, the agent runs plans."""

    def __init__(self, functions: Functions, asking: Collection[str] = (), plans: dict[str, Any] | None = None) -> None:
        self._turns: Iterator[Turn] = iter(())
        self._count = 0
        self._last_result: Any = None
        self._build(functions, asking, plans)

    async def run(self, turns: Iterable[Turn]) -> Any:
        """One conversation, and the result of the model's last call."""
        self._turns = iter(turns)
        await self._converse()
        return json.loads(self._last_result) if isinstance(self._last_result, str) else self._last_result

    def next_calls(self, last_result: Any) -> list[tuple[str, dict[str, Any], str]]:
        """The model's next turn, with an id for each call. It is empty at the end of the script."""
        self._last_result = last_result
        self._count += 1
        return [(*call, f"call_{self._count}_{n}") for n, call in enumerate(next(self._turns, ()))]

    def _build(self, functions: Functions, asking: Collection[str], plans: dict[str, Any] | None) -> None:
        raise NotImplementedError

    async def _converse(self) -> None:
        raise NotImplementedError


class PydanticAI(ScriptedAgent):
    def _build(self, functions: Functions, asking: Collection[str], plans: dict[str, Any] | None) -> None:
        async def respond(messages: list[Any], info: object) -> ModelResponse:
            calls = self.next_calls(messages[-1].parts[-1].content)
            # Given a usage, the model does not count the tokens of the whole history.
            usage = pydantic_ai.RequestUsage(input_tokens=1)
            return ModelResponse([ToolCallPart(*call) for call in calls] or [TextPart("done")], usage=usage)

        self._agent = pydantic_ai.Agent(
            FunctionModel(respond),
            tools=[pydantic_ai.Tool(each, requires_approval=each.__name__ in asking) for each in functions],
            capabilities=[] if plans is None else [PlanMode(**plans)],
            output_type=[str, pydantic_ai.DeferredToolRequests],
        )

    async def _converse(self) -> None:
        limits = pydantic_ai.UsageLimits(request_limit=None)
        result = await self._agent.run("Go", usage_limits=limits)
        while isinstance(result.output, pydantic_ai.DeferredToolRequests):
            answers = result.output.build_results(approve_all=True)
            history = result.all_messages()
            result = await self._agent.run(message_history=history, deferred_tool_results=answers, usage_limits=limits)


class _OpenAIModel(agents.Model):
    def __init__(self, script: ScriptedAgent) -> None:
        self._script = script

    async def get_response(self, system_instructions: object, input: Any, *_: Any, **__: Any) -> agents.ModelResponse:
        output: list[Any] = [
            responses.ResponseFunctionToolCall(type="function_call", call_id=id, name=name, arguments=json.dumps(given))
            for name, given, id in self._script.next_calls(input[-1].get("output"))
        ]
        text = responses.ResponseOutputText(type="output_text", text="done", annotations=[])
        done = responses.ResponseOutputMessage(
            type="message", id="done", role="assistant", status="completed", content=[text]
        )
        return agents.ModelResponse(output=output or [done], usage=agents.Usage(), response_id=None)

    def stream_response(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError


class OpenAIAgents(ScriptedAgent):
    def _build(self, functions: Functions, asking: Collection[str], plans: dict[str, Any] | None) -> None:
        tools: list[Any] = [agents.function_tool(each, needs_approval=each.__name__ in asking) for each in functions]
        tools = tools if plans is None else plan_tools(tools, **plans)
        self._agent: agents.Agent[Any] = agents.Agent(name="clerk", model=_OpenAIModel(self), tools=tools)

    async def _converse(self) -> None:
        result = await agents.Runner.run(self._agent, "Go", max_turns=_NO_LIMIT)
        while result.interruptions:
            state = result.to_state()
            for each in result.interruptions:
                state.approve(each)
            result = await agents.Runner.run(self._agent, state, max_turns=_NO_LIMIT)


class _LangChainModel(BaseChatModel):
    script: ScriptedAgent

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **_: Any) -> Any:
        return self

    def _generate(self, messages: list[Any], *_: Any, **__: Any) -> ChatResult:
        calls = [{"name": name, "args": args, "id": id} for name, args, id in self.script.next_calls(messages[-1].text)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else "done", tool_calls=calls))])

    async def _agenerate(self, messages: list[Any], *_: Any, **__: Any) -> ChatResult:
        return self._generate(messages)


class LangChain(ScriptedAgent):
    """It has a checkpointer only if it must ask."""

    def _build(self, functions: Functions, asking: Collection[str], plans: dict[str, Any] | None) -> None:
        middleware: list[Any] = [HumanInTheLoopMiddleware(dict.fromkeys(asking, True))] if asking else []
        self._saver = InMemorySaver() if asking else None
        self._agent = create_agent(
            _LangChainModel(script=self),
            [StructuredTool.from_function(coroutine=each) for each in functions],
            middleware=middleware if plans is None else [*middleware, PlanMiddleware(**plans)],
            checkpointer=self._saver,
        )

    async def _converse(self) -> None:
        config: Any = {"configurable": {"thread_id": "1"}, "recursion_limit": _NO_LIMIT}
        state = await self._agent.ainvoke({"messages": ["Go"]}, config)
        while asked := state.get("__interrupt__"):
            decisions = [{"type": "approve"}] * len(asked[0].value["action_requests"])
            state = await self._agent.ainvoke(Command(resume={"decisions": decisions}), config)
        if self._saver:
            self._saver.delete_thread("1")
