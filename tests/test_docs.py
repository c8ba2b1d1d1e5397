"""The manual is true: its examples run, its module reference is current, and its links resolve.

The blocks of each page in `PAGES` run in order, in a temporary folder that holds a copy of `examples/`.

    qplan     runs with the standard modules, and must have no diagnostic, not even a warning
    python    runs in one namespace for the whole page; `await` works at the top level
    output    is exactly what the qplan or python block before it prints; a block without one may print anything
    console   each `$ ` line runs in a shell, and must write exactly the lines below it (both streams)

`...` in stated output stands for any text. A qplan or python block whose first line is a comment with a file name,
such as `# tools.py`, is saved under that name instead, and a later block must use it. No other block is run, so `sh`
is for commands that install things, and `diff` or `text` for fragments.

In a table, each cell below `Expression` must give the JSON beside it, and each cell below `Fix` is a plan that runs.

`python tests/test_docs.py` writes the generated parts of docs/modules.md.
"""

import ast
import asyncio
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path
from urllib.parse import unquote

import click
import pytest

import qplan
from qplan import Limits, ModuleRegistry, Plan, events, run_qplan_sync
from qplan.cli import COMMANDS, main
from qplan.planner.replies import fenced
from qplan.planner.signatures import module_entry
from qplan.values.functions import FUNCTIONS

ROOT = Path(__file__).parent.parent
TOPICS = "language embedding command-line diagnostics from-typescript modules permissions architecture tooling"
PAGES = ["README.md", "CONTRIBUTING.md", *(f"docs/{topic}.md" for topic in TOPICS.split())]
MARKDOWN = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", *(f"{folder}/**/*.md" for folder in ("docs", "examples", "benchmarks", "tests", "editors")))
    for path in ROOT.glob(pattern)
)
#: Their usage needs a server, a model or a person.
NOT_SELF_CONTAINED = {"http", "ai", "approve"}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def without_blocks(text):
    return re.sub(r"(?ms)^ *(`{3,}).*?^ *\1 *$", "", text)


def rows(text, heading):
    """The rows of every table that has this column, by heading. A cell that is all code loses its backticks."""
    found = []
    for table in re.findall(r"(?m)(?:^\|.*\n)+", without_blocks(text)):
        header, _, *body = (
            [re.sub(r"^`([^`]*)`$", r"\1", cell.strip()).replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)]
            for line in table.splitlines()
        )
        if heading in header:
            found += [dict(zip(header, cells, strict=True)) for cells in body]
    return found


def assert_stated(stated, printed, example):
    pattern = ".*".join(map(re.escape, stated.strip("\n").split("...")))
    assert re.fullmatch(pattern, printed.strip("\n"), re.DOTALL), f"{example}\n--- prints\n{printed}--- not\n{stated}"


def run_plan(source):
    assert not Plan(source).diagnostics, source
    run_qplan_sync(source)


def run_python(source, names):
    result = eval(compile(source, "<example>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(result):
        asyncio.run(result)


def run_console(session):
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    before, *commands = re.split(r"(?m)^\$ ", session)
    assert commands and not before, f"a console block starts with `$ `:\n{session}"
    for command, _, stated in (each.partition("\n") for each in commands):
        done = subprocess.run(
            command,
            shell=True,
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert_stated(stated, done.stdout, command)
        assert not done.returncode or "error" in stated, f"{command} fails, and the page shows no error"


def run_page(text, capsys):
    blocks, names, unstated = fenced(text), {"__name__": "__main__"}, None
    for index, (tag, body) in enumerate(blocks):
        saved = tag in ("qplan", "python") and re.match(r"# ([\w-]+\.\w+)\n", body)
        if saved:
            assert any(saved[1] in later for _, later in blocks[index + 1 :]), f"nothing uses {saved[1]}"
            Path(saved[1]).write_text(body + "\n", encoding="utf-8")
        elif tag in ("qplan", "python"):
            run_plan(body) if tag == "qplan" else run_python(body, names)
        elif tag == "console":
            run_console(body)
        elif tag == "output":
            assert unstated, f"this output follows no example:\n{body}"
            assert_stated(body, *unstated)
        unstated = (capsys.readouterr().out, body) if tag in ("qplan", "python") and not saved else None
    for row in rows(text, "Expression"):
        value = run_qplan_sync(f"return ({row['Expression']})").result
        assert json.dumps(value) == json.dumps(json.loads(row["Value"])), row
    for row in rows(text, "Fix"):
        run_plan(row["Fix"])


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES)
def test_the_examples(page, scratch, capsys):
    run_page(read(page), capsys)


@pytest.mark.parametrize(
    "text",
    [
        "```qplan\nprint 1\n```\n```output\n2\n```",
        "```qplan\nprint x ?? 1\n```",
        "```qplan\n# unused.qp\nprint 1\n```",
        "```python\nprint(1)\n```\n```output\n1\n2\n```",
        "```console\n$ echo 1\n2\n```",
        "```console\n$ exit 1\n```",
        "| Expression | Value |\n|---|---|\n| `1 == 1` | `1` |\n",
    ],
)
def test_a_false_example_is_caught(text, scratch, capsys):
    with pytest.raises(AssertionError):
        run_page(text, capsys)


def anchors(text):
    """As GitHub makes them from headings."""
    found = set()
    for heading in re.findall(r"(?m)^#+ (.*)", without_blocks(text)):
        slug = re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-")
        found.add(next(each for each in (slug, *(f"{slug}-{n}" for n in range(1, 99))) if each not in found))
    return found


@pytest.mark.parametrize("page", MARKDOWN)
def test_the_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", without_blocks(read(page)))):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(read(target))):
                broken.append(link)
    assert not broken


def options_of(*commands):
    found = [main.get_command(click.Context(main), name).params for name in commands]
    return [max(each.opts, key=len) for params in found for each in params if isinstance(each, click.Option)]


@pytest.mark.parametrize(
    ("topic", "names"),
    [
        ("language", FUNCTIONS),
        ("command-line", [*COMMANDS, *options_of("run", "validate", "modules")]),
        ("permissions", [each.name for each in fields(Limits)]),
        ("embedding", [name for name in dir(qplan.ExecutionContext) if name[0] != "_"]),
        (
            "embedding",
            [each.type for name, each in vars(events).items() if hasattr(each, "type") and "Event" not in name],
        ),
    ],
)
def test_a_page_leaves_out_no_name(topic, names):
    code = " ".join(re.findall(r"`([^`\n]+)`", without_blocks(read(f"docs/{topic}.md"))))
    assert set(names) - set(re.findall(r"[\w-]+", code)) == set()


def test_the_stated_limits_are_the_defaults():
    stated = {row["Limit"]: row["Default"].replace(",", "") for row in rows(read("docs/permissions.md"), "Limit")}
    assert stated == {name: str(value).lower() for name, value in vars(Limits()).items()}


def reference(module):
    """The entry that a model sees, laid out for a page."""
    entry, _, usage = module_entry(module).partition("\n```qplan\n")
    _, about, *signatures = entry.split("\n")
    parts = [about, "\n".join(["```text", *signatures, "```"])]
    operations = module.operations.values()
    for title, found in (
        ("Pure", [each.label for each in operations if each.pure]),
        ("Read-only", [each.label for each in operations if each.read_only and not each.pure]),
    ):
        if found:
            parts.append(f"{title}." if len(found) == len(operations) else f"{title}: `{'`, `'.join(found)}`.")
    if usage and module.id not in NOT_SELF_CONTAINED:
        parts.append(f"```qplan\n{usage}")
    return "\n\n".join(parts)


def regenerated(text):
    for module in ModuleRegistry().descriptions():
        before, start, rest = text.partition(f"<!-- generated: {module.id} -->\n")
        assert start, f"docs/modules.md needs `<!-- generated: {module.id} -->` and `<!-- end -->` lines"
        text = f"{before}{start}{reference(module)}\n{rest[rest.index('<!-- end -->') :]}"
    return text


def test_the_module_reference_is_current():
    text = read("docs/modules.md")
    assert text == regenerated(text), "run: python tests/test_docs.py"
    assert text.count("<!-- generated:") == len(ModuleRegistry().ids())


if __name__ == "__main__":
    (ROOT / "docs/modules.md").write_text(regenerated(read("docs/modules.md")), encoding="utf-8")
