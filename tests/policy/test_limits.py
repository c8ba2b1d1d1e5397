"""Runaway plans end in an error that names the limit, in a process that may take only 2 GB."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest

import qplan

BIG_TEXT = 'var "0123456789" -> s\neach i in range(21) { set s = s + s }\n'

RUNAWAYS = {
    "loop": ("iterations", "while true { }"),
    "loop in a policy": ("iterations", 'step id="a" onError="retry=9,continue" { while true { var [1] -> x } }'),
    "counting loop": ("iterations", "each i in range(1e30) { var i -> x }"),
    "comprehension": ("iterations", "var [1 for a in range(1e6) for b in range(1e6) if false] -> x"),
    "jump": ("iterations", 'step id="a" { jump to="a" }'),
    "jump on error": ("iterations", 'step id="a" onError="jump=a" { fail "again" }'),
    "retry": ("iterations", 'step id="a" onError="retry=999999999" { fail "again" }'),
    "calls": ("calls", "while true { echo }"),
    "doubling text": ("value_size", 'var "x" -> s\nwhile true { set s = s + s }'),
    "doubling template": ("value_size", 'var "x" -> s\nwhile true { set s = "${s}${s}" }'),
    "doubling list": ("value_size", "var [1] -> xs\nwhile true { set xs = xs + xs }"),
    "doubling nest": ("value_size", "var [1] -> x\nwhile true { set x = [x, x] }"),
    "doubling part": ("value_size", "var {} -> o\neach i in range(99) { set o[i] = o }\nprint o"),
    "doubling unseen": ("value_size", "var [1] -> x\neach i in range(99) { set y = [x, x]; set x = y }\nprint x == x"),
    "passing it out": ("value_size", "var [1] -> x\neach i in range(99) { set y = [x, x]; set x = y }\nreturn x"),
    "deep nest": ("depth", "var [1] -> x\neach i in range(9999) { set y = [x]; set x = y }\nprint x"),
    "range": ("value_size", "var range(1e12) -> xs"),
    "padding": ("value_size", 'string pad text="x" width=1e12 -> s'),
    "many pieces": ("value_size", BIG_TEXT + "var " + " + ".join("s" * 500) + " -> t"),
    "many texts": ("memory", BIG_TEXT + "var [s + i for i in range(1e6)] -> xs"),
    "many appended texts": ("memory", BIG_TEXT + 'var [] -> xs\nwhile true { set s += "x"; set xs += [s] }'),
    "many lists": ("memory", "var range(1e6) -> a\nvar [] -> xs\nwhile true { set a[0] += 1; set xs += [a] }"),
    "many literals": ("memory", "var [[" + "[], " * 300 + "] for i in range(1e7)] -> xs"),
    "many variables": ("memory", BIG_TEXT + "\n".join(f"var s + {i} -> v{i}" for i in range(200))),
    "many tasks": ("memory", "parallel each a in range(1e4) concurrency=10000 { " * 3 + "sleep ms=1e6 } } }"),
    "many small fans": ("memory", "parallel each a in range(100) concurrency=100 { " * 5 + "sleep ms=1e6 } } } } }"),
    "source": ("source_bytes", "print 1\n" * 300_000),
    "brackets": ("depth", "print " + "[" * 100_000),
    "blocks": ("depth", "if true { " * 1000),
}


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_ends_in_its_limit(name):
    limit, plan = RUNAWAYS[name]
    smaller = {"memory": "memory=200000000", "calls": "calls=50000", "iterations": "iterations=2000000"}
    command = [sys.executable, "-m", "qplan", "run", "-", *(["--limit", smaller[limit]] if limit in smaller else [])]
    done = subprocess.run(command, input=plan, capture_output=True, text=True, timeout=100, preexec_fn=capped)
    assert done.returncode in (1, 2)
    assert f"the {limit} limit" in done.stderr
    assert "Traceback" not in done.stderr


def test_json_leaves_out_a_variable_that_is_past_a_limit():
    command = [sys.executable, "-m", "qplan", "run", "-", "--json"]
    plan = "var 1 -> n\nvar [1] -> x\nwhile true { set x = [x, x] }"
    outcome = json.loads(subprocess.run(command, input=plan, capture_output=True, text=True).stdout)
    assert (outcome["variables"], outcome["error"]["code"]) == ({"n": 1}, "value_size")


@pytest.mark.parametrize(
    "loop",
    [
        "while i < n { set i += 1 }",
        "while i < n { set i += 1; var [] -> x }",
        "each k in range(n) { set i += 1 }",
        "each k in range(n) { set i += 1; var [] -> x }",
        "var [k for k in range(n)] -> xs",
        "parallel each k in range(n) { }",
    ],
)
@pytest.mark.parametrize("most", [0, 1, 255, 256, 257, 5000])
def test_iterations_are_counted_exactly(loop, most):
    plan, limits = f"var 0 -> i\n{loop}", qplan.Limits(iterations=most)
    assert qplan.run_qplan_sync(plan, params={"n": most}, limits=limits).status == "completed"
    with pytest.raises(qplan.LimitExceeded, match="iterations"):
        qplan.run_qplan_sync(plan, params={"n": most + 1}, limits=limits)


@pytest.mark.parametrize(
    "growth", ["set xs += [1]", 'set s += "x"', "set o[i] = 1", 'set o.k += "x"', 'var "${s}${i}" -> s', "yield i"]
)
def test_a_value_that_grows_in_place_keeps_to_a_small_limit(growth):
    plan = 'var [] -> xs; var "" -> s; var {k: ""} -> o\n'
    plan += f"each i in range(500) -> ys {{ {growth}; if false {{ yield 0 }} }}"
    with pytest.raises(qplan.LimitExceeded, match="value_size"):
        qplan.run_qplan_sync(plan, limits=qplan.Limits(value_size=100))


@pytest.mark.parametrize(
    "plan",
    [
        "while true { }",
        "sleep ms=1e7",
        "async sleep ms=1e7",
        "hang",
        'step id="a" onError="continue" { parallel ignoreErrors=true { stubborn } }',
        "var range(1e6) -> xs\nwhile true { var sorted(xs) -> ys }",
    ],
)
async def test_the_run_timeout_ends_whatever_is_going_on(plan):
    released = threading.Event()

    @qplan.action
    def hang():
        released.wait()

    @qplan.action
    async def stubborn():
        try:
            await asyncio.sleep(1e4)
        except asyncio.CancelledError:
            return "swallowed"

    limits = qplan.Limits(timeout=0.1, iterations=10**15)
    with pytest.raises(qplan.LimitExceeded, match="timeout") as caught:
        await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([hang, stubborn]), limits=limits)
    released.set()
    assert caught.value.ctx.status == "failed"


async def test_a_call_timeout_is_an_ordinary_error_and_spares_sleep():
    waits = [1e4, 0]

    @qplan.action(read_only=True)
    async def slow():
        await asyncio.sleep(waits.pop(0))
        return "done"

    plan = 'step id="a" onError="retry=1" { slow -> x }\nsleep ms=100'
    ctx = await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([slow]), limits=qplan.Limits(call_timeout=0.02))
    assert ctx.get("x") == "done"


@pytest.mark.parametrize(("option", "limit"), [("", 0.02), ("timeout=20", 300)])
async def test_a_retry_waits_for_the_sync_call_that_timed_out(option, limit):
    log = []

    @qplan.action(idempotent=True)
    def send():
        log.append("start")
        threading.Event().wait(0.3 if len(log) == 1 else 0)
        log.append("end")

    plan = f'step id="a" onError="retry=1,continue" {option} {{ send }}'
    await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([send]), limits=qplan.Limits(call_timeout=limit))
    assert log[:3] == ["start", "end", "start"]


@pytest.mark.parametrize(
    ("plan", "most"),
    [
        ("parallel each i in range(40) { busy }", 5),
        ("parallel each i in range(40) concurrency=2 { busy }", 2),
        ("parallel each i in range(40) concurrency=20 { busy }", 5),
        ("parallel each i in range(6) { parallel each j in range(6) { busy } }", 5),
        ("each i in range(40) { async busy }", 5),
    ],
)
async def test_calls_in_flight(plan, most):
    counts = [0]

    @qplan.action
    async def busy():
        counts.append(counts[-1] + 1)
        for _ in range(10):
            await asyncio.sleep(0)
        counts.append(counts[-1] - 1)

    await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([busy]), limits=qplan.Limits(concurrency=5))
    assert (max(counts), counts[-1]) == (most, 0)
    assert len(counts) > 70


@pytest.mark.parametrize(
    ("plan", "value"),
    [
        ("var " + " + ".join(["n"] * 1000) + " -> x", 1000),
        ("each i in [1] { var " + " + ".join(["n"] * 1000) + " -> x }", 1000),
        ("each i in [1] { var " + " + ".join(["'a'"] * 1000) + " -> t; var len(t) -> x }", 1000),
        ("var " + " ?? ".join(["null"] * 1000) + " ?? 5 -> x", 5),
        ("var " + " and ".join(["n"] * 1000) + " -> x", 1),
        ("var " + " ".join(f"n == {i + 2} ? 0 :" for i in range(1000)) + " 7 -> x", 7),
        (" else ".join(f"if n == {1000 - i} {{ var {i} -> x }}" for i in range(1000)), 999),
        ("".join(f"each i{i} in [n] {{ " for i in range(60)) + "var i59 -> x; break" + " }" * 60, 1),
        ("".join(f'step id="s{i}" onError="retry=1,continue" {{ ' for i in range(60)) + "var n -> x" + " }" * 60, 1),
        ("".join(f'step id="s{i}" timeout=9999 {{ ' for i in range(60)) + "var n -> x" + " }" * 60, 1),
        ("while true { " + "if n { while true { " * 30 + "jump to=z" + " } }" * 30 + " }; step id=z { var 3 -> x }", 3),
        ("parallel { " * 60 + "var n -> x" + " }" * 60, 1),
        ("var " + "[" * 60 + "n" + " for k in [1]]" * 60 + " -> y; var len(y) -> x", 1),
        ("each i in [1] { var " + "(n + " * 60 + "n" + ")" * 60 + " -> x }", 61),
        ("var 0 -> x\n" + "\n".join(f'step id="s{i}" {{ set x += 1; jump to="s{i + 2}" }}' for i in range(998))
         + '\nstep id="s998" { }\nstep id="s999" { }', 499),
    ],
    ids=lambda value: str(value)[:30],
)  # fmt: skip
@pytest.mark.parametrize("listener", [None, lambda event: None], ids=["plain", "traced"])
def test_long_and_deep_plans_within_the_limits_run(plan, value, listener):
    assert qplan.run_qplan_sync(plan, params={"n": 1}, on_event=listener).get("x") == value


async def test_a_busy_loop_lets_other_tasks_run():
    run = qplan.Plan("var 0 -> n\nwhile true { set n += 1 }").start(limits=qplan.Limits(iterations=10**15))
    for _ in range(5):
        await asyncio.sleep(0)
    run.abort()
    with pytest.raises(qplan.PlanAborted) as caught:
        await run
    assert caught.value.ctx.get("n") > 0
