"""Modules that are written against amplifier-core, and know nothing of qplan."""

import subprocess
import sys

import pytest

from qplan import PermissionDenied
from qplan.host.errors import MountError

PROJECT = """
    [project]
    name = "amplifier-module-tool-stock"
    version = "1.0"
    dependencies = ["amplifier-core"]

    [project.entry-points."amplifier.modules"]
    tool-stock = "amplifier_module_tool_stock:mount"
"""
STOCK = """
    from amplifier_core import HookResult, ModuleCoordinator, ToolResult

    __amplifier_module_type__ = "tool"

    class StockTool:
        name, description = "stock", "Counts and takes items."
        input_schema = {
            "type": "object",
            "properties": {"operation": {"type": "string", "enum": ["count", "take"]}, "item": {"type": "string"}},
            "required": ["operation", "item"],
        }

        def __init__(self, items):
            self.items, self.closed = items, False

        async def execute(self, input: dict) -> ToolResult:
            if input["item"] not in self.items:
                return ToolResult(success=False, error={"message": "unknown item", "code": 404})
            self.items[input["item"]] -= input["operation"] == "take"
            return ToolResult(success=True, output={"left": self.items[input["item"]]})

    async def guard(event, data) -> HookResult:
        item = data["tool_input"].get("item", "")
        if item == "gold":
            return HookResult(action="deny", reason="not for sale")
        if item.isupper():
            return HookResult(action="modify", data=data | {"tool_input": data["tool_input"] | {"item": item.lower()}})
        return HookResult(action="continue")

    async def mount(coordinator: ModuleCoordinator, config: dict | None = None):
        tool = StockTool(config["items"])
        await coordinator.mount("tools", tool, name=tool.name)
        coordinator.hooks.register("tool:pre", guard, priority=5, name="stock-guard")
        coordinator.register_capability("stock.session", coordinator.session_id)

        async def cleanup():
            tool.closed = True

        return cleanup
"""
LOOP = """
    from amplifier_core import ChatRequest, ChatResponse, Message, TextBlock, ToolCall
    from amplifier_core.events import TOOL_PRE

    class Provider:
        name = "scripted"

        async def complete(self, request: ChatRequest, **kwargs) -> ChatResponse:
            words = " ".join(message.content for message in request.messages)
            call = ToolCall(id="1", name="f.say", arguments={"text": words})
            return ChatResponse(content=[TextBlock(text="Calling")], tool_calls=[call])

    class Loop:
        async def execute(self, prompt, context, providers, tools, hooks, coordinator=None) -> str:
            await context.add_message({"role": "user", "content": prompt})
            messages = [Message(**each) for each in await context.get_messages_for_request()]
            [call] = (await providers["scripted"].complete(ChatRequest(messages=messages))).tool_calls
            verdict = await hooks.emit(TOOL_PRE, {"tool_name": call.name, "tool_input": call.arguments})
            verdict = await coordinator.process_hook_result(verdict, TOOL_PRE, call.name)
            if verdict.action == "deny":
                return verdict.reason
            return (await tools[call.name].execute(call.arguments)).get_serialized_output()

    async def mount(coordinator, config):
        await coordinator.mount("orchestrator", Loop())
        await coordinator.mount("providers", Provider(), name="scripted")
"""


@pytest.fixture
def project(write):
    write("stock/amplifier_module_tool_stock/__init__.py", STOCK)
    return write("stock/pyproject.toml", PROJECT).parent


@pytest.mark.parametrize("found_by", ["path", "git", "entry point"])
async def test_it_mounts_and_runs_unchanged(start, project, git, install, found_by):
    module, source = "tool-stock", {"path": "./stock", "entry point": "null"}.get(found_by)
    if found_by == "git":
        source = git(project, "v1") + "@v1"
    elif found_by == "entry point":
        # An id that only the entry point can lead to the package.
        module = "tool-store"
        (project / "pyproject.toml").write_text(PROJECT.replace("tool-stock =", "tool-store ="))
        install(project)
    plan = """
        stock take item="TEA" -> taken
        step id="other" onError="continue" { stock count item="jam" }
        return [taken.left, other.error.code]
    """
    settings = f"tools: [{{module: {module}, source: {source}, config: {{items: {{tea: 3, gold: 1}}}}}}]"
    async with await start(settings, session_id="shop") as session:
        tool = session.coordinator.get("tools", "stock")
        assert (await session.run(plan)).result == [2, 404]
        with pytest.raises(PermissionDenied, match="not for sale"):
            await session.run('stock take item="gold"')
        assert (tool.items, tool.closed) == ({"tea": 2, "gold": 1}, False)
        assert session.coordinator.get_capability("stock.session") == "shop"
    assert tool.closed


def test_the_same_module_mounts_on_amplifiers_own_coordinator(project):
    code = """
import asyncio, os
from amplifier_core import ModuleCoordinator
from amplifier_module_tool_stock import mount
async def main():
    coordinator = ModuleCoordinator()
    await mount(coordinator, {"items": {"tea": 3}})
    result = await coordinator.get("tools", "stock").execute({"operation": "take", "item": "tea"})
    print(result.output, flush=True)
    os._exit(0)  # its runtime can crash as Python exits
asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=project, text=True) == "{'left': 2}\n"


@pytest.mark.parametrize(("approved", "answer"), [(True, "Be brief. Hello"), (False, "not approved: Allow 'f.say'?")])
async def test_an_orchestrator_and_a_provider_with_our_context_hooks_and_mcp(start, write, faulty, approved, answer):
    write("loop.py", LOOP)
    settings = f"""
        session: {{orchestrator: {{module: loop, source: loop.py}}}}
        hooks: [hooks-approve]
        mcp: {{f: {faulty()}}}
    """
    async with await start(settings, "Be brief.", approver=lambda approval: approved) as session:
        assert await session.execute("Hello") == answer


async def test_without_amplifier_core_the_error_names_the_extra(start, project, monkeypatch):
    monkeypatch.setitem(sys.modules, "amplifier_core", None)
    with pytest.raises(MountError, match="extra `amplifier`"):
        await start("tools: [{module: tool-stock, source: ./stock}]")
