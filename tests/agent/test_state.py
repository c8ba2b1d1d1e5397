"""What `PlanTool.save` gave must open, whole, in every later release."""

import asyncio

import pytest

from qplan import ModuleRegistry, PlanTool, action_module

FORMAT_1 = """{"format":1,"variables":{"receipt":{"id":7},"rate":0.1},"calls":[
{"module":"pay","operation":null,"arguments":{"amount":5},"line":1,"is_change":true,"files":[],"call_id":"r:1",
 "outcome":"done","result":{"id":7},"is_future":false},
{"module":"pay","operation":null,"arguments":{"amount":6},"line":2,"is_change":true,"files":[],"call_id":"r:2",
 "outcome":"in doubt","result":null,"is_future":false}],
"shapes":{"pay":{"type":["object"],"properties":{"id":{"type":["integer"]}},"additionalProperties":false}},
"origins":{"variables":{},"literals":[]},"waiting":{}}"""


def payments():
    paid = []
    pay = action_module(lambda inputs: paid.append(inputs["amount"]), id="pay")
    return ModuleRegistry([pay], stdlib="pure"), paid


def test_format_1_opens():
    registry, paid = payments()
    tool = PlanTool(registry).restore(FORMAT_1)
    answer = asyncio.run(tool.run("pay amount=5 -> again\nprint again == receipt, rate\npay amount=6"))
    assert (answer.output, answer.error.code, paid) == ("true 0.1\n", "unknown-outcome", [])
    assert "-> {id: int}" in tool.find("pay")


@pytest.mark.parametrize(
    "amount", ["10 / 3", "0.1 + 0.2", "1.50", "12345678901234567890.123456789", '{b: [2.0], a: "é"}']
)
def test_a_restored_change_is_known_again_whatever_its_arguments(amount):
    registry, paid = payments()
    tool = PlanTool(registry)
    failed = asyncio.run(tool.run(f'set amount = {amount}\npay amount=amount\nprint amount\nfail "no"'))
    for plan in (f"pay amount=({amount})", "pay amount=amount"):
        answer = asyncio.run(PlanTool(registry).restore(tool.save()).run(plan + "\nprint amount"))
        assert (answer.status, answer.output, len(paid)) == ("completed", failed.output, 1)
