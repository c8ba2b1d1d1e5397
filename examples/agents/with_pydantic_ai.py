"""A pydantic-ai agent with plans. Its model is scripted, so it needs no key: name a real one in its place."""

import asyncio

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, Tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from shop import PLAN, TASK, ask, mail, orders, refund

from qplan.integrations.pydantic_ai import PlanMode


def scripted(messages, info):
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart):
        return ModelResponse([TextPart(f"I have refunded {last.content['result']} in all.")])
    return ModelResponse([ToolCallPart("run_plan", {"plan": PLAN})])


agent = Agent(
    FunctionModel(scripted),
    tools=[orders, mail, Tool(refund, requires_approval=True)],
    output_type=[str, DeferredToolRequests],
    capabilities=[PlanMode(read_only=["orders"])],
)


async def main():
    result = await agent.run(TASK)
    while isinstance(result.output, DeferredToolRequests):
        answers = {call.tool_call_id: ask(call.tool_name, call.args) for call in result.output.approvals}
        results = DeferredToolResults(approvals=answers)
        result = await agent.run(message_history=result.all_messages(), deferred_tool_results=results)
    print(result.output)


asyncio.run(main())
