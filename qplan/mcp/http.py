"""An MCP server on streamable HTTP, closed to web pages and to those who lack its token."""

from __future__ import annotations

import asyncio
import hmac
import ipaddress
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import QPlanError

_MOST_SESSIONS = 1000
_SHORTEST_TOKEN = 8


class Address(NamedTuple):
    """Where to listen, and the bearer token that clients need there."""

    host: str
    port: int
    token: str | None

    @classmethod
    def read(cls, text: str, token: str | None) -> Address:
        """Raises `QPlanError` unless the text is HOST:PORT, with a token if others can reach that host."""
        try:
            parts = urlsplit(f"//{text}")
            if not parts.hostname or parts.port is None or parts.netloc != text or "@" in text:
                raise ValueError
        except ValueError:
            raise QPlanError(f"--http takes HOST:PORT, such as 127.0.0.1:8000, and not {text!r}") from None
        address = cls(parts.hostname, parts.port, (token or "").strip() or None)
        if address.token is None and not address.is_loopback:
            raise QPlanError(f"others can reach {text}, so it needs a bearer token: set QPLAN_TOKEN to a long secret")
        if address.token and len(address.token) < _SHORTEST_TOKEN:
            raise QPlanError(f"the bearer token is easy to guess: give it {_SHORTEST_TOKEN} characters or more")
        return address

    @property
    def is_loopback(self) -> bool:
        with suppress(ValueError):
            return ipaddress.ip_address(self.host).is_loopback
        return self.host == "localhost"

    @property
    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host


async def serve_http(server: Server[Any], address: Address, on_listening: Callable[[str], object]) -> None:
    """Serve until cancelled. `on_listening` gets the URL, with the real port if 0 was asked for."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise QPlanError(f"cannot listen on {address.url_host}:{address.port}: {error.strerror}") from None
    with listener:
        address = address._replace(port=listener.getsockname()[1])
        config = uvicorn.Config(_app(server, address), log_level="warning", timeout_graceful_shutdown=3, ws="none")
        web = _WebServer(config)
        serving = asyncio.create_task(web.serve([listener]))
        on_listening(f"http://{address.url_host}:{address.port}/mcp")
        try:
            await asyncio.shield(serving)
        finally:
            web.handle_exit(signal.SIGTERM, None)  # This also ends the open event streams.
            await serving


def _app(server: Server[Any], address: Address) -> ASGIApp:
    async def discover(request: Any, _: Any) -> types.DiscoverResult:
        """Asks clients for the handshake, since only that gives a session for their variables to last in."""
        versions = list(HANDSHAKE_PROTOCOL_VERSIONS)
        return types.DiscoverResult(supported_versions=versions, capabilities=server.get_capabilities())

    server.add_request_handler("server/discover", types.RequestParams, discover)
    names = {address.url_host, *(("localhost", "127.0.0.1", "[::1]") if address.is_loopback else ())}
    security = TransportSecuritySettings(
        allowed_origins=[f"http://{name}:{address.port}" for name in names],
        allowed_hosts=[*names, *(f"{name}:*" for name in names)],
        # With no token, this is what keeps out a page whose name has been pointed at this machine.
        validate_host=address.token is None,
    )
    app = server.streamable_http_app(transport_security=security, max_sessions=_MOST_SESSIONS)
    return app if address.token is None else _with_token(app, address.token)


def _with_token(app: ASGIApp, token: str) -> ASGIApp:
    refusal = PlainTextResponse("A bearer token is needed", 401, {"WWW-Authenticate": "Bearer"})

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        is_known = scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token.encode())
        await (app if is_known or scope["type"] == "lifespan" else refusal)(scope, receive, send)

    return guarded


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are left to the caller, which has modules to clean up."""
        yield
