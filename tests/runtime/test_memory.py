"""The `memory` limit ends a run that holds too much, wherever it holds it, and no run beside it."""

import asyncio
import io
import tracemalloc

import pytest

import qplan
from qplan.planner.ledger import Ledger
from qplan.runtime import holdings, memory, offload

LIMITS = qplan.Limits(memory=8_000_000)
TEXT = 'string pad text="" width=500000 -> s\n'


@pytest.fixture
def neighbour(monkeypatch):
    """Memory that the rest of the process holds. Each call of `grow` adds to it, and each of `shrink` frees it."""
    held = []

    @qplan.action
    async def grow():
        await asyncio.sleep(0)
        held.append(b"x" * 40_000_000)

    @qplan.action
    async def shrink():
        await asyncio.sleep(0.02)
        held.clear()

    @qplan.action(read_only=True)
    async def load(n: int) -> str:
        return "x" * 500_000 + str(n)

    return qplan.ModuleRegistry([grow, shrink, load])


@pytest.fixture
def measurements(monkeypatch):
    found = []

    def noted(*arguments, held_by=holdings.held_by):
        found.append(held_by(*arguments))
        return found[-1]

    monkeypatch.setattr(holdings, "held_by", noted)
    return found


@pytest.fixture
def exact_growth(monkeypatch):
    """This process may have so much freed memory left from other tests that it need not grow."""
    monkeypatch.setattr(
        memory.Reading, "now", lambda *built: memory.Reading(tracemalloc.get_traced_memory()[0], *built)
    )
    tracemalloc.start()
    yield
    tracemalloc.stop()


BUSY = "each i in range(60000) { var [i] -> x }\n"


@pytest.mark.parametrize(
    "work",
    [
        BUSY,
        "var [i for i in range(300000) if i < 0] -> x\n",
        TEXT + "each i in range(60) { var s + i -> x }\n",
        TEXT + 'var s + "a" -> x\n' * 60,
        TEXT + "var [s for i in range(60000)] -> same\n" + BUSY,
        "parallel each j in range(3) { each i in range(30000) { var [i] -> x } }\n",
        "var [[row] for row in given] -> mine\n" + BUSY,
    ],
    ids=range(7),
)
async def test_a_run_is_not_ended_for_what_others_hold(work, neighbour, measurements):
    params = {"given": ["x" * 100_000 + str(i) for i in range(100)]}
    ctx = await qplan.run_qplan(f"{work}grow\n{work}grow\n{work}", registry=neighbour, params=params, limits=LIMITS)
    assert ctx.status == "completed"
    assert 1 <= len(measurements) <= 6
    assert max(measurements) < 4_000_000


#: The run looks at its memory in this.
LOOK = "each i in range(8) { var s + i -> x; sleep ms=3 }\n"
HOARDS = {
    "small lists in a literal": "var [" + "range(2000), " * 1000 + "] -> x",
    "a comprehension": "var [s + i for i in range(300)] -> x",
    "a literal": "var [" + "s + 1, " * 300 + "] -> x",
    "comprehensions in a literal": "var [" + "[s + i for i in range(4)], " * 75 + "] -> x",
    "variables between calls": "".join(f"var s + {i} -> v{i}\nsleep ms=0\n" for i in range(300)),
    "the items of loops": "each a in [s + i for i in range(10)] { " * 30 + "stop" + " }" * 30,
    "what iterations yield": "parallel each i in range(300) concurrency=2 -> ys { sleep ms=0; yield s + i }",
    "the variables of iterations": "parallel each i in range(300) concurrency=300 { var s + i -> t; sleep ms=500 }",
    "futures": "each i in range(300) -> fs { async load n=i -> f; sleep ms=0; yield f }",
    "the arguments of futures": "each i in range(300) { async sleep ms=0; async wait text=s + i }",
    "the output": "each i in range(300) { print s + i; sleep ms=0 }",
    "the record for a new plan": "each i in range(300) { load n=i; sleep ms=0 }",
    "the result of a call": 'string findAll text=s pattern="(?=(.{9000}))" -> found',
}


@pytest.mark.parametrize("place", HOARDS)
async def test_a_run_that_was_spared_is_still_held_to_its_limit(place, neighbour, exact_growth):
    @qplan.action(read_only=True)
    async def wait(text: str):
        await asyncio.sleep(1)

    source = f"{TEXT}{LOOK}grow\n{LOOK}shrink\n{LOOK}{HOARDS[place]}"
    plan = qplan.Plan(
        source, registry=neighbour.register(wait), limits=qplan.Limits(memory=8_000_000, value_size=10**9)
    )
    layers = [Ledger().layer(plan)] if "record" in place else []
    with pytest.raises(qplan.LimitExceeded, match="memory") as caught:
        await plan.run(output=io.StringIO(), layers=layers)
    assert caught.value.line > 6


async def test_a_thread_that_fills_the_process_ends_no_busy_run():
    held = []
    run = asyncio.ensure_future(qplan.run_qplan(TEXT + "each i in range(8000) { var s + i -> x }", limits=LIMITS))
    while not run.done() and len(held) < 4:
        await asyncio.to_thread(lambda: held.append(b"x" * 40_000_000))
    assert (await run).status == "completed"


async def test_without_threads_the_run_is_measured_on_the_event_loop(neighbour, exact_growth, monkeypatch):
    for module in (memory, offload):
        monkeypatch.setattr(module, "has_threads", lambda: False)
    plan = f"{TEXT}{LOOK}grow\n{LOOK}var [s + i for i in range(300)] -> x"
    with pytest.raises(qplan.LimitExceeded, match=r"line 5: .*memory"):
        await qplan.run_qplan(plan, registry=neighbour, limits=LIMITS)
