"""A retry changes nothing twice, leaves nothing out, and stops at a doubt."""

import asyncio
from contextlib import suppress
from unittest.mock import Mock

import httpx
import pytest
from support.shop import Shop

from qplan import (
    Limits,
    ModuleError,
    ModuleRegistry,
    PlanFailed,
    PlanWaiting,
    RunStore,
    action,
    run_qplan,
)


@pytest.fixture(params=["in memory", "durable"])
def run(request, tmp_path):
    async def run(shop, body, header="", **options):
        store = RunStore(tmp_path / "runs.db") if request.param == "durable" else None
        source = f'step id="s" onError="retry=3,continue" {header} {{\n{body}\n}}'
        return await run_qplan(source, registry=shop.registry, store=store, **options)

    return run


@pytest.mark.parametrize(
    ("body", "script", "paid"),
    [
        ('pay to="a"; mail after=2', {}, "a"),
        ('pay to="a"; pay to="a"; mail', {}, "aa"),
        ('step id="t" { pay to="a" }; parallel { pay to="b"; pay to="c" }; mail', {}, "abc"),
        ('each n in [1, 1, 1] { pay to="a" }', {"a": ["ok", "error"]}, "aaa"),
        ('parallel each n in [1, 1, 1] { pay to="a" }; mail', {}, "aaa"),
        ('set n = 0; while n < 3 { pay to="a"; set n += 1 }', {"a": ["ok", "ok", "error"]}, "aaa"),
        ('step id="t" onError="retry=2" { pay to="a"; pay to="b" }; mail', {"b": ["error"]}, "ab"),
        ('step id="t" onError="retry=1" { pay to="a"; mail after=3 }', {}, "a"),
        ('step id="t" onError="jump=t" { pay to="a" }; mail', {"a": ["error"]}, "a"),
        ('while true { step id="t" onError="continue" { pay to="a"; break } }; mail', {"a": ["error"]}, "a"),
        (
            'set n = 0\nstep id="t" onError="retry=1" { pay to="a"; set n += 1; if n < 2 { jump to="t" } }; mail',
            {},
            "aa",
        ),
        # Other arguments make another change.
        ('set n = (n ?? 0) + 1; pay to="${n}"; mail', {}, "12"),
        # Futures, also those that are still in flight when the try fails.
        ('async pay to="a" -> f; mail; join futures=[f]', {"a": ["slow"]}, "a"),
        ('set n = (n ?? 0) + 1; async pay to="a" -> f; var 1 / (n - 1) -> x; join futures=[f]', {}, "a"),
        ('async pay to="a" -> f; mail; join futures=[f]', {"a": ["error"]}, "a"),
        ('later to="a" -> f; mail; join futures=[f]', {"a": ["slow"]}, "a"),
        ('later to="a" -> f; join futures=[f]', {"a": ["error"]}, "a"),
        # The plan's own `fail` rejects the last result of its branch, and no other.
        ('pay to="a"; pay to="b" -> n; math add a=n b=0 -> m; sleep ms=0; if m < 3 { fail "no" }', {}, "abb"),
        ('set n = (n ?? 0) + 1; pay to="a"; time; if n < 2 { fail "no" }', {}, "a"),
        ('set n = (n ?? 0) + 1; pay to="a"; parallel { pay to="b"; time }; if n < 2 { fail "no" }', {}, "ab"),
        ('pay to="a"; parallel { { pay to="b" -> n; if n < 3 { fail "no" } } }', {}, "abb"),
        ('step id="t" onError="continue" { pay to="a"; fail "no" }; mail', {}, "a"),
        # `repeat=true` belongs to the step's own retries, if it has any.
        ('step id="t" onError="retry=1" repeat=true { pay to="a"; pay to="b" }; mail', {"b": ["error"]}, "aab"),
        ('step id="t" repeat=true { pay to="a" }; pay to="b"; mail', {}, "aba"),
    ],
)
async def test_what_is_paid(run, body, script, paid):
    shop = Shop(script)
    ctx = await run(shop, body)
    assert ("".join(shop.paid), ctx.get("s.error")) == (paid, None)


@pytest.mark.parametrize("loop", ["each", "parallel each"])
@pytest.mark.parametrize(
    ("lists", "paid"),
    [
        ([[{"to": "a"}, {"to": "b"}], [{"to": "c"}, {"to": "b"}, {"to": "a"}]], "abc"),
        ([[{"to": "a", "seen": 1}, {"to": "b", "seen": 1}], [{"to": "a", "seen": 2}, {"to": "b", "seen": 2}]], "ab"),
        # Two orders that ask for the same payment.
        ([[{"to": "a", "id": 1}, {"id": 2}], [{"id": 1}, {"to": "a", "id": 2}]], "aa"),
    ],
)
async def test_a_list_that_is_read_afresh(run, loop, lists, paid):
    shop = Shop(lists=lists)
    await run(shop, f"listing -> rows; {loop} row in rows {{ if row.to EXISTS {{ pay to=row.to }} }}; mail")
    assert "".join(shop.paid) == paid


async def test_a_loop_that_polls_may_find_its_moment_in_another_turn(run):
    shop = Shop(lists=[False, False, True, True])
    await run(shop, 'each n in range(5) { listing -> ready; if ready { pay to="a"; break } }; mail')
    assert shop.paid == ["a"]


@pytest.mark.parametrize(
    ("inside", "paid"),
    [
        ('step id="t" { skip }', "aa"),
        ('step id="t" { return 1 }', "aa"),
        ("while true { break }", "aa"),
        ('jump to="t"; step id="t" { }', "aa"),
        ("if n > 5 { skip }", "a"),
        ('if n > 5 { jump to="out" }', "a"),
        ('step id="t" onError="jump=out" { var 1 / (n - 5) -> x }', "a"),
    ],
)
async def test_the_turns_of_a_loop_are_places_unless_it_can_end_early(run, inside, paid):
    shop = Shop(lists=[True, False, False, True])
    await run(
        shop, f'each n in [0, 1] {{ listing -> due; if due {{ pay to="a" }}; {inside} }}; step id="out" {{ mail }}'
    )
    assert "".join(shop.paid) == paid


@pytest.mark.parametrize("start", ["async pay", "later"])
async def test_a_resume_matches_equal_futures_as_the_first_pass_did(start, tmp_path):
    shop, store = Shop({"a": ["error"]}), RunStore(tmp_path / "runs.db")
    source = f"""step id="s" onError="retry=1" {{
          set n = 0
          while n < 2 {{ set n += 1; {start} to="a" -> f; step id="t" onError="continue" {{ join futures=[f] }} }}
          mail
        }}
        approve message="Go on?"
    """
    with pytest.raises(PlanWaiting):
        await run_qplan(source, registry=shop.registry, store=store, run_id="r")
    await store.resume("r", registry=shop.registry, approver=lambda _: True)
    assert shop.paid == ["a", "a"]


async def test_a_last_statement_whose_future_fails_fails_a_durable_run(tmp_path):
    with pytest.raises(PlanFailed, match=r"declined .* never joined"):
        await run_qplan('later to="a"', registry=Shop({"a": ["error"]}).registry, store=RunStore(tmp_path / "runs.db"))


async def test_a_join_that_was_interrupted_puts_no_failed_future_in_doubt(tmp_path):
    shop, store = Shop({"a": ["hang", "error"]}), RunStore(tmp_path / "runs.db")
    source = 'step id="s" onError="retry=1" { async pay to="a" -> f; join futures=[f] }'
    first = asyncio.ensure_future(run_qplan(source, registry=shop.registry, store=store, run_id="r"))
    while not shop.paid:
        await asyncio.sleep(0.005)
    first.cancel()
    await asyncio.wait([first])
    shop.paid.clear()
    await store.resume("r", registry=shop.registry, retry=True)
    assert shop.paid == ["a"]


@pytest.mark.parametrize(
    ("body", "ending", "header", "options"),
    [
        ('pay to="a"', "doubt", "", {}),
        ('pay to="a"', "odd", "", {}),
        ('pay to="a"', "hang", "timeout=50", {}),
        ('pay to="a"', "hang", "", {"limits": Limits(call_timeout=0.02)}),
        ('parallel { pay to="a"; { sleep ms=50; mail } }', "hang", "", {}),
        ('step id="t" onError="continue" { pay to="a" }; mail', "doubt", "", {}),
        ('async pay to="a" -> f; join futures=[f]', "doubt", "", {}),
        ('later to="a" -> f; join futures=[f]', "doubt", "", {}),
        # A future's doubt counts though a policy has handled it, and the next try would ask for another change.
        (
            'async pay to=to ?? "a" -> f; set to = "b"; step id="t" onError="continue" { join futures=[f] }; mail',
            "doubt",
            "",
            {},
        ),
        (
            'later to=to ?? "a" -> f; set to = "b"; step id="t" onError="continue" { join futures=f }; mail',
            "odd",
            "",
            {},
        ),
        ('pay to="a"', "doubt", "repeat=true", {}),
    ],
)
async def test_a_doubt_ends_the_retries(run, body, ending, header, options):
    shop = Shop({"a": [ending]})
    ctx = await run(shop, body, header, **options)
    assert shop.paid == ["a"]
    assert "on line 2 is in doubt" in ctx.get("s.error.message")


@pytest.mark.parametrize(
    ("error", "tries"),
    [
        (TimeoutError(), 1),
        (httpx.ReadTimeout("late"), 1),
        (ConnectionResetError(), 1),
        (httpx.ConnectTimeout("late"), 3),
        (ConnectionRefusedError(), 3),
    ],
)
@pytest.mark.parametrize("read_only", [False, True])
async def test_a_change_whose_own_client_had_no_answer_is_in_doubt(error, tries, read_only):
    made = []

    @action(read_only=read_only)
    async def send():
        made.append(1)
        raise error

    await run_qplan('step id="s" onError="retry=2,continue" backoff=1 { send }', registry=ModuleRegistry([send]))
    assert len(made) == (3 if read_only else tries)


async def test_a_layer_that_fails_after_the_call_leaves_it_in_doubt(run):
    async def layer(call, proceed):
        await proceed(call)
        raise ValueError("cannot log")

    shop = Shop()
    ctx = await run(shop, 'pay to="a"', layers=[layer])
    assert shop.paid == ["a"] and "in doubt" in ctx.get("s.error.message")


async def test_a_call_that_was_still_queueing_is_not_in_doubt(run):
    shop = Shop({"a": ["hang"]})
    ctx = await run(shop, 'parallel { put to="a"; pay to="b" }', "timeout=200", limits=Limits(concurrency=1))
    assert (shop.paid, ctx.get("s.error")) == (["a", "a", "b"], None)


@pytest.mark.parametrize(
    ("endings", "keys"),
    [(["doubt"], [0, 0, 0]), (["ok"], [0, 0]), (["error"], [0, 1, 1]), (["doubt", "error"], [0, 0, 0, 0])],
)
async def test_an_idempotent_change_keeps_its_id_once_it_may_have_had_its_effect(run, endings, keys):
    shop = Shop({"a": endings})
    await run(shop, 'put to="a"; mail')
    distinct = list(dict.fromkeys(shop.keys))
    assert all(distinct) and [distinct.index(key) for key in shop.keys] == keys


async def test_repeat_makes_every_call_again(run):
    shop = Shop()
    await run(shop, 'pay to="a"; step id="t" onError="retry=1" { pay to="b" }; mail', "repeat=true")
    assert "".join(shop.paid) == "abab"


async def test_the_last_error_names_repeat_if_a_change_was_skipped(run):
    ctx = await run(Shop(), 'pay to="a"; mail after=9')
    assert "`pay` on line 2" in ctx.get("s.error.message") and "repeat=true" in ctx.get("s.error.message")


async def test_a_kept_result_is_not_changed_by_the_plan():
    @action
    async def make():
        return [1]

    source = 'step id="s" onError="retry=1" { make -> xs; set xs += [2]; mail }\nreturn xs'
    assert (await run_qplan(source, registry=Shop().registry.register(make))).result == [1, 2]


@pytest.mark.parametrize(("seconds", "tries"), [(0.05, 2), (301, 1)])
async def test_retry_after(seconds, tries):
    times = []

    @action(read_only=True)
    async def quote():
        times.append(asyncio.get_running_loop().time())
        raise ModuleError("slow down", retry_after=seconds)

    with pytest.raises(PlanFailed):
        await run_qplan('step id="s" onError="retry=1" { quote }', registry=ModuleRegistry([quote]))
    assert len(times) == tries and (tries == 1 or times[1] - times[0] >= seconds - 0.002)


async def test_a_run_that_is_dropped_after_a_timeout_tries_nothing_again():
    """A Temporal worker that stops drops its runs, and the collector closes them wherever it happens to be."""
    is_cancelled, tries = asyncio.Event(), []

    @action(read_only=True)
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(600)
        is_cancelled.set()
        await asyncio.Event().wait()

    source = 'step id="s" onError="retry=1" backoff=0 timeout=100 { print "try"; stubborn }'
    running = run_qplan(source, registry=ModuleRegistry([stubborn]), output=Mock(write=tries.append))
    task = asyncio.ensure_future(running)
    await is_cancelled.wait()
    running.close()
    assert tries == ["try\n"]
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
