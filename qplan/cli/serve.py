"""`qplan serve`"""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from typing import Any, NoReturn, TextIO

import click

from ..mcp.client import require_sdk
from ..runtime.threads import Job
from .setup import Setup, with_modules_and_grants
from .streams import output_to_stderr


@click.command("serve")
@with_modules_and_grants
def command(setup: Setup) -> NoReturn:
    """Offer the modules to an MCP client as a tool that runs plans, over standard input and output.

    \b
    Example:
      qplan serve -m tools.py --mcp servers.json --limit timeout=60
    """
    require_sdk()
    reading = _take_standard_input()
    with output_to_stderr() as output, open(output, "w", encoding="utf-8", newline="\n", closefd=False) as writing:
        raise click.exceptions.Exit(asyncio.run(_until_signalled(setup, reading, writing)))


def _take_standard_input() -> TextIO:
    """It carries the protocol. From here on, modules and their child processes read nothing."""
    reading = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return reading


async def _until_signalled(setup: Setup, reading: TextIO, writing: TextIO) -> int:
    """Clients end a server by closing its input or by a signal. Either way the modules' cleanups run."""
    serving = asyncio.create_task(_serve(setup, reading, writing))
    code = 0

    def stop(number: int, _: Any) -> None:
        nonlocal code
        code = 128 + number
        serving.get_loop().call_soon_threadsafe(serving.cancel)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    await asyncio.wait([serving])
    if not serving.cancelled():
        serving.result()
    return code


async def _serve(setup: Setup, reading: TextIO, writing: TextIO) -> None:
    from anyio import wrap_file
    from mcp.server.stdio import stdio_server

    from ..mcp.server import plan_server

    lines: Any = _lines(reading)
    async with setup.open() as opened:
        server = plan_server(opened.registry, **opened.options)
        async with stdio_server(lines, wrap_file(writing)) as (requests, replies):
            await server.run(requests, replies, server.create_initialization_options())


async def _lines(file: TextIO) -> AsyncIterator[str]:
    """The SDK's own reader cannot be cancelled while it waits for a line."""
    while line := (await Job(file.readline).outcome)[0]:
        yield line
