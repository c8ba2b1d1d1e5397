"""An OpenAI Agents SDK agent with plans. Its model is scripted, so it needs no key: name a real one in its place."""

import asyncio
import json

from agents import Agent, Model, ModelResponse, Runner, Usage, function_tool, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText
from shop import PLAN, TASK, ask, mail, orders, refund

from qplan.integrations.openai_agents import plan_tools

set_tracing_disabled(True)


class Scripted(Model):
    async def get_response(self, system_instructions, input, *_, **__):
        if "output" in input[-1]:
            text = f"I have refunded {json.loads(input[-1]['output'])['result']} in all."
            content = [ResponseOutputText(type="output_text", text=text, annotations=[])]
            item = ResponseOutputMessage(type="message", id="2", role="assistant", status="completed", content=content)
        else:
            arguments = json.dumps({"plan": PLAN})
            item = ResponseFunctionToolCall(type="function_call", call_id="1", name="run_plan", arguments=arguments)
        return ModelResponse(output=[item], usage=Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


tools = [function_tool(orders), function_tool(mail), function_tool(refund, needs_approval=True)]
agent = Agent(name="clerk", model=Scripted(), tools=plan_tools(tools, read_only=["orders"]))


async def main():
    result = await Runner.run(agent, TASK)
    while result.interruptions:
        state = result.to_state()
        for call in result.interruptions:
            if ask(call.name, json.loads(call.arguments)):
                state.approve(call)
            else:
                state.reject(call)
        result = await Runner.run(agent, state)
    print(result.final_output)


asyncio.run(main())
