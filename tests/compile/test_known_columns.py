"""A long param is checked only where the plan reads it, and the plan is compiled for what was found there."""

import io
import random
from dataclasses import dataclass
from datetime import date
from enum import Enum

import pytest

from qplan import (
    Limits,
    ModuleRegistry,
    Plan,
    PlanFailed,
    PlanInvalid,
    RunStore,
    action,
    params,
    run_qplan,
    run_qplan_sync,
)
from qplan.check.tables import table_uses


class Colour(Enum):
    RED = "red"
    X = "x"


@dataclass
class Owner:
    name: str
    tier: int


@action
def send(x: object) -> object:
    return x


@action
def count(x: dict) -> int:
    return len(x)


REGISTRY = ModuleRegistry([send, count])
CELLS = [
    *([0, 1, 7], [2**70, -3], [2.0, 2.5], [1, 0.1], ["1", "1.0", "12"], ["red", "", "2026-01-02"], [True, False]),
    *([None, 1], [None], [[1], []], [{"name": "x"}, {}], [Colour.RED, "red"], [date(2026, 1, 2)], [(1, 2)]),
]
READS = [
    "r.a",
    "r.b",
    'r["a"]',
    "r.who.name",
    "r.who.tier",
    "r?.b",
    "r.who",
    "r.a.length",
    "r.b[0]",
    "r.nmae",
    "r?.x",
    "r",
]
FORMS = [
    *("{} + {}", "{} - {}", "{} * {}", "{} / {}", "{} % 2", "{} == {}", "{} != 1", "{} < {}", '{} >= "a"', "{} ?? {}"),
    *(
        '{} == "red"',
        "{} in [1, {}]",
        "str({})",
        "len({})",
        "round({})",
        "[{}, {}]",
        "not {}",
        "{} and {}",
        "-{}",
        "{}",
    ),
]
STATEMENTS = [
    "each r in rows -> out {{ yield {} }}",
    "each r in rows {{ if {} {{ set total += {} }} }}",
    'each r in rows {{ step onError="continue" {{ set seen[str({})] = {} }} }}',
    "each r in rows {{ send x=({}) -> last }}",
    "parallel each r in rows concurrency=1 -> out {{ yield {} }}",
    "set out = [{} for r in rows if {}]",
    "each r in rows {{ set out = [o.a for o in rows if o.b == r.b] }}",
    "each r in [{{a: 1, b: [2]}}] {{ print {} }}",
    "each r in other {{ print {} }}",
    "print len(rows), rows.length",
    "print r?.a",
]


def table(rng):
    a, b, tier, unread = (rng.choice(CELLS[: rng.choice((7, 99))]) for _ in range(4))
    rows = [
        {
            "a": rng.choice(a),
            "b": rng.choice(b),
            "who": {"name": "n", "tier": rng.choice(tier)},
            "c": rng.choice(unread),
        }
        for _ in range(6)
    ]
    strays = [{"who": Owner("n", 2)}, {"who": None}, {5: "five"}, {"x": (1,)}, {Colour.X: 3}]
    rows[-1] |= rng.choice([{}] * 9 + strays)
    return rows + rng.choice([[]] * 12 + [[None], [{"a": 1}], [Owner("n", 1)]])


def plan_of(rng):
    def expression():
        form = rng.choice(FORMS)
        return f"({form.format(*rng.choices(READS, [6] * 6 + [1] * 6, k=2))})"

    statements = [each.format(expression(), expression()) for each in rng.choices(STATEMENTS, k=rng.randint(1, 2))]
    return "\n".join(["set total = 0; set seen = {}", *statements])


async def outcome(source, given):
    output = io.StringIO()
    try:
        ctx = await run_qplan(source, registry=REGISTRY, params=given, output=output)
        error = None
    except PlanFailed as failure:
        ctx = failure.ctx
        error = str(failure)
    except PlanInvalid as invalid:
        return str(invalid)
    parts = [ctx.get(path) for path in ("rows.5.5", "rows.5.who.tier", "rows.0.c.1", "r.c.length", "r.who.name")]
    return repr([error, ctx.to_dict(), parts, output.getvalue()])


@pytest.mark.parametrize("batch", range(4))
async def test_a_run_goes_as_if_its_params_had_been_checked_whole(batch, monkeypatch):
    for seed in range(batch * 100, (batch + 1) * 100):
        rng = random.Random(seed)
        source = plan_of(rng)
        for _ in range(2):  # The second table finds the code that was compiled for the first.
            given = {"rows": table(rng), "other": table(rng)}
            monkeypatch.setattr(params, "_LONG", 1000)
            whole = await outcome(source, given)
            monkeypatch.setattr(params, "_LONG", 1)
            assert await outcome(source, given) == whole, f"seed {seed}\n{source}\n{given}"


@pytest.mark.parametrize(
    ("source", "columns"),
    [
        ("print len(rows), rows.length", []),
        ("each r in rows { print r.a, r.b.c, r.d[0].e, r.f.length }", ["a", "b.c", "d", "f"]),
        ("print [x.a for x in rows if x.b]", ["a", "b"]),
        ("each r in rows { print r }", None),
        ("each r in rows { print r[r.key] }", None),
        ("each r in rows { set r.a = 1; print r.a }", None),
        ('each r in rows { count x="r" }', None),
        ("each (r, i) in rows { print r.a }", None),
        ("parallel each r in rows ignoreErrors=true errors=failed { print r.a }; print failed", None),
        ("print rows[0].a", None),
    ],
)
def test_the_columns_that_a_plan_can_read(source, columns):
    use = table_uses(Plan(source, params=["rows"], registry=REGISTRY)._prepared.checked).get("rows")
    assert (sorted(map(".".join, use.columns)) if use else None) == columns


ROWS = [{"n": n, "score": float("nan") if n == 1500 else 1} for n in range(3000)]


def test_a_bad_cell_that_the_plan_reads_is_refused_before_anything_runs():
    with pytest.raises(PlanInvalid, match=r"rows\[1500\]\.score is NaN"):
        run_qplan_sync('fail "begun"; each r in rows { print r.score }', params={"rows": ROWS})


def test_a_bad_cell_that_it_cannot_read_does_no_harm():
    ctx = run_qplan_sync("return sum([r.n for r in rows])", params={"rows": ROWS})
    assert (ctx.result, ctx.get("rows.1500.n")) == (sum(range(3000)), 1500)
    with pytest.raises(PlanFailed, match="NaN"):
        ctx.get("rows")


def test_a_store_needs_the_whole_param(tmp_path):
    with pytest.raises(PlanInvalid, match="NaN"):
        run_qplan_sync("return len(rows)", params={"rows": ROWS}, store=RunStore(tmp_path / "runs.db"))


def test_a_lowered_size_limit_counts_the_whole_param():
    with pytest.raises(PlanInvalid, match="value_size"):
        run_qplan_sync("return len(rows)", params={"rows": [{"n": 1}] * 3000}, limits=Limits(value_size=4000))
