"""A value that a loop does not change is worked out once. No call may get other arguments for that."""

import asyncio
from contextlib import suppress

import pytest

from qplan import ModuleRegistry, PlanFailed, RunStore, action, run_qplan

#: A plan, and what it pays. `xs` is [1, 2].
PLANS = {
    "undo": (
        'each x in xs { step id="s" { pay n=sum(xs) * x } undo { pay n=max(xs) * 10 + x } }\nfail "no"',
        [3, 6, 22, 21],
    ),
    "changed by the outer loop": (
        "set ys = [5]\neach x in xs { each k in xs { pay n=sum(ys) + k }; set ys += [10] }",
        [6, 7, 16, 17],
    ),
    "iterations": (
        "parallel each x in xs concurrency=1 { each k in xs { pay n=sum([x * 10]) + max(xs) } }",
        [12, 12, 22, 22],
    ),
    "function": (
        "def bill(ys) { each k in [1, 2] { pay n=sum(ys) * k } }\neach x in xs { bill ys=[x * 10] }",
        [10, 20, 20, 40],
    ),
    "early start": ("each x in xs { look n=sum(xs) -> a; look n=max(xs) * x -> b; pay n=a + b }", [5, 7]),
    "retry": (
        'set t = 0\nstep id="s" onError="retry=1" { set t += 10; each x in xs { pay n=sum([t]) + x }\n'
        'look n=0; if t == 10 { fail "again" } }',
        [11, 12, 21, 22],
    ),
    "jump": (
        'set t = 0\nstep id="top" { set t += 10 }\neach x in xs { step id="s" timeout=9000 { pay n=sum([t]) + x } }\n'
        'if t == 10 { jump to="top" }',
        [11, 12, 21, 22],
    ),
}


@pytest.mark.parametrize("how", ["plain", "reviewed", "durable"])
@pytest.mark.parametrize("name", PLANS)
async def test_each_call_gets_the_value_of_its_own_turn(name, how, tmp_path):
    plan, expected = PLANS[name]
    paid = []

    @action
    async def pay(n: int):
        paid.append(n)

    @action(independent=True)
    async def look(n: int) -> int:
        await asyncio.sleep(0)
        return n

    review = (lambda changes: True) if how == "reviewed" else None
    store = RunStore(tmp_path / "runs.db") if how == "durable" else None
    with suppress(PlanFailed):
        await run_qplan(plan, registry=ModuleRegistry([pay, look]), params={"xs": [1, 2]}, review=review, store=store)
    assert paid == expected
