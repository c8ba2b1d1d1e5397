"""What an earlier release stored opens and resumes. Call ids and the turns at which loops stop are part of that."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.fixture(params=[1])
def old(request, store):
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript(Path(__file__).with_name(f"format-{request.param}.sql").read_text(encoding="utf-8"))
    return store


async def test_its_runs_are_listed_and_new_ones_added(old, bank):
    await bank.run("pay n=1", old, "new")
    assert {run.id: run.status for run in await old.runs()} == {
        **{status: status for status in ("waiting", "completed", "failed", "interrupted")},
        "approved": "ready",
        "new": "completed",
    }


async def test_a_run_with_every_kind_of_entry_goes_on(old, bank, capsys):
    [wait] = (await old.show("waiting")).waits
    assert (wait.message, wait.data) == ("Second?", {"to": "Åse"})
    await old.approve("waiting", wait.id)
    ctx = await bank.resume(old, "waiting")
    assert ctx.result == [12, 20, 30, 4, "timeout", "timeout", 4, [60, 70], [80, 9], 100]
    assert (bank.calls, capsys.readouterr().out) == ([10], "done\n")


@pytest.mark.parametrize(("name", "calls"), [("completed", []), ("approved", [1, 2, 3]), ("failed", [2, 3])])
async def test_a_run_goes_on_where_it_was(name, calls, old, bank):
    assert (await bank.resume(old, name)).result == [10, 20, 30]
    assert bank.calls == calls


async def test_a_call_in_flight_is_still_in_doubt(old, bank):
    [wait] = await bank.waits(bank.resume(old, "interrupted"))
    assert (await bank.resume(old, "interrupted", results={wait.id: 0})).result == [10, 0, 30]
    assert bank.calls == [3]
