"""`RunStore`: what a resume repeats, keeps and refuses."""

import asyncio
import io
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest

from qplan import (
    LimitExceeded,
    Limits,
    Permissions,
    Plan,
    PlanAborted,
    PlanFailed,
    action,
)
from qplan.durable import StoreError

THREE = "pay n=1 -> a; pay n=2 -> b; pay n=3 -> c; return [a, b, c]"


def stored_states(store):
    with closing(sqlite3.connect(store.path)) as database:
        return [state for (state,) in database.execute("select state from entries order by number")]


async def test_a_finished_run_gives_its_outcome_and_calls_nothing(bank, store):
    for running in (bank.run(THREE, store), bank.run(THREE, store), bank.resume(store)):
        assert (await running).result == [10, 20, 30]
    assert bank.calls == [1, 2, 3]


async def test_a_finished_run_needs_no_modules(bank, store):
    bank.broken = {2}
    source = """
        step id="a" { pay n=n -> x }
        step id="b" onError="continue" { pay n=2 }
        async pay n=3 -> f
        var {kept: [x], later: f} -> both
        join futures=[f]
        return {total: x + 1}
    """
    first = await bank.run(source, store, params={"n": 1})
    events = []
    again = await store.resume("r", env={"key": 1}, on_event=events.append)
    for ctx in (first, again, await bank.run(source, store, params={"n": 1})):
        assert (ctx.run_id, ctx.status, ctx.result) == ("r", "completed", {"total": 11})
        assert [*ctx.to_dict().items()] == [("n", 1), ("x", 10), ("both", {"kept": [10]})]
        assert ctx.steps == first.steps
        assert (ctx.get("a.x"), ctx.get("a.error", "none"), ctx.get("b.error.code")) == (10, None, 2)
    assert again.env == {"key": 1}
    assert [event.type for event in events] == ["plan_start", "plan_end"]
    with pytest.raises(StoreError, match="other params"):
        await store.resume("r", params={"n": 2})
    assert bank.calls == [1, 2, 3]


async def test_a_stopped_run_gives_its_outcome(bank, store):
    await bank.run("pay n=1 -> x; stop", store)
    ctx = await store.resume("r")
    assert (ctx.status, ctx.to_dict()) == ("stopped", {"x": 10})


async def test_an_outcome_that_is_too_large_to_store_is_worked_out_again(bank, store, monkeypatch):
    monkeypatch.setattr("qplan.durable.outcomes._LONGEST", 2)
    await bank.run(THREE, store)
    with closing(sqlite3.connect(store.path)) as database:
        assert not database.execute("select * from outcomes").fetchall()
    assert (await store.resume("r")).result == [10, 20, 30]
    assert bank.calls == [1, 2, 3]


@pytest.mark.parametrize(("limits", "is_cap"), [(Limits(), False), (Limits(concurrency=100), True)])
async def test_a_resume_knows_whether_the_host_set_the_concurrency(limits, is_cap, bank, store):
    await bank.waits(bank.run('approve message="Go?"', store, limits=limits))
    await store.approve("r")
    assert (await store.resume("r")).limits.caps_concurrency == is_cap


async def test_call_ids_come_from_the_place_and_not_from_timing(bank, store):
    source = "each i in [1, 2] { pay n=i }\nparallel each i in [3, 4] { sleep ms=delays[i - 3]; pay n=i }"
    found = []
    for run_id, delays in {"a": [30, 0], "b": [0, 30]}.items():
        await bank.run(source, store, run_id, params={"delays": delays})
        found.append({n: name.removeprefix(f"{run_id}:") for n, name in zip(bank.calls[-4:], bank.ids[-4:])})
    assert found[0] == found[1]
    assert len(set(bank.ids)) == 8


@pytest.mark.parametrize("tool", ["look", "put"])
async def test_a_call_that_is_safe_to_repeat_is_repeated_under_its_id(tool, bank, store):
    await bank.interrupt(f"pay n=1; {tool} n=2 -> x; return x", store, 2)
    assert (await bank.resume(store)).result == 20
    assert bank.calls == [1, 2, 2]
    assert bank.ids[1] == bank.ids[2]


async def test_any_other_call_in_flight_waits_for_a_person(bank, store):
    await bank.interrupt(THREE, store, 2)
    shown = await store.show("r")
    assert (shown.status, [call.state for call in shown.calls]) == ("interrupted", ["done", "started"])
    for _ in range(2):
        assert await bank.waits(bank.resume(store)) == shown.waits
    assert shown.waits[0][1:] == ("call", 1, "pay", '{"n": 2}')
    assert (await bank.resume(store, retry=True)).result == [10, 20, 30]
    assert bank.calls == [1, 2, 2, 3]


@pytest.mark.parametrize("given", [7, None])
async def test_a_person_may_give_its_result(given, bank, store):
    await bank.interrupt(THREE, store, 2)
    states = []

    def listener(event):
        if event.type == "call_end":
            states.append(stored_states(store)[len(states)])

    assert (await bank.resume(store, results={None: given}, on_event=listener)).result == [10, given, 30]
    assert states == ["done"] * 3
    assert bank.calls == [1, 2, 3]


async def test_the_result_of_a_module_that_gives_futures(bank, store):
    await bank.interrupt("pay n=1 -> f; join futures=[f] -> xs; return xs", store, 1)
    assert (await bank.resume(store, results={None: {"__future": 7}})).result == [7]


async def test_several_calls_in_flight_are_decided_by_id(bank, store):
    await bank.interrupt("parallel each i in [1, 2, 3] -> xs { pay n=i -> x; yield x }\nreturn xs", store, 1, 2, 3)
    one, two, three = await bank.waits(bank.resume(store))
    with pytest.raises(StoreError, match=f"several calls; give the id of one:\n  call {one.id}"):
        await bank.resume(store, results={None: 0})
    with pytest.raises(StoreError, match="no call 'nope'"):
        await bank.resume(store, retry=["nope"])
    assert await bank.waits(bank.resume(store, retry=[one.id], results={two.id: 0})) == [three]
    assert (await bank.resume(store, retry=True)).result == [10, 0, 30]
    assert bank.calls == [1, 2, 3, 1, 3]


@pytest.mark.parametrize(
    ("middle", "tries"),
    [
        ("pay n=2", 1),
        ('step id="s" onError="retry=2" { pay n=2 }', 3),
        ("parallel { pay n=2; sleep ms=1 }", 1),
        ("parallel each i in [2] { pay n=i }", 1),
        ("async pay n=2 -> f; join futures=[f]", 1),
        ("look n=2; look n=4", 1),
        ('step id="s" timeout=60000 { pay n=2 }', 1),
    ],
)
async def test_a_failed_run_is_resumed_at_the_failed_call(middle, tries, bank, store):
    bank.broken = {2}
    with pytest.raises(PlanFailed, match="cannot do 2"):
        await bank.run(f"pay n=1\n{middle}\npay n=3", store)
    [run] = await store.runs()
    assert (run.status, run.error) == ("failed", "cannot do 2")
    with pytest.raises(PlanFailed, match="cannot do 2"):
        await bank.resume(store)
    bank.broken = set()
    assert (await bank.resume(store)).status == "completed"
    assert [n for n in bank.calls if n != 4] == [1, *[2] * (tries + 2), 3]


async def test_an_error_that_was_handled_stays_as_it_was(bank, store):
    bank.broken = {1}
    await bank.interrupt('step id="s" onError="continue" { pay n=1 }\nput n=2; return s.error', store, 2)
    bank.broken = set()
    assert (await bank.resume(store)).result == {"message": "cannot do 1", "code": 1, "module": "pay", "line": 1}


@pytest.mark.parametrize(
    ("source", "limits"),
    [
        ('step id="s" timeout=500 { pay n=2 }', None),
        ("pay n=2", Limits(call_timeout=0.05)),
        ("pay n=2", Limits(timeout=0.5)),
        ("parallel { pay n=2; { sleep ms=100; put n=3 } }", None),
    ],
)
async def test_a_call_that_a_failure_cut_short_is_in_doubt(source, limits, bank, store):
    bank.stuck, bank.broken = {2}, {3}
    with pytest.raises(PlanFailed):
        await bank.run(source, store, limits=limits)
    bank.stuck = bank.broken = set()
    [wait] = await bank.waits(bank.resume(store, limits=Limits()))
    assert (await bank.resume(store, results={wait.id: 0}, limits=Limits())).status == "completed"
    assert bank.calls.count(2) == 1


@pytest.mark.parametrize("tool", ["look", "put", "pay"])
async def test_a_timeout_that_was_handled_is_replayed(tool, bank, store):
    source = f'step id="s" timeout=400 onError="continue" {{ {tool} n=1 }}\npay n=2; put n=3; return s.error.code'
    bank.stuck = {1}
    await bank.interrupt(source, store, 1, 3)
    assert (await bank.resume(store)).result == "timeout"
    assert bank.calls == [1, 2, 3, 3]


async def test_a_run_keeps_its_limits_until_it_is_given_others(bank, store):
    for running in (bank.run(THREE, store, limits=Limits(calls=2)), bank.resume(store)):
        with pytest.raises(LimitExceeded):
            await running
    assert (await bank.resume(store, limits=Limits())).result == [10, 20, 30]
    assert bank.calls == [1, 2, 3]


async def test_a_run_keeps_its_folder_and_its_grants(bank, store, monkeypatch):
    Path(".hidden").write_text("text")
    source = 'put n=1; file read path=".hidden" -> text; file write path="out.txt" data=text'
    bank.broken = {1}
    with pytest.raises(PlanFailed):
        await bank.run(source, store, permissions=Permissions(read=[".hidden"]))
    bank.broken = set()
    Path("other").mkdir()
    monkeypatch.chdir("other")
    await bank.resume(store)
    assert Path("../out.txt").read_text() == "text"


async def test_the_clock_is_read_once_and_a_sleep_keeps_its_deadline(bank, store, monkeypatch):
    await bank.interrupt("date format=epochMs -> now; parallel { sleep ms=3600000; put n=1 }\nreturn now", store, 1)
    stopped, real = time.time(), time.time
    monkeypatch.setattr(time, "time", lambda: real() + 3600)
    await asyncio.sleep(0.01)
    assert (await bank.resume(store)).result <= stopped * 1000


async def test_a_line_is_printed_once(bank, store, capsys):
    await bank.interrupt('each i in [1, 2, 3] { print "next"; put n=i }', store, 2)
    assert capsys.readouterr().out == "next\n" * 2
    await bank.resume(store)
    assert capsys.readouterr().out == "next\n"


@pytest.mark.parametrize("turns", [0, 1, 2, 5, None])
async def test_an_aborted_run_stays_aborted(turns, bank, store):
    """Also when the abort comes while the store is being opened."""
    bank.stuck = {2}
    source = "pay n=1; put n=2; pay n=3"
    run = Plan(source, registry=bank.registry).start(store=store, run_id="r")
    for _ in range(turns or 0):
        await asyncio.sleep(0)
    if turns is None:
        await bank.is_stuck.wait()
    run.abort()
    with pytest.raises(PlanAborted) as caught:
        await run
    bank.stuck = set()
    made = [*bank.calls]
    assert (caught.value.ctx.status, (await store.show("r")).status) == ("aborted", "aborted")
    for again in (lambda: bank.resume(store, retry=True), lambda: store.resume("r"), lambda: bank.run(source, store)):
        with pytest.raises(StoreError, match="was aborted, and cannot be resumed"):
            await again()
    assert bank.calls == made
    assert await store.prune(0) == ["r"]


@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize("witness", ["effect", "read", "pure", "print 1", "listener", "layer"])
async def test_nothing_learns_of_an_outcome_before_the_disk(witness, is_slow, bank, store, monkeypatch):
    monkeypatch.setattr("qplan.durable.sqlite.connection._QUICK_SECONDS", 0 if is_slow else 60)
    seen = []

    def look(*_):
        seen.append(stored_states(store)[0])

    async def layer(call, proceed):
        if call.operation.module == "put":
            look()
        return await proceed(call)

    for name, flags in {"effect": {}, "read": {"read_only": True}, "pure": {"pure": True}}.items():
        bank.registry.register(action(id=name, **flags)(lambda: look()))
    output = io.StringIO()
    output.write = look
    options = {
        "listener": {"on_event": lambda event: event.type == "call_end" and look()},
        "layer": {"layers": [layer]},
    }.get(witness, {})
    await bank.run(f"pay n=1; {'put n=2' if options else witness}", store, output=output, **options)
    assert seen[0] == "done"


async def test_values_come_back_exactly(bank, store):
    value = {"z": [2**80, 0.1, 1e300, True, None], "a": "é\ud800\x00", "": {}}
    bank.registry.register(action(id="odd")(lambda v: value))
    for _ in range(2):
        ctx = await bank.run("odd v=given -> x; return [x, given]", store, params={"given": value})
        assert repr(ctx.result) == repr([value, value])


async def test_the_file_is_private_and_holds_no_env(bank, store):
    modes = set()
    bank.registry.register(
        action(id="peek")(lambda: modes.update(stat.S_IMODE(each.stat().st_mode) for each in Path().glob("runs.db*")))
    )
    await bank.run("peek", store, env={"key": "hunter2"}, metadata={"key": "hunter2"})
    assert modes == {0o600}
    assert b"hunter2" not in store.path.read_bytes()


async def test_show_lists_each_call(bank, store):
    bank.broken, started = {2}, time.time()
    source = '@title "Two"\npay n=n\nstep id="s" onError="continue" { look n=2 }\nmath add a=1 b=2 -> sum'
    await bank.run(source, store, params={"n": 1})
    run = await store.show("r")
    assert (run.title, run.status, run.source, run.params) == ("Two", "completed", source, {"n": 1})
    assert [(call.line, call.call, call.arguments, call.state, call.result, call.error) for call in run.calls] == [
        (2, "pay", '{"n": 1}', "done", 10, None),
        (3, "look", '{"n": 2}', "failed", None, "cannot do 2"),
    ]
    assert all(started <= call.started <= call.ended <= time.time() for call in run.calls)


async def test_old_runs_are_deleted_and_unfinished_ones_kept(bank, store):
    assert (await store.runs(), await store.prune(0), store.path.exists()) == ([], [], False)
    await bank.run('echo a="a private matter"; pay n=1', store, "done")
    await bank.waits(bank.run('approve message="Go?"', store, "waiting"))
    assert await store.prune(3600) == []
    assert await store.prune(0) == ["done"]
    assert b"private matter" not in store.path.read_bytes()
    await store.delete("waiting")
    assert await store.runs() == []
    await bank.run("pay n=1", store, "done")
    assert bank.calls == [1, 1]
