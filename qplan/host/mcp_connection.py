"""One live connection to an MCP server, on the official SDK."""

from __future__ import annotations

import asyncio
import logging
import os
import shutil
import sysconfig
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError
from pydantic_core import to_json

from ..errors import ModuleError
from ..redaction import Redactor, secrets_in
from .errors import MountError
from .mcp_config import Server
from .mcp_process import server_process

# Without a handler, Python would print the SDK's tracebacks for faults that we report ourselves.
logging.getLogger("mcp").addHandler(logging.NullHandler())

_LARGEST_EVENT = 64_000_000
_LARGEST_LOG = 1_000_000


class Connection:
    """The SDK must be entered and left by one task, so each connection has a task of its own."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.tools: list[types.Tool] = []
        self.redactor = Redactor(_secrets(server))
        self._client: Client | None = None
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + server.startup_timeout)
        self._ready = asyncio.Event()
        self._failure: str | None = None
        self._status: int | None = None
        self._log = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._owner = asyncio.create_task(self._own(), name=f"mcp {server.name}")

    async def opened(self) -> None:
        """Wait until `tools` is filled. Raises `MountError` if the server does not get that far."""
        await self._ready.wait()
        if self._failure:
            raise MountError(f"{self.server.place}: the MCP server '{self.server.name}' {self._failure}")

    async def close(self) -> None:
        # A cancelled task would cut short the SDK's shutdown of the process; a cancelled scope does not.
        self._scope.cancel()
        await asyncio.shield(self._owner)

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Raises `ModuleError`, whose code is "timeout", "closed", "protocol" or the server's own."""
        who = f"the MCP server '{self.server.name}'"
        if self._client is None:
            raise ModuleError(f"{who} is no longer connected", code="closed", retry=False)
        try:
            to_json(arguments)  # the SDK would find out in its writer, and close the connection for every caller
        except ValueError as error:
            raise ModuleError(f"the arguments cannot be sent: {error}", code="protocol", retry=False) from None
        if os.fstat(self._log.fileno()).st_size > _LARGEST_LOG:
            self._log.truncate(0)
        try:
            async with asyncio.timeout(self.server.timeout):
                return await self._client.call_tool(tool, arguments)
        except (TimeoutError, RequestTimeoutError):
            problem = f"gave no answer in {self.server.timeout:g} seconds; raise its timeoutSeconds if it needs longer"
            raise ModuleError(f"{who} {problem}", code="timeout", in_doubt=True) from None
        except ConnectionClosedError:
            raise ModuleError(f"{who} has stopped, or cannot be reached", code="closed", in_doubt=True) from None
        except MCPError as error:
            raise ModuleError(f"{who} refused the call: {self._said(error)}", code=error.code) from None
        except (RuntimeError, ValueError) as error:
            problem = f"gave an answer that cannot be used: {self._said(error)}"
            raise ModuleError(f"{who} {problem}", code="protocol", retry=False, in_doubt=True) from None

    async def _own(self) -> None:
        try:
            with self._scope:
                async with Client(self._http() if self.server.url else self._stdio()) as client:
                    self.tools = await _all_tools(client)
                    self._client, self._scope.deadline = client, float("inf")
                    self._ready.set()
                    await anyio.sleep_forever()
            if not self._ready.is_set():
                seconds = self.server.startup_timeout
                self._failure = f"gave no answer in {seconds:g} seconds; raise its startupTimeoutSeconds if it is slow"
                self._failure += self._last_words()
        except Exception as error:
            if not self._ready.is_set():
                self._failure = self._why(error) + self._last_words()
        finally:
            self._client = None
            self._log.close()
            self._ready.set()

    def _stdio(self) -> AbstractAsyncContextManager[Any]:
        server = self.server
        # The last folder serves an environment that is used without being activated.
        folders = os.pathsep.join((server.env.get("PATH") or os.environ.get("PATH", ""), sysconfig.get_path("scripts")))
        command = shutil.which(server.command or "", path=folders)
        if command is None:
            raise MountError(f"'{server.command}' is not a program here: install it, and put its arguments in \"args\"")
        parameters = StdioServerParameters(command=command, args=server.args, env=server.env, cwd=server.cwd)
        return server_process(parameters, self._log)

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        url, headers = self.server.url or "", self.server.headers

        async def note_status(response: httpx2.Response) -> None:
            self._status = response.status_code

        # On SSE every answer comes down one stream, which may be idle for any time.
        timeout = httpx2.Timeout(30, read=None if self.server.sse else self.server.timeout + 5)
        http = httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks={"response": [note_status]})
        if self.server.sse:
            factory: Any = lambda **_: http  # noqa: E731
            async with sse_client(url, httpx_client_factory=factory, max_sse_event_size=_LARGEST_EVENT) as streams:
                yield streams
            return
        transport = streamable_http_client(
            url, http_client=http, max_sse_event_size=_LARGEST_EVENT, keep_open_on_network_error=True
        )
        async with http, transport as streams:
            yield streams

    def _why(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._status and self._status >= 300:
            keys = '"headers"' if self._status in (401, 403) else '"url" and "type"'
            return f"answered with HTTP {self._status}: check its {keys}"
        if self._status:
            return f'does not speak MCP ({self._said(error)}): check its "url" and "type"'
        if self.server.url:
            return f"cannot be reached at {urlsplit(self.server.url).hostname}: {self._said(error.__cause__ or error)}"
        if isinstance(error, ConnectionClosedError):
            return "ended before it answered"
        return f"did not start: {self._said(error)}"

    def _said(self, error: BaseException) -> str:
        return self.redactor.text(str(error) or type(error).__name__)[:500]

    def _last_words(self) -> str:
        self._log.seek(0)
        lines = self.redactor.text(self._log.read()).strip().splitlines()
        return f"; its last output was: {' | '.join(line.strip() for line in lines[-3:])[-500:]}" if lines else ""


async def _all_tools(client: Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None:
        return []
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _secrets(server: Server) -> list[str]:
    url = urlsplit(server.url or "")
    options = dict(zip(server.args, server.args[1:])) | dict(
        arg.partition("=")[::2] for arg in server.args if "=" in arg
    )
    return [*secrets_in([server.env, server.headers, options, dict(parse_qsl(url.query))]), url.password or ""]
