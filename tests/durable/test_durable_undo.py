"""`undo` in durable runs: a crash among its blocks, a resume after them, and the same stories on Temporal."""

import asyncio
import os
import signal
from itertools import count
from pathlib import Path

import pytest
from runtime.test_undo import FLIGHT, PAY, STORIES, check_story, retried
from support.travel import TRIP, Agency

from qplan import PlanFailed, PlanWaiting, RunStore, run_qplan
from qplan.durable.sqlite.database import Database


@pytest.mark.parametrize("name", STORIES)
async def test_story(store, name):
    await check_story(name, lambda plan, registry: run_qplan(plan, registry=registry, store=store))


@pytest.mark.parametrize("name", STORIES)
async def test_story_on_temporal(served, name):
    async def run(plan, registry):
        async with served(registry) as store:
            return await store.run(plan)

    await check_story(name, run)


async def status_of(running):
    try:
        return (await running).status
    except (PlanFailed, PlanWaiting) as error:
        return error.ctx.status


async def failed_run(store, plan, script, **options):
    agency = Agency(script)
    assert await status_of(run_qplan(plan, registry=agency.registry, store=store, run_id="r", **options)) == "failed"
    agency.log.clear()
    return agency


@pytest.mark.parametrize(
    ("plan", "script", "story"),
    [
        (TRIP, {"pay": "busy"}, "book flight, book hotel, pay"),
        (f'mail text="a"\n{FLIGHT}mail text="b"\n{PAY}', {"pay": "busy"}, "book flight, pay"),
        (f'{FLIGHT}time -> now\nmail text="${{now}}"\n{PAY}', {"pay": "busy"}, "book flight, pay"),
        (f"{FLIGHT}mail text=ticket\n{PAY}", {"pay": "busy"}, "book flight, mail flight2, pay"),
        (FLIGHT.replace("book", "hold") + PAY, {"pay": "busy"}, "hold flight, pay"),
        (TRIP, {"pay": "busy", "cancel hotel1": "busy"}, "book flight, pay"),
        (retried(f'{FLIGHT}mail text="a"\n{PAY}', "retry=1"), {"pay": "busy busy"}, "book flight, pay"),
        (
            'parallel each x in ["a", "b"] concurrency=1 -> refs {\n'
            'step id="s" { book what=x -> r } undo { cancel ref=r }\nmail text=x\nyield r\n}\npay refs=refs',
            {"pay": "busy"},
            "book a, book b, pay",
        ),
    ],
)
async def test_a_resume_makes_what_was_undone_and_nothing_else(store, plan, script, story):
    agency = await failed_run(store, plan, script)
    assert await status_of(store.resume("r", registry=agency.registry)) == "completed"
    assert agency.story == story


async def test_a_run_can_be_undone_and_resumed_again_and_again(store):
    plan = FLIGHT.replace("book", "hold") + 'mail text="a"\n' + PAY
    agency = await failed_run(store, plan, {"pay": "busy busy busy"})
    assert [await status_of(store.resume("r", registry=agency.registry)) for _ in range(3)][1:] == [
        "failed",
        "completed",
    ]
    assert (agency.booked, agency.log.count("mail a")) == ({"flight4"}, 0)
    holds = [call.state for call in (await store.show("r")).calls if call.call == "hold"]
    assert holds == ["undone", "undone", "undone", "done"]


@pytest.mark.parametrize(
    ("script", "doubted", "before", "after"),
    [
        ({"pay": "doubt"}, "pay", "book flight", "book flight, pay"),
        ({"pay": "busy", "cancel flight1": "doubt"}, "book", "", "book flight, pay"),
    ],
)
async def test_a_resume_waits_on_what_is_in_doubt(store, script, doubted, before, after):
    agency = await failed_run(store, FLIGHT + PAY, script)
    with pytest.raises(PlanWaiting) as waiting:
        await store.resume("r", registry=agency.registry)
    assert ([wait.message for wait in waiting.value.waits], agency.story) == ([doubted], before)
    await store.resume("r", registry=agency.registry, retry=True)
    assert agency.story == after


async def test_a_call_that_was_half_undone_keeps_its_first_result_on_record(store):
    plan = FLIGHT.replace("cancel ref=", 'mail text="sorry"; cancel ref=') + PAY
    agency = await failed_run(store, plan, {"pay": "busy", "cancel flight1": "busy"})
    await store.resume("r", registry=agency.registry, retry=True)
    bookings = [(call.state, call.result) for call in (await store.show("r")).calls if call.call == "book"]
    assert bookings == [("half undone", "flight1"), ("done", "flight2")]


async def test_what_is_made_again_is_reviewed_again(store):
    agency = await failed_run(store, FLIGHT + PAY, {"pay": "busy"}, review=lambda changes: True)
    with pytest.raises(PlanWaiting) as waiting:
        await store.resume("r", registry=agency.registry)
    assert ([change["module"] for change in waiting.value.waits[0].data], agency.log) == (["book"], [])


async def test_an_undo_that_waits_holds_up_the_error_of_another_branch(store):
    agency = Agency({"pay": "busy", "mail a": "slow"})
    trip = TRIP.replace("cancel ref=room", 'approve message="Cancel?"; cancel ref=room')
    plan = f'parallel {{\nstep id="s" onError="continue" {{ {trip} }}\n{{ mail text="a"; fail "no" }}\n}}'
    assert await status_of(run_qplan(plan, registry=agency.registry, store=store, run_id="r")) == "waiting"
    await store.approve("r")
    assert (await status_of(store.resume("r", registry=agency.registry)), agency.booked) == ("failed", set())


class KilledAgency(Agency):
    """Its effects are in a file. Its process is killed at the `fatal` one of its moments, if it gets so far."""

    def __init__(self, path, is_declined, fatal=0):
        super().__init__({"pay": "busy " * 9 * is_declined})
        self._path = path
        self._moments = count(1)
        self._fatal = fatal
        for line in path.read_text().splitlines():
            verb, _, what = line.partition(" ")
            {"book": self._add, "cancel": self.booked.remove}.get(verb, str)(what)
            self.log.append(line)

    def moment(self):
        if next(self._moments) == self._fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    async def _call(self, line, *effect):
        self.moment()
        value = await super()._call(line, *effect)
        self._path.write_text("\n".join(self.log))
        self.moment()
        return value


def run_until_killed(agency, path):
    """In a child process, whose moments are those before and after each effect and each write. False if it ended."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL

    def with_moments(method):
        def watched(*arguments):
            agency.moment()
            result = method(*arguments)
            agency.moment()
            return result

        return watched

    try:
        Database.write = with_moments(Database.write)
        asyncio.run(run_qplan(TRIP, registry=agency.registry, store=RunStore(path), run_id="r"))
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("is_declined", "was_undone"), [(False, False), (True, False), (False, True)])
def test_a_booking_that_is_killed_at_any_point_ends_whole(tmp_path, is_declined, was_undone):
    endings = set()
    for fatal in count(1):
        effects, path = Path(tmp_path, f"{fatal}.txt"), Path(tmp_path, f"{fatal}.db")
        effects.touch()
        if was_undone:
            run_until_killed(KilledAgency(effects, is_declined=True), path)
        if not run_until_killed(KilledAgency(effects, is_declined, fatal), path):
            break
        endings.add(asyncio.run(carry_on(KilledAgency(effects, is_declined), RunStore(path))))
    ending = "failed" if is_declined else "completed"
    assert fatal > 10 and endings == {ending, f"waiting, then {ending}"}


async def carry_on(agency, store):
    """Resume as a person would, who looks up whether a call in doubt has had its effect."""
    status = await status_of(run_qplan(TRIP, registry=agency.registry, store=store, run_id="r"))
    ending = status
    if status == "waiting":
        run = await store.show("r")
        (wait,) = run.waits
        has_acted = len(agency.log) > sum(call.state in ("done", "undone") for call in run.calls)
        result = max((ref for ref in agency.booked if ref[:-1] in wait.data), default=None)
        answer = {"results": {None: result}} if has_acted else {"retry": True}
        status = await status_of(store.resume("r", registry=agency.registry, **answer))
        ending = f"waiting, then {status}"
    kinds = sorted(ref[:-1] for ref in agency.booked)
    assert (kinds, agency.log.count("pay")) == ((["flight", "hotel"], 1) if status == "completed" else ([], 0))
    return ending
