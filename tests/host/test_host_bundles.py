import http.server
import json
import os
import threading
import traceback
import zipfile
from importlib.metadata import distributions

import pytest

from qplan import Permissions, PlanInvalid, QPlanError, load_bundle
from qplan.host.errors import BundleError, MountError

COUNTER = """
    from qplan import action

    class Counter:
        def __init__(self, count):
            self.count = count

        @action(default=True)
        async def add(self) -> int:
            self.count += 1
            return self.count

    async def mount(coordinator, config):
        await coordinator.mount("tools", Counter(config.get("start", 0)))
        return lambda: open("cleaned", "a").close()
"""


def answer(value):
    return f"from qplan import action\n@action\ndef answer():\n    return {value}\n"


async def test_the_application_and_its_plans_share_a_tool_and_sessions_do_not(write, tmp_path):
    write("app/counter.py", COUNTER)
    write("app/bundle.yaml", "tools: [{module: counter, source: ./counter.py, config: {start: 10}}]")
    prepared = await (await load_bundle("app")).prepare()
    async with await prepared.create_session("one") as one, await prepared.create_session("two") as two:
        await one.coordinator.get("tools", "counter").add()
        assert [(await each.run("counter -> n")).get("n") for each in (one, two)] == [12, 11]
        assert not (tmp_path / "cleaned").exists()
    assert (tmp_path / "cleaned").exists()
    with pytest.raises(QPlanError, match="cleaned up"):
        await one.run("counter")


async def test_includes_merge_and_paths_start_at_the_file_that_declares_them(write, tmp_path):
    write("base/counter.py", COUNTER)
    write("base/rules/tone.md", "Be kind. @detail.md")
    write("base/rules/detail.md", "Very kind. @tone.md")
    write("base/rules/strict.yaml", "limits: {timeout: 9}")
    base = """
        ---
        bundle: {name: base}
        tools: [{module: counter, source: ./counter.py, config: {start: 1, tags: [a], deep: {x: 1}}}]
        permissions: {read: [../data]}
        limits: {calls: 5, timeout: 1}
        ---
        Replaced, so @missing.md is never looked for.
    """
    write("base/bundle.md", base)
    app = """
        ---
        includes: [../base, {bundle: "base:rules/strict"}]
        tools: [{module: counter, config: {start: 2, tags: [a, b], deep: {y: 2}}}]
        ---
        Follow @base:rules/tone. Ask @team or help@example.com, not `@code.md`.
    """
    bundle = await load_bundle(write("app/bundle.md", app))
    assert bundle.to_mount_plan()["tools"][0]["config"] == {"start": 2, "tags": ["a", "b"], "deep": {"x": 1, "y": 2}}
    assert (bundle.name, bundle.limits) == ("app", {"calls": 5, "timeout": 9})
    assert bundle.permissions == {"read": [tmp_path / "data"]}
    assert bundle.instruction.startswith("Follow @base") and bundle.instruction.count("<context_file") == 2
    assert '<context_file paths="@detail.md">\nVery kind.' in bundle.instruction
    more = await load_bundle(write("more.yaml", "tools: [{module: counter, config: {start: 7}}]"))
    async with await (await bundle.compose(more).prepare()).create_session() as session:
        assert (await session.run("counter -> n")).get("n") == 8
        for path in ("base/rules/tone.md", "base/bundle.md", "more.yaml"):
            with pytest.raises(PlanInvalid, match="loaded from"):
                await session.run(f'file write path="{path}" data=""')


async def test_a_part_of_a_repository_knows_the_bundle_around_it_by_name(write, git, tmp_path):
    write("repo/bundle.md", "---\nbundle: {name: shop}\nlimits: {calls: 4}\n---")
    write("repo/context/hours.md", "Open at nine.")
    write("repo/behaviors/hours.yaml", "context: {include: ['shop:context/hours.md']}")
    write("repo/bundles/quick.yaml", "includes: [{bundle: shop}, 'shop:behaviors/hours']")
    url = git(tmp_path / "repo")
    part = await load_bundle(f"{url}@main#subdirectory=behaviors/hours.yaml")
    whole = await load_bundle(f"{url}@main#subdirectory=bundles/quick.yaml")
    assert "Open at nine." in part.instruction and part.instruction == whole.instruction
    assert (part.limits, whole.limits) == ({}, {"calls": 4})


async def test_values_stay_as_they_were_typed(write):
    config = "{pin: 0123, at: 12:30, day: 2026-01-02, on: yes, 1: 0.50, n: 0, <<: {no: -7}}"
    bundle = await load_bundle(write("b.yaml", f"bundle: {{version: 1.10}}\ntools: [{{module: m, config: {config}}}]"))
    expected = {"pin": "0123", "at": "12:30", "day": "2026-01-02", "on": True, "1": 0.5, "n": 0, "no": -7}
    assert (bundle.version, bundle.to_mount_plan()["tools"][0]["config"]) == ("1.10", expected)


async def test_variables(write, monkeypatch, tmp_path):
    monkeypatch.setenv("REGION", "north")
    text = """
        ---
        tools:
          - module: m
            config:
              words: ["${REGION}-${ZONE_NOT_SET:-1}", "$${REGION}", "${BUNDLE_DIR}/db"]
        limits:
          calls: ${CALLS_NOT_SET:-12}
        ---
        ${REGION}
    """
    bundle = await load_bundle(write("app/bundle.md", text))
    assert bundle.to_mount_plan()["tools"][0]["config"]["words"] == ["north-1", "${REGION}", f"{tmp_path}/app/db"]
    assert (bundle.limits, bundle.instruction) == ({"calls": 12}, "${REGION}")


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
async def test_a_bundle_as_windows_saves_it(tmp_path, line_end):
    text = "\n--- \nlimits:\n  calls: 3\n---\nGrüße\n\n---\nend"
    (tmp_path / "bundle.md").write_bytes(text.replace("\n", line_end).encode("utf-8-sig"))
    bundle = await load_bundle("bundle.md")
    assert (bundle.limits, bundle.instruction) == ({"calls": 3}, "Grüße\n\n---\nend")
    (tmp_path / "bundle.md").write_bytes(text.encode("utf-16"))
    with pytest.raises(BundleError, match="save the file as UTF-8"):
        await load_bundle("bundle.md")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tools: []", "line 1: a bundle must start with a `---` line"),
        ("---\ntools: []\n", "line 1: a bundle has no closing"),
        ("---\n- a\n---", ": must be a mapping, not a list"),
        ("---\nlimits: {}\ntool: []\n---", "line 3, tool: unknown key: did you mean 'tools'?"),
        ("---\ntools: []\ntools: []\n---", "line 3, tools: repeats line 2"),
        ("---\ntools:\n  module: a\n---", "line 2, tools: must be a list, not a mapping"),
        ("---\ntools:\n  - module: a\n  - source: ./b\n---", "line 4, tools[1].module: is missing"),
        ("---\ntools:\n  - module: a\n    confg: {}\n---", "line 4, tools[0].confg: unknown key: did you mean"),
        ("---\ntools: [a, a]\n---", "tools[1]: 'a' is listed twice"),
        ("---\ntools:\n\t- a\n---", "line 3: not valid YAML"),
        ("---\ntools: !!python/name:os.getcwd\n---", "line 2: not valid YAML"),
        ("---\nlimits:\n  calls:\xa01\n  timeout: 2\n---", "replace the no-break space"),
        ('---\npermissions: {read: ["a\\0"]}\n---', "permissions.read[0]: holds a NUL"),
        ("---\npermissions: {root: none}\n---", "permissions.root: app/none is not a folder"),
        ("---\ntools: &a [*a]\n---", "an alias of itself"),
        ("---\nsession:\n  orchestator: a\n---", "line 3, session.orchestator: unknown key: did you mean"),
        ("---\nlimits:\n  calls: -1\n---", "line 3, limits.calls: the limit calls must be"),
        ("---\nlimits:\n  timeout: soon\n---", "line 3, limits.timeout: must be a number"),
        ("---\npermissions:\n  net: [a/b]\n---", "line 3, permissions.net: a network grant is"),
        ("---\nhooks:\n- module: a\n  config:\n    k: ${NOT_SET}\n---", "line 5, hooks[0].config.k: the environment"),
        ("---\nincludes:\n  - ./none.md\n---", "line 3, includes[0]: app/none.md does not exist"),
        ("---\nincludes: [.]\n---", "includes[0]: the includes go in a circle"),
        ("---\nmcp: none.json\n---", "line 2, mcp: app/none.json does not exist"),
        ("---\nmcp:\n  fs: {comand: x}\n---", "line 3, mcp.fs.comand: unknown key: did you mean 'command'"),
        ("---\ncontext:\n  include: [none.md]\n---", "line 3, context.include[0]: @none.md is not a file"),
        ("---\ncolour: red\n---", "line 2, colour: unknown key"),
        ("---\n---\n@../private.md", "is outside the bundle"),
        ("---\n---\n@link.md", "is outside the bundle"),
        ("---\n---\n@~/private.md", "is outside the bundle"),
    ],
)
async def test_a_malformed_bundle_names_file_line_and_key(write, tmp_path, monkeypatch, text, message):
    monkeypatch.setenv("HOME", str(tmp_path))
    write("app/bundle.md", text)
    (tmp_path / "app/link.md").symlink_to(write("private.md", "private"))
    with pytest.raises(BundleError) as refused:
        await load_bundle("app/bundle.md")
    assert str(refused.value).startswith("app/bundle.md") and message in str(refused.value)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import not_installed_anywhere", "failed to load: ModuleNotFoundError.*bad.py, line 1"),
        ("def mount(:", "failed to load: SyntaxError"),
        ("raise SystemExit(3)", "failed to load: SystemExit"),
        ("x = 1", "defines neither `async def mount"),
        ("async def mount(c, config):\n    raise OSError(f'refused {config}')", r"failed to mount.*\[hidden\]"),
        ("async def mount(c, config):\n    await c.mount('tools', print, 'counter')", "two tools are named 'counter'"),
        ("def mount(c, config): ...\ndef on_session_ready(c): 1 / 0", "failed to start: ZeroDivisionError"),
    ],
)
async def test_a_module_that_fails_is_an_error_and_the_rest_is_cleaned_up(start, write, tmp_path, code, message):
    write("counter.py", COUNTER)
    write("bad.py", code)
    settings = """
        tools:
          - {module: counter, source: ./counter.py}
          - {module: bad, source: ./bad.py, config: {api_key: open-sesame}}
    """
    with pytest.raises(MountError, match=rf"bundle.md, line 4, tools\[1\]: the module 'bad' .*{message}") as failed:
        await start(settings)
    assert "open-sesame" not in "".join(traceback.format_exception(failed.value))
    assert (tmp_path / "cleaned").exists() == ("failed to load" not in str(failed.value))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("hooks-aprove", "did you mean 'hooks-approve'"),
        ("{module: m, source: ./none}", "none does not exist"),
        ("{module: m, source: ./bundle.md}", "not a Python file"),
        ("{module: m, source: .}", "cannot tell which code"),
        ("{module: m, source: 'zip+file:///a.zip'}", "a source is a path"),
        ("{module: m, source: 'git+ext::sh'}", "write a repository as"),
    ],
)
async def test_a_module_that_cannot_be_found(start, entry, message):
    with pytest.raises(MountError, match=message):
        await start(f"tools: [{entry}]")


async def test_sources_of_one_name_stay_apart_and_hide_no_other_module(start, write, tmp_path):
    write("a/json.py", answer(1))
    write("b/json/__init__.py", "from .inner import mount")
    write("b/json/inner.py", answer(2) + "async def mount(c, config): await c.mount('tools', answer, 'second')")
    settings = (
        f"tools: [{{module: a, source: 'file://./a/json.py'}}, {{module: b, source: '{tmp_path.as_uri()}/b/json'}}]"
    )
    async with await start(settings) as session:
        assert (await session.run("answer -> a; second -> b")).to_dict() == {"a": 1, "b": 2}
    assert __import__("json") is json


async def test_git_sources_by_ref_and_subdirectory(start, write, git, tmp_path):
    write("repo/tools/answer.py", answer(1))
    write("repo/bundle.yaml", "tools: [{module: m, source: ./tools/answer.py}]")
    url = git(tmp_path / "repo", "v1")
    write("repo/tools/answer.py", answer(2))
    git(tmp_path / "repo", "release/v2")
    for settings, expected in [
        (f"includes: ['{url}@v1']", 1),
        (f"tools: [{{module: m, source: '{url}@release/v2#subdirectory=tools'}}]", 2),
        (f"includes: ['{url}']", 2),
    ]:
        async with await start(settings) as session:
            assert (await session.run("answer -> a")).get("a") == expected
    for ending, message in [("@v9", "cannot fetch .* at v9"), ("@v1#subdirectory=..", "has no '..'")]:
        with pytest.raises(BundleError, match=message):
            await load_bundle(url + ending)
    assert len(os.listdir(tmp_path / ".cache")) == 3
    (tmp_path / "repo").rename(tmp_path / "gone")
    assert (await load_bundle(f"{url}@v1")).modules
    (tmp_path / ".cache").chmod(0o777)
    with pytest.raises(BundleError, match="other users can put code"):
        await load_bundle(f"{url}@v1")


@pytest.fixture
def web():
    """A server that notes each request's Authorization header, and has only the page /ok."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.tokens.append(self.headers["Authorization"])
            self.send_response(200 if self.path == "/ok" else 404)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.tokens, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def test_a_token_in_a_git_url_is_not_shown(web):
    with pytest.raises(BundleError, match="cannot fetch") as refused:
        await load_bundle(f"git+http://open-sesame@{web.host}/repo.git@main")
    assert "open-sesame" not in str(refused.value)


async def test_a_bundle_gives_the_http_module_its_headers(start, web, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "open-sesame")
    settings = f"""
        tools:
          - module: tool-http
            config:
              headers:
                "{web.host}":
                  Authorization: Bearer ${{SHOP_TOKEN}}
    """
    async with await start(settings) as session:
        await session.run(f'http get url="http://{web.host}/ok"', permissions=Permissions(net=[web.host]))
    assert web.tokens == ["Bearer open-sesame"]


async def test_a_modules_libraries_go_to_the_cache(start, write, tmp_path):
    wheel = tmp_path / "tiny_library-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny_library.py", "VALUE = 42")
        archive.writestr(
            "tiny_library-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny-library\nVersion: 1.0"
        )
        archive.writestr("tiny_library-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny_library-1.0.dist-info/RECORD", "")
    write("project/src/needy/__init__.py", "import tiny_library\n" + answer("tiny_library.VALUE"))
    settings = "tools: [{module: needy, source: ./project}]"
    write("project/pyproject.toml", "project.dependencies = ['click<1']")
    with pytest.raises(MountError, match=r"it needs click<1, but .* is installed"):
        await start(settings)
    write("project/pyproject.toml", f"project.dependencies = ['qplan', 'click', 'tiny-library @ {wheel.as_uri()}']")
    with pytest.raises(MountError, match="it needs tiny-library"):
        await (await load_bundle("bundle.md")).prepare(install_deps=False)
    async with await start(settings) as session:
        assert (await session.run("answer -> a")).get("a") == 42
    (installed,) = distributions(name="tiny-library")
    assert installed.locate_file("").parent == tmp_path / ".cache"


async def test_providers_by_instance_id_and_ai_on_the_first(start):
    settings = """
        providers:
          - {module: provider-openai-chat, config: {model: small, base_url: "http://127.0.0.1:1/v1"}}
          - {module: provider-openai-chat, instance_id: big, config: {model: large, base_url: "http://127.0.0.1:1/v1"}}
    """
    async with await start(settings) as session:
        assert [each.model for each in session.coordinator.get("providers").values()] == ["small", "large"]
        assert session.coordinator.get("providers", "big").model == "large"
        assert session.registry.get("ai").provider.model == "small"


def test_the_command_line(cli, write):
    write("counter.py", COUNTER)
    write("answer.py", answer(42))
    write("bundle.md", "---\ntools: [{module: m, source: ./answer.py}]\nlimits: {calls: 1}\n---")
    plan = "counter -> n; answer -> a; print n, a"
    done = cli("run", "-", "--bundle", "bundle.md", "-m", "counter.py", "--limit", "calls=9", plan=plan)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1 42\n", "")
    assert "calls limit" in cli("run", "-", "--bundle", "bundle.md", "-m", "counter.py", plan=plan).stderr
    write("bundle.md", "---\ntools: 3\n---")
    done = cli("run", "-", "--bundle", "bundle.md", plan=plan)
    assert done.returncode == 2 and done.stderr.startswith("error: bundle.md, line 2, tools: must be a list")


async def test_a_bundle_as_amplifiers_are_written(write, git, tmp_path, monkeypatch, caplog):
    """Optional mentions, keys for sub-sessions, `${VAR:default}`, and a module that imports its bundle's package."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write("home/.amplifier/AGENTS.md", "Sign as Bo.")
    write("lint/bundle.yaml", "bundle: {name: lint}\nmade_with: care\ntools: [{module: m, source: ./modules/count}]")
    write("lint/pyproject.toml", "project.name = 'lint'")
    write("lint/src/lint_rules/__init__.py", "MOST = 7")
    module = "from lint_rules import MOST\nfrom qplan import action\n@action\ndef most() -> int:\n    return MOST"
    write("lint/modules/count/amplifier_module_m/__init__.py", module)
    write("base/context/base.md", "Read @~/.amplifier/AGENTS.md, @.amplifier/AGENTS.md, @AGENTS.md and @user:notes.md.")
    root = f"""
        ---
        bundle: {{name: base}}
        includes: [{{bundle: "{git(tmp_path / "lint")}@main"}}]
        agents: {{include: [base:explorer]}}
        context: {{include: [other:context/hints.md]}}
        session: {{raw: true, level: "${{NOT_SET:low}}", url: "${{NOT_SET:http://a:1}}"}}
        ---
        @base:context/base.md
    """
    write("base/bundle.md", root)
    bundle = await load_bundle(write("base/bundles/with-model.yaml", "includes: [{bundle: base}]"))
    assert bundle.session == {"raw": True, "level": "low", "url": "http://a:1"}
    assert "Sign as Bo." in bundle.instruction
    for left_out in ("@AGENTS.md (base/context/base.md, line 1)", "@user:notes.md", "@other:", "agents", "made_with"):
        assert left_out in caplog.text
    async with await (await bundle.prepare()).create_session() as session:
        assert (await session.run("most -> n")).get("n") == 7
