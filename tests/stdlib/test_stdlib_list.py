import contextlib
import random
import sqlite3
from collections import Counter

import pytest

from qplan import Limits, run_qplan_sync

PEOPLE = [
    {"name": "a", "age": 30, "home": {"city": "Oslo"}},
    {"name": "b", "age": None, "home": {"city": "Bern"}},
    {"name": "c", "age": 4, "home": {"city": "Oslo"}},
    {"name": "d", "age": 30},
]


@pytest.mark.parametrize(
    ("action", "names"),
    [
        ('sort by="age"', "cadb"),
        ('sort by="age" desc=true', "adcb"),
        ('sort by=["home.city", "name"] desc=[false, true]', "bcad"),
        ('unique by="age"', "abc"),
        ('unique by=["age", "home.city"]', "abcd"),
        ("slice start=1 end=-1", "bc"),
        ("reverse", "dcba"),
    ],
)
def test_order(value, action, names):
    assert "".join(row["name"] for row in value(f"list {action} items=people", people=PEOPLE)) == names


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('sort items=["10", null, "9"]', ["9", "10", None]),
        ("sort items=[true, false]", [False, True]),
        ('sort items=[] by="x"', []),
        ('unique items=[1, "1", true, [2], [2]]', [1, True, [2]]),
        ('count items=["null", "true", false, 1]', {"null": 1, "true": 1, "false": 1, "1": 1}),
        ('count items=["b", 2.0, "b", null]', {"b": 2, "2": 1, "null": 1}),
        ('group items=[{"No.": 2}, {"No.": 1}] by="No."', {"2": [{"No.": 2}], "1": [{"No.": 1}]}),
        ("flatten items=[[1, [2]], 3]", [1, [2], 3]),
        ("chunk items=[1, 2, 3] size=2", [[1, 2], [3]]),
        (
            'join left=[{k: 1, v: "l"}, {k: 2}] right=[{id: "1", v: "r"}, {id: 1, w: 0}] on="k" rightOn="id"',
            [{"k": 1, "v": "l", "id": "1", "v_right": "r"}, {"k": 1, "v": "l", "id": 1, "w": 0}],
        ),
        ('join left=[{k: null}] right=[{k: null, v: 1}] on="k" how=left', [{"k": None, "v": None}]),
        ('join left=[{k: "", j: 1}] right=[{k: "", j: 1}] on=["k", "j"]', []),
        ('join left=[{k: ""}, {k: 7}] right=[{k: ""}, {k: "007"}] on="k"', []),
        (
            'join left=[{k: 1, a: 1, u: 0}, {k: 2, a: 2, u: 0}] right=[{k: 1, a: 1, u: 0}, {k: 2, a: 3, u: 0}] on="k"',
            [{"k": 1, "a": 1, "u": 0, "a_right": 1}, {"k": 2, "a": 2, "u": 0, "a_right": 3}],
        ),
        (
            'join left=[{k: 1, a: 1, a_right: 2}] right=[{k: 1, a: 3}] on="k"',
            [{"k": 1, "a": 1, "a_right": 2, "a_right_right": 3}],
        ),
        (
            'join left=[{k: 1, a: 1}] right=[{k: 2, a: 2}] on="k" how=outer',
            [{"k": 1, "a": 1, "a_right": None}, {"k": 2, "a": None, "a_right": 2}],
        ),
        ('join left=[{k: 1}, {k: 2}, {k: ""}] right=[{k: 2, a: 2}, {k: ""}] on="k" how=anti', [{"k": 1}, {"k": ""}]),
        ('unique items=[{k: ""}, {k: 7}, {k: ""}, {k: "07"}, {k: "7"}] by="k"', [{"k": k} for k in ("", 7, "", "07")]),
        ('unique items=["", null, "", null]', ["", None]),
        ('min items=[{p: ""}, {p: "10"}, {p: "9", n: 1}, {p: 9}] by="p"', {"p": "9", "n": 1}),
        ("max items=[2, null, 10]", 10),
        ('join left=[{k: "01"}] right=[{k: "1"}] on="k"', []),
    ],
)
def test_results(value, action, expected):
    assert value(f"list {action}") == expected


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ('sort items=people by="agee"', "did you mean 'age'"),
        ('group items=people by="home.town"', "has the fields city"),
        ('group items=people by="home"', "an object cannot name a group"),
        ('count items=["a", null, "null"]', 'null and the text "null" would be one group'),
        ('group items=[false, "false"]', 'false and the text "false" would be one group'),
        ("sort items=people", "without 'by'"),
        ('sort items=people by="age" desc=[true, false]', "one for each"),
        ("chunk items=people size=0", "1 or more"),
        ("max items=[]", "list max needs an item"),
        ("min items=people", "list min without 'by'"),
    ],
)
def test_errors(refusal, action, words):
    assert words in refusal(f"list {action}", people=PEOPLE)


def test_a_join_is_measured_before_it_is_built(refusal):
    options = {"limits": Limits(value_size=100_000)}
    assert "value_size" in refusal('list join left=rows right=rows on="k"', options, rows=[{"k": 1}] * 1000)


@pytest.mark.parametrize("payments", ["id,paid\n2,5\n", "id,paid\n"])
def test_an_unmatched_row_of_a_table_reads_the_other_side_as_null(payments):
    plan = """
        csv parse text="id,due\\n1,10\\n" -> orders
        csv parse text=payments -> paid
        list join left=orders right=paid on="id" how=left -> both
        return [row.paid for row in both]"""
    assert run_qplan_sync(plan, params={"payments": payments}).result == [None]


@pytest.mark.parametrize("how", ["inner", "left", "outer", "anti"])
def test_join_agrees_with_sqlite(value, how):
    chance = random.Random(2)
    left = [{"k": chance.choice([None, *range(12)]), "a": n} for n in range(30)]
    right = [{"k": chance.choice([None, *range(4, 16)]), "b": n} for n in range(30)]
    inner = "select k, a, b from l join r using (k)"
    left_only = "select k, a, null from l left join r using (k) where b is null"
    right_only = "select k, null, b from r left join l using (k) where a is null"
    parts = {"inner": [inner], "left": [inner, left_only], "outer": [inner, left_only, right_only], "anti": [left_only]}
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("create table l (k, a); create table r (k, b)")
        database.executemany("insert into l values (:k, :a)", left)
        database.executemany("insert into r values (:k, :b)", right)
        expected = database.execute(" union all ".join(parts[how])).fetchall()
    joined = value(f'list join left=l right=r on="k" how={how}', l=left, r=right)
    assert Counter((row["k"], row["a"], row.get("b")) for row in joined) == Counter(expected)


def test_sort_agrees_with_python(value):
    chance = random.Random(1)
    rows = [{"n": n, "a": chance.choice([None, 1, 2, 3]), "b": chance.choice("xyz")} for n in range(300)]
    expected = sorted(rows, key=lambda row: (row["a"] is None, -(row["a"] or 0), row["b"]))
    assert value('list sort items=rows by=["a", "b"] desc=[true, false]', rows=rows) == expected
