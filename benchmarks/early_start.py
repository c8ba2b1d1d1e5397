"""Plans in plain order, one `independent` call a step, against the time of their longest chain of calls."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from measuring import Case, Sizes
from parts import plan, unseen

from qplan import ModuleRegistry, action
from qplan.testing import TestCoordinator

LATENCY = 0.1


@action(independent=True)
async def look(n: int) -> int:
    await asyncio.sleep(LATENCY)
    return 2 * n + 1


def source(chains: int, depth: int) -> str:
    """Each chain is written out whole before the next, and a last call needs the ends of them all."""
    steps = [
        f'step id="s{chain}_{link}" {{ look n={f"v{chain}_{link - 1}" if link else chain} -> v{chain}_{link} }}\n'
        for chain in range(chains)
        for link in range(depth)
    ]
    ends = ", ".join(f"v{chain}_{depth - 1}" for chain in range(chains))
    return "".join(steps) + f'step id="last" {{ look n=sum([{ends}]) -> total }}\nreturn total'


async def by_hand(chains: int, depth: int) -> Any:
    async def chain(n: int) -> int:
        for _ in range(depth):
            n = await look(n)
        return n

    return await look(sum(await asyncio.gather(*map(chain, range(chains)))))


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    registry = ModuleRegistry([look])
    async with TestCoordinator() as hooked:
        await hooked.mount("tools", look, "look")
        hooked.hooks.register("tool:pre", lambda event, data: None)

        async def with_hook(text: str) -> Any:
            return (await hooked.run(unseen(text))).result

        for name, depth, make in (
            ("independent calls", 1, partial(plan, registry=registry, fresh=True)),
            ("chains of two", 2, partial(plan, registry=registry, fresh=True)),
            ("chains of two, a listener", 2, partial(plan, registry=registry, fresh=True, on_event=lambda event: None)),
            ("chains of two, a hook", 2, lambda text: partial(with_hook, text)),
        ):
            for calls in sizes(40):
                text = source(calls // depth, depth)
                in_order = {"`overlap=False`": plan(text, registry, fresh=True, overlap=False)} if depth == 1 else {}
                baseline = partial(by_hand, calls // depth, depth)
                path = (depth + 1) * LATENCY
                yield Case(name, calls, baseline, make(text), in_order, ideal_seconds=path)
