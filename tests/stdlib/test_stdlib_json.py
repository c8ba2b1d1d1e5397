import pytest

from qplan import run_qplan_sync


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("""parse data='\\ufeff{"a": [1.0]}'""", {"a": [1]}),
        ("parse data={a: 1}", {"a": 1}),
        ('stringify data={a: 2.0, b: "é"}', '{"a":2,"b":"é"}'),
        ("stringify data=[1] space=2", "[\n  1\n]"),
        ('stringify data="42"', "42"),
        ('stringify data="hi"', '"hi"'),
        ('get data={a: [5, 6]} path="a[1]"', 6),
        ("""get data='{"a": [5]}' path="a.length" """, 1),
        ('get data={a: 1} path="b.c"', None),
        ('set data={} path="a.b" value=1', {"a": {"b": 1}}),
        ('set data=[1] path="1" value=2', [1, 2]),
        ('keys data={b: 1, "2": 1, "1": 1}', ["b", "2", "1"]),
        ("values data={a: 1}", [1]),
        ("entries data=[7]", [["0", 7]]),
    ],
)
def test_results(value, action, expected):
    assert value(f"json {action}") == expected


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ('parse data="[1,\\n,]"', "line 2"),
        ('get data="[1,]" path="0"', "not valid JSON"),
        ('get data={a: 1} path="$.a"', "no JSONPath"),
        ('keys data="nope"', "needs an object"),
        ('set data={a: 1} path="a.b" value=1', "data.a, which is the number 1"),
        ('set data=[1] path="5" value=1', "0 to 1"),
    ],
)
def test_errors(refusal, action, words):
    assert words in refusal(f"json {action}")


def test_set_shares_nothing_with_its_input():
    ctx = run_qplan_sync("""
        var {a: {x: 1}, b: [1]} -> old
        json set data=old path="a.x" value=2 -> new
        set new.b[0] = 9
    """)
    assert (ctx.get("old"), ctx.get("new")) == ({"a": {"x": 1}, "b": [1]}, {"a": {"x": 2}, "b": [9]})
