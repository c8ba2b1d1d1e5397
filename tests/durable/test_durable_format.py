"""What an earlier release stored opens and resumes. Call ids and the turns at which loops stop are part of that."""

import asyncio
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from qplan import ModuleError, ModuleRegistry, PlanWaiting, action
from qplan.durable import StoreError
from qplan.durable.sqlite.database import FORMAT


def load(store, sample):
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript(Path(__file__).with_name(f"format-{sample}.sql").read_text(encoding="utf-8"))
    return store


def query(store, statement):
    with closing(sqlite3.connect(store.path)) as database:
        return database.execute(statement).fetchall()


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, store):
    return load(store, request.param)


async def test_its_runs_are_listed_and_new_ones_added(old, bank):
    await bank.run("pay n=1", old, "new")
    assert {run.id: run.status for run in await old.runs() if run.id != "aborted"} == {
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


async def test_a_finished_run_gives_its_outcome_without_its_modules(old):
    ctx = await old.resume("completed")
    assert (ctx.status, ctx.result, ctx.to_dict()) == ("completed", [10, 20, 30], {"a": 10, "b": 20, "c": 30})
    assert not ctx.limits.caps_concurrency


async def test_a_worker_finds_the_runs_that_are_due(old, bank):
    stop = asyncio.Event()
    ended = []

    def listener(event):
        if event.type == "plan_end":
            ended.append((event.run_id, event.status))
        if len(ended) == 2:
            stop.set()

    await old.serve(registry=bank.registry, on_event=listener, stop=stop)
    assert sorted(ended) == [("approved", "completed"), ("interrupted", "waiting")]


async def test_an_aborted_run_stays_so(store):
    with pytest.raises(StoreError, match="was aborted"):
        await load(store, 2).resume("aborted")


async def test_the_first_write_upgrades_the_file_and_keeps_all_that_is_in_it(store, bank):
    await bank.run("return 1", store)
    schema = query(store, "select sql from sqlite_master order by name")
    store.path.unlink()
    before = load(store, 1).path.read_bytes()
    entries = query(store, "select * from entries")
    shown = [await store.show(run.id) for run in await store.runs()]
    await bank.resume(store, "completed")
    assert store.path.read_bytes() == before
    await bank.run("return 1", store)
    assert query(store, "pragma user_version") == [(FORMAT,)]
    assert query(store, "select sql from sqlite_master order by name") == schema
    assert query(store, "select * from entries") == entries
    assert [await store.show(run.id) for run in shown] == shown


HOLDER = """
import sqlite3, sys
lock = sqlite3.connect(".runs.db-locks/5", isolation_level=None)
lock.executescript("pragma journal_mode = off; begin exclusive")
print(flush=True)
sys.stdin.read()
"""


async def test_a_run_that_the_first_release_is_driving_is_left_to_it(store, bank):
    load(store, 1)
    Path(".runs.db-locks").mkdir()
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert (await store.show("interrupted")).status == "running"
        with pytest.raises(StoreError, match="going on in another process"):
            await bank.resume(store, "interrupted", retry=True)
    assert (await bank.resume(store, "interrupted", retry=True)).status == "completed"


@pytest.mark.parametrize(
    ("name", "result", "calls"),
    [
        ("finished", [11, 31, 41, 51, 81, False], []),
        ("waiting", [11, 31, 41, 51, 80, True], [8, 9, 9, 10]),
        ("in a try", 11, [2, 2]),
        ("in a branch", 11, [2, 2]),
        ("around branches", 11, [2, 2]),
        ("between tries", 10, [2, 2]),
        ("after a doubt", 10, []),
        ("after a timeout", 10, []),
    ],
)
async def test_a_run_of_format_1_keeps_the_repeats_that_it_holds_and_makes_no_more(name, result, calls, store):
    """In the sample, the second call with some `n` gave `n * 10 + 1`. Each approval here ends one more resume."""
    made = []

    def tool():
        async def work(n: int) -> int:
            made.append(n)
            if n == 10 or (n in (2, 9) and made.count(n) == 1):
                raise ModuleError("no luck", in_doubt=n == 10)
            return n * 10

        return work

    registry = ModuleRegistry([action(id="pay")(tool()), action(id="put", idempotent=True)(tool())])
    load(store, "1-repeats")
    for _ in range(3):
        try:
            await store.resume(name, registry=registry)
        except PlanWaiting:
            await store.approve(name)
    assert ((await store.resume(name, registry=registry)).result, made) == (result, calls)


async def test_a_person_accepts_the_calls_that_doubles_gave_other_arguments(store):
    sent = []

    @action
    async def refund(amount: float) -> str:
        sent.append(amount)
        return f"sent {amount}"

    def resume(**options):
        return store.resume("r", registry=ModuleRegistry([refund]), **options)

    load(store, "1-doubles")
    with pytest.raises(StoreError, match="numbers are now decimal") as refusal:
        await resume()
    pairs = re.findall(r"calls `refund` .*?: (.*?)}, where it called `refund` .*: (.*)}", str(refusal.value))
    assert pairs == [("3.3", "3.3000000000000003"), ("2.1", "2.0999999999999996")]
    with pytest.raises(StoreError, match="nothing was repeated"):
        await resume(accept="0123456789")
    with pytest.raises(PlanWaiting):
        await resume(accept=re.search(r"--accept (\w+)", str(refusal.value))[1])
    await store.approve("r")
    assert (await resume()).result == ["sent 3.3000000000000003", "sent 7.5", "sent 2.0999999999999996", "sent 0.3"]
    assert sent == [0.3]
