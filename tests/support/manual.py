"""Reads the pages of the manual, and runs their examples.

The blocks of a page run in order, in a temporary folder that holds a copy of `examples/`.

    qplan     runs with the standard modules, and must have no diagnostic, not even a warning
    python    runs in one namespace for the whole page; `await` works at the top level
    output    is exactly what the qplan or python block before it prints; a block without one may print anything
    console   each `$ ` line runs in a shell, and must write exactly the lines below it (both streams)

`...` in stated output stands for any text. A qplan or python block whose first line is a comment with a file name,
such as `# tools.py`, is saved under that name instead, and a later block must use it. No other block is run, so `sh`
is for commands that install things, and `diff` or `text` for fragments.

In a table, each cell below `Expression` must give the JSON beside it, and each cell below `Fix` is a plan that runs.
"""

import ast
import asyncio
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import click

from qplan import Plan, run_qplan_sync
from qplan.cli import main
from qplan.planner.replies import fenced

ROOT = Path(__file__).parents[2]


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


def options_of(*commands):
    found = [main.get_command(click.Context(main), name).params for name in commands]
    return [max(each.opts, key=len) for params in found for each in params if isinstance(each, click.Option)]
