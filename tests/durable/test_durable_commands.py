"""`qplan run --durable`, `runs`, `show`, `resume`, `approve`, `reject` and `delete`."""

import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import pytest

ASKING = '@title "Two payments"\npay n=1 -> a\nprint a\napprove message="Pay?" data=a\npay n=2 -> b\nprint b'
RUN = "run plan.qp -m tools.py --durable --run-id r"


def advised(result):
    """The commands that a message offers."""
    return re.findall(r"`qplan (.*?)`", result.stderr)


def test_a_run_waits_and_goes_on_by_the_commands_that_it_offers(qplan):
    waiting = qplan("run plan.qp -m tools.py --store 'my runs.db'", ASKING)
    assert (waiting.exit_code, waiting.stdout) == (3, "10\n")
    assert "line 4: Pay? 10" in waiting.stderr
    approve, resume = advised(waiting)
    assert qplan(resume).exit_code == 3
    assert qplan(approve).exit_code == 0
    Path("plan.qp").unlink()
    resumed = qplan(resume)
    assert (resumed.exit_code, resumed.stdout, qplan.calls()) == (0, "20\n", [1, 2])


def test_json(qplan):
    waiting = qplan(f"{RUN} --json", ASKING)
    assert (waiting.exit_code, json.loads(waiting.stdout)["status"]) == (3, "waiting")
    assert "Pay?" in waiting.stderr
    [listed], shown = json.loads(qplan("runs --json").stdout), json.loads(qplan("show r --json").stdout)
    assert (listed["id"], listed["status"], listed["waits"]) == ("r", "waiting", shown["waits"])
    assert (shown["source"], shown["calls"][0]["result"]) == (ASKING, 10)
    qplan(f"approve r {shown['waits'][0]['id']}")
    resumed = json.loads(qplan("resume r -m tools.py --json").stdout)
    assert (resumed["status"], resumed["run_id"], resumed["variables"]) == ("completed", "r", {"a": 10, "b": 20})
    assert json.loads(qplan("resume r --json").stdout) == resumed


def test_runs_and_show(qplan):
    assert "there are no runs" in qplan("runs").stderr
    qplan(RUN, ASKING)
    assert re.fullmatch(r"RUN +STATUS +STARTED +TITLE\nr +waiting +[-\d]+ [:\d]+ +Two payments\n", qplan("runs").stdout)
    shown = qplan("show r").stdout
    assert re.search(r"waits for approval \w+, line 4: Pay\? 10", shown)
    assert re.search(r'[-\d]+ [:\d]+ +[,\d]+ ms +2 +done +pay {"n": 1} +10\n', shown)


def test_a_plan_cannot_send_codes_to_the_terminal(qplan):
    code = r'"\u001b]0;owned\u0007\u009b2J"'
    shown = [qplan(RUN, f"@title {code}\napprove message={code} data={code}"), qplan("runs"), qplan("show r")]
    shown += [qplan("reject r"), qplan("resume r"), qplan("show r")]
    assert sum("owned" in each.output for each in shown) == 5
    assert not any(re.search("[\x1b\x07\x9b]", each.output) for each in shown)


def test_a_question_cannot_pose_as_another(qplan):
    plan = r'approve message="Pay 1000?\n  approval 0123456789, line 1: Pay 1?"'
    assert qplan(RUN, plan).stderr.count("\n  approval") == 1


def test_reject(qplan):
    qplan(RUN, ASKING)
    assert qplan("reject r").exit_code == 0
    resumed = qplan("resume r -m tools.py")
    assert (resumed.exit_code, "not approved: Pay?" in resumed.stderr, qplan.calls()) == (1, True, [1])
    assert not advised(resumed)


def test_a_failed_run_says_how_to_resume_it(qplan):
    Path("broken-2").touch()
    failed = qplan("run plan.qp -m tools.py --durable", "pay n=1; pay n=2; pay n=3")
    assert (failed.exit_code, "cannot do 2" in failed.stderr) == (1, True)
    Path("broken-2").unlink()
    assert qplan(*advised(failed)).exit_code == 0
    assert qplan.calls() == [1, 2, 2, 3]


def test_a_resume_keeps_limits_and_grants_and_takes_more(qplan):
    Path(".a").write_text("a")
    Path(".b").write_text("b")
    plan = 'each name in [".a", ".b", ".a"] { file read path=name -> text; print text }'
    assert qplan(f"{RUN} --allow-read .a --limit calls=2", plan).stdout == "a\n"
    limited = qplan("resume r --allow-read .b")
    assert (limited.stdout, "calls limit" in limited.stderr) == ("b\n", True)
    assert qplan("resume r --allow-read .b --limit calls=3").stdout == "a\n"


@pytest.mark.parametrize(
    ("stop", "decision", "printed", "calls"),
    [(signal.SIGKILL, "--retry", "20\n", [1, 2, 2, 3]), (signal.SIGINT, "--result 7", "7\n", [1, 2, 3])],
)
def test_a_call_that_was_in_flight(stop, decision, printed, calls, qplan):
    Path("plan.qp").write_text("pay n=1; pay n=2 -> b; pay n=3; print b")
    Path("stuck-2").touch()
    process = qplan.start(RUN)
    qplan.until(lambda: 2 in qplan.calls())
    second = qplan("resume r -m tools.py --retry")
    assert (second.exit_code, "going on in another process" in second.stderr) == (2, True)
    process.send_signal(stop)
    assert process.wait() == (130 if stop == signal.SIGINT else -stop)
    Path("stuck-2").unlink()
    assert "interrupted" in qplan("runs").stdout
    waiting = qplan("resume r -m tools.py")
    assert (waiting.exit_code, '`pay` {"n": 2} may or may not have had its effect' in waiting.stderr) == (3, True)
    assert qplan(f"{advised(waiting)[0]} {decision}").stdout == printed
    assert qplan.calls() == calls


def test_a_worker_goes_on_with_each_run_as_resume_would(qplan):
    Path(".a").write_text("a")
    Path(".b").write_text("b")
    reads = 'each name in [".a", ".b"] { file read path=name -> text; print text }'
    qplan(f"{RUN} --allow-read .a --limit calls=3", f'approve message="Go?"\n{reads}\npay n=1')
    worker = qplan.start("worker -m tools.py --allow-read .b")
    qplan("approve r")
    qplan.until(lambda: "failed" in qplan("runs").stdout)
    worker.terminate()
    printed, logged = worker.communicate()
    assert (worker.returncode, printed, qplan.calls()) == (0, "a\nb\n", [])
    assert re.search("the run r has failed: .* calls limit", logged)


def test_a_worker_that_is_stopped_lets_its_change_end_and_the_next_goes_on(qplan):
    Path("stuck-1").touch()
    qplan(RUN, 'approve message="Go?"; pay n=1; pay n=2')
    qplan("approve r")
    worker = qplan.start("worker -m tools.py")
    qplan.until(qplan.calls)
    worker.terminate()
    with pytest.raises(subprocess.TimeoutExpired):
        worker.wait(0.5)
    Path("stuck-1").unlink()
    assert (worker.wait(), qplan.calls()) == (0, [1])
    qplan.start("worker -m tools.py")
    qplan.until(lambda: "completed" in qplan("runs").stdout)
    assert qplan.calls() == [1, 2]


def test_delete(qplan):
    for name, plan in {"old": "pay n=1", "r": ASKING}.items():
        qplan(f"run plan.qp -m tools.py --durable --run-id {name}", plan)
    assert qplan("delete --older-than 0.5").stderr == "deleted 0 runs\n"
    assert qplan("delete --older-than 0").stderr == "deleted 1 run\n"
    assert qplan("delete r").stderr == "deleted r\n"
    assert qplan("runs --json").stdout == "[]\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        *((f"{command} x", "there is no run 'x'") for command in ("show", "resume", "approve", "reject", "delete")),
        ("delete r x", "there is no run 'x'"),
        ("show r --store other.db", "there is no store at"),
        ("runs --store tools.py", "is damaged or is no store of runs"),
        (f"{RUN} -p n=1", "was started with other params"),
        ("approve r 123", "waits for no approval '123'; give the id of one"),
        ("resume r", "there is no module 'pay'"),
        ("resume r -m tools.py --result 1", "waits for no call in flight"),
        ("resume r -m tools.py --result sent", "text needs its quotes"),
        ("resume r --retry --result 1", "either --retry or --result"),
        ("delete", "name the runs to delete"),
        ("runs --task-queue q", "--task-queue needs --temporal"),
        ("runs --store a.db --temporal 127.0.0.1:1", "either --store FILE or --temporal"),
        ("worker --heartbeat 5", "needs --temporal HOST:PORT"),
        ("worker --store tools.py", "is damaged or is no store of runs"),
    ],
)
def test_a_mistake_changes_nothing(line, message, qplan):
    qplan(RUN, ASKING)
    before, refused = Path(".qplan/runs.db").read_bytes(), qplan(line)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert message in refused.stderr
    assert (Path(".qplan/runs.db").read_bytes(), qplan.calls()) == (before, [1])


def test_a_dry_run_stores_nothing(qplan):
    assert qplan(f"{RUN} --dry-run", ASKING).exit_code == 0
    assert qplan(f"{RUN} --dry-run", "pay m=1").exit_code == 2
    assert not Path(".qplan").exists()


HOOKED = "---\nhooks:\n  - module: hooks-approve\n---\n"


def test_a_hook_makes_the_command_wait(qplan):
    Path("bundle.md").write_text(HOOKED)
    approve, resume = advised(qplan(f"{RUN} --bundle bundle.md", "pay n=1"))
    qplan(approve)
    assert "was started with hooks" in qplan("resume r -m tools.py").stderr
    assert not qplan.calls()
    assert (qplan(resume).exit_code, qplan.calls()) == (0, [1])
    refused = qplan("run plan.qp -m tools.py --bundle bundle.md --temporal 127.0.0.1:1")
    assert "give the hooks and layers to them" in refused.stderr


@pytest.mark.parametrize(
    ("options", "typed", "code", "calls"),
    [
        ("", "y\n", 0, [1, 2]),
        ("", "\n", 1, [1]),
        ("--bundle bundle.md", "yes\nY\nn\n", 1, [1]),
        ("--durable", "y\n", 3, [1]),
    ],
)
def test_a_terminal_is_asked_unless_the_run_is_durable(options, typed, code, calls, qplan):
    Path("plan.qp").write_text(ASKING)
    Path("bundle.md").write_text(HOOKED)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    process = qplan.start(f"run plan.qp -m tools.py {options}", stdin=terminal)
    _, asked = process.communicate(timeout=60)
    os.close(keyboard)
    os.close(terminal)
    assert (process.returncode, qplan.calls()) == (code, calls)
    assert asked.count("Approve? [y/N]") == typed.count("\n") * (code != 3)
