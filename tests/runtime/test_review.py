"""A reviewer sees each change before it is made, in as few questions as can be."""

import asyncio
from contextlib import suppress

import pytest
from support.desk import Desk

from qplan import Change, Limits, PermissionDenied, PlanFailed, RunStore, Source
from qplan.runtime import look_ahead, review

#: A plan, and its questions. The calls of a question are joined by commas.
QUESTIONS = {
    "none": ("look n=1", []),
    "loop": ('each n in [1, 2, 2] { step id="s" { pay n=n } }; pay n=9', ["pay 1,pay 2,pay 2,pay 9"]),
    "while": ("set n = 0; while n < 3 { set n += 1; pay n=n }", ["pay 1,pay 2,pay 3"]),
    "argument": ("pay n=1 -> r; pay n=r.id; pay n=3", ["pay 1,pay 3", "pay 101"]),
    "condition": ("pay n=1 -> r; if r.ok { pay n=2 }; pay n=3", ["pay 1,pay 3", "pay 2"]),
    "set in a branch": ("set n = 2; pay n=1 -> r; if r.ok { set n = 3 }; pay n=n", ["pay 1", "pay 3"]),
    "set again": ("pay n=1 -> r; set r = 2; pay n=r", ["pay 1,pay 2"]),
    "part": ("pay n=1 -> r; set r.id = 2; pay n=r.id", ["pay 1", "pay 2"]),
    "growing": (
        "set ids = []; each n in [1, 2] { pay n=n -> r; set ids += [r.id] }; pay n=ids[1]",
        ["pay 1,pay 2", "pay 102"],
    ),
    "yield": ("each n in [1, 2] -> ids { pay n=n -> r; yield r.id }; pay n=len(ids) + 5", ["pay 1,pay 2", "pay 7"]),
    "continue": (
        "each n in [1, 2] { pay n=n -> r; if not r.ok { continue }; put n=n }",
        ["pay 1,pay 2", "put 1", "put 2"],
    ),
    "break": ("each n in [1, 2] { pay n=n -> r; if not r.ok { break } }; put n=3", ["pay 1,put 3", "pay 2"]),
    "stop": ("pay n=1 -> r; if not r.ok { stop }; pay n=2", ["pay 1", "pay 2"]),
    "jump": (
        'pay n=1 -> r; if not r.ok { jump to="end" }; pay n=2; step id="end" { put n=3 }',
        ["pay 1", "pay 2,put 3"],
    ),
    "jump back": ('set n = 0; step id="a" { set n += 1; pay n=n }; if n < 2 { jump to="a" }', ["pay 1,pay 2"]),
    "fail that ends all": ('each n in [1, 2] { pay n=n -> r; if not r.ok { fail "no" } }', ["pay 1,pay 2"]),
    "fail that is handled": (
        'step id="s" onError="continue" { pay n=1 -> r; if not r.ok { fail "no" }; pay n=2 }; pay n=3',
        ["pay 1,pay 3", "pay 2"],
    ),
    "step result": ('step id="a" { rate n=2 -> x; pay n=1 -> r }; pay n=x; put n=a.r.id', ["pay 1,pay 21", "put 101"]),
    "success is assumed": ('step id="a" onError="continue" { pay n=1 }; if not a.error { pay n=2 }', ["pay 1,pay 2"]),
    "reads": ("pay n=1; rate n=2 -> x; twice n=x -> y; math add a=y b=1 -> z; pay n=z", ["pay 1,pay 43"]),
    "equal reads": ("each i in [1, 2] { rate n=2 -> x; pay n=x }", ["pay 21,pay 22"]),
    "failed read": ('pay n=1; step id="s" onError="continue" { rate n=-1 }; pay n=2', ["pay 1,pay 2"]),
    "other read": ("pay n=1; look n=1; pay n=2", ["pay 1", "pay 2"]),
    "other read of a result": ("pay n=1 -> r; look n=r.id; pay n=2", ["pay 1", "pay 2"]),
    "read of the variables": ("pay n=1 -> paid; nosy -> x; pay n=x", ["pay 1", "pay 101"]),
    "branches": (
        "parallel { { pay n=1 -> r }; { rate n=2 -> x; pay n=2 } }; put n=x; put n=r.id",
        ["pay 1,pay 2,put 21", "put 101"],
    ),
    "a branch out of view": ("parallel { { pay n=1; look n=1; put n=1 }; pay n=2 }", ["pay 1,pay 2", "put 1"]),
    "lanes": (
        "parallel each n in [1, 2, 3, 4] concurrency=2 -> ns { rate n=n -> x; pay n=x; yield n }; put n=len(ns)",
        ["pay 11,pay 21,pay 31,pay 41,put 4"],
    ),
    "futures": ("async pay n=1 -> f; pay n=2; join futures=[f]; pay n=3", ["pay 1,pay 2", "pay 3"]),
    "function": (
        "def bill(n) { rate n=n -> x; pay n=x -> r; return r.id }; each n in [1, 2] { bill n=n -> paid }; put n=paid",
        ["pay 11,pay 21", "put 121"],
    ),
    "function in branches": (
        "def bill(n) { pay n=n -> r; put n=r.id }; parallel each n in [1, 2] concurrency=1 { bill n=n }",
        ["pay 1,pay 2", "put 101", "put 102"],
    ),
    "after a timeout": (
        'step id="a" timeout=5 onError="continue" { look n=60; put n=0 }; if a.error { pay n=1; pay n=2 }',
        ["pay 1,pay 2"],
    ),
    "after a failed branch": (
        'step id="s" onError="continue" { parallel { { look n=60; put n=0 }; rate n=-1 } }; pay n=1; pay n=2',
        ["pay 1,pay 2"],
    ),
}


@pytest.mark.parametrize("name", QUESTIONS)
async def test_what_is_asked_together(name):
    plan, questions = QUESTIONS[name]
    desk, plain = Desk(), Desk()
    ctx = await desk.run(plan)
    assert [",".join(question) for question in desk.questions] == questions
    assert ctx.to_dict() == (await plain.run(plan, review=None, overlap=False)).to_dict()
    assert (sorted(desk.made), desk.reads) == (sorted(plain.made), plain.reads)
    assert sorted(desk.made) == sorted(call for question in desk.questions for call in question)


@pytest.mark.parametrize(
    ("plan", "questions", "made"),
    [
        ('step id="s" onError="retry=1" { pay n=1; pay n=2 }', ["pay 1,pay 2"], "pay 1,pay 2,pay 2"),
        ('step id="s" onError="retry=1" { put n=1; pay n=2 }', ["put 1,pay 2"], "put 1,pay 2,put 1,pay 2"),
        ('each n in [2, 3] { step id="s" onError="retry=1" { pay n=n } }', ["pay 2,pay 3"], "pay 2,pay 2,pay 3"),
        ('step id="s" onError="retry=1" { async pay n=2 -> f; join futures=[f] }', ["pay 2"], "pay 2,pay 2"),
        (
            'step id="s" onError="retry=1" repeat=true { pay n=1; pay n=2 }',
            ["pay 1,pay 2", "pay 1"],
            "pay 1,pay 2,pay 1,pay 2",
        ),
        ('step id="a" onError="continue" { pay n=2 }; pay n=a.error ? 4 : 3', ["pay 2,pay 3", "pay 4"], "pay 2,pay 4"),
        (
            'while true { step id="a" onError="continue" { pay n=2 }; if not a.error { break } }',
            ["pay 2"] * 2,
            "pay 2,pay 2",
        ),
    ],
)
async def test_an_approval_covers_one_call_with_its_retries(plan, questions, made):
    desk = Desk(busy=[2])
    await desk.run(plan)
    assert ([",".join(question) for question in desk.questions], ",".join(desk.made)) == (questions, made)


@pytest.mark.parametrize("is_durable", [False, True])
async def test_the_approval_of_an_idempotent_change_stays_with_its_turn_of_the_loop(is_durable, tmp_path):
    """The second try comes to the other item first. Its `put` looks the same, but has an effect of its own."""
    desk = Desk(busy=[1])
    plan = """
        set tries = 0
        step id="s" onError="retry=1" {
            set tries += 1
            each n in (tries == 1 ? [1, 2] : [2, 1]) { look n=n; put n=0; pay n=n }
        }
    """
    await desk.run(plan, **{"store": RunStore(tmp_path / "runs.db")} if is_durable else {})
    assert desk.made == ["put 0", "pay 1", "put 0", "pay 2", "put 0", "pay 1"]
    assert desk.questions == [["put 0", "pay 1"], ["put 0", "pay 2"]]


@pytest.mark.parametrize("answer", [False, None, 1, "yes"])
async def test_a_refusal_passes_every_policy_and_what_was_made_stands(answer):
    desk = Desk(True, answer)
    plan = """
        pay n=1 -> r; print "one"
        step id="s" onError="retry=2,continue" { pay n=r.id; print "two"; put n=r.id }
        rate n=1
    """
    with pytest.raises(PermissionDenied, match="refused 2 changes"):
        await desk.run(plan)
    assert (desk.made, desk.output.getvalue(), desk.reads) == (["pay 1"], "one\n", {})


async def test_a_refusal_in_a_future_ends_the_plan_at_its_next_call():
    desk = Desk(False)
    with pytest.raises(PermissionDenied):
        await desk.run("async pay n=1 -> f; sleep ms=50; look n=1")
    assert (desk.made, desk.reads) == ([], {})


async def test_a_reviewer_that_fails_ends_the_run():
    desk = Desk()
    with pytest.raises(PlanFailed, match="the review failed: ZeroDivisionError"):
        await desk.run('step id="s" onError="continue" { pay n=1 }', review=lambda changes: 1 / 0)
    assert desk.made == []


async def test_a_change_has_its_line_and_sources_and_is_a_copy():
    desk, seen = Desk(), []

    async def reviewer(changes):
        seen.append(changes[0]._replace(arguments=dict(changes[0].arguments)))
        changes[0].arguments["n"] = 0
        return True

    await desk.run("look n=7 -> x\npay n=x", review=reviewer)
    assert seen == [Change("pay", None, {"n": 7}, 2, {"n": (Source("look", 1),)})]
    assert Change.from_data(seen[0].as_data()) == seen[0] and desk.made == ["pay 7"]


async def test_the_arguments_that_a_layer_gives_are_the_ones_reviewed():
    desk, seen = Desk(), []

    async def double(call, proceed):
        seen.append(call.operation.module)
        return await proceed(call.with_arguments({"n": call.arguments["n"] * 2}))

    await desk.run("pay n=1; rate n=1 -> x; pay n=x", layers=[double])
    assert (desk.questions, desk.made) == ([["pay 2", "pay 21"], ["pay 42"]], ["pay 2", "pay 42"])
    assert seen == ["pay", "rate", "pay"]


async def test_a_read_that_can_carry_data_out_is_reviewed():
    desk = Desk(False)
    plan = """
        fetch url="https://a.example.com/" -> page
        fetch url="https://a.example.com/${page}"
        fetch url="https://b.example.com/${page}"
    """
    with pytest.raises(PermissionDenied):
        await desk.run(plan)
    assert desk.questions == [["fetch https://b.example.com/page"]]
    assert [*desk.reads] == ["https://a.example.com/", "https://a.example.com/page"]


async def test_timeouts_do_not_count_the_time_of_a_question():
    async def slowly(changes):
        await asyncio.sleep(0.4)
        return True

    desk = Desk()
    plan = 'step id="a" timeout=200 onError="continue" { pay n=1; look n=60 }'
    ctx = await desk.run(plan, review=slowly, limits=Limits(call_timeout=0.3))
    assert desk.made == ["pay 1"] and "timeout of 200 ms" in ctx.get("a.error.message")


async def test_a_question_holds_at_most_a_thousand_changes():
    desk = Desk()
    await desk.run("each n in range(2100) { pay n=n }")
    assert [*map(len, desk.questions)] == [1000, 1000, 100]


@pytest.fixture
def short_questions(monkeypatch):
    monkeypatch.setattr(review, "MOST_CHANGES", 5)
    monkeypatch.setattr(look_ahead, "MOST_CHANGES", 5)


async def test_a_long_run_of_changes_is_replayed_only_when_it_doubles(short_questions, monkeypatch):
    begun = []
    monkeypatch.setattr(review, "LookAhead", lambda *arguments: begun.append(1) or look_ahead.LookAhead(*arguments))
    desk = Desk()
    await desk.run("each n in range(320) { pay n=n }")
    assert (len(desk.questions), len(begun)) == (64, 7)


@pytest.mark.parametrize(
    "plan",
    [
        "each n in range(63) { pay n=n -> r }; pay n=r.id",
        "each n in range(60) { if n % 25 == 24 { rate n=n }; pay n=n }",
        "each n in range(60) { pay n=n -> r; if n == 27 { put n=r.id } }",
        "parallel each n in range(60) concurrency=3 { pay n=n }",
        'each n in range(60) { step id="s" onError="continue" { pay n=n }; if s.error EXISTS { put n=n } }',
        'each n in range(60) { step id="s" onError="retry=1" backoff=0 { pay n=n } undo { put n=n } }; fail "no"',
    ],
)
async def test_questions_that_were_gathered_early_are_those_of_a_fresh_look(plan, short_questions, monkeypatch):
    async def history():
        desk = Desk(busy=[23] * ("onError" in plan))
        reads = []
        with suppress(PlanFailed):
            await desk.run(plan, review=lambda changes: reads.append(len(desk.reads)) or desk.review(changes))
        return desk.questions, sorted(desk.made), reads

    gathered_early = await history()
    monkeypatch.setattr(review, "LookAhead", lambda *arguments: look_ahead.LookAhead(*arguments[:-1], 5))
    assert gathered_early == await history() and len(gathered_early[1]) >= 60


async def test_look_aheads_that_find_nothing_take_linear_work(monkeypatch):
    work, count = [], review._work_of
    monkeypatch.setattr(review, "_WORK_AT_FIRST", 500)
    monkeypatch.setattr(review, "_work_of", lambda run: work.append(count(run) * (not run.review)) or count(run))
    desk = Desk()
    await desk.run("each n in range(400) { look n=1; pay n=n }")
    assert len(desk.made) == 400 and sum(work) < 20_000  # Replaying at every turn would take 240,000.


async def test_a_table_is_not_sorted_again_for_each_question(monkeypatch):
    again = []
    invoke = look_ahead.invoke_inline
    monkeypatch.setattr(look_ahead, "invoke_inline", lambda *call: again.append(call[2].label) or invoke(*call))
    desk = Desk()
    plan = "list sort items=[3, 1, 2] -> xs; each n in xs { look n=n; math add a=n b=1 -> m; pay n=m; put n=m }"
    await desk.run(plan)
    assert desk.questions == [[f"pay {n}", f"put {n}"] for n in (2, 3, 4)]
    assert set(again) == {"math add"}


async def test_true_needs_a_store():
    with pytest.raises(TypeError, match="pass store="):
        await Desk().run("pay n=1", review=True)
