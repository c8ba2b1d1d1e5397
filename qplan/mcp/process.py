"""Ending whatever an MCP server started, also if qplan itself is killed.

The SDK ends the server's process group only if the server lingers, and only if it gets to run its shutdown.
"""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, TextIO
from uuid import uuid4

import anyio
import psutil
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client

_MARK = "QPLAN_MCP_CONNECTION"
# A small program that kills the server's process group. qplan writes a byte to it after a clean shutdown; if its input
# ends without one, qplan has died. It also acts as soon as the server ends: a child of the server would keep the pipe
# open, and later the group's id might belong to another process.
_WATCHDOG = """
import contextlib, os, select, signal, sys, time
group = int(sys.argv[1])
with contextlib.suppress(ProcessLookupError):
    while not select.select([0], [], [], 0.5)[0]:
        os.kill(group, 0)
    if not os.read(0, 1):
        time.sleep(1)
        os.killpg(group, signal.SIGTERM)
        time.sleep(1)
os.killpg(group, signal.SIGKILL)
"""


@asynccontextmanager
async def server_process(parameters: StdioServerParameters, log: TextIO) -> AsyncIterator[Any]:
    """The SDK's stdio transport, which leaves no process behind. On Windows the SDK's job object sees to that."""
    mark = uuid4().hex
    marked = parameters.model_copy(update={"env": (parameters.env or {}) | {_MARK: mark}})
    with ExitStack() as afterwards:
        async with stdio_client(marked, errlog=log) as streams:
            server = await _marked_child(mark) if os.name == "posix" else None
            if server is not None:
                command = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(server.pid)]
                watchdog = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
                afterwards.callback(watchdog.communicate, b".")
            try:
                yield streams
            finally:
                with suppress(psutil.Error):  # a child, such as a browser, may have left the group
                    for child in server.children(recursive=True) if server else ():
                        afterwards.callback(_kill, child)


async def _marked_child(mark: str) -> psutil.Process | None:
    """The server's process, which the SDK does not expose. Its id is also that of its process group."""
    for _ in range(20):  # a process has no environment while it loads its program
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if child.environ().get(_MARK) == mark:
                    return child
        await anyio.sleep(0.01)
    return None


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        process.kill()
