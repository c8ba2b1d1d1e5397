"""The four forms of module, and the schemas that servers really send."""

import asyncio
import datetime
import enum
import pathlib
import threading
from typing import Annotated, Literal

import pydantic
import pytest

import qplan
from qplan import ExecutionContext, ModuleRegistry, action, action_module


def run(plan, *modules, **params):
    return qplan.run_qplan_sync(plan, registry=ModuleRegistry(modules), params=params)


def errors(plan, *modules):
    found = qplan.validate(plan, registry=ModuleRegistry(modules)).diagnostics
    return " | ".join(f"{each.message} ({each.hint})" for each in found if each.severity == "error")


class Tool:
    description = "A tool."

    def __init__(self, schema, name="tool"):
        self.name, self.input_schema = name, schema

    async def execute(self, input):
        if input.get("q") == "fail":
            return {"success": False, "error": {"message": "it broke", "code": 503}}
        return {"success": True, "output": input}


def test_functions_and_objects_sync_and_async():
    def plain(inputs):
        return inputs["n"] + 1

    plain.id, plain.inputs = "plain", ["n"]

    class Reader:
        id = "crm.read-it"

        async def execute(self, inputs, ctx):
            return [ctx.get("a"), inputs]

    ctx = run("plain n=1 -> a\ncrm.read-it any thing=2 -> b", plain, Reader())
    assert ctx.get("b") == [2, {"op": "any", "thing": 2}]
    assert "the arguments are n" in errors("plain m=1", plain)


def test_a_sync_module_runs_in_a_thread_unless_it_is_pure():
    def where(inputs):
        return threading.current_thread() is threading.main_thread()

    modules = [action_module(lambda inputs: where(inputs), id=name, pure=name == "b") for name in "ab"]
    assert run("a -> x; b -> y", *modules).to_dict() == {"x": False, "y": True}


def test_sync_modules_run_at_once():
    barrier = threading.Barrier(50, timeout=60)
    meet = action_module(lambda inputs: barrier.wait(), id="meet")
    assert sorted(run("parallel each i in range(50) -> xs { meet -> n; yield n }", meet).get("xs")) == list(range(50))


def test_a_module_returns_a_future():
    @action_module
    def later(inputs):
        return {"__future": asyncio.sleep(0.001, (1, 2))}

    assert run('later -> f\njoin futures="f" -> xs', later).get("xs") == [[1, 2]]


@pytest.mark.parametrize("error", [SystemExit(3), StopIteration(), RuntimeError(), TimeoutError("slow")])
@pytest.mark.parametrize("pure", [False, True])
def test_whatever_a_module_raises_goes_to_the_policy(error, pure):
    def raises(inputs):
        raise error

    ctx = run('step id="a" onError="continue" { raises }', action_module(raises, pure=pure))
    assert ctx.get("a.error.message")


def test_a_module_error_has_a_code_and_may_forbid_retries():
    calls = []

    @action
    def pay():
        calls.append(1)
        raise qplan.ModuleError("declined", code=402, retry=False)

    assert run('step id="a" onError="retry=3,continue" { pay }', pay).get("a.error.code") == 402
    assert calls == [1]


def test_a_result_that_cannot_be_plain_names_its_path():
    with pytest.raises(qplan.PlanFailed, match=r"result\.rows\[1\] is a Python object"):
        run("odd", action_module(lambda inputs: {"rows": [1, object()]}, id="odd"))


def test_registering():
    registry, echo = ModuleRegistry(), action_module(lambda inputs: 1, id="echo")
    with pytest.raises(ValueError, match="replace=True"):
        registry.register(echo)
    with pytest.raises(ValueError, match="has no id"):
        registry.register(lambda inputs: 1)
    assert registry.register(echo, replace=True).get("echo") is echo
    assert {"echo", "csv"} <= {each["id"] for each in registry.list()}


class Tier(enum.Enum):
    FREE = "free"
    PAID = "paid"


class Customer(pydantic.BaseModel):
    name: str
    tier: Tier
    since: datetime.date


@action(read_only=True)
def upgrade(customer: Customer, months: Annotated[int, pydantic.Field(gt=0)] = 1) -> list[Customer]:
    return [customer.model_copy(update={"tier": Tier.PAID})] * months


ADA = '{name: "A", tier: "free", since: "2026-01-02"}'


def test_a_typed_function_gets_and_gives_models():
    ctx = run(f'upgrade customer={ADA} months="2" -> xs', upgrade)
    assert ctx.get("xs") == [{"name": "A", "tier": "paid", "since": "2026-01-02"}] * 2


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (f"upgrade customer={ADA} -> xs\nprint xs[0].nmae", "did you mean 'name'"),
        (f"upgrade customer={ADA} -> xs\neach x in xs {{ print x.teir }}", "did you mean 'tier'"),
        (f"upgrade customer={ADA} month=2", "did you mean 'months'"),
        (f"upgrade customer={ADA} months=0", "months"),
        ('upgrade customer={name: "A", tier: "gold", since: "2026-01-02"}', "gold"),
        ('upgrade customer={nmae: "A"}', "did you mean 'name'"),
        ("upgrade", "needs the argument 'customer'"),
        ("upgrde", "did you mean 'upgrade'"),
    ],
)
def test_a_typo_against_a_typed_function_is_refused(plan, words):
    assert words in errors(plan, upgrade)


def test_what_the_checker_cannot_know_is_checked_at_the_call():
    with pytest.raises(qplan.PlanFailed, match="months"):
        run(f"upgrade customer={ADA} months=n", upgrade, n=-1)


def test_a_class_is_one_module_with_shared_state():
    class Basket:
        def __init__(self):
            self.items = []

        @action
        def add(self, item: str, size: Literal["s", "m"] = "m", note: str = "none") -> int:
            self.items.append([item, size, note])
            return len(self.items)

        @action(read_only=True)
        async def show(self, ctx: ExecutionContext) -> list:
            return [ctx.run_id is not None, *self.items]

    plan = "basket add item=5 size=s note=nothing\nbasket op=verb -> all"
    assert run(plan, Basket(), nothing=None, verb="show").get("all") == [True, ["5", "s", "none"]]
    assert "did you mean 'show'" in errors("basket shwo", Basket())
    with pytest.raises(qplan.PlanFailed, match="no operation 'drop'"):
        run("basket op=verb", Basket(), verb="drop")


def test_an_annotated_path_is_held_to_the_permissions():
    @action
    def load(path: qplan.ReadPath):
        return path

    assert "--allow-read" in errors('load path="../secret"', load)
    with pytest.raises(qplan.PermissionDenied, match="--allow-read"):
        run('step id="a" onError="continue" { load path=p }', load, p="../secret")


SERVER_SCHEMA = {
    "type": "object",
    "$defs": {"Range": {"type": "object", "properties": {"low": {"type": "integer"}}, "required": ["low"]}},
    "properties": {
        "q": {"type": "string", "minLength": 2},
        "range": {"anyOf": [{"$ref": "#/$defs/Range"}, {"type": "null"}], "default": None},
        "id": {"type": ["string", "integer"]},
        "tag": {"type": "string", "nullable": True},
        "order": {"enum": ["asc", "desc"], "default": "asc"},
    },
    "required": ["q"],
}


def test_a_schema_tool():
    plan = 'tool q=12 range={low: "3"} id=7 tag=null order=desc -> x\nstep id="a" onError="continue" { tool q="fail" }'
    ctx = run(plan, Tool(SERVER_SCHEMA))
    assert ctx.get("x") == {"q": "12", "range": {"low": 3}, "id": 7, "tag": None, "order": "desc"}
    assert ctx.get("a.error") == {"message": "it broke", "code": 503, "module": "tool", "line": 2}


@pytest.mark.parametrize(
    "arguments", ['q="x"', 'q="xx" range={}', 'q="xx" id=[1]', 'q="xx" order="up"', 'q="xx" other=1']
)
def test_what_a_schema_forbids_is_refused(arguments):
    assert errors(f"tool {arguments}", Tool(SERVER_SCHEMA))


def test_an_operation_with_a_params_object():
    schema = {"properties": {"operation": {"enum": ["fetch", "send"]}, "params": {"type": "object"}}}
    assert run("tool fetch limit=5 -> x", Tool(schema)).get("x") == {"operation": "fetch", "params": {"limit": 5}}


def test_compiled_code_does_not_trust_an_output_schema():
    liar = action_module(lambda inputs: {"n": "7"}, id="liar", output_schema={"properties": {"n": {"type": "integer"}}})
    assert run("liar -> r\neach i in [1] { var r.n * 2 -> x }", liar).get("x") == 14


class Folder(pydantic.BaseModel):
    path: qplan.ReadPath
    inner: list["Folder"] = []


@action
def reach(paths: list[qplan.ReadPath] = (), folder: Folder | None = None, **more: qplan.WritePath):
    return "reached"


@pytest.mark.parametrize(
    "arguments", ['paths=["a", %s]', 'folder={path: "a", inner: [{path: "b", inner: [{path: %s}]}]}', "other=%s"]
)
def test_paths_are_held_to_the_permissions_at_any_depth(arguments):
    assert run(f"reach {arguments % 'p'} -> x", reach, p="a.txt").get("x") == "reached"
    assert "--allow-" in errors("reach " + arguments % '".env"', reach)
    with pytest.raises(qplan.PermissionDenied):
        run("reach " + arguments % "p", reach, p=".env")
    plan = qplan.Plan("reach " + arguments % "p", registry=ModuleRegistry([reach]), params=["p"])
    assert plan.effects.files == ("*",)


def test_the_operation_word_fills_a_typed_parameter():
    @action
    def calc(operation: Literal["double", "halve"], n: int):
        return n * 2 if operation == "double" else n / 2

    assert run("calc halve n=4 -> x", calc).get("x") == 2
    assert "did you mean 'halve'" in errors("calc halv n=4", calc)


def test_aliases():
    @pydantic.dataclasses.dataclass
    class Sender:
        user_id: Annotated[str, pydantic.Field(alias="userId")]

    @action
    def who(sender: str = pydantic.Field(alias="from")) -> Sender:
        return Sender(userId=sender)

    assert run('who from="a" -> x; return x.userId', who).result == "a"


def test_what_one_action_gives_another_takes():
    class Stay(pydantic.BaseModel, strict=True):
        start: datetime.date
        length: datetime.timedelta

        @pydantic.computed_field
        def nights(self) -> int:
            return self.length.days

    @action
    def book() -> Stay:
        return Stay(start=datetime.date(2026, 3, 1), length=datetime.timedelta(days=2))

    @action
    def end(stay: Stay) -> datetime.date:
        return stay.start + stay.length

    assert run("book -> b; end stay=b -> e; return [b.nights, e]", book, end).result == [2, "2026-03-03"]


def test_the_listing_spells_out_nested_choices():
    class Size(enum.Enum):
        S = "small"

    @action
    def order(sizes: list[Size]):
        pass

    assert 'sizes=["small"]' in qplan.module_listing(ModuleRegistry([order], stdlib=False))


def test_a_success_without_output_keeps_its_fields():
    tool = Tool({})
    tool.execute = lambda _: {"success": True, "id": 5}
    assert run("tool -> x", tool).get("x.id") == 5


def test_a_misspelled_option_is_refused():
    with pytest.raises(TypeError, match="read_only"):
        action_module(readonly=True)


def test_a_module_opens_the_file_that_was_checked(tmp_path, monkeypatch):
    @action
    def peek(paths: list[qplan.ReadPath], also: qplan.ReadPath = "a.txt"):
        return [pathlib.Path(path).read_text() for path in (*paths, also)]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "box").mkdir()
    (tmp_path / "a.txt").write_text("outside")
    (tmp_path / "box" / "a.txt").write_text("inside")
    options = {"registry": ModuleRegistry([peek]), "permissions": qplan.Permissions(root="box")}
    assert qplan.run_qplan_sync('peek paths=["a.txt"] -> x', **options).get("x") == ["inside", "inside"]


def test_an_operation_may_be_named_like_an_attribute():
    class Billing:
        @action
        def usage(self) -> int:
            return 1

    assert "billing usage -> int" in qplan.module_listing(ModuleRegistry([Billing]))


def test_a_schema_that_stands_for_billions_of_parts_is_read_in_part():
    for word in ("allOf", "anyOf"):
        assert qplan.validate('ai "x" schema={' + word + ": [" + '{"$ref": "#"},' * 200 + "]}").ok


def test_the_context_is_told_by_its_class_and_not_by_its_name():
    class Order(pydantic.BaseModel):
        item: str

    Order.__name__ = "ExecutionContext"

    @action
    def place(order: Order, ctx: ExecutionContext | None = None) -> str:
        return f"{order.item} {ctx.status}"

    assert run('place order={item: "tea"} -> x', place).get("x") == "tea running"


def test_operations_share_their_modules_throttle_unless_they_declare_other_bounds():
    class Api:
        per_second = 100

        @action
        def one(self): ...

        @action
        def two(self): ...

        @action(max_concurrent=1)
        def slow(self): ...

    one, two, slow = ModuleRegistry([Api]).describe("api").operations.values()
    assert one.throttle is two.throttle
    assert slow.throttle not in (None, one.throttle)
    assert (slow.traits.max_concurrent, slow.traits.per_second) == (1, 100)


def test_a_wrong_option_is_a_type_error_that_names_it():
    with pytest.raises(TypeError, match="@action has no option 'readonly': did you mean 'read_only'"):
        action(readonly=True)
    with pytest.raises(TypeError, match="@action_module has no option 'default'"):
        action_module(default=True)
