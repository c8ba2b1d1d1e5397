"""A worker whose replay asks for other calls than the stored ones stops, and the run waits for a better one."""

import asyncio
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.converter import DataConverter, PayloadCodec

from qplan import ModuleRegistry, action
from qplan.durable import StoreError

PAYROLL = 'staff -> ns; pay n=ns[0] -> x; approve message="Go on?"; pay n=ns[1] -> y; return [x, y]'


@pytest.fixture
def staff(bank):
    """The bank's tools, and a pure module that gives this list."""

    def registry(*numbers):
        tools = [bank.registry.describe(name) for name in ("pay", "put")]
        return ModuleRegistry([*tools, action(id="staff", pure=True)(lambda: list(numbers))])

    return registry


@pytest.fixture
def quick_tries(monkeypatch):
    """The server tries a failing task again after this time."""
    monkeypatch.setattr("qplan.durable.temporal.TASK_TIMEOUT", timedelta(seconds=3))
    monkeypatch.setattr("qplan.durable.temporal.remote._FIRST_TRY_SECONDS", 0.5)


async def refusal(running):
    with pytest.raises(StoreError, match="the run r is held up: nothing was repeated") as caught:
        await running
    return str(caught.value)


def id_in(message):
    return re.search(r"--accept (\w+)", message)[1]


class Reversed(PayloadCodec):
    async def encode(self, payloads):
        return [Payload(metadata={"encoding": b"reversed"}, data=each.SerializeToString()[::-1]) for each in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(each.data[::-1]) for each in payloads]


@pytest.mark.parametrize("codec", [None, Reversed()])
async def test_a_waiting_run_goes_on_with_its_first_modules(codec, served, temporal, bank, staff):
    client = await Client.connect(temporal, data_converter=replace(DataConverter.default, payload_codec=codec))
    async with served(staff(1, 2), client) as store:
        await bank.waits(store.run(PAYROLL, run_id="r"))
    async with served(staff(2, 1), client, heartbeat=1) as store:
        for request in (store.approve, store.resume):
            assert 'line 1 calls `pay` {"n": 2}, where it called `pay` {"n": 1}' in await refusal(request("r"))
        assert "first modules" in (await store.show("r")).error
    async with served(staff(1, 2), client) as store:
        await store.approve("r")
        assert (await store.resume("r")).result == [10, 20]
    assert bank.calls == [1, 2]


async def test_a_person_accepts_the_differences_that_were_shown_and_no_others(served, bank, staff):
    source = PAYROLL.replace("; return", '; approve message="Done?"; return')
    async with served(staff(1, 2)) as store:
        await bank.waits(store.run(source, run_id="r"))
    async with served(staff(3, 2)) as store:
        first = id_in(await refusal(store.resume("r")))
        await bank.waits(store.resume("r", accept=first))
        await store.approve("r")
        await bank.waits(store.resume("r"))
    async with served(staff(3, 4)) as store:
        message = await refusal(store.resume("r"))
        assert '{"n": 4}' in message and '{"n": 3}' not in message and id_in(message) != first
    async with served(staff(3, 2)) as store:
        assert (await store.resume("r", approver=lambda _: True)).result == [10, 20]
    assert bank.calls == [1, 2]


async def test_the_command_line_accepts_a_difference(served, temporal, bank, staff, qplan):
    async with served(staff(1, 2)) as store:
        await bank.waits(store.run(PAYROLL, run_id="r"))
    async with served(staff(3, 2)) as store:
        resume = f"resume r --temporal {temporal} --task-queue {store.task_queue}"
        refused = await asyncio.to_thread(qplan, resume)
        accepted = await asyncio.to_thread(qplan, f"{resume} --accept {id_in(refused.stderr)}")
    assert (refused.exit_code, accepted.exit_code, bank.calls) == (2, 3, [1])


async def test_an_answer_holds_for_another_question_only_if_a_person_says_so(served, bank, staff):
    source = 'staff -> ns; parallel each n in ns { approve message="Pay?" data=n; pay n=1 }'
    async with served(staff(5, 6)) as store:
        _, second = await bank.waits(store.run(source, run_id="r"))
        await store.approve("r", second.id)
        await bank.waits(store.resume("r"))
    async with served(staff(7, 8)) as store:
        message = await refusal(store.resume("r"))
        assert re.search(r"it asks for .* Pay\? 8, where the answer was to .* Pay\? 6", message)
        [wait] = await bank.waits(store.resume("r", accept=id_in(message)))
    assert (wait.data, bank.calls) == (7, [1])


@pytest.mark.parametrize(
    ("branches", "reason"),
    [
        ("{ pay n=1 } else { pay n=1 }", 'line 1 calls `pay` {"n": 1}, where line 1 called'),
        ("{ pay n=1 } else { sleep ms=1 }", "the plan goes another way"),
    ],
)
async def test_nobody_can_accept_another_way(branches, reason, served, bank, staff):
    async with served(staff(1)) as store:
        await bank.waits(store.run(f'staff -> ns; if ns {branches}; approve message="Go?"', run_id="r"))
    async with served(staff()) as store:
        message = await refusal(store.resume("r"))
    assert reason in message and "--accept" not in message


@pytest.mark.parametrize("cure", ["first modules", "accept"])
async def test_a_call_in_flight_is_compared_and_its_result_waits(cure, served, bank, staff, quick_tries):
    """The first worker stops taking tasks, and lets its call end once the second is there."""
    has_begun, may_end = asyncio.Event(), asyncio.Event()

    @action
    async def slow(n: int) -> int:
        has_begun.set()
        await may_end.wait()
        bank.calls.append(n)
        return n

    async def first_worker():
        async with served(staff(1, 2).register(slow), heartbeat=8) as store:
            following = asyncio.ensure_future(store.run("staff -> ns; slow n=ns[0]; pay n=ns[1]", run_id="r"))
            await has_begun.wait()
            following.cancel()

    stopping = asyncio.ensure_future(first_worker())
    await has_begun.wait()
    await asyncio.sleep(0.5)
    async with served(staff(3, 4).register(slow)) as store:
        assert '`slow` {"n": 3}, where it called `slow` {"n": 1}' in await refusal(store.resume("r"))
        may_end.set()
        await stopping
        message = await refusal(store.resume("r"))
        assert "tries it again" in message and bank.calls == [1]
        assert (await store.show("r")).status == "running"
        if cure == "accept":
            await store.resume("r", accept=id_in(message))
    async with served(staff(1, 2).register(slow)) as store:
        assert (await store.resume("r")).status == "completed"
    assert bank.calls == [1, 4 if cure == "accept" else 2]


async def test_a_wrong_result_is_not_given_either(served, bank, staff, quick_tries):
    async with served(staff(1)) as store:
        following = asyncio.ensure_future(store.run("staff -> ns; pay n=ns[0]; sleep ms=1500; return ns", run_id="r"))
        while not (bank.calls and (await store.show("r")).calls[0].state == "done"):
            await asyncio.sleep(0.05)
        following.cancel()
    await asyncio.sleep(1.5)
    async with served(staff(2)) as store:
        await refusal(store.resume("r"))
    async with served(staff(1)) as store:
        assert (await store.resume("r")).result == [1]


def _renamed(amount: int) -> str: ...
def _retyped(n: list[int]) -> int: ...
def _extended(n: int, reason: str) -> int: ...
def _converted(n: str) -> int: ...


@pytest.mark.parametrize("changed", [_renamed, _retyped, _extended, _converted])
async def test_the_schema_of_a_finished_call_may_change(changed, served, bank):
    source = 'pay n=m -> x; approve message="Go?"; put n=x - 1 -> y; return y'
    async with served() as store:
        await bank.waits(store.run(source, params={"m": 1}, run_id="r"))
    async with served(bank.registry.register(action(id="pay")(changed), replace=True)) as store:
        assert (await store.resume("r", approver=lambda _: True)).result == 90
    assert bank.calls == [1, 9]


@pytest.mark.parametrize("first", ["pay", "put"])
async def test_a_call_to_come_that_no_longer_fits_waits_for_a_worker_that_takes_it(first, served, bank, quick_tries):
    async with served() as store:
        await bank.waits(store.run(f'{first} n=1; approve message="Go?"; pay n=2', run_id="r"))
    changed = ModuleRegistry([bank.registry.describe("put"), action(id="pay")(_renamed)])
    async with served(changed) as store:
        assert "no argument 'n'" in await refusal(store.resume("r", approver=lambda _: True))
    async with served() as store:
        await store.resume("r", approver=lambda _: True)
    assert bank.calls == [1, 2]
