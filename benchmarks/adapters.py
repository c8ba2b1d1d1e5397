"""A plan in each framework's agent, against the same agent with a model that makes the calls itself."""

import gc
from collections.abc import AsyncIterator, Callable
from typing import Any

from measuring import Case, Job, Sizes
from parts import records, unseen
from scripted_agents import LangChain, OpenAIAgents, PydanticAI, ScriptedAgent, Turn

FRAMEWORKS = {"pydantic-ai": PydanticAI, "OpenAI Agents": OpenAIAgents, "LangChain": LangChain}


def case(name: str, size: int, framework: type[ScriptedAgent], plan: str, turns: list[Turn]) -> Case:
    """The answer of a job is the numbers that its tools were given. Only `pay` needs approval."""
    rows = records(size)
    given: list[int] = []

    async def note(n: int) -> int:
        """Note a number."""
        given.append(n)
        return n

    async def pay(n: int) -> int:
        """Pay an amount."""
        return await note(n)

    async def orders() -> list[dict[str, Any]]:
        """All the orders."""
        return rows

    def job(plans: dict[str, Any] | None, script: Callable[[], list[Turn]]) -> Job:
        agent = framework([note, pay, orders], ["pay"] if "pay" in plan else [], plans)

        async def run() -> list[int]:
            given.clear()
            await agent.run(script())
            return sorted(given)

        return run

    ours = job({}, lambda: [[("run_plan", {"plan": unseen(plan)})]])
    return Case(name, size, job(None, lambda: turns), ours, traces_memory=False)


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    gc.freeze()  # Collecting among the three frameworks' own objects would take longer than all the jobs.
    for name, framework in FRAMEWORKS.items():
        for size in sizes(50):
            plan = f"each n in range({size}) {{ note n=n }}"
            yield case(f"{name}: calls in turn", size, framework, plan, [[("note", {"n": n})] for n in range(size)])
        for size in sizes(50):
            plan = f"parallel each n in range({size}) {{ note n=n }}"
            yield case(f"{name}: parallel calls", size, framework, plan, [[("note", {"n": n}) for n in range(size)]])
        for size in sizes(10):
            plan = f"each n in range({size}) {{ pay n=n }}"
            yield case(f"{name}: approvals", size, framework, plan, [[("pay", {"n": n})] for n in range(size)])
        for size in sizes(10_000):
            plan = 'orders -> rows\nnote n=len([r for r in rows if r.state == "paid"])'
            paid = sum(row["state"] == "paid" for row in records(size))
            yield case(f"{name}: a tool's rows", size, framework, plan, [[("orders", {})], [("note", {"n": paid})]])
