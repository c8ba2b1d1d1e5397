"""Many calls of 20 ms at once."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from measuring import Case, Job, Sizes
from parts import plan
from peers import INSTALLED, fan_out_on_langgraph, import_peers, on_async_monty

from qplan import Limits, ModuleRegistry, action

LATENCY = 0.02
EACH = (
    "parallel each n in range(size) concurrency=1000 -> values {{ {module} n=n -> value; yield value }}\nreturn values"
)
FUTURES = "each n in range(size) -> fs { async fetch n=n -> f; yield f }\njoin futures=fs -> values\nreturn values"
GATHER = "import asyncio\nawait asyncio.gather(*[fetch(n=n) for n in range(size)])"


@action
async def fetch(n: int) -> int:
    await asyncio.sleep(LATENCY)
    return n * n


@action
def block(n: int) -> int:
    time.sleep(LATENCY)
    return n * n


async def gathered(size: int) -> Any:
    return await asyncio.gather(*map(fetch, range(size)))


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    import_peers()
    job = partial(plan, registry=ModuleRegistry([fetch, block]), fresh=True)
    async with AsyncExitStack() as stack:
        pool = None
        if "Monty" in INSTALLED:
            from pydantic_monty import AsyncMonty

            pool = await stack.enter_async_context(AsyncMonty())
        threads = stack.enter_context(ThreadPoolExecutor(1000))

        async def in_threads(size: int) -> Any:
            return await asyncio.gather(*(asyncio.wrap_future(threads.submit(block, n)) for n in range(size)))

        for size in sizes(1000):
            others: dict[str, Job] = {
                "Monty": partial(on_async_monty, pool, GATHER, {"size": size}, {"fetch": fetch}),
                "LangGraph": partial(fan_out_on_langgraph, size, fetch),
            }
            peers = {peer: other for peer, other in others.items() if peer in INSTALLED}
            ours = job(EACH.format(module="fetch"), params={"size": size})
            yield Case("`parallel each`", size, partial(gathered, size), ours, peers)
        for size in sizes(1000):
            ours = job(FUTURES, params={"size": size}, limits=Limits(concurrency=1000))
            yield Case("`async` and `join`", size, partial(gathered, size), ours)
        for size in sizes(1000):
            ours = job(EACH.format(module="block"), params={"size": size})
            yield Case("`parallel each`, a sync module", size, partial(in_threads, size), ours)
