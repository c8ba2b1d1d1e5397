"""A few seconds of `tests/simulation`. CONTRIBUTING.md says how to run more of it, and how to look into a seed."""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pytest
from simulation.machine import virtual_time
from simulation.on_temporal import run_seed_on_temporal
from simulation.seeds import run_seed
from simulation.shrink import shrink
from simulation.statements import Call
from simulation.trial import STOPS

from qplan.runtime.approvals import Approvals
from qplan.runtime.tries import TryLog


def simulate(*arguments):
    command = [sys.executable, "-m", "simulation", *map(str, arguments)]
    return subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)


def test_the_first_seeds_find_nothing():
    done = simulate("--runs", 100)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f" {kind}: " in done.stdout for kind in STOPS), done.stdout


def test_a_seed_decides_everything():
    first, second = Counter(), Counter()
    with virtual_time():
        for tally in (first, second):
            for seed in range(10):
                run_seed(seed, tally)
    assert first == second and first["moments"] > 1000


def test_it_finds_a_change_that_is_let_through_unapproved():
    with virtual_time(), patch.object(Approvals, "take", return_value=True):
        findings = (run_seed(seed, Counter()) for seed in range(1, 50, 2))
        assert next(filter(None, findings)).kind == "unapproved"


def test_it_finds_a_retry_that_pays_twice_and_cuts_the_plan_down():
    with virtual_time(), patch.object(TryLog, "start_again"):
        findings = (run_seed(seed, Counter()) for seed in range(50))
        finding = next(each for each in findings if each and each.kind == "made twice")
        smallest = shrink(finding)
    assert len(smallest.plan.statements(Call)) <= 2 and len(smallest.plan.source) < len(finding.plan.source)


@pytest.mark.parametrize("seed", range(6))
async def test_on_temporal(seed, temporal):
    finding = await run_seed_on_temporal(seed, temporal, Counter())
    assert finding is None, f"seed {seed}: {finding}"
