"""What pydantic-ai does around a tool call also holds for the calls of a plan."""

import asyncio
import re

import pytest
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    ConcurrencyLimit,
    ConcurrencyLimiter,
    DeferredToolResults,
    ModelRetry,
    RunContext,
    Tool,
    ToolApproved,
    UsageLimitExceeded,
    UsageLimits,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks, PrepareTools
from pydantic_ai.exceptions import ConcurrencyLimitExceeded, RunCancelled, ToolFailed
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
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
    with pytest.raises(UsageLimitExceeded) as caught:
        await PydanticAI([plan], [pay]).agent().run("Go", usage_limits=UsageLimits(tool_calls_limit=4))
    assert made == [0, 1, 2][: len(made)]
    if loop == "each":
        assert caught.value.__notes__[0].splitlines()[1:] == [f'  line 1: pay {{"n": {n}}} (done)' for n in range(3)]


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


@pytest.mark.parametrize("asks", [False, True])
@pytest.mark.parametrize("error", [ValueError("no"), KeyError("no"), ModelRetry("Timed out after 3"), ToolFailed("no")])
def test_any_error_of_a_tool_reaches_the_policy_also_after_a_pause(error, asks):
    tries = []

    def pay() -> int:
        tries.append(1)
        if len(tries) < 4:
            raise error
        return len(tries)

    held = PydanticAI(['step id="s" onError="retry=5" backoff=1 { pay -> n }\nreturn n'], [pay], [pay] * asks).hold()
    assert (held.answers[0]["result"], len(held.asked)) == (4, 4 * asks)


@pytest.mark.parametrize("asks", [False, True])
@pytest.mark.parametrize("cause", ["the framework's timeout", "a lost answer", "a cancelled agent"])
def test_a_change_with_no_answer_is_in_doubt_also_after_a_pause(cause, asks):
    tries = []

    async def pay() -> None:
        tries.append(1)
        if cause == "a cancelled agent":
            raise RunCancelled("stopped")
        if cause == "a lost answer":
            try:
                raise ConnectionResetError
            except OSError as error:
                raise ModelRetry("try later") from error
        await asyncio.sleep(5)

    tool = Tool(pay, timeout=0.01, requires_approval=asks)
    held = PydanticAI(['step id="s" onError="retry=2" backoff=1 { pay }'], [tool]).hold()
    assert (tries, held.answers[0]["changes"][0]["outcome"]) == ([1], "in doubt")


@pytest.mark.parametrize("asks", [False, True])
def test_an_error_that_ends_the_run_lists_the_changes(asks):
    def pay(n: int, password: str) -> None:
        if n == 2:
            raise UsageLimitExceeded("too much")

    plan = 'double n=1\neach n in range(4) { pay n=n password="hunter22" }'
    with pytest.raises(UsageLimitExceeded) as caught:
        PydanticAI([plan], [pay, double], [pay] * asks, read_only=["double"]).hold()
    [note] = caught.value.__notes__
    assert re.findall(r'line 2: pay {"n": (\d).*\((.*)\)', note) == [("0", "done"), ("1", "done"), ("2", "in doubt")]
    assert "hunter22" not in note and "double" not in note


async def test_a_plan_that_comes_while_one_is_paused_is_sent_back():
    plans = ["double n=1 -> a; return a", "return 5"]

    def respond(messages, info):
        shown[:] = [part.content for each in messages for part in each.parts if part.part_kind == "tool-return"]
        return ModelResponse([TextPart("done")] if shown else [ToolCallPart("run_plan", {"plan": x}) for x in plans])

    shown = []
    agent = PydanticAI([], [double], [double]).agent()
    paused = await agent.run("Go", model=FunctionModel(respond))
    answers = paused.output.build_results(approve_all=True)
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=answers, model=FunctionModel(respond))
    assert [(each["status"], each["result"]) for each in shown] == [("completed", 2), ("invalid", None)]
    assert "send this one again" in shown[1]["error"]["message"]


@pytest.mark.parametrize(("limit", "plans"), [(1, 1), (3, 1), (2, 2)])
async def test_the_limit_on_concurrent_tools_holds(limit, plans):
    running = []
    most = []

    async def write() -> None:
        running.append(1)
        most.append(len(running))
        await asyncio.sleep(0.01)
        running.pop()

    limiter = ConcurrencyLimiter(limit)
    talks = [PydanticAI(["parallel each n in range(7) { write }"], [write]) for _ in range(plans)]
    async with asyncio.timeout(10):
        await asyncio.gather(*[each.agent(max_tool_concurrency=limiter).run("Go") for each in talks])
    assert (max(most), len(most), limiter.running_count) == (limit, 7 * plans, 0)
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_full_queue_of_tools_ends_the_run():
    async def write() -> None:
        await asyncio.sleep(0.01)

    talk = PydanticAI(['parallel each n in range(7) { step id="s" onError="continue" { write } }'], [write])
    with pytest.raises(ConcurrencyLimitExceeded):
        await talk.agent(max_tool_concurrency=ConcurrencyLimit(2, max_queued=1)).run("Go")
