"""In LangChain a plan waits a moment for each result. That saves time, and must change nothing else."""

import asyncio
import io
import threading
import time

import pytest
from langgraph.config import get_stream_writer
from langgraph.types import Command
from support.frameworks import LangChain

from qplan import Limits
from qplan.events import PlanEnd, PlanStart, Print
from qplan.integrations import lingering

LOOP = "set total = 0\neach n in range(6) { pay n=n -> paid; set total += paid }\nreturn total"
PLANS = [
    LOOP,
    'each n in range(4) { step id="s" onError="retry=1,continue" backoff=1 { pay n=n; check n=n }\nprint s.error }',
    'pay n=9\nstep id="s" { pay n=1; pay n=2 } undo { pay n=-1; pay n=-2 }\ncheck n=1',
    "each n in range(2) { pay n=n; parallel each k in [5, 6] -> all { pay n=k -> p; yield p }\nprint all; pay n=7 }",
    "pay n=0; pay n=1; async pay n=2 -> f; pay n=3; join futures=[f] -> all; pay n=4; pay n=5; return all",
    'pay n=0; step id="s" onError="continue" { parallel each k in [1, 2] { check n=k } }\npay n=3; pay n=4',
    'each n in range(3) { step id="s" timeout=5000 { pay n=n; sleep ms=1; pay n=n } }',
]


class Shop:
    def __init__(self, plan, seconds=0, **options):
        self.paid = paid = []
        self.events = []

        def pay(n: int) -> int:
            paid.append(n)
            time.sleep(seconds)
            return n

        def check(n: int) -> int:
            if n % 2:
                raise ValueError(f"{n} is odd")
            return n

        def ask() -> None: ...

        asking = [ask] if "ask" in plan else []
        self.talk = LangChain([plan], [pay, check, ask], asking, on_event=self.events.append, **options)

    def count(self, kind):
        return sum(isinstance(each, kind) for each in self.events)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_calls_in_turn_need_two_passes(mode, monkeypatch):
    monkeypatch.setattr(lingering, "SECONDS", 60)
    shop = Shop(LOOP, mode=mode)
    assert (shop.talk.hold().answers[0]["result"], shop.paid, shop.count(PlanStart)) == (15, [*range(6)], 2)


@pytest.mark.parametrize("is_reviewed", [False, True])
@pytest.mark.parametrize("plan", PLANS)
def test_the_answer_is_that_of_a_plan_that_runs_again_at_each_call(plan, is_reviewed, monkeypatch):
    def outcome():
        questions = []

        def review(changes):
            questions.append([each.arguments for each in changes])
            return True

        shop = Shop(plan, review=review if is_reviewed else None)
        [answer] = shop.talk.hold().answers
        assert answer["status"] != "invalid", answer
        return (answer, sorted(shop.paid), questions), shop.count(PlanStart)

    monkeypatch.setattr(lingering, "SECONDS", 60)
    lingered, fewer = outcome()
    monkeypatch.setattr(lingering, "SECONDS", 0)
    replayed, passes = outcome()
    assert lingered == replayed
    assert fewer < passes


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_results_that_come_late_repeat_nothing_and_leave_nothing_behind(mode, monkeypatch):
    monkeypatch.setattr(lingering, "SECONDS", 0.005)
    shop = Shop(LOOP, seconds=0.03, mode=mode)
    assert (shop.talk.hold().answers[0]["result"], shop.paid) == (15, [*range(6)])
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    assert shop.count(PlanStart) == shop.count(PlanEnd) == 7


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("before", [1, 2, 5, 12])
def test_a_new_agent_goes_on_from_the_checkpoint(mode, before):
    shop = Shop(f"each n in range({before}) {{ pay n=n }}\nask\n" + LOOP, mode=mode)
    assert (shop.talk.hold().answers[0]["result"], shop.paid) == (15, [*range(before), *range(6)])


async def test_going_back_to_a_checkpoint_does_not_meet_the_plan_that_went_on(monkeypatch):
    monkeypatch.setattr(lingering, "SECONDS", 0.3)
    shop = Shop("pay n=1; pay n=2; ask; pay n=3 -> paid; ask; return paid")
    agent = shop.talk.agent()
    approval = Command(resume={"decisions": [{"type": "approve"}]})
    await agent.ainvoke({"messages": ["Go"]}, shop.talk.config)
    first_question = agent.get_state(shop.talk.config).config
    await agent.ainvoke(approval, shop.talk.config)
    await agent.ainvoke(approval, first_question)
    await agent.ainvoke(approval, shop.talk.config)
    assert (shop.talk.answers[0]["result"], shop.paid) == (3, [1, 2, 3, 3])
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})


@pytest.mark.parametrize(("mode", "limits"), [("sync", Limits()), ("async", Limits(timeout=1, call_timeout=0.1))])
def test_waiting_counts_towards_no_timeout(mode, limits):
    plan = 'step id="s" timeout=1000 { each n in range(5) { pay n=n } }'
    shop = Shop(plan, seconds=0.3, mode=mode, limits=limits)
    assert shop.talk.hold().answers[0]["status"] == "completed"


def test_a_step_s_timeout_holds_after_a_wait():
    shop = Shop('step id="s" timeout=200 { pay n=1; pay n=2; sleep ms=1500 }')
    assert shop.talk.hold().answers[0]["error"]["code"] == "timeout"


def test_invoke_works_inside_a_running_loop():
    async def notebook():
        return Shop(LOOP, mode="sync").talk.hold().answers[0]["result"]

    assert asyncio.run(notebook()) == 15


def test_a_large_result_is_not_stored_again_with_each_call():
    def load() -> str:
        return "x" * 200_000

    def pay(n: int) -> None: ...

    talk = LangChain(["load -> text; each n in range(20) { pay n=n }"], [load, pay]).hold()
    assert sum(len(blob) for _, blob in talk.saver.blobs.values()) < 4 * 200_000


@pytest.mark.parametrize("seconds", [0, 60])
def test_a_loop_that_polls_times_out_however_often_the_plan_runs_again(seconds, monkeypatch):
    monkeypatch.setattr(lingering, "SECONDS", seconds)
    shop = Shop('step id="s" timeout=100 { each n in range(8) { pay n=n; sleep ms=40 } }')
    assert shop.talk.hold().answers[0]["error"]["code"] == "timeout"
    assert len(shop.paid) <= 3


def test_a_pass_that_has_given_up_does_not_fail_on_the_run_s_timeout():
    output = io.StringIO()
    shop = Shop('print "go"; pay n=1; pay n=2', seconds=0.25, mode="sync", limits=Limits(timeout=0.2), output=output)
    shop.talk.hold()
    assert [each.status for each in shop.events if isinstance(each, PlanEnd)] == ["waiting", "waiting", "completed"]
    assert output.getvalue() == "go\n"


def test_a_listener_writes_to_the_stream_of_the_present_run():
    def listener(event):
        if isinstance(event, Print):
            get_stream_writer()(event.text)

    shop = Shop('pay n=1; ask; print "approved"')
    shop.talk.options["on_event"] = listener
    agent = shop.talk.agent()
    agent.invoke({"messages": ["Go"]}, shop.talk.config)
    approval = Command(resume={"decisions": [{"type": "approve"}]})
    assert [*agent.stream(approval, shop.talk.config, stream_mode="custom")] == ["approved"]


@pytest.mark.parametrize("mode", ["sync", "async"])
async def test_a_plan_that_nobody_takes_up_ends_its_pass_and_does_no_more(mode, monkeypatch):
    monkeypatch.setattr(lingering, "SECONDS", 0.05)
    output = io.StringIO()
    plan = """
    step id="s" onError="retry=1,continue" timeout=5000 { print "go"; step id="t" { pay n=1 } undo { pay n=-1 }; ask }
    pay n=2
    """
    shop = Shop(plan, output=output)
    agent = shop.talk.agent()
    given = ({"messages": ["Go"]}, shop.talk.config)
    await (asyncio.to_thread(agent.invoke, *given) if mode == "sync" else agent.ainvoke(*given))
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()
    assert (shop.paid, output.getvalue(), shop.events[-1].status) == ([1], "", "waiting")
    assert shop.count(PlanStart) == shop.count(PlanEnd)
    assert not lingering._kept_loops
