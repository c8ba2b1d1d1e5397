"""The HTTP client of a run, which connects only to addresses that its permissions allow."""

import asyncio
import os
import socket
import ssl
import zlib
from collections.abc import AsyncIterator
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpcore
import httpx

from qplan import ModuleError, PermissionDenied, Permissions

from .._limits import Tally

NETWORK_ERRORS = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.UnsupportedProtocol)

_CHUNK = 1 << 20
#: How long to wait for one address before trying a host's next.
_ATTEMPT_SECONDS = 5


class _Network(httpcore.AsyncNetworkBackend):
    """Resolves a name once and connects to the address that was checked, so no second answer can differ."""

    def __init__(self, permissions: Permissions) -> None:
        self.permissions = permissions
        self.backend: Any = httpcore.AnyIOBackend()

    async def connect_tcp(self, host: str, port: int, timeout: float | None = None, *_: Any, **__: Any) -> Any:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise httpcore.ConnectError(f"the name {host} was not found") from None
        allowed = []
        denial = None
        for address in dict.fromkeys(str(each[4][0]) for each in found):
            try:
                self.permissions.check_address(host, port, address)
                allowed.append(address)
            except PermissionDenied as error:
                denial = error
        if denial and not allowed:
            raise denial
        for address in allowed[:-1]:
            try:
                return await self.backend.connect_tcp(address, port, _ATTEMPT_SECONDS)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return await self.backend.connect_tcp(allowed[-1], port, timeout)


class _Transport(httpx.AsyncBaseTransport):
    """httpx's own transport takes no network backend. This one lets httpcore's errors through as they are."""

    def __init__(self, permissions: Permissions) -> None:
        self._connections = httpcore.AsyncConnectionPool(
            ssl_context=_tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
            max_connections=None,  # the run's concurrency limit is the bound
            max_keepalive_connections=100,
            # Many servers close an idle connection after 5 seconds, and a change sent just then would be in doubt.
            keepalive_expiry=4,
            network_backend=_Network(permissions),
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        reply = await self._connections.handle_async_request(
            httpcore.Request(
                request.method,
                httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path),
                headers=request.headers.raw,
                content=request.stream,
                extensions=request.extensions,
            )
        )
        return httpx.Response(reply.status, headers=reply.headers, stream=_Body(reply), extensions=reply.extensions)

    async def aclose(self) -> None:
        await self._connections.aclose()


class _Body(httpx.AsyncByteStream):
    def __init__(self, reply: httpcore.Response) -> None:
        self._stream: Any = reply.stream

    def __aiter__(self) -> AsyncIterator[bytes]:
        chunks: AsyncIterator[bytes] = aiter(self._stream)
        return chunks

    async def aclose(self) -> None:
        await self._stream.aclose()


@cache
def _tls(*_settings: str | None) -> ssl.SSLContext:
    """Loading the certificates takes longer than most requests. httpx reads the settings; here they key the cache."""
    return httpx.create_ssl_context()


def client(permissions: Permissions) -> httpx.AsyncClient:
    """It takes no proxy or .netrc from the environment, and keeps no cookies."""
    cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx.AsyncClient(transport=_Transport(permissions), trust_env=False, cookies=cookies)


async def read_body(response: httpx.Response) -> bytes:
    """The body within the size limit. httpx would inflate each chunk whole, whatever its size."""
    coding = response.headers.get("content-encoding", "").strip().lower()
    compressed = coding in ("gzip", "x-gzip", "deflate")
    if not compressed and {"br", "zstd", "gzip", "deflate", "compress"} & set(coding.replace(",", " ").split()):
        raise ModuleError(f"the reply is compressed with {coding[:40]!r}, which was not asked for", retry=False)
    pieces = []
    received = Tally()
    inflated = Tally()
    inflater = None
    async for chunk in response.aiter_raw():
        received.add(len(chunk))
        if not compressed:
            pieces.append(chunk)
            continue
        while chunk:
            if inflater is None or inflater.eof:  # gzip may come as several members
                bare = coding == "deflate" and chunk[0] & 0x0F != 8  # some servers leave out zlib's header
                inflater = zlib.decompressobj(-zlib.MAX_WBITS if bare else zlib.MAX_WBITS | 32)
            pieces.append(inflater.decompress(chunk, _CHUNK))
            inflated.add(len(pieces[-1]))
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if inflater is not None:
        pieces.append(inflater.flush())
        if not inflater.eof:
            raise zlib.error("it ends too soon")
    return b"".join(pieces)
