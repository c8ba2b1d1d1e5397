"""Params and variables whose names mark them as credentials stay out of `--json`, `show` and errors."""

import json
import traceback

import pytest
from click.testing import CliRunner

from qplan import ModuleRegistry, PlanFailed, action, run_qplan_sync
from qplan.cli import main
from qplan.policy.credentials import is_credential_name

SECRET = "s3cret/with+a-long-tail-that-any-message-cuts-short-before-its-end-0123456789"
TOOLS = f"""
from qplan import action

@action
def login() -> str:
    return {SECRET!r}

@action
def send(text: str) -> str:
    return "sent " + text
"""


@pytest.fixture
def qplan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "credential_tools.py").write_text(TOOLS)

    def command(*words, plan=""):
        (tmp_path / "plan.qp").write_text(plan)
        return CliRunner().invoke(main, words, catch_exceptions=False).output

    return command


@pytest.mark.parametrize(
    "name", ["token", "api_key", "apiKey", "GITHUB_TOKEN", "db_pass", "client-secret", "password2"]
)
def test_these_name_a_credential(name):
    assert is_credential_name(name)


@pytest.mark.parametrize("name", ["key", "sort_key", "tokens", "max_tokens", "nextPageToken", "author", "first_pass"])
def test_these_do_not(name):
    assert not is_credential_name(name)


@pytest.mark.parametrize(
    ("start", "params"),
    [
        ("set t = api_key", ["-p", f"api_key={SECRET}"]),
        ("set t = db.password", ["-p", f"db={json.dumps({'password': SECRET})}"]),
        ("login -> slack_token; set t = slack_token", []),
        (f'set password = "{SECRET}"; set t = password', []),
    ],
)
@pytest.mark.parametrize("end", ["return t", "set n = number(t)", 'fail "bad ${t}"', "approve message=t"])
def test_no_output_shows_them(qplan, start, params, end):
    plan = f'{start}\nstep id="s" {{ send text="{"x" * 360} Bearer ${{t}}" -> reply }}\n{end}'
    options = ["-m", "credential_tools.py", "--durable", "--run-id", "r", *params]
    outputs = [qplan("run", "plan.qp", "--json", *options, plan=plan), qplan("show", "r", "--json")]
    assert all("Bearer [hidden]" in each for each in outputs)
    outputs += [qplan("show", "r"), qplan("runs", "--json"), qplan("resume", "r", "-m", "credential_tools.py")]
    assert [each for each in outputs if SECRET[:12] in each] == []


def test_other_values_stay(qplan):
    plan = 'each token in ["minutes"] { set unit = token }; set page_token = "abcdefgh"; return {token: "made-here"}'
    outcome = json.loads(qplan("run", "plan.qp", "--json", "-p", "password=42", plan=plan))
    assert outcome["variables"].items() >= {"password": "[hidden]", "unit": "minutes", "page_token": "abcdefgh"}.items()
    assert outcome["result"] == {"token": "made-here"}


def test_a_traceback_does_not_show_them_and_the_host_still_has_them():
    @action
    def connect(dsn: str) -> None:
        raise OSError(f"cannot reach {dsn}")

    with pytest.raises(PlanFailed, match=r"cannot reach db\?\[hidden\]") as caught:
        run_qplan_sync('connect dsn="db?${token}"', registry=ModuleRegistry([connect]), params={"token": SECRET})
    assert SECRET not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)
    assert caught.value.ctx.get("token") == SECRET
