"""A history that an earlier release left on a Temporal server is replayed, and its run goes on."""

import json
import re
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetStickyTaskQueueRequest
from temporalio.client import Client, WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer

from qplan import ModuleRegistry, PlanFailed, action
from qplan.durable import StoreError, temporal as client_side
from qplan.durable.temporal import payloads
from qplan.durable.temporal.differences import Differences
from qplan.durable.temporal.history import with_past
from qplan.durable.temporal.worker import ModulesInterceptor
from qplan.durable.temporal.workflow import PlanWorkflow

#: "1-upgraded" was begun in format 1, where its retries repeated finished changes and one that had timed out, and its
#: `parallel` passed the host's `concurrency`. A worker of format 2 took it over in the middle of a second try.
NAMES = [*map(str, range(1, payloads.FORMAT + 1)), "1-upgraded"]


def history_of(name):
    return WorkflowHistory.from_json("qplan:r", Path(__file__).with_name(f"history-{name}.json").read_text())


async def replay_failure(history, registry):
    """The SDK fails unless the workflow asks for the same activities and timers, in the same order."""

    async def events(_):
        for event in history.events:
            yield event

    replayer = Replayer(
        workflows=[PlanWorkflow],
        interceptors=[ModulesInterceptor(registry, {})],
        data_converter=with_past(DataConverter.default, events),
        debug_mode=True,
    )
    return (await replayer.replay_workflow(history, raise_on_replay_failure=False)).replay_failure


@pytest.fixture
def strict(monkeypatch):
    """A worker holds a run up only at the end of its history, which a finished run's replay never passes."""
    check = Differences.check
    monkeypatch.setattr(Differences, "check", lambda self, is_replaying: check(self, False))


@pytest.mark.parametrize("name", NAMES)
async def test_a_history_is_replayed_with_the_same_calls(name, bank, strict):
    assert await replay_failure(history_of(name), bank.registry) is None
    assert not bank.calls


@pytest.mark.parametrize("name", NAMES)
async def test_a_stored_call_with_other_arguments_is_seen(name, bank, strict):
    history = history_of(name)
    first = next(event for event in history.events if event.HasField("activity_task_scheduled_event_attributes"))
    payload = first.activity_task_scheduled_event_attributes.input.payloads[0]
    payload.data = payloads.pack(json.loads(payload.data) | {"arguments": {"n": 99}})
    assert re.search(r"where it called `pay` .*: 99}", str(await replay_failure(history, bank.registry)))


async def test_a_run_of_format_1_keeps_its_repeats_and_makes_no_more(served, bank, monkeypatch):
    source = 'step id="s" onError="retry=3" { pay n=1; approve message="Go?"; pay n=4 }'
    bank.broken = {4}
    with monkeypatch.context() as old:
        old.setattr("qplan.durable.temporal.FORMAT", 1)
        old.setattr(PlanWorkflow, "repeats_as_stored", lambda *_: True)
        async with served() as store:
            await bank.waits(bank.run(source, store))
            await store.approve("r")
            await bank.waits(bank.resume(store))
    assert bank.calls == [1, 4, 1]
    for _ in range(2):
        async with served() as store:
            await store.approve("r")
            await bank.waits(bank.resume(store))
    async with served() as store:
        with pytest.raises(PlanFailed, match="repeat=true"):
            await bank.resume(store, approver=lambda _: True)
    assert bank.calls == [1, 4, 1, 4, 4, 4]


@pytest.mark.parametrize("version", range(1, payloads.FORMAT + 1))
async def test_workers_that_take_turns_compare_each_others_calls(version, served, temporal, bank, monkeypatch):
    """A worker keeps a run in memory, and later replays only what the other has added."""
    monkeypatch.setattr("qplan.durable.temporal.FORMAT", version)
    monkeypatch.setattr("qplan.durable.temporal.remote._FIRST_TRY_SECONDS", 0.5)
    monkeypatch.setattr("qplan.durable.temporal.TASK_TIMEOUT", timedelta(seconds=3))
    client = await Client.connect(temporal)
    execution = WorkflowExecution(workflow_id=f"{client_side._PREFIX}r")

    @action
    async def pay(n: int):
        bank.calls.append(n)
        # Either worker may get the next task.
        request = ResetStickyTaskQueueRequest(namespace=client.namespace, execution=execution)
        await client.workflow_service.reset_sticky_task_queue(request)

    def registry(numbers):
        return ModuleRegistry([pay, action(id="staff", pure=True)(lambda: numbers)])

    one, other = [*range(14)], [*range(6), *range(13, 5, -1)]
    ctx = None
    async with served(registry(one)) as store, served(registry(other)):
        while ctx is None:
            with suppress(StoreError):  # The run is held up until the worker that agrees with its history gets it.
                ctx = await store.run("staff -> ns; each n in ns { pay n=n }; return ns", run_id="r")
    assert ctx.result == bank.calls
