"""`qplan graph`: each test gives a plan and arrows of its chart, by the labels of their ends."""

import re

import pytest
from click.testing import CliRunner
from support.case_files import CASES

from qplan.cli import main
from qplan.tooling.flowchart import flowchart

NODE = re.compile(r' +(\w+)[\[({/\\]+"([^"]+)"[\])}/\\]+')
EDGE = re.compile(r' +(\w+) (-->|==>|-\.->)(?:\|"([^"]+)"\|)? (\w+)')
FRAME = re.compile(r' +(subgraph \w+ \[" "\]|end)')


def shown(label):
    return re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label.replace("<br>", " / "))


def arrows(plan):
    """Fails on a line that is neither a node, an edge nor a frame, and on an edge to no node."""
    header, *lines = flowchart(plan).splitlines()
    assert header == "flowchart TD"
    labels, found = {}, set()
    for line in lines:
        if node := NODE.fullmatch(line):
            assert node[1] not in labels
            labels[node[1]] = shown(node[2])
        elif not FRAME.fullmatch(line):
            tail, arrow, label, head = EDGE.fullmatch(line).groups()
            found.add(f"{labels[tail]} {arrow}{f'|{shown(label)}|' if label else ''} {labels[head]}")
    return found


def test_plain_statements_share_a_box_without_their_comments():
    box = "m a=1 b=not x or y / print 1"
    assert arrows("m a=1 # why\n  b=!x||y\nprint 1") == {f"start --> {box}", f"{box} --> end"}


def test_an_undo_hangs_off_its_step():
    found = arrows('step id="s" { book } undo { cancel }\npay')
    assert {"book --> pay", "step s -.->|on a later error| undo s", "undo s --> cancel"} <= found
    assert not any(arrow.startswith("cancel") for arrow in found)


def test_branches():
    assert arrows('if a { x } elif b { fail "no" } else if c { stop }\ny') == {
        "start --> if a",
        "if a -->|yes| x",
        "if a -->|no| if b",
        'if b -->|yes| fail "no"',
        "if b -->|no| if c",
        "if c -->|yes, stop| end",
        "if c -->|no| y",
        "x --> y",
        "y --> end",
    }


def test_loops():
    assert arrows("while a { each x in xs { if b { break } else { continue } }; m }") == {
        "start --> while a",
        "while a -->|next| each x in xs",
        "each x in xs -->|next| if b",
        "if b -->|yes, break| m",
        "if b -->|no, continue| each x in xs",
        "each x in xs -->|done| m",
        "m --> while a",
        "while a -->|done| end",
    }


def test_policies_and_jumps():
    plan = """
    step id="a" onError="retry=2,jump=c" { if x { skip }; return 1 }
    step id="b" desc="Second" onError="continue" { jump to="a" }
    step id="c" {}
    """
    assert arrows(plan) == {
        "start --> step a",
        "step a --> if x",
        "if x -->|no| return 1",
        "if x -->|yes, skip| step b / Second",
        "return 1 --> step b / Second",
        "step a -.->|on error, retry=2| step a",
        "step a -.->|then jump| step c",
        "step b / Second ==>|jump| step a",
        "step b / Second -.->|on error, continue| step c",
        "step c --> end",
    }


def test_parallel():
    fork = "parallel concurrency=2"
    assert arrows("parallel { a; b } concurrency=2") == {
        *(f"start --> {fork}", f"{fork} --> a", f"{fork} --> b"),
        *("a --> all done", "b --> all done", "all done --> end"),
    }
    assert {"parallel each x in xs -->|each at once| m", "m --> all done"} < arrows("parallel each x in xs { m }")


@pytest.mark.parametrize(
    "text",
    [
        '"]] --> x; click n0 call f() [["',
        "<img src=x> &amp; #35; `b` **c** _d_ [e](f) $$g$$",
        "%%{init: {}}%% fa:fa-car direction LR www.example.com",
        "\x1b[31m \u202e 単価",
    ],
)
def test_a_users_text_stays_text(text):
    plan = f"step id=a desc='{text}' {{}}"
    drawn = arrows(plan)
    assert {arrow.replace("\u200b", "") for arrow in drawn} == {
        f"start --> step a / {text}",
        f"step a / {text} --> end",
    }
    assert not re.search(r"\$\$|:fa-", "".join(drawn))
    written = flowchart(plan).partition("<br>")[2].partition('"')[0]
    assert not re.search(r"[<>&#;`*_\[\]$%:\x1b\u202e]|direction LR|www\.", re.sub(r"#\d+;", "~", written))


def test_every_valid_case_has_a_well_formed_chart():
    for case in CASES:
        if "invalid" not in case.expect["status"]:
            assert any(arrow.startswith("start") for arrow in arrows(case.plan)), case.name


@pytest.mark.parametrize(
    ("plan", "code", "words"),
    [("unknown-tool a=1", 0, "flowchart TD"), ('jump to="x"', 2, "there is no step 'x'"), ("x = 1", 2, "p.qp:1:3")],
)
def test_the_command(tmp_path, plan, code, words):
    (tmp_path / "p.qp").write_text(plan)
    result = CliRunner().invoke(main, ["graph", str(tmp_path / "p.qp")], catch_exceptions=False)
    assert result.exit_code == code
    assert words in (result.stderr if code else result.stdout)
