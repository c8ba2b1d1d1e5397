"""Every example in docs/planner.md, with a scripted model in the place of the one that it names."""

import ast
import asyncio
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from qplan.stdlib_modules.ai import Ai

from qplan import ModuleRegistry, load_bundle, run_qplan_sync
from qplan.planner.replies import fenced

BLOCKS = fenced((Path(__file__).parents[2] / "docs" / "planner.md").read_text(encoding="utf-8"))
READ = 'csv read path="sales.csv" -> rows\n'
COUNT, COPY = READ + "return len(rows)", READ + 'csv write path="out/sales.csv" rows=rows'


@pytest.fixture
def examples(chat):
    Path("sales.csv").write_text("Amount\n2\n3\n")
    return lambda kind: [body.replace("http://localhost:11434/v1", chat.url) for tag, body in BLOCKS if tag == kind]


def test_no_kind_of_example_is_left_out():
    assert {tag for tag, _ in BLOCKS} == {"sh", "python", "qplan", "yaml"}


def test_the_commands(examples, chat):
    chat.will_say(COUNT, COPY)
    for line in "\n".join(examples("sh")).splitlines():
        done = subprocess.run([sys.executable, "-m", *shlex.split(line)], capture_output=True, text=True)
        assert done.returncode == 0, (line, done.stderr)
    assert Path("out/sales.csv").read_text() == "Amount\n2\n3\n"


def test_the_python(examples, chat):
    totals = [READ + f"return sum([r.{name} + 0 for r in rows])" for name in ("amount", "Amount")]
    chat.will_say(COUNT, COPY, READ + "return rows=len(rows)", *totals, "Teal")
    contexts = []
    for example in examples("python"):
        names = {"__name__": "__main__"}
        asyncio.run(eval(compile(example, "planner.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names))
        contexts.append(names["ctx"])
    copied, typed, totalled, named = contexts
    assert typed.output.rows == 2
    assert (copied.status, totalled.result, named.get("colour")) == ("completed", 5, "Teal")


def test_the_plan(examples, chat):
    registry = ModuleRegistry().register(Ai(chat.will_say("It broke fast", '{"stars": 1}')), replace=True)
    [plan] = examples("qplan")
    assert run_qplan_sync(plan, registry=registry).result == "It broke fast: 1/5"


def test_the_bundle(examples, chat):
    [header] = examples("yaml")
    Path("bundle.md").write_text(f"---\n{header}\n---\n")
    chat.will_say(COUNT)

    async def main():
        async with await (await (await load_bundle("bundle.md")).prepare()).create_session() as session:
            return await session.execute("Count the rows")

    assert asyncio.run(main()) == "2"
    assert "in German" in chat.heard()
