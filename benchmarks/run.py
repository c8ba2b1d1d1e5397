"""Time qplan against plain Python and its peers, and print Markdown tables. docs/performance.md has the method."""

import asyncio
import contextlib
import os
import platform
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import click
import psutil
from measuring import WrongAnswer, measure, table
from peers import INSTALLED, PACKAGES

from qplan import QPlanError

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "performance.md"

#: Each is a file here with `async def cases(sizes)`; the value is what its table calls the baseline.
GROUPS = {
    "language": "Python",
    "early_start": "asyncio",
    "fan_out": "asyncio",
    "interfaces": "Python",
    "plan_tool": "Plan.run",
    "review": "no reviewer",
    "mcp_calls": "SDK",
    "standard": "Python",
    "scale": "Python",
    "csv_job": "Python",
    "commands": "Python",
}


def run_group(group: str, only: str, quick: bool) -> str:
    def sizes(larger: int) -> list[int]:
        return [min(larger // 10, 200)] if quick else [larger // 10, larger]

    async def measured() -> str:
        results = []
        failures = []
        async for case in import_module(group).cases(sizes):
            try:
                results += [await measure(case, quick)] if only in case.name else []
            except (WrongAnswer, QPlanError) as error:
                failures.append(f"{group}, {case.name}, size {case.size}: {error}")
        if failures:
            raise WrongAnswer("\n".join(failures))
        return table(results, GROUPS[group]) if results else ""

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return asyncio.run(measured())


def section(group: str, only: str, quick: bool) -> str:
    """A group has a process of its own, so that what one imports does not slow the garbage collector in the next."""
    if group == "durable":
        return "" if quick or only or "LangGraph" not in INSTALLED else durable()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
        try:
            return process.submit(run_group, group, only, quick).result()
        except WrongAnswer as error:
            raise click.ClickException(str(error)) from None


def durable() -> str:
    """durable.py is a program of its own. It also exits with 1, but in silence, when it misses a target."""
    done = subprocess.run([sys.executable, HERE / "durable.py"], capture_output=True, text=True)
    if done.returncode and done.stderr:
        raise click.ClickException(f"durable.py failed:\n{done.stderr}")
    return done.stdout.strip()


def machine() -> str:
    about = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", about.read_text()) if about.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ["qplan", *(PACKAGES[peer] for peer in INSTALLED)])
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB; {platform.system()} on {platform.machine()}; "
        f"{platform.python_implementation()} {platform.python_version()}; {packages}."
    )


def rewritten(page: str, name: str, text: str) -> str:
    """The page with `text` between the two comments that carry this name."""
    before, start, rest = page.partition(f"<!-- {name} -->")
    _, end, after = rest.partition(f"<!-- /{name} -->")
    if not end:
        raise click.ClickException(f"{PAGE.name} needs the lines <!-- {name} --> and <!-- /{name} -->")
    return f"{before}{start}\n\n{text}\n\n{end}{after}"


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice([*GROUPS, "durable"]))
@click.option("--only", default="", metavar="TEXT", help="Run just the jobs with this in their name.")
@click.option("--quick", is_flag=True, help="Check the answers at a small size. The times mean nothing.")
@click.option("--write", is_flag=True, help="Also put the tables into docs/performance.md.")
def main(groups: tuple[str, ...], only: str, quick: bool, write: bool) -> None:
    if write and (quick or only):
        raise click.UsageError("--write needs whole tables at full size: leave out --quick and --only")
    if absent := [package for peer, package in PACKAGES.items() if peer not in INSTALLED]:
        message = f"{', '.join(absent)} not installed: pip install -e '.[bench]'"
        if write:
            raise click.UsageError(f"--write needs every peer; {message}")
        click.echo(message, err=True)
    for name in ["machine", *(groups or [*GROUPS, "durable"])]:
        if text := machine() if name == "machine" else section(name, only, quick):
            click.echo(f"## {name}\n\n{text}\n")
        if write:
            PAGE.write_text(rewritten(PAGE.read_text("utf-8"), name, text), "utf-8")


if __name__ == "__main__":
    main()
