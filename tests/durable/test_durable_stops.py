"""Wherever a run is stopped or killed, its resume repeats nothing and ends as an undisturbed run does."""

import asyncio
import subprocess
import sys
from collections import Counter
from itertools import count
from pathlib import Path

import pytest
from mixed_plans import World, check_resume, plan_of, to_the_end, undisturbed, values

from qplan import PermissionDenied, RunStore

SEEDS, RACE_SEEDS = (0, 1, 2, 3), (3, 10, 19)


async def stop_at_every_moment(source, folder, expected, overlap):
    """Before and after each effect and each read in turn, with the calls ending in another order each time."""
    for stop in count(1):
        store, moments = RunStore(folder / f"{stop}.db"), count(1)

        def moment():
            if next(moments) == stop:  # noqa: B023
                asyncio.get_running_loop().call_soon(first.cancel)  # noqa: B023

        world = World(folder / f"{stop}.txt", stop, moment)
        listener = world.listen if stop % 2 else None
        first = asyncio.ensure_future(to_the_end(source, store, world, overlap=overlap, on_event=listener))
        await asyncio.wait([first])
        await check_resume(source, store, World(world.ledger, -stop), expected, overlap=overlap)
        if not first.cancelled():
            first.result()
            return stop


@pytest.mark.parametrize("seed", SEEDS)
async def test_stopping_after_any_call_changes_nothing(seed, tmp_path):
    source = plan_of(seed)
    expected = await undisturbed(source, World(tmp_path / "plain.txt"))
    assert await stop_at_every_moment(source, tmp_path, expected, overlap=True) > 1


@pytest.mark.parametrize("overlap", [True, False])
async def test_reads_that_start_early_are_stored_as_in_their_turn(overlap, tmp_path):
    source = """
        look n=1 -> a; look n=2 -> b; look n=a -> c; pay n=c -> d
        step id="s" onError="continue" { doubt n=b -> e; doubt n=d -> f; doubt n=3 -> g; look n=4 -> h }
        pay n=s.error.code
    """
    world = World(tmp_path / "plain.txt")
    assert await stop_at_every_moment(source, tmp_path, await undisturbed(source, world), overlap) > 10
    # Whether the second read began before the first had ended.
    first_two = (tmp_path / "10.txt").read_text().splitlines()[:2]
    assert first_two[1].startswith("began") == overlap


@pytest.mark.parametrize("seed", RACE_SEEDS)
async def test_a_race_is_replayed_as_it_went(seed, tmp_path):
    assert await stop_at_every_moment(plan_of(seed, races=True), tmp_path, None, overlap=True) > 1


class Denying(World):
    """Its call with this number fails in a way that no policy handles."""

    def __init__(self, ledger, number):
        super().__init__(ledger, number)
        self.left = number

    async def work(self, *given, **options):
        self.left -= 1
        if self.left == 0:
            raise PermissionDenied("not now")
        return await super().work(*given, **options)


@pytest.mark.parametrize("seed", SEEDS)
async def test_failing_at_any_call_and_resuming_changes_nothing(seed, tmp_path):
    source, plain = plan_of(seed), World(tmp_path / "plain.txt")
    expected = await undisturbed(source, plain)
    for number in range(1, len(plain.notes("began")) + 1):
        store, world = RunStore(tmp_path / f"{number}.db"), Denying(tmp_path / f"{number}.txt", number)
        with pytest.raises(PermissionDenied):
            await to_the_end(source, store, world, overlap=False)
        ctx = await to_the_end(source, store, world)
        assert (values(ctx), Counter(world.notes("effect"))) == expected


def test_kill_9():
    crashes = subprocess.run([sys.executable, Path(__file__).with_name("crashes.py"), "40"], capture_output=True)
    assert crashes.returncode == 0, crashes.stderr.decode()
    assert crashes.stdout.startswith(b"40 runs were killed")
