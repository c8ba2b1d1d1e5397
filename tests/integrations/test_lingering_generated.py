"""Generated plans do the same in LangChain however often they run again, and as they do with no framework."""

import asyncio
import io
import itertools
import json
import os
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.runnables import RunnableConfig
from langgraph.types import Command
from support.frameworks import LangChain

from qplan import ModuleRegistry, PlanTool
from qplan.events import PlanEnd, PlanStart
from qplan.integrations import lingering
from qplan.modules.agent_tools.tool import AgentTool

SEEDS = range(int(os.environ.get("QPLAN_FUZZ", "1")) * 3)
TOOLS = ("ask", "pay", "read", "flaky", "broken", "lost")


class Writer:
    """Writes a plan in which no two changes have the same key."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()

    def plan(self):
        return f'set total = 0\npay key="first"\npay key="second"\n{self.block(2, "")}\nreturn total'

    def block(self, depth, turn):
        return "\n".join(self.statement(depth, turn) for _ in range(self.random.randint(1, 2) + depth // 2))

    def statement(self, depth, turn):
        """`turn` is the text that tells the turns of the loops around it apart."""
        n = next(self.numbers)
        key = f'key="{n}"{turn}'
        if depth == 0 or self.random.random() < 0.25:
            tool = self.random.choice(["pay", "pay", "ask", "read", "flaky", "broken", "lost"])
            call = f"{tool} {key} -> v{n}; set total += v{n}; print {n}, total"
            return call if tool in ("pay", "ask", "read") else self.handled(n, call)
        kind = self.random.choice(["each", "retry", "timeout", "parallel", "undo", "undo"])
        if kind == "each":
            return f"each i{n} in range(2) {{\n{self.block(depth - 1, f'{turn} + str(i{n})')}\n}}"
        if kind == "parallel":
            tool = self.random.choice(["pay", "ask", "read"])
            body = f"{tool} {key} + str(i{n}) -> v{n}; yield v{n}"
            return f"parallel each i{n} in range(2) -> all{n} {{ {body} }}\nprint all{n}"
        body = self.block(depth - 1, turn)
        if kind == "timeout":
            return f'step id="s{n}" timeout=60000 {{\n{body}\n}}'
        if kind == "retry":
            return self.handled(n, f"{body}\nflaky {key}")
        step = f'step id="u{n}" {{\n{body}\n}} undo {{ pay {key} + "back"; print "undo {n}" }}'
        ending = f"{step}\n{self.random.choice(['broken', 'pay'])} {key}"
        return f'step id="s{n}" onError="continue" {{\n{ending}\n}}' if turn or depth < 2 or n % 3 else ending

    def handled(self, n, body):
        step = f'step id="s{n}" onError="retry=1,continue" backoff=1 {{\n{body}\n}}'
        return f'{step}\nprint s{n}.error.message ?? "fine"'


class Shop:
    """Tools that note their calls for each conversation."""

    def __init__(self, plan):
        self.plan = plan
        self.calls = defaultdict(list)
        self.delay = lambda: 0
        self.events = []
        self.output = io.StringIO()
        tools = [self.tool(name) for name in TOOLS]
        self.talk = LangChain([plan], tools, tools[:1], read_only=["read"], on_event=self.events.append)
        self.talk.options["output"] = self.output

    def call(self, thread, name, key):
        self.calls[thread].append((name, key))
        time.sleep(self.delay())
        if name == "broken" or (name == "flaky" and self.calls[thread].count((name, key)) == 1):
            raise ValueError(f"no {key}")
        if name == "lost":
            raise TimeoutError("no answer")
        return len(key)

    def tool(self, name):
        def tool(key: str, config: RunnableConfig) -> int:
            return self.call(config["configurable"]["thread_id"], name, key)

        tool.__name__ = name
        return tool

    def without_a_framework(self):
        def module(name):
            async def execute(arguments, ctx):
                return self.call("plain", name, arguments["key"])

            schema = {"type": "object", "properties": {"key": {"type": "string"}}}
            return AgentTool(
                name=name,
                description=name,
                input_schema=schema,
                output_schema={"type": "integer"},
                execute=execute,
                read_only=name == "read",
            )

        registry = ModuleRegistry([*map(module, TOOLS)], stdlib="pure")
        answer = asyncio.run(PlanTool(registry).run(self.plan))
        return json.loads(answer.to_json()), Counter(self.calls["plain"])

    def turns(self, thread, agents, given, config=None):
        """Yields what to invoke until the conversation has ended. Each question is answered with a yes."""
        latest = {"configurable": {"thread_id": thread}}
        for agent in agents:
            yield agent, given, config or latest
            config = None
            state = agent.get_state(latest)
            if not state.next:
                return
            asked = state.interrupts[0].value["action_requests"] if state.interrupts else ()
            given = Command(resume={"decisions": [{"type": "approve"} for _ in asked]}) if asked else None

    def outcome(self, thread):
        state = self.talk.agent().get_state({"configurable": {"thread_id": thread}})
        return json.loads(state.values["messages"][-2].content), Counter(self.calls[thread])


def hold(mode, *conversations):
    """Hold the conversations at once. Each is an iterator from `Shop.turns`."""

    def one(turns):
        for agent, given, config in turns:
            agent.invoke(given, config)

    async def one_async(turns):
        for agent, given, config in turns:
            await agent.ainvoke(given, config)

    async def all_async():
        await asyncio.gather(*map(one_async, conversations))
        assert asyncio.all_tasks() == {asyncio.current_task()}

    if mode == "async":
        asyncio.run(all_async())
    else:
        with ThreadPoolExecutor() as pool:
            [*pool.map(one, conversations)]
    assert not [each for each in threading.enumerate() if isinstance(each, threading.Timer)]


GO = {"messages": ["Go"]}


@pytest.fixture(params=SEEDS)
def seed(request):
    return request.param


@pytest.fixture
def mode(seed):
    return ["sync", "async"][seed % 2]


@pytest.fixture
def shop(seed, monkeypatch):
    monkeypatch.setattr(lingering, "SECONDS", 5)
    shop = Shop(Writer(seed).plan())
    shop.expected = shop.without_a_framework()
    assert shop.expected[0]["status"] != "invalid", shop.expected[0]["diagnostics"]
    return shop


def assert_passes_do_not_overlap(events):
    kinds = defaultdict(list)
    for event in events:
        if isinstance(event, PlanStart | PlanEnd):
            kinds[event.run_id].append(type(event))
    for each in kinds.values():
        assert each == [PlanStart, PlanEnd] * (len(each) // 2)
    assert events[-1].status != "waiting"


@pytest.mark.parametrize("seconds", [0, 0.005], ids=["always replayed", "slow tools"])
def test_results_that_come_late(shop, seed, mode, seconds, monkeypatch):
    monkeypatch.setattr(lingering, "SECONDS", seconds)
    chance = random.Random(seed)
    shop.delay = lambda: chance.choice([0, 2 * seconds])
    hold(mode, shop.turns("1", itertools.repeat(shop.talk.agent()), GO))
    assert shop.outcome("1") == shop.expected
    assert shop.output.getvalue() == shop.expected[0]["output"]
    assert_passes_do_not_overlap(shop.events)


def test_two_conversations_on_one_agent(shop, mode):
    agents = itertools.repeat(shop.talk.agent())
    hold(mode, shop.turns("1", agents, GO), shop.turns("2", agents, GO))
    assert shop.outcome("1") == shop.outcome("2") == shop.expected
    assert shop.output.getvalue() == 2 * shop.expected[0]["output"]
    assert_passes_do_not_overlap(shop.events)


def test_another_agent_takes_over_at_any_turn(shop, seed, mode):
    chance = random.Random(seed)
    both = [shop.talk.agent(interrupt_before=["tools"]), shop.talk.agent(interrupt_after=["tools"])]
    hold(mode, shop.turns("1", iter(lambda: chance.choice(both), None), GO))
    assert shop.outcome("1") == shop.expected
    assert shop.output.getvalue() == shop.expected[0]["output"]
    assert_passes_do_not_overlap(shop.events)


def test_going_back_while_the_plan_lingers(shop, seed, mode):
    chance = random.Random(seed)
    agent = shop.talk.agent(interrupt_before=["tools"])

    def turns():
        """Goes some way, then back to an earlier checkpoint, and has the tools forget their calls since."""
        stops = []
        for turn in itertools.islice(shop.turns("1", itertools.repeat(agent), GO), chance.randint(4, 8)):
            yield turn
            state = agent.get_state({"configurable": {"thread_id": "1"}})
            stops += [(state.config, shop.calls["1"][:])] if state.next == ("tools",) else []
        config, shop.calls["1"] = chance.choice(stops[1:-1] or stops[1:])
        yield from shop.turns("1", itertools.repeat(agent), None, config)

    hold(mode, turns())
    assert shop.outcome("1") == shop.expected
    assert_passes_do_not_overlap(shop.events)
