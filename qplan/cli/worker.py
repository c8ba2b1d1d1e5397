"""`qplan worker`"""

from __future__ import annotations

import asyncio
import signal
from contextlib import suppress

import click

from .report import complain
from .setup import Setup, with_modules_and_grants
from .stores import Where, with_store


@click.command("worker")
@click.option(
    "--heartbeat",
    type=click.FloatRange(1, 3600),
    default=20,
    metavar="SECONDS",
    help="How long a worker may be silent before its calls are in doubt (20).",
)
@with_store
@with_modules_and_grants
def command(heartbeat: float, where: Where, setup: Setup) -> None:
    """Run plans and their calls for a Temporal server, until stopped.

    Every worker of a task queue needs the same modules. Calls in flight get 30 seconds to end when it is stopped.

    \b
    Example:
      qplan worker --temporal localhost:7233 -m tools.py --allow-net api.example.com
    """
    if where.temporal is None:
        raise click.UsageError("a worker needs --temporal HOST:PORT; a run in a file goes on with `qplan resume`")

    async def main() -> None:
        store, stopping = where.on_temporal(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows
                asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with setup.open() as (registry, options, _):
            given = {name: options[name] for name in ("limits", "permissions", "layers", "env") if name in options}
            async with await store.worker(registry, heartbeat=heartbeat, **given):
                complain(f"serving the task queue {store.task_queue} at {where.temporal}")
                await stopping.wait()

    asyncio.run(main())
