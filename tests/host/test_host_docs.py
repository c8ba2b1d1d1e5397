"""The examples of the two pages, run as tests/support/manual.py runs the others'.

A block below a line that is only a file's name, such as "`tools.py`:", is that file.
"""

import asyncio
import json
import re
from pathlib import Path

import pytest
from support.manual import read, run_page

from qplan import connect_mcp, run_qplan
from qplan.planner.replies import fenced

FILE = re.compile(r"^`([\w./-]+)`:\n\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture
def follow(write, capsys, monkeypatch):
    monkeypatch.delenv("DESK_OWNER", raising=False)

    def page(name):
        text = read(f"docs/{name}.md")
        for path, body in FILE.findall(text):
            write(path, body)
        rest = FILE.sub("", text)
        assert {tag for tag, _ in fenced(rest)} == {"python", "output", "console"}
        run_page(rest, capsys)

    return page


def test_writing_a_module(follow, install, cli, write):
    follow("writing-a-module")
    install(Path("warehouse").absolute())
    write("bundle.md", Path("bundle.md").read_text().replace("    source: ./warehouse\n", ""))
    Path("warehouse").rename("gone")
    assert cli("run", "-", "--bundle", "bundle.md", plan="stock levels -> l; print l[0].left").stdout == "3\n"


def test_bundles_and_mcp(follow, program):
    program("mcp-server-time")
    follow("bundles-and-mcp")
    events = [json.loads(line) for line in Path(".qplan/events.jsonl").read_text().splitlines()]
    assert [each["tool_name"] for each in events if each["event"] == "tool:post"] == ["notes"]

    async def as_a_client():
        async with connect_mcp("client.json") as registry:
            params = {"text": Path("tokyo.qp").read_text()}
            return await run_qplan("qplan.run_plan plan=text -> answer", registry=registry, params=params)

    assert asyncio.run(as_a_client()).get("answer.output") == "21:00\n"
