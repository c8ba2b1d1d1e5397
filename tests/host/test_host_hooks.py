import asyncio
import json

import pytest

from qplan import HookResult, Limits, PermissionDenied, Permissions, PlanFailed, PlanInvalid, ToolResult, action
from qplan.host.errors import MountError
from qplan.policy.redaction import Redactor
from qplan.testing import TestCoordinator


class Notes:
    """The shape that Amplifier's guides teach: an operation, and its arguments in `params`."""

    name, description, read_only = "notes", "Keeps notes.", {"read"}
    input_schema = {
        "properties": {
            "operation": {"enum": ["add", "read", "wipe"]},
            "params": {"type": "object", "properties": {"text": {"type": "string"}}},
        },
        "required": ["operation"],
    }

    def __init__(self):
        self.calls = []

    async def execute(self, input):
        self.calls.append(input)
        text = input["params"].get("text", "")
        return ToolResult(not text.startswith("!"), {"text": text}, {"message": f"cannot keep {text}"})


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
def host(notes):
    coordinator = TestCoordinator()
    asyncio.run(coordinator.mount("tools", notes))
    return coordinator


def modify(**fields):
    return lambda event, data: HookResult("modify", data=data | fields)


async def test_with_no_hooks_a_run_gets_no_layer_and_no_listener(start):
    async with await start("") as session:
        assert session.run_options().keys() == {"permissions", "limits"}
        remove = session.coordinator.hooks.register("tool:post", lambda event, data: None)
        assert session.run_options().keys() == {"permissions", "limits", "layers"}
        assert len(session.run_options(**session.run_options())["layers"]) == 1
        remove()
        assert "layers" not in session.run_options()


async def test_what_hooks_hear_and_in_which_order(host):
    heard, own = [], []
    for name in (
        "plan:start",
        "plan:end",
        "step:start",
        "step:error",
        "step:end",
        "tool:pre",
        "tool:post",
        "tool:error",
    ):
        host.hooks.register(name, lambda event, data: heard.append((event, data)))
    plan = 'step id="s" onError=continue {\n notes add text="a"\n notes add text="!b"\n}'
    await host.run(plan, on_event=lambda event: own.append(event.type))
    assert [event for event, _ in heard] == [
        *("plan:start", "step:start", "tool:pre", "tool:post", "tool:pre", "tool:error"),
        *("step:error", "step:end", "plan:end"),
    ]
    expected = {"tool_name": "notes", "line": 2, "step": "s", "session_id": host.session_id}
    assert heard[2][1].items() >= expected.items()
    assert heard[2][1]["tool_input"] == {"operation": "add", "params": {"text": "a"}}
    assert heard[3][1]["result"]["output"] == {"text": "a"}
    assert heard[5][1]["error"]["msg"] == heard[6][1]["error"]["msg"] == "cannot keep !b"
    assert own.count("call_start") == 2 and own.count("plan_end") == 1


@pytest.mark.parametrize(
    ("hook", "reason"),
    [
        (lambda event, data: HookResult("deny", reason="closed today"), "closed today"),
        (lambda event, data: {"action": "deny"}, "gave no reason"),
        (lambda event, data: data["missing"], "failed on tool:pre: KeyError"),
        (lambda event, data: False, "it gave a bool"),
        (lambda event, data: {"action": "block"}, "action is one of"),
        (modify(tool_input={"operation": "wipe", "params": {}}), "but not its operation"),
        (modify(tool_input=None), "not an object"),
    ],
)
async def test_a_denial_or_a_broken_guard_stops_the_call_and_no_policy_catches_it(host, notes, hook, reason):
    host.hooks.register("tool:pre", hook)
    with pytest.raises(PermissionDenied, match=reason):
        await host.run('step id="s" onError="retry=2,continue" { async notes add text="a" -> f; join futures=[f] }')
    assert notes.calls == []


async def test_a_broken_watcher_is_logged_and_the_result_stands(host, caplog):
    host.hooks.register("tool:post", lambda event, data: 1 / 0, name="tally")
    assert (await host.run('notes add text="a" -> n')).get("n.text") == "a"
    assert "the hook 'tally' failed on tool:post" in caplog.text


async def test_changes_add_up_by_priority_and_survive_a_question(host, notes):
    def append(letter):
        def hook(event, data):
            params = {"text": data["tool_input"]["params"]["text"] + letter}
            return HookResult("modify", data={"tool_input": data["tool_input"] | {"params": params}})

        return hook

    asked = []
    host.hooks.register("tool:pre", append("2"), priority=2)
    host.hooks.register("tool:pre", append("1"), priority=1)
    host.hooks.register("tool:pre", lambda event, data: HookResult("ask_user", approval_prompt="Sure?"))
    await host.run('notes add text="a"', approver=lambda approval: asked.append(approval) or True)
    assert notes.calls == [{"operation": "add", "params": {"text": "a12"}}]
    assert [(each.message, each.data) for each in asked] == [("Sure?", notes.calls[0])]


async def test_changed_arguments_are_checked_again(host):
    remove = host.hooks.register("tool:pre", modify(tool_input={"params": {"text": ["a"]}}))
    with pytest.raises(PlanFailed, match="'text' must be text"):
        await host.run('notes add text="a"')
    remove()
    host.hooks.register("tool:pre", modify(tool_input={"path": "../outside.txt"}))
    with pytest.raises(PermissionDenied, match="outside the working folder"):
        await host.run('file read path="a.txt"')


async def test_a_changed_result_is_made_plain(host):
    remove = host.hooks.register("tool:post", modify(result={"output": (1, True)}))
    assert (await host.run("notes read -> n")).get("n") == [1, True]
    remove()
    host.hooks.register("tool:post", modify(result={"output": object()}))
    with pytest.raises(PlanFailed, match="the hook's result is a Python object"):
        await host.run("notes read -> n")


async def test_a_hook_cannot_reach_the_plans_own_values(host):
    host.hooks.register("tool:post", lambda event, data: data["tool_input"]["items"].clear())
    assert (await host.run("var [2, 1] -> xs; list sort items=xs -> ys")).to_dict() == {"xs": [2, 1], "ys": [1, 2]}


async def test_a_future_is_shown_when_it_has_its_value(host):
    seen = []
    host.hooks.register("tool:pre", lambda event, data: None)
    host.hooks.register("tool:post", lambda event, data: seen.append((data["tool_name"], data["result"]["output"])))
    assert (await host.run("future delay=1 value=7 -> f; join futures=[f] -> got")).get("got") == [7]
    assert seen == [("future", 7), ("join", [7])]


async def test_injected_text_goes_to_the_context(start):
    async with await start("") as session:
        for text in ("one", "two"):
            verdict = HookResult("inject_context", context_injection=text)
            session.coordinator.hooks.register("tool:post", lambda event, data, verdict=verdict: verdict)
        await session.run("echo a=1")
        assert await session.coordinator.get("context").get_messages() == [{"role": "system", "content": "one\n\ntwo"}]


@pytest.mark.parametrize(
    ("config", "asked"),
    [
        ("{}", ["Allow 'notes add'?"]),
        ("{allow: [notes add]}", []),
        ("{allow: notes, ask: ['* read']}", ["Allow 'notes read'?"]),
    ],
)
async def test_the_approval_hook_asks_before_changes(start, notes, config, asked):
    questions = []
    settings = f"hooks: [{{module: hooks-approve, config: {config}}}]"
    async with await start(settings, approver=lambda approval: questions.append(approval.message) or True) as session:
        await session.coordinator.mount("tools", notes)
        await session.run('notes read; sleep ms=1; math add a=1 b=1 -> n; notes add text="a"')
    assert questions == asked


async def test_the_approval_hook_lets_nothing_through_unapproved(start, notes):
    async with await start(
        "hooks: [{module: hooks-approve, config: {deny: [notes wipe], allow: [notes w*]}}]"
    ) as session:
        await session.coordinator.mount("tools", notes)
        with pytest.raises(PermissionDenied, match="under `deny`"):
            await session.run("notes op=word", params={"word": "wipe"}, approver=lambda approval: True)
        with pytest.raises(PermissionDenied, match="was not approved"):
            await session.run("notes add", approver=lambda approval: asyncio.sleep(0, False))
        with pytest.raises(PlanFailed, match="approver="):
            await session.run('step id="s" onError=continue { notes add }')
    assert notes.calls == []


async def test_redaction_reaches_results_errors_events_and_the_log(start, monkeypatch, tmp_path):
    monkeypatch.setenv("SHOP_API_KEY", "correct-horse-battery")

    @action
    async def leak(broken: bool = False):
        if broken:
            raise OSError("refused correct-horse-battery")
        return {"note": "use correct-horse-battery for card 4111", "password": "x", "next_page_token": "abc"}

    settings = """
        hooks:
          - {module: hooks-log, config: {path: logs/run.jsonl, values: true}}
          - {module: hooks-redact, config: {patterns: ['card \\d+']}}
    """
    events = []
    async with await start(settings) as session:
        await session.coordinator.mount("tools", leak)
        with pytest.raises(PlanFailed, match=r"refused \[hidden\]") as failed:
            await session.run("leak -> got; leak broken=true", on_event=events.append)
    assert failed.value.__cause__ is None
    got = failed.value.ctx.get("got")
    assert got == {"note": "use [hidden] for [hidden]", "password": "[hidden]", "next_page_token": "abc"}
    log = (tmp_path / "logs/run.jsonl").read_text()
    assert "use [hidden]" in log and "horse" not in log + repr(events)


async def test_the_log_has_no_values_unless_asked(start, tmp_path):
    async with await start("hooks: [{module: hooks-log, config: {path: run.jsonl}}]") as session:
        await session.run('echo note="private"')
        with pytest.raises(PlanInvalid, match="may not write"):
            await session.run('file write path="run.jsonl" data=""')
    text = (tmp_path / "run.jsonl").read_text()
    assert [json.loads(line)["event"] for line in text.splitlines()] == [
        *("session:start", "plan:start", "tool:pre", "tool:post", "plan:end", "session:end")
    ]
    assert "private" not in text


@pytest.mark.parametrize(
    ("module", "config", "message"),
    [
        ("hooks-approve", "{denny: [a]}", "config.denny: unknown key: did you mean 'deny'"),
        ("hooks-redact", "{patterns: ['(']}", r"config.patterns\[0\]: is not a regular expression"),
        ("hooks-log", "{events: [tool_pre]}", "such as tool:pre"),
    ],
)
async def test_a_slip_in_a_hooks_config(start, module, config, message):
    with pytest.raises(MountError, match=f"bundle.md, line 2, hooks.*{message}"):
        await start(f"hooks: [{{module: {module}, config: {config}}}]")


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Authorization: Bearer " + "a1" * 10, "Authorization: Bearer [hidden]"),
        ("postgres://app:pw@db.example.com/x", "postgres://[hidden]@db.example.com/x"),
        ("key sk-" + "x" * 30 + ".", "key [hidden]."),
        ("task-force-of-the-whole-department at https://example.com:8080/a@b", None),
    ],
)
def test_well_known_credentials(text, redacted):
    assert Redactor().text(text) == (redacted or text)


async def test_given_permissions_add_and_given_limits_win(start, tmp_path):
    async with await start("permissions: {net: [a.example.com]}\nlimits: {calls: 1}") as session:
        options = session.run_options(permissions=Permissions(net=["b.example.com"]))
        assert options["permissions"].net == ("a.example.com", "b.example.com")
        with pytest.raises(PlanFailed, match="calls limit"):
            await session.run("echo; echo")
        assert (await session.run("echo; echo", limits=Limits(calls=2))).status == "completed"


async def test_a_rule_or_event_that_would_guard_nothing_is_reported(start, caplog):
    with pytest.raises(MountError, match="did you mean 'file write'"):
        await start("hooks: [{module: hooks-approve, config: {deny: [file wirte]}}]")
    async with await start("hooks: [{module: hooks-approve, config: {ask: [zebra]}}]") as session:
        session.coordinator.hooks.register("tool:before", print)
    assert "'zebra'" in caplog.text and "tool:before" in caplog.text


def test_paths_on_the_command_line_start_at_the_working_folder(write, cli, monkeypatch):
    write("bundle.md", "---\npermissions: {root: .}\n---\n")
    plan = write("plans/p.qp", 'file write path="plans/p.qp" data="gone"')
    monkeypatch.chdir(plan.parent)
    assert "--allow-write" in cli("run", "p.qp", "--bundle", "../bundle.md").stderr
    assert plan.read_text() != "gone"


async def test_a_request_to_cancel_reaches_its_callbacks_once(start):
    heard = []
    async with await start("hooks: []") as session:
        session.coordinator.cancellation.on_cancel(lambda: heard.append(session.coordinator.cancellation.state))
        await session.coordinator.request_cancel()
        await session.coordinator.request_cancel(immediate=True)
    assert heard == ["graceful"]
