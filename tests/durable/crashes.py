"""Kill runs with SIGKILL at seeded points, resume them, and check the ledger of their effects.

Usage: python tests/durable/crashes.py RUNS

Half of the kills come at a call, just before or after its effect. The others come from the parent at a seeded time,
and so also within a commit, a replay, or the making of the store. One run in three is killed again as it resumes.
"""

import asyncio
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from itertools import count
from pathlib import Path

from mixed_plans import World, check_resume, plan_of, to_the_end, undisturbed

from qplan import RunStore


def is_killed(source, store, ledger, chance, calls):
    """Run or resume in a child process. False if that ended before its kill."""
    stop = chance.randint(1, 2 * calls) if chance.random() < 0.5 else 0
    seconds, seed, listens = chance.uniform(0, 0.02 + 0.003 * calls), chance.random(), chance.random() < 0.5
    if not (child := os.fork()):
        moments = count(1)
        world = World(ledger, seed, lambda: next(moments) == stop and os.kill(os.getpid(), signal.SIGKILL))
        try:
            asyncio.run(to_the_end(source, store, world, on_event=world.listen if listens else None))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    if not stop:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def crash(seed, folder):
    """How often the run was killed, and how many finished calls it had by then."""
    chance, has_races = random.Random(seed), seed % 4 == 3
    source, store, ledger = plan_of(seed, has_races), RunStore(folder / "runs.db"), folder / "ledger.txt"
    plain = World(folder / "plain.txt")
    expected, kills = asyncio.run(undisturbed(source, plain)), 0
    for _ in range(2 if seed % 3 == 0 else 1):
        kills += is_killed(source, store, ledger, chance, len(plain.notes("began")) or 1)
    return kills, asyncio.run(check_resume(source, store, World(ledger, seed), None if has_races else expected))


def main(runs):
    seeds, killed = count(), []
    while len(killed) < runs:
        seed = next(seeds)
        with tempfile.TemporaryDirectory() as folder:
            try:
                kills, finished = crash(seed, Path(folder))
            except BaseException as error:
                error.add_note(f"The seed was {seed}.")
                raise
        killed += [(kills, finished)] if kills else []
    kills, finished = map(sum, zip(*killed))
    print(f"{runs} runs were killed at {kills} points. None of their {finished} finished calls was lost or repeated.")


if __name__ == "__main__":
    main(int(sys.argv[1]))
