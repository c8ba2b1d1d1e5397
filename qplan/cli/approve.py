"""`qplan approve`"""

from __future__ import annotations

import asyncio

import click

from .report import complain
from .runs import Where, with_store


@click.command("approve")
@click.argument("run_id", metavar="RUN")
@click.argument("approval", required=False)
@with_store
def command(run_id: str, approval: str | None, where: Where) -> None:
    """Say yes to an approval that a run waits for.

    The approval's id is needed only when several wait.

    \b
    Example:
      qplan approve inv-7 && qplan resume inv-7 -m tools.py
    """
    asyncio.run(where.store().approve(run_id, approval))
    complain(f"approved; `{where.command('resume', run_id)}` {'follows the run' if where.temporal else 'carries on'}")
