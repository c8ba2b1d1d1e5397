"""On generated plans, compiled code agrees with the reference evaluator, however it is run."""

import asyncio
import copy
import io
import os
import random

import pytest
from support.generated import PARAMS, Generator
from support.reference import Reference

import qplan
from qplan.events import StepEvent, StepJump
from qplan.values.plain import python_copy

BATCHES, BATCH = int(os.environ.get("QPLAN_TEST_BATCHES", 8)), 40


class World:
    """`count` reads what `change` writes, so a read that starts ahead of a write gives another value."""

    def __init__(self):
        self.changes, self.flakes = [], 0

    def echo(self, inputs):
        return inputs

    def look(self, inputs):
        if inputs["x"] == "b":
            raise qplan.PlanFailed("not found")
        return inputs["x"]

    def count(self, inputs):
        return len(self.changes)

    def change(self, inputs):
        self.changes.append(python_copy(inputs["x"]))
        inputs.clear()
        return len(self.changes)

    def flaky(self, inputs):
        self.flakes += 1
        if self.flakes % 2:
            raise qplan.PlanFailed("try again")
        return inputs["x"]


def registry_for(world, seed):
    delays = random.Random(seed)

    def module(name, **flags):
        async def execute(inputs):
            result = getattr(world, name)(inputs)
            for _ in range(delays.randrange(6)):
                await asyncio.sleep(0)
            return result

        return qplan.action_module(execute, id=name, **flags)

    reads = [module(name, independent=True) for name in ("look", "count")]
    return qplan.ModuleRegistry([*reads, module("change"), module("flaky")])


def expected(source):
    world = World()
    reference = Reference(source, PARAMS, {name: getattr(world, name) for name in vars(World)})
    ending = reference.run()
    values = python_copy([reference.variables, reference.results, reference.result])
    return ending, typed(values), "".join(f"{line}\n" for line in reference.printed), typed(world.changes)


async def actual(source, seed, **options):
    world, output, params = World(), io.StringIO(), copy.deepcopy(PARAMS)
    try:
        ctx = await qplan.run_qplan(source, registry=registry_for(world, seed), params=params, output=output, **options)
        ending = ctx.status, None
    except qplan.PlanFailed as error:
        if not error.recoverable:
            raise
        ctx, ending = error.ctx, ("failed", error.line)
    assert params == PARAMS, "the host's params were changed"
    assert asyncio.all_tasks() == {asyncio.current_task()}, "a task outlived the run"
    return ending, typed([ctx.to_dict(), ctx.steps, ctx.result]), output.getvalue(), typed(world.changes)


def typed(value):
    """For a comparison in which true is not 1."""
    if type(value) is dict:
        return {key: typed(item) for key, item in value.items()}
    return [*map(typed, value)] if type(value) is list else (value, type(value) is bool)


def step_listener(seen):
    def listen(event):
        if isinstance(event, StepEvent | StepJump):
            seen.append((event.type, event.step, getattr(event, "status", None)))

    return listen


def valid_plan(seed):
    """A generated plan, less the one-line statements that the checker refuses."""
    lines = Generator(seed).plan().split("\n")
    for _ in range(3):
        ok, found = qplan.validate("\n".join(lines), registry=registry_for(World(), 0), params=PARAMS)
        refused = {each.line for each in found if each.severity == "error"}
        lines = [line for at, line in enumerate(lines, 1) if at not in refused or line.endswith("{")]
        if ok:
            break
    return "\n".join(lines)


async def compare(seed):
    """Whether the plan was valid and small enough to be compared."""
    source, early, in_turn = valid_plan(seed), [], []
    try:
        plain = await actual(source, seed, limits=qplan.Limits(value_size=100_000))
    except (qplan.PlanInvalid, qplan.LimitExceeded):
        return False
    want = expected(source)
    assert plain == want, f"seed {seed}\n{source}"
    assert await actual(source, seed, on_event=step_listener(early)) == want, f"seed {seed}, traced\n{source}"
    assert await actual(source, seed, on_event=step_listener(in_turn), overlap=False) == want, f"seed {seed}\n{source}"
    in_order = sorted if "parallel" in source else list
    assert in_order(map(str, early)) == in_order(map(str, in_turn)), f"seed {seed}\n{source}"
    return True


@pytest.mark.parametrize("batch", range(BATCHES))
def test_compiled_code_agrees_with_the_reference(batch):
    compared = [asyncio.run(compare(seed)) for seed in range(batch * BATCH, (batch + 1) * BATCH)]
    assert sum(compared) >= BATCH // 2
