import asyncio
import subprocess
import sys
from types import SimpleNamespace

import pytest

from qplan import Coordinator, HookResult, PlanFailed, PlanInvalid, Planner, ToolResult, action
from qplan.host.builtin.contexts import FileContext, MemoryContext
from qplan.host.errors import MountError
from qplan.host.protocols import Context, Tool
from qplan.host.wiring import registry_for
from qplan.testing import TestCoordinator


class Echo:
    name, description = "repeat", "Gives its text back."
    input_schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}

    async def execute(self, input):
        if not input["text"]:
            return ToolResult(success=False, error={"message": "nothing to repeat", "code": 400})
        return ToolResult(output=input["text"])


def test_protocols_are_implemented_not_inherited():
    assert isinstance(Echo(), Tool) and isinstance(MemoryContext(), Context)
    assert not isinstance(MemoryContext(), Tool)


async def test_a_tool_runs_under_the_name_it_was_mounted_with():
    coordinator = TestCoordinator()
    await coordinator.mount("tools", Echo(), name="parrot")
    assert (await coordinator.run('parrot text="hi" -> said')).get("said") == "hi"
    with pytest.raises(PlanFailed, match="module parrot: nothing to repeat") as failed:
        await coordinator.run('parrot text=""')
    assert failed.value.code == 400


async def test_two_tools_of_one_name():
    coordinator = Coordinator()
    await coordinator.mount("tools", Echo())
    with pytest.raises(MountError, match="two tools are named 'repeat'"):
        await coordinator.mount("tools", Echo())
    with pytest.raises(ValueError, match="did you mean 'tools'"):
        await coordinator.mount("tool", Echo())
    assert coordinator.get("tools", "other") is None


async def test_the_registry_follows_mounting_and_unmounting(start):
    async with await start("") as session:
        session.registry.register(action(id="mine")(lambda: 1))
        await session.coordinator.mount("tools", Echo())
        await session.coordinator.mount("tools", Echo(), name="math")
        assert (await session.run('repeat text="a" -> a; math text="b" -> b')).to_dict() == {"a": "a", "b": "b"}
        await session.coordinator.unmount("tools", "repeat")
        await session.coordinator.unmount("tools", "math")
        assert (await session.run("mine -> a; math add a=1 b=1 -> b")).to_dict() == {"a": 1, "b": 2}
        with pytest.raises(PlanInvalid, match="repeat"):
            await session.run('repeat text="a"')


async def test_cleanups_run_once_last_first_and_past_an_error_or_a_cancellation(caplog):
    coordinator, ran, entered = Coordinator({"api_key": "hunter2-hunter2"}), [], asyncio.Event()

    def broken():
        raise OSError("cannot log out hunter2-hunter2")

    async def hung():
        entered.set()
        await asyncio.Event().wait()

    for cleanup in (lambda: ran.append("first"), broken, hung, lambda: ran.append("last")):
        coordinator.register_cleanup(cleanup)
    cleaning = asyncio.create_task(coordinator.cleanup())
    await entered.wait()
    cleaning.cancel()
    with pytest.raises(asyncio.CancelledError):
        await cleaning
    await coordinator.cleanup()
    assert ran == ["last", "first"]
    assert "cannot log out [hidden]" in caplog.text


async def test_contributions_leave_out_nothing_and_failures():
    coordinator = Coordinator()
    for callback in (lambda: 1, lambda: None, lambda: 1 / 0, lambda: asyncio.sleep(0, 2)):
        coordinator.register_contributor("numbers", "test", callback)
    assert await coordinator.collect_contributions("numbers") == [1, 2]


@pytest.mark.parametrize(("answer", "action"), [("Allow once", "continue"), ("Deny", "deny"), ("Disallow", "deny")])
async def test_an_orchestrator_has_a_question_put_to_the_approval_system(answer, action):
    system = SimpleNamespace(request_approval=lambda prompt, options, timeout, default: asyncio.sleep(0, answer))
    verdict = await Coordinator(approval_system=system).process_hook_result(HookResult("ask_user"), "tool:pre")
    assert verdict.action == action
    assert (await Coordinator().process_hook_result(HookResult("ask_user"), "tool:pre")).action == "deny"


async def test_a_request_drops_whole_turns_from_the_start():
    context = MemoryContext()
    for role, content in [("system", "s"), ("user", "a" * 400), ("tool", "b"), ("user", "c"), ("assistant", "d")]:
        await context.add_message({"role": role, "content": content})
    assert len(await context.get_messages_for_request()) == 5
    for budget in (50, 1):
        assert [each["content"] for each in await context.get_messages_for_request(budget)] == ["s", "c", "d"]


async def test_a_file_context_comes_back_by_session_id(start, tmp_path):
    settings = "session: {context: {module: context-file, config: {path: chats}}}"
    async with await start(settings, "Old rules.", session_id="../web") as session:
        await session.coordinator.get("context").add_message({"role": "user", "content": "Grüße\u2028"})
        with pytest.raises(PlanInvalid, match="may not write"):
            await session.run('file write path="chats/..%2Fweb.jsonl" data="x"')
    (file,) = (tmp_path / "chats").iterdir()
    assert file.stat().st_mode & 0o077 == 0
    async with await start(settings, "New rules.", session_id="../web") as session:
        messages = await session.coordinator.get("context").get_messages_for_request()
    assert [each["content"] for each in messages] == ["New rules.", "Grüße\u2028"]


async def test_a_file_context_survives_a_torn_write_but_not_damage(write):
    path = write("chat.jsonl", '{"role": "user", "content": "a"}\n{"role": "us')
    await FileContext(path).add_message({"role": "user", "content": "b"})
    assert [each["content"] for each in await FileContext(path).get_messages()] == ["a", "b"]
    with pytest.raises(MountError, match="line 1 is not a message"):
        FileContext(write("chat.jsonl", "junk\n{}\n"))


def test_a_plain_run_loads_none_of_this_and_a_session_no_sdk():
    code = """
import asyncio, sys, qplan
qplan.run_qplan_sync("math add a=1 b=2 -> x")
assert not [name for name in sys.modules if name.startswith(("qplan.host", "yaml"))]
from qplan.host.bundle_files import open_session
async def main():
    async with open_session() as session:
        await session.run("math add a=1 b=2 -> x")
asyncio.run(main())
assert not {"mcp", "amplifier_core", "pydantic"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_a_users_own_ai_stays_as_providers_come_and_go():
    async with TestCoordinator() as coordinator:
        registry_for(coordinator).register(action(id="ai")(lambda: "mine"), replace=True)
        await coordinator.mount("providers", object(), "model")
        assert (await coordinator.run("ai -> said")).get("said") == "mine"
        await coordinator.unmount("providers", "model")
        assert (await coordinator.run("ai -> said")).get("said") == "mine"


async def test_a_wrong_option_is_named_before_any_work(start, chat):
    async with await start("") as session:
        for attempt in (session.run, TestCoordinator().run, Planner(chat.will_say()).run):
            with pytest.raises(TypeError, match="no option 'parms'"):
                await attempt("return 1", parms={})
        with pytest.raises(TypeError, match="option layers must be"):
            session.run_options(layers=print)
    assert chat.requests == []
