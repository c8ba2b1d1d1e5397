"""One run cannot hurt another: long work leaves the event loop free, and stops when its run does."""

import asyncio
import itertools
import json
import random
import sys
import threading
import time

import pytest
import regex
from qplan.stdlib_modules.string.patterns import _scan

import qplan
from qplan import RunStore, prepared
from qplan.runtime import offload
from qplan.values import functions, to_json

_unseen = itertools.count()


def long_plan(steps):
    """Slow to check and to compile, quick to run, and in no cache."""
    body = "".join(f'step id="s{n}" onError="retry=1" {{ echo a={n} -> v }}\n' for n in range(steps))
    return f"# {next(_unseen)}\nif wanted {{\n{body}}}\nreturn 1"


@pytest.fixture
def jobs(monkeypatch):
    """The work that was sent to threads."""
    started = []

    class Noted(offload.Job):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            started.append(self)

    monkeypatch.setattr(offload, "Job", Noted)
    return started


@pytest.fixture
def passes(monkeypatch):
    """Each pass over a plan that came to its end, and whether it ran on the event loop."""
    ended = []

    def note(module, name):
        original = getattr(module, name)

        def noted(*arguments):
            result = original(*arguments)
            ended.append((name, threading.current_thread() is threading.main_thread()))
            return result

        monkeypatch.setattr(module, name, noted)

    qplan.run_qplan_sync("echo")
    note(prepared, "check")
    note(sys.modules["qplan.compile.compiler"], "compile_plan")
    return ended


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


async def test_a_small_plan_needs_no_thread(jobs, passes):
    assert (await qplan.run_qplan(long_plan(10), params={"wanted": list(range(1000))})).result == 1
    assert (jobs, passes) == ([], [("check", True), ("compile_plan", True)])


async def test_a_large_plan_is_prepared_in_a_thread_and_once_for_all_its_runs(jobs, passes):
    source = long_plan(200)
    ends = await asyncio.gather(*(qplan.run_qplan(source, params={"wanted": True}) for _ in range(5)))
    assert [ctx.get("v") for ctx in ends] == [{"a": 199}] * 5
    assert passes == [("check", False), ("compile_plan", False)]
    jobs.clear()
    await qplan.run_qplan(source, params={"wanted": True})
    assert not jobs


async def test_a_run_with_further_params_is_checked_again_in_a_thread(passes):
    plan = qplan.Plan(long_plan(200), params=["wanted"])
    assert (await plan.start(params={"wanted": False, "more": 2})).get("more") == 2
    assert passes == [("check", True), ("check", False), ("compile_plan", False)]


async def test_errors_come_back_from_the_thread():
    with pytest.raises(qplan.PlanInvalid, match="line 2: 'wanted' is not set"):
        await qplan.run_qplan(long_plan(200))
    with pytest.raises(qplan.PlanInvalid, match=r"the param rows\[99999\] is a Python object"):
        await qplan.run_qplan("return 1", params={"rows": [*range(99_999), object()]})


async def test_large_params_are_checked_in_a_thread(jobs):
    assert (await qplan.run_qplan("return rows[0].a", params={"rows": [{"a": 1}] * 100_000})).result == 1
    assert len(jobs) == 1


async def test_the_timeout_includes_checking_and_stops_it(jobs, passes):
    with pytest.raises(qplan.LimitExceeded, match="timeout") as caught:
        await qplan.run_qplan(long_plan(20_000), params={"wanted": False}, limits=qplan.Limits(timeout=0.05))
    assert (caught.value.ctx.status, caught.value.ctx.to_dict()) == ("failed", {})
    await until(lambda: not jobs[0].is_running)
    assert ("check", False) not in passes


@pytest.mark.parametrize("how", ["timeout", "abort", "cancel"])
async def test_compiling_stops_with_its_run(how, jobs, passes):
    plan = qplan.Plan(long_plan(3000), params=["wanted"])
    run = plan.start(params={"wanted": False}, limits=qplan.Limits(timeout=0.05 if how == "timeout" else None))
    waiting = asyncio.ensure_future(run)
    await until(lambda: jobs)
    {"abort": run.abort, "cancel": waiting.cancel, "timeout": list}[how]()
    with pytest.raises(
        {"timeout": qplan.LimitExceeded, "abort": qplan.PlanAborted, "cancel": asyncio.CancelledError}[how]
    ):
        await waiting
    assert run.state == ("failed" if how == "timeout" else "aborted")
    await until(lambda: not jobs[0].is_running)
    assert ("compile_plan", False) not in passes
    assert (await plan.run(params={"wanted": False})).result == 1


class Slow:
    """A param that takes its time to be converted."""

    def model_dump(self):
        time.sleep(0.3)
        return 1


async def test_a_store_records_a_timeout_that_preparation_used_up(tmp_path):
    store = RunStore(tmp_path / "runs.db")
    options = {"params": {"n": Slow()}, "limits": qplan.Limits(timeout=0.25), "run_id": "late"}
    with pytest.raises(qplan.LimitExceeded, match="timeout"):
        await qplan.run_qplan("each i in range(100000) { var [i] -> x }", store=store, **options)
    assert (await store.show("late")).status == "failed"


def test_an_event_loop_without_threads_checks_a_large_plan_itself(jobs):
    class Deterministic(asyncio.SelectorEventLoop):
        call_soon_threadsafe = asyncio.AbstractEventLoop.call_soon_threadsafe

    loop = Deterministic()
    try:
        assert loop.run_until_complete(qplan.run_qplan(long_plan(200), params={"wanted": False})).result == 1
    finally:
        loop.close()
    assert not jobs


def test_threads_share_the_kept_plans():
    registry = qplan.ModuleRegistry(stdlib=False)
    results = []

    def work(first):
        results.extend(qplan.validate(f"return {n % 200}", registry=registry).ok for n in range(first, first + 600))

    threads = [threading.Thread(target=work, args=(first,)) for first in range(0, 200, 50)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [True] * 2400
    assert len(registry.compiled) <= 128


# Long work in a run


@qplan.action
async def fetch_rows(n: int):
    return [{"id": i, "tags": (i, "x")} for i in range(n)]


@qplan.action
async def count_rows(rows: list):
    return len(rows)


def rows(n):
    return [{"id": i, "team": f"t{i % 7}", "score": str(i * 37 % 101), "share": 1e-7 * i} for i in range(n)]


def table(n):
    return "id,share\n" + "".join(f"{i},{i}.5\n" for i in range(n))


#: A statement, and its `x` for a size.
LONG_WORK = {
    'list sort items=x by="score"': rows,
    "list unique items=x": rows,
    'list group items=x by="share"': rows,
    'list join left=x right=x on="id"': rows,
    "json stringify data={page: {rows: x}}": rows,
    "json stringify data=x space=1": rows,
    "csv stringify rows=x": rows,
    "json parse data=x": lambda n: json.dumps(rows(n)),
    "csv parse text=x": table,
    "math median arr=x": lambda n: [str(i) for i in range(n * 2)],
    'string findAll text=x pattern="(\\d+),"': lambda n: table(n * 2),
    'string sub text=x pattern="\\b" replace="|"': lambda n: table(n * 2),
    'string split text=x sep=","': lambda n: table(n * 8),
    "string lower text=x": lambda n: "ΟΔΟΣ ΣΟΦΟΣ, " * n * 12,
    "html links html=x": lambda n: '<p><a href="/a">b</a></p>' * (n // 4),
    "fetch_rows n=x": int,
    "count_rows rows=x": rows,
    "var unique(x)": rows,
    "var [len(sorted(x)) for i in [1]]": lambda n: [str(i) for i in range(n)],
    "var x == x": rows,
    'var "12" in x': lambda n: list(range(100, n * 2 + 100)),
    'var "${x}"': rows,
    "var str(x)": rows,
}


@pytest.mark.parametrize("statement", LONG_WORK)
async def test_only_long_work_goes_to_a_thread_and_gives_the_same_value(statement, jobs, monkeypatch):
    async def outcome(size):
        registry = qplan.ModuleRegistry([fetch_rows, count_rows, qplan.action(id="start")(started)])
        plan = f"start\n{statement} -> y"
        return (await qplan.run_qplan(plan, registry=registry, params={"x": LONG_WORK[statement](size)})).get("y")

    async def started():
        jobs.clear()

    await outcome(50)
    assert not jobs
    in_thread = await outcome(25_000)
    assert len(jobs) == 1
    monkeypatch.setattr(offload, "has_threads", lambda: False)
    assert await outcome(25_000) == in_thread


async def test_many_middling_calls_give_the_event_loop_turns(jobs):
    plan = qplan.Plan("list unique items=xs -> ys\n" * 20, params=["xs"])
    run = asyncio.ensure_future(plan.run(params={"xs": [[i] for i in range(1500)]}))
    turns = 0
    while not run.done():
        turns += 1
        await asyncio.sleep(0)
    assert (run.result().status, jobs) == ("completed", [])
    assert turns > 4


async def test_the_long_calls_of_a_run_take_turns(jobs):
    plan = 'parallel each i in range(4) -> ys { list count items=xs -> n; yield n["7"] }'
    run = asyncio.ensure_future(qplan.run_qplan(plan, params={"xs": list(range(10)) * 10_000}))
    await until(lambda: run.done() or sum(job.is_running for job in jobs) > 1)
    assert run.result().get("ys") == [10_000] * 4


async def test_a_step_timeout_interrupts_a_long_call(jobs, monkeypatch):
    compared = []
    monkeypatch.setattr("qplan.values.functions.fingerprint", lambda mark: compared.append(mark) or mark["id"])
    plan = 'step id="a" timeout=20 onError="continue" { list unique items=xs }\nreturn a.error.code'
    assert (await qplan.run_qplan(plan, params={"xs": [{"id": i} for i in range(300_000)]})).result == "timeout"
    await until(lambda: not any(job.is_running for job in jobs))
    assert len(compared) < 300_000


async def test_a_pure_module_that_may_change_its_arguments_is_never_started_twice():
    calls = []

    @qplan.action(pure=True)
    def drain(items: list) -> int:
        calls.append(items.pop())
        return len(to_json(items))

    await qplan.run_qplan("drain items=range(50000) -> n", registry=qplan.ModuleRegistry([drain]))
    assert calls == [49_999]


async def test_a_runaway_pattern_leaves_the_event_loop_free():
    run = asyncio.ensure_future(
        qplan.run_qplan('string match text=x pattern="(a|aa)+$" -> m', params={"x": "a" * 60 + "b"})
    )
    turns = 0
    while not run.done():
        turns += 1
        await asyncio.sleep(0.001)
    assert run.exception().limit == "pattern"
    assert turns > 50


@pytest.mark.parametrize("seed", range(20))
def test_a_scan_in_slices_finds_what_one_scan_finds(seed):
    chance = random.Random(seed)

    class Interrupting:
        """An expression whose slices run out after a few matches."""

        def __init__(self, pattern):
            self.whole = regex.compile(pattern)
            self.flags = self.whole.flags

        def finditer(self, text, position, concurrent, timeout):
            for found in self.whole.finditer(text, position):
                if chance.random() < 0.3:
                    raise TimeoutError
                yield found

    for pattern in [r"a*", r"\b\w", r"(?<=ab)a|^b", r"(?m)^\w+$", r"\Ga", r"a\Kb*", r"(?r)a+", r"|a", r"(?<!a )b\B"]:
        text = "".join(chance.choices("aab \n", k=12))
        sliced = [found.span() for found in _scan(Interrupting(pattern), text, 100)]
        assert sliced == [found.span() for found in regex.finditer(pattern, text)], (pattern, text)


@pytest.mark.parametrize("seed", range(5))
def test_text_in_sections_gives_what_whole_text_gives(seed, monkeypatch):
    monkeypatch.setattr(functions, "_SECTION", 3)
    monkeypatch.setattr("qplan.values.text._BATCH", 2)
    chance = random.Random(seed)
    for _ in range(200):
        text = "".join(chance.choices("aaΣß. ", k=chance.randrange(30)))
        mark = chance.choice(["a", "aa", "aaa", " ", "a.a"])
        assert functions.split(text, mark) == text.split(mark)
        assert (functions.lower(text), functions.upper(text)) == (text.lower(), text.upper())
        value = {"a": {text: list(text)}, "b": chance.choice([[], {}, dict.fromkeys(text), [{"c": [1, 2, 3]}]])}
        assert to_json(value) == json.dumps(value, ensure_ascii=False, separators=(",", ":"))
