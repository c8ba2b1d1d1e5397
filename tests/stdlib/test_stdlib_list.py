import random

import pytest

from qplan import Limits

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
        ('count items=["b", 2.0, "b", null]', {"b": 2, "2": 1, "null": 1}),
        ('group items=[{"No.": 2}, {"No.": 1}] by="No."', {"2": [{"No.": 2}], "1": [{"No.": 1}]}),
        ("flatten items=[[1, [2]], 3]", [1, [2], 3]),
        ("chunk items=[1, 2, 3] size=2", [[1, 2], [3]]),
        (
            'join left=[{k: 1, v: "l"}, {k: 2}] right=[{id: "1", v: "r"}, {id: 1, w: 0}] on="k" rightOn="id"',
            [{"k": 1, "v": "l", "id": "1"}, {"k": 1, "v": "l", "id": 1, "w": 0}],
        ),
        ('join left=[{k: null}] right=[{k: null, v: 1}] on="k" how=left', [{"k": None}]),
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
        ("sort items=people", "without 'by'"),
        ('sort items=people by="age" desc=[true, false]', "one for each"),
        ("chunk items=people size=0", "1 or more"),
    ],
)
def test_errors(refusal, action, words):
    assert words in refusal(f"list {action}", people=PEOPLE)


def test_a_join_is_measured_before_it_is_built(refusal):
    options = {"limits": Limits(value_size=100_000)}
    assert "value_size" in refusal('list join left=rows right=rows on="k"', options, rows=[{"k": 1}] * 1000)


def test_sort_agrees_with_python(value):
    chance = random.Random(1)
    rows = [{"n": n, "a": chance.choice([None, 1, 2, 3]), "b": chance.choice("xyz")} for n in range(300)]
    expected = sorted(rows, key=lambda row: (row["a"] is None, -(row["a"] or 0), row["b"]))
    assert value('list sort items=rows by=["a", "b"] desc=[true, false]', rows=rows) == expected
