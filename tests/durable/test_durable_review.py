"""A durable run waits for its review, on SQLite and on Temporal."""

import re
from contextlib import asynccontextmanager
from uuid import uuid4

import pytest
from support.desk import Desk, spelled

from qplan import Origins, PermissionDenied, Plan, PlanFailed, PlanInvalid, PlanWaiting, Source, Trusted, action
from qplan.durable import StoreError

PLAN = """
each i in [1, 2] { rate n=2 -> x; step id="s" onError="retry=1" { pay n=x -> r } }
pay n=r.id
"""


@pytest.fixture(params=["sqlite", "temporal"])
def back_end(request, store):
    """Gives the store, and the options of a resume. On Temporal each use has a new worker, which replays the run."""
    served = request.getfixturevalue("served") if request.param == "temporal" else None

    @asynccontextmanager
    async def use(desk, layers=()):
        if served is None:
            yield store, {"registry": desk.registry, "output": desk.output, "layers": layers}
            return
        async with served(desk.registry, layers=layers) as remote:
            yield remote, {"output": desk.output}

    return use


async def question(running):
    with pytest.raises(PlanWaiting) as waiting:
        await running
    [wait] = waiting.value.waits
    assert wait.is_review and wait.kind == "approval"
    return [spelled(change["module"], change["arguments"]) for change in wait.data]


def start(desk, plan, store, options, **more):
    given = {"review": True, "permissions": None, "layers": options.get("layers")}
    return desk.run(plan, store=store, run_id="r", **given | more)


async def test_each_question_waits_and_nothing_is_called_twice(back_end):
    desk = Desk(busy=[21])
    async with back_end(desk) as (store, options):
        assert await question(start(desk, PLAN, store, options, approver=lambda _: True)) == ["pay 21", "pay 22"]
        assert await question(store.resume("r", **options)) == ["pay 21", "pay 22"]
        assert desk.made == []
        await store.approve("r")
        assert await question(store.resume("r", review=False, **options)) == ["pay 122"]
    async with back_end(desk) as (store, options):
        assert (await store.resume("r", review=desk.review, **options)).status == "completed"
    assert (desk.made, desk.questions) == (["pay 21", "pay 21", "pay 22", "pay 122"], [["pay 122"]])
    assert desk.reads == {"rate 2": 2}


async def test_a_rejection_lasts(back_end):
    desk = Desk()
    async with back_end(desk) as (store, options):
        await question(
            start(desk, 'parallel each n in [1, 2, 3] { step id="s" onError="continue" { pay n=n } }', store, options)
        )
        await store.reject("r")
        for review in (None, desk.review):
            with pytest.raises(PermissionDenied, match="refused 3 changes"):
                await store.resume("r", review=review, **options)
    assert desk.made == []


async def test_a_change_that_a_layer_alters_is_shown_as_it_will_be_made(back_end):
    desk = Desk()

    def double(call, proceed):
        return proceed(call.with_arguments({"n": call.arguments["n"] * 2}))

    async with back_end(desk, [double]) as (store, options):
        await start(desk, "pay n=1", store, options, review=desk.review)
    assert desk.questions[-1] == desk.made == ["pay 2"]


async def test_an_untrusted_flow_needs_the_review_that_the_run_has(back_end):
    desk = Desk()

    @action
    def transfer(n: Trusted[int]) -> int:
        return n

    desk.registry.register(transfer)
    plan = "look n=3 -> x; transfer n=x -> sent; return sent"
    async with back_end(desk) as (store, options):
        with pytest.raises(PlanInvalid):
            await start(desk, plan, store, options, review=None)
        assert await question(start(desk, plan, store, options)) == ["transfer 3"]
        await store.approve("r")
        assert (await store.resume("r", **options)).result == 3


async def test_a_resume_knows_the_sources_that_the_plan_began_with(back_end):
    desk = Desk()
    origins = Origins(literals=[Source("inbox", 4, earlier=True)])
    async with back_end(desk) as (store, options):
        await question(start(desk, "pay n=1 -> r; put n=r.ok ? 2 : 3", store, options, origins=origins))
        await store.approve("r")
        with pytest.raises(PlanWaiting) as waiting:
            await store.resume("r", **options)
    assert "inbox" in [source["module"] for source in waiting.value.waits[0].data[0]["sources"]["n"]]


async def test_a_review_that_a_resume_adds_stays(store):
    desk = Desk()
    with pytest.raises(PlanWaiting):
        await desk.run('approve message="Go?"; pay n=1 -> r; pay n=r.id', store=store, run_id="r", review=None)
    await store.approve("r")
    assert await question(store.resume("r", registry=desk.registry, review=True)) == ["pay 1"]
    await store.approve("r")
    assert await question(store.resume("r", registry=desk.registry)) == ["pay 101"]


async def test_temporal_cannot_add_a_review_later(served):
    async with served() as store:
        with pytest.raises(PlanWaiting):
            await store.run('approve message="Go?"; pay n=1', run_id="r")
        with pytest.raises(StoreError, match="started with no review"):
            await store.resume("r", review=True)


async def test_an_approval_is_no_use_for_other_arguments(store):
    desk = Desk()
    desk.registry.register(action(id="fee", pure=True)(lambda: 1))
    await question(desk.run('fee -> x; print "before"; pay n=x; print "after"', store=store, run_id="r", review=True))
    await store.approve("r")
    desk.registry.register(action(id="fee", pure=True)(lambda: 2), replace=True)
    assert await question(store.resume("r", registry=desk.registry, output=desk.output)) == ["pay 2"]
    assert desk.output.getvalue() == "before\n"


async def test_one_report_has_the_differing_calls_of_all_branches(bank, store):
    bank.registry.register(action(id="fee", pure=True)(lambda: 1))
    plan = 'fee -> x; parallel each n in [1, 2, 3] { pay n=n * x; approve message="Go?"; put n=n }'
    await bank.waits(bank.run(plan, store))
    bank.registry.register(action(id="fee", pure=True)(lambda: 2), replace=True)
    with pytest.raises(StoreError) as refusal:
        await bank.resume(store)
    assert str(refusal.value).count("where it called") == 3
    for wait in await bank.waits(bank.resume(store, accept=re.search(r"--accept (\w+)", str(refusal.value))[1])):
        await store.approve("r", wait.id)
    await bank.resume(store)
    assert sorted(bank.calls) == [1, 1, 2, 2, 3, 3]


async def test_a_read_that_failed_ahead_is_not_made_again(back_end):
    desk = Desk()
    plan = 'pay n=1\nstep id="s" onError="continue" { rate n=-1 -> x }\nprint s.error.message\npay n=2'
    async with back_end(desk) as (store, options):
        assert await question(start(desk, plan, store, options)) == ["pay 1", "pay 2"]
        await store.approve("r")
        await store.resume("r", **options)
    assert (desk.reads, desk.output.getvalue()) == ({"rate -1": 1}, "no such rate\n")


async def test_a_resume_after_such_a_read_has_ended_the_run_makes_it_afresh(store):
    desk = Desk()
    await question(start(desk, "pay n=1\nrate n=-1 -> x\npay n=x", store, {}))
    await store.approve("r")
    for reads in (1, 2):
        with pytest.raises(PlanFailed, match="no such rate"):
            await store.resume("r", registry=desk.registry)
        assert (desk.reads, desk.made) == ({"rate -1": reads}, ["pay 1"])


async def test_outside_data_inside_a_saved_plan_waits_for_a_review(back_end):
    desk = Desk()
    desk.registry.register(Plan('@id "bill"\n@params "n"\nlook n=n -> x\npay n=x\npay n=x', registry=desk.registry))
    async with back_end(desk) as (store, options):
        assert await question(start(desk, "bill n=5", store, options)) == ["bill 5"]
        await store.approve("r")
        for _ in range(2):
            assert await question(store.resume("r", **options)) == ["pay 5", "pay 5"]
        assert desk.made == []
        await store.approve("r")
        assert (await store.resume("r", **options)).status == "completed"
    assert desk.made == ["pay 5", "pay 5"]


def test_the_command_line_reviews_a_run_on_temporal(qplan, temporal):
    run_id = uuid4().hex
    place = f"--temporal {temporal} --task-queue {run_id}"
    qplan.start(f"worker -m tools.py {place}")
    waiting = qplan(f"run plan.qp -m tools.py --review --run-id {run_id} {place}", "pay n=1 -> a\npay n=2\nprint a")
    assert (waiting.exit_code, qplan.calls()) == (3, [])
    assert "2 changes" in waiting.stderr
    approve, resume = re.findall(r"`qplan (.*?)`", waiting.stderr)[-2:]
    assert qplan(approve).exit_code == 0
    assert (qplan(resume).exit_code, qplan.calls()) == (0, [1, 2])
    at_once = qplan(f"run plan.qp -m tools.py --review --yes {place}", "pay n=3 -> a\npay n=a")
    assert (at_once.exit_code, qplan.calls()) == (0, [1, 2, 3, 30])
    assert at_once.stderr.count("1 change") == 2
