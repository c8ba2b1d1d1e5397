"""`qplan worker`"""

from __future__ import annotations

import asyncio
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from .report import write_stderr
from .setup import Setup, with_modules_and_grants
from .stores import StoreLocation, resuming_options, with_store


@click.command("worker")
@click.option(
    "--heartbeat",
    type=click.FloatRange(1, 3600),
    metavar="SECONDS",
    help="On Temporal, how long a worker may be silent before its calls are in doubt (20).",
)
@with_store
@with_modules_and_grants
def command(heartbeat: float | None, location: StoreLocation, setup: Setup) -> None:
    """Carry on with the runs of a file, or run plans for a Temporal server, until stopped.

    In a file it resumes the runs that are ready or interrupted. Every worker of a Temporal task queue needs the same
    modules. Calls in flight get 30 seconds to end when it is stopped.

    \b
    Example:
      qplan worker --store runs.db -m tools.py
      qplan worker --temporal localhost:7233 -m tools.py --allow-net api.example.com
    """
    if location.temporal is not None:
        asyncio.run(_on_temporal(location, setup, heartbeat or 20))
    elif heartbeat is not None:
        raise click.UsageError("--heartbeat needs --temporal HOST:PORT")
    else:
        asyncio.run(_in_file(location, setup))


async def _in_file(location: StoreLocation, setup: Setup) -> None:
    store = location.in_file()
    stop = _stop_on_signals()
    async with setup.open() as opened:
        with _log_shown():
            await store.serve_with(opened.registry, lambda stored: {**resuming_options(stored, opened, setup)}, stop)


async def _on_temporal(location: StoreLocation, setup: Setup, heartbeat: float) -> None:
    store = location.on_temporal()
    stop = _stop_on_signals()
    async with setup.open() as opened:
        worker = await store.worker(
            opened.registry,
            heartbeat=heartbeat,
            limits=opened.limits,
            permissions=opened.permissions,
            layers=opened.options.get("layers") or (),
            env=opened.options.get("env"),
        )
        async with worker:
            write_stderr(f"serving the task queue {store.task_queue} at {location.temporal}")
            await stop.wait()


def _stop_on_signals() -> asyncio.Event:
    """Set by the first SIGINT or SIGTERM. A second has its usual effect."""
    loop = asyncio.get_running_loop()
    numbers = (signal.SIGINT, signal.SIGTERM)
    stop = asyncio.Event()

    def on_signal() -> None:
        stop.set()
        for number in numbers:
            loop.remove_signal_handler(number)

    for number in numbers:
        with suppress(NotImplementedError):  # Windows
            loop.add_signal_handler(number, on_signal)
    return stop


@contextmanager
def _log_shown() -> Iterator[None]:
    logger = logging.getLogger("qplan.worker")
    handler = _StderrHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


class _StderrHandler(logging.Handler):
    """A run's errors and questions hold text from plans, which must not steer the terminal."""

    def emit(self, record: logging.LogRecord) -> None:
        write_stderr(self.format(record))
