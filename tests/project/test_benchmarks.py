"""The benchmarks give right answers, and would notice wrong ones. No test here looks at a time."""

import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from qplan.stdlib_modules import NAMES

from qplan import Plan

FOLDER = Path(__file__).parents[2] / "benchmarks"
TABLES = FOLDER / "README.md"
SUMMARY = FOLDER.parent / "docs" / "performance.md"


@pytest.fixture
def load(monkeypatch):
    """Imports a file of the benchmarks, and forgets it afterwards."""
    monkeypatch.syspath_prepend(FOLDER)
    yield import_module
    for file in FOLDER.glob("*.py"):
        if getattr(sys.modules.get(file.stem), "__file__", None) == str(file):
            del sys.modules[file.stem]


def run(*arguments):
    return subprocess.run([sys.executable, FOLDER / "run.py", *arguments], capture_output=True, text=True)


def test_every_job_gives_the_answer_of_its_baseline(load):
    done = run("--quick")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"^## (\w+)\n\n\| job .*\n.*\n\| ", done.stdout, re.MULTILINE) == [*load("run").GROUPS]
    for group, job, *_ in load("pages").HEADLINES:
        if group != "durable":  # It has no quick run.
            assert f"| {job} |" in done.stdout.partition(f"## {group}\n")[2].partition("## ")[0]


def test_one_job_can_be_picked():
    rows = re.findall(r"^\| (\w+) \| \d", run("--quick", "language", "--only", "text").stdout, re.MULTILINE)
    assert rows == ["text"]


def test_a_quick_run_is_never_written_to_the_page():
    before, done = TABLES.read_bytes(), run("--quick", "--write")
    assert (done.returncode, TABLES.read_bytes()) == (2, before)
    assert "leave out --quick" in done.stderr


@pytest.mark.parametrize("wrong", ["qplan", "peer"])
async def test_a_wrong_answer_is_refused(load, wrong):
    measuring = load("measuring")
    case = measuring.Case("sum", 1, lambda: 1, lambda: 1 + (wrong == "qplan"), {"peer": lambda: 1 + (wrong == "peer")})
    with pytest.raises(measuring.WrongAnswer, match=f"{wrong} gave 2, the baseline 1"):
        await measuring.measure(case, quick=True)


@pytest.mark.parametrize("code", ["print(41)", "print(42); raise SystemExit(1)"])
def test_a_command_must_succeed_and_print_its_answer(load, code):
    measuring = load("measuring")
    with pytest.raises(measuring.WrongAnswer):
        measuring.Command([sys.executable, "-c", code], "42")()


def test_the_peak_of_a_command_is_its_own(load):
    command = load("measuring").Command
    small, large = (command([sys.executable, "-S", "-c", f"b'x' * {size}"], "").peak_bytes() for size in (1, 10**8))
    assert small < 3e7 < 1e8 < large


def test_a_table_gives_ratios_and_growth(load):
    measuring = load("measuring")
    results = [
        measuring.Result(measuring.Case("sum", size, int, int), {"baseline": base, "qplan": ours}, {})
        for size, base, ours in ((100, 0.001, 0.002), (1000, 0.01, 0.04))
    ]
    assert measuring.table(results, "Python").splitlines() == [
        "| job | size | Python ms | qplan ms | qplan × | growth |",
        "| --- | --: | --: | --: | --: | --: |",
        "| sum | 100 | 1.00 | 2.00 | **2.00** |  |",
        "| sum | 1,000 | 10.0 | 40.0 | **4.00** | 20.0 |",
    ]


def test_each_table_has_a_place_in_the_page_and_replaces_only_that(load):
    module, page = load("pages"), TABLES.read_text("utf-8")
    for name in ["machine", *load("run").GROUPS, "durable"]:
        expected = re.sub(f"(?s)(<!-- {name} -->).*(<!-- /{name} -->)", r"\1\n\nnew\n\n\2", page)
        assert module.rewritten(page, name, "new") == expected != page
    with pytest.raises(click.ClickException, match="needs the lines"):
        module.rewritten(page, "absent", "new")


def test_the_summary_is_that_of_the_tables(load):
    pages, page = load("pages"), SUMMARY.read_text("utf-8")
    assert page == pages.rewritten(page, "summary", pages.summary(TABLES.read_text("utf-8")))


def test_writing_goes_on_after_a_group_that_fails(load, monkeypatch, tmp_path):
    module, pages = load("run"), load("pages")
    monkeypatch.setattr(pages, "TABLES", Path(shutil.copy(TABLES, tmp_path)))
    monkeypatch.setattr(pages, "SUMMARY", Path(shutil.copy(SUMMARY, tmp_path)))
    monkeypatch.setattr(module, "PACKAGES", {})
    monkeypatch.setattr(module, "INSTALLED", [])
    # Each group's process finds these in place of the real ones.
    (tmp_path / "language.py").write_text("import os\nos._exit(1)")
    (tmp_path / "mcp_calls.py").write_text(
        "from measuring import Case\n"
        "async def cases(sizes):\n"
        "    yield Case('calls at once', 7, int, str)\n"
        "    yield Case('calls in turn', 123, int, int)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    done = CliRunner().invoke(module.main, ["--write", "language", "mcp_calls"])

    assert done.exit_code == 1
    assert "These groups failed: language mcp_calls" in done.stderr
    tables, summary = pages.TABLES.read_text("utf-8"), pages.SUMMARY.read_text("utf-8")
    assert "<!-- language -->\n\nFailed, and so not measured: the whole group.\n" in tables
    assert "| calls in turn | 123 |" in tables
    assert "not measured: calls at once at size 7." in tables
    assert "| Calls to an MCP server | 123 |" in summary
    assert "Filtering records" not in summary


def test_each_standard_module_has_a_job(load):
    plans = [Plan(source, params=["data"]) for _, _, source, _ in load("standard").JOBS.values()]
    called = {name.split()[0] for plan in plans for name in plan.effects.modules}
    # `print` is a statement, and the job for `http` is made once its server has a port.
    assert called | {"print", "http"} == set(NAMES)
