"""Runs on a Temporal server: waits, lost workers, and what the server cannot carry."""

import asyncio
import gc
import json
import random
import signal
import socket
import threading
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import anyio
import pytest
from temporalio.api.workflowservice.v1 import RegisterNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError
from test_durable_approvals import asking_hook

from qplan import ExecutionContext, Limits, ModuleError, Permissions, Plan, PlanAborted, PlanFailed, PlanInvalid, action
from qplan.durable import StoreError
from qplan.durable.temporal import TemporalStore
from qplan.durable.temporal.remote import has_workers


def noise(length, seed=0):
    """Text that takes a little over half its length when compressed."""
    return random.Random(seed).randbytes(length // 2).hex()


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
        assert (await store.show("r")).status == "aborted"
        for again in (bank.resume(store), plan.run(store=store, run_id="r")):
            with pytest.raises(StoreError, match="the run r was aborted"):
                await again
        await until(store.runs, lambda runs: [run.status for run in runs] == ["aborted"])
    assert bank.calls == [1]


async def until(ask, is_right):
    async with asyncio.timeout(60):
        while not is_right(answer := await ask()):
            await asyncio.sleep(0.05)
    return answer


async def test_an_abort_at_any_point_leaves_no_run_going(served, bank):
    plan = Plan("sleep ms=60000; pay n=1", registry=bank.registry)
    async with served() as store:
        statuses = set()
        for number, seconds in enumerate([0, 0.001, 0.002, 0.004, 0.006, 0.01, 0.02, 0.05, 1]):
            run = plan.start(store=store, run_id=f"r{number}")
            await asyncio.sleep(seconds)
            run.abort()
            with pytest.raises(PlanAborted):
                await run
            with suppress(StoreError):  # It had not been started.
                statuses.add((await store.show(f"r{number}")).status)
    assert statuses == {"aborted"}


async def test_a_cancelled_client_raises_that_cancellation_at_any_point(served, bank):
    source = 'each n in range(1000) { print n; approve message="Go?" }'
    async with served() as store:
        await bank.waits(bank.run(source, store))
        requests = (
            lambda: store.run(source, run_id=uuid4().hex, approver=lambda _: True),
            lambda: store.resume("r", approver=lambda _: True),
            lambda: store.approve("r"),
            lambda: store.show("r"),
        )

        async def repeat(request):
            while True:
                await request()

        for request in requests:
            for seconds in (0, 0.001, 0.003, 0.007, 0.015, 0.03, 0.11, 0.13):
                with anyio.move_on_after(seconds) as scope:
                    await repeat(request)
                assert scope.cancelled_caught
                task = asyncio.ensure_future(repeat(request))
                await asyncio.sleep(seconds)
                task.cancel("this one")
                with pytest.raises(asyncio.CancelledError, match="this one"):
                    await task
        assert await bank.waits(bank.resume(store))


async def test_a_run_takes_more_answers_than_the_server_takes_updates(served, bank):
    async with served() as store:
        await bank.run('each n in range(6) { approve message="Go?" }; pay n=1', store, approver=lambda _: True)
    assert bank.calls == [1]


async def test_of_two_answers_at_once_one_counts_and_the_other_is_told_so(served, bank):
    async with served() as store:
        await bank.waits(bank.run('step id="s" onError="continue" { approve message="Go?"; pay n=1 }', store))
        yes, no = await asyncio.gather(store.approve("r"), store.reject("r"), return_exceptions=True)
        await bank.resume(store)
    assert {type(yes), type(no)} == {type(None), StoreError}
    assert bank.calls == ([] if yes else [1])


@pytest.mark.parametrize(("history", "questions"), [(60, 100), (1000, 5)])
async def test_approvals_end_before_the_server_would_refuse_them(history, questions, served, monkeypatch):
    monkeypatch.setattr("qplan.durable.temporal.workflow._MOST_QUESTIONS", questions)
    async with served(history=history) as store:
        with pytest.raises(PlanFailed, match="history on Temporal is full"):
            await store.run('each n in range(20) { approve message="Go?" }', approver=lambda _: True)


async def test_an_id_stays_taken_when_the_server_has_forgotten_its_run(served, temporal, bank):
    client = await Client.connect(temporal, namespace=uuid4().hex)
    namespace = RegisterNamespaceRequest(
        namespace=client.namespace, workflow_execution_retention_period=timedelta(seconds=1)
    )
    await client.workflow_service.register_namespace(namespace)

    async def error_of(request):
        try:
            await request
        except (StoreError, RPCError) as error:
            return str(error)

    await until(lambda: error_of(client.count_workflows()), lambda error: error is None)
    await asyncio.sleep(0.5)  # Each part of the server has its own list of namespaces.
    async with served(server=client) as store:
        await bank.run("pay n=1", store)
        await bank.run("pay n=2", store, run_id=None)
        await until(lambda: error_of(bank.run("pay n=1", store)), lambda error: "no longer keeps it" in str(error))
        assert "Temporal no longer keeps it" in await error_of(store.show("r"))
        assert (bank.calls, await store.prune(3600)) == ([1, 2], [])
        await until(lambda: store.prune(0), lambda ids: "r" in ids)
        await until(lambda: error_of(bank.run("pay n=3", store)), lambda error: error is None)
    assert bank.calls == [1, 2, 3]


async def test_a_busy_worker_is_waited_for_and_one_that_is_gone_is_not(served, temporal, bank, monkeypatch):
    is_serving, is_busy, may_go_on, may_stop = (threading.Event() for _ in range(4))

    @action
    async def hog():
        is_busy.set()
        may_go_on.wait(60)  # It holds the worker's event loop.

    async def serve():
        async with served(bank.registry.register(hog)) as store:
            queues.append(store.task_queue)
            is_serving.set()
            await asyncio.to_thread(may_stop.wait, 60)

    queues = []
    worker = asyncio.ensure_future(asyncio.to_thread(asyncio.run, serve()))
    await asyncio.to_thread(is_serving.wait, 60)
    store = TemporalStore(temporal, queues[0], worker_timeout=0.5)
    try:
        await until(lambda: _has_worker(temporal, queues[0]), bool)
        running = asyncio.ensure_future(store.run('hog; approve message="Go?"', run_id="r"))
        await asyncio.to_thread(is_busy.wait, 60)
        with pytest.raises(StoreError, match="the workers are too busy"):
            await store.approve("r")
        await asyncio.sleep(1)
        may_go_on.set()
        await bank.waits(running)
    finally:
        may_go_on.set()
        may_stop.set()
        await worker
    monkeypatch.setattr("qplan.durable.temporal.remote._ALIVE_SECONDS", 1)
    with pytest.raises(StoreError, match="no worker answers for the run r"):
        await store.resume("r")


async def _has_worker(address, queue):
    return await has_workers(await Client.connect(address), queue)


@pytest.mark.parametrize(("n", "ending"), [(1, None), (2, "cannot do 2"), (3, "CancelledError")])
async def test_a_resource_is_left_with_the_error_of_its_call(n, ending, served, bank):
    endings = []

    @asynccontextmanager
    async def transaction():
        try:
            yield
            endings.append(None)
        except BaseException as error:
            endings.append(getattr(error, "message", type(error).__name__))
            raise

    @action
    async def write(ctx: ExecutionContext, n: int):
        await ctx.resource("db", transaction)
        bank.is_stuck.set()
        if n == 2:
            raise ModuleError("cannot do 2")
        await asyncio.sleep(600 if n == 3 else 0)

    @action(read_only=True)
    async def stop_it():
        await bank.is_stuck.wait()
        raise ModuleError("stop")

    body = "parallel { write n=3; stop_it }" if n == 3 else f"write n={n}"
    async with served(bank.registry.register_all([write, stop_it])) as store:
        await store.run(f'step id="s" onError="continue" {{ {body} }}')
    assert endings == [ending]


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
        await TemporalStore(temporal, "idle", worker_timeout=0.1).run("print 1")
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


async def test_results_that_arrive_at_once_do_not_pass_the_limit_of_the_history(served, bank, monkeypatch):
    for module in ("workflow", "heartbeats"):
        monkeypatch.setattr(f"qplan.durable.temporal.{module}.MOST_HISTORY_BYTES", 500_000)
    monkeypatch.setattr("qplan.durable.temporal.workflow._FEW", 0)
    all_have_begun = asyncio.Barrier(20)

    @action
    async def big(n: int):
        await all_have_begun.wait()
        bank.calls.append(n)
        return noise(50_000, n)

    async with served(bank.registry.register(big)) as store:
        with pytest.raises(PlanFailed, match="cannot hold the results of some calls that were made"):
            await bank.run('parallel each i in range(20) { step id="s" onError="retry=1,continue" { big n=i } }', store)
        calls = (await store.show("r")).calls
    assert (sorted(bank.calls), [call.state for call in calls]) == ([*range(20)], ["done"] * 20)
    assert sum(len(call.result or "") for call in calls) <= 500_000


async def test_a_plan_that_computes_for_too_long_is_ended(served, monkeypatch):
    monkeypatch.setattr("qplan.durable.temporal.workflow._LONGEST_STRETCH", 0.05)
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
