"""`qplan serve`"""

from __future__ import annotations

import asyncio
import sys
from contextlib import AsyncExitStack, redirect_stdout

import click

from ..host.mcp import require_sdk
from .setup import Setup, with_modules_and_grants


@click.command("serve")
@with_modules_and_grants
def command(setup: Setup) -> None:
    """Offer the modules to an MCP client as a tool that runs plans, over standard input and output.

    \b
    Example:
      qplan serve -m tools.py --mcp servers.json --limit timeout=60
    """
    require_sdk()
    from mcp.server.stdio import stdio_server

    from ..host.mcp_server import plan_server

    async def main() -> None:
        async with AsyncExitStack() as stack:
            # Standard output carries the protocol, so whatever a module prints goes to standard error.
            with redirect_stdout(sys.stderr):
                registry, options, _ = await stack.enter_async_context(setup.open())
            server = plan_server(registry, **options)
            async with stdio_server() as (reading, writing):
                with redirect_stdout(sys.stderr):
                    await server.run(reading, writing, server.create_initialization_options())

    asyncio.run(main())
