"""Events, pause, resume and abort."""

import asyncio
import contextlib
import json
import threading

import pytest

import qplan


class Door:
    """A module that waits until the test opens it."""

    id = "door"

    def __init__(self):
        self.reached, self.opened, self.cancelled = asyncio.Event(), asyncio.Event(), 0

    async def execute(self, inputs, ctx):
        self.reached.set()
        try:
            await self.opened.wait()
        except asyncio.CancelledError:
            self.cancelled += 1
            raise


def started(source, **options):
    door = Door()
    return door, qplan.Plan(source, registry=qplan.ModuleRegistry([door])).start(**options)


async def turns():
    for _ in range(20):
        await asyncio.sleep(0)


@pytest.mark.parametrize("is_async", [False, True])
async def test_events_come_in_order(is_async, capsys):
    seen = []

    def note(event):
        seen.append(" ".join(str(part) for part in (event.type, getattr(event, "step", None)) if part))

    async def note_later(event):
        await asyncio.sleep(0)
        note(event)

    plan = """
        step id="a" onError="retry=1,jump=c" { math div a=1 b=0 }
        step id="b" { }
        step id="c" { print "here"; step id="d" { stop } }
    """
    await qplan.run_qplan(plan, on_event=note_later if is_async else note)
    assert ", ".join(seen) == (
        "plan_start, step_start a, call_start a, call_end a, step_retry a, call_start a, call_end a, step_error a, "
        "step_jump a, step_end a, step_start c, print, step_start d, step_end d, step_end c, plan_end"
    )


async def test_a_listener_that_raises_is_logged_and_the_run_goes_on(caplog):
    ctx = await qplan.run_qplan("var 1 -> x", on_event=lambda event: 1 / 0)
    assert ctx.get("x") == 1
    assert "ZeroDivisionError" in caplog.text


async def test_pause_holds_the_next_step():
    door, run = started('step id="a" { door }\nstep id="b" { var 1 -> x }')
    await door.reached.wait()
    run.pause()
    door.opened.set()
    await turns()
    assert (run.state, run.steps["a"].status, run.steps["b"].status) == ("paused", "completed", "pending")
    run.resume()
    assert ((await run).get("x"), run.state) == (1, "completed")
    assert [event.type async for event in run.events() if event.type in ("pause", "resume")] == ["pause", "resume"]


async def test_pause_holds_the_calls_that_wait_for_a_place():
    door, run = started("each i in range(3) { async door }", limits=qplan.Limits(concurrency=1))
    await turns()
    run.pause()
    door.reached.clear()
    door.opened.set()
    await turns()
    assert not door.reached.is_set()
    run.resume()
    assert (await run).status == "completed"


async def test_another_thread_may_abort():
    door, run = started("door")
    await door.reached.wait()
    threading.Timer(0.01, run.abort).start()
    with pytest.raises(qplan.PlanAborted):
        await run


async def test_a_run_that_is_paused_at_once_does_nothing(capsys):
    _, run = started('print "ran"')
    run.pause()
    await turns()
    assert capsys.readouterr().out == ""
    run.resume()
    await run
    assert capsys.readouterr().out == "ran\n"


@pytest.mark.parametrize(
    ("source", "calls"),
    [
        ('step id="a" onError="retry=3,continue" { door }', 1),
        ('step id="a" { parallel each i in range(5) ignoreErrors=true { door } }', 5),
        ('step id="a" { async door -> f; async door -> g; join futures=[f] }', 2),
    ],
)
@pytest.mark.parametrize("paused", [False, True])
async def test_abort_cancels_what_is_in_flight(source, calls, paused):
    door, run = started(f"var 1 -> before\n{source}\nvar 1 -> after")
    await turns()
    if paused:
        run.pause()
    run.abort()
    with pytest.raises(qplan.PlanAborted) as caught:
        await run
    assert (run.state, run.steps["a"].status, door.cancelled) == ("aborted", "cancelled", calls)
    assert caught.value.ctx.to_dict() == {"before": 1}


async def test_abort_before_the_start():
    door, run = started("door")
    run.abort()
    with pytest.raises(qplan.PlanAborted):
        await run
    assert not door.reached.is_set()


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("rest", ['step id="b" { door }', "door", "parallel { door }", "var 2 -> y", ""])
async def test_a_listener_may_abort(is_async, rest):
    def listen(event):
        if event.type == "step_end":
            run.abort()

    async def listen_async(event):
        listen(event)

    door, run = started(f'step id="a" {{ }}\n{rest}', on_event=listen_async if is_async else listen)
    with pytest.raises(qplan.PlanAborted):
        await run
    assert not door.reached.is_set()


async def test_cancelling_the_task_cancels_the_run_and_closes_its_resources():
    door, log = Door(), []

    @contextlib.asynccontextmanager
    async def client():
        log.append("open")
        try:
            yield
        finally:
            log.append("close")

    @qplan.action
    async def connect(ctx: qplan.ExecutionContext):
        await ctx.resource("client", client)

    plan = "parallel { connect; connect }\nasync door\ndoor"
    task = asyncio.create_task(qplan.run_qplan(plan, registry=qplan.ModuleRegistry([door, connect])))
    await turns()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (log, door.cancelled) == (["open", "close"], 2)


async def test_live_states_and_progress():
    door, run = started(
        'step id="a" onError="continue" { fail "no" }\nstep id="b" { each i in range(9) { if i == 3 { door } } }'
    )
    await door.reached.wait()
    assert (run.steps["a"].status, run.steps["a"].error, run.steps["b"].status) == ("failed", "no", "running")
    assert run.progress("b") == (4, 9)
    door.opened.set()
    await run


async def test_a_module_that_fakes_a_cancellation_only_fails():
    @qplan.action
    async def odd(late: bool):
        if late:
            await asyncio.sleep(0)
        raise asyncio.CancelledError

    plan = 'step id="a" onError="continue" { odd late=true }\nstep id="b" onError="continue" { odd late=false }'
    ctx = await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([odd]))
    assert ctx.get("a.error.module") == ctx.get("b.error.module") == "odd"


async def test_a_cancellation_that_comes_while_the_plan_computes_passes_through_policies():
    @qplan.action(pure=True)
    def interrupt():
        asyncio.current_task().cancel()

    plan = 'step id="a" onError="continue" { interrupt; sleep ms=1 }'
    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(qplan.run_qplan(plan, registry=qplan.ModuleRegistry([interrupt])))


async def test_a_thousand_runs_of_one_plan_keep_their_variables_apart():
    plan = qplan.Plan('@params "n"\nvar [] -> xs\neach i in range(3) { sleep ms=1; set xs += [n + i] }')
    runs = await asyncio.gather(*(plan.run(params={"n": n}) for n in range(1000)))
    assert [ctx.get("xs") for ctx in runs] == [[n, n + 1, n + 2] for n in range(1000)]


async def test_resources_may_nest_and_one_that_fails_to_close_hides_no_error():
    @contextlib.asynccontextmanager
    async def inner():
        yield
        raise OSError("stuck")

    @qplan.action
    async def connect(ctx: qplan.ExecutionContext):
        @contextlib.asynccontextmanager
        async def outer():
            yield await ctx.resource("inner", inner)

        await ctx.resource("outer", outer)

    for plan, message in (("connect", "failed to close: OSError: stuck"), ('connect; fail "real"', "real")):
        with pytest.raises(qplan.PlanFailed, match=message):
            await qplan.run_qplan(plan, registry=qplan.ModuleRegistry([connect]))


@pytest.mark.parametrize("is_durable", [False, True])
async def test_a_lane_that_a_layer_cancels_fails_the_run(is_durable, tmp_path):
    async def layer(call, proceed):
        raise asyncio.CancelledError

    store = qplan.RunStore(tmp_path / "runs.db") if is_durable else None
    with pytest.raises(qplan.PlanFailed, match="cancelled"):
        await qplan.run_qplan("parallel each i in [1, 2] { sleep }", layers=[layer], store=store)


async def test_events_can_be_sent_as_json():
    _, run = started('step id="a" { async sleep -> f }\nfail "no"')
    sent = [json.loads(json.dumps(event.to_dict())) async for event in run.events()]
    assert {"f": None} in [each.get("result") for each in sent]
    assert (sent[-1]["type"], sent[-1]["error"]) == ("plan_end", "line 2: no")
