"""Cuts a finding's plan and setup down for as long as they still find the same kind of fault."""

import random
from collections import Counter
from dataclasses import fields, replace

from qplan import validate

from .model import predict
from .seeds import run_trial, stops_for
from .statements import Branch, Call, Loop, Set, Start, Step, Turn
from .tools import REGISTRY
from .trial import Setup

#: How many other moments to try for the stops, which a smaller plan has shifted.
_SHIFTS = 60


def shrink(finding):
    """Call this inside `virtual_time`."""
    while smaller := _smaller(finding):
        finding = smaller
    return finding


def _smaller(finding):
    plan, setup = finding.plan, finding.setup
    candidates = [(replace(plan, body=body), setup) for body in _simpler_blocks(plan.body)]
    candidates += [(plan, simpler) for simpler in _simpler_setups(setup)]
    for plan, setup in candidates:
        if _is_sound(plan) and (found := _find_again(plan, setup, finding.kind)):
            return found
    return None


def _is_sound(plan):
    """Whether it is valid, and still counts the turns of each loop that is made of jumps."""
    counted = {statement.name for statement in plan.statements(Set) if statement.plus}
    return all(turn.name in counted for turn in plan.statements(Turn)) and validate(plan.source, registry=REGISTRY).ok


def _find_again(plan, setup, kind):
    prediction, setups = predict(plan), [setup]
    if setup.stops:
        rehearsal, _ = run_trial(plan, replace(setup, stops=()), prediction, Counter())
        chance, kinds = random.Random(0), [stop.kind for stop in setup.stops]
        setups += [replace(setup, stops=stops_for(rehearsal, chance, kinds)) for _ in range(_SHIFTS)]
    for each in dict.fromkeys(setups):
        _, found = run_trial(plan, each, prediction, Counter())
        if found and found.kind == kind:
            return found
    return None


def _simpler_setups(setup):
    for index in range(len(setup.stops)):
        yield replace(setup, stops=setup.stops[:index] + setup.stops[index + 1 :])
    for field in fields(Setup):
        is_needed = field.name == "durable" and (not setup.has_approver or "crash" in dict(setup.stops))
        if field.name not in ("seed", "stops") and not is_needed and getattr(setup, field.name) != field.default:
            yield replace(setup, **{field.name: field.default})


def _simpler_blocks(body):
    """The block without a statement, and then with a simpler one."""
    for index in range(len(body)):
        yield body[:index] + body[index + 1 :]
    for index, statement in enumerate(body):
        for simpler in _simpler_statements(statement):
            yield (*body[:index], *simpler, *body[index + 1 :])


def _simpler_statements(statement):
    if hasattr(statement, "body"):
        if type(statement) not in (Branch, Turn):
            yield statement.body
        yield from ([replace(statement, body=body)] for body in _simpler_blocks(statement.body))
    if type(statement) is Start:
        yield from ([Start(*call)] for call in _simpler_statements(statement.call))
    plain = {
        Call: {"does": "ok", "n": 0, "asks": False},
        Step: {"retries": 0, "repeat": False, "ending": "fail", "timeout": None, "undo": ()},
        Loop: {"order": 0},
    }
    for name, value in plain.get(type(statement), {}).items():
        if getattr(statement, name) != value:
            yield [replace(statement, **{name: value})]
