"""The stops that `tests/simulation` cannot make in virtual time: a real kill, and a timeout in a busy loop."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "race",
    [
        'step id="s" onError="continue" timeout=1 { while true { set n += 1 } }',
        'step id="s" onError="retry=1,continue" timeout=1 { while true { set n += 1 } }',
        "date format=epochMs -> n",
    ],
)
async def test_a_race_is_replayed_as_it_went(race, bank, store):
    source = f'set n = 0\n{race}\npay n=n\napprove message="Go on?"\nreturn n'
    await bank.waits(bank.run(source, store))
    ctx = await bank.resume(store, approver=lambda _: True)
    assert bank.calls == [ctx.result] and ctx.result > 0


def test_kill_9():
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, TESTS / "durable" / "crashes.py", "40"]
    crashes = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True)
    assert crashes.returncode == 0, crashes.stderr.decode()
    assert crashes.stdout.startswith(b"40 runs were killed")
