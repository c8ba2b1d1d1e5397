"""What pydantic-ai does around a tool call also holds for the calls of a plan."""

import asyncio

import pytest
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    Tool,
    ToolApproved,
    UsageLimitExceeded,
    UsageLimits,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks, PrepareTools
from support.frameworks import PydanticAI


def double(n: int) -> int:
    return 2 * n


async def test_deps_and_hooks():
    def user(ctx: RunContext[str]) -> str:
        return ctx.deps

    seen = []
    hooks = Hooks()

    @hooks.on.before_tool_execute
    async def note(ctx, *, call, tool_def, args):
        seen.append(call.tool_name)
        return {"n": 10} if call.tool_name == "double" else args

    held = PydanticAI(["user -> u; double n=1 -> n; return [u, n]"], [user, double])
    await held.agent(hooks, deps_type=str).run("Go", deps="ann")
    assert (held.answers[0]["result"], seen) == (["ann", 20], ["run_plan", "user", "double"])


async def test_a_tool_that_is_hidden_from_the_model_is_out_of_reach():
    held = PydanticAI(["double n=1"], [double])
    await held.agent(PrepareTools(lambda ctx, tools: [each for each in tools if each.name != "double"])).run("Go")
    assert held.answers[0]["status"] == "invalid"


@pytest.mark.parametrize("loop", ["each", "parallel each"])
async def test_the_usage_limit_passes_through_every_policy(loop):
    made = []

    async def pay(n: int) -> None:
        await asyncio.sleep(0)
        made.append(n)

    plan = f'{loop} n in range(9) {{ step id="s" onError="retry=2,continue" {{ pay n=n }} }}'
    with pytest.raises(UsageLimitExceeded):
        await PydanticAI([plan], [pay]).agent().run("Go", usage_limits=UsageLimits(tool_calls_limit=4))
    assert made == [0, 1, 2][: len(made)]


async def test_a_request_to_retry_is_the_plan_s_and_costs_the_agent_nothing():
    tries = []

    def flaky() -> int:
        tries.append(1)
        if len(tries) < 4:
            raise ModelRetry("later")
        return len(tries)

    held = PydanticAI(['step id="s" onError="retry=5" backoff=1 { flaky -> n }\nreturn n'], [flaky])
    await held.agent().run("Go")
    assert held.answers[0]["result"] == 4


def test_a_tool_may_ask_for_approval_as_it_runs():
    entered = []

    def pay(ctx: RunContext, n: int) -> int:
        entered.append(n)
        if n > 1 and not ctx.tool_call_approved:
            raise ApprovalRequired
        return n

    edited = ToolApproved(override_args={"n": 7})
    held = PydanticAI(["pay n=1; pay n=2 -> paid; return paid"], [pay], decide=lambda *_: edited).hold()
    assert (held.asked, entered, held.answers[0]["result"]) == ([("pay", {"n": 2})], [1, 2, 7], 7)


async def test_a_call_that_is_made_elsewhere_is_started_once():
    jobs = []

    def render(ctx: RunContext) -> int:
        jobs.append(ctx.tool_call_id)
        raise CallDeferred

    held = PydanticAI(["render -> pages; return pages + 1"], [render])
    paused = await held.agent().run("Go")
    assert [each.tool_call_id for each in paused.output.calls] == jobs
    results = DeferredToolResults(calls={jobs[0]: 41})
    done = await held.agent().run(message_history=paused.all_messages(), deferred_tool_results=results)
    assert (held.answers[0]["result"], len(jobs), done.usage.requests) == (42, 1, 1)


async def test_a_handler_answers_with_no_pause():
    held = PydanticAI(["double n=1 -> n; return n"], [double], [double])
    handler = HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approve_all=True))
    assert (await held.agent(handler).run("Go")).output == "done"
    assert held.answers[0]["result"] == 2


async def test_a_sequential_tool_does_not_overlap_itself():
    running = []

    async def write() -> int:
        running.append(1)
        await asyncio.sleep(0.001)
        return len(running) if running.pop() else 0

    held = PydanticAI(
        ["parallel each n in range(5) -> all { write -> k; yield k }\nreturn all"], [Tool(write, sequential=True)]
    )
    await held.agent().run("Go")
    assert held.answers[0]["result"] == [0] * 5


async def test_conversations_share_no_variables():
    held = PydanticAI(["set secret = 1"], [double])
    agent = held.agent()
    first = await agent.run("Go")
    held.script = [("run_plan", {"plan": "return secret"})] * 2
    await agent.run("Go")
    assert held.answers[0]["status"] == "invalid"
    await agent.run("Go", message_history=first.all_messages())
    assert held.answers[1]["result"] == 1


def test_a_paused_plan_goes_on_though_a_tool_has_gone():
    def pay() -> int:
        return 3

    def decide(*_):
        held.functions = [pay]
        return True

    held = PydanticAI(["double n=1 -> a; pay -> b; return a + b"], [double, pay], [pay], decide=decide)
    assert held.hold().answers[0]["result"] == 5
