"""What a typed function can be, and what reaches its parameters."""

import asyncio
import functools
import subprocess
import sys
import typing
from datetime import date, datetime
from typing import Annotated, Any, NotRequired, Unpack

import pytest
from pydantic import BaseModel, Field

import qplan
from qplan import ModuleRegistry, ToolResult, action, action_module


def result(plan, *modules, **params):
    return qplan.run_qplan_sync(plan, registry=ModuleRegistry(modules), params=params).result


def listing(*modules):
    return qplan.module_listing(ModuleRegistry(modules, stdlib=False))


def received(annotation, value):
    """What a parameter of this type gets for a value of the plan's."""
    got = []

    def take(it):
        got.append(it)

    take.__annotations__ = {"it": annotation}
    result(f"take it={value}", action(take))
    return got[0]


class Client:
    """A bank."""

    def balance(self, account: str) -> int:
        """What is in an account."""
        return len(account)

    async def __call__(self, n: int) -> int:
        return n + 1

    def untyped(self, inputs):
        return inputs["n"]


def test_a_bound_method_or_a_callable_object_is_an_action():
    balance = action(read_only=True)(Client().balance)
    modules = balance, action(Client()), action_module(Client().untyped)
    assert result('balance account="abc" -> a; client n=a -> b; untyped n=b -> c; return c', *modules) == 4
    assert "What is in an account." in listing(balance)
    assert not vars(Client.balance) and not vars(Client.untyped)


def test_a_partial_keeps_what_it_has_settled_from_plans():
    async def look_up(table: str, key: str, token: str, client: Client, **more: int) -> str:
        """Find a row."""
        return f"{table}/{key} {token}"

    users = action(id="users")(functools.partial(look_up, "users", token="s3cret", client=Client()))
    assert result('users key="7" -> r; return r', users) == "users/7 s3cret"
    assert "Find a row." in listing(users) and "s3cret" not in listing(users)
    with pytest.raises(qplan.PlanFailed, match="no argument 'token'"):
        result('users key="7" token=1', users)


def test_one_function_can_be_two_actions():
    def query(sql: str = "x", *, rows: int = 1) -> str:
        return sql * rows

    read, write = action(id="read", read_only=True)(query), action(id="write")(query)
    registry = ModuleRegistry([read, write], stdlib=False)
    assert [(each["id"], each["operations"][0]["read_only"]) for each in registry.list()] == [
        ("read", True),
        ("write", False),
    ]
    assert result("write -> r; return r", write) == "x"


def test_a_static_or_class_method_is_an_operation():
    class Sums:
        @action
        @staticmethod
        def double(n: int) -> int:
            return 2 * n

        @action
        @classmethod
        def name(cls) -> str:
            return cls.__name__

    assert result("sums double n=2 -> a; sums name -> b; return [a, b]", Sums) == [4, "Sums"]


def test_a_cached_function_is_an_action():
    @action
    @functools.cache
    def square(n: int) -> int:
        return n * n

    assert result("square n=3 -> r; return r", square) == 9


def test_a_field_in_annotated_names_the_argument_and_gives_its_default():
    @action
    def mail(sender: Annotated[str, Field(alias="from")], to: Annotated[list[str], Field(default_factory=list)]):
        return [sender, to]

    assert result('mail from="desk" -> r; return r', mail) == ["desk", []]


def test_a_default_is_the_very_object_and_one_that_no_plan_could_write_is_not_offered():
    sent, bank = [], Client()

    @action
    def send(on: date, outbox: list = sent, client: Client = bank):
        outbox.append(client)

    result('send on="2026-03-01"', send)
    assert sent == [bank] and "client" not in listing(send)

    @action
    def pay(client: Client): ...

    with pytest.raises(TypeError, match=r"no plan can write the parameter 'client.*partial"):
        ModuleRegistry([pay])


class Point(BaseModel):
    x: float
    at: datetime | None = None
    near: list["Point"] = []


class Span(typing.TypedDict):
    start: date
    days: NotRequired[float]


@pytest.mark.parametrize(
    ("annotation", "written", "expected"),
    [
        (float, "2", 2.0),
        (float, '"2"', 2.0),
        (float | None, "2.0", 2.0),
        (int | float, "2", 2),
        (list[float], "[1, 2.5]", [1.0, 2.5]),
        (dict[str, list[float | None]], "{a: [1, null]}", {"a": [1.0, None]}),
        (tuple[float, int], "[1, 2]", (1.0, 2)),
        (Any, "2.0", 2),
        (list[Span], '[{start: "20260301", days: 1}]', [{"start": date(2026, 3, 1), "days": 1.0}]),
        (datetime, '"20260301"', datetime(2026, 3, 1)),
        (datetime, "20260301", datetime(2026, 3, 1)),
        (datetime | None, '"20260301T0930"', datetime(2026, 3, 1, 9, 30)),
        (list[datetime], '["20260301093015"]', [datetime(2026, 3, 1, 9, 30, 15)]),
        (date, '"20260301"', date(2026, 3, 1)),
        (date | str, '"20260301"', "20260301"),
        (Point, '{x: 1, near: [{x: 2, at: "20260301"}]}', Point(x=1, near=[Point(x=2, at=datetime(2026, 3, 1))])),
    ],
)
def test_a_parameter_gets_its_type(annotation, written, expected):
    assert repr(received(annotation, written)) == repr(expected)


@pytest.mark.parametrize("written", ["2026", "202603", "20261301", "01032026", "260301"])
def test_digits_that_look_like_a_date_are_never_a_moment_in_1970(written):
    with pytest.raises(qplan.PlanFailed, match="write it as 2026-03-01"):
        received(datetime, f'"{written}"')


def test_a_timestamp_is_still_one():
    assert received(datetime, "1772323200").date() == date(2026, 3, 1)


def test_further_arguments_are_converted_too():
    @action
    def days(**named: date):
        return {name: day.day for name, day in named.items()}

    @action
    def span(**options: Unpack[Span]):
        return repr(options)

    assert result('days a="2026-03-04" -> r; return r', days) == {"a": 4}
    assert result('span start="2026-03-04" -> r; return r', span) == "{'start': datetime.date(2026, 3, 4)}"
    assert not qplan.validate('span start="2026-03-04" dys=1', registry=ModuleRegistry([span])).ok


POSTPONED = """
from __future__ import annotations
from typing import TYPE_CHECKING
import pydantic, qplan

if TYPE_CHECKING:
    import datetime as dt
    from collections.abc import Sequence
    from only_stubs import Table
    from qplan import ExecutionContext, ReadPath

@qplan.action
def regions(on: dt.date, ctx: ExecutionContext) -> Sequence[str]:
    return [on.strftime("%B"), ctx.status]

@qplan.action
def table(path: ReadPath) -> Table:
    return [path]

@qplan.action
def load(rows: Table): ...

def made_inside():
    class Order(pydantic.BaseModel):
        item: str

    class Shop:
        @qplan.action
        def list(self) -> list[str]: ...

        @qplan.action
        def place(self, orders: list[Order]) -> Order:
            return orders[0]

    return Shop
"""


def test_postponed_annotations(tmp_path, monkeypatch):
    (tmp_path / "postponed_tools.py").write_text(POSTPONED)
    monkeypatch.syspath_prepend(tmp_path)
    import postponed_tools as tools

    assert result('regions on="2026-03-01" -> r; return r', tools.regions) == ["March", "running"]
    assert result('shop place orders=[{item: "tea"}] -> r; return r.item', tools.made_inside()) == "tea"
    with pytest.raises(qplan.PermissionDenied):
        result("table path=p", tools.table, p="../secret")
    with pytest.raises(TypeError, match="the type of 'rows' in 'load' cannot be found"):
        ModuleRegistry([tools.load])


class Tool:
    description = "Gives back what reached it."

    def __init__(self, schema, name="tool"):
        self.name = name
        self.input_schema = schema

    async def execute(self, input):
        await asyncio.sleep(0)
        return ToolResult(output=input)


BY_POST = {
    "if": {"properties": {"way": {"const": "post"}}},
    "then": {"properties": {"street": {"type": "string"}}, "required": ["street"]},
}
WAY = {"properties": {"way": {"enum": ["post", "pickup"]}}}


@pytest.mark.parametrize(
    "rule",
    [
        BY_POST,
        {"allOf": [BY_POST]},
        {"dependentSchemas": {"way": BY_POST["then"]}},
        {"dependentRequired": {"way": ["street"]}},
    ],
)
def test_a_field_that_only_a_condition_names_can_be_passed(rule):
    sent = {"way": "post", "street": "Main"}
    assert result('tool way="post" street="Main" -> r; return r', Tool(WAY | rule)) == sent
    assert result("tool to=to -> r; return r.to", Tool({"properties": {"to": WAY | rule}}), to=sent) == sent
    with pytest.raises(qplan.QPlanError, match="street"):
        result('tool way="post"', Tool(WAY | rule))
    assert not qplan.validate('tool way="post" stret="Main"', registry=ModuleRegistry([Tool(WAY | rule)])).ok


def test_a_condition_on_the_operation_word_is_held():
    schema = {
        "properties": {"op": {"enum": ["get", "put"]}},
        "if": {"properties": {"op": {"const": "put"}}},
        "then": {"properties": {"body": {"type": "string"}}, "required": ["body"]},
    }
    assert result('tool get; tool put body="x" -> r; return r', Tool(schema)) == {"op": "put", "body": "x"}
    with pytest.raises(qplan.QPlanError, match="body"):
        result("tool put", Tool(schema))


@pytest.mark.parametrize("params", [{"type": "array"}, {"type": ["array", "object"]}, {}])
def test_a_tools_own_params_are_not_wrapped_again(params):
    tool = Tool({"properties": {"operation": {"enum": ["sum"]}, "params": params}})
    assert result("tool sum params=[1, 2] -> r; return r", tool) == {"operation": "sum", "params": [1, 2]}


@pytest.mark.parametrize("schema", [{"properties": {"q": {"enum": None}}}, '{"type": "object"}', ["q"]])
def test_a_tool_with_an_odd_schema_takes_no_other_with_it(schema, caplog):
    registry = ModuleRegistry([Tool(schema, "odd"), Tool({}, "fine")], stdlib=False)
    assert registry.ids() == ["fine"] and "'odd' is not JSON Schema" in caplog.text
    with pytest.raises(TypeError, match="not JSON Schema"):
        registry.register(Tool(schema))


PLAIN = """
import sys, typing, datetime, qplan

@qplan.action
def rows(scale: float, tags: list[str] = []) -> typing.Iterator[dict]:
    yield {"at": datetime.date(2026, 3, 1), "pair": (1, scale)}

qplan.run_qplan_sync("rows scale=2 -> r", registry=qplan.ModuleRegistry([rows]))
print("pydantic" in sys.modules or "pydantic_core" in sys.modules)
"""


def test_plain_types_do_not_import_pydantic():
    assert subprocess.run([sys.executable, "-c", PLAIN], capture_output=True, text=True).stdout == "False\n"
