"""`qplan serve`"""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

import click

from ..mcp.client import require_sdk
from ..options import RunOptions
from ..runtime.threads import Job
from .report import write_stderr
from .setup import Setup, with_modules_and_grants
from .stores import StoreLocation
from .streams import output_to_stderr

if TYPE_CHECKING:
    from mcp.server import Server


@click.command("serve")
@click.option("--http", "address", metavar="HOST:PORT", help="Serve streamable HTTP at /mcp, and not stdio.")
@click.option(
    "--token",
    envvar="QPLAN_TOKEN",
    show_envvar=True,
    metavar="SECRET",
    help="The bearer token for --http, needed unless the host is loopback. Others can see a command line.",
)
@click.option("--store", metavar="FILE", help="Make the runs durable, in this file.")
@click.option("--review", is_flag=True, help="Have the client's user approve the exact changes before any is made.")
@with_modules_and_grants
def command(address: str | None, token: str | None, store: str | None, review: bool, setup: Setup) -> NoReturn:
    """Offer the modules to MCP clients as a tool that runs plans.

    \b
    Example:
      qplan serve -m tools.py --mcp servers.json --limit timeout=60
      qplan serve -m tools.py --http 127.0.0.1:8000 --store runs.db
    """
    require_sdk()
    options: RunOptions = {"review": True} if review else {}
    if store is not None:
        options["store"] = StoreLocation(store, None, None).in_file()
    with ExitStack() as stack:
        if address is None:
            reading = _take_standard_input()
            output = stack.enter_context(output_to_stderr())
            writing = stack.enter_context(open(output, "w", encoding="utf-8", newline="\n", closefd=False))
            transport = partial(_serve_stdio, reading=reading, writing=writing)
        else:
            from ..mcp.http import Address, serve_http

            transport = partial(serve_http, address=Address.read(address, token), on_listening=_announce)
        raise click.exceptions.Exit(asyncio.run(_until_signalled(_serve(setup, options, transport))))


def _announce(url: str) -> None:
    write_stderr(f"serving at {url}")


def _take_standard_input() -> TextIO:
    """It carries the protocol. From here on, modules and their child processes read nothing."""
    reading = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return reading


async def _until_signalled(work: Coroutine[Any, Any, None]) -> int:
    """Clients end a server by closing its input or by a signal. Either way the modules' cleanups run."""
    serving = asyncio.create_task(work)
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


async def _serve(setup: Setup, options: RunOptions, transport: Callable[[Server[Any]], Awaitable[None]]) -> None:
    from ..mcp.server import plan_server

    async with setup.open() as opened:
        merged: RunOptions = {**opened.options, **options}
        await transport(plan_server(opened.registry, **merged))


async def _serve_stdio(server: Server[Any], reading: TextIO, writing: TextIO) -> None:
    from anyio import wrap_file
    from mcp.server.stdio import stdio_server

    lines: Any = _lines(reading)
    async with stdio_server(lines, wrap_file(writing)) as (requests, replies):
        await server.run(requests, replies, server.create_initialization_options())


async def _lines(file: TextIO) -> AsyncIterator[str]:
    """The SDK's own reader cannot be cancelled while it waits for a line."""
    while line := (await Job(file.readline).outcome)[0]:
        yield line
