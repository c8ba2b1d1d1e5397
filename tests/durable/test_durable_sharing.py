"""Many runs, threads and processes on one store, and cancellation at any point of its use."""

import asyncio
import os
import pickle
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import anyio
import psutil
import pytest

from qplan import PermissionDenied, Permissions, Plan, PlanWaiting, RunStore, action, run_qplan
from qplan.durable import StoreError
from qplan.durable.sqlite.locks import WRITING, Locks

ASKING = 'pay n=1; approve message="Go?"; put n=2; return 7'


@pytest.fixture
def commits(monkeypatch):
    made = []
    acquire = Locks.acquire
    monkeypatch.setattr(
        Locks, "acquire", lambda locks, byte: made.extend([1] * (byte == WRITING)) or acquire(locks, byte)
    )
    return made


def open_files(store):
    return [each.path for each in psutil.Process().open_files() if store.path.name in each.path]


@contextmanager
def another_writer(store):
    with closing(sqlite3.connect(store.path, isolation_level=None)) as other:
        other.execute("begin immediate")
        yield


@pytest.mark.parametrize(
    ("source", "most"),
    [("parallel each i in range(100) { pay n=i }", 15), ("pay n=1\n" * 100, 110)],
    ids=["at once", "in turn"],
)
async def test_calls_share_commits(source, most, bank, store, commits):
    await bank.run(source, store)
    assert len(bank.calls) == 100
    assert 0 < len(commits) <= most


async def test_runs_share_commits_and_descriptors(bank, store, commits):
    everyone = asyncio.Barrier(300)
    files = []

    @action
    async def meet():
        if await everyone.wait() == 0:
            files.extend(open_files(store))

    plan = Plan("pay n=1; meet; pay n=2 -> x; return x", registry=bank.registry.register(meet))
    done = await asyncio.gather(*(plan.run(store=RunStore(store.path)) for _ in range(300)))
    assert [ctx.result for ctx in done] == [20] * 300
    assert [run.status for run in await store.runs()] == ["completed"] * 300
    assert (len(files), open_files(store)) == (4, [])
    assert len(commits) < 300


async def test_a_write_that_fails_does_not_undo_those_that_share_its_commit(bank, store):
    await bank.waits(bank.run(ASKING, store))
    with another_writer(store):
        uses = asyncio.gather(store.delete("x"), store.approve("r"), store.reject("r"), return_exceptions=True)
        await asyncio.sleep(0.02)
    assert [type(each) for each in await uses] == [StoreError, type(None), StoreError]
    assert (await bank.resume(store)).result == 7


def test_threads_with_event_loops_of_their_own(store):
    results = []

    def work(n):
        for _ in range(5):
            plan = "each i in range(5) { sleep ms=0 }\nreturn n"
            results.append(asyncio.run(run_qplan(plan, params={"n": n}, store=store)).result)

    threads = [threading.Thread(target=work, args=[n]) for n in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(results) == sorted([*range(6)] * 5)
    assert not open_files(store)


async def test_a_store_can_be_sent_to_another_process(store):
    assert pickle.loads(pickle.dumps(store)).path == store.path


async def test_a_forked_child_has_a_connection_of_its_own(bank, store):
    """Its parent closes the store meanwhile, which would remove the log if the child had no lock on the file."""
    bank.stuck = {1}
    running = asyncio.ensure_future(bank.run("put n=1", store))
    await bank.is_stuck.wait()
    if not (child := os.fork()):

        async def meanwhile():
            Path("started").touch()
            while not Path("closed").exists():
                await asyncio.sleep(0.005)

        async def main():
            assert (await store.show("r")).status == "running"
            bank.registry.register_all([action(meanwhile), action(id="crash")(lambda: os._exit(0))])
            await bank.run("meanwhile; pay n=2; crash", store, "child")

        try:
            asyncio.run(main())
        finally:
            os._exit(1)
    while not Path("started").exists():
        await asyncio.sleep(0.005)
    running.cancel()
    await asyncio.wait([running])
    assert (await store.show("r")).status == "interrupted"
    Path("closed").touch()
    assert os.waitpid(child, 0)[1] == 0
    assert [call.state for call in (await store.show("child")).calls] == ["done", "done", "started"]


async def test_no_commit_or_checkpoint_is_made_beside_another_process_s(bank, store):
    """Which would expose SQLite's WAL-reset bug. A checkpoint is part of a commit, so the lock is held for both."""
    await bank.run("return 1", store, "first")
    with closing(Locks(store.path)) as locks:
        assert locks.acquire(WRITING)
        other = subprocess.Popen([sys.executable, "-m", "qplan", "delete", "first", "--store", "runs.db"])
        while not [each for each in psutil.Process(other.pid).open_files() if each.path.endswith("/all")]:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        assert len(await store.runs()) == 1
    assert (other.wait(), await store.runs()) == (0, [])


async def test_a_store_that_stays_locked(bank, store, monkeypatch):
    monkeypatch.setattr("qplan.durable.sqlite.connection._BUSY_SECONDS", 0.05)
    await bank.run("return 1", store, "first")
    with another_writer(store), pytest.raises(StoreError, match=r"another process has kept .* locked"):
        await bank.run("pay n=1", store)
    assert not bank.calls


async def test_a_store_that_is_removed_under_a_run(bank, store):
    bank.registry.register(action(id="remove")(lambda: store.path.unlink()))
    with pytest.raises(StoreError, match="was removed or replaced"):
        await bank.run("remove; pay n=1", store)
    assert not bank.calls


async def test_a_plan_that_reads_its_folder_leaves_the_store_alone(bank, store):
    Path("notes.txt").write_text("hello")
    bank.stuck = {1}
    running = asyncio.ensure_future(bank.run("put n=1", store))
    await bank.is_stuck.wait()
    os.link("runs.db-shm", "hard.txt")
    os.symlink("runs.db-wal", "soft.txt")
    os.symlink(".", "here")
    names = ["runs.db", "runs.db-wal", "runs.db-shm", "runs.db-journal", ".runs.db-locks/all", ".runs.db-locks/1"]
    names += ["hard.txt", "soft.txt", "here/runs.db", f"../{Path.cwd().name}/./runs.db"]
    granted = Permissions(read=[*names, ".runs.db-locks"], write=names)
    for name in names:
        for use in ("file read path=name", "csv read path=name", 'file append path=name data="x"'):
            with pytest.raises(PermissionDenied, match="belongs to a store of runs"):
                await run_qplan(use, params={"name": name}, permissions=granted)
    listed = await run_qplan('file list pattern="**" -> names', permissions=granted)
    assert [name for name in listed.get("names") if not name.startswith("here")] == ["notes.txt"]
    running.cancel()
    await asyncio.wait([running])


USES = {
    "run": lambda bank, store: bank.run("put n=3; sleep ms=1; put n=4", store, "new"),
    "resume": lambda bank, store: bank.resume(store, approver=lambda _: True),
    "runs": lambda bank, store: store.runs(),
    "show": lambda bank, store: store.show("r"),
    "approve": lambda bank, store: store.approve("r"),
    "delete": lambda bank, store: store.delete("old"),
    "prune": lambda bank, store: store.prune(0),
    "serve": lambda bank, store: store.serve(registry=bank.registry),
}


async def cancelled_again_and_again(work, seconds):
    task = asyncio.ensure_future(work)
    await asyncio.sleep(seconds)
    for number in count():
        if not task.cancel(number):
            break
        await asyncio.sleep(0)
    try:
        await task
    except asyncio.CancelledError as error:
        return error
    return None


async def cancelled_by_anyio(work, seconds):
    with anyio.move_on_after(seconds) as scope:
        await work
    return scope.cancelled_caught


@pytest.mark.parametrize("cancel", [cancelled_again_and_again, cancelled_by_anyio])
@pytest.mark.parametrize("use", USES)
async def test_a_cancellation_at_any_point_harms_nothing(use, cancel, bank, store, monkeypatch):
    # On a slow disk, a cancelled task would leave the file to be closed after it has gone.
    monkeypatch.setattr("qplan.durable.sqlite.connection._GRACE_SECONDS", 30)
    await bank.run("return 1", store, "old")
    await bank.waits(bank.run(ASKING, store))
    before = store.path.read_bytes()
    cancelled = 0
    for turn in range(15):
        store.path.write_bytes(before)
        cancelled += bool(await cancel(USES[use](bank, store), turn**2 / 20_000))
        assert not open_files(store)
        assert "running" not in [run.status for run in await store.runs()]
        assert (await bank.resume(store, approver=lambda _: True)).result == 7
    assert cancelled
    assert bank.calls.count(1) == 1


async def test_a_cancellation_does_not_wait_for_another_process(bank, store, monkeypatch):
    monkeypatch.setattr("qplan.durable.sqlite.connection._GRACE_SECONDS", 0.01)
    await bank.waits(bank.run(ASKING, store))
    started = time.monotonic()
    with another_writer(store):
        assert await cancelled_by_anyio(store.approve("r"), 0.02)
    assert time.monotonic() - started < 10
    with pytest.raises(PlanWaiting):
        await bank.resume(store)


async def test_an_outcome_that_a_cancelled_run_could_not_write_is_written_later(bank, store, monkeypatch):
    monkeypatch.setattr("qplan.durable.sqlite.connection._GRACE_SECONDS", 0.01)
    await bank.run("return 1", store, "first")
    with closing(sqlite3.connect(store.path, isolation_level=None)) as other:

        @action
        async def block():
            other.execute("begin immediate")
            asyncio.get_running_loop().call_later(0.02, running.cancel)

        bank.registry.register(block)
        running = asyncio.ensure_future(bank.run("block; put n=1; return 7", store))
        await asyncio.wait([running])
    assert running.cancelled()
    assert (await bank.resume(store)).result == 7
