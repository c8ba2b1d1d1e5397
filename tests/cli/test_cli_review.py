"""`qplan run --review`, as real processes."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = """
from qplan import Trusted, action

@action(read_only=True)
def bills(count: int) -> list[dict]:
    return [{"iban": f"ZZ{n}\\x1b[2J", "amount": n} for n in range(count)]

@action
def pay(iban: Trusted[str], amount: int, note: str = "") -> None:
    with open("paid.txt", "a") as file:
        print(amount, file=file)
"""
PLAN = """@params "count, note"
bills count=count -> found
each bill in found { pay iban=bill.iban amount=bill.amount note=note }
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_a_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tools.py").write_text(TOOLS)
    Path("plan.qp").write_text(PLAN)


def command(*options, count=2, note="rent"):
    return ["run", "plan.qp", "-m", "tools.py", "-p", f"count={count}", "-p", f"note={note}", *options]


def qplan(*words):
    done = subprocess.run([sys.executable, "-m", "qplan", *words], input="y\n", capture_output=True, text=True)
    assert "Traceback" not in done.stderr and "\x1b" not in done.stdout + done.stderr
    return done


def paid():
    return Path("paid.txt").read_text().split() if Path("paid.txt").exists() else []


def test_yes_shows_five_hundred_changes_once_and_makes_them():
    done = qplan(*command("--review", "--yes", "--json", "-p", "api_key=open-sesame", count=500, note="open-sesame"))
    assert (json.loads(done.stdout)["status"], len(paid())) == ("completed", 500)
    assert done.stderr.count("500 changes: 500 × pay") == 1 and "← bills (line 2)" in done.stderr
    assert r'"ZZ499\u001b[2J"' in done.stderr and "open-sesame" not in done.stderr


def test_with_no_terminal_the_changes_are_shown_and_not_made():
    done = qplan(*command("--review"))
    assert (done.returncode, paid()) == (3, [])
    assert "2 changes: 2 × pay" in done.stderr and "pass --yes" in done.stderr


@pytest.mark.parametrize(("typed", "code", "made"), [(b"w\ny\n", 0, ["0", "1"]), (b"\n", 1, [])])
def test_a_terminal_is_asked(typed, code, made):
    keyboard, terminal = pty.openpty()
    words = command("--review", note="x" * 3000 + "\tend")
    with subprocess.Popen([sys.executable, "-m", "qplan", *words], stdin=terminal, stderr=terminal) as process:
        os.close(terminal)
        os.write(keyboard, typed)
        shown = b""
        while process.poll() is None or not shown:
            try:
                shown += os.read(keyboard, 65536)
            except OSError:  # The other end has closed.
                break
    os.close(keyboard)
    assert (process.returncode, paid()) == (code, made)
    assert b"Approve? [y/N, or w" in shown and b"\x1b[2J" not in shown
    assert (b'end"' in shown) is (code == 0)


def test_a_durable_run_waits_and_its_table_can_be_seen_again():
    started = qplan(*command("--review", "--durable", "--run-id", "r"))
    assert (started.returncode, paid()) == (3, []) and "2 changes: 2 × pay" in started.stderr
    assert "← bills (line 2)" in qplan("show", "r").stdout
    qplan("approve", "r")
    assert (qplan("resume", "r", "-m", "tools.py").returncode, paid()) == (0, ["0", "1"])
