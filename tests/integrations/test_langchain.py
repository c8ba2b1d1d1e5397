"""What LangChain does around a tool call also holds for the calls of a plan."""

import pytest
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.tools import ToolRuntime
from langgraph.errors import GraphRecursionError
from langgraph.types import Command, interrupt
from support.frameworks import LangChain

from qplan.integrations.langchain import changes_so_far


def double(n: int) -> int:
    return 2 * n


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(n: int) -> int:
        paid.append(n)
        return n

    return pay


@pytest.mark.parametrize("place", ["before", "after"])
def test_context_and_other_middleware(place):
    def user(runtime: ToolRuntime[dict]) -> str:
        return runtime.context["user"]

    seen = []

    @wrap_tool_call
    def note(request, handler):
        seen.append(request.tool_call["name"])
        return handler(request)

    held = LangChain(["user -> u; double n=1 -> n; return [u, n]"], [user, double])
    setattr(held, place, [note])
    state = held.agent().invoke({"messages": ["Go"]}, held.config, context={"user": "ann"})
    assert (held.answers[0]["result"], seen) == (["ann", 2], ["run_plan", "user", "double"])
    assert [each.type for each in state["messages"]] == ["human", "ai", "tool", "ai"]


def test_a_tool_may_interrupt(pay, paid):
    def confirm(n: int) -> str:
        return interrupt({"confirm": n})

    plan = (
        'step id="s" onError="retry=2,continue" { pay n=1; confirm n=2 -> a; pay n=3; confirm n=4 -> b }\nreturn [a, b]'
    )
    held = LangChain([plan], [pay, confirm])
    assert held.run({"messages": ["Go"]}).interrupts[0].value == {"confirm": 2}
    assert held.run(Command(resume="x")).interrupts[0].value == {"confirm": 4}
    held.run(Command(resume="y"))
    assert (held.answers[0]["result"], paid) == (["x", "y"], [1, 3])


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_person_may_edit_one_call_and_reject_the_next(place, pay, paid):
    held = LangChain(['pay n=1 -> a; print a + 1; step id="s" onError="retry=2,continue" { pay n=2 }'], [pay])
    setattr(held, place, [HumanInTheLoopMiddleware({"pay": True}, interrupt_mode="per_call")])
    held.run({"messages": ["Go"]})
    held.run(Command(resume={"type": "edit", "edited_action": {"name": "pay", "args": {"n": 7}}}))
    assert not held.run(Command(resume={"type": "reject"})).interrupts
    assert (held.answers[0]["status"], held.answers[0]["output"], paid) == ("failed", "8\n", [7])


def test_the_limit_on_calls_holds(pay, paid):
    held = LangChain(['each n in range(9) { step id="s" onError="continue" { pay n=n } }'], [pay])
    held.before = [ToolCallLimitMiddleware(tool_name="pay", run_limit=3)]
    assert (held.hold().answers[0]["status"], paid) == ("failed", [0, 1, 2])


def test_results_are_redacted_before_the_plan_reads_them():
    def user() -> dict:
        return {"mail": "ann@example.com"}

    held = LangChain(['user -> u; return split(u.mail, "@")'], [user])
    held.before = [PIIMiddleware("email", apply_to_tool_results=True)]
    assert held.hold().answers[0]["result"] == ["[REDACTED_EMAIL]"]


def test_a_tool_that_is_hidden_from_the_model_is_out_of_reach(pay):
    @wrap_model_call
    def hide(request, handler):
        return handler(request.override(tools=[each for each in request.tools if each.name != "pay"]))

    held = LangChain(["pay n=1"], [pay, double], mode="sync")
    held.before = [hide]
    assert held.hold().answers[0]["status"] == "invalid"


def test_a_plan_ends_when_the_user_moves_on_without_answering(pay, paid):
    held = LangChain(["pay n=1; double n=1; pay n=2"], [pay, double], [double])
    assert held.run({"messages": ["Go"]}).interrupts
    held.run({"messages": ["Stop that"]})
    assert (held.answers[0]["status"], paid) == ("failed", [1])


def test_a_history_without_its_state_does_not_start_the_plan_again(pay, paid):
    held = LangChain(["pay n=1; double n=1"], [pay, double], [double])
    messages = held.run({"messages": ["Go"]}).values["messages"]
    LangChain(held.script, [pay, double]).run({"messages": messages[:-1]})
    assert paid == [1]


def test_an_error_of_other_middleware_around_a_call_lists_the_changes(pay):
    @wrap_tool_call
    def guard(request, handler):
        if request.tool_call["args"] == {"n": 2}:
            raise PermissionError
        return handler(request)

    held = LangChain(["each n in range(4) { pay n=n }"], [pay], mode="sync")
    held.after = [guard]
    with pytest.raises(PermissionError) as caught:
        held.hold()
    assert caught.value.__notes__[0].splitlines()[1:] == [
        '  line 1: pay {"n": 0} (done)',
        '  line 1: pay {"n": 1} (done)',
        '  line 1: pay {"n": 2} (in doubt)',
    ]


def test_the_state_tells_the_changes_after_the_graph_has_ended_the_run(pay, paid):
    held = LangChain(["each n in range(99) { pay n=n }"], [pay])
    agent = held.agent()
    with pytest.raises(GraphRecursionError):
        agent.invoke({"messages": ["Go"]}, held.config | {"recursion_limit": 106})
    counted, *listed = changes_so_far(agent.get_state(held.config).values)
    assert counted == f"line 1: pay (done, {len(paid) - 50} in all)"
    assert listed == [f'line 1: pay {{"n": {n}}} (done)' for n in paid[-50:]]
