"""Looks, questions, refusals, typed results and saved plans, with a scripted model behind a real server."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import pytest
from pydantic import BaseModel

from qplan import (
    CannotPlan,
    ModuleError,
    ModuleRegistry,
    NeedsInput,
    PermissionDenied,
    Plan,
    PlanFailed,
    Planner,
    RepairsExhausted,
    RunStore,
    action,
    run_qplan,
)
from qplan.planner.summaries import variables_text

LOOK = "@look\nshop orders -> rows\nprint rows[0]\nreturn rows[0]"
COUNT = 'return len([r for r in rows if r.state == "Öffen"])'


class Shop:
    def __init__(self):
        self.reads = 0
        self.sent = []

    @action(read_only=True)
    def orders(self, state: str = "") -> list[dict]:
        self.reads += 1
        return [
            {"who": f"Zelda {n}", "state": ["Öffen", "done"][n % 2], "total": f"1.23{n % 10},50 €"} for n in range(500)
        ]

    @action
    def send(self, to: str) -> None:
        if to == "nobody":
            raise ModuleError("no such address")
        self.sent.append(to)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def planner(chat, shop):
    return lambda *replies, **options: Planner(chat.will_say(*replies), ModuleRegistry([shop]), **options)


def yes(_):
    return True


async def test_a_look_keeps_its_variables_and_shows_formats_but_no_value(planner, chat, shop, capsys):
    ctx = await planner(LOOK, COUNT).run("Count the open orders")
    assert (ctx.result, shop.reads, capsys.readouterr().out) == (250, 1, "")
    for piece in ("rows: [{who: text, state: text, total: text}]", "500 items", '"9.999,99 €" (500)', "1 look left"):
        assert piece in chat.heard()
    assert not any(value in chat.heard() for value in ("Zelda", "ffen", "1.23"))


async def test_with_show_values_it_sees_a_bounded_sample(planner, chat):
    await planner(LOOK, COUNT, show_values=True).run("Count the open orders")
    report = chat.requests[-1].body["messages"][-1]["content"]
    assert '"Öffen" (250), "done" (250)' in report and 'It returned: {"who":"Zelda 0"' in report
    assert "Zelda 250" not in report and len(report) < 6000


def test_the_summary_of_any_data_is_bounded_and_stays_in_its_lines():
    wide = {f"field{n}": "x\n- evil: text\x1b" * 500 for n in range(90)}
    text = variables_text({f"v{n}": [wide] * 3 for n in range(12)}, show_values=True)
    assert len(text) < 50_000 and "\x1b" not in text and "\n- evil" not in text


async def test_the_next_plan_is_checked_against_what_the_look_found(planner, chat):
    assert (await planner(LOOK, "return rows[0].stat + 1", COUNT).run("Count")).result == 250
    assert "did you mean 'state'" in chat.heard()


@pytest.mark.parametrize(
    "reply", ["@look\n```qplan\nshop orders -> rows\n```", "```qplan @look\nshop orders -> rows\n```"]
)
async def test_a_mark_outside_the_fence_still_makes_a_look(planner, reply):
    assert (await planner(reply, COUNT).run("Count")).result == 250


async def test_a_look_may_only_read_and_only_so_often(planner, chat, shop):
    replies = ['@look\nshop send to="bo"', LOOK, LOOK, COUNT]
    assert (await planner(*replies, max_looks=1).run("Count", approve=yes)).result == 250
    assert "a look may only read" in chat.heard(1) and "no look left" in chat.heard()
    assert (shop.reads, shop.sent) == (1, [])


async def test_plan_runs_nothing_so_it_offers_no_look(planner, chat, shop):
    assert (await planner(LOOK, "return 1").plan("Count")).source == "return 1\n"
    assert "@look" not in chat.heard(0) and shop.reads == 0


async def test_a_failed_look_is_told_and_a_denied_one_ends_the_task(planner, chat):
    failing = '@look\nshop orders -> rows\nfile read path="gone.txt"'
    assert (await planner(failing, COUNT).run("Count")).result == 250
    assert "The look failed" in chat.heard()
    with pytest.raises(PermissionDenied):
        await planner('@look\nset name = "../x"\nfile read path=name').run("Count")


async def test_no_look_follows_a_change(planner, chat, shop):
    replies = ['shop send to="bo"; shop send to="nobody"', LOOK, 'shop send to="bo"']
    await planner(*replies).run("Mail", approve=yes)
    assert (shop.reads, shop.sent) == (0, ["bo"])


async def test_with_a_store_only_the_plans_are_stored(planner):
    store = RunStore("runs.db")
    await planner(LOOK, 'shop send to="nobody"', COUNT).run("Count", store=store, run_id="job", approve=yes)
    assert {run.id: run.status for run in await store.runs()} == {"job": "failed", "job-2": "completed"}


@pytest.mark.parametrize(
    "reply",
    [
        '@ask "Which Bo?"',
        '```qplan\n@title "Mail"\n@ask "Which Bo?"\nshop send to="bo"\n```',
        "I must ask.\n`@ask Which Bo?`",
        '<think>@cannot "x"</think>\n@ask "Which Bo?"\n```qplan\nshop send to="bo"\n```',
    ],
)
async def test_a_question_costs_no_repair_and_runs_nothing(planner, shop, reply):
    with pytest.raises(NeedsInput) as asked:
        await planner(reply, max_repairs=0).run("Mail Bo", approve=yes)
    assert (asked.value.message, shop.sent) == ("Which Bo?", [])


async def test_a_refusal_after_a_look_and_one_that_is_only_text_in_a_plan(planner):
    with pytest.raises(CannotPlan, match="No fax here"):
        await planner(LOOK, '```qplan\n@cannot "No fax here"\n```').run("Fax it")
    assert (await planner('```qplan\nreturn "a\n@cannot b"\n```').run("Quote")).result == "a\n@cannot b"


async def test_a_question_after_a_change_does_not_invite_a_second_start(planner):
    with pytest.raises(PlanFailed, match=r"(?s)no such address.*Who else\?"):
        await planner('shop send to="bo"; shop send to="nobody"', '@ask "Who else?"').run("Mail", approve=yes)


@dataclass
class Line:
    who: str
    state: Literal["Öffen", "done"]


class Report(BaseModel):
    count: int
    day: date | None = None
    lines: list[Line] = []


async def test_the_result_is_given_as_its_type(planner, chat):
    plan = 'shop orders -> rows\nreturn count=len(rows) day="2027-01-31" lines=rows[0:1]'
    ctx = await planner(plan).run("Report", output_type=Report)
    assert ctx.output == Report(count=500, day=date(2027, 1, 31), lines=[Line("Zelda 0", "Öffen")])
    assert '"required":["count"]' in chat.heard()
    assert (await planner("return [1, 2]").run("List", output_type=tuple[int, int])).output == (1, 2)
    assert (await planner("return 3").run("Three")).output == 3


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("return n", "result must be an object, but this is a whole number"),
        ("return {count: str(n)}", "result.count must be a whole number, but this is text"),
        ("return {lines: [], n: n}", "lacks the field 'count'"),
        ("return count=n line=[]", "did you mean 'lines'"),
        ("return {count: n, lines: [{who: str(n)}]}", r"result.lines\[0\] lacks the field 'state'"),
        ('return {count: 1, day: "soon"}', "result.day: Input should be a valid date"),
        ("if n > 0 { return count=n }", "can end without returning"),
        ('step id="a" { return count=n }', "can end without returning"),
    ],
)
async def test_a_result_that_cannot_fit_is_refused_before_any_call(planner, shop, ending, message):
    with pytest.raises(RepairsExhausted, match=message):
        await planner(f"shop orders -> rows; set n = len(rows)\n{ending}", max_repairs=0).run("Go", output_type=Report)
    assert shop.reads == 0


async def test_a_result_that_turns_out_not_to_fit_is_planned_again_and_nothing_is_repeated(planner, chat, shop):
    start = 'shop send to="bo"; shop orders -> rows\nreturn count='
    ctx = await planner(start + "rows[0].who", start + "len(rows)").run("Go", output_type=Report, approve=yes)
    assert (ctx.output.count, shop.sent) == (500, ["bo"])
    assert "result.count: Input should be a valid integer" in chat.heard() and "Zelda" not in chat.heard()


async def test_a_plan_declares_the_params_that_it_reads(planner):
    plan = await planner('@title "Twice"\nreturn n * 2').plan("Double it", params={"n": 4, "unused": 1})
    assert Plan(plan.source).meta.params == ("n",)
    assert (await plan.run(params={"n": 4, "unused": 1})).result == 8


@pytest.mark.parametrize(
    ("replies", "reads"),
    [
        (["@look\nshop orders state=state -> rows\nprint rows\nreturn rows", '@title "Count"\n' + COUNT], 1),
        ([LOOK, '@look\nset rows = rows[0:10]\nfail "stop"', COUNT], 1),
        ([LOOK, "@look\nshop orders -> unused", COUNT], 1),
        (["@look\ndef load() { shop orders -> all; return all }\nload -> rows", COUNT], 1),
        ([LOOK, "shop orders -> rows\n" + COUNT], 1),
    ],
)
async def test_a_saved_plan_brings_the_looks_that_it_needs(planner, shop, replies, reads, capsys):
    plans = []
    writer = planner(*replies)
    ctx = await writer.run("Count", on_plan=lambda plan, _: plans.append(plan), params={"state": "x"})
    shop.reads = 0
    saved = Plan(writer.standalone_source(plans[-1]), registry=writer.registry)
    again = await saved.run(params=dict.fromkeys(saved.meta.params, "x"))
    assert (again.result, shop.reads, capsys.readouterr().out) == (ctx.result, reads, "")


async def test_ai_gets_the_planners_model_and_its_tokens_are_counted(planner):
    writer = planner('ai "Name a colour" -> colour\nreturn colour', "Teal", "return 1")
    assert (await writer.run("A colour")).result == "Teal"
    both = writer.usage.total_tokens
    await writer.run("One")
    assert both == 2 * (writer.usage.total_tokens - both) > 0
    with pytest.raises(PlanFailed, match="no model is mounted"):
        await run_qplan('ai "Hi"', registry=writer.registry)
