"""One conversation's plans: what they keep, what they say, and what they do not repeat."""

import asyncio
import io
import json

import pytest

from qplan import Limits, ModuleError, ModuleRegistry, PlanTool, RunStore, action, action_module
from qplan.agent.tool import ToolLayer


class Shop:
    def __init__(self):
        self.made = []
        self.balance = 100

        @action
        def refund(order: int, api_key: str = "") -> dict:
            self.made.append(order)
            self.balance -= 1
            return {"id": len(self.made), "notes": [[]]}

        @action
        def tag(orders: list) -> int:
            self.made.append(orders.pop())
            return 1

        @action(read_only=True)
        def balance() -> int:
            return self.balance

        @action
        async def wire(to: str) -> None:
            self.made.append(to)
            if to == "slow":
                await asyncio.sleep(30)
            raise ModuleError("no reply", in_doubt=True)

        self.registry = ModuleRegistry([refund, tag, balance, wire], stdlib="pure")


@pytest.fixture
def shop():
    return Shop()


def run(tool, plan, **options):
    return asyncio.run(tool.run(plan, **options))


def outcomes(answer):
    return [(each.module, each.outcome) for each in answer.changes]


def test_the_pure_standard_modules_reach_nothing():
    registry = ModuleRegistry(stdlib="pure")
    assert {"list", "date", "json", "string", "math"} <= set(registry.ids())
    assert not {"file", "csv", "http", "ai"} & set(registry.ids())
    operations = [each for module in registry.descriptions() for each in module.operations.values()]
    assert not any(each.is_change or each.needs_access for each in operations)
    # The same plan is valid on the whole standard library, and that must not carry over.
    assert run(PlanTool(ModuleRegistry()), 'file exists path="a" -> x').status == "completed"
    assert run(PlanTool(registry), 'file exists path="a" -> x').status == "invalid"
    with pytest.raises(ValueError, match='"pure"'):
        ModuleRegistry(stdlib="safe")


def test_an_answer_has_shapes_and_sizes_but_no_values(shop):
    answer = run(
        PlanTool(shop.registry), 'set rows = [{id: n, to: "secret"} for n in range(900)]\nprint "hi"\nreturn 1'
    )
    assert answer.to_dict() == {
        "status": "completed",
        "result": 1,
        "output": "hi\n",
        "variables": {"rows": {"shape": "[{id: int, to: text}]", "size": 900}},
        "changes": [],
        "error": None,
        "diagnostics": [],
    }
    keyed = run(PlanTool(shop.registry), 'set by = {"ada@example.com": 1}')
    assert keyed.variables == {"by": {"shape": "{[key]: int}", "size": 1}}


@pytest.mark.parametrize("plan", ["", "if {", "nope x=1", None, 7, "return 1 / 0", "while true { }", '@params "a"'])
def test_no_plan_raises(shop, plan):
    answer = run(PlanTool(shop.registry, limits=Limits(iterations=100)), plan)
    assert json.loads(answer.to_json())["status"] == answer.status
    assert (answer.error is None) == (plan == "")


def test_a_large_result_is_cut_for_the_model_alone(shop):
    answer = run(PlanTool(shop.registry), "return range(30000)")
    assert len(answer.result) == 30000
    assert len(answer.to_json()) < 20_000
    assert "too_large" in answer.to_dict()["result"]


def test_variables_last_also_after_a_failure(shop):
    tool = PlanTool(shop.registry)
    assert run(tool, 'set größe = [1, 2]\nset n = 1\nfail "no"').status == "failed"
    second = run(tool, "set n += sum(größe)")
    assert list(second.variables) == ["n"]
    assert run(tool, "return n").result == 4
    assert run(PlanTool(shop.registry), "return n").status == "invalid"


def test_a_later_plan_is_checked_against_the_shapes(shop):
    tool = PlanTool(shop.registry)
    run(tool, "set rows = [{amount: n} for n in range(5000)]\nset rows[4001].rare = 7")
    misspelt = run(tool, "refund order=1\nreturn [r.amuont for r in rows]")
    assert (misspelt.status, misspelt.diagnostics[0].hint, shop.made) == ("invalid", "did you mean 'amount'?", [])
    assert run(tool, "return rows[4001].rare").result == 7
    run(tool, "set rows = [{amuont: 3}]")
    assert run(tool, "refund order=1\nreturn [r.amuont for r in rows]").result == [3]


def test_a_copy_and_a_result_share_nothing_that_can_change(shop):
    tool = PlanTool(shop.registry)
    run(tool, "set a = {xs: [[1]]}\nreturn a").result["xs"].clear()
    other = tool.copy(ModuleRegistry(stdlib=False))
    run(other, "set a.xs[0] += [2]")
    assert [run(each, "return a.xs").result for each in (tool, other)] == [[[1]], [[1, 2]]]


def test_what_is_kept_is_bounded(shop):
    tool = PlanTool(shop.registry, keep=2500)
    forgotten = [run(tool, f"set v{n} = range(1000)").forgotten for n in range(5)]
    assert forgotten == [[], [], [], ["v0"], ["v1"]]
    assert list(json.loads(tool.save())["variables"]) == ["v3", "v4"]
    many = run(PlanTool(shop.registry), "\n".join(f"set v{n} = 1" for n in range(300)))
    assert (len(many.variables), len(many.forgotten)) == (200, 100)


def test_a_value_that_doubles_itself_is_not_walked(shop):
    tool = PlanTool(shop.registry)
    assert run(tool, "set x = [1]\neach n in range(23) { set x = [x, x] }").status == "completed"
    assert run(tool, "return 1").forgotten == ["x"]


def test_params_are_the_hosts_and_are_not_kept(shop):
    tool = PlanTool(shop.registry, params={"token": "open-sesame"})
    assert run(tool, "set n = len(token) + extra\nreturn n", params={"extra": 1}).result == 12
    assert "sesame" not in tool.save()


def test_a_failed_plan_says_what_it_did_and_the_next_does_not_repeat_it(shop):
    tool = PlanTool(shop.registry)
    failed = run(tool, 'refund order=1 api_key="hunter2" -> r\nset r.notes[0] += [1]\nreturn 1 / 0')
    assert failed.to_dict()["changes"] == [
        {"module": "refund", "line": 1, "outcome": "done", "arguments": {"order": 1, "api_key": "[hidden]"}}
    ]
    assert run(tool, "refund order=").status == "invalid"
    assert run(tool, "balance -> b\nreturn b").result == 99
    plan = 'refund order=1 api_key="hunter2" -> r\nrefund order=2\nreturn r'
    corrected = run(tool, plan)
    assert (shop.made, corrected.result) == ([1, 2], {"id": 1, "notes": [[]]})
    assert outcomes(corrected) == [("refund", "done earlier"), ("refund", "done")]
    run(tool, plan)
    assert shop.made == [1, 2, 1, 2]


def test_a_change_is_known_again_though_its_module_changed_the_arguments(shop):
    tool = PlanTool(shop.registry)
    run(tool, 'set xs = [1, 2]\ntag orders=xs\nfail "no"')
    run(tool, "tag orders=[1, 2]")
    assert shop.made == [2]


def test_changes_hold_over_several_failures_and_a_restore(shop):
    tool = PlanTool(shop.registry)
    run(tool, 'set big = range(5000)\nset small = 0.1\nrefund order=1\nfail "no"')
    assert outcomes(run(tool, 'refund order=2\nwire to="x"')) == [("refund", "done"), ("wire", "in doubt")]
    assert list(json.loads(tool.save(keep=1000))["variables"]) == ["small"]
    restored = PlanTool(shop.registry).restore(tool.save())
    again = run(restored, 'refund order=1\nrefund order=2\nprint len(big), small\nwire to="x"')
    assert (again.output, again.error.code, shop.made) == ("5000 0.1\n", "unknown-outcome", [1, 2, "x"])


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format": 2}', '{"format": 1, "calls": [{}]}'])
def test_a_bad_state_is_refused_and_nothing_is_lost(shop, text):
    tool = PlanTool(shop.registry)
    run(tool, "set n = 1")
    with pytest.raises(ValueError, match="state"):
        tool.restore(text)
    assert run(tool, "return n").result == 1


def test_a_cancelled_plans_changes_are_not_repeated(shop):
    async def conversation():
        tool = PlanTool(shop.registry)
        task = asyncio.ensure_future(tool.run('refund order=1\nwire to="slow"'))
        while len(shop.made) < 2:
            await asyncio.sleep(0.001)
        await tool.run("refund order=5")  # It ends beside the other, and settles nothing of it.
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        await tool.run("refund order=1")

    asyncio.run(conversation())
    assert shop.made == [1, "slow", 5]


def test_many_changes_are_counted(shop):
    changes = run(PlanTool(shop.registry), 'each n in range(300) { refund order=n }\nfail "no"').to_dict()["changes"]
    assert (len(changes), changes[0]["count"], changes[-1]["arguments"]) == (21, 280, {"order": 299})


@pytest.mark.parametrize("is_resumed", [True, False])
def test_a_plan_that_waits_is_resumed_or_replaced_and_repeats_nothing(shop, tmp_path, is_resumed):
    async def conversation():
        store = RunStore(tmp_path / "runs.db")
        tool = PlanTool(shop.registry, store=store)
        await tool.run("set n = 1")
        plan = 'set n += 1\nrefund order=1\napprove message="More?"\nrefund order=1\nreturn n'
        assert (await tool.run(plan, run_id="a")).status == "waiting"
        if not is_resumed:
            return await tool.run("refund order=1\nrefund order=1\nreturn n + 1")
        await store.approve("a")
        return await tool.run(plan, run_id="a")

    assert (asyncio.run(conversation()).result, shop.made) == (2, [1, 1])


def test_a_read_only_run_and_a_check_make_no_change(shop):
    tool = PlanTool(shop.registry)
    assert run(tool, "balance -> b\nreturn b", read_only=True).result == 100
    assert "refund" in run(tool, "refund order=b", read_only=True).diagnostics[0].message
    assert asyncio.run(tool.check("refund order=b")).to_dict()["effects"]["changes"] == ["refund"]
    assert asyncio.run(tool.check("refund order=b.id")).status == "invalid"
    assert shop.made == []


def test_options_for_one_run_join_the_tools_own():
    seen = []

    def layer(name):
        async def through(call, proceed):
            seen.append((name, dict(call.ctx.metadata)))
            return await proceed(call)

        return through

    class Spy:
        async def drive(self, launch):
            seen.append([isinstance(each, ToolLayer) for each in launch.options["layers"]])
            return await launch.execute(launch.new_run())

        async def judges_errors(self, run_id):
            return False

    stream = io.StringIO()
    registry = ModuleRegistry([action_module(lambda inputs: 1, id="one")], stdlib=False)
    tool = PlanTool(registry, layers=[layer("tool")], metadata={"a": 1}, output=stream)
    run(tool, "one\nprint 1", layers=[layer("run")], metadata={"b": 2}, store=Spy())
    run(tool, "one")
    assert seen == [
        [True, True, False, False],
        ("tool", {"a": 1, "b": 2}),
        ("run", {"a": 1, "b": 2}),
        ("tool", {"a": 1}),
    ]
    assert stream.getvalue() == "1\n"
    with pytest.raises(TypeError, match="no option 'aprover'"):
        run(tool, "one", aprover=print)


def test_a_result_that_is_only_said_to_be_a_dict_is_learnt_too(shop):
    tool = PlanTool(shop.registry)
    run(tool, "refund order=1")
    assert "-> {id: int, notes: [list]}" in tool.find("refund")


def lookup_registry():
    lookup = action_module(lambda inputs: [{"email": "a@b.c", **inputs}], id="lookup", description="Find people.")
    return ModuleRegistry([lookup], stdlib="pure")


def test_a_shape_is_learnt_and_only_warned_from():
    tool = PlanTool(lookup_registry())
    description = tool.description
    assert "email" not in tool.find("people")
    run(tool, "lookup")
    for each in (tool, PlanTool(tool.registry).restore(tool.save())):
        assert "-> [{email: text}]" in each.find("people")
        assert "-> [{email: text}]" in each.listing()
    assert tool.description == description
    assert "email" not in PlanTool(tool.registry).find("people")
    answer = run(tool, "lookup age=3 -> found\nreturn found[0].age")
    assert (answer.result, [each.severity for each in answer.diagnostics]) == (3, ["warning"])
    assert run(tool, "lookup age=3 -> found\nreturn found[0].age").diagnostics == []


@pytest.mark.parametrize(
    "told",
    [
        {"examples": {"lookup": [{"phone": "1"}]}},
        {"schemas": {"lookup": {"type": "array", "items": {"properties": {"phone": {"type": "string"}}}}}},
    ],
)
def test_the_host_can_say_what_a_module_gives(told):
    tool = PlanTool(lookup_registry(), **told)
    assert "-> [{phone: text}]" in tool.description
    assert run(tool, "lookup -> found\nreturn found[0].email").diagnostics[0].severity == "warning"
    with pytest.raises(ValueError, match="did you mean 'lookup'"):
        PlanTool(tool.registry, examples={"lokup": 1})
