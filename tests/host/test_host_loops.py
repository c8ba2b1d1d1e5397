"""A loop that calls tools turn by turn, as Amplifier's do, with qplan's tools, providers and hooks."""

import asyncio
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.chat_server import THINKING

from qplan import HookResult, PermissionDenied, action

LOOP = """
    import json
    from amplifier_core import ChatRequest, Message, ToolSpec

    class Loop:
        async def execute(self, prompt, context, providers, tools, hooks, coordinator):
            provider = min(providers.values(), key=lambda each: getattr(each, "priority", 100))
            await context.add_message({"role": "user", "content": prompt})
            while True:
                specs = [
                    ToolSpec(name=tool.name, description=tool.description, parameters=tool.input_schema)
                    for tool in tools.values()
                ]
                messages = [Message(**each) for each in await context.get_messages_for_request()]
                response = await provider.complete(ChatRequest(messages=messages, tools=specs), extended_thinking=True)
                await hooks.emit("provider:response", {"usage": response.usage.model_dump()})
                calls = provider.parse_tool_calls(response)
                await context.add_message({
                    "role": "assistant",
                    "content": [block.model_dump() for block in response.content],
                    "tool_calls": [{"id": c.id, "tool": c.name, "arguments": c.get("arguments")} for c in calls],
                    "metadata": response.metadata,
                })
                if not calls:
                    return response.content[0].text
                for call in calls:
                    text = await self.call(call, tools, hooks, coordinator)
                    await context.add_message({"role": "tool", "tool_call_id": call.id, "content": text})

        async def call(self, call, tools, hooks, coordinator):
            about = {"tool_name": call.name, "tool_input": call.arguments}
            verdict = await coordinator.process_hook_result(await hooks.emit("tool:pre", about), "tool:pre")
            if verdict.action == "deny":
                return "Denied"
            result = await tools.get(call.name).execute(call.arguments)
            changed = (await hooks.emit("tool:post", about | {"result": result})).data["result"]
            return result.get_serialized_output() if changed is result else json.dumps(changed)

    async def mount(coordinator, config):
        await coordinator.mount("orchestrator", Loop())
"""
TOOLS = """
    from qplan import ModuleError, ReadPath, action

    class Notes:
        "Short notes."

        def __init__(self):
            self.texts = []

        @action
        def add(self, text: str) -> int:
            self.texts.append(text)
            return len(self.texts)

        @action(read_only=True)
        def all(self) -> list[str]:
            return self.texts

    @action(read_only=True)
    def size(path: ReadPath) -> int:
        with open(path) as file:
            return len(file.read())

    @action
    def pay() -> None:
        raise ModuleError("the line went dead", in_doubt=True)

    class Wrapped:
        name = "wrapped"
        description = "Takes its arguments wrapped, and gives a plain value."
        input_schema = {"properties": {"op": {"enum": ["echo"]}, "params": {"type": "object"}}, "required": ["op"]}

        def execute(self, input):
            return input
"""


@pytest.fixture
def converse(start, write, chat):
    """Has the model make these calls. Gives the session, and the result of each call as the model got it."""

    async def conversation(*calls, protocol="openai", more="", **options):
        write("loop.py", LOOP)
        write("tools.py", TOOLS)
        settings = f"""
            session: {{orchestrator: {{module: loop, source: loop.py}}}}
            providers: [{{module: provider-{protocol}-chat, config: {{model: m, base_url: "{chat.url}"}}}}]
            tools: [{{module: mine, source: tools.py}}, tool-http]
            {more}
        """
        chat.will_say(list(calls), "Done")
        async with await start(settings, **options) as session:
            assert await session.execute("Go") == "Done"
        messages = chat.requests[-1].body["messages"]
        results = messages[-1]["content"] if protocol == "anthropic" else messages[2:]
        return session, [each["content"] for each in results]

    return conversation


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
async def test_every_form_of_tool_is_offered_and_called(converse, chat, faulty, protocol):
    Path("a.txt").write_text("four")
    calls = [
        ("notes", {"op": "add", "text": 'say "${x}"'}),
        ("notes", {"op": "all"}),
        ("size", {"path": "a.txt"}),
        ("wrapped", {"op": "echo", "params": {"if": 1, "a-b": None}}),
        ("f_say", {"text": "hello"}),
    ]
    _, results = await converse(*calls, protocol=protocol, more=f"mcp: {{f: {faulty()}}}")
    assert results == ["1", json.dumps(['say "${x}"']), "4", json.dumps(calls[3][1]), "hello"]
    first, second = (each.body for each in chat.requests)
    tools = {each["name"]: each for each in (tool.get("function", tool) for tool in first["tools"])}
    assert "http" in tools and all(re.fullmatch(r"[\w-]{1,64}", name) for name in tools)
    schema = tools["notes"]["input_schema" if protocol == "anthropic" else "parameters"]
    assert (schema["properties"]["op"]["enum"], schema["required"]) == (["add", "all"], ["op"])
    assert "op=add takes text" in tools["notes"]["description"]
    if protocol == "anthropic":
        assert second["messages"][1]["content"][0] == THINKING


async def test_arguments_and_permissions_are_checked_as_in_a_plan(converse, chat):
    session, results = await converse(
        ("notes", {"op": "add"}),
        ("notes", {"op": "add", "text": "a", 'b=1\nnotes add text="b"\n#': 1}),
        ("size", {"path": "bundle.md/../../outside"}),
        ("http", {"op": "get", "url": chat.url}),
        ("pay", {}),
    )
    expected = ["needs the argument 'text'", "Error", "may not read", "may not connect", "may have had its effect"]
    assert [words in result for words, result in zip(expected, results)] == [True] * 5, results
    assert session.coordinator.get("tools", "notes").texts == []


async def test_our_hooks_guard_a_loops_calls_once_each(converse, faulty, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "open-sesame")
    asked = []
    _, results = await converse(
        ("notes", {"op": "add", "text": "open-sesame"}),
        ("notes", {"op": "all"}),
        ("f_say", {"text": "hello"}),
        more=f"""hooks: [hooks-redact, {{module: hooks-approve, config: {{deny: [f.say]}}}}]
            mcp: {{f: {faulty()}}}""",
        approver=lambda approval: asked.append(approval.message) or True,
    )
    assert asked == ["Allow 'notes add'?"]
    assert (results[0], json.loads(results[1])["output"], results[2]) == ("1", ["[hidden]"], "Denied")


async def test_the_provider_with_the_lowest_priority_is_used(start, chat):
    entries = [
        {"module": "provider-openai-chat", "instance_id": name, "config": {"model": name, "base_url": chat.url} | more}
        for name, more in (("plain", {}), ("spare", {"priority": 200}), ("best", {"priority": "${RANK:1}"}))
    ]
    chat.will_say('ai "Hello" -> said\nreturn said', "Hi")
    async with await start(f"providers: {json.dumps(entries)}") as session:
        assert await session.execute("Greet") == "Hi"
        assert list(session.coordinator.get("providers")) == ["best", "plain", "spare"]
    assert [each.body["model"] for each in chat.requests] == ["best", "best"]


async def test_a_hook_that_rewrites_the_prompt_for_the_logs_does_not_change_the_task(start, chat):
    chat.will_say("return 1")
    async with await start(
        f"providers: [{{module: provider-openai-chat, config: {{model: m, base_url: '{chat.url}'}}}}]"
    ) as session:
        session.coordinator.hooks.register("prompt:submit", lambda *_: HookResult("modify", {"prompt": "Mail [PII]"}))
        await session.execute("Mail bo@example.com")
    assert chat.heard().endswith("Mail bo@example.com")


async def test_a_hook_finds_the_tool_and_can_still_write_the_payload_as_json(start):
    @action(read_only=True)
    def peek() -> int:
        return 1

    peek.require_approval = True
    seen = []
    async with await start("hooks: [hooks-approve]", approver=lambda _: False) as session:
        await session.coordinator.mount("tools", peek)
        session.coordinator.hooks.register("tool:pre", lambda _, data: HookResult("modify", data=dict(data)))
        session.coordinator.hooks.register(
            "tool:pre", lambda _, data: seen.append((data.get("tool_obj"), json.dumps(data)))
        )
        with pytest.raises(PermissionDenied, match="not approved"):
            await session.run("peek")
    assert seen[0][0] is peek


@pytest.mark.parametrize("asked", ["approver", "approval_system"])
@pytest.mark.parametrize(("defaults", "is_made"), [(["allow"], True), (["deny"], False), (["allow", "deny"], False)])
async def test_a_hooks_default_holds_when_nobody_answers_in_time(start, asked, defaults, is_made):
    async def slow_no(*_):
        await asyncio.sleep(0.3)
        return False

    person = slow_no if asked == "approver" else SimpleNamespace(request_approval=slow_no)
    async with await start("", **{asked: person}) as session:
        for default in defaults:
            verdict = HookResult("ask_user", approval_timeout=0.01, approval_default=default)
            session.coordinator.hooks.register("tool:pre", lambda *_, verdict=verdict: verdict)
        outcome = await session.coordinator.process_hook_result(
            await session.coordinator.hooks.emit("tool:pre", {}), ""
        )
        assert (outcome.action == "continue") is is_made
        [result] = await asyncio.gather(session.run("echo v=1"), return_exceptions=True)
        assert isinstance(result, PermissionDenied) is not is_made
