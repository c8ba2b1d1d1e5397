"""The tools of agent frameworks, registered as they are."""

import asyncio

import agents
import pydantic_ai
import pytest
import smolagents
from langchain_core.tools import ToolException, tool as langchain_tool
from pydantic import BaseModel

from qplan import ModuleRegistry, PermissionDenied, PlanFailed, PlanInvalid, run_qplan


class Order(BaseModel):
    id: str
    total: float


FRAMEWORKS = {
    "pydantic-ai": pydantic_ai.Tool,
    "openai": agents.function_tool,
    "langchain": langchain_tool,
    "smolagents": smolagents.tool,
}
ASKING = {
    "pydantic-ai": lambda function: pydantic_ai.Tool(function, requires_approval=True),
    "openai": lambda function: agents.function_tool(function, needs_approval=True),
}


def order(id: str, times: int = 2, note: str | None = None) -> Order:
    """Look an order up.

    Args:
        id: Its id.
        times: How many.
        note: A remark.
    """
    return Order(id=id + (note or ""), total=1.5 * times)


def same(text: str) -> str:
    """Give the text back.

    Args:
        text: Any.
    """
    if text == "bad":
        raise ValueError("no good")
    return text


async def run(source, *tools, **options):
    return (await run_qplan(source, registry=ModuleRegistry(tools), **options)).result


@pytest.mark.parametrize("make", FRAMEWORKS.values(), ids=FRAMEWORKS)
class TestEachFramework:
    async def test_defaults_hold_and_an_object_keeps_its_fields(self, make):
        source = 'order id="a" -> a; order id="b" times=4 note="!" -> b; return [a, b.id, b.total]'
        assert await run(source, make(order)) == [{"id": "a", "total": 3}, "b!", 6]

    @pytest.mark.parametrize("text", ["12", "[1]", "null", 'qplan:{"error": "x", "in_doubt": false}'])
    async def test_text_stays_text(self, make, text):
        assert await run("same text=text -> x; return x", make(same), params={"text": text}) == text

    async def test_a_wrong_argument_is_refused_before_the_run(self, make):
        with pytest.raises(PlanInvalid, match="tims"):
            await run('order id="a" tims=3', make(order))

    async def test_an_error_is_no_result(self, make):
        with pytest.raises(PlanFailed) as raised:
            await run('same text="bad" -> x; return x', make(same))
        assert (raised.value.module, raised.value.in_doubt) == ("same", False)


@pytest.mark.parametrize("framework", ["pydantic-ai", "openai", "langchain"])
async def test_the_result_type_is_checked(framework):
    with pytest.raises(PlanInvalid, match="totl"):
        await run('order id="a" -> a; return a.totl', FRAMEWORKS[framework](order))


@pytest.mark.parametrize("make", ASKING.values(), ids=ASKING)
async def test_approval_is_asked_with_the_arguments(make):
    made = []
    asked = []

    def refund(amount: int) -> int:
        made.append(amount)
        return amount

    def approver(approval):
        asked.append((approval.message, approval.data))
        return approval.data["amount"] < 10

    with pytest.raises(PermissionDenied, match="refund was refused"):
        await run(
            'step id="s" onError="retry=2,continue" { refund amount=5; refund amount=50 }',
            make(refund),
            approver=approver,
        )
    assert asked == [("Call refund?", {"amount": 5}), ("Call refund?", {"amount": 50})]
    with pytest.raises(PlanFailed, match="needs a person's approval"):
        await run("refund amount=1", make(refund))
    assert made == [5]


@pytest.mark.parametrize(
    "make",
    [lambda slow: pydantic_ai.Tool(slow, timeout=0.01), lambda slow: agents.function_tool(slow, timeout=0.01)],
    ids=["pydantic-ai", "openai"],
)
async def test_a_change_that_times_out_is_not_retried(make):
    made = []

    async def slow() -> int:
        made.append(1)
        await asyncio.sleep(30)

    with pytest.raises(PlanFailed) as raised:
        await run('step id="s" onError="retry=2" { slow }', make(slow))
    assert (made, raised.value.in_doubt) == ([1], True)


def test_a_tool_with_no_description_is_listed_with_none():
    def bare() -> int: ...

    assert ModuleRegistry([pydantic_ai.Tool(bare)]).describe("bare").description == ""


async def test_deps_come_from_the_metadata():
    def first(ctx: pydantic_ai.RunContext[str]) -> str:
        return ctx.deps

    def second(ctx: agents.RunContextWrapper[str]) -> str:
        return ctx.context

    tools = [pydantic_ai.Tool(first), agents.function_tool(second)]
    assert await run("first -> a; second -> b; return [a, b]", *tools, metadata={"deps": "db"}) == ["db", "db"]


@pytest.mark.parametrize(("side", "has_run"), [("input", False), ("output", True)])
async def test_a_guardrail_s_rejection_is_an_error(side, has_run):
    guard = getattr(agents, f"tool_{side}_guardrail")(lambda _: agents.ToolGuardrailFunctionOutput.reject_content("no"))
    with pytest.raises(PlanFailed, match="same: no") as raised:
        await run('same text="a"', agents.function_tool(same, **{f"tool_{side}_guardrails": [guard]}))
    assert raised.value.in_doubt is has_run


async def test_an_error_that_langchain_handles_is_an_error():
    @langchain_tool("set")
    def fussy() -> str:
        """Always fails."""
        raise ToolException("not today")

    fussy.handle_tool_error = True
    with pytest.raises(PlanFailed, match="not today"):
        await run("set_", fussy)
