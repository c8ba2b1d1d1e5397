"""`qplan approve`"""

from __future__ import annotations

import asyncio

import click

from .report import complain
from .stores import Where, with_store


def answering(verb: str, done: str, summary: str) -> click.Command:
    """The command `approve` or `reject`."""
    example = f"\b\nExample:\n  qplan {verb} inv-7 && qplan resume inv-7 -m tools.py"

    @click.command(verb, help=f"{summary}\n\nThe approval's id is needed only when several wait.\n\n{example}")
    @click.argument("run_id", metavar="RUN")
    @click.argument("approval", required=False)
    @with_store
    def answer(run_id: str, approval: str | None, where: Where) -> None:
        asyncio.run(getattr(where.store(), verb)(run_id, approval))
        then = "follows the run" if where.temporal else "carries on, given the run's modules"
        complain(f"{done}; `{where.command('resume', run_id)}` {then}")

    return answer


command = answering("approve", "approved", "Say yes to an approval that a run waits for.")
