"""Work that goes to a thread in a plain run gives the same in a durable one, where Temporal has no threads."""

from uuid import uuid4

import pytest

from qplan import ModuleRegistry, PlanWaiting, RunStore, run_qplan
from qplan.durable.temporal import TemporalStore

PLAN = (
    "set total = 0\n"
    + "".join(f'step id="s{n}" {{ set total += 1 }}\n' for n in range(200))
    + "parallel each i in range(2) -> counts { list count items=range(100000) -> c; yield len(c); set c = null }\n"
    + 'approve message="Go on?"\nreturn [total, counts]'
)
RESULT = [200, [100_000, 100_000]]


async def test_on_sqlite(tmp_path):
    store = RunStore(tmp_path / "runs.db")
    with pytest.raises(PlanWaiting):
        await run_qplan(PLAN, store=store, run_id="r")
    await store.approve("r")
    assert (await store.resume("r")).result == RESULT


async def test_on_temporal(temporal):
    store = TemporalStore(temporal, uuid4().hex)
    async with await store.worker(ModuleRegistry()):
        assert (await store.run(PLAN, approver=lambda _: True)).result == RESULT
