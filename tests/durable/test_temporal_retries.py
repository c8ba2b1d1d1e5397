"""The rules on retries, concurrency and pacing hold on Temporal."""

import asyncio
import signal
import time
from itertools import pairwise
from pathlib import Path
from uuid import uuid4

import pytest
from runtime import test_retries
from support.shop import Shop

from qplan import Limits, ModuleError, ModuleRegistry, Plan, PlanFailed, action


@pytest.fixture
def run(served):
    async def run(shop, body, header="", layers=(), registry=None, **options):
        async with served(registry or shop.registry, layers=layers) as store:
            return await store.run(f'step id="s" onError="retry=3,continue" {header} {{\n{body}\n}}', **options)

    return run


# These are the tests of runs in one process, given this file's `run`.
test_a_layer_that_fails = test_retries.test_a_layer_that_fails_after_the_call_leaves_it_in_doubt
test_a_loop_that_polls = test_retries.test_a_loop_that_polls_may_find_its_moment_in_another_turn
test_an_idempotent_change = test_retries.test_an_idempotent_change_keeps_its_id_once_it_may_have_had_its_effect
test_repeat = test_retries.test_repeat_makes_every_call_again
test_the_last_error = test_retries.test_the_last_error_names_repeat_if_a_change_was_skipped


@pytest.mark.parametrize(*test_retries.test_what_is_paid.pytestmark[0].args)
async def test_what_is_paid(run, body, script, paid):
    shop = Shop(script)
    ctx = await run(shop, body)
    assert (sorted(shop.paid), ctx.get("s.error")) == (sorted(paid), None)


def failing_once_begun(shop):
    """The shop's tools, and one that fails once, when a payment is in flight."""
    has_failed = []

    @action(read_only=True)
    async def trip():
        while not shop.paid:
            await asyncio.sleep(0.005)
        if not has_failed:
            has_failed.append(True)
            await asyncio.sleep(0.2)
            raise ModuleError("tripped")

    return shop.registry.register(trip)


@pytest.mark.parametrize(
    ("body", "ending", "header", "options"),
    [
        ('pay to="a"', "doubt", "", {}),
        ('pay to="a"', "odd", "", {}),
        ('pay to="a"', "hang", "timeout=1000", {}),
        ('pay to="a"', "hang", "", {"limits": Limits(call_timeout=0.02)}),
        ('parallel { pay to="a"; trip }', "hang", "", {}),
        ('step id="t" onError="continue" { pay to="a" }; mail', "doubt", "", {}),
        ('async pay to="a" -> f; join futures=[f]', "doubt", "", {}),
        ('later to="a" -> f; join futures=[f]', "doubt", "", {}),
    ],
)
async def test_a_doubt_ends_the_retries(run, body, ending, header, options):
    shop = Shop({"a": [ending]})
    ctx = await run(shop, body, header, registry=failing_once_begun(shop), **options)
    assert shop.paid == ["a"]
    assert "on line 2 is in doubt" in ctx.get("s.error.message")


async def test_a_call_whose_result_comes_with_its_steps_timeout_is_not_made_again(served, bank):
    """No worker takes tasks meanwhile, so the next one learns of both at once."""

    @action
    async def slow():
        bank.calls.append(1)
        await asyncio.sleep(0.3)

    bank.registry.register(slow)
    async with served() as store:
        source = 'step id="s" onError="retry=1,continue" timeout=1500 { slow }'
        following = asyncio.ensure_future(store.run(source, run_id="r"))
        while not (bank.calls or following.done()):
            await asyncio.sleep(0.005)
    await asyncio.sleep(1.5)
    async with served():
        await following
    assert bank.calls == [1]


async def test_a_call_that_is_cancelled_as_it_replies_is_in_doubt(run, monkeypatch):
    monkeypatch.setattr("qplan.durable.temporal.activity.runs_on", lambda _: asyncio.sleep(600))
    shop = Shop()
    ctx = await run(shop, 'pay to="a"', "timeout=1000")
    assert shop.paid == ["a"] and "is in doubt" in ctx.get("s.error.message")


async def test_a_call_that_is_cancelled_before_a_worker_has_it_is_not_in_doubt(run):
    shop = Shop()
    ctx = await run(shop, 'set n = (n ?? 0) + 1; parallel { pay to="a"; if n < 2 { var 1 / (n - 1) -> x } }')
    assert (shop.paid, ctx.get("s.error")) == (["a"], None)


async def test_a_call_that_is_cancelled_in_its_modules_queue_is_not_in_doubt(run):
    shop = Shop()

    @action(per_second=0.5)
    async def paced(to: str):
        shop.paid.append(to)

    ctx = await run(
        shop, 'paced to="a"; parallel { paced to="b"; trip }', registry=failing_once_begun(shop).register(paced)
    )
    assert (shop.paid, ctx.get("s.error")) == (["a", "b"], None)


@pytest.mark.parametrize(("seconds", "tries"), [(0.5, 2), (301, 1)])
async def test_retry_after(seconds, tries, served):
    times = []

    @action(read_only=True)
    async def quote():
        times.append(time.monotonic())
        raise ModuleError("slow down", retry_after=seconds)

    async with served(ModuleRegistry([quote])) as store:
        with pytest.raises(PlanFailed):
            await store.run('step id="s" onError="retry=1" { quote }')
    assert len(times) == tries and (tries == 1 or times[1] - times[0] >= seconds)


class Crowd:
    """A tool that counts its calls in flight. Each lasts until `size` have been in flight, and a little longer."""

    def __init__(self, size, **flags):
        self.now, self.most, self.starts = 0, 0, []

        async def work():
            self.starts.append(time.monotonic())
            self.now += 1
            self.most = max(self.most, self.now)
            while self.most < size:
                await asyncio.sleep(0.005)
            await asyncio.sleep(0.05)
            self.now -= 1

        self.registry = ModuleRegistry([action(**flags)(work)])


@pytest.mark.parametrize(
    ("of_worker", "of_client", "asked", "most"),
    [(None, None, 104, 104), (Limits(concurrency=3), None, 8, 3), (None, Limits(concurrency=100), 104, 100)],
)
async def test_a_plan_may_ask_for_more_calls_only_if_no_limit_is_set(of_worker, of_client, asked, most, served):
    crowd = Crowd(most)
    async with served(crowd.registry, limits=of_worker) as store:
        await store.run(f"parallel each i in range({asked}) concurrency={asked} {{ work }}", limits=of_client)
    assert crowd.most == most


async def test_hung_threads_count_and_in_the_end_fail_the_run(served, monkeypatch):
    for module in ("qplan.policy.gates", "qplan.runtime.threads"):
        monkeypatch.setattr(f"{module}.GRACE_SECONDS", 0)
    begun = []
    hang = action(id="hang")(lambda: begun.append(1) or time.sleep(5))
    async with served(ModuleRegistry([hang]), limits=Limits(concurrency=2, call_timeout=0.01)) as store:
        with pytest.raises(PlanFailed, match="held by sync calls that timed out"):
            await store.run('each i in range(4) { step id="s" onError="continue" { hang } }')
    assert len(begun) == 2


async def test_a_module_is_paced_across_the_runs_of_a_worker(served):
    crowd = Crowd(2, max_concurrent=2, per_second=50)
    async with served(crowd.registry) as store:
        await asyncio.gather(*(store.run("parallel each i in range(4) { work }") for _ in range(3)))
    assert (crowd.most, len(crowd.starts)) == (2, 12)
    assert crowd.starts[-1] - crowd.starts[0] > 11 / 50 - 0.03


async def test_a_pure_module_is_paced_too(served):
    starts = []
    tick = action(id="tick", pure=True, per_second=5)(lambda: starts.append(time.monotonic()))
    async with served(ModuleRegistry([tick])) as store:
        await store.run("tick; tick; tick")
    assert len(starts) == 3 and min(later - earlier for earlier, later in pairwise(starts)) > 0.1


async def test_a_retry_keeps_the_changes_of_a_function_and_of_a_saved_plan(served):
    paid = []
    registry = ModuleRegistry([action(id="pay")(lambda n: paid.append(n) or len(paid))])
    registry.register(Plan('@id "twice"\n@params "n"\npay n=n; pay n=n -> last; return last', registry=registry))
    source = """
        def half(n) { return n / 2 }
        def refund(n) { pay n=half(n) -> receipt; return receipt }
        set tries = 0
        step id="a" onError="retry=1" {
          refund n=2 -> first; refund n=2 -> second; twice n=7 -> third
          sleep ms=1; date -> today
          set tries += 1
          if tries == 1 { fail "again" }
        }
        return [first, second, third]
    """
    async with served(registry) as store:
        assert (await store.run(source)).result == [1, 2, 4]
    assert paid == [1, 1, 7, 7]


PACED = """
from qplan import action
from tools import _work

@action(max_concurrent=1)
async def paced(n: int) -> int:
    return await _work(n)
"""


def test_the_calls_that_queue_in_a_killed_worker_are_not_in_doubt(temporal, qplan):
    where, name = f"--temporal {temporal} --task-queue {uuid4().hex}", uuid4().hex
    Path("paced.py").write_text(PACED)
    Path("plan.qp").write_text("parallel each i in [1, 2, 3] { paced n=i }")
    for n in (1, 2, 3):
        Path(f"stuck-{n}").touch()
    worker = qplan.start(f"worker {where} -m paced.py --heartbeat 2")
    run = qplan.start(f"run plan.qp {where} --run-id {name}")
    qplan.until(qplan.calls)
    time.sleep(1)
    worker.send_signal(signal.SIGKILL)
    worker.wait()
    for n in (1, 2, 3):
        Path(f"stuck-{n}").unlink()
    qplan.start(f"worker {where} -m paced.py")
    message = run.communicate(timeout=100)[1]
    assert sorted(qplan.calls()) == [1, 2, 3]
    assert message.count("may or may not") == 1 and f'{{"n": {qplan.calls()[0]}}}' in message
