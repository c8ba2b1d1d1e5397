"""What a `PlanTool` adds to `Plan.run`: kept variables, the record of changes, and the answer for the model."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from measuring import Case, Sizes

from qplan import ModuleRegistry, Plan, PlanTool, action

FILTER = "return sum([r.amount for r in rows if r.amount > 90])"


async def by_plan(plan: Plan, times: int, **options: Any) -> Any:
    return [(await plan.run(**options)).result for _ in range(times)]


async def by_tool(tool: PlanTool, source: str, times: int) -> Any:
    return [(await tool.run(source)).to_dict()["result"] for _ in range(times)]


def table(size: int) -> list[dict[str, Any]]:
    return [{"id": n, "customer": f"c{n % 97}", "amount": n % 100} for n in range(size)]


def registry_of(rows: list[dict[str, Any]]) -> ModuleRegistry:
    """Neither module says that it only reads, and most of an agent's tools do not."""

    @action
    async def inc(n: int) -> int:
        return n + 1

    @action
    async def load() -> Any:
        return rows

    return ModuleRegistry([inc, load], stdlib="pure")


def case(name: str, size: int, source: str, registry: ModuleRegistry, times: int = 1) -> Case:
    baseline = partial(by_plan, Plan(source, registry=registry), times)
    return Case(name, size, baseline, partial(by_tool, PlanTool(registry), source, times))


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    for size in sizes(1000):
        yield case("small plans", size, "inc n=1 -> a\ninc n=a -> b\nreturn b", registry_of([]), times=size)
    for size in sizes(900):
        yield case("calls in turn", size, f"each n in range({size}) {{ inc n=n -> m }}\nreturn m", registry_of([]))
    for size in sizes(200_000):
        yield case("filter a module's rows", size, f"load -> rows\n{FILTER}", registry_of(table(size)))
    for size in sizes(200_000):
        rows = table(size)
        tool = PlanTool(registry_of(rows))
        await tool.run("load -> rows")
        baseline = partial(by_plan, Plan(FILTER, params=["rows"]), 1, params={"rows": rows})
        yield Case("filter kept rows", size, baseline, partial(by_tool, tool, FILTER, 1))
