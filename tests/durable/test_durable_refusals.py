"""Bad input gets a clear error, and leaves the stored runs as they were."""

import asyncio
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from qplan import ModuleRegistry, PlanInvalid, PlanWaiting, RunStore, action
from qplan.durable import StoreError

SOURCE = 'pay n=n -> a\nlook n=a -> b\napprove message="Go?"\npay n=b -> c\nreturn c'


@pytest.fixture
def stored(bank, store):
    """A store with a run that has made two calls and been approved. No test may make another call."""
    asyncio.run(bank.waits(bank.run(SOURCE, store, params={"n": 1})))
    asyncio.run(store.approve("r"))
    yield store
    assert bank.calls == [1, 10]


def change(store, statement):
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript(statement)


async def refused(store, message, *works):
    for work in works:
        before = store.path.read_bytes()
        with pytest.raises(StoreError, match=message):
            await work
        assert store.path.read_bytes() == before


def every_use(store, run_id="r"):
    return [use(run_id) for use in (store.show, store.resume, store.approve, store.reject, store.delete)]


async def test_an_unknown_run(stored):
    await refused(stored, "there is no run .* `qplan runs` lists", *every_use(stored, "r' or ''='"))


async def test_a_store_that_is_not_there_is_not_made(store):
    for work in every_use(store):
        with pytest.raises(StoreError, match="there is no store at"):
            await work
    assert not [*Path().iterdir()]


@pytest.mark.parametrize("run_id", ["a\nb", "\x1b[2J", "x" * 201])
async def test_an_id_that_cannot_be_shown(run_id, bank, stored):
    await refused(stored, "cannot be a run's id", bank.run("pay n=5", stored, run_id), stored.show(run_id))


async def test_a_changed_plan(bank, stored):
    await refused(stored, "started with another plan", bank.run(SOURCE + " + 1", stored, params={"n": 1}))
    await refused(stored, "started with other params", bank.run(SOURCE, stored, params={"n": 2}))
    await refused(stored, "started with other params", bank.resume(stored, params={"n": 2}))


async def test_a_resume_without_the_modules(stored):
    with pytest.raises(PlanInvalid, match="pay"):
        await stored.resume("r")


async def test_an_invalid_plan_leaves_no_run(bank, store):
    with pytest.raises(PlanInvalid):
        await bank.run('@params "n"\npay n=n', store)
    assert not store.path.exists()


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ("pay n=x", 'line 2 calls `pay` {"n": 2}, where it called `pay` {"n": 1}'),
        ("if x == 1 { pay n=1 } else { pay n=2 }", "line 2 calls `pay`, where it went another way"),
    ],
)
async def test_a_module_that_now_leads_the_plan_elsewhere(use, message, bank, store):
    bank.registry.register(action(id="rate", pure=True)(lambda: 1))
    await bank.waits(bank.run(f'rate -> x\n{use}\napprove message="Go?"', store))
    bank.registry.register(action(id="rate", pure=True)(lambda: 2), replace=True)
    await refused(store, message, bank.resume(store))
    assert bank.calls == [1]


async def test_a_resume_without_the_hooks_that_guarded_the_run(bank, store):
    await bank.waits(bank.run('approve message="Go?"', store, layers=[lambda call, proceed: proceed(call)]))
    await refused(store, "was started with hooks or layers", bank.resume(store))
    assert len(await bank.waits(bank.resume(store, layers=[]))) == 1


async def test_a_second_process_on_the_same_run(bank, store):
    bank.stuck = {1}
    running = asyncio.ensure_future(bank.run("put n=1", store))
    await bank.is_stuck.wait()
    await refused(store, "going on in another process", bank.resume(store), bank.run("put n=1", store))
    other = subprocess.run([sys.executable, "-m", "qplan", "delete", "r", "--store", "runs.db"], capture_output=True)
    assert (other.returncode, b"going on in another process" in other.stderr) == (2, True)
    assert [run.status for run in await store.runs()] == ["running"]
    assert (await bank.run("pay n=2", store, "another")).status == "completed"
    running.cancel()
    await asyncio.wait([running])
    assert bank.calls == [1, 2]


async def test_a_newer_format(bank, stored):
    change(stored, "pragma user_version = 3")
    works = [*every_use(stored), stored.runs(), stored.prune(0), bank.run("pay n=5", stored, "new")]
    await refused(stored, "has format 3, and this qplan reads up to 2: upgrade qplan", *works)


async def test_a_file_that_is_no_store(bank, store):
    change(store, "create table runs (distance)")
    await refused(store, "another program's database", store.runs(), bank.run("pay n=5", store))
    store.path.write_text("Dear diary,\n" * 100)
    await refused(store, "is damaged or is no store of runs", store.runs(), bank.run("pay n=5", store))
    for path in (".", "runs.db/runs.db"):
        await refused(store, "cannot use the store .* name a file", bank.run("pay n=5", RunStore(path)))
    assert not bank.calls


@pytest.mark.parametrize(
    "damage",
    [
        "delete from entries where number = 1",
        "delete from entries",
        "update entries set value = '11' where number = 1",
        "update entries set state = 'open' where number = 1",
        "update entries set facts = x'ff' where number = 2",
        "update runs set plan = replace(plan, 'return c', 'return b')",
        "update runs set waits = '[{'",
        "update runs set error = '[1]'",
        "drop table entries",
    ],
)
async def test_a_damaged_run(damage, bank, stored):
    change(stored, damage)
    await refused(stored, "is damaged .* restore it", bank.resume(stored), stored.show("r"))


async def test_a_damaged_outcome(bank, store):
    await bank.run("return 10", store)
    change(store, "update outcomes set outcome = replace(outcome, '10', '11')")
    await refused(store, "is damaged .* restore it", store.resume("r"))


async def test_a_file_that_was_cut_short(bank, stored):
    stored.path.write_bytes(stored.path.read_bytes()[:-5000])
    await refused(stored, "is damaged", bank.resume(stored), stored.runs())


async def test_flipped_bytes_never_repeat_a_call_or_change_a_value(stored):
    whole, chance, made, errors = stored.path.read_bytes(), random.Random(0), [], 0
    registry = ModuleRegistry().register(action(id="look", read_only=True)(lambda n: made.append(n)))
    registry.register(action(id="pay")(lambda n: made.append(n) or n * 10))
    for at in chance.sample([at for at, byte in enumerate(whole) if byte], 150):
        made.clear()
        stored.path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :])
        try:
            assert (await stored.resume("r", registry=registry, approver=lambda _: True)).result == 1000
        except StoreError:
            errors += 1
        assert made in ([], [100])
    assert errors > 50


FILLING = """
import resource, sys, qplan.durable

@qplan.action
async def pay(n: int):
    print(n)
    return "x" * 3000

registry = qplan.ModuleRegistry().register(pay)
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
try:
    qplan.run_qplan_sync(sys.argv[2], registry=registry, store=qplan.RunStore("runs.db"), run_id="big")
except qplan.durable.StoreError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize(("room", "loop"), [(0, "each"), (100_000, "each"), (100_000, "parallel each")])
async def test_a_full_disk(room, loop, bank, stored):
    """Writes fail past a limit on the size of files. No `onError` makes the run go on without its journal."""
    source = f'{loop} i in range(50) {{ step id="s" onError="retry=1,continue" {{ pay n=i }} }}'
    before = await stored.show("r")
    full = subprocess.run([sys.executable, "-c", FILLING, str(room), source], capture_output=True, text=True)
    assert full.stderr.startswith("cannot write to") and full.stderr.endswith("make room and resume\n")
    assert await stored.show("r") == before
    made = [*map(int, full.stdout.split())]
    assert bool(made) == bool(room)
    bank = type(bank)()
    try:
        await bank.run(source, stored, "big")
    except PlanWaiting as waiting:
        await bank.resume(stored, "big", results={wait.id: "x" for wait in waiting.waits})
    assert sorted(made + bank.calls) == [*range(50)]
