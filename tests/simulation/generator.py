"""A random plan from a seed. To add a construct, write a method that gives its statements, and list it in `FORMS`."""

import random
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

from .statements import (
    FOREVER,
    Approve,
    Branch,
    Call,
    Fail,
    Function,
    If,
    Join,
    Jump,
    Leave,
    Loop,
    Parallel,
    ParallelEach,
    Print,
    Set,
    Sleep,
    Start,
    Step,
    Turn,
    source_of,
    walk,
)
from .world import UNREPEATABLE


class Pace(NamedTuple):
    """The seconds that things take where a plan is to run."""

    #: The most for a call that does not hang, with its commits.
    call: float
    call_timeout: float | None
    #: A long wait, for each depth of nesting. As a rule, it outlasts all that is nested in it.
    long: tuple[float, ...]


VIRTUAL = Pace(call=0.05, call_timeout=1, long=(10, 100, 1000, 10_000, 100_000))
REAL = Pace(call=20, call_timeout=1, long=(0.05, 0.1, 0.2, 0.4, 0.8))


@dataclass(frozen=True)
class Generated:
    body: tuple
    pace: Pace
    #: With None, a call hangs only where a step's timeout or another branch's error will cancel it.
    call_timeout: float | None

    @cached_property
    def source(self):
        return source_of(self.body)

    @property
    def asks(self):
        return bool(self.statements(Approve)) or any(call.asks for call in self.statements(Call))

    def statements(self, kind):
        found = (each.call if type(each) is Start else each for each in walk(self.body))
        return [statement for statement in found if type(statement) is kind]


@dataclass(frozen=True)
class Place:
    """What stands around a statement."""

    depth: int
    #: The variables that it may read. The blocks of one branch share the list.
    names: list
    account: tuple = (0,)
    #: The variables that count the turns of its loops.
    loops: tuple = ()
    #: The ways out: keywords, and steps to jump to.
    exits: tuple = ("stop",)
    targets: tuple = ()
    may_hang: bool = False

    def deeper(self, **changes):
        return replace(self, depth=self.depth - 1, **changes)

    def branch(self, *account, **changes):
        changes |= {"names": [*self.names], "account": (*self.account, *account), "exits": (), "targets": ()}
        return self.deeper(**changes)


#: The methods that make statements, each with its weight. Those of the second table hold blocks.
LEAVES = {"change": 8, "reads": 3, "judged": 2, "future": 2, "job": 1}
LEAVES |= {"fail": 1, "approve": 1, "pause": 1, "count": 1, "exit": 1}
BLOCKS = {"step": 8, "loop": 4, "choice": 2, "forward": 2, "backward": 2, "parallel": 3, "each": 2, "twins": 1}
BLOCKS |= {"undoable": 6}
BLOCKS |= {"function": 3}
FORMS = LEAVES | BLOCKS
_MOST_LINES = 45
FAULTS = {"busy": 8, "throttled": 1, "closed": 0.3, "refused": 0.5, "doubt": 2, "lost": 1, "hang": 3, "junk": 0.5}


def generate(seed, pace=VIRTUAL):
    """Small plans find as much as large ones, and are quicker."""
    plans = (Generator(f"{seed} {number}", pace).plan() for number in count())
    return next(plan for plan in plans if plan.source.count("\n") < _MOST_LINES)


class Generator:
    def __init__(self, seed, pace):
        self.chance = random.Random(f"plan {seed}")
        self.pace = pace
        self.numbers = count(1)
        # Each plan leaves out some forms and faults, and favours a few forms, so that these meet more often.
        share = self.chance.choice([0.15, 0.3, 0.6])
        self.forms = {name: weight for name, weight in FORMS.items() if name in ("change", "step") or self.odds(share)}
        self.forms |= dict.fromkeys(self.chance.sample([*FORMS], 2), 8)
        self.faults = {name: weight for name, weight in FAULTS.items() if name == "busy" or self.odds(share + 0.2)}
        self.has_equal_calls = self.odds(0.4)
        self.fault_rate = self.chance.choice([0.15, 0.3, 0.5])
        self.has_races = self.odds(0.25)
        self.call_timeout = pace.call_timeout if self.odds(0.4) else None

    def odds(self, probability):
        return self.chance.random() < probability

    def weighted(self, weights):
        return self.chance.choices([*weights], [*weights.values()])[0]

    def plan(self):
        place = Place(self.chance.choice([2, 3, 3, 4]), [])
        body = (*self.step(place, body=self.block_that_fails), *self.block(replace(place, depth=0)))
        return Generated(body, self.pace, self.call_timeout)

    def block(self, place):
        forms = {name: weight for name, weight in self.forms.items() if place.depth > 0 or name in LEAVES}
        chosen = [self.weighted(forms) for _ in range(self.chance.choice([1, 2, 2, 3]))]
        return tuple(statement for name in chosen for statement in getattr(self, name)(place))

    def block_that_fails(self, place):
        """As a rule it ends in an error, which has a retry go through all that came before."""
        does = self.chance.choice(["ok", "busy ok", "busy ok", "busy busy ok"])
        return (*self.block(place), self.call(place, "pay", does=does))

    def value(self, place):
        return self.chance.choice(place.names[-4:]) if place.names and self.odds(0.6) else self.chance.randrange(3)

    def sometimes(self, place, *body):
        return If(self.value(place), body)

    def answers(self, tool, may_hang):
        if not self.odds(self.fault_rate):
            return "ok"
        faults = dict(self.faults)
        if not may_hang:
            faults.pop("hang", None)
        if tool not in UNREPEATABLE:
            faults.pop("junk", None)
        answers = ["ok" if self.odds(0.25) else self.weighted(faults) for _ in range(self.chance.choice([1, 1, 2, 3]))]
        return " ".join([*answers, "ok"])

    def call(self, place, tool, **changes):
        is_told_apart = not self.has_equal_calls and self.odds(0.7)
        call = Call(
            tool,
            at=next(self.numbers),
            account=place.account,
            turn=place.loops if is_told_apart else (),
            n=0 if self.has_equal_calls and self.odds(0.8) else self.value(place),
            does=self.answers(tool, place.may_hang or self.call_timeout),
            asks="approve" in self.forms and self.odds(0.08),
        )
        place.names.append(call.name)
        return replace(call, **changes)

    def change(self, place):
        if self.odds(0.1):
            return [self.call(place, "book", does=self.answers("book", may_hang=False), asks=False)]
        return [self.call(place, self.chance.choice(["pay", "pay", "pay", "put"]))]

    def reads(self, place):
        return [
            self.call(place, self.chance.choice(["look", "peek", "peek"])) for _ in range(self.chance.randint(1, 3))
        ]

    def judged(self, place):
        """A call whose result the plan may reject."""
        call = self.call(place, self.chance.choice(["pay", "pay", "put", "look"]))
        return [call, If(call.name, (Fail(),))]

    def fail(self, place):
        return [self.sometimes(place, Fail())]

    def approve(self, place):
        return [Approve(next(self.numbers), "yes" if self.odds(0.8) else "no")]

    def pause(self, place):
        if self.odds(0.5):
            return [Print(next(self.numbers), self.value(place))]
        return [Sleep(FOREVER if place.may_hang and self.odds(0.3) else 0.002)]

    def count(self, place):
        """A variable that differs from try to try."""
        name = f"v{next(self.numbers)}"
        place.names.append(name)
        return [Set(name, name, 1)]

    def exit(self, place):
        exits = [*map(Leave, place.exits), *map(Jump, place.targets * 2)]
        return [self.sometimes(place, self.chance.choice(exits))] if exits else self.change(place)

    def job(self, place):
        """A poll, and a read of what it waits for. The sleep keeps the poll itself from starting early."""
        number = next(self.numbers)
        job = replace(place, account=(number, *place.account))
        poll = self.call(job, "poll", does=self.chance.choice(["busy ok", "busy busy ok"]), asks=False)
        return [Sleep(0), Step(f"s{number}", (poll, self.call(job, "peek", does="ok")), retries=2)]

    def step(self, place, step_id=None, body=None):
        """`body` makes the statements, given their place."""
        retries = self.chance.choice([0, 1, 1, 2, 2])
        repeat = self.odds(0.2)
        timeout = None
        if self.odds(0.25):
            is_tight = self.has_races and self.odds(0.6)
            timeout = self.chance.randint(1, 12) / 1000 if is_tight else self.pace.long[place.depth]
        inside = place.deeper(exits=(*place.exits, "skip"), may_hang=place.may_hang or bool(timeout))
        ending = self.chance.choice(["fail", "continue", "continue", *(f"jump={name}" for name in place.targets * 2)])
        backoff = self.chance.choice([0, 0.001, 0.005])
        step_id = step_id or f"s{next(self.numbers)}"
        return [Step(step_id, tuple((body or self.block)(inside)), retries, ending, repeat, backoff, timeout)]

    def undoable(self, place):
        """A step whose `undo` makes a change or two."""
        (step,) = self.step(place)
        inside = replace(place, names=[*place.names])
        answers = [self.answers("pay", may_hang=False) for _ in range(self.chance.choice([1, 1, 2]))]
        return [replace(step, undo=tuple(self.call(inside, "pay", does=does) for does in answers))]

    def loop(self, place):
        name, times = f"k{next(self.numbers)}", self.chance.choice([2, 2, 3])
        inside = place.deeper(loops=(*place.loops, name), exits=(*place.exits, "break", "continue"))
        keyword = self.chance.choice(["each", "each", "while"])
        order = self.value(place) if keyword == "each" else 0
        place.names.append(name)
        body = self.block(inside)
        place.names.remove(name)
        return [Loop(keyword, name, times, body, order)]

    def choice(self, place):
        return [If(self.value(place), self.block(place.deeper()))]

    def forward(self, place):
        """Statements that may jump to a later step, which may stand inside another."""
        target = f"s{next(self.numbers)}"
        before = replace(place, targets=(*place.targets, target))
        statements = [*self.step(before), *self.exit(before), *self.change(place)]
        if place.depth < 2 or self.odds(0.6):
            return statements + self.step(place, target)
        return statements + self.step(place, body=lambda inside: self.change(inside) + self.step(inside, target))

    def backward(self, place):
        """Two turns of a loop that is made of jumps. Its first step may hold the jumps, or stand before them."""
        number = next(self.numbers)
        name, top = f"k{number}", f"s{number}"

        def turn(around):
            inside = replace(around, loops=(*around.loops, name), targets=(*around.targets, top))
            return Turn(name, 2, (*self.block(inside), Jump(top)))

        counting = Set(name, name, 1)
        if self.odds(0.5):
            return [Set(name, 0), Step(top, (counting,)), turn(place.deeper())]
        return [Set(name, 0), *self.step(place, top, lambda inside: [counting, turn(inside)])]

    def parallel(self, place):
        """Without races, errors are ignored, or else handled in their branch, or come in a last one after a wait."""
        is_late = self.odds(0.4)
        places = [place.branch(next(self.numbers)) for _ in range(self.chance.choice([2, 2, 3]))]
        ignores_errors = not is_late and self.odds(0.5)
        branches = [Branch(self.branch(each, ignores_errors, is_late)) for each in places[: -1 if is_late else None]]
        if is_late:
            error = self.call(places[-1], "pay", does=self.chance.choice(["busy ok", "busy busy ok"]))
            # Were this to succeed, a branch that hangs would need a timeout.
            last = Fail() if "fail" in self.forms else self.call(places[-1], "look", does="busy")
            ends = [last] if "hang" in source_of(branches) or f"ms={FOREVER}" in source_of(branches) else []
            branches.append(Branch((Sleep(self.pace.long[place.depth]), error, *ends)))
        for each in places:
            place.names.extend(name for name in each.names if name not in place.names)
        return [Parallel(tuple(branches), ignores_errors, None if is_late else self.chance.choice([None, None, 1, 2]))]

    def branch(self, place, ignores_errors, may_hang=False):
        body = self.block(replace(place, may_hang=place.may_hang or may_hang))
        if ignores_errors or self.has_races:
            return body
        return (Step(f"s{next(self.numbers)}", body, ending="continue"),)

    def each(self, place):
        number = next(self.numbers)
        inside = place.branch(number, f"item{number}")
        inside.names.append(f"item{number}")
        ignores_errors = self.odds(0.5)
        body = self.branch(inside, ignores_errors)
        items, order = (1, 2, 3)[: self.chance.choice([2, 2, 3])], self.value(place)
        concurrency = self.chance.choice([None, None, 2])
        place.names.append(f"v{number}")
        return [ParallelEach(number, items, body, inside.names[-1], ignores_errors, concurrency, order)]

    def function(self, place):
        number = next(self.numbers)
        exits = tuple(way for way in place.exits if way == "stop")
        inside = place.deeper(names=place.names[-3:], exits=exits, targets=())
        given = [name for name in (*inside.names, *place.loops, *place.account) if type(name) is str]
        also_if = self.value(place) if self.odds(0.6) else None
        body = self.block(inside)
        place.names.append(f"v{number}")
        return [Function(number, tuple(dict.fromkeys(given)), body, self.value(inside), also_if)]

    def twins(self, place):
        """Branches that make equal calls."""
        number = next(self.numbers)
        call = self.call(place.branch(number), "pay", does="ok", asks=False)
        place.names.append(f"v{number}")
        return [ParallelEach(number, (1, 1), (call,), call.name)]

    def future(self, place):
        """A call on an account of its own, which the plan reads once it has joined the call."""
        tool = self.chance.choice(["pay", "pay", "later", "later", "put", "peek"])
        apart = replace(place, account=(next(self.numbers), *place.account), names=[*place.names])
        does = self.answers(tool, may_hang=self.call_timeout and tool != "later")
        call = self.call(apart, tool, does=does, asks=False)
        statements = [Start(call), *(self.block(place.deeper()) if place.depth > 0 and self.odds(0.6) else ())]
        if self.odds(0.15):
            return statements
        place.names.append(call.name)
        join = Join(call.at) if self.odds(0.6) else Step(f"s{next(self.numbers)}", (Join(call.at),), ending="continue")
        return [*statements, join, self.call(apart, "peek")]
