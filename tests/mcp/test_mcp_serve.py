import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from qplan import ExecutionContext, Limits, ModuleRegistry, QPlanError, RunStore, Trusted, action
from qplan.mcp.http import Address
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
    async with Client(StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))) as client:

        async def run(plan, **params):
            reply = await client.call_tool("run_plan", {"plan": plan, "params": params})
            assert json.loads(reply.content[0].text) == reply.structured_content
            assert reply.is_error == bool(reply.structured_content["error"])
            return reply.structured_content

        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert "Twice a number." in tools["run_plan"].description
        assert "f.say" in (await client.call_tool("plan_guide", {})).content[0].text
        answer = await run('double n=n -> d; f.say text="got ${d}" -> said; print said; return d', n=21)
        assert (answer["status"], answer["result"], answer["output"]) == ("completed", 42, "got 42\n")
        assert (await run("half -> text; return text"))["result"] == "?"
        for plan, status, message in [
            ("doubel n=1", "invalid", "did you mean 'double'"),
            ('file write path="servers.json" data=""', "invalid", "loaded from"),
            ("each n in range(10) { double n=n }", "failed", "calls limit"),
            ("f.die", "failed", "a hook denied"),
            ("f.refuse", "failed", "needs a person"),
        ]:
            answer = await run(plan)
            assert answer["status"] == status and message in str([answer["error"], answer["diagnostics"]])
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
        assert (await answer("run_plan", plan="set x = 1"))["variables"] == {"x": {"shape": "int"}}
        failed = await answer("run_plan", plan='print "so far"\nfail "no"')
        assert (failed["output"], failed["error"]["line"]) == ("so far\n", 2)
        assert (await answer("run_plan", plan="return range(20000)"))["result"]["too_large"] == "108,891 characters"
        assert "is missing" in (await answer("run_plan", plan='@params "n"\nreturn n'))["diagnostics"][0]["message"]
        for tool, arguments in [("run_plan", {}), ("run_plan", {"plan": "", "params": [1]}), ("other", {"plan": ""})]:
            assert (await answer(tool, **arguments))["status"] == "invalid"


def shop():
    """A registry, and the refunds that it has made."""
    made = []

    @action
    async def refund(order: int, ctx: ExecutionContext) -> str:
        "Give the money for an order back."
        if not await ctx.approve(f"Refund {order}?", {"order": order}):
            raise ValueError("not approved")
        made.append(order)
        return "refunded"

    return ModuleRegistry([refund], stdlib="pure"), made


def answering(asked, *actions):
    """A client's user, who answers with these and then accepts."""
    answers = iter(actions)

    async def answer(_, form):
        asked.append(form.message)
        return types.ElicitResult(action=next(answers, "accept"))

    return answer


async def answer_to(client, plan, tool="run_plan", **more):
    return (await client.call_tool(tool, {"plan": plan, **more})).structured_content


async def test_the_tools_and_their_annotations():
    registry, made = shop()
    async with Client(plan_server(registry)) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools if not tool.annotations.read_only_hint] == ["run_plan"]
        assert "refund order=int" in (await client.call_tool("find_modules", {"query": "money back"})).content[0].text
        refused = await answer_to(client, "if false { refund order=1 }", "run_read_only_plan")
        assert (refused["status"], made) == ("invalid", [])
        assert (await answer_to(client, "set n = 2", "run_read_only_plan"))["status"] == "completed"
        assert (await answer_to(client, "return n + 1"))["result"] == 3


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_no_client_sees_anothers_variables(mode):
    server = plan_server(ModuleRegistry())
    async with Client(server, mode=mode) as one, Client(server, mode=mode) as other:
        await answer_to(one, "set secret = 7")
        assert (await answer_to(other, "return secret"))["status"] == "invalid"
        assert (await answer_to(one, "return secret"))["result"] == 7


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("loop", ["each", "parallel each"])
async def test_approvals_go_to_the_client_and_nothing_is_done_twice(mode, loop):
    registry, made = shop()
    asked = []
    user = answering(asked, "accept", "decline", "cancel")
    async with Client(plan_server(registry), mode=mode, elicitation_callback=user) as client:
        answer = await answer_to(
            client, loop + ' n in [1, 2, 3, 4] { step id="s" onError="continue" { refund order=n } }'
        )
    assert (answer["status"], made) == ("completed", [1, 4])
    assert asked[0] == 'Refund 1?\n{\n  "order": 1\n}' and len(asked) == 4


async def test_an_answer_counts_once_and_a_paused_plan_ends_with_its_client():
    registry, made = shop()
    call = ("run_plan", {"plan": "refund order=1; refund order=2"})
    async with Client(plan_server(registry), elicitation_callback=answering([])) as client:
        first = await client.session.call_tool(*call, allow_input_required=True)
        yes = {"input_responses": {"approval": types.ElicitResult(action="accept")}, "allow_input_required": True}
        await client.session.call_tool(*call, request_state=first.request_state, **yes)
        again = await client.session.call_tool(*call, request_state=first.request_state, **yes)
        assert "no longer open" in again.content[0].text
    assert made == [1] and len(asyncio.all_tasks()) == 1


async def test_with_a_store_a_run_waits_where_the_client_cannot_ask():
    registry, made = shop()
    store = RunStore("runs.db")
    async with Client(plan_server(registry, store=store)) as client:
        await answer_to(client, "set n = 5")
        answer = await answer_to(client, "refund order=n")
    assert (answer["status"], made) == ("waiting", [])
    await store.approve(answer["run_id"])
    await store.resume(answer["run_id"], registry=registry)
    assert made == [5]


async def test_images_go_back_as_images():
    picture = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
    plan = 'return {shot: picture, odd: picture + {data: "not base64!"}}'
    async with Client(plan_server(ModuleRegistry())) as client:
        reply = await client.call_tool("run_plan", {"plan": plan, "params": {"picture": picture}})
    assert reply.content[1:] == [types.ImageContent(data=picture["data"], mime_type="image/png")]
    assert reply.structured_content["result"]["shot"] == {"type": "image", "mimeType": "image/png", "attached": 1}


@contextmanager
def over_http(*arguments, token=""):
    command = [sys.executable, *SERVE, "--http", "127.0.0.1:0", *arguments]
    streams = {"stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, env=os.environ | {"QPLAN_TOKEN": token}, **streams) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()
        assert (process.wait(20), process.stderr.read().count("Traceback")) == (128 + signal.SIGTERM, 0)
    assert Path("cleaned").exists()


async def test_clients_over_http(write):
    write("tools.py", TOOLS)
    asked = []
    progress = []

    async def note(done, total, message):
        progress.append((done, message))

    with over_http("--store", "runs.db") as url:
        async with Client(url, elicitation_callback=answering(asked)) as one, Client(url) as other:
            plan = 'double n=2 -> four\nsleep ms=150\napprove message="Go on?"\ndouble n=four'
            reply = await one.call_tool("run_plan", {"plan": plan}, progress_callback=note)
            assert (reply.structured_content["status"], asked) == ("completed", ["Go on?"])
            assert progress == sorted(set(progress)) and progress[-1] == (4, "double (line 4)")
            assert (await answer_to(one, "return four"))["result"] == 4
            assert (await answer_to(other, "return four"))["status"] == "invalid"
        async with Client(url, mode="2026-07-28", elicitation_callback=answering(asked)) as sessionless:
            name = (await answer_to(sessionless, 'approve message="Sure?"; set x = 1'))["conversation"]
            assert (await answer_to(sessionless, "return x", conversation=name))["result"] == 1
            assert (await answer_to(sessionless, "return x"))["status"] == "invalid"
            assert "is over" in (await answer_to(sessionless, "return 1", conversation="x"))["error"]["message"]
        assert httpx.post(url, json={}, headers={"Origin": "https://page.example"}).status_code == 403
        assert httpx.post(url, json={}, headers={"Host": "page.example"}).status_code == 421
    assert (await RunStore("runs.db").show(reply.structured_content["run_id"])).status == "completed"


async def test_a_token_is_asked_of_every_request(write):
    write("tools.py", TOOLS)
    bearer = {"Authorization": "Bearer open-sesame"}
    with over_http(token="open-sesame") as url:
        for headers in ({}, {"Authorization": "Bearer open-sesam"}, {"Authorization": "Basic open-sesame"}):
            assert httpx.post(url, json={}, headers=headers).status_code == 401
        assert httpx.post(url, json={}, headers=bearer | {"Origin": "null"}).status_code == 403
        async with (
            httpx2.AsyncClient(headers=bearer) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            assert (await answer_to(client, "return 1"))["result"] == 1


@pytest.mark.parametrize(
    ("text", "token", "message"),
    [("0.0.0.0:80", None, "needs a bearer token"), ("localhost:80", "abc", "easy to guess"), ("80", None, "HOST:PORT")],
)
def test_an_address_that_is_refused(text, token, message):
    with pytest.raises(QPlanError, match=message):
        Address.read(text, token)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_review_is_one_question_to_the_client(mode):
    asked = []
    plan = 'each name in ["a", "b"] { file write path="${name}.txt" data=name }'
    server = plan_server(ModuleRegistry(), review=True)
    async with Client(server, mode=mode) as unable:
        assert "cannot ask" in (await answer_to(unable, plan))["error"]["message"]
    async with Client(server, mode=mode, elicitation_callback=answering(asked, "decline")) as client:
        assert (await answer_to(client, plan))["error"]["code"] == "rejected" and not Path("a.txt").exists()
        assert (await answer_to(client, plan))["status"] == "completed" and Path("b.txt").exists()
    assert len(asked) == 2 and '2 │ "b.txt" │ "b"' in asked[0]


async def test_a_review_waits_in_the_store_where_the_client_cannot_ask():
    store = RunStore("runs.db")
    async with Client(plan_server(ModuleRegistry(), review=True, store=store)) as client:
        answer = await answer_to(client, 'file write path="a.txt" data="a"')
    assert answer["status"] == "waiting" and not Path("a.txt").exists()
    await store.approve(answer["run_id"])
    await store.resume(answer["run_id"])
    assert Path("a.txt").exists()


async def test_params_are_outside_data_once_the_model_has_seen_some():
    paid = []

    @action(read_only=True)
    def bill() -> str:
        return "ZZ99"

    @action
    def transfer(iban: Trusted[str]) -> None:
        paid.append(iban)

    async with Client(plan_server(ModuleRegistry([bill, transfer]))) as client:

        async def status(tool, plan, **params):
            return (await client.call_tool(tool, {"plan": plan, "params": params})).structured_content["status"]

        assert await status("run_plan", "transfer iban=to", to="AA11") == "completed"
        assert await status("run_plan", "bill -> text; return text") == "completed"
        assert await status("run_plan", "transfer iban=to", to="ZZ99") == "invalid"
    assert paid == ["AA11"]
