"""One session with an MCP server, on the official SDK."""

from __future__ import annotations

import asyncio
import contextvars
import logging
import os
import shutil
import sysconfig
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from ..host.errors import MountError
from ..policy.redaction import Redactor
from .config import Server
from .failures import note_reply, note_request
from .process import server_process

# Without a handler, Python would print the SDK's tracebacks for faults that we report ourselves.
logging.getLogger("mcp").addHandler(logging.NullHandler())

_LARGEST_EVENT = 64_000_000
_LARGEST_LOG = 1_000_000


class McpSession:
    """The SDK must be entered and left by one task, so each session has a task of its own."""

    def __init__(self, server: Server, redactor: Redactor) -> None:
        self.server = server
        self.tools: dict[str, types.Tool] = {}
        #: By name, what is wrong with each tool whose entry in the server's list breaks the protocol.
        self.malformed: dict[str, str] = {}
        self.instructions = ""
        #: Set once the tools are listed, or `failure` says why they are not.
        self.ready = asyncio.Event()
        self.failure: str | None = None
        #: True once it takes no new calls.
        self.is_over = False
        self._redactor = redactor
        self._client: Client | None = None
        self._calls = 0
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + server.startup_timeout)
        self._status: int | None = None
        self._log = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        # A session may start within a run's call and outlive it, so it takes nothing from that context.
        self.task = asyncio.create_task(self._run(), name=f"mcp {server.name}", context=contextvars.Context())

    @contextmanager
    def client(self) -> Iterator[Client]:
        """The SDK's client, for one call in a session that is not over."""
        assert self._client is not None
        if os.fstat(self._log.fileno()).st_size > _LARGEST_LOG:
            self._log.truncate(0)
        self._calls += 1
        try:
            yield self._client
        finally:
            self._calls -= 1
            if self.is_over:
                self.retire()

    def retire(self) -> None:
        """Take no new calls, and end once those in flight have. To end now would leave them in doubt."""
        self.is_over = True
        if not self._calls:
            self.end()

    def end(self) -> None:
        self.is_over = True
        # A cancelled task would cut short the SDK's shutdown of the process; a cancelled scope does not.
        self._scope.cancel()

    def error_text(self, error: BaseException) -> str:
        """An error's text for a message, without the server's secrets."""
        return self._redactor.text(str(error) or type(error).__name__)[:500]

    async def _run(self) -> None:
        try:
            with self._scope:
                client = Client(self._streams(), middleware=[self._drop_malformed], validate_tool_results=False)
                async with client:
                    self.tools = await _all_tools(client)
                    self.instructions = self._redactor.text(client.instructions or "")
                    self._client = client
                    self._scope.deadline = float("inf")
                    self.ready.set()
                    await anyio.sleep_forever()
            if not self.ready.is_set():
                seconds = self.server.startup_timeout
                self.failure = f"gave no answer in {seconds:g} seconds; raise its startupTimeoutSeconds if it is slow"
                self.failure += self._stderr_tail()
        except Exception as error:
            if not self.ready.is_set():
                self.failure = self._start_failure(error) + self._stderr_tail()
        finally:
            self.is_over = True
            self._client = None
            self._log.close()
            self.ready.set()

    async def _drop_malformed(self, message: Any, call_next: Any) -> Any:
        """Middleware for the SDK, which would refuse a whole list of tools for one bad entry."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        sound = []
        for tool in result["tools"]:
            try:
                validate_server_result(message.method, message.context.protocol_version, result | {"tools": [tool]})
                sound.append(tool)
            except ValidationError as error:
                fault = error.errors()[0]
                name = tool.get("name") if isinstance(tool, dict) else None
                self.malformed[str(name)] = f"{'.'.join(map(str, fault['loc'][2:]))}: {fault['msg']}"
        return result | {"tools": sound}

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        """The transport, watched for its end. The SDK would only fail the next call, as if that had been sent."""
        transport = self._http() if self.server.url else self._stdio()
        relay, relayed = anyio.create_memory_object_stream[Any]()

        async def pass_on(messages: Any) -> None:
            with relay, suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                async for message in messages:
                    await relay.send(message)
            self.is_over = True

        with relay, relayed:
            async with transport as (reader, writer), anyio.create_task_group() as tasks:
                tasks.start_soon(pass_on, reader)
                yield relayed, writer
                tasks.cancel_scope.cancel()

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
        url = self.server.url or ""
        headers = self.server.headers

        async def note_status(response: httpx2.Response) -> None:
            self._status = response.status_code
            if self.server.sse and response.is_error and self.ready.is_set():
                self.end()  # The SDK sends nothing more after this, and would leave its callers waiting.

        # On SSE every answer comes down one stream, which may be idle for any time.
        timeout = httpx2.Timeout(30, read=None if self.server.sse else self.server.timeout + 5)
        hooks: dict[str, list[Any]] = {"request": [note_request], "response": [note_status, note_reply]}
        http = httpx2.AsyncClient(headers=headers, timeout=timeout, event_hooks=hooks)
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

    def _start_failure(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._status and self._status >= 300:
            keys = '"headers"' if self._status in (401, 403) else '"url" and "type"'
            return f"answered with HTTP {self._status}: check its {keys}"
        if self._status:
            return f'does not speak MCP ({self.error_text(error)}): check its "url" and "type"'
        if self.server.url:
            host = urlsplit(self.server.url).hostname
            return f"cannot be reached at {host}: {self.error_text(error.__cause__ or error)}"
        if isinstance(error, ConnectionClosedError):
            return "ended before it answered"
        return f"did not start: {self.error_text(error)}"

    def _stderr_tail(self) -> str:
        self._log.seek(0)
        lines = self._redactor.text(self._log.read()).strip().splitlines()
        return f"; its last output was: {' | '.join(line.strip() for line in lines[-3:])[-500:]}" if lines else ""


async def _all_tools(client: Client) -> dict[str, types.Tool]:
    if client.server_capabilities.tools is None:
        return {}
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return {tool.name: tool for tool in tools}
