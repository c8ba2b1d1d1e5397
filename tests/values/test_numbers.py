"""Numbers are decimal: arithmetic against `fractions.Fraction`, and numbers on their way through text and JSON."""

import copy
import json
import math
import operator
import pickle
import random
from decimal import Context, Decimal
from fractions import Fraction

import pytest

from qplan import PlanFailed, run_qplan_sync
from qplan.values import from_json, functions, operators, plain_copy, to_json, to_text
from qplan.values.json_numbers import dumps_stored, loads_stored
from qplan.values.numbers import EXACT, Exact, from_decimal, parse_number, parse_written, to_decimal, to_python
from qplan.values.ordering import compare

OPERATORS = {
    "+": (operators.add, operator.add),
    "-": (operators.subtract, operator.sub),
    "*": (operators.multiply, operator.mul),
    "/": (operators.divide, operator.truediv),
    "%": (operators.modulo, operator.mod),
}
#: Around the sizes at which the short cuts end.
EDGES = [*(f"1e{power}" for power in (-9, -6, -5, -4, 0, 22, 23)), "0", "0.5", "1.10", "0.30000000000000004"]
EDGES += ["9999999.9999", "4999999999.99999", "999999999.999999", "99999999999.9999", "999999999999999"]
EDGES += ["9007199254740992", "9007199254740993"]


def sample(rng):
    """A plan's number and its value, which is worked out apart from it."""
    if rng.random() < 0.15:
        top, bottom = rng.randrange(-999, 999), rng.randrange(1, 99)
        return operators.divide(top, bottom), Fraction(top, bottom)
    text = str(rng.randrange(10 ** rng.choice([1, 2, 4, 7, 10, 13, 17])))
    if places := rng.choice([0, 0, 1, 2, 2, 3, 4, 5, 6, 9]):
        text += f".{rng.randrange(10**places):0{places}}"
    text = rng.choice(["", "", "-"]) + (rng.choice(EDGES) if rng.random() < 0.15 else text)
    return rng.choice([parse_number, parse_written])(text), Fraction(text)


def value_of(number):
    if type(number) is Exact:
        return Fraction(number.numerator, number.denominator)
    assert type(number) is int or abs(number) <= EXACT
    return Fraction(repr(number))


def pairs(seed, count=3000):
    rng = random.Random(seed)
    return [(*sample(rng), *sample(rng)) for _ in range(count)]


@pytest.mark.parametrize("sign", OPERATORS)
def test_an_operator_is_exact(sign):
    ours, exact = OPERATORS[sign]
    for a, x, b, y in pairs(sign):
        if y or sign in "+-*":
            result = ours(a, b)
            assert value_of(result) == exact(x, y), f"{x} {sign} {y}"
            assert float(result) == float(exact(x, y))


def test_python_compares_and_hashes_numbers_by_value():
    for a, x, b, y in pairs("compare"):
        tiny = Fraction(1, 10**30)
        for other, z in [(b, y), (operators.subtract(operators.add(a, b), b), x), (operators.add(a, 1e-30), x + tiny)]:
            assert (a < other, a <= other, a == other, a != other, a > other) == (x < z, x <= z, x == z, x != z, x > z)
            assert (operators.fingerprint(a) == operators.fingerprint(other)) == (x == z)
            assert x != z or hash(a) == hash(other)
        assert (math.floor(a), math.ceil(a), int(a), value_of(abs(a))) == (math.floor(x), math.ceil(x), int(x), abs(x))


def test_a_half_is_rounded_away_from_zero():
    rng = random.Random("round")
    for a, x, _, _ in pairs("round"):
        places = rng.choice([-3, 0, 0, 1, 2, 2, 3, 5, 8, 12])
        unit = Fraction(10) ** -places
        expected = math.floor(abs(x) / unit + Fraction(1, 2)) * unit * (1 if x > 0 else -1)
        assert value_of(functions.rounded(a, places)) == expected, (x, places)
        if places >= 0:
            text = functions.fixed(a, places)
            assert (Fraction(text), len(text.partition(".")[2]), text[0] == "-") == (expected, places, expected < 0)


def test_a_sum_and_an_average_are_exact():
    rng = random.Random("sum")
    for _ in range(1000):
        numbers, values = zip(*[sample(rng) for _ in range(rng.randrange(1, 5))])
        assert value_of(functions.total(list(numbers))) == sum(values)
        assert value_of(functions.average(list(numbers))) == sum(values) / len(values)


@pytest.mark.parametrize("sign", [*OPERATORS, "<", "=="])
def test_a_loop_gives_what_the_operator_gives(sign):
    plain = {"<": lambda a, b: compare(a, b) < 0, "==": operators.equal}.get(sign) or OPERATORS[sign][0]
    given = [[a, b] for a, _, b, y in pairs(sign, 400) if y]
    plan = f"return [str(p[0] {sign} p[1]) + str(p[0] {sign} 7) + str(2.5 {sign} p[1]) for p in given]"
    expected = [to_text(plain(a, b)) + to_text(plain(a, 7)) + to_text(plain(2.5, b)) for a, b in given]
    assert run_qplan_sync(plan, params={"given": given}).result == expected


@pytest.mark.parametrize("factor", ["1.19", "-0.075", "100", "2.0", "0.00000001", "99999.9", "1e22"])
def test_a_loop_multiplies_by_a_constant_exactly(factor):
    given = [a for a, *_ in pairs(factor, 600)]
    plan = f"return [[str(x * {factor}), str({factor} * x)] for x in given]"
    expected = [[to_text(operators.multiply(x, parse_number(factor)))] * 2 for x in given]
    assert run_qplan_sync(plan, params={"given": given}).result == expected


def test_the_floor_of_a_quotient_of_integers_is_exact():
    given = [[a, b] for a, _, b, _ in pairs("floor", 1000) if type(a) is int and type(b) is int and b]
    plan = "return [[floor(floor(p[0]) / floor(p[1])), floor(floor(p[0]) * 3 / floor(p[1]))] for p in given]"
    assert run_qplan_sync(plan, params={"given": given}).result == [[a // b, a * 3 // b] for a, b in given]


@pytest.mark.parametrize(
    ("change", "exact"),
    [("x * 1.0007", lambda x, i: x * Fraction("1.0007")), ("x + 1 / i", lambda x, i: x + Fraction(1, i))],
)
def test_a_long_calculation_stays_short_and_close(change, exact):
    expected = Fraction(1)
    for i in range(1, 1500):
        expected = exact(expected, i)
    plan = f"set x = 1\neach i in range(1, 1500) {{ set x = {change} }}\nreturn [fixed(x, 100), str(x)]"
    digits, text = run_qplan_sync(plan).result
    assert abs(Fraction(digits) / expected - 1) < Fraction(1, 10**35)
    assert text == repr(float(expected)) if "/" in change else 35 < len(text) < 65


def test_a_number_comes_back_from_a_record_as_it_was():
    numbers = [a for a, *_ in pairs("stored")] + [*map(parse_written, ["1E5", "1e-07", "5.0", "1.0e+000", "1e0003"])]
    numbers += [operators.divide(1e-300, 7), operators.divide(1e300, 7), operators.divide(1, 3**200)]
    text = dumps_stored({"numbers": numbers})
    for before, after in zip(numbers, loads_stored(text)["numbers"], strict=True):
        assert (type(after), value_of(after), to_text(after)) == (type(before), value_of(before), to_text(before))
    assert json.loads(text)["numbers"][:-3] == pytest.approx([*map(float, numbers[:-3])], rel=1e-15)


def test_doubles_in_an_older_record_print_as_they_did():
    assert to_text(loads_stored(json.dumps([5.0, 1e-07, 1e23, 0.1 + 0.2]))) == "[5,1e-7,1e+23,0.30000000000000004]"


@pytest.mark.parametrize("indent", [0, 2])
def test_json_keeps_its_digits(indent):
    tokens = [
        "1.50",
        "10.00",
        "-0.0",
        "1e3",
        "1E-07",
        "0.0000001",
        "12345678901234567.89",
        "0.1234567890123456789012",
        "1e23",
        "0.1",
        "7",
    ]
    text = f'{{"a":[{",".join(tokens)}],"b":"1.50"}}'
    assert "".join(to_json(from_json(text), indent).split()) == text


def test_a_decimal_goes_in_and_out_whole():
    wide = Context(prec=100)
    for a, x, _, _ in pairs("decimal", 1000):
        decimal = wide.divide(x.numerator, x.denominator)
        assert value_of(from_decimal(decimal)) == Fraction(decimal)
        assert to_decimal(a) == (decimal if Fraction(decimal) == x else Decimal(x.numerator) / x.denominator)
        assert type(to_python(a)) in (int, float) and float(to_python(a)) == float(x)
    assert [from_decimal(Decimal(text)) for text in ("NaN", "Infinity", "1e999")] == [None] * 3


def test_a_copy_keeps_the_value_and_the_digits():
    numbers = [parse_written("1.50"), operators.divide(1, 3), parse_written("12345678901234567.80")]
    for copied in (copy.deepcopy(numbers), pickle.loads(pickle.dumps(numbers)), plain_copy(numbers)):
        assert (copied, to_text(copied)) == (numbers, "[1.50,0.3333333333333333,12345678901234567.80]")


def test_python_gets_plain_numbers():
    given = {"big": 1e23, "decimal": Decimal("0.1234567890123456789012"), "text": "[1.50, 2.0]"}
    plan = "json parse data=text -> read\nreturn [1 / 3, 2.5 * 2, big, big + 1, decimal, read[0], read[1]]"
    result = run_qplan_sync(plan, params=given).result
    expected = [1 / 3, 5, 1e23, 10**23 + 1, 0.12345678901234568, 1.5, 2]
    assert [(each, type(each)) for each in result] == [(each, type(each)) for each in expected]


def test_a_double_from_python_is_the_decimal_that_it_prints_as():
    plan = "return [xs[0] * 3 == 0.3, xs[1] == 100000000000000000000000, str(xs[2] - 0.3)]"
    assert run_qplan_sync(plan, params={"xs": [0.1, 1e23, 0.1 + 0.2]}).result == [True, True, "4e-17"]


def test_a_huge_numeral_is_read_quickly_or_refused():
    assert to_text(parse_number("0." + "3" * 1_000_000)) == "0." + "3" * 1000
    assert (parse_number("1e-999999999999"), parse_number("1e999999999999")) == (0, None)
    with pytest.raises(PlanFailed, match="beyond the range"):
        from_json("[1e999]")
