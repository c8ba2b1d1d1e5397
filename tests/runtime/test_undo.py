"""What an `undo` takes back is made again, and nothing else is. The durable runs are held to `STORIES` too."""

import asyncio

import pytest
from support.travel import TRIP, Agency

from qplan import LimitExceeded, Limits, PermissionDenied, Plan, PlanFailed, PlanTool, run_qplan

FLIGHT = 'step id="flight" { book what="flight" -> ticket } undo { cancel ref=ticket }\n'
PAY = "pay refs=[ticket]\n"


def retried(body, policy="retry=2", header=""):
    return f'step id="trip" onError="{policy}" {header} {{\n{body}}}\n'


#: A plan, how its calls go, what it does, and its status.
STORIES = {
    "a retry books again": (
        retried('mail text="hi"\n' + TRIP),
        {"pay": "busy"},
        "mail hi, book flight, book hotel, cancel hotel1, cancel flight1, book flight, book hotel, pay",
        "completed",
    ),
    "equal calls of an undo are all made": (
        retried('step id="s" { mail text="on" } undo { mail text="off" }\npay refs=[]\n', "retry=1"),
        {"pay": "busy busy"},
        "mail on, mail off, mail on, mail off",
        "failed",
    ),
    "an idempotent change gets a new key": (
        retried(FLIGHT.replace("book", "hold") + PAY),
        {"pay": "busy"},
        "hold flight, cancel flight1, hold flight, pay",
        "completed",
    ),
    "a change that one try made and the next one kept": (
        retried('step id="s" { book what="flight" -> ticket; mail text="a" } undo { cancel ref=ticket }\n' + PAY),
        {"mail a": "busy", "pay": "busy"},
        "book flight, mail a, cancel flight1, book flight, mail a, pay",
        "completed",
    ),
    "an outer retry books what an inner step has undone": (
        retried(f'step id="inner" onError="continue" {{ {FLIGHT} mail text="a" }}\npay refs=[]\n'),
        {"mail a": "busy", "pay": "busy"},
        "book flight, cancel flight1, book flight, mail a, pay",
        "completed",
    ),
    "no retry after a failed undo": (
        retried(TRIP),
        {"pay": "busy", "cancel hotel1": "busy"},
        "book flight, book hotel, cancel flight1",
        "failed",
    ),
    "a later retry keeps what an undo could not take back": (
        retried(f'step id="inner" onError="continue" {{ {FLIGHT} mail text="a" }}\n{PAY}'),
        {"mail a": "busy", "cancel flight1": "busy", "pay": "busy"},
        "book flight, mail a, pay",
        "completed",
    ),
    "no retry after an undo in doubt": (
        retried(f'step id="inner" onError="continue" {{ {FLIGHT} mail text="a" }}\npay refs=[]\n'),
        {"mail a": "busy", "cancel flight1": "doubt", "pay": "busy"},
        "book flight, cancel flight1",
        "failed",
    ),
    "an undo has retries of its own": (
        FLIGHT.replace("cancel ref=ticket", 'step id="u" onError="retry=1" { mail text="u"; cancel ref=ticket }') + PAY,
        {"pay": "busy", "cancel flight1": "busy"},
        "book flight, mail u, cancel flight1",
        "failed",
    ),
    "an undo waits for its step's future": (
        retried('step id="s" { async book what="car" -> f } undo { mail text="off" }\npay refs=[]\n'),
        {"book car": "slow", "pay": "busy slow"},
        "book car, mail off, book car, pay",
        "completed",
    ),
    "an undo's own future ends before the next undo": (
        FLIGHT + 'step id="s" { } undo { async mail text="off" -> f }\n' + PAY,
        {"mail off": "slow", "pay": "busy"},
        "book flight, mail off, cancel flight1",
        "failed",
    ),
    "a failed branch cancels another that has booked": (
        f'parallel {{\n{{ {FLIGHT} until begun="never" }}\n{{ until begun="until never"; fail "no" }}\n}}',
        {},
        "book flight, cancel flight1",
        "failed",
    ),
    "a failed branch does not cut an undo short": (
        f'parallel {{\nstep id="s" onError="continue" {{ {TRIP} }}\n{{ until begun="cancel hotel1"; fail "no" }}\n}}',
        {"pay": "busy", "cancel hotel1": "slow", "cancel flight1": "slow"},
        "book flight, book hotel, cancel hotel1, cancel flight1",
        "failed",
    ),
    "steps that completed in a function": (
        'def reserve(what) {\nstep id="s" { book what=what -> ref } undo { cancel ref=ref }\nreturn ref\n}\n'
        + retried('reserve what="car" -> a\nreserve what="car" -> b\npay refs=[a, b]\n'),
        {"pay": "busy"},
        "book car, book car, cancel car2, cancel car1, book car, book car, pay",
        "completed",
    ),
}


async def check_story(name, run):
    plan, script, story, status = STORIES[name]
    agency = Agency(script)
    try:
        ctx = await run(plan, agency.registry)
    except PlanFailed as error:
        ctx = error.ctx
    assert (agency.story, ctx.status) == (story, status)


@pytest.mark.parametrize("name", STORIES)
async def test_story(name):
    await check_story(name, lambda plan, registry: run_qplan(plan, registry=registry))


async def failure_of(plan, agency, **options):
    with pytest.raises(PlanFailed) as caught:
        await run_qplan(plan, registry=agency.registry, **options)
    return caught.value


async def test_the_error_says_what_was_undone_and_what_was_not():
    error = await failure_of(TRIP, Agency({"pay": "busy", "cancel hotel1": "busy"}))
    assert (error.line, error.undone, [each.line for each in error.undo_errors]) == (3, ["flight"], [2])
    assert "cannot pay; the undo of the step 'hotel' failed too" in str(error)
    assert str(error).endswith("cannot cancel hotel1) (undone: flight)")


async def test_branches_are_undone_latest_first():
    agency = Agency({"book a": "slow"})
    plan = 'parallel each x in ["a", "b"] { step id="s" { book what=x -> r } undo { cancel ref=r } }\nfail "no"'
    await failure_of(plan, agency)
    assert agency.story == "book b, book a, cancel a1, cancel b1"


async def test_a_timeout_does_not_cut_an_undo_short():
    agency = Agency({"pay": "busy", "cancel hotel1": "slow"})
    plan = retried(f'step id="s" onError="continue" {{ {TRIP} }}\n', "continue", "timeout=80")
    ctx = await run_qplan(plan, registry=agency.registry)
    assert (ctx.get("trip.error.code"), agency.booked) == ("timeout", set())


async def test_a_cancelled_run_undoes_nothing():
    agency = Agency()
    running = asyncio.ensure_future(run_qplan(FLIGHT + "sleep ms=60000", registry=agency.registry))
    while not agency.log:
        await asyncio.sleep(0.001)
    running.cancel()
    await asyncio.wait([running])
    assert agency.story == "book flight"


async def test_a_limit_ends_the_undoing_and_names_the_first_error():
    agency = Agency({"pay": "busy"})
    error = await failure_of(TRIP, agency, limits=Limits(calls=4))
    assert (type(error), agency.booked) == (LimitExceeded, {"flight1"})
    assert "cannot pay" in error.message


async def test_the_changes_of_all_undos_are_reviewed_together():
    agency, questions = Agency({"pay": "busy"}), []

    def review(changes):
        questions.append([(each.label, *each.arguments.values()) for each in changes])
        return True

    await failure_of(TRIP, agency, review=review)
    assert questions[0] == [("book", "flight"), ("book", "hotel")]
    assert questions[-1] == [("cancel", "hotel1"), ("cancel", "flight1")]
    assert agency.booked == set()


async def test_an_undo_that_the_reviewer_refuses_is_not_made():
    agency = Agency({"pay": "busy"})
    error = await failure_of(TRIP, agency, review=lambda changes: changes[0].label != "cancel")
    assert (type(error), agency.booked) == (PermissionDenied, {"flight1", "hotel1"})


def test_an_undo_is_among_the_effects_and_flows():
    plan = 'book what="a" -> a\nstep id="s" { book what="b" -> b } undo { cancel ref=b }\nset b = a\npay refs=[b]'
    effects = Plan(plan, registry=Agency().registry).effects
    (flow,) = [each for each in effects.flows if each.module == "cancel"]
    assert "cancel" in effects.changes
    assert [source.line for source in flow.arguments["ref"]] == [2]
    assert 4 in [source.line for source in flow.when]


async def test_the_next_plan_makes_what_was_undone_and_nothing_else():
    agency = Agency({"pay": "busy"})
    tool, plan = PlanTool(agency.registry), 'mail text="hi"\n' + TRIP
    answer = await tool.run(plan)
    assert [change.module for change in answer.changes] == ["mail"]
    assert answer.to_dict()["error"]["undone"] == ["hotel", "flight"]
    assert (await tool.run(plan)).status == "completed"
    assert (agency.log.count("mail hi"), agency.booked) == (1, {"flight2", "hotel2"})


async def test_a_plan_can_undo_what_an_earlier_one_made():
    agency = Agency({"pay": "busy busy"})
    tool = PlanTool(agency.registry)
    await tool.run('book what="flight" -> ticket\nmail text="off"\n' + PAY)
    plan = FLIGHT.replace("cancel ref=ticket", 'cancel ref=ticket; mail text="off"') + PAY
    assert (await tool.run(plan)).changes == []
    await tool.run(plan)
    assert agency.story == "book flight, mail off, cancel flight1, mail off, book flight, pay"


@pytest.mark.parametrize(("ending", "status"), [("busy", "completed"), ("doubt", "failed")])
async def test_the_next_plan_does_not_book_again_after_a_failed_undo(ending, status):
    agency = Agency({"pay": "busy", "cancel flight1": ending})
    tool = PlanTool(agency.registry)
    await tool.run(FLIGHT + PAY)
    assert ((await tool.run(FLIGHT + PAY)).status, agency.log.count("book flight")) == (status, 1)
