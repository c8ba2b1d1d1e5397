import asyncio
import http.server
import json
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from qplan import ModuleRegistry, PlanFailed, PlanInvalid, action, connect_mcp, run_qplan
from qplan.host.errors import BundleError, MountError
from qplan.mcp.config import load_servers

SHOP = Path(__file__).parent / "servers" / "shop.py"


async def result(registry, plan):
    return (await run_qplan(plan, registry=registry)).result


async def handled(registry, call):
    """The error that a step gets from a call."""
    return await result(registry, f'step id="s" onError="continue" {{ {call} }}\nreturn s.error')


async def test_the_reference_servers_from_a_bundle(start, write, git, program, tmp_path):
    write("repo/a.txt", "one")
    git(tmp_path / "repo", "v1")
    for setting in (["user.name", "Test"], ["user.email", "test@example.com"]):
        subprocess.run(["git", "-C", "repo", "config", *setting], check=True)
    write("repo/b.txt", "two")
    servers = {name: {"command": program(f"mcp-server-{name}")} for name in ("time", "git")}
    write("servers.json", json.dumps({"mcpServers": servers}))
    plan = """
        time.convert_time source_timezone="UTC" time="12:00" target_timezone="Asia/Tokyo" -> there
        git.git_add repo_path="repo" files=["b.txt"]
        git.git_commit repo_path="repo" message="At ${there.target.datetime[11:16]} in Tokyo"
        git.git_log repo_path="repo" max_count=1 -> log
        step id="mars" onError="continue" { time.get_current_time timezone="Mars/Base" }
    """
    asked, before = [], psutil.Process().children()

    def approver(approval):
        asked.append(approval.message)
        return True

    async with await start("mcp: servers.json\nhooks: [hooks-approve]", approver=approver) as session:
        ctx = await session.run(plan)
        with pytest.raises(PlanInvalid, match="did you mean 'timezone'"):
            await session.run('time.get_current_time timezon="UTC"')
        with pytest.raises(PlanInvalid, match="loaded from"):
            await session.run('file write path="servers.json" data=""')
    assert "At 21:00 in Tokyo" in ctx.get("log") and "Mars/Base" in ctx.get("mars.error.message")
    assert asked == ["Allow 'git.git_add'?", "Allow 'git.git_commit'?"]
    assert subprocess.check_output(["git", "-C", "repo", "status", "--short"]) == b""
    assert psutil.Process().children() == before


@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
async def test_an_sdk_server_over_http(serve, port, transport, path):
    process = serve(sys.executable, SHOP, transport, port)
    url, headers = f"http://127.0.0.1:{port}/{path}", {"Authorization": "Bearer open-sesame"}
    with pytest.raises(MountError, match='HTTP 404: check its "url"'):
        async with connect_mcp({"shop": {"type": transport, "url": url + "x"}}):
            pass
    async with connect_mcp({"shop": {"type": transport, "url": url, "headers": headers}}) as registry:
        plan = """
            shop.prices items=["tea", "milk"] -> prices
            shop.orders.place lines=[{item: "tea", count: 2}, {item: "milk"}] -> order
            shop.door open reason="morning" -> door
            shop.logo -> logo
            shop.catalog -> catalog
            shop.token -> token
            parallel each n in range(3) -> met { shop.meet -> ok; yield ok }
            return [sum(prices), order, door, logo, len(catalog), token, met]
        """
        assert await result(registry, plan) == [
            3.5,
            {"pieces": 3, "note": None},
            "open: morning",
            ["The logo:", {"type": "image", "data": "cG5n", "mimeType": "image/png"}],
            2_000_000,
            "Bearer open-sesame",
            [True] * 3,
        ]
        for slip, message in [
            ("shop.orders.place lines=[] -> order; return order.peices", "did you mean 'pieces'"),
            ('shop.orders.place lines=[{item: "tea", count: "few"}]', "must be a whole number"),
            ("shop.door opn", "did you mean 'open'"),
        ]:
            with pytest.raises(PlanInvalid, match=message):
                await result(registry, slip)
        assert "no such item" in (await handled(registry, 'shop.prices items=["unicorn"]'))["message"]
        stalled = asyncio.ensure_future(handled(registry, "shop.stall"))
        await result(registry, "shop.logo")
        process.kill()
        assert (await stalled)["code"] == "closed"
        assert (await handled(registry, "shop.logo"))["code"] == "closed"
        process = await asyncio.to_thread(serve, sys.executable, SHOP, transport, port)
        assert await result(registry, "shop.door close -> door; return door") == "close: none"
        process.kill()
        process.wait()
    with pytest.raises(MountError, match=r"cannot be reached at 127\.0\.0\.1"):
        async with connect_mcp({"shop": {"type": transport, "url": url}}):
            pass


@pytest.mark.parametrize("transport", ["http", "sse"])
@pytest.mark.parametrize(
    ("status", "message"),
    [(401, 'HTTP 401: check its "headers"'), (200, 'does not speak MCP.*"url"'), (None, "no answer in 0.5 seconds")],
)
async def test_a_web_server_that_is_no_open_mcp_server(transport, status, message):
    done = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            if status is None:
                return done.wait()
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/?token=open-sesame"
        try:
            with pytest.raises(MountError, match=message) as refused:
                wait = 30 if status else 0.5
                async with connect_mcp({"web": {"type": transport, "url": url, "startupTimeoutSeconds": wait}}):
                    pass
        finally:
            done.set()
            server.shutdown()
    assert "open-sesame" not in str(refused.value)


async def test_pages_names_text_and_environment(faulty, monkeypatch):
    monkeypatch.setenv("OTHER_SECRET", "not for servers")
    async with connect_mcp({"my server": faulty()}) as registry:
        assert await result(registry, "my_server._3d_view_all -> x; return x") == "3d/view all"
        for text, value in [('{"a": [1]}', {"a": [1]}), ("[FILE] a", "[FILE] a"), ("007", "007")]:
            assert await result(registry, f"my_server.say text='{text}' -> x; return x") == value
        environment = await result(registry, "my_server.environment -> x; return x")
    assert environment["API_KEY"] == "open-sesame" and "OTHER_SECRET" not in environment
    assert (await handled(registry, "my_server.say"))["code"] == "closed"


@pytest.mark.parametrize(
    ("tool", "code", "message", "goes_on"),
    [
        ("die", "closed", "has stopped", False),
        ("ignore", "timeout", "no answer in 1 seconds; raise its timeoutSeconds", True),
        ("refuse", -32602, "not today", True),
        ("fail", None, "the key [hidden] has expired", True),
        ("lie", "protocol", "cannot be used", True),
    ],
)
async def test_a_failing_call_is_an_error_that_a_step_can_handle(faulty, tool, code, message, goes_on):
    async with connect_mcp({"f": faulty(timeoutSeconds=1)}) as registry:
        error = await handled(registry, f"f.{tool}")
        assert (error["code"], error["module"]) == (code, f"f.{tool}") and message in error["message"]
        assert (await handled(registry, "f.say") is None) == goes_on


async def test_only_a_call_that_reached_a_program_is_in_doubt(faulty):
    async with connect_mcp({"f": faulty()}) as registry:
        for tool, in_doubt in [("refuse", False), ("fail", False), ("lie", True), ("die", True), ("say", False)]:
            with pytest.raises(PlanFailed) as caught:
                await result(registry, f"f.{tool}")
            assert caught.value.in_doubt == in_doubt, tool
    assert len(Path("pids").read_text().split()) == 1


async def test_text_that_cannot_be_sent_fails_only_its_own_call(faulty):
    async with connect_mcp({"f": faulty()}) as registry:
        with pytest.raises(PlanFailed, match="cannot be sent"):
            await run_qplan("f.say text=half", registry=registry, params={"half": "\ud83d"})
        assert await handled(registry, "f.say") is None


async def test_an_old_sdk_names_the_one_to_install(write, faulty, monkeypatch, tmp_path):
    write("site/mcp-1.9.dist-info/METADATA", "Name: mcp\nVersion: 1.9")
    with monkeypatch.context() as patch, pytest.raises(MountError, match="pip install 'mcp>=2"):
        patch.setattr(sys, "path", [str(tmp_path / "site"), *(each for each in sys.path if "-packages" not in each)])
        async with connect_mcp({"f": faulty()}):
            pass


async def test_a_steps_timeout_leaves_the_server_usable(faulty):
    async with connect_mcp({"f": faulty()}) as registry:
        plan = 'step id="s" timeout=50 onError="continue" { f.ignore }\nf.say -> x\nreturn [s.error.code, x]'
        assert await result(registry, plan) == ["timeout", "say"]


async def test_a_server_that_does_not_start_ends_the_others_and_the_modules(start, write, faulty):
    write("tidy.py", "def mount(coordinator, config):\n    return lambda: open('cleaned', 'w').close()")
    for server, message in [
        (faulty("crash"), r"ended before it answered; its last output was: the key \[hidden\] is not valid"),
        (faulty("mute", startupTimeoutSeconds=0.5), "gave no answer in 0.5 seconds"),
        ({"command": "npx -y server"}, 'did not start: .* put its arguments in "args"'),
    ]:
        servers = f"mcp:\n  good: {json.dumps(faulty())}\n  bad: {json.dumps(server)}"
        with pytest.raises(MountError, match=f"bundle.md, line 5, mcp.bad: the MCP server 'bad' {message}"):
            await start("tools: [{module: m, source: tidy.py}]\n" + servers)
        Path("cleaned").unlink()


async def test_tools_that_the_config_leaves_out_cannot_be_called(faulty):
    servers = {"f": faulty(includeTools=["say", "die", "lie"], excludeTools=["lie"], disabledTools=["die"])}
    async with connect_mcp(servers, ModuleRegistry(stdlib=False)) as registry:
        assert registry.ids() == ["f.say"]


async def test_a_tool_may_not_take_a_name_that_is_in_use(faulty):
    with pytest.raises(MountError, match=r"two tools are named 'f\.say'"):
        async with connect_mcp({"f": faulty()}, ModuleRegistry([action(id="f.say")(lambda: 1)])):
            pass


# In the tests below, the `faulty` fixture checks that every process has ended.


@pytest.mark.parametrize("last", ["f.say", "f.freeze"])
async def test_a_servers_children_end_with_the_session(faulty, last):
    with pytest.raises(PlanFailed, match="the end"):
        async with connect_mcp({"f": faulty()}) as registry:
            await result(registry, "f.spawn detached=false; f.spawn detached=true")
            await result(registry, f'step id="s" timeout=300 onError="continue" {{ {last} }}\nfail "the end"')
    assert len(Path("pids").read_text().split()) == 3


async def test_a_dead_servers_child_holds_up_no_call(faulty):
    async with connect_mcp({"f": faulty()}) as registry:
        assert (await handled(registry, "f.spawn detached=false; f.die"))["code"] == "closed"


async def test_a_start_that_is_cancelled(start, faulty, until):
    starting = asyncio.ensure_future(start(f"mcp: {json.dumps({'f': faulty('mute')})}"))
    await until(Path("pids").exists)
    starting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await starting


async def test_a_frozen_server_ends_when_qplan_is_killed(write, faulty, until):
    write("servers.json", json.dumps({"mcpServers": {"f": faulty()}}))
    write("plan.qp", "f.spawn detached=false; f.freeze")
    with subprocess.Popen([sys.executable, "-m", "qplan", "run", "plan.qp", "--mcp", "servers.json"]) as process:
        try:
            await until(lambda: Path("frozen").exists() or process.poll() is not None)
            assert process.poll() is None
        finally:
            process.kill()
    assert len(Path("pids").read_text().split()) == 2


def test_the_command_line(cli, write, faulty):
    write("servers.json", json.dumps({"mcpServers": {"f": faulty(), "off": {"disabled": True}}}))
    write("bundle.yaml", f"mcp: {json.dumps({'g': faulty()})}")
    both = ("--mcp", "servers.json", "--bundle", "bundle.yaml")
    done = cli("run", "-", *both, plan='f.say text="a" -> a; g.say text="b" -> b; print a, b; g.die')
    assert (done.returncode, done.stdout) == (1, "a b\n") and "Traceback" not in done.stderr
    done = cli("validate", "-", *both, plan="f.sya")
    assert done.returncode == 2 and "did you mean 'f.say'" in done.stdout + done.stderr
    done = cli("modules", "--mcp", "servers.json", "--mcp", "servers.json")
    assert done.returncode == 2 and "another MCP server has this name" in done.stderr


def test_the_config_files_of_other_clients(write, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "open-sesame")
    server = {"type": "stdio", "command": "./bin/s", "args": ["-p", 80], "env": {"T": "${env:TOKEN}", "DEBUG": True}}
    for config in ({"mcpServers": {"s": server | {"autoApprove": []}}}, {"inputs": [], "servers": {"s": server}}):
        found = load_servers(write("app/mcp.json", json.dumps(config)))["s"]
        assert (found.command, found.args, found.cwd) == (str(tmp_path / "app/bin/s"), ["-p", "80"], tmp_path / "app")
        assert found.env == {"T": "open-sesame", "DEBUG": "true"}


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ('{"command": "x",}', "line 2: not valid JSON"),
        ("{}", 'line 2, mcpServers.s: a server needs either "command" or "url"'),
        ('{"command": "x", "arg": []}', "mcpServers.s.arg: unknown key: did you mean 'args'"),
        ('{"command": "x", "args": "-y server"}', "mcpServers.s.args: must be a list"),
        ('{"command": "x", "env": {"K": "${NOT_SET}"}}', "s.env.K: the environment variable NOT_SET is not set"),
        ('{"command": "x", "cwd": "none"}', "s.cwd: is not a folder"),
        ('{"command": "x", "timeoutSeconds": 0}', "must be a number of seconds above 0"),
        ('{"url": "localhost/mcp"}', "s.url: must start with https:// or http://"),
        ('{"url": "http://[::1/mcp"}', "s.url: is not a URL"),
        ('{"url": "http://localhost", "type": "ws"}', "s.type: unknown transport"),
        ('{"command": "x"},\n"s": {}', "line 3, mcpServers.s: repeats line 2"),
    ],
)
def test_a_malformed_config_names_file_line_and_key(write, server, message):
    with pytest.raises(BundleError) as refused:
        load_servers(write("mcp.json", f'{{"mcpServers": {{\n"s": {server}\n}}}}'))
    assert str(refused.value).startswith("mcp.json") and message in str(refused.value)
