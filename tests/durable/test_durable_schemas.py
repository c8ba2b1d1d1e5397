"""A resume after a module has changed: its finished calls stand, and all others are checked."""

from typing import Literal

import pytest
from pydantic import BaseModel

from qplan import ModuleRegistry, Plan, PlanFailed, PlanInvalid, PlanWaiting, action, run_qplan
from qplan.durable import StoreError

ASK = 'approve message="Go?"'


class Line(BaseModel):
    count: int
    note: str = ""


class Receipt(BaseModel):
    total: int


class Reference(BaseModel):
    code: str


class Shop:
    """Has `ship`, and is given one version of `pay` after another."""

    def __init__(self, store):
        self.store = store
        self.calls = []

    def registry(self, pay):
        def ship(count: int):
            self.calls.append(("ship", count))

        return ModuleRegistry([action(ship), *filter(None, [pay])])

    def tool(self, takes, gives=None, value=7):
        """`pay` with this Python signature."""
        names = {"Literal": Literal, "Line": Line, "record": lambda given: self.calls.append(given), "value": value}
        exec(f"def pay({takes}):\n    record(locals())\n    return value", names)
        if gives:
            names["pay"].__annotations__["return"] = gives
        return action(names["pay"])

    async def start(self, source, pay, **options):
        """Run up to the first approval, and give it."""
        with pytest.raises(PlanWaiting):
            await run_qplan(source, registry=self.registry(pay), store=self.store, run_id="r", **options)
        await self.store.approve("r")
        self.calls.clear()

    def resume(self, pay, **options):
        return self.store.resume("r", registry=self.registry(pay), **options)


@pytest.fixture
def shop(store):
    return Shop(store)


ROWS = "[{count: str(i), note: null} for i in range(100)]"
CHANGES = [
    ("pay amount=5", "amount: int", "amount: int, currency: str"),
    ("pay amount=5", "amount: int", "cents: int"),
    ("pay amount=5", "amount: int", "amount: str"),
    ("pay amount=5", "amount: str", "amount: int"),
    ("pay amount=5", "amount: int", "amount: list[int]"),
    ("pay amount=5", "amount: int", None),
    ('pay amount=trim(" 05")', "amount: int", "amount: str"),
    ('pay amount=len("12345")', "amount: int", "amount: Literal[1, 2]"),
    ("pay amount=5 note=null", 'amount: int, note: str = ""', "amount: int, note: str | None = None"),
    ("pay mode=fast", 'mode: Literal["fast", "slow"]', 'mode: Literal["express"]'),
    ('var [1] -> xs; pay items="xs"', "items: list[int]", "items: list[int], currency: str"),
    ('var 1 -> xs; pay name="xs"', "name: str", "name: str, currency: str"),
    (f"pay lines={ROWS}", "lines: list[Line]", "lines: list[Line], currency: str"),
    ("pay lines=range(500)", "lines: list[int]", "rows: list[str]"),
]


@pytest.mark.parametrize(("call", "before", "after"), CHANGES)
@pytest.mark.parametrize(
    "around", ["{}", "each i in [1, 2] {{ {} }}", 'step id="s" onError="retry=1,continue" {{ {} }}']
)
async def test_a_finished_call_stands(around, call, before, after, shop):
    await shop.start(f"var 0 -> paid\n{around.format(call + ' -> paid')}\n{ASK}\nship count=paid", shop.tool(before))
    assert (await shop.resume(after and shop.tool(after))).status == "completed"
    assert shop.calls == [("ship", 7)]


async def test_a_finished_future_and_parallel_branches(shop):
    source = f"""
        async pay amount=1 -> f
        join futures=[f]
        parallel each i in [2, 3] {{ pay amount=i -> paid; if i == 3 {{ {ASK}; ship count=paid }} }}
    """
    await shop.start(source, shop.tool("amount: int"))
    await shop.resume(shop.tool("cents: int"))
    assert shop.calls == [("ship", 7)]


async def test_an_operation_that_has_gone(shop):
    class Before:
        id = "pay"

        @action
        def refund(self, amount: int):
            return 7

        @action
        def charge(self, amount: int):
            shop.calls.append(amount)

    class After:
        id = "pay"
        charge = Before.charge

    await shop.start(f"pay refund amount=1 -> paid\n{ASK}\npay charge amount=paid", Before())
    await shop.resume(After())
    assert shop.calls == [7]


async def test_a_result_keeps_the_shape_that_it_had(shop):
    await shop.start(f"pay -> receipt\n{ASK}\nship count=receipt.total", shop.tool("", Receipt, {"total": 3}))
    await shop.resume(shop.tool("", Reference))
    assert shop.calls == [("ship", 3)]


async def test_running_it_again_under_its_id_is_a_resume(shop, store):
    source = f"pay amount=5 -> paid\n{ASK}\nship count=paid"
    await shop.start(source, shop.tool("amount: int"))
    with pytest.raises(PlanWaiting):
        await run_qplan(source, registry=shop.registry(shop.tool("amount: int")), store=store, run_id="other")
    await store.approve("other")
    await Plan(source, registry=shop.registry(shop.tool("amount: str"))).run(store=store, run_id="other")
    for registry in (shop.registry(shop.tool("cents: int")), None):
        assert (await run_qplan(source, registry=registry, store=store, run_id="r")).get("paid") == 7
    with pytest.raises(PlanInvalid):
        await run_qplan(source, store=store, run_id="new")
    assert shop.calls == [{"amount": 5}, ("ship", 7), ("ship", 7)]


async def test_a_call_that_has_not_been_made_is_checked_before_anything_runs(shop, store):
    await shop.start(f"pay amount=1\n{ASK}\nship count=1\npay amount=2", shop.tool("amount: int"))
    before = store.path.read_bytes()
    with pytest.raises(PlanInvalid) as caught:
        await shop.resume(shop.tool("amount: int, currency: str"))
    assert str(caught.value) == "line 4: 'pay' needs the argument 'currency' (add currency=… (text))"
    assert (shop.calls, store.path.read_bytes()) == ([], before)


async def test_it_is_checked_against_the_result_of_a_finished_call(shop):
    await shop.start(f"pay amount=1 -> paid\n{ASK}\nship count=1\npay amount=paid", shop.tool("amount: int", int))
    with pytest.raises(PlanInvalid, match=r"^line 4: 'amount' must be a list"):
        await shop.resume(shop.tool("amount: list[int]", int))
    assert not shop.calls


async def test_a_call_in_doubt_is_checked_unless_its_result_is_given(shop, bank, store):
    await bank.interrupt("pay n=1 -> paid; return paid", store, 1)
    with pytest.raises(PlanInvalid, match="has no argument 'n'"):
        await shop.resume(shop.tool("cents: int"), retry=True)
    assert (await shop.resume(shop.tool("cents: int"), results={None: 3})).result == 3
    assert not shop.calls


async def test_a_loop_begins_no_turn_with_a_call_that_no_longer_fits(shop):
    await shop.start(
        f"each i in [1, 2] {{ ship count=i; pay amount=i; if i == 1 {{ {ASK} }} }}", shop.tool("amount: int")
    )
    with pytest.raises(StoreError, match="further calls to make, and line 1: 'pay' needs the argument 'currency'"):
        await shop.resume(shop.tool("amount: int, currency: str"))
    assert not shop.calls
    await shop.resume(shop.tool('amount: str, currency: str = "EUR"'))
    assert shop.calls == [("ship", 2), {"amount": "2", "currency": "EUR"}]


async def test_a_module_is_fixed_to_take_the_value_that_failed_the_run(shop, store):
    source = f"each code in codes {{ pay code=code }}\n{ASK}"
    params = {"codes": ["01", "x2", "03"]}
    with pytest.raises(PlanFailed, match="'code' must be"):
        await run_qplan(source, registry=shop.registry(shop.tool("code: int")), store=store, run_id="r", params=params)
    with pytest.raises(PlanWaiting):
        await shop.resume(shop.tool("code: str"))
    await store.approve("r")
    await shop.resume(None)
    assert shop.calls == [{"code": 1}, {"code": "x2"}, {"code": "03"}]


async def test_a_value_that_did_not_fit_and_was_handled_stays_so(shop):
    source = f"""
        each code in codes -> errors {{ step id="s" onError="continue" {{ pay code=code }}; yield s.error != null }}
        {ASK}
        return errors
    """
    await shop.start(source, shop.tool("code: int"), params={"codes": [1, "x", 3]})
    assert (await shop.resume(shop.tool('code: int, note: str = ""'))).result == [False, True, False]
    assert not shop.calls


@pytest.mark.parametrize("amount", ["rate", "[rate for i in range(500)]"])
@pytest.mark.parametrize("then", ["ship count=1", "return s.error"])
async def test_other_arguments_are_still_refused(then, amount, shop, store):
    def registry(takes, rate):
        return shop.registry(shop.tool(takes)).register(action(id="rate", pure=True)(lambda: rate))

    source = f'rate -> rate\nparallel {{ step id="s" onError="continue" {{ pay amount={amount} }} }}\n{ASK}\n{then}'
    with pytest.raises(PlanWaiting):
        await run_qplan(source, registry=registry("amount", 1), store=store, run_id="r")
    await store.approve("r")
    for takes in ("amount, note=1", "cents"):
        with pytest.raises(StoreError, match="does not match its journal"):
            await store.resume("r", registry=registry(takes, 2))
    assert len(shop.calls) == 1
