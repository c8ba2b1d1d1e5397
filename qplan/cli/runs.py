"""`qplan runs`"""

from __future__ import annotations

import asyncio

import click

from .report import write_json, write_stderr
from .stored_credentials import without_credentials
from .stores import StoreLocation, as_data, echo_table, local_time, with_store


@click.command("runs")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list.")
@with_store
def command(as_json: bool, location: StoreLocation) -> None:
    """List the durable runs, the newest first.

    \b
    Example:
      qplan runs --store runs.db
    """
    store = location.store()
    runs = asyncio.run(store.runs())
    if as_json:
        runs = [without_credentials(asyncio.run(store.show(run.id))) if run.waits else run for run in runs]
        unread = ("source", "params", "calls")
        write_json([{key: value for key, value in as_data(run).items() if key not in unread} for run in runs])
    elif runs:
        rows = [(run.id, run.status, local_time(run.created), (run.title or "")[:80]) for run in runs]
        echo_table([("RUN", "STATUS", "STARTED", "TITLE"), *rows])
    else:
        write_stderr("there are no runs: `qplan run --durable PLAN` starts one")
