"""A LangChain agent with plans. Its model is scripted, so it needs no key: name a real one in its place."""

import json

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from shop import PLAN, TASK, ask, mail, orders, refund

from qplan.integrations.langchain import PlanMiddleware


class Scripted(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        if isinstance(messages[-1], ToolMessage):
            reply = AIMessage(f"I have refunded {json.loads(messages[-1].content)['result']} in all.")
        else:
            reply = AIMessage("", tool_calls=[{"name": "run_plan", "args": {"plan": PLAN}, "id": "1"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


agent = create_agent(
    Scripted(),
    [orders, mail, refund],
    middleware=[HumanInTheLoopMiddleware({"refund": True}), PlanMiddleware(read_only=["orders"])],
    checkpointer=InMemorySaver(),
)

thread = {"configurable": {"thread_id": "1"}}
state = agent.invoke({"messages": [TASK]}, thread)
while "__interrupt__" in state:
    calls = state["__interrupt__"][0].value["action_requests"]
    decisions = [{"type": "approve" if ask(call["name"], call["args"]) else "reject"} for call in calls]
    state = agent.invoke(Command(resume={"decisions": decisions}), thread)
print(state["messages"][-1].content)
