"""`qplan resume`"""

from __future__ import annotations

import asyncio

import click

from ..durable.records import Decisions
from ..errors import PlanFailed, PlanInvalid, QPlanError
from ..runtime.context import ExecutionContext
from ..values.text import from_json
from .outcome import run_in_terminal
from .report import write_stderr
from .setup import Setup, with_modules_and_grants
from .stores import StoreLocation, refuse_workers_options, report_durable_outcome, resuming_options, with_store


@click.command("resume")
@click.argument("run_id", metavar="RUN")
@click.option("--retry", is_flag=True, help="Make the calls that were in flight again.")
@click.option("--result", metavar="JSON", help="Take this as the result of the call that was in flight.")
@click.option("--call", metavar="ID", help="The one call that --retry or --result is for, when several were in flight.")
@click.option("--accept", metavar="ID", help="Keep the stored calls whose arguments were reported to differ.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object with the outcome.")
@with_store
@with_modules_and_grants
def command(
    run_id: str,
    retry: bool,
    result: str | None,
    call: str | None,
    accept: str | None,
    as_json: bool,
    location: StoreLocation,
    setup: Setup,
) -> None:
    """Carry on with a durable run after a crash, an approval or a failure.

    Give the modules that it was started with, unless it is finished. It keeps its limits and grants, to which the
    options add.

    \b
    Example:
      qplan resume inv-7 -m tools.py
      qplan resume inv-7 -m tools.py --result '{"id": 81}'
    """
    if (retry and result is not None) or (call and not retry and result is None):
        raise click.UsageError("give either --retry or --result JSON")
    try:
        results = {} if result is None else {call: from_json(result)}
    except PlanFailed as error:
        raise QPlanError(f"--result is {error.message}; text needs its quotes, as in '\"sent\"'") from None
    decisions = Decisions([call] if retry and call else retry, results, accept)
    work = _in_file if location.temporal is None else _on_temporal
    raise click.exceptions.Exit(asyncio.run(work(run_id, decisions, location, setup, as_json)))


async def _in_file(run_id: str, decisions: Decisions, location: StoreLocation, setup: Setup, as_json: bool) -> int:
    store = location.in_file()
    stored = await store.started_with(run_id)
    async with setup.open() as opened:
        options = resuming_options(stored, opened, setup)

        async def run() -> ExecutionContext:
            try:
                plan, resuming = await store.resumption(run_id, opened.registry, decisions, options)
            except PlanInvalid:
                write_stderr("A resume needs the run's modules: give the same -m, --bundle and --mcp as at its start.")
                raise
            return await run_in_terminal(plan, **resuming)

        return await report_durable_outcome(run(), run_id, stored["source"], location, setup, as_json)


async def _on_temporal(run_id: str, decisions: Decisions, location: StoreLocation, setup: Setup, as_json: bool) -> int:
    refuse_workers_options(setup)
    store = location.on_temporal()
    source = (await store.started_with(run_id))["source"]
    running = store.resume(run_id, retry=decisions.retry, results=decisions.results, accept=decisions.accept)
    return await report_durable_outcome(running, run_id, source, location, setup, as_json)
