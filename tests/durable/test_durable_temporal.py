"""Runs on a Temporal server: waits, lost workers, and what the server cannot carry."""

import gc
import json
import random
import signal
import socket
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

import pytest
from mixed_plans import REGISTRY, RUN, World, plan_of, undisturbed, values
from test_durable_approvals import asking_hook

from qplan import ExecutionContext, Limits, Permissions, Plan, PlanAborted, PlanFailed, PlanInvalid, action
from qplan.durable import StoreError
from qplan.durable.temporal import TemporalStore


@pytest.fixture
def served(temporal, bank, store, monkeypatch):
    """A store with a worker for the bank's tools. Each test has a task queue and run ids of its own."""
    queue = uuid4().hex
    monkeypatch.setattr("qplan.durable.temporal._PREFIX", f"{queue}:")

    @asynccontextmanager
    async def serve(registry=bank.registry, **options):
        store = TemporalStore(temporal, queue)
        async with await store.worker(registry, **options):
            yield store

    return serve


def noise(length, seed=0):
    """Text that takes a little over half its length when compressed."""
    return random.Random(seed).randbytes(length // 2).hex()


@pytest.mark.parametrize("seed", [0, 1, 5])
async def test_a_mixed_plan_has_the_same_values_and_effects(seed, served, tmp_path):
    source, world = plan_of(seed), World(tmp_path / "ledger.txt")
    async with served(REGISTRY, env={"world": world}) as store:
        ctx = await store.run(source, run_id=RUN, approver=lambda _: True)
    assert (values(ctx), Counter(world.notes("effect"))) == await undisturbed(source, World(tmp_path / "plain.txt"))


async def test_approvals_outlast_their_worker(served, bank, capsys):
    source = """@title "Two"
        pay n=9; print "before"
        parallel each i in [1, 2] ignoreErrors=true -> xs { approve message="Pay?" data=i; pay n=i -> x; yield x }
        print "after"; return xs
    """
    async with served() as store:
        one, two = await bank.waits(bank.run(source, store))
    assert (one[1:], capsys.readouterr().out) == (("approval", 3, "Pay?", 1), "before\n")
    async with served() as store:
        shown = await store.show("r")
        assert (shown.status, shown.title, shown.source, shown.waits) == ("waiting", "Two", source, [one, two])
        assert [(call.call, call.state, call.result) for call in shown.calls] == [("pay", "done", 90)]
        with pytest.raises(StoreError, match="several approvals"):
            await store.approve("r")
        await store.reject("r", one.id)
        assert await bank.waits(bank.resume(store)) == [two]
        await store.approve("r")
        assert (await bank.resume(store)).result == [20]
        assert capsys.readouterr().out == "after\n"
        assert (await bank.run(source, store)).result == [20]
        with pytest.raises(StoreError, match="started with another plan"):
            await bank.run("pay n=5", store)
    assert bank.calls == [9, 2]


async def test_a_stopped_worker_drops_its_runs_quietly(served, bank):
    source = """
        async sleep ms=60000 -> f
        parallel { step id="s" timeout=60000 onError="continue" { approve message="Pay?" }; sleep ms=60000 }
        pay n=1
    """
    async with served() as store:
        await bank.waits(bank.run(source, store, limits=Limits(timeout=600)))
    gc.collect()  # an error in a finalizer is a warning, and so fails the test
    assert not bank.calls


@pytest.mark.parametrize(("event", "made"), [("tool:pre", []), ("tool:post", [1])])
async def test_a_hook_of_the_worker_makes_the_run_wait(event, made, served, bank):
    async with served(layers=asking_hook(event)["layers"]) as store:
        [wait] = await bank.waits(bank.run("pay n=1 -> x; return x", store))
        assert (wait.message, bank.calls) == ("Sure?", made)
        await store.approve("r")
        assert (await bank.resume(store)).result == 10
    assert bank.calls == [1]


async def test_an_abort_cancels_the_call_in_flight(served, bank):
    bank.stuck = {1}
    async with served() as store:
        plan = Plan('step id="s" onError="continue" { pay n=1 }\npay n=2', registry=bank.registry)
        run = plan.start(store=store, run_id="r")
        await bank.is_stuck.wait()
        with pytest.raises(StoreError, match="is going on"):
            await store.delete("r")
        run.abort()
        with pytest.raises(PlanAborted):
            await run
        with pytest.raises(StoreError, match="Temporal ended the run r"):
            await bank.resume(store)
    assert bank.calls == [1]


async def test_the_worker_checks_the_plan_and_holds_it_to_its_permissions(served, bank):
    bank.registry.register(action(id="peek")(_peek))
    async with served() as store:
        with pytest.raises(PlanInvalid, match="did you mean 'pay'"):
            await store.run("pya n=1")
        with pytest.raises(PlanInvalid, match="the param 'n' is missing"):
            await store.run('@params "n"\npay n=n')
        with pytest.raises(PlanFailed, match="--allow-read"):
            await store.run("file read path=name", params={"name": "../secret.txt"})
        with pytest.raises(StoreError, match="give the permissions to them"):
            await store.run("pay n=1", permissions=Permissions(read=[".."]))
        with pytest.raises(PlanFailed, match="cannot read the plan's variables"):
            await store.run("var 1 -> x; peek")
        for use in (store.show, store.resume, store.approve, store.delete):
            with pytest.raises(StoreError, match="there is no run 'x'"):
                await use("x")
    assert not bank.calls


def _peek(ctx: ExecutionContext):
    return ctx.get("x")


async def test_no_worker_and_no_server(temporal):
    with pytest.raises(StoreError, match="no worker serves the task queue idle"):
        await TemporalStore(temporal, "idle", patience=0.1).run("print 1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match="no Temporal server answers"):
            await TemporalStore(f"127.0.0.1:{closed.getsockname()[1]}").runs()


async def test_a_payload_that_is_too_large_is_an_error_that_no_policy_repeats(served, bank):
    made = []
    bank.registry.register(action(id="big")(lambda size, text="": made.append(size) or noise(size)))
    retried = 'step id="s" onError="retry=3,continue" {{ {} }}'.format
    async with served() as store:
        with pytest.raises(StoreError, match=r"the plan and its params take .* bytes"):
            await store.run("big size=0", params={"text": noise(4_000_000)})
        with pytest.raises(PlanFailed, match=r"the call was made, but its result takes .* pass its name"):
            await store.run(retried("big size=4000000"))
        with pytest.raises(PlanFailed, match="the call was not made: its arguments take"):
            await store.run("big size=2000000 -> a\n" + retried("big size=0 text=a + a"))
        with pytest.raises(PlanFailed, match="the question takes"):
            await store.run("big size=2000000 -> a\n" + retried('approve message="Go?" data=a'))
    assert made == [4_000_000, 2_000_000, 2_000_000]


async def test_payloads_that_are_too_large_together_are_carried(served, bank):
    bank.registry.register(action(id="same")(lambda text: text))
    source = "parallel each i in range(3) -> xs { same text=text + str(i) -> x; yield x }"
    async with served() as store:
        ctx = await store.run(source, params={"text": (text := noise(2_800_000))})
    assert ctx.get("xs") == [text + "0", text + "1", text + "2"]


@pytest.mark.parametrize("loop", ["each", "parallel each"])
async def test_a_full_history_ends_the_run_before_a_call_and_not_in_one(loop, served, bank):
    source = f'{loop} i in range(100) {{ step id="s" onError="retry=1,continue" {{ pay n=i }} }}'
    async with served(history=80) as store:
        with pytest.raises(PlanFailed, match=r"history on Temporal is full .* split the work"):
            await bank.run(source, store)
        calls = (await store.show("r")).calls
    assert 5 < len(calls) < 20
    assert len(bank.calls) == len(set(bank.calls))
    assert {json.loads(call.arguments)["n"] for call in calls if call.state == "done"} == set(bank.calls)


async def test_a_plan_that_computes_for_too_long_is_ended(served, monkeypatch):
    monkeypatch.setattr("qplan.durable.workflow._LONGEST_STRETCH", 0.05)
    async with served() as store:
        with pytest.raises(PlanFailed, match=r"may compute for 0.05 seconds between two calls"):
            await store.run("while true { var sorted(range(1000)) -> xs }")


def test_a_killed_worker_repeats_no_finished_call(temporal, qplan):
    where, name = f"--temporal {temporal} --task-queue {uuid4().hex}", uuid4().hex
    workers = {each.pid: each for each in (qplan.start(f"worker {where} -m tools.py --heartbeat 2") for _ in range(2))}
    assert all("serving the task queue" in worker.stderr.readline() for worker in workers.values())
    Path("plan.qp").write_text(
        "parallel each i in [1, 2, 3] { pay n=i }\nput n=4 -> a; pay n=5 -> b; pay n=6; print a, b"
    )

    def kill_in(n):
        qplan.until(lambda: n in qplan.calls())
        workers.pop(dict(qplan.ledger())[n]).kill()
        Path(f"stuck-{n}").unlink()

    Path("stuck-4").touch()
    run = qplan.start(f"run plan.qp {where} --run-id {name}")
    kill_in(4)
    assert run.communicate(timeout=100) == ("40 50\n", "")
    assert sorted(qplan.calls()) == [1, 2, 3, 4, 4, 5, 6]
    assert {pid for _, pid in qplan.ledger()[4:]} == workers.keys()

    # A call that is not safe to repeat waits for a person.
    Path("stuck-8").touch()
    Path("plan.qp").write_text("pay n=7; pay n=8 -> x; pay n=9; print x")
    run = qplan.start(f"run plan.qp {where} --run-id {name}-2")
    kill_in(8)
    spare = qplan.start(f"worker {where} -m tools.py")
    assert '`pay` {"n": 8} may or may not have had its effect' in run.communicate(timeout=100)[1]
    assert run.returncode == 3
    assert qplan(f"resume {name}-2 {where} --result 0").stdout == "0\n"
    assert qplan.calls()[7:] == [7, 8, 9]

    qplan.until(lambda: qplan(f"runs {where}").stdout.count("completed") == 2)
    assert 'pay {"n": 9}' in qplan(f"show {name}-2 {where}").stdout
    assert qplan(f"delete --older-than 0 {where}").stderr == "deleted 2 runs\n"
    spare.send_signal(signal.SIGTERM)
    assert spare.wait(60) == 0
