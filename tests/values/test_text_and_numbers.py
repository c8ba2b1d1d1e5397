"""Number-like text, the order of text, near misses and rows, each against a plain model of its rule."""

import asyncio
import json
import random
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from itertools import pairwise

import pytest

from qplan import ModuleRegistry, Plan, PlanFailed, PlanInvalid, RunStore, RunWaiting, action, run_qplan, run_qplan_sync
from qplan.spelling import near_miss
from qplan.values.functions import largest, sorted_list
from qplan.values.numerals import is_number_like, numeral, read_number
from qplan.values.ordering import compare


def written_amounts(seed):
    """An amount, its decimal mark, and one of the ways in which people write it."""
    pick = random.Random(seed)
    amount = Decimal(pick.randrange(10 ** pick.randint(1, 12))).scaleb(-pick.choice([0, 1, 2, 3]))
    decimal, thousands = pick.choice([(".", ","), (",", "."), (",", " "), (".", "'"), (".", ""), (",", "")])
    text = f"{amount:,f}".translate({ord(","): thousands, ord("."): decimal})
    text = pick.choice(["{}", "${}", "{} €", "{}%", "R$ {}", "£{}"]).format(text)
    form = pick.choice(["{}", "+{}", "-{}", "({})", "\u2212{}"])
    return (amount if form in ("{}", "+{}") else -amount), decimal, form.format(text)


def test_an_amount_is_read_as_it_was_written_and_never_ordered_as_words():
    for amount, decimal, text in map(written_amounts, range(1500)):
        assert is_number_like(text), text
        assert Decimal(numeral(text).plain(decimal)) == amount, text
        with pytest.raises(PlanFailed, match=r"number\("):
            compare(text, "none")


@pytest.mark.parametrize("text", ["", "$", "-", "1.2.3", "192.168.100.101", "1,2,3", "(5", "--5", "12 kg", "5%$", "A1"])
def test_what_is_no_number(text):
    assert not is_number_like(text)


@pytest.mark.parametrize(("text", "decimal"), [("1,200", None), ("$12,500", None), ("1.200 €", None), ("1,25", ".")])
def test_number_does_not_guess(text, decimal):
    with pytest.raises(PlanFailed, match="decimal mark"):
        read_number(text, decimal)


@pytest.mark.parametrize("seed", range(20))
def test_times_order_by_instant(seed):
    pick = random.Random(seed)
    start = datetime(2026, 2, 27, tzinfo=UTC)
    instants = [start + timedelta(seconds=at / 4) for at in sorted(pick.sample(range(1_000_000), 12))]
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (0, 120, -330)]
    texts = [
        each.astimezone(pick.choice(zones)).isoformat(pick.choice("T ")).replace("+00:00", "Z") for each in instants
    ]
    assert sorted_list(pick.sample(texts, 12)) == texts
    assert all(compare(early, late) < 0 < compare(late, early) for early, late in pairwise(texts))


@pytest.mark.parametrize(
    "text",
    [
        *("25/01/2026", "1.2.2026", "3/14/26", "2026/03/01", "2026-3-1", "March 14, 2026", "14-Mar-26", "Sep 2026"),
        *("Sat, 14 Mar 2026 10:00:00 GMT", "03/01/2026 01:30 PM", "", "n/a"),
    ],
)
def test_an_iso_date_is_not_ordered_against_anything_else(text):
    with pytest.raises(PlanFailed, match="date parse"):
        compare(text, "2026-03-01")
    with pytest.raises(PlanFailed, match="date parse") as refusal:
        largest(["2026-03-01", text, "2026-04-01"])
    assert repr(text) in str(refusal.value)


@pytest.mark.parametrize("bound", ["2026-03-01", "m", "2026-03-01 10:00", "2026-03-01T10:00+02:00", "5", ""])
def test_a_loop_orders_against_a_literal_as_the_operator_does(bound):
    plan = Plan(f'return [[x < "{bound}", "{bound}" <= x] for x in xs][0]', params=["xs"])
    more = ["mAR 5", "US$5", "Zoe", "2026-03-01 09:00", "2026-03-01T11:00+05:00", "2026-03-01T09:00+02:00"]
    for x in [
        "2026-03-01T00:00+05:00",
        "2026-02",
        "2026-03-011",
        "25/01/2026",
        "May 5",
        "may",
        "7",
        "$7",
        "",
        3,
        None,
        *more,
    ]:
        try:
            expected = [compare(x, bound) < 0, compare(bound, x) <= 0]
        except PlanFailed:
            with pytest.raises(PlanFailed):
                asyncio.run(plan.run(params={"xs": [x]}))
        else:
            assert asyncio.run(plan.run(params={"xs": [x]})).result == expected, x


@pytest.mark.parametrize("text, number", [("$5.00", 5), ("1,200", 1200), ("1,200", 1.2), ("(5)", -5), ("5%", 5)])
@pytest.mark.parametrize("test", ["t == n", "n != t", "[t] == [n]", "t in [n]", "n in [t]", "n == '{}'", "n in ['{}']"])
def test_text_that_may_mean_a_number_is_not_silently_unequal_to_it(text, number, test):
    plan = Plan(f"return [{test.format(text)} for n in ns]", params=["t", "ns"])
    assert asyncio.run(plan.run(params={"t": text, "ns": [99]})).result == ["!=" in test]
    with pytest.raises(PlanFailed, match=r"which it may mean: put number\(\)"):
        asyncio.run(plan.run(params={"t": text, "ns": [number]}))


@pytest.mark.parametrize("path", ["x.amont", "{a: x}.a.amont"])
def test_objects_that_may_lack_a_field_do_not_hide_a_later_near_miss(path):
    plan = Plan(f"return [{path} for x in xs]", params=["xs"])
    assert asyncio.run(plan.run(params={"xs": [{"id": 1}, {"id": 2}, {}]})).result == [None] * 3
    for _ in range(2):
        with pytest.raises(PlanFailed, match="did you mean 'amount'"):
            asyncio.run(plan.run(params={"xs": [{"id": 1}, {"id": 2, "amount": 5}]}))


def test_a_near_miss_is_one_edit_away():
    word = "amount"
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    edits = {a + "x" + b for a, b in cuts} | {a + b[1:] for a, b in cuts} | {a + "x" + b[1:] for a, b in cuts}
    edits |= {a + b[1::-1] + b[2:] for a, b in cuts}
    assert all(near_miss(edit, ("id", word)) == word for edit in edits)
    for name, field in [("amnt", word), ("amxxnt", word), ("tnuoma", word), ("date", "rate"), ("phone", "phone2")]:
        assert near_miss(name, (field,)) is None


def tables():
    def rows():
        return [{"id": 1, "status": "paid"}, {"id": 2, "status": "open"}]

    def records():
        return json.loads('[{"id": 1, "status": "paid"}]')

    return ModuleRegistry([action(rows, gives_rows=True, read_only=True), action(records, read_only=True)])


@pytest.mark.parametrize(
    "source",
    [
        "rows -> xs",
        "rows -> all; list sort items=[r + {n: 1} for r in all if r.id] by='id' -> xs",
        "rows -> all; each r in all -> xs { set r.n = 1; yield r }",
        "async rows -> f; join futures=[f] -> results; set xs = results[0]",
    ],
)
@pytest.mark.parametrize("read", ["xs[0].stage", "[r.stage for r in xs]", "[r[key] for r in xs]"])
def test_a_row_has_only_its_columns(source, read):
    with pytest.raises(PlanFailed, match="has the fields id, status"):
        run_qplan_sync(f"set key = 'stage'; {source}; return {read}", registry=tables())


def test_a_row_is_not_taken_for_an_earlier_object_with_the_same_names():
    source = "records -> ys; set a = [y.stage for y in ys + ys]; rows -> xs; return [x.stage for x in xs]"
    with pytest.raises(PlanFailed, match="stage is missing"):
        run_qplan_sync(source, registry=tables())


def test_an_object_with_the_same_names_is_no_row():
    source = "rows -> xs; records -> ys; return [ys[0].stage, xs[0].stage ?? 1]"
    assert run_qplan_sync(source, registry=tables()).result == [None, 1]


async def test_a_stored_run_knows_its_rows_and_is_not_stranded_by_lost_work(tmp_path, monkeypatch):
    source = "rows -> xs; list sort items=xs by='id'; approve message='Go on?'; return xs[1].stage"
    store = RunStore(tmp_path / "runs.db")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("qplan.check.checker.check_lost_work", lambda *_: None)
        with pytest.raises(RunWaiting):
            await run_qplan(source, registry=tables(), store=store, run_id="a")
    with pytest.raises(PlanInvalid, match="not used"):
        await run_qplan(source, registry=tables())
    await store.approve("a")
    with pytest.raises(PlanFailed, match="has the fields id, status"):
        await store.resume("a", registry=tables())
