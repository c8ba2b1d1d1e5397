"""Random plans that mix every construct, tools that keep a ledger of what they did, and a person who reads it."""

import asyncio
import io
import os
import random
import re
import zlib
from collections import Counter
from itertools import count

from qplan import ExecutionContext, ModuleError, ModuleRegistry, PlanWaiting, action, run_qplan
from qplan.durable.records import handle

RUN = "run"

# In a form, IN is the number that comes in and OUT the one that goes on. `<x>` is a further form, which takes x and
# sets x_. A name that ends in a digit is made unique.
LEAVES = (
    "pay n=IN -> OUT",
    "pay n=IN -> OUT",
    "look n=IN -> a1; look n=7 -> b1; look n=a1 -> c1; var a1 + b1 + c1 -> OUT",
    'approve message="Go?" data=IN; pay n=IN -> OUT',
    "sleep ms=1; print IN; math add a=IN b=1 -> OUT",
    'step id="s1" onError="continue" timeout=10 { hang -> a1 }\nvar IN + len(s1.error.code) -> OUT',
    'step id="s1" onError="continue" { parallel { hang; refuse } }\nvar IN + s1.error.code -> OUT',
    'step id="s1" onError="continue" { look n=IN -> a1; doubt n=IN -> b1; look n=1 -> c1 }\nvar c1 ?? IN -> OUT',
)
BRANCHES = (
    "var IN -> a1\n<a1>\n<a1_>\nvar a1__ -> OUT",
    "each i1 in range(2) -> xs1 {\nvar IN + i1 -> a1\n<a1>\nyield a1_\n}\nvar sum(xs1) -> OUT",
    "var IN -> a1; var 0 -> k1\nwhile true {\n<a1>\nset a1 = a1_; set k1 += 1\nif k1 > 1 { break }\n}\nvar a1 -> OUT",
    'var IN -> a1\nstep id="s1" onError="retry=2,continue" backoff=1 {\n<a1>\nflaky n=a1_ -> b1\n}\nvar b1 ?? 0 -> OUT',
    'var IN -> a1; var 0 -> k1\nstep id="s1" {\n<a1>\nset a1 = a1_; set k1 += 1\nif k1 < 2 { jump to="s1" }\n}\n'
    "var a1 -> OUT",
    'step id="s1" onError="jump=t1" { flaky n=IN -> a1 }\nvar IN -> b1\n<b1>\nstep id="t1" { pay n=b1_ ?? 0 -> OUT }',
    'var IN -> a1\nstep id="s1" timeout=600000 {\n<a1>\n}\nvar a1_ -> OUT',
    "var IN -> a1; var 1 -> b1\nparallel {\n{\n<a1>\n}\n{\n<b1>\n}\nlook n=IN -> c1\n}\nvar a1_ + b1_ + c1 -> OUT",
    "parallel each a1 in [IN, 1, 2] concurrency=2 ignoreErrors=true -> xs1 {\n<a1>\nflaky n=a1_ -> b1\nyield b1\n}\n"
    "var sum(xs1) -> OUT",
    "async pay n=IN -> f1; later n=IN -> g1; future delay=1 value=IN -> h1; async pay n=1 -> u1; var IN -> a1\n<a1>\n"
    "join futures=[f1, g1, h1] -> xs1; var sum(xs1) + a1_ -> OUT",
    # Not beside races: if one cut this short of its join, the failed future would fail the run.
    'async flaky n=IN -> f1; var IN -> a1\n<a1>\nstep id="s1" onError="continue" { join futures=[f1] -> xs1 }\n'
    "var a1_ + sum(xs1 ?? []) -> OUT",
)
#: What these give depends on timing, so no two runs need agree. Each ends in a call, which shows what the plan saw.
RACES = (
    'var IN -> a1\nstep id="s1" onError="retry=1,continue" timeout=4 {\n<a1>\n}\npay n=a1_ ?? 0 -> OUT',
    'var IN -> a1; var 1 -> b1\nstep id="s1" onError="continue" {\nparallel {\n{\n<a1>\nflaky n=a1_\n}\n{\n<b1>\n'
    "refuse\n}\n}\n}\npay n=(a1_ ?? 0) + (b1_ ?? 0) + s1.error.line -> OUT",
    'step id="s1" onError="continue" {\nparallel each a1 in range(4) concurrency=2 {\n<a1>\nflaky n=a1_\n}\n}\n'
    "pay n=s1.error.code ?? IN -> OUT",
    'var 0 -> k1\nstep id="s1" onError="continue" timeout=1 { while true { set k1 += 1 } }\npay n=k1 -> OUT',
    "date format=epochMs -> a1; pay n=a1 -> OUT",
)


def plan_of(seed, races=False):
    chance, numbers = random.Random(seed), count(1)
    forms = BRANCHES[:-1] + RACES * 2 if races else BRANCHES

    def written(given, wanted, depth):
        form, number = chance.choice(forms if depth else LEAVES), next(numbers)
        form = re.sub(r"(?<=[a-z])1", str(number), form).replace("IN", given).replace("OUT", wanted)
        return re.sub(r"<(\w+)>", lambda name: written(name[1], f"{name[1]}_", chance.randrange(depth)), form)

    return "\n".join([written("5", "x", 2), written("x", "y", 2), "return y"])


def value_of(call_id, n):
    """The same in every run of a plan, and another for each call and argument."""
    return zlib.crc32(f"{call_id} {n}".encode()) % 1000


class World:
    """The tools. `moment` is called before and after each effect; `seed` decides the order in which calls end."""

    def __init__(self, ledger, seed=0, moment=lambda: None):
        self.ledger, self.moment, self._chance = ledger, moment, random.Random(seed)

    def note(self, *words):
        file = os.open(self.ledger, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(file, f"{' '.join(map(str, words))}\n".encode())
        os.close(file)

    def notes(self, *kinds):
        lines = self.ledger.read_text().splitlines() if self.ledger.exists() else []
        return [tuple(line.split()[1:]) for line in lines if line.split()[0] in kinds]

    async def dawdle(self):
        await asyncio.sleep(self._chance.choice([0, 0, 0, 0.001, 0.002]))

    async def work(self, kind, ctx, n, may_fail=False):
        call_id = ctx.call_id.removeprefix(f"{RUN}:")
        value = value_of(call_id, n)
        self.note("began", call_id)
        self.moment()
        # An effect that comes before the event loop's next turn shows whether its start was on the disk.
        if kind == "read" or self._chance.random() < 0.5:
            await self.dawdle()
        if may_fail and value % 2:
            raise ModuleError("no luck", code=value)
        self.note(kind, call_id, value)
        self.moment()
        await self.dawdle()
        return value

    def listen(self, event):
        if event.type == "call_end" and event.module in ("pay", "flaky") and event.error is None:
            self.note("seen", event.call_id)


REGISTRY = ModuleRegistry()


def _tool(**options):
    return lambda function: REGISTRY.register(action(**options)(function))


@_tool()
async def pay(ctx: ExecutionContext, n: int) -> int:
    return await ctx.env["world"].work("effect", ctx, n)


@_tool()
async def flaky(ctx: ExecutionContext, n: int) -> int:
    return await ctx.env["world"].work("effect", ctx, n, may_fail=True)


@_tool(read_only=True)
async def look(ctx: ExecutionContext, n: int) -> int:
    return await ctx.env["world"].work("read", ctx, n)


@_tool(read_only=True)
async def doubt(ctx: ExecutionContext, n: int) -> int:
    return await ctx.env["world"].work("read", ctx, n, may_fail=True)


@_tool()
async def later(ctx: ExecutionContext, n: int):
    return {"__future": ctx.env["world"].work("effect", ctx, n)}


@_tool()
async def hang():
    await asyncio.sleep(600)


@_tool(idempotent=True)
async def refuse(ctx: ExecutionContext):
    await ctx.env["world"].dawdle()
    raise ModuleError("never", code=3)


def options_for(world, **more):
    return {"registry": REGISTRY, "env": {"world": world}, "output": io.StringIO(), **more}


def values(ctx):
    return ctx.status, ctx.result, ctx.to_dict(), ctx.steps


async def undisturbed(source, world):
    """The values and the effects of a run with no store, in which nothing starts early."""
    ctx = await run_qplan(source, **options_for(world, overlap=False, run_id=RUN, approver=lambda _: True))
    return values(ctx), Counter(world.notes("effect"))


async def to_the_end(source, store, world, **more):
    """Run or resume. At a wait, approve; and for a call in doubt, look in the ledger whether it had its effect."""
    running = run_qplan(source, store=store, run_id=RUN, **options_for(world, **more))
    for _ in range(100):
        try:
            return await running
        except PlanWaiting as waiting:
            waits = waiting.waits
        effects = {handle(call_id): int(value) for call_id, value in world.notes("effect")}
        for wait in waits:
            if wait.kind == "approval":
                await store.approve(RUN, wait.id)
        doubts = {wait.id for wait in waits if wait.kind == "call"}
        results = {
            wait.id: {"__future": effects[wait.id]} if wait.message == "later" else effects[wait.id]
            for wait in waits
            if wait.id in effects
        }
        running = store.resume(RUN, retry=doubts - results.keys(), results=results, **options_for(world, **more))
    running.close()
    raise AssertionError(f"the run goes on waiting for {waits}")


async def check_resume(source, store, world, expected, **more):
    """Take a run that was stopped to its end. `expected` is what `undisturbed` gave, or None for a plan with races."""
    calls = (await store.show(RUN)).calls if store.path.exists() and await store.runs() else []
    finished, before = {call.id for call in calls if call.state in ("done", "failed")}, len(world.notes("began"))
    assert {name for name, *_ in world.notes("effect")} <= {call.id for call in calls}, "an effect is unknown"
    assert {name for (name,) in world.notes("seen")} <= finished, "a finished call was lost"
    ctx = await to_the_end(source, store, world, **more)
    assert not finished & {name for (name,) in world.notes("began")[before:]}, "a finished call was repeated"
    effects, ledger = Counter(world.notes("effect")), world.notes("began")
    assert len({name for name, _ in effects}) == effects.total(), "an effect was repeated"
    assert expected is None or (values(ctx), effects) == expected
    assert values(await to_the_end(source, store, world)) == values(ctx)
    assert world.notes("began") == ledger
    return len(finished)
