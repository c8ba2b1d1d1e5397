import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from qplan import Limits, ModuleRegistry
from qplan.mcp.server import plan_server

TOOLS = """
    import os
    from qplan import action

    print("a module that prints as it is imported")
    os.system("echo and starts a program that does")

    @action
    def double(n: int) -> int:
        "Twice a number."
        print("and as it runs")
        return 2 * n

    async def mount(coordinator, config):
        await coordinator.mount("tools", action(id="half", pure=True)(lambda: chr(0xD83D)))
        await coordinator.mount("tools", double)
        return lambda: print("and as it ends") or open("cleaned", "w").close()
"""
SERVE = ["-m", "qplan", "serve", "-m", "tools.py"]


async def test_the_sdks_client_runs_plans_through_qplan_serve(write, faulty, caplog):
    write("tools.py", TOOLS)
    write("servers.json", json.dumps({"mcpServers": {"f": faulty()}}))
    write("bundle.yaml", "hooks: [{module: hooks-approve, config: {allow: [double, f.say, file], deny: [f.die]}}]")
    arguments = [*SERVE, "--mcp", "servers.json", "--bundle", "bundle.yaml", "--limit", "calls=9"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:

        async def run(plan, **params):
            reply = await client.call_tool("run_plan", {"plan": plan, "params": params})
            assert json.loads(reply.content[0].text) == reply.structured_content
            assert reply.is_error == ("error" in reply.structured_content)
            return reply.structured_content

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert "Twice a number." in tools["run_plan"].description
        assert "f.say" in (await client.call_tool("plan_guide", {})).content[0].text
        answer = await run('double n=n -> d; f.say text="got ${d}" -> said; print said; return d', n=21)
        assert answer == {"status": "completed", "result": 42, "output": "got 42\n"}
        assert (await run("half -> text; return text"))["result"] == "?"
        for plan, status, message in [
            ("doubel n=1", "invalid", "did you mean 'double'"),
            ('file write path="servers.json" data=""', "invalid", "loaded from"),
            ("each n in range(10) { double n=n }", "failed", "calls limit"),
            ("f.die", "failed", "a hook denied"),
            ("f.refuse", "failed", "needs a person's approval"),
        ]:
            answer = await run(plan)
            assert answer["status"] == status and message in answer["error"]["message"]
    assert Path("cleaned").exists()
    assert "Failed to parse" not in caplog.text


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_with_its_cleanups(write, ending):
    write("tools.py", TOOLS)
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *SERVE], text=True, **pipes) as process:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}), file=process.stdin)
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "qplan"
        process.send_signal(ending)
        assert process.wait(20) == 128 + ending
        assert process.stdout.read() == "" and "Traceback" not in process.stderr.read()
    assert Path("cleaned").exists()


async def test_what_a_client_gets_back():
    async with Client(plan_server(ModuleRegistry(), limits=Limits())) as client:

        async def answer(tool, **arguments):
            return (await client.call_tool(tool, arguments)).structured_content

        checked = await answer("check_plan", plan='file write path="a.txt" data="x"')
        assert checked["status"] == "valid" and "a.txt" in str(checked["effects"]) and not Path("a.txt").exists()
        assert (await answer("run_plan", plan="set x = 1"))["variables"] == {"x": 1}
        failed = await answer("run_plan", plan='print "so far"\nfail "no"')
        assert (failed["output"], failed["error"]["line"]) == ("so far\n", 2)
        assert (await answer("run_plan", plan="return range(20000)"))["result"]["too_large"] == "128,890 characters"
        assert "is missing" in (await answer("run_plan", plan='@params "n"\nreturn n'))["error"]["message"]
        for tool, arguments in [("run_plan", {}), ("run_plan", {"plan": "", "params": [1]}), ("other", {"plan": ""})]:
            assert (await answer(tool, **arguments))["status"] == "invalid"
