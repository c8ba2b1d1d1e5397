"""Time qplan against plain Python and its peers, and print Markdown tables. docs/performance.md has the method."""

import asyncio
import contextlib
import faulthandler
import os
import platform
import re
import subprocess
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import click
import pages
import psutil
from measuring import measure, table
from peers import INSTALLED, PACKAGES

HERE = Path(__file__).resolve().parent
#: Seconds after which a group is taken to hang.
PATIENCE = 240

#: Each is a file here with `async def cases(sizes)`; the value is what its table calls the baseline.
GROUPS = {
    "language": "Python",
    "in_an_agent": "agent",
    "adapters": "direct",
    "early_start": "asyncio",
    "fan_out": "asyncio",
    "commands": "Python",
    "interfaces": "Python",
    "plan_tool": "Plan.run",
    "review": "no reviewer",
    "mcp_calls": "SDK",
    "standard": "Python",
    "features": "baseline",
    "scale": "Python",
    "csv_job": "Python",
}


def run_group(group: str, only: str, quick: bool) -> tuple[str, list[str]]:
    """The table of the jobs that succeeded, and the names of those that failed."""

    def sizes(larger: int) -> list[int]:
        return [min(larger // 10, 200)] if quick else [larger // 10, larger]

    async def measured() -> tuple[str, list[str]]:
        results = []
        failed = []
        async for case in import_module(group).cases(sizes):
            try:
                results += [await measure(case, quick)] if only in case.name else []
            except Exception:
                traceback.print_exc()
                failed.append(f"{case.name} at size {case.size:,}")
        return table(results, GROUPS[group]) if results else "", failed

    faulthandler.dump_traceback_later(PATIENCE, exit=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        return asyncio.run(measured())


def section(group: str, only: str, quick: bool) -> tuple[str, list[str]]:
    """A group has a process of its own, so that what one imports does not slow the garbage collector in the next."""
    try:
        if group == "durable":
            return "" if quick or only or "LangGraph" not in INSTALLED else durable(), []
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
            return process.submit(run_group, group, only, quick).result()
    except Exception:
        traceback.print_exc()
        return "", ["the whole group"]


def durable() -> str:
    """durable.py is a program of its own."""
    command = [sys.executable, str(HERE / "durable.py")]
    return subprocess.check_output(command, encoding="utf-8", timeout=PATIENCE).strip()


def machine() -> str:
    about = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", about.read_text()) if about.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ["qplan", *(PACKAGES[peer] for peer in INSTALLED)])
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB; {platform.system()} on {platform.machine()}; "
        f"{platform.python_implementation()} {platform.python_version()}; {packages}."
    )


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice([*GROUPS, "durable"]))
@click.option("--only", default="", metavar="TEXT", help="Run just the jobs with this in their name.")
@click.option("--quick", is_flag=True, help="Check the answers at a small size. The times mean nothing.")
@click.option("--write", is_flag=True, help="Also rewrite benchmarks/README.md and docs/performance.md.")
def main(groups: tuple[str, ...], only: str, quick: bool, write: bool) -> None:
    if write and (quick or only):
        raise click.UsageError("--write needs whole tables at full size: leave out --quick and --only")
    if absent := [package for peer, package in PACKAGES.items() if peer not in INSTALLED]:
        message = f"{', '.join(absent)} not installed: pip install -e '.[bench]'"
        if write:
            raise click.UsageError(f"--write needs every peer; {message}")
        click.echo(message, err=True)
    failures = []
    for name in ["machine", *(groups or [*GROUPS, "durable"])]:
        text, failed = (machine(), []) if name == "machine" else section(name, only, quick)
        if failed:
            # This takes the place of the old figures, which would otherwise pass for this run's.
            text = f"{text}\n\nFailed, and so not measured: {'; '.join(failed)}.".strip()
            failures.append(name)
        if text:
            click.echo(f"## {name}\n\n{text}\n")
        if write:
            pages.write(name, text)
    if failures:
        raise click.ClickException(f"These groups failed: {' '.join(failures)}")


if __name__ == "__main__":
    main()
