"""Every example in docs/durable-runs.md and docs/temporal.md, by the conventions of tests/support/manual.py."""

from support.manual import options_of, read, run_page

from qplan.planner.replies import fenced

PAGE = read("docs/durable-runs.md")
TEMPORAL = read("docs/temporal.md")


def test_the_examples(temporal, qplan, capsys):
    on_temporal = TEMPORAL.replace("localhost:7233", temporal)
    run_page(PAGE, capsys)
    [worker] = [body for tag, body in fenced(on_temporal) if tag == "sh"]
    qplan.start(worker.removeprefix("qplan "))
    run_page(on_temporal, capsys)


def test_no_option_is_left_out():
    options = options_of("runs", "show", "resume", "approve", "reject", "delete", "worker")
    assert [
        each for each in options if each not in PAGE + TEMPORAL and not each.startswith(("--allow-", "--module"))
    ] == []
