"""A run whose reviewer approves at once, against the same run with no reviewer."""

from collections.abc import AsyncIterator

from measuring import Case, Sizes
from parts import plan

from qplan import ModuleRegistry, action


@action
async def pay(n: int) -> int:
    return n + 1


@action(independent=True)
async def rate(n: int) -> int:
    return 2 * n


BODIES = {
    "changes from a list": "pay n=n",
    "a read before each change": "rate n=n -> x; pay n=x",
    "a change that needs the one before": "pay n=n -> x; pay n=x",
}


async def cases(sizes: Sizes) -> AsyncIterator[Case]:
    registry = ModuleRegistry([pay, rate])
    for name, body in BODIES.items():
        for size in sizes(2000):
            source = f"each n in range({size}) {{ {body} }}\nreturn n"
            yield Case(name, size, plan(source, registry), plan(source, registry, review=lambda changes: True))
