"""Inside pydantic-ai: a plan under `PlanMode`, against the same job as Python under `CodeMode`.

The model is scripted. The baseline is the agent's own time: a run with one direct call of a tool that has the answer.
"""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from measuring import Case, Job, Sizes
from parts import unseen
from peers import INSTALLED
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from qplan.integrations.pydantic_ai import PlanMode


def job(tools: list[Any], capabilities: list[Any], tool: str, arguments: Callable[[], dict[str, str]]) -> Job:
    """A run in which the model calls one tool, and then says what came back."""

    async def respond(messages: list[Any], info: object) -> ModelResponse:
        last = messages[-1].parts[-1]
        if not isinstance(last, ToolReturnPart):
            return ModelResponse([ToolCallPart(tool, arguments())])
        result: Any = last.content
        return ModelResponse([TextPart(str(result["result"] if tool == "run_plan" else result))])

    agent = Agent(FunctionModel(respond), tools=tools, capabilities=capabilities)

    async def run() -> int:
        return int((await agent.run("Go")).output)

    return run


def case(name: str, size: int, plan: str, python: str, expected: int, rows: list[dict[str, Any]]) -> Case:
    async def orders() -> list[dict[str, Any]]:
        """All the orders."""
        return rows

    async def price(n: int) -> int:
        """The price of an item."""
        return 2 * n

    async def answer() -> int:
        """The answer, with no work."""
        return expected

    run = partial(job, [orders, price, answer])
    peers = {}
    if "CodeMode" in INSTALLED:
        from pydantic_ai_harness import CodeMode

        peers["CodeMode"] = run([CodeMode()], "run_code", lambda: {"code": unseen(python)})
    ours = run([PlanMode()], "run_plan", lambda: {"plan": unseen(plan)})
    return Case(name, size, run([], "answer", dict), ours, peers)


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    plan = "price n=3 -> a\nprice n=a -> b\nreturn a + b"
    python = "a = await price(n=3)\nb = await price(n=a)\na + b"
    yield case("a small plan", 2, plan, python, 18, [])
    for size in sizes(20_000):
        rows: list[dict[str, Any]] = [
            {"id": n, "status": "open" if n % 3 else "paid", "total": n % 500} for n in range(size)
        ]
        plan = 'orders -> rows\nreturn len([r for r in rows if r.status == "paid" and r.total > 150])'
        python = 'rows = await orders()\nlen([r for r in rows if r["status"] == "paid" and r["total"] > 150])'
        expected = sum(row["status"] == "paid" and row["total"] > 150 for row in rows)
        yield case("filter a tool's rows", size, plan, python, expected, rows)
    for size in sizes(90):
        plan = f"set total = 0\neach i in range({size}) {{ price n=i -> p; set total += p }}\nreturn total"
        python = f"total = 0\nfor i in range({size}):\n    total += await price(n=i)\ntotal"
        yield case("calls in turn", size, plan, python, size * (size - 1), [])
