"""`qplan delete`"""

from __future__ import annotations

import asyncio

import click

from .report import complain
from .stores import Where, with_store


@click.command("delete")
@click.argument("run_ids", metavar="[RUN]...", nargs=-1)
@click.option(
    "--older-than",
    type=click.FloatRange(min=0),
    metavar="DAYS",
    help="Delete every completed, stopped or aborted run that ended this long ago.",
)
@with_store
def command(run_ids: tuple[str, ...], older_than: float | None, where: Where) -> None:
    """Delete durable runs with their results.

    \b
    Example:
      qplan delete inv-7
      qplan delete --older-than 30
    """
    if bool(run_ids) == (older_than is not None):
        raise click.UsageError("name the runs to delete, or give --older-than DAYS")

    async def main() -> None:
        store = where.store()
        if older_than is not None:
            count = len(await store.prune(older_than * 24 * 3600))
            complain(f"deleted {count} run{'s' * (count != 1)}")
        for run_id in run_ids[1:]:
            await store.started_with(run_id)  # so that none is deleted if one is misspelled
        for run_id in dict.fromkeys(run_ids):
            await store.delete(run_id)
            complain(f"deleted {run_id}")

    asyncio.run(main())
