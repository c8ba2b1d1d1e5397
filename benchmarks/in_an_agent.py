"""Inside pydantic-ai: a plan under `PlanMode`, against the same job as Python under `CodeMode`.

The model is scripted. The agent's own time, which is that of a run with one direct call of an empty tool, is taken off.
"""

import asyncio
from contextlib import nullcontext
from functools import partial
from itertools import count
from typing import Any

from measuring import fastest
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai_harness import CodeMode

from qplan.integrations.pydantic_ai import PlanMode

ORDERS = [{"id": n, "status": "open" if n % 3 else "paid", "total": n % 500} for n in range(20_000)]
_fresh = count()


async def orders() -> list[dict[str, Any]]:
    """All the orders."""
    return ORDERS


async def price(n: int) -> int:
    """The price of an item."""
    return 2 * n


async def nothing() -> int:
    """Does nothing."""
    return 0


#: For each job: its plan, its Python, its answer, and how many times as fast the plan should be.
JOBS = {
    "a small plan": (
        "price n=3 -> a\nprice n=a -> b\nreturn a + b",
        "a = await price(n=3)\nb = await price(n=a)\na + b",
        18,
        6,
    ),
    "filter 20,000 rows": (
        'orders -> rows\nreturn len([r for r in rows if r.status == "paid" and r.total > 250])',
        'rows = await orders()\nlen([r for r in rows if r["status"] == "paid" and r["total"] > 250])',
        sum(each["status"] == "paid" and each["total"] > 250 for each in ORDERS),
        6,
    ),
    "90 calls in turn": (
        "set total = 0\neach i in range(90) { price n=i -> p; set total += p }\nreturn total",
        "total = 0\nfor i in range(90):\n    total += await price(n=i)\ntotal",
        90 * 89,
        2,
    ),
}


def job(capabilities: list[Any], tool: str, argument: str | None, text: str, expected: int) -> Any:
    async def respond(messages: list[Any], info: object) -> ModelResponse:
        last = messages[-1].parts[-1]
        if not isinstance(last, ToolReturnPart):
            # A model never sends the same text twice, so nothing may be cached.
            arguments = {argument: f"# {next(_fresh)}\n{text}"} if argument else {}
            return ModelResponse([ToolCallPart(tool, arguments)])
        result: Any = last.content
        return ModelResponse(
            [TextPart(str(expected if not argument else result["result"] if tool == "run_plan" else result))]
        )

    agent = Agent(FunctionModel(respond), tools=[orders, price, nothing], capabilities=capabilities)

    async def run() -> int:
        return int((await agent.run("Go")).output)

    return partial(nullcontext, run)


async def main() -> None:
    print(
        "| job | agent ms | PlanMode ms | CodeMode ms | times as fast | target |\n| --- | --: | --: | --: | --: | --: |"
    )
    for name, (plan, python, expected, target) in JOBS.items():
        jobs = {
            "agent": job([], "nothing", None, "", expected),
            "plan": job([PlanMode()], "run_plan", "plan", plan, expected),
            "code": job([CodeMode()], "run_code", "code", python, expected),
        }
        rounds = [await fastest(jobs, expected) for _ in range(4)]
        own, ours, theirs = (min(each[key] for each in rounds) * 1000 for key in jobs)
        ratio = (theirs - own) / (ours - own)
        print(f"| {name} | {own:.1f} | {ours - own:.1f} | {theirs - own:.1f} | **{ratio:.1f}** | {target} |")


if __name__ == "__main__":
    asyncio.run(main())
