"""A history that an earlier release left on a Temporal server is replayed."""

from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from qplan.durable import payloads
from qplan.durable.worker import Furnisher
from qplan.durable.workflow import PlanWorkflow


@pytest.mark.parametrize("version", range(1, payloads.FORMAT + 1))
async def test_a_history_on_temporal_is_replayed(version, bank):
    """The SDK raises unless the workflow asks for the same activities and timers, in the same order."""
    history = WorkflowHistory.from_json("qplan:r", Path(__file__).with_name(f"history-{version}.json").read_text())
    replayer = Replayer(workflows=[PlanWorkflow], interceptors=[Furnisher(bank.registry, {})], debug_mode=True)
    assert (await replayer.replay_workflow(history)).replay_failure is None
    assert not bank.calls
