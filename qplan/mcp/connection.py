"""The calls to one MCP server. A server at a URL gets a new session when it has lost the last one."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import anyio
from mcp import Client, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic_core import to_json

from ..errors import ModuleError
from ..host.errors import MountError
from ..policy.redaction import Redactor, secrets_in, secrets_in_headers
from .config import Server
from .failures import Traffic, call_failure, watched
from .session import McpSession

logger = logging.getLogger("qplan.mcp")


class Connection:
    """It starts to connect when it is made. A program is started only once, since its state ends with it."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.redactor = Redactor(_secrets(server))
        self._label = f"the MCP server '{server.name}'"
        self._session = McpSession(server, self.redactor)
        #: Earlier sessions, which may still have calls in flight.
        self._retired: list[McpSession] = []
        self._is_closed = False

    async def opened(self) -> McpSession:
        """The first session, once it has listed its tools. Raises `MountError` if the server does not get that far."""
        await self._session.ready.wait()
        if self._session.failure:
            raise MountError(f"{self.server.place}: {self._label} {self._session.failure}")
        return self._session

    async def close(self) -> None:
        self._is_closed = True
        sessions = [self._session, *self._retired]
        for session in sessions:
            session.end()
        await asyncio.wait([session.task for session in sessions])

    async def call(self, tool: types.Tool, arguments: dict[str, Any]) -> types.CallToolResult:
        """Raises `ModuleError`, whose code is "timeout", "closed", "protocol" or the server's own.

        A call is sent a second time only if the server turned it away for a session that it does not know.
        """
        try:
            to_json(arguments)  # the SDK would find out in its writer, and close the connection for every caller
        except ValueError as error:
            raise ModuleError(f"the arguments cannot be sent: {error}", code="protocol", retry=False) from None
        for _ in range(2):
            session = await self._session_for(tool)
            with session.client() as client:
                try:
                    with watched() as traffic:
                        return await self._send(client, tool.name, arguments)
                except Exception as error:
                    if await self._is_session_lost(client, error, traffic):
                        session.retire()
                        continue
                    if isinstance(error, ConnectionClosedError) and not self.server.is_streamable:
                        session.retire()  # On these transports all calls share one stream.
                    raise call_failure(self.server, error, session.error_text(error), traffic) from None
        raise ModuleError(f"{self._label} has lost its session, and then the new one too", code="closed")

    async def _send(self, client: Client, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        with anyio.fail_after(self.server.timeout) as scope:

            async def extend(progress: float, total: float | None, message: str | None) -> None:
                scope.deadline = anyio.current_time() + self.server.timeout

            return await client.call_tool(tool, arguments, progress_callback=extend)

    async def _session_for(self, tool: types.Tool) -> McpSession:
        """A session that is not over, in which the tool is what the plan was checked against."""
        is_renewable = bool(self.server.url) and not self._is_closed
        if self._session.is_over and is_renewable:
            self._renew()
        session = self._session
        await session.ready.wait()
        if session.is_over:
            problem = session.failure or "has stopped, or is no longer connected"
            raise ModuleError(f"{self._label} {problem}", code="closed", retry=is_renewable)
        now = session.tools.get(tool.name)
        if now is None or (now.output_schema, now.annotations) != (tool.output_schema, tool.annotations):
            problem = "has restarted, and this tool is gone or has changed: connect again to list its tools afresh"
            raise ModuleError(f"{self._label} {problem}", code="closed", retry=False)
        return session

    def _renew(self) -> None:
        if not self._session.failure:
            logger.warning("%s has lost its session, and whatever it kept in it; a new one is started", self._label)
        self._session.retire()
        self._retired = [each for each in (*self._retired, self._session) if not each.task.done()]
        self._session = McpSession(self.server, self.redactor)

    async def _is_session_lost(self, client: Client, error: Exception, traffic: Traffic) -> bool:
        """The protocol's answer to an unknown session is 404, but many servers give 400. A ping then gets it too."""
        if isinstance(error, SessionNotFoundError):
            return True
        if not _is_bad_request_in_session(traffic):
            return False
        with watched() as ping, anyio.move_on_after(self.server.timeout), suppress(MCPError, ValueError):
            await client.session.send_ping()
        return _is_bad_request_in_session(ping)


def _is_bad_request_in_session(traffic: Traffic) -> bool:
    reply = traffic.reply
    return reply is not None and reply.status_code == 400 and "mcp-session-id" in reply.request.headers


def _secrets(server: Server) -> list[str]:
    """The credentials in a server's settings, among them arguments such as `--token X` and `--token=X`."""
    url = urlsplit(server.url or "")
    query = dict(parse_qsl(url.query))
    options = dict(pairwise(server.args))
    for argument in server.args:
        name, equals, value = argument.partition("=")
        if equals:
            options[name] = value
    return [*secrets_in([server.env, options, query]), *secrets_in_headers(server.headers), url.password or ""]
