"""The Python API: plans, params, the context, and values that are never shared."""

import dataclasses
import datetime
import decimal
import doctest
import importlib
import io
import pickle
import pkgutil
import subprocess
import sys

import pytest

import qplan
from qplan import ModuleRegistry, Plan, run_qplan, run_qplan_sync

EXPORTS = """
    Answer
    AnthropicChat Approval BundleError Call CannotPlan Change
    Coordinator Diagnostic Environment Event ExecutionContext Flow HookResult Layer
    LimitExceeded Limits ModuleError ModuleRegistry MountError NeedsInput
    NotApproved OpenAIChat OpenApiError Origins PermissionDenied Permissions Plan
    PlanAborted PlanFailed PlanInvalid PlanTool
    PlanWaiting Planner Proceed ProviderError QPlanError ReadPath RepairsExhausted
    Run RunOptions RunStore RunWaiting Session Source Sql StoreError ToolResult Trusted
    Url Validation WritePath action action_module
    build_plan_prompt connect_mcp load_bundle module_listing openapi_modules
    runQplan run_qplan run_qplan_sync validate
"""
SOURCES = [each.name for each in pkgutil.walk_packages(qplan.__path__[:1], "qplan.") if "__main__" not in each.name]


def test_the_export_list():
    assert qplan.__all__ == EXPORTS.split()
    assert all(getattr(qplan, name) for name in qplan.__all__)


def test_the_examples_in_docstrings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = [doctest.testmod(importlib.import_module(name)) for name in ["qplan", *SOURCES]]
    assert sum(each.failed for each in results) == 0
    assert sum(each.attempted for each in results) > 30


@pytest.mark.parametrize(
    ("code", "also_absent"),
    [("qplan.validate('math add a=1 b=2 -> n')", ["asyncio"]), ("qplan.run_qplan_sync('math add a=1 b=2 -> n')", [])],
)
def test_a_light_plan_loads_nothing_heavy(code, also_absent):
    script = f"import qplan, sys; {code}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"pydantic", "httpx", "yaml", "rich", "mcp", "sqlite3", "qplan.host", "qplan.durable", "qplan.planner"}
    assert not {*heavy, *also_absent} & {*loaded}


def test_meta_steps_and_effects():
    plan = Plan("""
        @title "Report"
        @params "city, days?"
        step id="load" desc="Load" onError="retry=2" {
          step id="inner" { http get url="https://api.example.com/${city}" -> reply }
        }
        file write path="out/${city}.json" data=reply
    """)
    assert (plan.meta.title, plan.meta.params, plan.meta.optional_params) == ("Report", ("city",), ("days",))
    (load,) = plan.steps
    assert (load.id, load.desc, load.on_error, load.line, load.children[0].id) == (
        "load",
        "Load",
        "retry=2",
        4,
        "inner",
    )
    assert plan.effects == (("file", "http"), (), ("out/*.json",), ("api.example.com",), ("file write",))


async def test_a_missing_param_is_invalid_and_names_the_likely_typo():
    with pytest.raises(qplan.PlanInvalid, match=r"'city' is missing.*'citty'"):
        await run_qplan('@params "city"\nprint city', params={"citty": 1})
    with pytest.raises(qplan.PlanInvalid, match="'rows' is missing"):
        await Plan("print rows", params=["rows"]).run()


async def test_a_param_that_the_plan_was_not_checked_with_is_a_variable():
    plan = Plan("var extra ?? 0 -> x")
    assert [(await plan.run(params=params)).get("x") for params in ({}, {"extra": 5}, {})] == [0, 5, 0]


def test_params_become_plain_values():
    @dataclasses.dataclass
    class Row:
        day: datetime.date
        amount: decimal.Decimal

    rows = [{"n": n, "tags": ["a"]} for n in range(3000)]
    rows[2500] = {"n": (1, 2), "tags": Row(datetime.date(2026, 1, 2), decimal.Decimal("1.5"))}
    ctx = run_qplan_sync("var rows[2500].n + [rows[2500].tags.day, keys(o)] -> x", params={"rows": rows, "o": {1: 2}})
    assert ctx.get("x") == [1, 2, "2026-01-02", ["1"]]


@pytest.mark.parametrize("bad", [object(), float("nan"), float("inf"), 10**400, b"x", {(1, 2): 3}])
def test_a_param_that_cannot_be_plain_is_refused_with_its_path(bad):
    rows = [{"a": n, "b": n} for n in range(500)]
    rows[321]["b"] = bad
    with pytest.raises(qplan.PlanInvalid, match=r"rows\[321\]\.b"):
        run_qplan_sync("", params={"rows": rows})


def test_a_param_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(qplan.PlanInvalid, match="depth"):
        run_qplan_sync("", params={"loop": loop})


def test_nothing_is_shared_with_the_host_or_a_module():
    own, params = {"items": [1]}, {"data": {"items": [1]}}

    @qplan.action_module
    def meddle(inputs, ctx):
        inputs["x"]["items"].append("input")
        ctx.get("data")["items"].append("ctx")
        return own

    plan = "meddle x=data -> got\neach i in [2, 3] { set got.items += [i]; set data.items += [i] }"
    ctx = run_qplan_sync(plan, params=params, registry=ModuleRegistry([meddle]))
    ctx.get("got")["items"].clear()
    assert ctx.to_dict() == {"data": {"items": [1, 2, 3]}, "got": {"items": [1, 2, 3]}, "i": 3}
    assert own == params["data"] == {"items": [1]}


@pytest.mark.parametrize(
    "growth",
    [
        "set xs = xs + [i]",
        "var xs + [i, len(xs)] -> xs",
        "set o[i] = o.k[0] ?? 0",
        "set o.k = (o.k ?? []) + [i]",
        "set o = o + {[i]: i}",
        'set s = s + i + ","',
        'set o.s += "line"',
        'step id="a" timeout=9999 { set xs += [xs[-1] ?? 0] }',
        'step id="a" { var xs + [i] -> xs }',
        "set xs += [i]; math sum arr=xs[-2:] -> n",
    ],
)
def test_a_value_that_grows_in_a_loop_is_not_copied_each_turn(growth, monkeypatch):
    from qplan.runtime.meter import Meter

    audits, audit = [], Meter.audit
    monkeypatch.setattr(Meter, "audit", lambda self, size: (audits.append(size), audit(self, size)))
    run_qplan_sync(f'var [] -> xs; var {{k: [], s: ""}} -> o; var "" -> s\neach i in range(5000) {{ {growth} }}')
    assert len(audits) <= 1  # one is due for every 262,144 items that are built or copied


def test_the_context():
    plan = """
        step id="my-step" -> alias { var {a: [1, null]} -> x; async echo -> f }
        step id="bad" onError="continue" { fail "oops" }
        return x.a
    """
    ctx = run_qplan_sync(plan, run_id="r1", env={"k": 1}, metadata={"m": 2})
    assert (ctx.get("x.a.0"), ctx.get("x.a[0]"), ctx.get("alias.x.a.length"), ctx.get("my-step.x.a.1", 5)) == (
        1,
        1,
        2,
        None,
    )
    assert (ctx.has("x.a.1"), ctx.has("x.b"), ctx.has("bad"), ctx.get("nothing.at.all", 7)) == (True, False, False, 7)
    assert ctx.get("bad.error") == {"message": "oops", "code": None, "module": None, "line": 3}
    assert (ctx.to_dict(), ctx.steps) == ({"x": {"a": [1, None]}}, {"my-step": {"x": {"a": [1, None]}}})
    assert (ctx.result, ctx.run_id, ctx.env, ctx.metadata) == ([1, None], "r1", {"k": 1}, {"m": 2})


def test_a_failure_has_its_place_its_cause_and_the_context():
    @qplan.action
    def lookup():
        return {}["id"]

    with pytest.raises(qplan.PlanFailed) as caught:
        run_qplan_sync('var 1 -> x\nstep id="a" {\n  parallel {\n lookup\n }\n}', registry=ModuleRegistry([lookup]))
    error = caught.value
    assert (error.line, error.step, error.module, error.ctx.to_dict()) == (4, "a", "lookup", {"x": 1})
    assert isinstance(error.__cause__, KeyError)
    assert str(error) == "line 4, step a, module lookup: KeyError: 'id'"


def test_errors_can_cross_processes():
    for plan in ("fail 'no'", "while true { }", "print x"):
        with pytest.raises(qplan.QPlanError) as caught:
            run_qplan_sync(plan, limits=qplan.Limits(iterations=1))
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


async def test_the_sync_call_works_inside_an_event_loop():
    assert run_qplan_sync("sleep ms=1 -> x").get("x") == "slept 1ms"


async def test_a_module_may_run_a_plan():
    @qplan.action
    async def inner(source: str):
        return (await run_qplan(source)).result

    plan = 'inner source="return 5" -> x\nstep id="a" onError="continue" { inner source="\\n\\n\\nfail 1" }'
    ctx = await run_qplan(plan, registry=ModuleRegistry([inner]))
    assert (ctx.get("x"), ctx.get("a.error.line")) == (5, 2)


def test_print_shows_control_characters_only_to_a_terminal():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    for output, want in ((io.StringIO(), "a\x1b[2J\n"), (Terminal(), "a\\x1b[2J\n")):
        run_qplan_sync(r'print "a\u001b[2J"', output=output)
        assert output.getvalue() == want


def test_a_repeated_source_is_checked_once_and_the_cache_is_bounded():
    registry = ModuleRegistry()
    assert Plan("var 1 -> x", registry=registry)._prepared is Plan("var 1 -> x", registry=registry)._prepared
    for n in range(300):
        Plan(f"var {n} -> x", registry=registry)
    assert len(registry.compiled) <= 128
    registry.register(qplan.action_module(lambda inputs: 1, id="late"))
    assert not registry.compiled


def test_names_in_a_plan_reach_no_python():
    plan = "var 1 -> scope; var 2 -> fuel; var 3 -> __builtins__; var {} -> o\n"
    plan += "each t1 in [1] { var o.__class__ ?? 4 -> type }"
    assert run_qplan_sync(plan).to_dict() == {"scope": 1, "fuel": 2, "__builtins__": 3, "o": {}, "t1": 1, "type": 4}
