"""A parameter that is declared as `LiteralString` takes no text that is built from data."""

from datetime import date
from typing import LiteralString

import pytest

from qplan import ModuleRegistry, action, run_qplan_sync, validate


@action
def run(code: LiteralString) -> str:
    return code


@action
def with_pydantic(day: date | None = None, code: LiteralString | None = None) -> str:
    return code


class Untyped:
    id = "untyped"
    input_schema = {"type": "object", "properties": {"code": {"type": "string", "x-qplan-literal": True}}}

    def execute(self, inputs, ctx):
        return inputs["code"]


REGISTRY = ModuleRegistry([run, with_pydantic, Untyped()])


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ('run code="a" -> out', "a"),
        ('set a = "a"\nset a += "b"\nrun code="${a} " + "c" -> out', "ab c"),
        ('run code=("a" if x == "y" else "b") -> out', "a"),
        ('set order = {y: "name", z: "day"}\nrun code="by " + order[x] -> out', "by name"),
        ('def go() { set a = "a"\nrun code=a -> b\nreturn b }\ngo -> out', "a"),
        ('each table in ["a", "b"] { run code="from ${table}" -> out }', "from b"),
    ],
)
def test_data_may_choose_among_literals(plan, expected):
    assert run_qplan_sync(plan, registry=REGISTRY, params={"x": "y"}).get("out") == expected


@pytest.mark.parametrize(
    "plan",
    [
        "run code=x",
        'run code="a ${x}"',
        'run code="a" + str(x)',
        'run code=x ?? "a"',
        'run code=replace("a", "a", x)',
        'set a = "a"\nset b = [a, x]\nrun code=b[1]',
        'set a = {k: "a"}\nset a.k = x\nrun code=a.k',
        'set a = "a"\neach n in [1, 2] { run code=a\nset a += x }',
        'set a = "a"\nif x { file read path="a" -> a }\nrun code=a',
        'if x == "" { set x = "a" }\nrun code=x',
        "each a in [x] { run code=a }",
        'step id="a" { return k=x }\nrun code=a.k',
        "async run code=x -> f\njoin futures=[f] -> r",
        "def go(a) { run code=a }\ngo a=x",
        'def go(a="a") { run code=a }\ngo a=x',
        "def same(a) { return a }\nrun code=same(x)",
        "with_pydantic code=x",
        "untyped code=x",
    ],
)
def test_text_that_is_built_from_data_is_refused(plan):
    found = validate(plan, registry=REGISTRY, params={"x": "y"}).diagnostics
    assert ["must be literal text" in each.message for each in found if each.severity == "error"] == [True]
