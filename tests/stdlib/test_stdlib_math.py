import pytest


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ('add a="40" b=2', 42),
        ("sub a=3 b=10", -7),
        ('mul a=" 2.5 " b=-2', -5),
        ("div a=9 b=4", 2.25),
        ("mod a=-7 b=3", 2),
        ("pow a=3 b=40", 3**40),
        ("pow a=2 b=-2", 0.25),
        ("pow a=-1 b=1000000000001", -1),
        ("sum arr=[]", 0),
        ('sum arr="1, 2,3\\n4"', 10),
        ('avg arr="[1, 2]"', 1.5),
        ('min arr=["10", "9"]', 9),
        ('max arr=["10", 9]', 10),
        ("median arr=[9, 1, 5]", 5),
        ("median arr=[9, 1, 5, 2]", 3.5),
        ("round value=2.675 digits=2", 2.68),
        ("format value=-1234567.895 digits=2 thousands=true", "-1,234,567.90"),
        ('format value=1234.5 digits=2 thousands="."', "1.234,50"),
        ("format value=1234.5", "1234.5"),
    ],
)
def test_results(value, action, expected):
    assert value(f"math {action}") == expected


@pytest.mark.parametrize(
    ("action", "words"),
    [
        ("div a=1 b=0", "division by zero"),
        ('add a=null b=""', "must be"),
        ("avg arr=[]", "empty list"),
        ("median arr=[]", "empty list"),
        ("sum arr=5", "needs a list"),
        ("sum arr=[1, null]", "null"),
        ('sum arr="1,000 2,000"', "thousands"),
        ("pow a=10 b=10000000000", "limit"),
        ("pow a=-8 b=0.5", "not a real number"),
        ("pow a=0 b=-1", "division by zero"),
    ],
)
def test_errors(refusal, action, words):
    assert words in refusal(f"math {action}")
