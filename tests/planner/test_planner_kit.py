"""The first-drafts benchmark's own machinery."""

import subprocess
import sys
from pathlib import Path

import pytest

KIT = Path(__file__).parents[2] / "benchmarks" / "first_drafts" / "kit.py"


def kit(*arguments):
    return subprocess.run([sys.executable, KIT, *arguments], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("name", "count", "tool"), [("first", 30, "## helpdesk"), ("fresh", 15, "## sensors")])
def test_export_writes_the_prompt_and_the_tasks(name, count, tool):
    kit("export", name, "seen")
    assert len(list(Path("seen/tasks").iterdir())) == count
    assert tool in Path("seen/prompt.txt").read_text()


@pytest.mark.parametrize(("name", "count"), [("first", 30), ("fresh", 15)])
def test_the_kept_drafts_are_right(name, count):
    assert kit("score", name, KIT.parent / "drafts" / name).splitlines()[-1] == f"{count} of {count} right"


def test_score_tells_the_verdicts_apart():
    replies = {
        "drafts/shortfall": 'return {"S-101": 7}',
        "drafts/ageing": "return totl",
        "drafts/overtime": 'csv read path="gone.csv"',
        "drafts/weekend-share": 'send_mail to="a" subject="b"\nreturn 34.8',
        "drafts/tag-report": 'file write path="out/tags.md" data="none"',
        "drafts/owed-in-euros": "return 8258.45",
        "repairs/owed-in-euros": "```qplan\nreturn 8258.46\n```",
    }
    for name, reply in replies.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(f"{name}.qp").write_text(reply)
    summary = kit("score", "first", "drafts", "--feedback", "back").splitlines()[-1]
    assert set(summary.split(", ")) == {"1 of 30 right", "3 wrong", "1 refused", "1 failed", "24 missing"}
    assert sorted(path.name for path in Path("back").iterdir()) == ["ageing.txt", "overtime.txt"]
    assert "totl" in Path("back/ageing.txt").read_text()
    assert "\n2 of 30 right" in kit("score", "first", "drafts", "repairs")


@pytest.mark.parametrize(
    ("folder", "option", "score"),
    [("with", "--looks", "30 of 30 right"), ("without", "--no-looks", "7 of 30 right, 23 gave up")],
)
def test_the_kept_replies_score_as_the_page_on_looks_says(folder, option, score):
    looks = KIT.parents[1] / "looks"
    command = [sys.executable, looks / "kit.py", looks / "replies" / folder, option]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == score
