"""Calls that wait in their hundreds: their lanes start in waves, and their timeouts share one timer."""

import asyncio

import pytest

from qplan import Limits, ModuleError, ModuleRegistry, Plan, PlanAborted, PlanFailed, action, run_qplan

EACH = "parallel each n in range(900) concurrency=700 -> done { work n=n; yield n }"


async def test_every_lane_is_opened_and_no_more():
    everyone = asyncio.Event()
    running = set()
    most = 0

    @action
    async def work(n: int):
        nonlocal most
        running.add(n)
        most = max(most, len(running))
        if most == 700:
            everyone.set()
        await everyone.wait()
        running.remove(n)

    ctx = await run_qplan(EACH, registry=ModuleRegistry([work]), limits=Limits(timeout=20))
    assert (most, ctx.get("done")) == (700, [*range(900)])


async def test_no_call_starts_after_an_error():
    started = []

    @action
    async def work(n: int):
        started.append(n)
        if n == 250:
            raise ModuleError("no")
        await asyncio.sleep(60)

    with pytest.raises(PlanFailed, match="no"):
        await run_qplan(EACH, registry=ModuleRegistry([work]))
    assert (started[-1], len(asyncio.all_tasks())) == (250, 1)


@pytest.mark.parametrize("last", [0, 199, 200, 450])
async def test_no_call_starts_after_an_abort(last):
    started = []

    @action
    async def work(n: int):
        started.append(n)
        if n == last:
            run.abort()
        await asyncio.sleep(60)

    run = Plan(EACH, registry=ModuleRegistry([work])).start()
    with pytest.raises(PlanAborted):
        await run
    await asyncio.sleep(0)
    assert (started[-1], len(asyncio.all_tasks())) == (last, 1)


async def test_each_call_has_the_whole_of_its_timeout():
    now = asyncio.get_running_loop().time
    lasted = {}

    @action
    async def work(seconds: float):
        start = now()
        try:
            await asyncio.sleep(seconds)
        finally:
            lasted[len(lasted)] = now() - start

    plan = """
        work seconds=0.01
        parallel each ms in [0, 20, 20, 150] ignoreErrors=true errors=late { sleep ms=ms; work seconds=60 }
    """
    ctx = await run_qplan(plan, registry=ModuleRegistry([work]), limits=Limits(call_timeout=0.1, timeout=20))
    assert [each["error"]["code"] for each in ctx.get("late")] == ["timeout"] * 4
    assert all(seconds >= 0.099 for number, seconds in lasted.items() if number)


async def test_a_run_leaves_no_timer_behind():
    @action
    async def work():
        await asyncio.sleep(0)

    def timers():
        return [timer for timer in asyncio.get_running_loop()._scheduled if not timer.cancelled()]

    before = timers()
    await run_qplan("work; work", registry=ModuleRegistry([work]))
    assert timers() == before
