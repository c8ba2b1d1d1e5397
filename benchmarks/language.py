"""The language itself. A workload is NAME.qp, which leaves its answer in `total`, and NAME.py, the same in Python."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from measuring import Case, Job, Sizes
from parts import WORKLOADS, async_inc, in_python, inc, plan, records, unseen
from peers import INSTALLED, import_peers, on_monty, on_smolagents, steps_on_langgraph

from qplan import ModuleRegistry

#: The larger size of each.
JOBS = {
    "counting": 500_000,
    "dividing": 50_000,
    "halving": 500_000,
    "filtering": 50_000,
    "pricing": 50_000,
    "comprehending": 50_000,
    "grouping": 50_000,
    "text": 50_000,
    "joining": 5000,
    "stepping": 10_000,
    "retrying": 20_000,
    "calling": 20_000,
    "fresh": 30,
}


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    import_peers()
    with ExitStack() as stack:
        pool = None
        if "Monty" in INSTALLED:
            from pydantic_monty import Monty

            pool = stack.enter_context(Monty())
        for name, larger in JOBS.items():
            for size in sizes(larger):
                yield _case(name, size, pool)


def _case(name: str, size: int, pool: Any) -> Case:
    source, twin = ((WORKLOADS / f"{name}.{suffix}").read_text() for suffix in ("qp", "py"))
    rows = records(size) if "rows" in source else []
    inputs = {"size": size, "rows": rows}
    called = twin + "main(size, rows, inc)"
    peers: dict[str, Job] = {
        "Monty": lambda: on_monty(pool, unseen(called), inputs, {"inc": inc}),
        "smolagents": lambda: on_smolagents(unseen(called), inputs, {"inc": inc}),
    }
    if size > 100_000 or name in ("pricing", "joining"):
        del peers["smolagents"]  # It would take as long as all the other jobs together, and it refuses `decimal`.
    if name == "dividing":
        peers.clear()  # Neither has `fractions`, and doubles would give another answer.
    if name == "stepping":
        peers["LangGraph"] = partial(steps_on_langgraph, size, inc)
    return Case(
        name,
        size,
        lambda: in_python(twin)["main"](size, rows, inc),
        plan(source + "return total", ModuleRegistry([async_inc]), fresh=True, params=inputs),
        {peer: job for peer, job in peers.items() if peer in INSTALLED},
    )
