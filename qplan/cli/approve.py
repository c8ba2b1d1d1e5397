"""`qplan approve`"""

from __future__ import annotations

import asyncio

import click

from .report import write_stderr
from .stores import StoreLocation, with_store


def answer_command(verb: str, done: str, summary: str) -> click.Command:
    """The command `approve` or `reject`."""
    example = f"\b\nExample:\n  qplan {verb} inv-7 && qplan resume inv-7 -m tools.py"

    @click.command(verb, help=f"{summary}\n\nThe approval's id is needed only when several wait.\n\n{example}")
    @click.argument("run_id", metavar="RUN")
    @click.argument("approval", required=False)
    @with_store
    def answer(run_id: str, approval: str | None, location: StoreLocation) -> None:
        asyncio.run(getattr(location.store(), verb)(run_id, approval))
        then = "follows the run" if location.temporal else "carries on, given the run's modules"
        write_stderr(f"{done}; `{location.command('resume', run_id)}` {then}")

    return answer


command = answer_command("approve", "approved", "Say yes to an approval that a run waits for.")
