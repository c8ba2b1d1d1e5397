"""Flows through a plan's own functions, and into a plan that is a module."""

from typing import Any

import pytest

from qplan import ModuleRegistry, Plan, PlanFailed, Trusted, action, run_qplan_sync, validate


@action(read_only=True)
def mail() -> dict:
    return {"iban": "A", "urgent": True}


@action
def transfer(iban: Trusted[Any]) -> None: ...


FUNCTIONS = """
def send(to) { transfer iban=to }
def same(x) { return x }
def pick(c) { if c { return "AA" }; return "BB" }
def require(x, allowed) { if x not in allowed { fail "no" }; return true }
mail -> m
"""


def is_trusted(source, registry=None):
    found = validate(source, registry=registry or ModuleRegistry([mail, transfer])).diagnostics
    assert {each.code for each in found} <= {"untrusted-flow"}
    return not found


@pytest.mark.parametrize(
    ("source", "trusted"),
    [
        ("send to=m.iban", False),
        ('send to="AA"; send to=same(m).iban', False),
        ("send to=pick(m.urgent)", False),
        ('print same(m.iban); send to=same("AA")', True),
        ('send to=same({a: "AA", b: m.iban}).a', True),
        ('if m.iban in ["AA"] { send to=m.iban }', True),
        ('set to = m.iban; require x=to allowed=["AA"]; send to=to', True),
        ('set to = m.iban; print m.urgent and require(to, ["AA"]); send to=to', False),
    ],
)
def test_each_call_is_followed_apart(source, trusted):
    assert is_trusted(FUNCTIONS + source) is trusted


def test_a_test_inside_a_function_is_not_passed_by_a_part_of_some_text():
    source = FUNCTIONS + "set to = m.iban; require x=to allowed=allowed; send to=to"
    with pytest.raises(PlanFailed):
        run_qplan_sync(source, registry=ModuleRegistry([mail, transfer]), params={"allowed": "AA"})


def test_calls_that_multiply_are_followed_as_a_whole():
    lines = ["def f0(x) { transfer iban=x }"]
    lines += [f"def f{n}(x) {{ f{n - 1} x=1; f{n - 1} x=x }}" for n in range(1, 30)]
    assert not is_trusted("\n".join([*lines, "mail -> m", "f29 x=m.iban"]))


def test_a_saved_plan_passes_on_what_it_trusts():
    registry = ModuleRegistry([mail, transfer])
    registry.register(Plan('@id "send"\n@params "to, note"\ntransfer iban=to; print note', registry=registry))
    assert is_trusted('mail -> m; send to="AA" note=m.iban', registry)
    assert not is_trusted('mail -> m; send to=m.iban note=""', registry)
