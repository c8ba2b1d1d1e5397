"""Runs share modules, threads and resources without hurting each other."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from qplan import (
    ExecutionContext,
    LimitExceeded,
    Limits,
    ModuleRegistry,
    Plan,
    PlanAborted,
    PlanFailed,
    action,
    run_qplan,
    run_qplan_sync,
)
from qplan.policy import gates


def busy_module(**options):
    """A module, and how many of its calls were in flight at each start."""
    in_flight, counts = [], []

    @action(**options)
    async def busy():
        in_flight.append(1)
        counts.append(len(in_flight))
        await asyncio.sleep(0.01)
        in_flight.pop()

    return ModuleRegistry([busy]), counts


@pytest.mark.parametrize(("limits", "most"), [(Limits(), 150), (Limits(concurrency=100), 100)])
async def test_a_plan_may_ask_for_more_calls_only_if_the_host_has_set_no_limit(limits, most):
    registry, counts = busy_module()
    limits = Limits(**limits.to_dict())
    await run_qplan("parallel each n in range(300) concurrency=150 { busy }", registry=registry, limits=limits)
    assert max(counts) == most


async def test_nested_parallels_share_the_most_that_a_plan_may_ask_for(monkeypatch):
    monkeypatch.setattr("qplan.runtime.state.MAX_CONCURRENCY", 250)
    registry, counts = busy_module()
    plan = "parallel each a in range(3) { parallel each b in range(200) concurrency=200 { busy } }"
    await run_qplan(plan, registry=registry)
    assert (max(counts), len(counts)) == (250, 600)


def test_max_concurrent_holds_across_runs_in_several_threads():
    registry, counts = busy_module(max_concurrent=2)
    with ThreadPoolExecutor(3) as threads:
        plans = ["parallel each n in range(4) { busy }"] * 3
        list(threads.map(lambda plan: run_qplan_sync(plan, registry=registry), plans))
    assert (max(counts), len(counts)) == (2, 12)


async def test_the_operations_of_a_class_share_its_rate():
    starts = []

    class Search:
        per_second = 100

        @action
        async def web(self):
            starts.append(asyncio.get_running_loop().time())

        @action
        def news(self):
            pass

    registry = ModuleRegistry([Search])
    await asyncio.gather(*(run_qplan("search web; search news", registry=registry) for _ in range(2)))
    await run_qplan("search web", registry=registry)
    assert starts[-1] - starts[0] > 0.035


@pytest.mark.parametrize("options", [{"max_concurrent": 0}, {"max_concurrent": 1.5}, {"per_second": -1}])
def test_a_pace_that_makes_no_sense_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        busy_module(**options)


async def test_hung_threads_count_and_in_the_end_fail_the_run(monkeypatch):
    monkeypatch.setattr(gates, "GRACE_SECONDS", 0.05)
    released, started = threading.Event(), []

    @action
    def hang():
        started.append(1)
        released.wait(30)

    plan = 'each n in range(9) { step id="s" onError="continue" { hang } }'
    with pytest.raises(LimitExceeded, match="concurrency"):
        await run_qplan(plan, registry=ModuleRegistry([hang]), limits=Limits(concurrency=3, call_timeout=0.05))
    released.set()
    assert len(started) == 3


def resources(log):
    @contextlib.asynccontextmanager
    async def transaction(name):
        try:
            yield
        except BaseException as error:
            await asyncio.sleep(0.002)
            log.append(f"{name} {type(error).__name__}")  # and swallows it
        else:
            log.append(f"{name} committed")

    @action
    async def debit(ctx: ExecutionContext, name: str):
        await ctx.resource(name, lambda: transaction(name))

    return ModuleRegistry([debit])


@pytest.mark.parametrize(
    ("ending", "seen"),
    [("stop", "committed"), ('fail "no"', "PlanFailed"), ("while true { }", "LimitExceeded")],
)
async def test_every_resource_is_left_with_the_error(ending, seen):
    log = []
    plan = f'debit name="a"; debit name="b"; debit name="a"; {ending}'
    with contextlib.nullcontext() if seen == "committed" else pytest.raises(PlanFailed):
        await run_qplan(plan, registry=resources(log), limits=Limits(iterations=100))
    assert log == [f"b {seen}", f"a {seen}"]


async def test_an_abort_rolls_back():
    log = []
    run = Plan('debit name="a"; sleep ms=60000', registry=resources(log)).start()
    async for event in run.events():
        if event.type == "call_start" and event.module == "sleep":
            run.abort()
    with pytest.raises(PlanAborted):
        await run
    assert log == ["a PlanAborted"]


@pytest.mark.parametrize(
    "waiting",
    [
        "sleep ms=60000",
        "parallel { sleep ms=60000; sleep ms=60000 }",
        'step id="s" timeout=90000 onError="retry=1" { parallel each n in range(3) { sleep ms=60000 } }',
        "async sleep ms=60000 -> f",
        "future delay=60000 -> f; join futures=[f]",
    ],
)
async def test_anyio_gets_its_own_cancellation_back_at_any_point(waiting):
    for turns in range(25):
        log, before = [], asyncio.all_tasks()

        async def cancel(scope, turns=turns):
            for _ in range(turns):
                await asyncio.sleep(0)
            scope.cancel()

        with anyio.CancelScope() as scope:
            cancelling = asyncio.create_task(cancel(scope))
            await run_qplan(f'debit name="a"; {waiting}', registry=resources(log))
        await cancelling
        assert scope.cancelled_caught and asyncio.all_tasks() == before
        assert log == ["a CancelledError"] or (not log and turns < 3)
