"""`RunStore.serve`: which runs a worker takes up, and how it shares and leaves them."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from qplan import PlanFailed, action

ASKING = 'pay n=n\napprove message="Go?"\npay n=n + 1'


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("qplan.durable.sqlite.serving._POLL_SECONDS", 0.005)


@asynccontextmanager
async def serving(store, **options):
    worker = asyncio.create_task(store.serve(**options))
    yield
    assert not worker.done(), worker.result()
    worker.cancel()
    await asyncio.wait([worker])
    assert worker.cancelled()


async def until(store, **statuses):
    while not statuses.items() <= {run.id: run.status for run in await store.runs()}.items():
        await asyncio.sleep(0.005)


async def make_ready(bank, store, run_id, source=ASKING, n=1, **options):
    await bank.waits(bank.run(source, store, run_id, params={"n": n}, **options))
    await store.approve(run_id)


async def test_it_takes_up_ready_and_interrupted_runs_and_no_others(bank, store):
    await bank.interrupt("put n=1; pay n=2", store, 1)
    await bank.waits(bank.run(ASKING, store, "waiting", params={"n": 3}))
    bank.broken = {5}
    with pytest.raises(PlanFailed):
        await bank.run("pay n=5", store, "failed")
    ended = []
    async with serving(store, registry=bank.registry, on_event=lambda event: ended.append(event.type == "plan_end")):
        await until(store, r="completed")
        await make_ready(bank, store, "later", n=6)
        await until(store, later="completed", waiting="waiting", failed="failed")
    assert (bank.calls, sum(ended)) == ([1, 3, 5, 1, 2, 6, 7], 2)


async def test_a_call_in_doubt_waits_for_a_person(bank, store):
    await bank.interrupt("pay n=1; pay n=2", store, 1)
    events = []
    async with serving(store, registry=bank.registry, on_event=events.append):
        await until(store, r="waiting")
        await asyncio.sleep(0.1)
    assert [wait.kind for wait in (await store.show("r")).waits] == ["call"]
    assert (bank.calls, [event.type for event in events].count("plan_start")) == ([1], 1)


async def test_runs_that_it_cannot_resume_are_tried_once_and_left_to_another(bank, store, caplog):
    rates = []
    other = type(bank)()
    other.registry.register(action(id="rate", pure=True)(lambda: rates.append(2) or 2))
    bank.registry.register(action(id="rate", pure=True)(lambda: 1))
    bank.registry.register(action(id="rare")(lambda: 1))
    await make_ready(bank, store, "lacking", 'approve message="Go?"; rare')
    await make_ready(bank, store, "differing", 'rate -> x; pay n=x; approve message="Go?"')
    await make_ready(bank, store, "hooked", layers=[lambda call, proceed: proceed(call)])
    await make_ready(bank, store, "sound")
    async with serving(store, registry=other.registry):
        await until(store, sound="completed")
        await asyncio.sleep(0.2)
        await until(store, lacking="ready", differing="ready", hooked="ready")
        assert (rates, other.calls) == ([2], [2])
        assert sorted(each.split()[4] for each in caplog.messages) == ["differing:", "hooked:", "lacking:"]
        async with serving(store, registry=bank.registry, layers=[]):
            await until(store, lacking="completed", differing="completed", hooked="completed")


async def test_a_run_that_was_set_aside_is_tried_again_later(bank, store, monkeypatch, caplog):
    monkeypatch.setattr("qplan.durable.sqlite.serving._SET_ASIDE_SECONDS", 0.01)
    registry = type(bank)().registry
    bank.registry.register(action(id="rare")(lambda: 1))
    await make_ready(bank, store, "r", 'approve message="Go?"; rare')
    async with serving(store, registry=registry):
        while not caplog.messages:
            await asyncio.sleep(0.1)
        registry.register(bank.registry.get("rare"))
        await until(store, r="completed")
    assert len(caplog.messages) == 1


async def test_workers_in_several_processes_make_each_call_once(bank, store, qplan):
    """A call that fails is the hard case: a worker that came second must not resume the failed run."""
    names = {f"r{n}": n for n in range(0, 80, 2)}
    for name, n in names.items():
        await bank.waits(bank.run('approve message="Go?"; pay n=n; pay n=n + 1', store, name, params={"n": n}))
    for n in range(1, 80, 4):
        open(f"broken-{n}", "w").close()
    for worker in [qplan.start("worker --store runs.db -m tools.py") for _ in range(2)]:
        assert "serving" in worker.stderr.readline()
    bank.broken = {*range(1, 80, 4)}
    async with serving(store, registry=bank.registry), serving(store, registry=bank.registry):
        await asyncio.gather(*map(store.approve, names))
        await until(store, **{name: "completed" if n % 4 else "failed" for name, n in names.items()})
    assert Counter(bank.calls + qplan.calls()) == Counter(range(80))


async def test_it_does_not_take_a_run_from_the_process_that_starts_it(bank, store, qplan):
    assert "serving" in qplan.start("worker --store runs.db -m tools.py").stderr.readline()
    async with serving(store, registry=bank.registry):
        for n in range(50):
            await bank.run("pay n=n", store, f"r{n}", params={"n": n})
    assert (bank.calls, qplan.calls()) == ([*range(50)], [])


async def test_cancelling_it_leaves_its_runs_to_the_next(bank, store):
    await make_ready(bank, store, "r", 'approve message="Go?"; put n=1; pay n=2')
    bank.stuck = {1}
    async with serving(store, registry=bank.registry):
        await bank.is_stuck.wait()
    assert (await store.show("r")).status == "interrupted"
    bank.stuck = set()
    async with serving(store, registry=bank.registry):
        await until(store, r="completed")
    assert bank.calls == [1, 1, 2]


async def test_stopping_it_puts_no_call_in_doubt(bank, store):
    stop = asyncio.Event()

    @action
    async def slow():
        stop.set()
        await asyncio.sleep(0.1)

    bank.registry.register(slow)
    await make_ready(bank, store, "r", 'approve message="Go?"; parallel { { slow; pay n=1 }; sleep ms=3600000 }')
    await store.serve(registry=bank.registry, stop=stop)
    run = await store.show("r")
    assert (run.status, run.waits, bank.calls) == ("interrupted", [], [])
    assert [call.state for call in run.calls if call.call == "slow"] == ["done"]


@pytest.mark.parametrize("option", ["retry", "results", "run_id", "aprover"])
async def test_an_option_that_is_not_for_every_run(option, store):
    with pytest.raises(TypeError, match=f"no option '{option}'"):
        await store.serve(**{option: True})
