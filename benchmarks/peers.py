"""The other ways to run a model's program. They are imported only by the groups that use them."""

import operator
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated, Any, TypedDict

PACKAGES = {
    "Monty": "pydantic-monty",
    "smolagents": "smolagents",
    "LangGraph": "langgraph",
    "CodeMode": "pydantic-ai-harness",
}
INSTALLED = [peer for peer, package in PACKAGES.items() if find_spec(package.replace("-", "_"))]

#: Monty stops at 1,000 host calls unless it is told otherwise.
MONTY_LIMITS: Any = {"max_suspensions": 1_000_000}

Functions = dict[str, Callable[..., Any]]


def import_peers() -> None:
    """A slow job is timed once, and that turn must not include an import."""
    for peer, module in {"smolagents": "smolagents.local_python_executor", "LangGraph": "langgraph.graph"}.items():
        if peer in INSTALLED:
            import_module(module)


def on_monty(pool: Any, code: str, inputs: dict[str, Any], functions: Functions) -> Any:
    with pool.checkout(limits=MONTY_LIMITS) as session:
        return session.feed_run(code, inputs=inputs, external_lookup=functions)


async def on_async_monty(pool: Any, code: str, inputs: dict[str, Any], functions: Functions) -> Any:
    async with pool.checkout(limits=MONTY_LIMITS) as session:
        return await session.feed_run(code, inputs=inputs, external_lookup=functions)


def on_smolagents(code: str, inputs: dict[str, Any], functions: Functions) -> Any:
    from smolagents.local_python_executor import LocalPythonExecutor  # type: ignore[import-untyped]

    executor = LocalPythonExecutor([], timeout_seconds=None)
    executor.send_tools({})
    executor.send_variables(inputs | functions)
    return executor(code).output


class _Steps(TypedDict):
    i: int
    total: int
    value: int


def steps_on_langgraph(turns: int, inc: Callable[..., int]) -> Any:
    """workloads/stepping as a graph, with a node for each step."""
    from langgraph.graph import END, START, StateGraph

    def tally(state: _Steps) -> dict[str, int]:
        return {"i": state["i"] + 1, "total": state["total"] + (0 if state["value"] % 2 else state["value"])}

    graph: Any = StateGraph(_Steps)
    graph.add_node("advance", lambda state: {"value": inc(n=state["i"])}).add_node("tally", tally)
    graph.add_edge(START, "advance").add_edge("advance", "tally")
    graph.add_conditional_edges("tally", lambda state: "advance" if state["i"] < turns else END)
    return graph.compile().invoke({"i": 0, "total": 0}, {"recursion_limit": 2 * turns + 2})["total"]


class _Fan(TypedDict):
    values: Annotated[list[int], operator.add]


async def fan_out_on_langgraph(size: int, fetch: Callable[..., Any]) -> Any:
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    async def one(n: int) -> dict[str, list[int]]:
        return {"values": [await fetch(n=n)]}

    graph: Any = StateGraph(_Fan)
    graph.add_node("one", one).add_conditional_edges(START, lambda state: [Send("one", n) for n in range(size)])
    return (await graph.compile().ainvoke({"values": []}))["values"]
