"""`qplan ask`, `prompt`, `modules` and `grammar`, as processes."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

WRITES = 'file write path="note.txt" data="hi"\nreturn "saved"\n'
TOOLS = '''
from qplan import action

@action(read_only=True)
def shout(text: str) -> str:
    """Louder."""
    return text.upper()
'''


def qplan(*arguments, **streams):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run([sys.executable, "-m", "qplan", *arguments], text=True, timeout=120, **streams)


@pytest.fixture
def ask(chat, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", chat.key)

    def run(replies, *options, **streams):
        chat.will_say(*replies)
        return qplan("ask", "Do the job", "--model", "m", "--base-url", chat.url, *options, **streams)

    return run


def test_a_plan_that_only_reads_is_shown_and_runs(ask, chat):
    Path("tools.py").write_text(TOOLS)
    plan = 'shout text=word -> loud\nai "Greet" USING loud -> reply\nprint reply # \x1b[2J\nreturn loud'
    done = ask([plan, "Hello"], "-m", "tools.py", "-p", "word=hey", "--language", "Dutch")
    assert (done.returncode, done.stdout) == (0, "Hello\nHEY\n")
    assert "shout text=word" in done.stderr and "changes: none" in done.stderr and "\x1b" not in done.stderr
    assert all(piece in chat.heard(0) for piece in ("## shout", "## ai", "in Dutch"))


def test_without_a_terminal_or_yes_nothing_changes_and_the_saved_plan_needs_no_model(ask):
    done = ask(['print "first"\n' + WRITES], "--save", "plans/job.qp")
    assert (done.returncode, done.stdout, Path("note.txt").exists()) == (3, "", False)
    assert 'path │ "note.txt"' in done.stderr and "--yes" in done.stderr
    assert qplan("run", "plans/job.qp").stdout == "first\n"
    assert Path("note.txt").read_text() == "hi"


def test_a_yes_through_a_pipe_is_no_approval(ask):
    Path("answers").write_text("y\n")
    with open("answers") as answers:
        done = ask([WRITES], "--json", stdin=answers)
    assert (done.returncode, json.loads(done.stdout)["status"], Path("note.txt").exists()) == (3, "waiting", False)


def test_yes_runs_it(ask):
    done = ask([WRITES], "--yes", "--json")
    assert (done.returncode, json.loads(done.stdout)["result"], Path("note.txt").read_text()) == (0, "saved", "hi")


@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"\n", 1)])
def test_a_terminal_asks(ask, answer, code):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    done = ask([WRITES], stdin=terminal, stderr=terminal)
    os.close(terminal)
    shown = ""
    while "Approve?" not in shown:
        shown += os.read(keyboard, 4096).decode(errors="replace")
    os.close(keyboard)
    assert shown.index("file write path") < shown.index("Approve?")
    assert (done.returncode, Path("note.txt").exists()) == (code, code == 0)


def test_a_dry_run_calls_nothing(ask):
    done = ask([WRITES], "--yes", "--dry-run", "--json")
    assert json.loads(done.stdout)["plan"] == WRITES
    assert not Path("note.txt").exists()


def test_a_failed_run_is_planned_again(ask):
    Path("a.csv").write_text("Amount\n2\n3\n")
    plans = [
        f'csv read path="a.csv" -> rows\nreturn sum([r.{name} + 0 for r in rows])' for name in ("amount", "Amount")
    ]
    done = ask(plans)
    assert (done.returncode, done.stdout) == (0, "5\n")
    assert "planned again" in done.stderr
    assert ask(plans, "--max-replans", "0").returncode == 1


def test_when_repairs_run_out_the_last_plan_and_its_errors_are_shown(ask):
    done = ask(["return x", WRITES + "print totl"], "--yes", "--max-repairs", "1", "--save", "job.qp")
    assert (done.returncode, os.listdir()) == (2, [])
    assert all(piece in done.stderr for piece in (WRITES, "nothing has run", ":3:7: error", "'totl'"))


def test_a_refused_key_is_named_and_not_shown(ask, chat):
    done = ask([(401, {"error": {"message": f"wrong key {chat.key}"}})])
    assert done.returncode == 1
    assert "HTTP 401" in done.stderr and chat.key not in done.stderr and "Traceback" not in done.stderr


def test_a_bundle_gives_the_provider_and_the_instructions(chat):
    provider = {"module": "provider-openai-chat", "config": {"model": "m", "base_url": chat.url}}
    Path("bundle.md").write_text(f"---\nproviders: [{json.dumps(provider)}]\n---\nAmounts are in cents.\n")
    chat.will_say('ai "Hi" -> x\nreturn x', "Hello")
    assert qplan("ask", "Greet", "--bundle", "bundle.md").stdout == "Hello\n"
    assert "Amounts are in cents." in chat.heard(0)


def test_anthropics_protocol(ask, chat):
    assert ask(["return 1"], "--provider", "anthropic").stdout == "1\n"
    assert chat.requests[0].path == "/v1/messages"
    assert "authorization" not in chat.requests[0].headers  # OpenAI's key is not for this server


@pytest.mark.parametrize(
    ("options", "words"),
    [([], "--model NAME"), (["--model", "claude-x"], "ANTHROPIC_API_KEY"), (["--model", "gpt"], "OPENAI_API_KEY")],
)
def test_a_missing_model_or_key_is_a_usage_error(options, words):
    done = qplan("ask", "Do the job", *options)
    assert done.returncode == 2
    assert words in done.stderr


def test_prompt_modules_and_grammar_show_a_users_module():
    Path("tools.py").write_text(TOOLS)
    signature = "shout text=text -> text"
    prompt = qplan("prompt", "Say hi", "--language", "Dutch", "-m", "tools.py").stdout
    assert signature in prompt and "in Dutch" in prompt and prompt.endswith("Say hi\n")
    assert signature in qplan("modules", "-m", "tools.py").stdout
    assert json.loads(qplan("modules", "shout", "--json", "-m", "tools.py").stdout)["inputs"] == ["text"]
    assert {"csv", "ai"} <= {each["id"] for each in json.loads(qplan("modules", "--json").stdout)}
    assert qplan("grammar", "-m", "tools.py").stdout.startswith("start:")
    assert '::= "shout" " text=" expr' in qplan("grammar", "--format", "gbnf", "-m", "tools.py").stdout


def test_one_module_alone_or_a_suggestion():
    shown = qplan("modules", "ai").stdout
    assert "ai prompt=text" in shown and "## csv" not in shown
    done = qplan("modules", "cvs")
    assert done.returncode == 2
    assert "did you mean 'csv'" in done.stderr


def test_a_plan_that_looked_first_is_saved_whole(ask):
    Path("a.txt").write_text("four")
    replies = ['@look\nfile read path=name -> text\nprint "looking"', "return len(text)"]
    done = ask(replies, "-p", "name=a.txt", "--save", "size.qp")
    assert (done.returncode, done.stdout) == (0, "4\n") and "looks at the data first" in done.stderr
    Path("b.txt").write_text("eleven long")
    assert json.loads(qplan("run", "size.qp", "-p", "name=b.txt", "--json").stdout)["result"] == 11


def test_a_question_and_a_refusal_are_no_success(ask):
    asked = ask(['@ask "Which one?"'], "--json")
    assert (asked.returncode, json.loads(asked.stdout)["error"]) == (3, {"message": "Which one?"})
    refused = ask(['@cannot "No fax"'])
    assert (refused.returncode, refused.stdout) == (1, "") and "No fax" in refused.stderr


def test_in_a_terminal_the_models_question_is_answered(ask, chat):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"The blue one\n")
    done = ask(['@ask "Which one?"', 'return "ok"'], stdin=terminal, stderr=terminal)
    os.close(terminal)
    os.close(keyboard)
    assert (done.returncode, done.stdout) == (0, "ok\n") and chat.heard().endswith("The answer: The blue one")
