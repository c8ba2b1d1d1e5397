"""What each kind of parameter gets of a plan's numbers, and what a model is told of them."""

from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from qplan import ModuleRegistry, PlanTool, action, action_module, run_qplan_sync

LONG = "12345678901234567.89"


class Line(BaseModel):
    price: Decimal
    weight: float
    note: Any = None


def received(module, arguments):
    plan = f"json parse data='[1.50, 2.0]' -> read\n{module.__name__} {arguments} -> got\nreturn got"
    return run_qplan_sync(plan, registry=ModuleRegistry([module])).result


def test_a_decimal_parameter_gets_the_whole_value():
    @action
    def pay(amount: Decimal, lines: list[Line], fee: Decimal | None = None, other: Any = None) -> str:
        return repr([amount, lines, fee, other, type(other[0]), type(lines[0].weight), type(lines[0].note)])

    got = received(pay, f"amount={LONG} lines=[{{price: read[0], weight: 1 / 3, note: 1 / 3}}] fee=0.1 * 3 other=read")
    line = Line(price=Decimal("1.50"), weight=1 / 3, note=1 / 3)
    assert got == repr([Decimal(LONG), [line], Decimal("0.3"), [1.5, 2], float, float, float])


def test_other_parameters_get_plain_numbers_or_the_digits():
    @action
    def note(rate: float, count: int, code: str, other: Any) -> str:
        return repr([(each, type(each)) for each in (rate, count, code, *other)])

    got = received(note, "rate=read[1] count=read[1] code=read[0] other=[1 / 3, read[1]]")
    assert got == repr([(2.0, float), (2, int), ("1.50", str), (1 / 3, float), (2, int)])


def test_an_untyped_module_gets_plain_numbers():
    @action_module
    def types(inputs):
        return [type(each).__name__ for each in (inputs["a"], inputs["b"], *inputs["c"])]

    assert received(types, f"a={LONG} b=1 / 3 c=read") == ["float", "float", "float", "int"]


async def test_a_conversation_keeps_numbers_whole_and_tells_the_model_every_digit():
    first = PlanTool(ModuleRegistry())
    await first.run(f"set third = 1 / 3\nset big = {LONG}")
    second = PlanTool(ModuleRegistry())
    second.restore(first.save())
    answer = await second.run("return [third * 3, big]")
    assert f'"result":[1,{LONG}]' in answer.to_json()
    assert answer.result == [1, float(LONG)]
