"""Kill the simulation's runs with SIGKILL at seeded points, resume them, and check the ledger of their effects.

Usage: PYTHONPATH=tests python tests/durable/crashes.py RUNS

Half of the kills come at a call, just before or after its effect. The others come from the parent at a seeded time,
and so also within a commit, a replay, or the making of the store. One run in three is killed again as it resumes.
"""

import asyncio
import os
import pickle
import random
import signal
import sys
import tempfile
import threading
import time
import traceback
from itertools import count
from pathlib import Path

from simulation.generator import REAL, generate
from simulation.invariants import check_ledger, check_reports
from simulation.model import predict
from simulation.trial import Setup, Stop, Trial
from simulation.world import World

from qplan import RunStore

#: On a busy machine any call might pass a `call_timeout`.
PACE = REAL._replace(call_timeout=None)


class LastingWorld(World):
    """Its ledger is kept in a file, and so outlives the process."""

    def __init__(self, file):
        super().__init__()
        self.ledger = pickle.loads(file.read_bytes()) if file.exists() else []
        self._file = file
        self._saving = threading.Lock()

    def _save(self):
        with self._saving:
            draft = self._file.with_suffix(".draft")
            draft.write_bytes(pickle.dumps([*self.ledger]))
            draft.replace(self._file)

    def carry_out(self, record):
        super().carry_out(record)
        self._save()

    def end(self, record):
        super().end(record)
        self._save()

    def take_back(self, record):
        super().take_back(record)
        self._save()


class KilledTrial(Trial):
    def __init__(self, plan, setup, folder):
        super().__init__(plan, setup, RunStore(folder / "runs.db"), world=LastingWorld(folder / "ledger.pickle"))

    def stop(self, kind, current):
        os.kill(os.getpid(), signal.SIGKILL)

    async def carry_on(self):
        return await self.run() if await self.may_go_on("crashed") else None


def is_killed(plan, folder, chance):
    """Run or resume in a child process. False if that ended before its kill."""
    stops = (Stop("crash", chance.randint(1, 20)),) if chance.random() < 0.5 else ()
    setup = Setup(chance.randrange(1000), has_listener=chance.random() < 0.5, has_approver=False, stops=stops)
    seconds = chance.uniform(0, 0.06)
    if not (child := os.fork()):
        try:
            asyncio.run(KilledTrial(plan, setup, folder).carry_on())
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    if not stops:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def crash(seed, folder):
    """How often the run was killed, and how many changes it made."""
    plan, chance = generate(seed, PACE), random.Random(seed)
    kills = sum(is_killed(plan, folder, chance) for _ in range(2 if seed % 3 == 0 else 1))
    trial, prediction = KilledTrial(plan, Setup(seed, has_approver=False), folder), predict(plan)
    outcome = asyncio.run(trial.carry_on())
    check_ledger(plan, trial.world)
    if outcome:
        check_reports(trial, outcome)
    if outcome and prediction and prediction.survives_stops:
        expected = prediction.outcome
        assert (outcome.status, outcome.values, outcome.effects) == (expected.status, expected.values, expected.effects)
    return kills, trial.world.effects().total()


def main(runs):
    seeds, killed = count(), []
    while len(killed) < runs:
        seed = next(seeds)
        with tempfile.TemporaryDirectory() as folder:
            try:
                kills, changes = crash(seed, Path(folder))
            except BaseException as error:
                error.add_note(f"The seed was {seed}.")
                raise
        killed += [(kills, changes)] if kills else []
    kills, changes = map(sum, zip(*killed))
    print(f"{runs} runs were killed at {kills} points. None of their {changes} changes was lost or repeated.")


if __name__ == "__main__":
    main(int(sys.argv[1]))
