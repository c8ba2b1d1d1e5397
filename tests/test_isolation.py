"""One run cannot hurt another: long work leaves the event loop free, and stops when its run does."""

import asyncio
import itertools
import sys
import threading
import time

import pytest

import qplan
from qplan import RunStore, plan as plan_module
from qplan.runtime import offload

_unseen = itertools.count()


def long_plan(steps):
    """Slow to check and to compile, quick to run, and in no cache."""
    body = "".join(f'step id="s{n}" onError="retry=1" {{ echo a={n} -> v }}\n' for n in range(steps))
    return f"# {next(_unseen)}\nif wanted {{\n{body}}}\nreturn 1"


@pytest.fixture
def jobs(monkeypatch):
    """The work that was sent to threads."""
    started = []

    class Noted(offload.Job):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            started.append(self)

    monkeypatch.setattr(offload, "Job", Noted)
    return started


@pytest.fixture
def passes(monkeypatch):
    """Each pass over a plan that came to its end, and whether it ran on the event loop."""
    ended = []

    def note(module, name):
        original = getattr(module, name)

        def noted(*arguments):
            result = original(*arguments)
            ended.append((name, threading.current_thread() is threading.main_thread()))
            return result

        monkeypatch.setattr(module, name, noted)

    qplan.run_qplan_sync("echo")
    note(plan_module, "check")
    note(sys.modules["qplan.compile"], "compile_plan")
    return ended


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


async def test_a_small_plan_needs_no_thread(jobs, passes):
    assert (await qplan.run_qplan(long_plan(10), params={"wanted": list(range(1000))})).result == 1
    assert (jobs, passes) == ([], [("check", True), ("compile_plan", True)])


async def test_a_large_plan_is_prepared_in_a_thread_and_once_for_all_its_runs(jobs, passes):
    source = long_plan(200)
    ends = await asyncio.gather(*(qplan.run_qplan(source, params={"wanted": True}) for _ in range(5)))
    assert [ctx.get("v") for ctx in ends] == [{"a": 199}] * 5
    assert passes == [("check", False), ("compile_plan", False)]
    jobs.clear()
    await qplan.run_qplan(source, params={"wanted": True})
    assert not jobs


async def test_a_run_with_further_params_is_checked_again_in_a_thread(passes):
    plan = qplan.Plan(long_plan(200), params=["wanted"])
    assert (await plan.start(params={"wanted": False, "more": 2})).get("more") == 2
    assert passes == [("check", True), ("check", False), ("compile_plan", False)]


async def test_errors_come_back_from_the_thread():
    with pytest.raises(qplan.PlanInvalid, match="line 2: 'wanted' is not set"):
        await qplan.run_qplan(long_plan(200))
    with pytest.raises(qplan.PlanInvalid, match=r"the param rows\[99999\] is a Python object"):
        await qplan.run_qplan("return 1", params={"rows": [*range(99_999), object()]})


async def test_large_params_are_checked_in_a_thread(jobs):
    assert (await qplan.run_qplan("return len(rows)", params={"rows": [{"a": 1}] * 100_000})).result == 100_000
    assert len(jobs) == 1


async def test_the_timeout_includes_checking_and_stops_it(jobs, passes):
    with pytest.raises(qplan.LimitExceeded, match="timeout") as caught:
        await qplan.run_qplan(long_plan(20_000), params={"wanted": False}, limits=qplan.Limits(timeout=0.05))
    assert (caught.value.ctx.status, caught.value.ctx.to_dict()) == ("failed", {})
    await until(lambda: not jobs[0].is_running)
    assert ("check", False) not in passes


@pytest.mark.parametrize("how", ["timeout", "abort", "cancel"])
async def test_compiling_stops_with_its_run(how, jobs, passes):
    plan = qplan.Plan(long_plan(3000), params=["wanted"])
    run = plan.start(params={"wanted": False}, limits=qplan.Limits(timeout=0.05 if how == "timeout" else None))
    waiting = asyncio.ensure_future(run)
    await until(lambda: jobs)
    {"abort": run.abort, "cancel": waiting.cancel, "timeout": list}[how]()
    with pytest.raises(
        {"timeout": qplan.LimitExceeded, "abort": qplan.PlanAborted, "cancel": asyncio.CancelledError}[how]
    ):
        await waiting
    assert run.state == ("failed" if how == "timeout" else "aborted")
    await until(lambda: not jobs[0].is_running)
    assert ("compile_plan", False) not in passes
    assert (await plan.run(params={"wanted": False})).result == 1


class Slow:
    """A param that takes its time to be converted."""

    def model_dump(self):
        time.sleep(0.3)
        return 1


async def test_a_store_records_a_timeout_that_preparation_used_up(tmp_path):
    store = RunStore(tmp_path / "runs.db")
    options = {"params": {"n": Slow()}, "limits": qplan.Limits(timeout=0.25), "run_id": "late"}
    with pytest.raises(qplan.LimitExceeded, match="timeout"):
        await qplan.run_qplan("each i in range(100000) { var [i] -> x }", store=store, **options)
    assert (await store.show("late")).status == "failed"


def test_an_event_loop_without_threads_checks_a_large_plan_itself(jobs):
    class Deterministic(asyncio.SelectorEventLoop):
        call_soon_threadsafe = asyncio.AbstractEventLoop.call_soon_threadsafe

    loop = Deterministic()
    try:
        assert loop.run_until_complete(qplan.run_qplan(long_plan(200), params={"wanted": False})).result == 1
    finally:
        loop.close()
    assert not jobs


def test_threads_share_the_kept_plans():
    registry = qplan.ModuleRegistry(stdlib=False)
    results = []

    def work(first):
        results.extend(qplan.validate(f"return {n % 200}", registry=registry).ok for n in range(first, first + 600))

    threads = [threading.Thread(target=work, args=(first,)) for first in range(0, 200, 50)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [True] * 2400
    assert len(registry.compiled) <= 128
