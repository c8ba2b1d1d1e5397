"""`qplan delete`"""

from __future__ import annotations

import asyncio

import click

from .report import counted, write_stderr
from .stores import StoreLocation, with_store


@click.command("delete")
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@click.option(
    "--older-than",
    type=click.FloatRange(min=0),
    metavar="DAYS",
    help="Delete every completed, stopped or aborted run that ended this long ago.",
)
@with_store
def command(run_ids: tuple[str, ...], older_than: float | None, location: StoreLocation) -> None:
    """Delete durable runs with their results.

    \b
    Example:
      qplan delete inv-7
      qplan delete --older-than 30
    """
    if bool(run_ids) == (older_than is not None):
        raise click.UsageError("name the runs to delete, or give --older-than DAYS")

    async def main() -> None:
        store = location.store()
        if older_than is not None:
            count = len(await store.prune(older_than * 24 * 3600))
            write_stderr(f"deleted {counted(count, 'run')}")
        for run_id in run_ids[1:]:
            await store.started_with(run_id)  # so that none is deleted if one is misspelled
        for run_id in dict.fromkeys(run_ids):
            await store.delete(run_id)
            write_stderr(f"deleted {run_id}")

    asyncio.run(main())
