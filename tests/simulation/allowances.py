"""How often a plan may ask for one change, however the timing goes. This is all that holds a plan with races."""

from itertools import pairwise
from typing import NamedTuple

from .statements import Call, Fail, Function, If, Loop, ParallelEach, Start, Step, Turn, walk


class Allowance(NamedTuple):
    #: The turns and branches that may make the call with equal arguments.
    turns: int
    #: The tries that may make it again in each of those, because of `repeat=true` or a `fail`.
    repeats: int


def allowances_of(plan):
    """By the number of the call."""
    blocks = [plan.body, *(statement.body for statement in walk(plan.body) if hasattr(statement, "body"))]
    judged = [first for block in blocks for first, second in pairwise(block) if _judges(first, second)]
    # A `fail` that does not follow a call at once may reject any.
    may_reject_any = len(plan.statements(Fail)) > len(judged)
    # A run that was undone goes back when it is resumed, and its steps then have all their tries again.
    rounds = 1 + any(step.undo for step in plan.statements(Step))
    return {
        call.at: _allowance(call, around, may_reject_any or call in judged, rounds)
        for call, around in _calls(plan.body, ())
    }


def _judges(first, second):
    return type(first) is Call and type(second) is If and second.body == (Fail(),)


def _calls(body, around):
    for statement in body:
        if type(statement) in (Call, Start):
            yield getattr(statement, "call", statement), around
        yield from _calls((*getattr(statement, "body", ()), *getattr(statement, "undo", ())), (*around, statement))


def _allowance(call, around, may_be_rejected, rounds):
    turns = tries = repeats = 1
    for statement in around:
        match statement:
            case Loop() | Turn() if statement.name not in call.turn:
                turns *= statement.times
            case ParallelEach() if f"item{statement.at}" not in call.account:
                turns *= len(statement.items)
            case Function() if statement.also_if is not None:
                turns *= 2
            case Step():
                tries *= statement.retries + 1
                repeats = tries if statement.repeat else repeats
    if any(type(statement) is Step and statement.undo for statement in around):
        turns *= tries * rounds
    repeats = tries if may_be_rejected else repeats
    return Allowance(turns, repeats * rounds if repeats > 1 else 1)
