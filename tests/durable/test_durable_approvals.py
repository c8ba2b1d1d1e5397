"""The `approve` module and hooks' `ask_user`: by callback, and as a wait in a store."""

import asyncio
import time

import pytest

from qplan import Coordinator, HookResult, PermissionDenied, PlanFailed, PlanWaiting
from qplan.durable import StoreError
from qplan.host.wiring import run_options_for

ASKING = 'pay n=1\nstep id="s" onError="retry=3" { approve message="Pay?" data={n: 2} }\npay n=2'


def asking_hook(event):
    """The options of a run whose hook wants every `pay` approved, before the call or after it."""
    coordinator = Coordinator()
    verdict = HookResult("ask_user", approval_prompt="Sure?")
    coordinator.hooks.register(event, lambda _, data: verdict if data["tool_name"] == "pay" else None)
    return run_options_for(coordinator)


@pytest.mark.parametrize("is_durable", [False, True])
@pytest.mark.parametrize("answer", [True, False, "yes"])
async def test_a_callback_is_asked_once_and_only_true_approves(answer, is_durable, bank, store):
    asked = []

    async def approver(approval):
        asked.append(approval[:2])
        return answer

    running = bank.run(ASKING, store if is_durable else None, approver=approver)
    if answer is True:
        await running
    else:
        with pytest.raises(PlanFailed, match="not approved: Pay") as caught:
            await running
        assert caught.value.code == "rejected"
    assert asked == [("Pay?", {"n": 2})]
    assert bank.calls == ([1, 2] if answer is True else [1])


async def test_with_nobody_to_ask_the_run_fails_whatever_its_policy(bank):
    with pytest.raises(PlanFailed, match="run it in a terminal or with --durable, or pass approver="):
        await bank.run('step id="s" onError="continue" { approve message="Pay?" }\npay n=1', None)
    assert not bank.calls


async def test_a_durable_run_waits_until_it_is_approved(bank, store):
    [wait] = await bank.waits(bank.run(ASKING, store))
    assert wait[1:] == ("approval", 2, "Pay?", {"n": 2})
    assert [(run.status, run.waits) for run in await store.runs()] == [("waiting", [wait])]
    assert await bank.waits(bank.resume(store, retry=True)) == [wait]
    await store.approve("r")
    assert [(run.status, run.waits) for run in await store.runs()] == [("ready", [])]
    with pytest.raises(StoreError, match="waits for no approval"):
        await store.reject("r")
    assert (await bank.resume(store)).status == "completed"
    assert bank.calls == [1, 2]


async def test_a_refusal_is_final(bank, store):
    await bank.waits(bank.run(ASKING, store))
    await store.reject("r")
    for options in ({}, {"retry": True, "approver": lambda _: True}):
        with pytest.raises(PlanFailed, match="not approved"):
            await bank.resume(store, **options)
    assert bank.calls == [1]


async def test_several_approvals_wait_at_once_while_other_work_ends(bank, store):
    source = """
        async pay n=8 -> f
        parallel each i in [1, 2, 3] ignoreErrors=true -> xs {
          if i < 3 { approve message="Pay?" data=i }
          pay n=i -> x; yield x
        }
        return xs
    """
    one, two = await bank.waits(bank.run(source, store))
    assert sorted(bank.calls) == [3, 8]
    with pytest.raises(StoreError, match="several approvals; give the id of one"):
        await store.approve("r")
    await store.approve("r", two.id)
    assert (await store.show("r")).status == "waiting"
    assert await bank.waits(bank.resume(store)) == [one]
    await store.reject("r", one.id)
    assert (await bank.resume(store)).result == [20, 30]
    assert sorted(bank.calls) == [2, 3, 8]


async def test_each_turn_of_a_loop_needs_its_own_answer(bank, store):
    first = await bank.waits(bank.run('each i in [1, 2] { approve message="Pay?"; pay n=i }', store))
    await store.approve("r")
    assert await bank.waits(bank.resume(store)) != first
    assert bank.calls == [1]


async def test_an_answer_that_comes_while_other_branches_run_is_taken_up(bank, store):
    async def answering(call, proceed):
        while call.operation.module == "put" and not (await store.show("r")).waits:
            await asyncio.sleep(0.005)
        if call.operation.module == "put":
            await store.approve("r")
        return await proceed(call)

    await bank.run('parallel { { approve message="Pay?"; pay n=2 }; put n=1 }', store, layers=[answering])
    assert bank.calls == [1, 2]


async def test_a_long_sleep_keeps_no_process_while_the_run_waits(bank, store):
    assert len(await bank.waits(bank.run('parallel { sleep ms=3600000; approve message="Pay?" }', store))) == 1


@pytest.mark.parametrize(("answered", "result"), [(0, "in time"), (7200, "timeout"), (None, "timeout")])
async def test_a_step_timeout_runs_on_while_no_process_does(answered, result, bank, store, monkeypatch):
    source = (
        'step id="s" timeout=3600000 onError="continue" { approve message="Pay?" }\nreturn s.error.code ?? "in time"'
    )
    await bank.waits(bank.run(source, store))
    real = time.time
    if answered is not None:
        monkeypatch.setattr(time, "time", lambda: real() + answered)
        await store.approve("r")
    monkeypatch.setattr(time, "time", lambda: real() + 9000)
    assert (await bank.resume(store)).result == result


@pytest.mark.parametrize(("event", "data", "made"), [("tool:pre", {"n": 1}, []), ("tool:post", 10, [1])])
@pytest.mark.parametrize("is_approved", [True, False])
async def test_a_hook_makes_a_durable_run_wait(event, data, made, is_approved, bank, store):
    [wait] = await bank.waits(bank.run("pay n=1 -> x; return x", store, **asking_hook(event)))
    assert (wait.kind, wait.message, wait.data, bank.calls) == ("approval", "Sure?", data, made)
    await (store.approve if is_approved else store.reject)("r")
    if is_approved:
        assert (await bank.resume(store, **asking_hook(event))).result == 10
        assert bank.calls == [1]
    else:
        with pytest.raises(PermissionDenied, match="was not approved"):
            await bank.resume(store, **asking_hook(event))
        # A result that was withheld is not kept, so a further resume has to ask about its call.
        with pytest.raises(PlanWaiting if made else PermissionDenied):
            await bank.resume(store, **asking_hook(event))
        assert bank.calls == made


async def test_a_hook_asks_the_callback(bank):
    asked = []
    await bank.run("pay n=1", None, **asking_hook("tool:pre"), approver=lambda each: asked.append(each[:2]) or True)
    assert (asked, bank.calls) == ([("Sure?", {"n": 1})], [1])
