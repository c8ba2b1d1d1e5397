"""Long plans and large registries."""

import ast
import inspect
from collections.abc import AsyncIterator, Callable
from typing import Any, get_type_hints

from measuring import Case, Sizes
from parts import async_inc, in_python, plan, unseen

from qplan import ModuleRegistry, Plan, action, module_listing


def long_plan(steps: int) -> str:
    """Each step calls a tool on the result of the one before it."""
    body = "".join(
        f'step id="s{i + 1}" {{\n  inc n=s{i}.value -> next\n  return value=next % 1000 + {i % 7}\n}}\n'
        for i in range(steps - 1)
    )
    return f'step id="s0" {{\n  return value=0\n}}\n{body}var s{steps - 1}.value -> total\n'


def long_program(steps: int) -> str:
    body = "".join(
        f'following = inc(n=s{i}["value"])\ns{i + 1} = {{"value": following % 1000 + {i % 7}}}\n'
        for i in range(steps - 1)
    )
    return f'def inc(n):\n    return n + 1\ns0 = {{"value": 0}}\n{body}total = s{steps - 1}["value"]\n'


def tool(number: int) -> Callable[..., Any]:
    async def find(customer: str, limit: int = 10, tags: list[str] | None = None) -> int:
        """Counts a customer's entries."""
        return len(customer) + limit + number

    find.__name__ = f"tool{number}"
    return action(find)


def checking(steps: int) -> Case:
    source = long_plan(steps)
    program = long_program(steps)
    registry = ModuleRegistry([async_inc])
    return Case(
        "long plan: check",
        steps,
        lambda: len(ast.parse(program).body) // 2,  # two statements a step
        lambda: len(Plan(unseen(source), registry=registry).steps),
        traces_memory=False,
    )


def running(steps: int) -> Case:
    program = long_program(steps)
    ours = plan(long_plan(steps) + "return total", ModuleRegistry([async_inc]), fresh=True)
    return Case(
        "long plan: check, compile and run", steps, lambda: in_python(program)["total"], ours, traces_memory=False
    )


def registering(size: int) -> Case:
    tools = [tool(number) for number in range(size)]
    return Case(
        "registry: register",
        size,
        lambda: [*{each.__name__: (inspect.signature(each), get_type_hints(each)) for each in tools}],
        lambda: ModuleRegistry(tools, stdlib=False).ids(),
    )


def listing(size: int) -> Case:
    tools = [tool(number) for number in range(size)]
    registry = ModuleRegistry(tools, stdlib=False)
    sentence = "Counts a customer's entries."
    return Case(
        "registry: list for a prompt",
        size,
        lambda: "\n".join(f"{each.__name__}{inspect.signature(each)}\n{each.__doc__}" for each in tools).count(
            sentence
        ),
        lambda: module_listing(registry).count(sentence),
    )


def calling(size: int) -> Case:
    tools = [tool(number) for number in range(size)]
    ours = plan(f'tool{size - 1} customer="Acme" -> n\nreturn n', ModuleRegistry(tools), fresh=True)
    program = f'def main(tools):\n    return tools[{size - 1}](customer="Acme")'
    return Case("registry: a fresh plan of one call", size, lambda: in_python(program)["main"](tools), ours)


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    for make, larger in ((checking, 10_000), (running, 10_000), (registering, 1000), (listing, 1000), (calling, 1000)):
        for size in sizes(larger):
            yield make(size)
