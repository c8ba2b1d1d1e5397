"""One scripted conversation, held with the real agent of each framework.

At each pause the conversation is written out as the framework stores it, and a new agent takes it up from there, as
another process would.
"""

import asyncio
import inspect
import json

import agents
import pydantic_ai
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openai.types import responses
from pydantic_ai import messages as parts
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from qplan.integrations.langchain import PlanMiddleware
from qplan.integrations.openai_agents import plan_tools
from qplan.integrations.pydantic_ai import PlanMode

agents.set_tracing_disabled(True)


class Conversation:
    """The model sends the `script`'s plans, one a turn, and then says "done". A pair is a call of another tool."""

    def __init__(self, script, functions, asking=(), mode="async", decide=lambda name, arguments: True, **options):
        self.script = [("run_plan", {"plan": each}) if isinstance(each, str) else each for each in script]
        self.functions = functions
        self.asking = {each.__name__ for each in asking}
        self.mode = mode
        self.decide = decide
        self.options = options
        #: Each call that a person was asked about.
        self.asked = []
        #: What the model was last shown: the tools' descriptions by name, and the results of its calls.
        self.shown = {}
        self.results = []
        self.model_turns = 0

    @property
    def answers(self):
        return [json.loads(each) if isinstance(each, str) else each for each in self.results]

    def next_call(self, shown, results):
        self.shown = shown
        self.results = results
        self.model_turns += 1
        return self.script[len(results)] if len(results) < len(self.script) else None

    def ask(self, name, arguments):
        self.asked.append((name, arguments))
        return self.decide(name, arguments)


class PydanticAI(Conversation):
    def agent(self, *capabilities, **settings):
        def respond(messages, info):
            results = [part.content for each in messages for part in each.parts if part.part_kind == "tool-return"]
            call = self.next_call({each.name: each.description for each in info.function_tools}, results)
            return parts.ModelResponse([parts.ToolCallPart(*call, "call") if call else parts.TextPart("done")])

        async def stream(messages, info):
            [part] = respond(messages, info).parts
            is_text = isinstance(part, parts.TextPart)
            yield part.content if is_text else {0: DeltaToolCall(part.tool_name, part.args_as_json_str())}

        return pydantic_ai.Agent(
            FunctionModel(respond, stream_function=stream),
            tools=[self.tool(each) for each in self.functions],
            capabilities=[*capabilities, PlanMode(**self.options)],
            output_type=[str, pydantic_ai.DeferredToolRequests],
            **settings,
        )

    def tool(self, function):
        if isinstance(function, pydantic_ai.Tool):
            return function
        return pydantic_ai.Tool(function, requires_approval=function.__name__ in self.asking)

    def run(self, prompt, **settings):
        agent = self.agent()

        async def streamed():
            async with agent.run_stream(prompt, **settings) as result:
                return await result.get_output(), result.all_messages_json()

        if self.mode == "stream":
            return asyncio.run(streamed())
        if self.mode == "sync":
            with asyncio.Runner() as runner:
                runner.get_loop()
                result = agent.run_sync(prompt, **settings)
        else:
            result = asyncio.run(agent.run(prompt, **settings))
        return result.output, result.all_messages_json()

    def hold(self):
        output, saved = self.run("Go", message_history=getattr(self, "history", None))
        while True:
            self.history = parts.ModelMessagesTypeAdapter.validate_json(saved)
            if output == "done":
                return self
            approvals = {each.tool_call_id: self.ask(each.tool_name, each.args_as_dict()) for each in output.approvals}
            results = pydantic_ai.DeferredToolResults(approvals=approvals)
            output, saved = self.run(None, message_history=self.history, deferred_tool_results=results)


class _OpenAIModel(agents.Model):
    def __init__(self, conversation):
        self.conversation = conversation

    async def get_response(self, system_instructions, input, model_settings, tools, *_, **__):
        results = [each["output"] for each in input if each.get("type") == "function_call_output"]
        call = self.conversation.next_call({each.name: each.description for each in tools}, results)
        if call:
            item = responses.ResponseFunctionToolCall(
                type="function_call", call_id=f"call{len(results)}", name=call[0], arguments=json.dumps(call[1])
            )
        else:
            text = responses.ResponseOutputText(type="output_text", text="done", annotations=[])
            item = responses.ResponseOutputMessage(
                type="message", id="done", role="assistant", status="completed", content=[text]
            )
        return agents.ModelResponse(output=[item], usage=agents.Usage(), response_id=None)

    async def stream_response(self, *arguments, **named):
        output = (await self.get_response(*arguments, **named)).output
        response = responses.Response.model_construct(id="r", output=output, usage=None, status="completed")
        yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)


class OpenAIAgents(Conversation):
    def agent(self, **settings):
        tools = plan_tools([self.tool(each) for each in self.functions], **self.options)
        return agents.Agent(name="clerk", model=_OpenAIModel(self), tools=tools, **settings)

    def tool(self, function):
        if isinstance(function, agents.FunctionTool):
            return function
        return agents.function_tool(function, needs_approval=function.__name__ in self.asking)

    def run(self, agent, given):
        async def streamed():
            result = agents.Runner.run_streamed(agent, given)
            async for _ in result.stream_events():
                pass
            return result

        if self.mode == "sync":
            with asyncio.Runner() as runner:
                runner.get_loop()
                return agents.Runner.run_sync(agent, given)
        return asyncio.run(streamed() if self.mode == "stream" else agents.Runner.run(agent, given))

    def hold(self):
        if not hasattr(self, "history"):
            self.history = []
            self.current = self.agent()
        result = self.run(self.current, [*self.history, {"role": "user", "content": "Go"}])
        while result.interruptions:
            self.current = self.agent()
            state = asyncio.run(agents.RunState.from_string(self.current, result.to_state().to_string()))
            for each in state.get_interruptions():
                (state.approve if self.ask(each.name, json.loads(each.arguments)) else state.reject)(each)
            result = self.run(self.current, state)
        assert result.final_output == "done"
        self.history = result.to_input_list()
        return self


class _LangChainModel(BaseChatModel):
    conversation: Conversation
    shown: dict = {}
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self.model_copy(update={"shown": {each.name: each.description for each in tools}})

    def _generate(self, messages, *_, **__):
        results = [each.content for each in messages if isinstance(each, ToolMessage)]
        call = self.conversation.next_call(self.shown, results)
        calls = [{"name": call[0], "args": call[1], "id": f"call{len(results)}"}] if call else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if call else "done", tool_calls=calls))])


class LangChain(Conversation):
    config = {"configurable": {"thread_id": "1"}}
    before = after = ()

    def agent(self, **settings):
        # It holds its checkpoints serialised.
        self.saver = getattr(self, "saver", None) or InMemorySaver()
        asking = [HumanInTheLoopMiddleware(dict.fromkeys(self.asking, True))] if self.asking else []
        return create_agent(
            _LangChainModel(conversation=self),
            [self.tool(each) for each in self.functions],
            middleware=[*self.before, *asking, PlanMiddleware(**self.options), *self.after],
            checkpointer=self.saver,
            **settings,
        )

    def tool(self, function):
        if isinstance(function, StructuredTool):
            return function
        given = {"coroutine" if inspect.iscoroutinefunction(function) else "func": function}
        return StructuredTool.from_function(**given, description=function.__doc__ or function.__name__)

    def run(self, given):
        agent = self.agent()
        if self.mode == "stream":
            list(agent.stream(given, self.config, stream_mode=["updates", "messages"]))
        elif self.mode == "sync":
            agent.invoke(given, self.config)
        else:
            asyncio.run(agent.ainvoke(given, self.config))
        return agent.get_state(self.config)

    def hold(self):
        state = self.run({"messages": ["Go"]})
        while state.interrupts:
            requests = state.interrupts[0].value["action_requests"]
            decisions = [{"type": "approve" if self.ask(each["name"], each["args"]) else "reject"} for each in requests]
            state = self.run(Command(resume={"decisions": decisions}))
        self.history = state.values["messages"]
        assert self.history[-1].content == "done"
        return self


FRAMEWORKS = [PydanticAI, OpenAIAgents, LangChain]
