"""Calls to an MCP server over standard input and output, from a plan and from the SDK's own client."""

import asyncio
import sys
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from measuring import Case, Sizes
from parts import plan

from qplan import connect_mcp

SERVER: dict[str, Any] = {"command": sys.executable, "args": [str(Path(__file__).with_name("servers.py")), "mcp"]}
LOOP = "each n in range(size) -> values { numbers.inc n=n -> value; yield value }\nreturn values"


async def inc(client: Client, n: int) -> Any:
    return (await client.call_tool("inc", {"n": n})).structured_content["result"]


async def in_turn(client: Client, size: int) -> Any:
    return [await inc(client, n) for n in range(size)]


async def at_once(client: Client, size: int) -> Any:
    return await asyncio.gather(*(inc(client, n) for n in range(size)))


async def served(client: Client, size: int) -> Any:
    calls = [{"plan": f"math add a={n} b=1 -> next\nreturn next"} for n in range(size)]
    return [(await client.call_tool("run_plan", call)).structured_content["result"] for call in calls]


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    async with (
        Client(StdioServerParameters(**SERVER)) as client,
        connect_mcp({"mcpServers": {"numbers": SERVER}}) as registry,
        Client(StdioServerParameters(command=sys.executable, args=["-m", "qplan", "serve"])) as planner,
    ):
        for name, baseline, source in (
            ("calls in turn", in_turn, LOOP),
            ("calls at once", at_once, "parallel " + LOOP),
        ):
            for size in sizes(200):
                yield Case(name, size, partial(baseline, client, size), plan(source, registry, params={"size": size}))
        for size in sizes(200):
            yield Case(
                "plans sent to `qplan serve`", size, partial(in_turn, client, size), partial(served, planner, size)
            )
