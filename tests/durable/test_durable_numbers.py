"""A journal keeps each number's whole value, and a person can accept a call whose arguments have changed."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest

from qplan import ModuleRegistry, PlanWaiting, action, run_qplan
from qplan.durable import StoreError

PLAN = """
balance -> held
keep value=given / 3 -> share
file read path="rate.json" -> text
json parse data=text -> rate
keep value=[rate] -> rates
approve message="Go?"
return [str(held + given), share * 3 == given, str(rates)]
"""
PARAMS = {"given": Decimal("0.1000000000000000000001")}
RESULT = ["12345678901234567.9900000000000000000001", True, "[1.50]"]


@action
async def balance() -> Decimal:
    return Decimal("12345678901234567.89")


@action(borrows=True)
async def keep(value: Any) -> Any:
    return value


async def test_sqlite_keeps_numbers_whole(store):
    Path("rate.json").write_text("1.50")
    registry = ModuleRegistry([balance, keep])
    with pytest.raises(PlanWaiting):
        await run_qplan(PLAN, registry=registry, params=PARAMS, store=store, run_id="r")
    await store.approve("r")
    assert (await run_qplan(PLAN, registry=registry, params=PARAMS, store=store, run_id="r")).result == RESULT
    with pytest.raises(StoreError, match="other params"):
        other = {"given": Decimal("0.1000000000000000000002")}
        await run_qplan(PLAN, registry=registry, params=other, store=store, run_id="r")


async def test_temporal_keeps_numbers_whole(served):
    Path("rate.json").write_text("1.50")
    async with served(ModuleRegistry([balance, keep])) as store:
        with pytest.raises(PlanWaiting):
            await store.run(PLAN, run_id="r", params=PARAMS)
    async with served(ModuleRegistry([balance, keep])) as store:
        await store.approve("r")
        assert (await store.resume("r")).result == RESULT


def test_the_command_line_writes_every_digit(qplan):
    plan = "async echo sum=big + 0.01 -> later\njoin futures=[later] -> got\nreturn got[0].sum"
    started = qplan("run plan.qp --durable --store runs.db --run-id r --json -p big=12345678901234567.89", plan)
    for done in (started, qplan("resume r --store runs.db --json")):
        assert '"result": 12345678901234567.9,' in done.stdout, done.output
    assert '"result": [{"sum": 12345678901234567.9}]' in qplan("show r --store runs.db --json").stdout


@pytest.mark.parametrize("rest", ["pay n=3", "parallel { pay n=3; look n=0 }", ""], ids=["call", "branch", "end"])
async def test_nothing_new_happens_until_a_difference_is_accepted(rest, bank, store):
    bank.registry.register(action(id="rate", pure=True)(lambda: 1))
    with pytest.raises(Exception, match="too low"):
        await bank.run(f'rate -> x\npay n=x -> paid\nif x < 2 {{ fail "too low" }}\n{rest}\nreturn paid', store)
    bank.registry.register(action(id="rate", pure=True)(lambda: 2), replace=True)
    with pytest.raises(StoreError) as refusal:
        await bank.resume(store)
    assert (bank.calls, (await store.show("r")).status) == ([1], "failed")
    assert (await bank.resume(store, accept=re.search(r"accept='(\w+)'", str(refusal.value))[1])).result == 10
    assert [n for n in bank.calls if n] == ([1, 3] if rest else [1])
