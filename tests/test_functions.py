"""Functions and saved plans from Python and the command line. `tests/cases/functions.yaml` has the language's rules."""

import io
import subprocess
import sys
import time

import pytest

from qplan import (
    ExecutionContext,
    LimitExceeded,
    Limits,
    ModuleRegistry,
    PermissionDenied,
    Plan,
    PlanFailed,
    PlanWaiting,
    RunStore,
    action,
    run_qplan,
    run_qplan_sync,
    validate,
)
from qplan.tooling.flowchart import flowchart
from qplan.tooling.layout import format_plan


@pytest.fixture
def bank():
    """A registry, with the payments that were made and their idempotency keys."""
    made = []

    @action
    async def pay(amount: int, ctx: ExecutionContext) -> int:
        made.append((amount, ctx.call_id))
        return len(made)

    @action(read_only=True)
    async def check(fail: bool = True) -> None:
        if fail:
            raise RuntimeError("busy")

    registry = ModuleRegistry([pay, check])
    registry.made = made
    return registry


# Functions


def test_an_error_names_each_call_that_led_to_it():
    source = 'def inner(n) {\n return 1 / n\n}\ndef outer(n) { return inner(n) }\nstep id="a" {\n print outer(0)\n}'
    with pytest.raises(PlanFailed) as failure:
        run_qplan_sync(source)
    assert (failure.value.line, failure.value.step) == (2, "a")
    assert str(failure.value).endswith("(in inner, called on line 4; in outer, called on line 6)")


def test_an_error_hides_a_functions_credentials():
    source = 'def f() { echo v="abcdefgh" + 12345678 -> got; set api_token = got.v; print 1; fail "bad ${got.v}" }\nf'
    with pytest.raises(PlanFailed, match="bad") as failure:
        run_qplan_sync(source)
    assert "abcdefgh" not in str(failure.value)


def test_effects_include_those_of_functions(bank):
    plan = Plan('def save(n) { pay amount=n; file write path="a.txt" data=n }\nsave n=1', registry=bank)
    assert (plan.effects.changes, plan.effects.writes) == (("file write", "pay"), ("a.txt",))


async def test_steps_inside_are_reported_under_the_functions_name(bank):
    source = 'def f() { check fail=false; step id="a" { pay amount=1 } }\nstep id="a" { f; f }'
    seen = []
    run = Plan(source, registry=bank).start(on_event=seen.append)
    await run
    assert (run.steps["a"].runs, run.steps["f.a"].runs) == (1, 2)
    assert [each.step for each in seen if each.type == "call_start"] == ["a", "f.a"] * 2


async def test_a_durable_run_waits_inside_a_function_and_repeats_nothing(bank, tmp_path):
    source = """
        def refund(n) {
          pay amount=n
          step id="ask" timeout=60000 { if n == 2 { approve message="More?" } }
          pay amount=n -> receipt
          return receipt
        }
        refund n=1 -> first
        parallel each n in [2, 3] concurrency=1 -> others { refund n=n -> receipt; yield receipt }
        refund n=1 -> last
        return [first, others, last]
    """
    store = RunStore(tmp_path / "runs.db")
    with pytest.raises(PlanWaiting):
        await run_qplan(source, registry=bank, store=store, run_id="r")
    await store.approve("r")
    assert (await store.resume("r", registry=bank)).result == [2, [4, 6], 8]
    assert [amount for amount, _ in bank.made] == [1, 1, 2, 2, 3, 3, 1, 1]
    assert len({key for _, key in bank.made}) == 8


async def test_a_reviewer_sees_the_changes_of_each_call_at_once(bank):
    source = """
        def half(n) { return n / 2 }
        def refund(n) { pay amount=half(n) -> receipt; pay amount=n; return receipt }
        each n in [2, 2, 4] { refund n=n -> receipt }
        refund n=receipt * 2
    """
    asked = []
    await run_qplan(source, registry=bank, review=lambda changes: asked.append(changes) or True)
    assert [[each.arguments["amount"] for each in changes] for changes in asked] == [[1, 2, 1, 2, 2, 4], [5, 10]]
    assert [amount for amount, _ in bank.made] == [1, 2, 1, 2, 2, 4, 5, 10]


async def test_a_retry_waits_for_a_thread_that_a_function_left_running():
    running, most = [], []

    @action(read_only=True)
    def slow() -> None:
        running.append(1)
        most.append(len(running))
        time.sleep(0.1)
        running.pop()

    source = 'def f() { slow }\nstep id="a" timeout=20 onError="retry=1,continue" { f }'
    await run_qplan(source, registry=ModuleRegistry([slow]))
    assert most == [1, 1]


def test_checking_stays_quick_where_each_function_calls_the_last_with_other_shapes():
    lines = ["def f0(x) { return x }"]
    lines += [f"def f{n}(x) {{ return [f{n - 1}([x]), f{n - 1}({{a: x}})] }}" for n in range(1, 40)]
    assert [each.code for each in validate("\n".join([*lines, "print f39(1)"])).diagnostics] == ["limit"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def f(x):\n  return x\nprint 1", "takes braces"),
        ("def f(x: int) { return x }\nprint f(1)", "no types"),
        ("def f { }", "name and parentheses"),
        ("def f(a, b) { }\nprint f(a=1, 2)", "cannot follow a named one"),
        ("def f(a) { print a }\nf(1)", "f name=value"),
    ],
)
def test_a_habit_from_another_language_gets_one_error_with_the_fix(source, words):
    [found] = validate(source).diagnostics
    assert words in str(found)


def test_layout_and_flowchart():
    source = 'FUNCTION f( a,b = [1] ){step id="s"{return a}}\nstep id="s" {print f(1,b = 2)}'
    assert format_plan(source).startswith('def f(a, b=[1]) {\n  step id="s" {\n')
    assert "print f(1, b=2)" in format_plan(source)
    chart = flowchart(source)
    assert '-.->|"calls"|' in chart and "end of f" in chart
    assert " step1[[" in chart and " f0step1[[" in chart


# Saved plans


def with_plan(registry, source):
    return registry.register(Plan(f'@id "saved"\n{source}', registry=registry))


def test_a_plan_is_a_module(bank):
    with_plan(bank, '@title "Pay twice"\n@params "n, note?"\npay amount=n; print note; return total=n / 3, note=note')
    output = io.StringIO()
    ctx = run_qplan_sync("saved n=1 -> r; return r.total * 3", registry=bank, output=output)
    assert (ctx.result, output.getvalue()) == (1, "null\n")
    module = bank.describe("saved")
    assert (module.description, module.operations[None].is_change) == ("Pay twice", True)
    for wrong, code in [("saved", "missing-argument"), ("saved n=1 m=2", "unknown-argument")]:
        assert [each.code for each in validate(wrong, registry=bank).diagnostics] == [code]
    assert validate("saved n=1 -> r; print r.totl", registry=bank).diagnostics[0].code == "unknown-field"


@pytest.mark.parametrize(
    ("body", "source"),
    [
        ('csv parse text="a\\n1" -> rows; return rows', "saved -> rows; print rows[0].stage"),
        ('@params "rows"\nprint rows[0].stage', 'csv parse text="a\\n1" -> rows; saved rows=rows'),
    ],
)
def test_rows_keep_their_columns_through_a_plan(bank, body, source):
    with pytest.raises(PlanFailed, match=r"stage is missing: rows\[0\] has the fields a"):
        run_qplan_sync(source, registry=with_plan(bank, body))


def test_what_a_plan_has_undone_is_told_once(bank):
    with pytest.raises(PlanFailed) as caught:
        run_qplan_sync("saved", registry=with_plan(bank, 'step id="s" { pay amount=1 } undo { }\nfail "no"'))
    assert str(caught.value).count("(undone: s)") == 1


def test_a_plan_needs_an_id_and_is_read_only_if_its_calls_are(bank):
    with pytest.raises(ValueError, match="@id"):
        bank.register(Plan('@params "n"'))
    assert with_plan(bank, "check fail=false").describe("saved").operations[None].read_only


@pytest.mark.parametrize(("body", "payments"), [("pay amount=1\ncheck", 1), ("check\npay amount=1", 0)])
def test_a_plan_that_fails_after_a_change_is_not_tried_again(bank, body, payments):
    tries = []
    source = '\nstep id="a" onError="retry=2" { saved }'
    with pytest.raises(PlanFailed, match=r"line 2, step a, module saved: in the plan 'saved', line \d.*busy"):
        run_qplan_sync(source, registry=with_plan(bank, body), on_event=lambda event: tries.append(event.type))
    assert (len(bank.made), tries.count("step_retry")) == (payments, 0 if payments else 2)


@pytest.mark.parametrize("path", ['"../outside.txt"', '"../" + "outside.txt"'])
def test_a_plan_has_its_callers_permissions(bank, path):
    with_plan(bank, f"file write path={path} data=1")
    with pytest.raises(PermissionDenied):
        run_qplan_sync('step id="a" onError="continue" { saved }', registry=bank)


def test_a_plans_arguments_are_walked_only_if_they_may_hold_a_future(bank, monkeypatch):
    with_plan(bank, '@params "items"\nreturn len(items)')
    with pytest.raises(PlanFailed, match="a future has no value"):
        run_qplan_sync("async sleep -> f; set items = [f]; saved items=items", registry=bank)
    monkeypatch.setattr("qplan.params.adopt", None)
    assert run_qplan_sync("saved items=range(9) -> n", registry=bank).get("n") == 9


def test_its_calls_count_against_its_callers_limit(bank):
    with pytest.raises(LimitExceeded):
        run_qplan_sync("saved; saved", registry=with_plan(bank, "pay amount=1; pay amount=2"), limits=Limits(calls=5))
    assert len(bank.made) == 3


async def test_a_plan_may_wait_for_a_person_only_before_it_acts(bank, tmp_path):
    store = RunStore(tmp_path / "runs.db")
    bank.register(Plan('@id "early"\napprove message="Pay?"; pay amount=1', registry=bank))
    bank.register(Plan('@id "late"\npay amount=2; approve message="Paid?"', registry=bank))
    with pytest.raises(PlanWaiting):
        await run_qplan("early; late", registry=bank, store=store, run_id="r")
    await store.approve("r")
    with pytest.raises(PlanFailed, match="cannot wait halfway"):
        await store.resume("r", registry=bank)
    assert [amount for amount, _ in bank.made] == [1, 2]


def test_the_command_line_takes_plans_as_modules(tmp_path):
    (tmp_path / "double.qp").write_text('@params "n"\nreturn n * 2')
    (tmp_path / "4 times.qp").write_text('@id "times4"\n@params "n"\ndouble n=n -> m; double n=m -> m; return m')
    (tmp_path / "main.qp").write_text("times4 n=5 -> x; print x")

    def run(*modules):
        command = [sys.executable, "-m", "qplan", "run", "main.qp", *(f"-m{each}" for each in modules)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run("double.qp", "4 times.qp").stdout == "20\n"
    assert "4 times.qp:3:1: error[unknown-module]" in run("4 times.qp").stderr
