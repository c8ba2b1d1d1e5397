"""What the OpenAI Agents SDK does around a tool call also holds for the calls of a plan."""

import asyncio
import json
import re

import pytest
from agents import (
    AgentHooks,
    AgentsException,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    Runner,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrailTripwireTriggered,
    Usage,
    function_tool,
    tool_input_guardrail,
    tool_output_guardrail,
)
from openai.types.responses import ResponseFunctionToolCall
from support.frameworks import OpenAIAgents


def double(n: int) -> int:
    return 2 * n


async def test_context_and_hooks_under_a_model_for_the_whole_run():
    def user(ctx: RunContextWrapper[str]) -> str:
        return ctx.context

    seen = []

    class Hooks(AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            seen.append((agent.name, tool.name, result))

    held = OpenAIAgents(["user -> u; double n=1 -> n; return [u, n]"], [user, double])
    agent = held.agent(hooks=Hooks())
    await Runner.run(agent, "Go", context="ann", run_config=RunConfig(model=agent.model))
    assert held.answers[0]["result"] == ["ann", 2]
    assert seen[:2] == [("clerk", "user", "ann"), ("clerk", "double", 2)]


@pytest.mark.parametrize("needs_approval", [False, True])
def test_a_tripwire_passes_through_every_policy(needs_approval):
    guard = tool_input_guardrail(lambda _: ToolGuardrailFunctionOutput.raise_exception())
    tool = function_tool(double, tool_input_guardrails=[guard], needs_approval=needs_approval)
    with pytest.raises(ToolInputGuardrailTripwireTriggered):
        OpenAIAgents(['step id="s" onError="retry=2,continue" { double n=1 }'], [tool]).hold()


def test_approval_may_depend_on_the_arguments():
    async def is_large(context, arguments, call_id):
        return arguments["n"] > 1

    plan = "double n=1 -> a; double n=2 -> b; return [a, b]"
    held = OpenAIAgents([plan], [function_tool(double, needs_approval=is_large)]).hold()
    assert (held.asked, held.answers[0]["result"]) == ([("double", {"n": 2})], [2, 4])


def test_a_tool_that_is_disabled_is_out_of_reach():
    held = OpenAIAgents(["double n=1"], [function_tool(double, is_enabled=lambda *_: False)]).hold()
    assert (held.answers[0]["status"], "double" in held.shown) == ("invalid", False)


def test_a_call_with_no_plan_is_told_so():
    held = OpenAIAgents([("run_plan", {"code": "return 1"})], [double]).hold()
    assert "takes one argument" in held.results[0]


def approve_all(held, at_a_time=None):
    """Run to the end in one process. Gives the number of calls that waited at each pause."""
    agent = held.agent()
    result = held.run(agent, "Go")
    waiting = []
    while result.interruptions:
        waiting.append(len(result.interruptions))
        state = result.to_state()
        for each in result.interruptions[:at_a_time]:
            state.approve(each)
        result = held.run(agent, state)
    return waiting


def test_answers_may_come_one_at_a_time_and_in_one_process():
    held = OpenAIAgents(
        ["parallel each n in [1, 2] -> all { double n=n -> d; yield d }\nreturn all"], [double], [double]
    )
    waiting = approve_all(held, at_a_time=1)
    assert (waiting, held.answers[0]["result"]) == ([2, 1], [2, 4])


@pytest.mark.parametrize("pausing", [(), ("first",), ("second",)])
async def test_the_next_plan_goes_on_from_both_plans_of_one_turn(pausing):
    made = []

    def first() -> int:
        made.append("first")
        return 1

    def second() -> int:
        made.append("second")
        return 2

    plans = ['first -> a; fail "no"', 'second -> b; fail "no"']
    asking = [each for each in (first, second) if each.__name__ in pausing]
    talk = OpenAIAgents([*plans, "first; second -> b; return a + b"], [first, second], asking=asking)
    agent = talk.agent()
    one_by_one = agent.model.get_response

    async def two_at_first(*arguments, **named):
        response = await one_by_one(*arguments, **named)
        if talk.results:
            return response
        given = json.dumps({"plan": plans[1]})
        other = ResponseFunctionToolCall(type="function_call", call_id="call1", name="run_plan", arguments=given)
        return ModelResponse(output=[*response.output, other], usage=Usage(), response_id=None)

    agent.model.get_response = two_at_first
    result = await Runner.run(agent, "Go")
    while result.interruptions:
        state = result.to_state()
        for each in result.interruptions:
            state.approve(each)
        result = await Runner.run(agent, state)
    assert (talk.answers[-1]["result"], made) == (3, ["first", "second"])
    assert [each["status"] for each in talk.answers].count("invalid") == ("first" in pausing)


@pytest.mark.parametrize("needs_approval", [False, True])
@pytest.mark.parametrize("ending", ["a tripwire", "the tool's error"])
def test_an_error_that_ends_the_run_lists_the_changes(ending, needs_approval):
    def pay(n: int) -> None:
        if n == 2 and ending == "the tool's error":
            raise ValueError("no")

    @tool_output_guardrail
    def guard(data):
        is_last = json.loads(data.context.tool_arguments)["n"] == 2
        return ToolGuardrailFunctionOutput.raise_exception() if is_last else ToolGuardrailFunctionOutput.allow()

    tool = function_tool(
        pay, tool_output_guardrails=[guard], failure_error_function=None, needs_approval=needs_approval
    )
    with pytest.raises(AgentsException) as caught:
        OpenAIAgents(["each n in range(4) { pay n=n }"], [tool]).hold()
    [note] = caught.value.__notes__
    assert re.findall(r'pay {"n": (\d)} \((.*)\)', note) == [("0", "done"), ("1", "done"), ("2", "in doubt")]


def test_many_branches_ask_a_few_at_a_time():
    plan = "parallel each n in range(7) -> all { double n=n -> d; yield d }\nreturn all"
    held = OpenAIAgents([plan], [double], [double])
    waiting = approve_all(held)
    assert (waiting, held.answers[0]["result"]) == ([5, 2], [*range(0, 14, 2)])


@pytest.mark.parametrize("always", [False, True])
async def test_cancelling_an_approved_call_logs_the_changes(always, caplog):
    async def pay(n: int) -> None:
        if n:
            running.cancel()
            await asyncio.sleep(5)

    agent = OpenAIAgents(["pay n=0; pay n=1"], [pay], [pay]).agent()
    result = await Runner.run(agent, "Go")
    with pytest.raises(asyncio.CancelledError):
        for _ in range(2):
            state = result.to_state()
            state.approve(result.interruptions[0], always_approve=always)
            running = asyncio.create_task(Runner.run(agent, state))
            result = await running
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
    assert re.findall(r'pay {"n": (.)} \((.*)\)', caplog.text) == [("0", "done"), ("1", "in doubt")]


@pytest.mark.parametrize("asks", [False, True])
def test_a_change_that_was_cancelled_midway_is_not_retried(asks):
    made = []

    async def pay() -> None:
        made.append(1)
        raise asyncio.CancelledError

    held = OpenAIAgents(['step id="s" onError="retry=2" backoff=1 { pay }'], [pay], [pay] * asks).hold()
    assert (made, held.answers[0]["changes"][0]["outcome"]) == ([1], "in doubt")
