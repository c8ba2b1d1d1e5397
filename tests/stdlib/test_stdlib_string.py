import pytest

from qplan import LimitExceeded, Limits, run_qplan_sync


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('lower text="ÉA"', "éa"),
        ('upper text="é"', "É"),
        ('trim text=" a "', "a"),
        ('replace text="a.b.c" search="." replace="$&"', "a$&b$&c"),
        ('split text="a,,b"', ["a", "", "b"]),
        ('split text=""', [""]),
        ('join arr=["x", 2, true, null]', "x,2,true,"),
        ('join arr="[1, 2]" sep="+"', "1+2"),
        ('includes text="Harbour" search="harbour"', False),
        ('length text="🙂"', 1),
        ('substring text="abcdef" start=1 end=3', "bc"),
        ('substring text="abc" start=-2', "abc"),
        ('startsWith text="abc" search="ab"', True),
        ('endsWith text="abc" search="ab"', False),
        ('pad text=7 width=3 fill="0"', "007"),
        ('pad text="a" width=3 side=right', "a  "),
        ('urlEncode text="a b/é&"', "a%20b%2F%C3%A9%26"),
        (
            r'match text="to 12kg" pattern="(?<n>\d+)(x)?"',
            {"text": "12", "groups": ["12", None], "named": {"n": "12"}},
        ),
        ('match text="a" pattern="b"', None),
        (r'findAll text="$5 and 6, $70" pattern="(?<=\$)\d+"', ["5", "70"]),
        (r'findAll text="é=1 b=2" pattern="(\w)="', ["é", "b"]),
        (r'findAll text="a=1 b=" pattern="(\w)=(\d)?"', [["a", "1"], ["b", ""]]),
        (r'findAll text="a:) b;(" pattern="[:;][()]"', [":)", ";("]),
        (r'sub text="a=1 b=2" pattern="(\w)=(?P<n>\d)" replace="$2\1\g<n>$&"', "1a1a=1 2b2b=2"),
        (r'sub text="x" pattern="x" replace="$5 in C:\data"', "$5 in C:\\data"),
        ('sub text="x" pattern="(x)" replace="$$1 $$$1 $$"', "$1 $x $$"),
    ],
)
def test_results(value, action, expected):
    assert value(f"string {action}") == expected


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ("upper", "text"),
        ("upper text={a: 1}", "must be text"),
        ('join arr="a b"', "needs a list"),
        ('pad text="a" width=3 fill="xy"', "one character"),
        ('match text="a" pattern="(a"', "not a valid pattern"),
        ('match text="a" pattern="[a"', "not a valid pattern"),
        (r'sub text="a" pattern="a" replace="\2"', "no such group"),
        ('pad text="a" width=1e12', "value_size"),
        ('match text="a" pattern="((a{999}){999}){999}"', "size limit"),
        (f'match text="a" pattern="{"(" * 40}a{")+" * 40}"', "size limit"),
    ],
)
def test_errors(refusal, action, words):
    assert words in refusal(f"string {action}")


def test_a_runaway_pattern_ends_the_run():
    plan = 'step id="scan" onError="continue" { string match text=text pattern="(a|aa)+$" }'
    with pytest.raises(LimitExceeded, match="time limit"):
        run_qplan_sync(plan, params={"text": "a" * 80 + "b"})


@pytest.mark.parametrize(
    "action", ['sub text=x pattern="" replace=x', 'findAll text=x pattern="(?=(.*))"', "urlEncode text=x"]
)
def test_a_result_stops_at_the_size_limit(refusal, action):
    assert "value_size" in refusal(f"string {action}", {"limits": Limits(value_size=5000)}, x="é" * 2000)
