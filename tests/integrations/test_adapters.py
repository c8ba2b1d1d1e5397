"""What holds in every framework."""

import asyncio
import io
import re
import subprocess
import sys
from decimal import Decimal

import pytest
from support.frameworks import FRAMEWORKS

from qplan import Limits, PlanFailed

pytestmark = pytest.mark.parametrize("framework", FRAMEWORKS)

REFUNDS = """
mail to="ann@example.com"
refund order="a" amount=5 -> first
print "one down"
refund order="b" amount=first + 1.5 -> second
"""
IN_A_STEP = f'step id="s" onError="retry=2,continue" {{ {REFUNDS} }}'
ASKED = [("refund", {"order": "a", "amount": 5}), ("refund", {"order": "b", "amount": 6.5})]


class Shop:
    def __init__(self):
        self.made = made = []
        self.failures = 0

        def mail(to: str) -> str:
            """Send a mail."""
            made.append(to)
            return "12"

        def refund(order: str, amount: float) -> float:
            """Pay an order back."""
            made.append(order)
            return amount

        def stock(item: str) -> int:
            """How many there are."""
            self.failures -= 1
            if self.failures >= 0:
                raise ValueError("the shelf is busy")
            return len(item)

        self.tools = [mail, refund, stock]
        self.refund = refund


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def hold(framework, shop):
    return lambda *script, **options: framework(script, shop.tools, [shop.refund], **options).hold()


@pytest.mark.parametrize("mode", ["sync", "async", "stream"])
@pytest.mark.parametrize("plan", [REFUNDS, IN_A_STEP], ids=["plain", "in a step"])
def test_two_approvals_and_each_change_once(hold, shop, mode, plan):
    held = hold(plan + '\nreturn second ?? "none"', mode=mode)
    [answer] = held.answers
    assert held.asked == ASKED
    assert shop.made == ["ann@example.com", "a", "b"]
    assert (answer["status"], answer["result"], answer["output"]) == ("completed", 6.5, "one down\n")
    assert [each["module"] for each in answer["changes"]] == ["mail", "refund", "refund"]
    assert (held.model_turns, [*held.shown]) == (2, ["run_plan"])


def test_a_retry_after_the_approvals_asks_and_changes_no_more(hold, shop):
    shop.failures = 2
    held = hold(f'step id="s" onError="retry=2" backoff=1 {{ {REFUNDS}\nstock item="ab" -> n }}\nreturn n')
    assert (held.answers[0]["result"], held.asked, shop.made) == (2, ASKED, ["ann@example.com", "a", "b"])


def test_a_plan_can_pause_in_an_undo_and_the_next_makes_what_was_undone(hold, shop):
    shop.failures = 1
    plan = 'step id="s" { mail to="x" } undo { refund order="a" amount=5 }\nstock item="ab" -> n\nreturn n'
    held = hold(plan, plan)
    failed, again = held.answers
    assert (failed["error"]["undone"], failed["changes"], again["result"]) == (["s"], [], 2)
    assert (held.asked, shop.made) == (ASKED[:1], ["x", "a", "x"])


def test_a_refusal_ends_the_plan_and_the_next_repeats_nothing(hold, shop):
    held = hold(IN_A_STEP, REFUNDS.replace("1.5", "-1"), decide=lambda name, arguments: arguments["amount"] < 6)
    failed, corrected = held.answers
    assert (failed["status"], corrected["status"]) == ("failed", "completed")
    assert "refund was refused" in failed["error"]["message"]
    assert [each["arguments"] for each in failed["changes"]] == [{"to": "ann@example.com"}, ASKED[0][1]]
    assert held.asked == [*ASKED, ("refund", {"order": "b", "amount": 4})]
    assert shop.made == ["ann@example.com", "a", "b"]


def test_branches_ask_together_and_what_was_approved_is_reported(hold, shop):
    plan = "parallel each n in range(4) { refund order=str(n) amount=n }"
    held = hold(plan, decide=lambda name, arguments: arguments["amount"] != 0)
    assert (len(held.asked), sorted(shop.made)) == (4, ["1", "2", "3"])
    assert sorted(each["arguments"]["order"] for each in held.answers[0]["changes"]) == ["1", "2", "3"]


def test_a_step_that_waits_for_approval_loses_no_time_to_a_branch_beside_it(hold):
    step = 'step id="s" timeout=100 { refund order="a" amount=5; sleep ms=1 }'
    assert hold(f"parallel {{ {step}; sleep ms=150 }}").answers[0]["status"] == "completed"


def test_a_future_can_wait_for_its_approval(hold, shop):
    held = hold(
        'async refund order="a" amount=5 -> f; mail to="x" -> sent; join futures=[f] -> all; return [sent, all]'
    )
    assert (held.answers[0]["result"], shop.made) == (["12", [5]], ["x", "a"])


def test_a_result_keeps_its_digits_and_its_first_value_through_a_pause(framework, shop):
    def balances() -> list[Decimal]:
        return [Decimal("12345678901234567890.12")]

    plan = 'balances -> all; set all[0] += 0.01; refund order="a" amount=1; return str(all[0])'
    held = framework([plan], [balances, shop.refund], [shop.refund]).hold()
    assert held.answers[0]["result"] == "12345678901234567890.13"


def test_the_clock_is_read_once(hold):
    held = hold("time now -> before; refund order=str(before) amount=1; return str(before)")
    assert held.answers[0]["result"] == held.asked[0][1]["order"]


def test_variables_last_through_pauses_and_runs(framework, shop):
    script = ["set big = range(50000); set small = 3", 'refund order="a" amount=len(big) -> paid']
    held = framework(script, shop.tools, [shop.refund]).hold()
    held.script.append(("run_plan", {"plan": "return [small, paid]"}))
    assert held.hold().answers[-1]["result"] == [3, 50000]


def test_a_tool_s_error_is_an_error_of_the_plan(hold, shop):
    shop.failures = 2
    held = hold('step id="s" onError="continue" { stock item="a" }\nreturn s.error.module', 'stock item="a"')
    assert (held.answers[0]["result"], held.answers[1]["status"]) == ("stock", "failed")


def test_a_change_that_had_no_answer_is_not_retried(framework):
    made = []

    def send() -> None:
        made.append(1)
        raise TimeoutError

    held = framework(['step id="s" onError="retry=2" backoff=1 { send }'], [send]).hold()
    assert (made, held.answers[0]["changes"][0]["outcome"]) == ([1], "in doubt")


@pytest.mark.parametrize("asks", [False, True])
def test_a_cancelled_run_logs_the_changes(framework, asks, caplog):
    async def pay(n: int) -> None:
        """Pay."""
        if n:
            for task in asyncio.all_tasks():
                task.cancel()
            await asyncio.sleep(5)

    with pytest.raises(asyncio.CancelledError):
        framework(["pay n=0; pay n=1"], [pay], [pay] * asks).hold()
    assert re.findall(r'pay {"n": (.)} \((.*)\)', caplog.text) == [("0", "done"), ("1", "in doubt")]


def test_a_wrong_plan_makes_no_call_and_has_no_new_reach(hold, shop):
    held = hold('mail to="x"; stock itm="a"', 'file read path="x"')
    assert [each["status"] for each in held.answers] == ["invalid", "invalid"]
    assert not shop.made


def test_choosing_tools_and_marking_reads(hold, shop):
    held = hold('stock item="a"; mail to="x"', ("refund", ASKED[0][1]), tools=["stock", "mail"], read_only=["stock"])
    assert [each["module"] for each in held.answers[0]["changes"]] == ["mail"]
    assert (held.shown.keys(), held.asked) == ({"refund", "run_plan"}, ASKED[:1])
    assert "refund" not in held.shown["run_plan"]


def test_the_host_s_stream_gets_each_line_once(hold):
    output = io.StringIO()
    hold(REFUNDS + 'print "two down"', output=output)
    assert output.getvalue() == "one down\ntwo down\n"


def test_a_layer_has_its_say_on_the_outcome_of_a_call_that_was_handed_over(framework):
    made = []

    def pay(n: int) -> str:
        made.append(n)
        if n == 2:
            raise ValueError("no")
        return "secret"

    async def layer(call, proceed):
        try:
            result = await proceed(call)
        except PlanFailed:
            return "handled"
        if call.arguments["n"] == 3:
            raise ValueError("not to be shown")
        return result.replace("secret", "hidden")

    plan = 'pay n=1 -> a; pay n=2 -> b; print a, b; step id="s" onError="retry=1,continue" { pay n=3 }\npay n=4'
    [answer] = framework([plan], [pay], [pay], layers=[layer]).hold().answers
    assert (answer["output"], made) == ("hidden handled\n", [1, 2, 3, 4])
    assert [(each["line"], each["count"]) for each in answer["changes"] if each["outcome"] == "in doubt"] == [(1, 1)]


def test_run_options_hold(hold, shop):
    held = hold("each n in range(5) { mail to=str(n) }", limits=Limits(calls=3))
    assert (held.answers[0]["error"]["code"], shop.made) == ("calls", ["0", "1", "2"])


@pytest.mark.parametrize("wrong", [{"tools": "mail"}, {"read_only": [print]}, {"store": None}, {"limit": 1}])
def test_a_wrong_option_is_named(framework, shop, wrong):
    with pytest.raises(TypeError, match=next(iter(wrong))):
        framework([], shop.tools, **wrong).agent()


def test_a_large_catalogue_is_searched(framework, shop):
    def numbered(number):
        def tool(account: str, first_day: str, last_day: str) -> int:
            return number

        tool.__name__ = f"report_{number}"
        tool.__doc__ = f"Sums up the postings of ledger {number} for an account, between two days."
        return tool

    held = framework(
        [("find_modules", {"query": "pay an order back"})], [*map(numbered, range(60)), *shop.tools]
    ).hold()
    assert len(held.shown["run_plan"]) < 8000
    assert "refund" in held.results[0]


def test_no_other_framework_is_imported(framework):
    own = {"PydanticAI": "pydantic_ai", "OpenAIAgents": "agents", "LangChain": "langchain"}[framework.__name__]
    file = "openai_agents" if own == "agents" else own
    code = f"import sys, qplan.integrations.{file}; print(*{{'pydantic_ai', 'agents', 'langchain'}} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [own]
