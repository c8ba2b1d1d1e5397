"""Which calls start early. `tests/compile/test_reference.py` holds that this changes no value, error or step event."""

import asyncio

import pytest

import qplan


async def log_of(plan, **options):
    """Each call's start as its name and its end with a `.`; a call lasts `t` hundreds of turns of the event loop."""
    log = []

    async def work(inputs, ctx):
        log.append(inputs["n"])
        try:
            for _ in range(100 * inputs.get("t", 1)):
                await asyncio.sleep(0)
        except asyncio.CancelledError:
            log.append(inputs["n"] + "!")
            raise
        log.append(inputs["n"] + ".")
        if inputs.get("fails"):
            raise ValueError("no")
        return {"id": 1}

    class Read:
        id, independent, execute = "read", True, staticmethod(work)

    class Check:
        id, read_only, execute = "check", True, staticmethod(work)

    class Write:
        id, execute = "write", staticmethod(work)

    try:
        await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([Read, Check, Write]), **options)
    except qplan.PlanFailed as error:
        log.append(f"line{error.line}")
    return " ".join(log)


@pytest.mark.parametrize(
    ("plan", "log"),
    [
        ('read n="A" t=2; read n="B"', "A B B. A."),
        ('step id="a" { read n="A" t=2 }\nstep id="b" onError="retry=1" { read n="B" }', "A B B. A."),
        # A call starts when what it needs is known, wherever the plan itself is waiting.
        ('read n="A" t=5; read n="B" -> b; var b.id + 1 -> k; read n="C" x=k', "A B B. C C. A."),
        ('read n="A" t=5\nstep id="b" { read n="B" -> r; return k=r.id }\nread n="C" x=b.k', "A B B. C C. A."),
        ('read n="A" t=5\nstep id="b" onError="continue" { read n="B" -> r }\nread n="C" x=b.r', "A B B. C C. A."),
        ('read n="A" t=5; read n="B" -> b; json stringify data=b -> s; read n="C" x=s', "A B B. C C. A."),
        ('read n="A" -> a; read n="B" x=a t=2; read n="C" x=a', "A A. B C C. B."),
        ('read n="A" t=2 -> a; if a.id { var 1 -> k }; print ""; read n="B"', "A B B. A."),
        ('read n="A" t=2\nstep id="b" { read n="B"; write n="W" }', "A B B. A. W W."),
        ('each i in [1, 2] { read n="A" t=2; read n="B" }', "A B B. A. A B B. A."),
        # It starts ahead of nothing that has an effect, or that could keep it from running.
        ('read n="A"; write n="W"; read n="B" t=2; read n="C"', "A A. W W. B C C. B."),
        ('read n="A"; sleep ms=0; read n="B"', "A A. B B."),
        ('read n="A" -> a; if a.id == 2 { stop }; read n="B"', "A A. B B."),
        ('read n="A"; if true { read n="B" }', "A A. B B."),
        ('step id="a" onError="jump=z" { read n="A" }\nread n="B"\nstep id="z" { }', "A A. B B."),
        ('read n="A"\nstep id="b" timeout=9999 { read n="B" }', "A A. B B."),
        # Errors come in written order, and what is never reached is cancelled.
        ('read n="A" fails=true\nread n="B" t=9', "A B A. B! line1"),
        ('read n="A" t=2 fails=true\nread n="B" fails=true', "A B B. A. line1"),
        ('read n="A" t=2\nread n="B" fails=true', "A B B. A. line2"),
        ('step id="a" onError="retry=1,continue" { read n="A" t=2 fails=true }\nread n="B"', "A B B. A. A A."),
    ],
)
async def test_what_starts_when(plan, log, capsys):
    assert await log_of(plan) == log
    assert await log_of(plan, on_event=lambda event: None) == log


async def test_it_can_be_turned_off():
    assert await log_of('read n="A" t=2; read n="B"', overlap=False) == "A A. B B."


async def test_it_keeps_to_the_limits():
    plan = 'read n="A" t=2\nread n="B"\nread n="C"'
    assert await log_of(plan, limits=qplan.Limits(calls=2)) == "A A. B B. line3"
    assert await log_of(plan, limits=qplan.Limits(concurrency=1)) == "A A. B B. C C."


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_module_that_reads_variables_sees_them_as_they_are_in_its_turn(is_async):
    @qplan.action(read_only=True)
    async def slow():
        await asyncio.sleep(0.02)
        return "new"

    def peek(inputs, ctx):
        return ctx.get("x")

    async def peek_async(inputs, ctx):
        return ctx.get("x")

    module = qplan.action_module(peek_async if is_async else peek, id="peek", read_only=True)
    ctx = await qplan.run_qplan(
        'var "old" -> x; slow -> x; peek -> y', registry=qplan.ModuleRegistry([slow, module]), overlap=True
    )
    assert ctx.get("y") == "new"


async def test_the_clock_is_read_in_its_turn():
    seen = []

    @qplan.action(read_only=True)
    async def slow():
        await asyncio.sleep(0.001)

    plan = "slow; date -> day; slow; time -> clock"
    await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([slow]), on_event=seen.append, overlap=True)
    calls = [f"{event.type} {event.module}" for event in seen if event.type.startswith("call")]
    assert calls[:3] == ["call_start slow", "call_start slow", "call_end slow"]


@pytest.mark.parametrize(
    ("plan", "by_default", "with_overlap"),
    [
        ('check n="A" t=2; check n="B"', "A A. B B.", "A B B. A."),
        ('check n="A" t=2; read n="B"', "A A. B B.", "A B B. A."),
        ('read n="A" t=3; check n="B" t=2; read n="C"', "A A. B B. C C.", "A B C C. B. A."),
        ('read n="A" t=3; if true { check n="B" }; read n="C"', "A A. B B. C C.", "A C C. A. B B."),
    ],
)
async def test_a_call_that_is_only_read_only_keeps_its_turn_by_default(plan, by_default, with_overlap):
    assert await log_of(plan) == by_default
    assert await log_of(plan, overlap=True) == with_overlap


@pytest.mark.parametrize(
    ("plan", "log"),
    [
        (
            'step id="a" onError="retry=1,continue" { read n="A" t=2 fails=true; read n="B" -> b }',
            "A B B. A. A B B. A.",
        ),
        (
            'step id="a" onError="continue" { read n="A" fails=true; read n="B" t=9 -> b }\nread n="C" t=3',
            "A B C A. B! C.",
        ),
        ('parallel { { read n="A" t=3; read n="B" }\nwrite n="W" t=2 }', "A W B B. W. A. B B."),
    ],
)
async def test_an_early_result_is_dropped_when_its_step_fails_or_a_change_is_made(plan, log):
    assert await log_of(plan) == log


@pytest.mark.parametrize(("first", "times"), [("", 1), ("fails=true", 0)])
async def test_an_early_call_asks_and_prints_only_in_its_turn(first, times, capsys):
    @qplan.action(independent=True)
    async def slow(fails: bool = False):
        await asyncio.sleep(0.01)
        assert not fails

    @qplan.action(independent=True)
    async def ask(ctx: qplan.ExecutionContext):
        await ctx.approve("Go?")

    @qplan.action(independent=True)
    def tell(ctx: qplan.ExecutionContext):
        ctx.print("told")

    asked = []
    plan = f'step id="a" onError="continue" {{ slow {first}; ask; tell }}'
    await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([slow, ask, tell]), approver=asked.append)
    assert (len(asked), capsys.readouterr().out) == (times, "told\n" * times)
