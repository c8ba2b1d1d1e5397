"""The conformance cases give the same values in a durable run, again when that is replayed, and on Temporal."""

import asyncio
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from functools import cache
from unittest.mock import patch
from uuid import uuid4

import pytest
from support.case_files import CASES, check_case, run_case
from temporalio.client import Client

from qplan import RunStore
from qplan.durable.temporal import TemporalStore

RUNNABLE = [case for case in CASES if case.expect["status"] != "invalid"]


@pytest.mark.parametrize("case", RUNNABLE, ids=str)
def test_case(case, tmp_path):
    options = {"store": RunStore(tmp_path / "runs.db"), "run_id": "case"}
    first = check_case(case, **options)
    if first.status in ("completed", "stopped"):
        again = run_case(case, **options)
        assert (again.status, again.printed) == (first.status, "")
        assert (again.ctx.to_dict(), again.ctx.steps) == (first.ctx.to_dict(), first.ctx.steps)
        assert not any(again.calls.values())


@cache
def client_of(address):
    return asyncio.run(Client.connect(address))


class Served:
    """Gives a run a worker of its own, with the case's tools and in its folder."""

    def __init__(self, address):
        self.store = TemporalStore(client_of(address), uuid4().hex)

    async def drive(self, launch):
        async with await self.store.worker(launch.registry):
            return await self.store.drive(launch)

    async def judges_errors(self, run_id):
        return False


def printed_on_temporal(case, address):
    # An overloaded server may lose a task. It hands that out again after this time, well within the case's own.
    with patch("qplan.durable.temporal.TASK_TIMEOUT", timedelta(seconds=12)):
        return check_case(case, store=Served(address)).printed


@pytest.fixture(scope="module")
def on_temporal(temporal, request):
    """The selected cases, several at a time: each mostly waits for the server, and needs its own working folder."""
    cases = [
        item.callspec.params["case"]
        for item in request.session.items
        if "on_temporal" in getattr(item, "fixturenames", ())
    ]
    with ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        yield {case.name: pool.submit(printed_on_temporal, case, temporal) for case in cases}
        pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("case", RUNNABLE, ids=str)
def test_case_on_temporal(case, on_temporal):
    assert on_temporal[case.name].result() == run_case(case).printed
