"""`qplan run` and `qplan validate`, as real processes."""

import json
import os
import pty
import re
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from qplan.cli import COMMANDS, main

QPLAN = [sys.executable, "-m", "qplan"]
TOOLS = """
import time
from qplan import action

@action
def greet(name: str) -> str:
    print("a module's own print")
    return f"Hello, {name}"

@action
def hang():
    print("hanging", flush=True)
    time.sleep(1000)

class Counter:
    def __init__(self, start):
        self.n = start

    @action
    def next(self) -> int:
        self.n += 1
        return self.n

counter = Counter(10)
"""


@pytest.fixture
def qplan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tools.py").write_text(TOOLS)

    def run(*words, plan=None, stdin=""):
        if plan is not None:
            (tmp_path / "plan.qp").write_bytes(plan if isinstance(plan, bytes) else plan.encode())
        done = subprocess.run([*QPLAN, *words], input=stdin, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done.returncode, done.stdout, done.stderr

    return run


def test_params_and_modules(qplan, tmp_path):
    (tmp_path / "params.json").write_text('\ufeff{"a": "from the file", "z": 1}')
    pairs = ["a=[1]", "b=2.10", "c=007", "d=2.5", "e=true", "j=False", "f=x=y", 'g="5"', "h=", "i=NaN"]
    words = [word for pair in pairs for word in ("-p", pair)]
    plan = "greet name=b -> x; counter next -> n; print x"
    code, out, err = qplan("run", "plan.qp", "--json", "-m", "tools.py", "--params", "params.json", *words, plan=plan)
    outcome = json.loads(out)
    assert (code, outcome["status"], outcome["error"], err) == (
        0,
        "completed",
        None,
        "a module's own print\nHello, 2.10\n",
    )
    assert outcome["variables"] == {
        "a": [1],
        "b": "2.10",
        "c": "007",
        "d": 2.5,
        "e": True,
        "j": False,
        "f": "x=y",
        "g": "5",
        "h": "",
        "i": "NaN",
        "z": 1,
        "x": "Hello, 2.10",
        "n": 11,
    }


def test_standard_input_and_a_module_by_name(qplan):
    assert qplan("run", "-", "-m", "tools", stdin="counter next -> n; print n; stop") == (0, "11\n", "")


def test_a_failure(qplan):
    plan = 'print "before"\nstep id="a" {\n  fail "no \\u001b[2J"\n}'
    code, out, err = qplan("run", "plan.qp", plan=plan)
    assert (code, out, err.splitlines()[0]) == (1, "before\n", "plan.qp: error: line 3, step a: no \\x1b[2J")
    outcome = json.loads(qplan("run", "plan.qp", "--json")[1])
    assert (outcome["status"], outcome["error"]["line"], outcome["error"]["step"]) == ("failed", 3, "a")


def test_diagnostics_show_the_line_a_caret_and_a_hint(qplan):
    plan = 'print "first"\r\nvar 1 -> total\r\n\tprint "合計", totl\r\nmth add a=1 b=2\r\n'
    code, out, err = qplan("validate", "plan.qp", plan=plan)
    assert (code, out) == (2, "")
    assert err.splitlines()[:4] == [
        "plan.qp:3:14: error[unknown-name]: 'totl' is not set at this point",
        '  3 |  print "合計", totl',
        "    |                ^^^^",
        "    = did you mean 'total'?",
    ]
    assert qplan("run", "plan.qp") == (code, out, err)
    outcome = json.loads(qplan("run", "plan.qp", "--json")[1])
    assert (outcome["status"], [each["line"] for each in outcome["diagnostics"]]) == ("invalid", [3, 4])
    assert json.loads(qplan("validate", "plan.qp", "--json")[1])["ok"] is False


def test_strict_fails_on_warnings(qplan):
    assert qplan("validate", "plan.qp", "-p", "c", plan="if c { var 1 -> x }\nprint x")[0] == 0
    assert qplan("validate", "plan.qp", "-p", "c", "--strict")[0] == 2


def test_a_dry_run_lists_the_effects_and_calls_nothing(qplan, tmp_path):
    code, out, _ = qplan("run", "plan.qp", "--dry-run", plan='file write path="out.txt" data=1')
    assert (code, "writes:  out.txt" in out, (tmp_path / "out.txt").exists()) == (0, True, False)


def test_a_denial_names_the_flag_that_allows_it(qplan, tmp_path):
    (tmp_path / ".hidden").write_text("seen")
    code, _, err = qplan("run", "plan.qp", plan='file read path=".hidden" -> x; print x')
    flag = re.search(r"--allow-read \S+", err)[0]
    assert (code, qplan("run", "plan.qp", *flag.split())) == (2, (0, "seen\n", ""))
    assert "loaded from" in qplan("run", "plan.qp", plan='file write path="plan.qp" data=""')[2]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run nothing.qp", "cannot read nothing.qp"),
        ("run .", "cannot read ."),
        ("run plan.qp", "the param 'n' is missing"),
        ("run plan.qp -p n", "name=value"),
        ("run plan.qp --params tools.py", "not valid JSON"),
        ("run plan.qp --limit cals=1", "did you mean 'calls'"),
        ("run plan.qp --limit calls=many", "whole number"),
        ("run plan.qp --allow-net http://a/b", "network grant"),
        ("run plan.qp -m nothing.py", "no such file"),
        ("run plan.qp -m nothing", "No module named"),
        ("run plan.qp -m os", "defines no module"),
        ("run plan.qp -m broken.py", "ZeroDivisionError on line 2"),
        ("run latin.qp", "line 1: this is not UTF-8 text; save the file as UTF-8"),
        ("plan.qp", "qplan run plan.qp"),
        ("valdate plan.qp", "did you mean 'validate'"),
    ],
)
def test_a_mistake_names_its_cause(qplan, tmp_path, words, cause):
    (tmp_path / "broken.py").write_text("\n1 / 0")
    (tmp_path / "latin.qp").write_bytes('print "é"'.encode("latin-1"))
    code, out, err = qplan(*words.split(), plan='@params "n"\nprint "ran"')
    assert (code, out) == (2, "")
    assert cause in err


@pytest.mark.parametrize("rest", ["hang", "parallel { hang; while true { } }"])
def test_ctrl_c_ends_even_a_hung_module(qplan, tmp_path, rest):
    (tmp_path / "plan.qp").write_text(rest)
    command = [*QPLAN, "run", "plan.qp", "-m", "tools.py", "--limit", "iterations=1e15"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "hanging\n"
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, "interrupted\n")


def test_a_closed_pipe_ends_the_run_quietly(qplan, tmp_path):
    (tmp_path / "plan.qp").write_text("each i in range(1e6) { print i }")
    with subprocess.Popen([*QPLAN, "run", "plan.qp"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 1)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example(name):
    assert re.search(rf"Examples?:\n.*qplan .*{name}", CliRunner().invoke(main, [name, "--help"]).output, re.S)


def in_a_terminal(tmp_path, plan, typed=b"", **env):
    (tmp_path / "plan.qp").write_text(plan)
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "LINES": "30", "NO_COLOR": "", **env}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*QPLAN, "run", "plan.qp"], cwd=tmp_path, env=environment, **streams) as process:
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        try:
            while piece := os.read(ours, 65536):
                shown += piece
        except OSError:
            pass  # how Linux says that the other end has closed
        os.close(ours)
    return process.returncode, shown.decode()


def test_a_terminal_shows_the_steps_and_the_result(tmp_path):
    plan = r"""
        step id="a" desc="Load [bold]\u001b[5m" onError="retry=1,continue" { fail "down" }
        step id="b" { each i in range(8) { sleep ms=100 } }
        print "\u001b]0;title\u0007"
        return {total: 42}
    """
    code, shown = in_a_terminal(tmp_path, plan)
    plain = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown)
    assert code == 0
    for text in (r"✗ Load [bold]\x1b[5m", "retry 1, down", "▶ b", "of 8", "✓ b", "completed after", '"total": 42'):
        assert text in plain
    assert "\x1b]" not in shown
    assert "\x1b[32m" in shown
    assert "\x1b[32m" not in in_a_terminal(tmp_path, 'step id="a" { }', NO_COLOR="1")[1]


@pytest.mark.parametrize(("typed", "code"), [(b"y\n", 0), (b"\n", 1)])
def test_a_terminal_asks_for_an_approval(tmp_path, typed, code):
    ended, shown = in_a_terminal(tmp_path, 'approve message="Send it?" data={n: 3}', typed)
    assert (ended, "Send it?" in shown) == (code, True)


def test_json_is_all_that_standard_output_holds(tmp_path):
    noisy = "import os, qplan\nprint('loading')\n@qplan.action\ndef child(): os.system('echo child')"
    (tmp_path / "noisy.py").write_text(noisy)
    for plan, status in (("-", "completed"), ("absent.qp", "invalid")):
        command = [*QPLAN, "run", plan, "--json", "-m", "noisy.py"]
        done = subprocess.run(command, input="child", capture_output=True, text=True, cwd=tmp_path)
        assert json.loads(done.stdout)["status"] == status
        assert "loading" in done.stderr


def test_a_full_disk_is_an_error_without_a_traceback():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*QPLAN, "run", "-"], input="print 1", stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode and "No space left" in done.stderr and "Traceback" not in done.stderr
