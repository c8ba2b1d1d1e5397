"""The cost of a call through each form of module, and of watching it with a listener, a layer or a hook."""

import asyncio
import pickle
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

from measuring import Case, Sizes
from parts import async_inc, inc, plan, records
from pydantic import BaseModel

from qplan import ModuleRegistry, ToolResult, action, action_module
from qplan.testing import TestCoordinator

LOOP = 'var 0 -> total\neach i in range(size) {{ step id="one" {{ {call} -> next }}; set total += next }}\nreturn total'
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}, "required": ["n"]}


class Operations:
    id = "inc"

    @action
    async def up(self, n: int) -> int:
        return n + 1


@action_module(id="inc", inputs=["n"])
async def function(inputs: dict[str, Any]) -> Any:
    return inputs["n"] + 1


class Object:
    id = "inc"
    inputs = ["n"]

    async def execute(self, inputs: dict[str, Any], ctx: Any) -> Any:
        return inputs["n"] + 1


class Tool:
    name = "inc"
    description = "Adds one."
    input_schema = SCHEMA

    async def execute(self, input: dict[str, Any]) -> ToolResult:
        return ToolResult(output=input["n"] + 1)


class Point(BaseModel):
    x: int


@action(id="inc")
async def modelled(point: Point) -> int:
    return point.x + 1


@action(id="inc", pure=True)
def pure(n: int) -> int:
    return n + 1


@action(id="inc")
def blocking(n: int) -> int:
    return n + 1


@action(id="inc")
async def suspending(n: int) -> int:
    await asyncio.sleep(0)
    return n + 1


@action
async def same(rows: list[Any]) -> list[Any]:
    return rows


async def layer(call: Any, proceed: Callable[[Any], Awaitable[Any]]) -> Any:
    return await proceed(call)


Direct = Callable[[int], Awaitable[Any]]

#: The module, a call of it, what Python would await instead, the larger size, and the options of the run.
FORMS: dict[str, tuple[Any, str, Direct, int, dict[str, Any]]] = {
    "typed function": (async_inc, "inc n=i", async_inc, 10_000, {}),
    "typed method": (Operations, "inc up n=i", async_inc, 10_000, {}),
    "pydantic argument": (modelled, "inc point={x: i}", lambda n: modelled(Point(x=n)), 10_000, {}),
    "function of `inputs`": (function, "inc n=i", async_inc, 10_000, {}),
    "object with `execute`": (Object, "inc n=i", async_inc, 10_000, {}),
    "tool with a schema": (Tool, "inc n=i", async_inc, 10_000, {}),
    "async, suspends": (suspending, "inc n=i", suspending, 10_000, {}),
    "sync, `pure`": (pure, "inc n=i", async_inc, 10_000, {}),
    "sync, in a thread": (blocking, "inc n=i", lambda n: asyncio.to_thread(inc, n), 2_000, {}),
    "event listener": (async_inc, "inc n=i", async_inc, 10_000, {"on_event": lambda event: None}),
    "layer": (async_inc, "inc n=i", async_inc, 10_000, {"layers": [layer]}),
}
HOOKS = {"hooks on calls": ("tool:pre", "tool:post"), "hooks on steps": ("step:start", "step:end")}
#: Plans that move `rows` across the border between Python and a plan, and the rows that each gives back.
BORDERS = {
    "rows in as a param": ("return rows[:1]", 1),
    "rows in, and out as the result": ("return rows", None),
    "rows in, through a module": ("same rows=rows -> back\nreturn back[:1]", 1),
}


async def in_python(call: Direct, size: int) -> Any:
    total = 0
    for i in range(size):
        total += await call(i)
    return total


def copied(rows: list[Any], end: int | None) -> Any:
    return pickle.loads(pickle.dumps(rows))[:end]


async def hooked(coordinator: TestCoordinator, size: int) -> Any:
    return (await coordinator.run(LOOP.format(call="inc n=i"), params={"size": size})).result


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    for name, (module, call, direct, larger, options) in FORMS.items():
        for size in sizes(larger):
            ours = plan(LOOP.format(call=call), ModuleRegistry([module]), params={"size": size}, **options)
            yield Case(name, size, partial(in_python, direct, size), ours)
    for name, events in HOOKS.items():
        async with TestCoordinator() as coordinator:
            await coordinator.mount("tools", async_inc, "inc")
            for event in events:
                coordinator.hooks.register(event, lambda event, data: None)
            for size in sizes(2_000):
                yield Case(name, size, partial(in_python, async_inc, size), partial(hooked, coordinator, size))
    for name, (source, end) in BORDERS.items():
        for size in sizes(20_000):
            rows = records(size)
            yield Case(
                name, size, partial(copied, rows, end), plan(source, ModuleRegistry([same]), params={"rows": rows})
            )
