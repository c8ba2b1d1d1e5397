"""The trials of one seed, in virtual time: its plan is run with no store, then with one, and then stopped.

Every other seed has a fourth trial, with a reviewer.
"""

import asyncio
import os
import random
import tempfile
import traceback
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from qplan import RunStore

from .generator import Generated, generate
from .invariants import Violation, check_ledger, check_outcome, check_reports, check_reviewed, check_start_of, require
from .machine import Machine
from .model import predict
from .statements import FOREVER, Sleep
from .trial import STOPS, Setup, Stop, Trial

#: A store in memory is several times quicker.
_FOLDER = "/dev/shm" if os.path.isdir("/dev/shm") else None


class Finding(NamedTuple):
    kind: str
    message: str
    plan: Generated
    setup: Setup
    #: How each pass ended, and the ledger.
    story: str

    def __str__(self):
        return f"{self.message}\n{self.plan.source}\ncall_timeout={self.plan.call_timeout} {self.setup}\n{self.story}\n"


async def judge(trial, prediction, tally):
    """Take a trial to its end, and hold it to the invariants. `tally` is a `Counter` of what was done."""
    outcome = await trial.run()
    check_ledger(trial.plan, trial.world)
    is_predicted = prediction is not None and (prediction.survives_stops or not trial.was_held_up)
    if trial.setup.review:
        check_reviewed(trial.world)
        tally["review questions"] += trial.questions
        # These two claim to be independent, and yet see changes. A look-ahead makes them before the held ones.
        is_predicted &= not (trial.was_refused or "peek" in trial.plan.source or "poll" in trial.plan.source)
    if outcome:
        check_reports(trial, outcome)
        if is_predicted:
            check_outcome(trial, outcome, prediction.outcome)
        if trial.store and trial.chance.random() < 0.3:
            await _run_again(trial, outcome)
    elif is_predicted:
        check_start_of(trial, prediction.outcome)
    tally.update(["trials", *trial.stopped_by])
    tally["trials that the model predicted"] += is_predicted
    tally["calls to tools"] += len(trial.world.ledger)
    tally["moments"] += len(trial.moments)


async def _run_again(trial, outcome):
    """A finished run gives its outcome and calls nothing. A failed one goes on, and repeats nothing."""
    if outcome.status == "failed" and not isinstance(trial.store, RunStore):
        return
    calls = len(trial.world.ledger)
    again = await trial.run()
    if outcome.status != "failed" and again:
        require(again[:3] == outcome[:3] and len(trial.world.ledger) == calls, "resume", "a finished run has changed")
    check_ledger(trial.plan, trial.world)
    if trial.setup.review:
        check_reviewed(trial.world)


def finding_of(error, trial):
    kind = error.kind if isinstance(error, Violation) else "exception"
    message = str(error) if isinstance(error, Violation) else "".join(traceback.format_exception(error)[-4:])
    story = "\n".join([f"passes: {', '.join(trial.endings)}", *map(str, trial.world.ledger)])
    return Finding(kind, message, trial.plan, trial.setup, story)


def run_trial(plan, setup, prediction, tally):
    """Call this inside `virtual_time`. Gives the trial, and what it found or None."""
    delays = random.Random(setup.seed)
    machine = Machine(lambda: delays.choice([0, 0.001, 0.003] if setup.slow_disk else [0, 0.0001]))
    machine.slowness = 0.003 if setup.slow_disk else 0
    unhandled = []
    machine.set_exception_handler(lambda _, context: unhandled.append(context))
    with tempfile.TemporaryDirectory(dir=_FOLDER) as folder:
        trial = Trial(plan, setup, RunStore(Path(folder, "runs.db")) if setup.durable else None)
        machine.moment = trial.moment
        try:
            with asyncio.Runner(loop_factory=lambda: machine) as runner:
                runner.get_loop().run_until_complete(judge(trial, prediction, tally))
            for context in unhandled:
                require("handle" not in context, "callback", f"{context['message']}: {context.get('exception')!r}")
        except Exception as error:
            return trial, finding_of(error, trial)
    return trial, None


def setup_for(plan, chance, durable):
    def odds(probability):
        return chance.random() < probability

    # Under a limit on concurrency, a branch that hangs for good would keep the others from their turn.
    may_hang = Sleep(FOREVER) in plan.statements(Sleep) or ("hang" in plan.source and not plan.call_timeout)
    has_layer = odds(0.25)
    return Setup(
        seed=chance.randrange(1 << 30),
        durable=durable,
        overlap=chance.choice([None, None, True, False]),
        has_listener=odds(0.3),
        has_layer=has_layer,
        # The model knows nothing of these questions, and so not of a timeout that passes during one.
        layer_asks=has_layer and odds(0.4) and "timeout" not in plan.source,
        has_approver=not durable or odds(0.3),
        uses_resource=odds(0.25),
        slow_disk=odds(0.4),
        concurrency=None if may_hang else chance.choice([None, None, 1, 2]),
    )


def with_review(setup, chance):
    review = chance.choice(["function", "waits"]) if setup.durable else "function"
    return replace(setup, review=review, refuses=chance.choice([None, None, None, None, 1, 2, 3]))


def stops_for(rehearsal, chance, kinds=None):
    """Stops that come while the run goes on, to judge by the same trial without any."""
    is_durable = rehearsal.setup.durable
    weights = {kind: weight for kind, weight in STOPS.items() if is_durable or kind != "crash"}
    moments, stops = rehearsal.moments, []
    number = chance.choice([1, 1, 2, 3]) if is_durable else 1
    for kind in kinds or chance.choices([*weights], [*weights.values()], k=number):
        at = chance.randint(1, max(1, len(moments) // (len(stops) + 1)))
        if kind == "timeout":
            at = round(moments[at - 1] - moments[0] + 0.000001, 6)
        elif kind == "calls":
            at = chance.randint(0, len(rehearsal.world.ledger))
        stops.append(Stop(kind, at))
    return tuple(stops)


def run_seed(seed, tally):
    """What the seed's trials found, or None."""
    plan, chance = generate(seed), random.Random(f"setups {seed}")
    prediction, rehearsals = predict(plan), []
    for durable in (False, True):
        trial, finding = run_trial(plan, setup_for(plan, chance, durable), prediction, tally)
        if finding:
            return finding
        rehearsals.append(trial)
    rehearsal = rehearsals[chance.random() < 0.85]
    _, finding = run_trial(plan, replace(rehearsal.setup, stops=stops_for(rehearsal, chance)), prediction, tally)
    if finding or seed % 2 == 0:
        return finding
    rehearsal = rehearsals[chance.random() < 0.7]
    stops = stops_for(rehearsal, chance) if chance.random() < 0.7 else ()
    return run_trial(plan, with_review(replace(rehearsal.setup, stops=stops), chance), prediction, tally)[1]
