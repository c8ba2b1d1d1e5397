"""`qplan reject`"""

from __future__ import annotations

import asyncio

import click

from .report import complain
from .runs import Where, with_store


@click.command("reject")
@click.argument("run_id", metavar="RUN")
@click.argument("approval", required=False)
@with_store
def command(run_id: str, approval: str | None, where: Where) -> None:
    """Say no to an approval, so that the call which asked for it fails.

    The approval's id is needed only when several wait.

    \b
    Example:
      qplan reject inv-7 && qplan resume inv-7 -m tools.py
    """
    asyncio.run(where.store().reject(run_id, approval))
    complain(f"rejected; `{where.command('resume', run_id)}` {'follows the run' if where.temporal else 'carries on'}")
