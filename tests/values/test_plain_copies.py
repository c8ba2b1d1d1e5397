"""Long lists and tables are copied in bulk. That must give what a copy of each item gives."""

import random
from datetime import date
from decimal import Decimal
from functools import reduce

import pytest

from qplan import LimitExceeded, PlanFailed
from qplan.values.plain import TooDeep, adopt, plain_copy

CELLS = [None, True, 0, 7, 2**70, 0.0, 2.0, 2.5, 1e300, "", "text", Decimal("1.10"), date(2026, 1, 2), (1, 2.0)]


def maker(rng, levels):
    """A function that makes values of one shape, but for a few strays."""
    usual = rng.sample(CELLS, rng.choice((1, 1, 2)))
    strays = rng.choice((0, 0, 0.01))
    shape = rng.choice(("cell", "row", "row", "list")) if levels else "cell"
    fields = {key: maker(rng, levels - 1) for key in rng.sample(["a", "b", "c", "d", 5], rng.randrange(4)) if levels}

    def make():
        if rng.random() < strays:
            return rng.choice([*CELLS, {"z": 1.0}, {}])
        if shape == "cell":
            return rng.choice(usual)
        made = {key: fields[key]() for key in rng.sample([*fields], len(fields))}
        return made if shape == "row" else [*made.values()]

    return make


def containers(value):
    if type(value) not in (list, dict):
        return set()
    return {id(value)}.union(*map(containers, value.values() if type(value) is dict else value))


@pytest.mark.parametrize("seed", range(150))
def test_a_long_list_is_copied_as_its_items_are(seed):
    rng = random.Random(seed)
    make = maker(rng, 2)
    items = [make() for _ in range(rng.choice((32, 100, 520)))]
    before = repr(items)
    copied = plain_copy(items)
    assert repr(copied) == repr([plain_copy(item) for item in items])
    assert not containers(copied) & containers(items)
    assert repr(items) == before


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), 10**400, object()], ids=["nan", "inf", "huge", "object"])
@pytest.mark.parametrize("usual", [1, 1.5, "text", None])
def test_an_error_in_a_table_names_its_cell(bad, usual):
    rows = [{"id": n, "owner": {"score": bad if n == 700 else usual}} for n in range(1000)]
    with pytest.raises(PlanFailed, match=r"rows\[700\]\.owner\.score is "):
        plain_copy(rows, "rows")


def test_an_error_in_a_list_of_lists_names_its_cell():
    with pytest.raises(PlanFailed, match=r"pairs\[600\]\[1\] is NaN"):
        plain_copy([[n, float("nan") if n == 600 else 0.5] for n in range(1000)], "pairs")


def test_lists_of_several_lengths_are_copied_whole():
    assert repr(plain_copy([[1, 2], [3], [4, 5, 6.0]] * 20)) == repr([[1, 2], [3], [4, 5, 6]] * 20)


@pytest.mark.parametrize("take", [plain_copy, adopt])
def test_numbers_out_of_range_do_not_cancel_out(take):
    with pytest.raises(PlanFailed, match=r"xs\[0\] is a number beyond the range"):
        take([10**400, -(10**400)] * 50, "xs")


def test_a_table_keeps_to_the_limits():
    with pytest.raises(LimitExceeded):
        plain_copy([{"text": "x" * 1_000_000}] * 1000)
    doubled = {"a": 1}
    for _ in range(60):
        doubled = {"a": doubled, "b": doubled}
    with pytest.raises(LimitExceeded):
        plain_copy([doubled] * 100)
    with pytest.raises(LimitExceeded):
        plain_copy(reduce(lambda inner, _: [inner] * 40, range(20), 1))
    endless = {}
    endless["next"] = endless
    with pytest.raises(TooDeep):
        plain_copy([endless] * 100)
