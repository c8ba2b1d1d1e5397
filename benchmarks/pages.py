"""The pages that hold the figures: every table in README.md here, and a few of their rows in docs/performance.md."""

import re
from pathlib import Path

import click
from measuring import markdown
from peers import PACKAGES

TABLES = Path(__file__).resolve().with_name("README.md")
SUMMARY = TABLES.parents[1] / "docs" / "performance.md"

#: For each row of the summary: its group and job, then what the summary calls that job and its baseline.
HEADLINES = [
    ("language", "counting", "A loop over whole numbers", "Python"),
    ("language", "filtering", "Filtering records", "Python"),
    ("language", "grouping", "Grouping records", "Python"),
    ("language", "joining", "Joining two lists by a comprehension", "Python"),
    ("language", "stepping", "Steps that each call a tool", "Python"),
    ("language", "calling", "Bare calls in a loop", "Python"),
    ("language", "fresh", "A small plan that is new", "Python"),
    ("fan_out", "`parallel each`", "Calls of 20 ms, all at once", "`asyncio.gather`"),
    ("early_start", "chains of two", "Independent calls in plain order", "the longest chain"),
    ("in_an_agent", "a small plan", "In an agent: a small plan", "the agent alone"),
    ("in_an_agent", "filter a tool's rows", "In an agent: filtering a tool's rows", "the agent alone"),
    ("in_an_agent", "calls in turn", "In an agent: calls in turn", "the agent alone"),
    ("durable", "durable calls", "Durable calls", "synced SQLite commits"),
    ("mcp_calls", "calls in turn", "Calls to an MCP server", "the SDK's client"),
    ("commands", "`qplan run`, the CSV job", "`qplan run` on a CSV file", "a Python script"),
    ("commands", "`qplan validate`, a small plan", "`qplan validate`", "importing click"),
]


def write(name: str, text: str) -> None:
    """Put a group's text among the tables, and bring the summary into line with them."""
    tables = rewritten(TABLES.read_text("utf-8"), name, text)
    TABLES.write_text(tables, "utf-8")
    SUMMARY.write_text(rewritten(SUMMARY.read_text("utf-8"), "summary", summary(tables)), "utf-8")


def summary(tables: str) -> str:
    """The headline jobs at their larger size. One that was not measured has no row."""
    rows = []
    for group, job, title, baseline in HEADLINES:
        if found := [row for row in _first_table(tables, group) if row["job"] == job]:
            row = found[-1]
            ratios = {f"{name} ×": row.get(f"{name} ×", "") for name in ["qplan", *PACKAGES]}
            rows.append({"job": title, "size": row["size"], "qplan ms": row["qplan ms"], "against": baseline, **ratios})
    machine = _around(tables, "machine")[1].strip()
    return f"{markdown(rows) if rows else 'No job was measured.'}\n\n{machine}"


def rewritten(page: str, name: str, text: str) -> str:
    """The page with `text` between the two comments that carry this name."""
    before, _, after = _around(page, name)
    return f"{before}\n\n{text}\n\n{after}"


def _around(page: str, name: str) -> tuple[str, str, str]:
    before, start, rest = page.partition(f"<!-- {name} -->")
    inside, end, after = rest.partition(f"<!-- /{name} -->")
    if not end:
        raise click.ClickException(f"The page needs the lines <!-- {name} --> and <!-- /{name} -->")
    return before + start, inside, end + after


def _first_table(page: str, group: str) -> list[dict[str, str]]:
    found = re.search(r"(?m)(^\|.*\n)+", _around(page, group)[1])
    if not found:
        return []
    columns, _, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in found[0].splitlines())
    return [dict(zip(columns, cells)) for cells in body]
